"""What a solver may ask of a penalty."""

from typing import Protocol, Self

import numpy as np

from statreg.linalg import Array


class Penalty(Protocol):
    """The sum over groups of columns of l1_weight * |w_group|, plus the sum over columns of l2_weight * w^2 / 2."""

    penalised: Array  # a mask of the columns that it acts on
    l1_ratio: float  # the share that is not quadratic, and so sets coefficients to zero
    l1_weights: Array  # for each group
    l2_weights: Array  # for each column

    def norms(self, coef: Array) -> Array:
        """Of each group, along the last axis."""

    def on(self, columns: Array) -> Self:
        """Restricted to some columns, which must hold whole groups."""

    def lambda_max(self, gradient: Array) -> Array:
        """For each column at zero, the strength of penalty below which this slope of the loss moves it."""

    def active(self, coef: Array) -> Array:
        """The columns that the penalty has not set to zero."""

    def hessian(self, coef: Array) -> Array:
        """At a point where every group is active."""

    @property
    def is_piecewise_linear(self) -> bool:
        """If so, `hessian` is zero."""

    def value(self, coef: Array) -> float:
        return float(self.l1_weights @ self.norms(coef) + self.l2_weights @ (coef * coef) / 2)

    def along(self, coef: Array, step: Array) -> Array:
        """The slope and curvature of a parabola that bounds the penalty from `coef` to `coef + step`."""
        chord = self.l1_weights @ (self.norms(coef + step) - self.norms(coef))
        return np.array([chord + self.l2_weights @ (coef * step), self.l2_weights @ (step * step)])

    def size(self, coef: Array) -> float:
        """The norm that `bound=` limits."""
        return float(np.linalg.norm(coef[self.penalised], 1 if self.l1_ratio else 2))
