"""Convex penalties on standardised coefficients."""

from dataclasses import dataclass

import numpy as np

from statreg.lazy import lazy
from statreg.linalg import Array


@dataclass(frozen=True, eq=False)
class Penalty:
    """l1_ratio * sum of sqrt(size) |w_g| over groups + (1 - l1_ratio) |w|^2 / 2, on the penalised columns.

    Ridge, lasso and elastic net have a group for each column. `groups` labels runs of neighbouring columns.
    """

    l1_ratio: float
    penalised: Array
    groups: Array | None = None

    @lazy
    def starts(self) -> Array:
        if self.groups is None:
            return np.arange(len(self.penalised))
        return np.flatnonzero(np.diff(self.groups, prepend=-1))

    @lazy
    def sizes(self) -> Array:
        return np.diff(self.starts, append=len(self.penalised))

    @lazy
    def group_of(self) -> Array:
        """For each column, its group's place."""
        return np.repeat(np.arange(len(self.starts)), self.sizes)

    @lazy
    def l1_weights(self) -> Array:
        """For each group."""
        return self.l1_ratio * np.sqrt(self.sizes) * self.penalised[self.starts]

    @lazy
    def l2_weights(self) -> Array:
        """For each column."""
        return (1.0 - self.l1_ratio) * self.penalised

    def on(self, columns: Array) -> "Penalty":
        """Restricted to some columns, which must hold whole groups."""
        return Penalty(self.l1_ratio, self.penalised[columns], None if self.groups is None else self.groups[columns])

    def norms(self, coef: Array) -> Array:
        return np.abs(coef) if self.groups is None else np.sqrt(np.add.reduceat(coef * coef, self.starts, axis=-1))

    def value(self, coef: Array) -> float:
        return float(self.l1_weights @ self.norms(coef) + self.l2_weights @ (coef * coef) / 2)

    def along(self, coef: Array, step: Array) -> Array:
        """The slope and curvature of a parabola that bounds the penalty from `coef` to `coef + step`."""
        chord = self.l1_weights @ (self.norms(coef + step) - self.norms(coef))
        return np.array([chord + self.l2_weights @ (coef * step), self.l2_weights @ (step * step)])

    def size(self, coef: Array) -> float:
        """The norm that `bound=` limits."""
        return float(np.linalg.norm(coef[self.penalised], 1 if self.l1_ratio else 2))

    def lambda_max(self, gradient: Array) -> Array:
        """For each column at zero, the strength of penalty below which it leaves zero."""
        if self.groups is None:
            return np.abs(gradient) * (self.penalised / (self.l1_ratio or 1))
        return np.repeat(self.norms(gradient) / np.sqrt(self.sizes), self.sizes, axis=-1) * self.penalised

    def active(self, coef: Array) -> Array:
        """The columns that the penalty has not set to zero."""
        if not self.l1_ratio:
            return np.arange(len(coef))
        return np.flatnonzero((self.norms(coef) > 0)[self.group_of] | ~self.penalised)

    def hessian(self, coef: Array) -> Array:
        """At a point where every group is active."""
        if self.groups is None:
            return np.diag(self.l2_weights)
        norms = np.maximum(self.norms(coef), 1e-300)
        bend = (self.l1_weights * (self.sizes > 1) / norms)[self.group_of]
        direction = coef / norms[self.group_of]
        hessian = (self.groups[:, None] == self.groups) * np.outer(-bend * direction, direction)
        hessian.flat[:: len(coef) + 1] += bend + self.l2_weights
        return hessian
