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
from statreg.covariance.sandwich import HETEROSKEDASTIC, Autocorrelated, Clustered, Sandwich

__all__ = [
    "HETEROSKEDASTIC",
    "Autocorrelated",
    "Clustered",
    "Covariance",
    "CovarianceEstimator",
    "Dependence",
    "EstimatingEquations",
    "ModelBased",
    "NoCovariance",
    "Sandwich",
    "Untestable",
    "estimate_covariance",
]
