"""Losses: functions of the response and the linear predictor, row by row."""

from statreg.losses.base import Loss
from statreg.losses.generalised import Gamma, GeneralisedLoss, Logistic, NegativeBinomial, Poisson, Probit
from statreg.losses.location import Bisquare, Huber, LocationLoss, Quantile, SmoothQuantile, Squared

__all__ = [
    "Bisquare",
    "Gamma",
    "GeneralisedLoss",
    "Huber",
    "LocationLoss",
    "Logistic",
    "Loss",
    "NegativeBinomial",
    "Poisson",
    "Probit",
    "Quantile",
    "SmoothQuantile",
    "Squared",
]
