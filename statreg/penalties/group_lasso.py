"""The group lasso (Yuan and Lin 2006)."""

from typing import Self

import numpy as np

from statreg.linalg import Array
from statreg.penalties.base import Penalty
from statreg.tolerances import TINY


class GroupLasso(Penalty):
    """The sum over groups of sqrt(size) |w_group|. `groups` labels runs of neighbouring columns."""

    l1_ratio = 1.0
    is_piecewise_linear = False

    def __init__(self, penalised: Array, groups: Array) -> None:
        self.penalised, self.groups = penalised, groups
        self.starts = np.flatnonzero(np.diff(groups, prepend=-1))
        self.sizes = np.diff(self.starts, append=len(groups))
        self.group_of = np.repeat(np.arange(len(self.starts)), self.sizes)
        self.l1_weights, self.l2_weights = np.sqrt(self.sizes) * penalised[self.starts], np.zeros(len(groups))

    def norms(self, coef: Array) -> Array:
        return np.sqrt(np.add.reduceat(coef * coef, self.starts, axis=-1))

    def on(self, columns: Array) -> Self:
        return type(self)(self.penalised[columns], self.groups[columns])

    def lambda_max(self, gradient: Array) -> Array:
        return np.repeat(self.norms(gradient) / np.sqrt(self.sizes), self.sizes, axis=-1) * self.penalised

    def active(self, coef: Array) -> Array:
        return np.flatnonzero((self.norms(coef) > 0)[self.group_of] | ~self.penalised)

    def hessian(self, coef: Array) -> Array:
        """A norm curves only across its own direction, and the more sharply the smaller it is."""
        norms = np.maximum(self.norms(coef), TINY)
        bend = (self.l1_weights * (self.sizes > 1) / norms)[self.group_of]
        direction = coef / norms[self.group_of]
        hessian = (self.groups[:, None] == self.groups) * np.outer(-bend * direction, direction)
        hessian.flat[:: len(coef) + 1] += bend
        return hessian
