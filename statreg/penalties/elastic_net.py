"""The elastic net (Zou and Hastie 2005), with ridge and the lasso at its two ends."""

from typing import Self

import numpy as np

from statreg.linalg import Array
from statreg.penalties.base import Penalty


class ElasticNet(Penalty):
    """l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2. Each column is a group of its own."""

    def __init__(self, l1_ratio: float, penalised: Array) -> None:
        self.l1_ratio, self.penalised = l1_ratio, penalised
        self.l1_weights, self.l2_weights = l1_ratio * penalised, (1.0 - l1_ratio) * penalised

    def norms(self, coef: Array) -> Array:
        return np.abs(coef)

    def on(self, columns: Array) -> Self:
        return type(self)(self.l1_ratio, self.penalised[columns])

    def lambda_max(self, gradient: Array) -> Array:
        return np.abs(gradient) * (self.penalised / (self.l1_ratio or 1))

    def active(self, coef: Array) -> Array:
        return np.flatnonzero((coef != 0) | ~self.penalised) if self.l1_ratio else np.arange(len(coef))

    def hessian(self, coef: Array) -> Array:
        return np.diag(self.l2_weights)

    @property
    def is_piecewise_linear(self) -> bool:
        return self.l1_ratio == 1
