"""Estimators of the coefficients' covariance. They see a method only as its estimating equations."""

from statreg.covariance.base import (
    Covariance,
    CovarianceEstimator,
    Dependence,
    EstimatingEquations,
    ModelBased,
    NoCovariance,
    Untestable,
    estimate_covariance,
)
from statreg.covariance.clusters import CLUSTERED, BiasReduced
from statreg.covariance.sandwich import HETEROSKEDASTIC, Autocorrelated, Sandwich
from statreg.covariance.survey import DesignBased

__all__ = [
    "CLUSTERED",
    "HETEROSKEDASTIC",
    "Autocorrelated",
    "BiasReduced",
    "Covariance",
    "CovarianceEstimator",
    "Dependence",
    "DesignBased",
    "EstimatingEquations",
    "ModelBased",
    "NoCovariance",
    "Sandwich",
    "Untestable",
    "estimate_covariance",
]
