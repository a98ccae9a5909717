"""Losses: functions of the response and the linear predictor, row by row."""

from statreg.losses.base import Loss, Support

__all__ = ["Loss", "Support"]
