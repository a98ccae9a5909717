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

    def size(self, coef: Array) -> float:
        """The norm that `bound=` limits."""
        return float(np.linalg.norm(coef[self.penalised], 1 if self.l1_ratio else 2))

    def entry_levels(self, gradient: Array) -> Array:
        """For each column at zero, the strength of penalty below which it leaves zero."""
        if self.groups is None:
            return np.abs(gradient) * (self.penalised / (self.l1_ratio or 1))
        return np.repeat(self.norms(gradient) / np.sqrt(self.sizes), self.sizes, axis=-1) * self.penalised

    def active(self, coef: Array) -> Array:
        """The columns that the penalty has not set to zero."""
        if not self.l1_ratio:
            return np.arange(len(coef))
        return np.flatnonzero(np.repeat(self.norms(coef) > 0, self.sizes) | ~self.penalised)

    def hessian(self, coef: Array) -> Array:
        """At a point where every group is active."""
        hessian = np.diag(self.l2_weights)
        for group in np.flatnonzero((self.sizes > 1) & (self.l1_weights > 0)):
            span = slice(self.starts[group], self.starts[group] + self.sizes[group])
            norm = np.linalg.norm(coef[span])
            across = np.eye(self.sizes[group]) - np.outer(coef[span], coef[span]) / norm**2
            hessian[span, span] += self.l1_weights[group] / norm * across
        return hessian
