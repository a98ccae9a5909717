"""Convex penalties on standardised coefficients. They know nothing of the data or the loss."""

from statreg.penalties.base import Penalty
from statreg.penalties.elastic_net import ElasticNet
from statreg.penalties.group_lasso import GroupLasso

__all__ = ["ElasticNet", "GroupLasso", "Penalty"]
