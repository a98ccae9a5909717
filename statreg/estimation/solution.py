"""What estimation hands to inference."""

import math
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from statreg.design import Basis, Block, Design
from statreg.design.matrix import Matrix
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.solvers.separation import Separation


class Candidates(Protocol):
    """The fits among which a penalty's strength was chosen."""

    @property
    def table(self) -> dict[str, Array]: ...

    def coefficients(self) -> tuple[Array, Array]:
        """Some columns of the design, and their coefficients with a column for each fit."""


@dataclass(frozen=True, eq=False)
class Selection:
    candidates: Candidates
    how: str  # the way that the strength was set
    active: Array  # the columns left in the model
    lam: float = math.nan
    bound: float = math.nan
    size: int | None = None
    gap: float = 0.0
    column_shift: int = 0  # of the candidates' column numbers, when a constant was put before the model's own

    def path_params(self, width: int) -> Array:
        """A row of coefficients for each candidate."""
        columns, coefs = self.candidates.coefficients()
        params = np.zeros((coefs.shape[1], width))
        params[:, columns - self.column_shift] = coefs.T
        return params


@dataclass(eq=False)
class Solution:
    """`design` holds the rows and working columns that inference rests on; `working` are their coefficients."""

    design: Design
    basis: Basis
    working: Array
    coef: Array  # in the data's units; finite, with zero for a column that is aliased or left out
    loss: Loss
    aliased: Array = field(default_factory=lambda: np.zeros(0, int))
    gram: Array | None = None  # X'WX with the prior weights, and below its inverse, where the solver had them
    inverse: Array | None = None
    deviance: float | None = None
    edf: float | None = None  # the rank, unless given
    penalty_hessian: Array | None = None
    initial: Array | None = None  # the S-estimate behind an MM fit
    separation: Separation | None = None
    selection: Selection | None = None
    warnings: tuple[str, ...] = ()

    @property
    def params(self) -> Array:
        params = self.coef.copy() if self.separation is None else self.coef + self.separation.limits
        params[self.aliased] = np.nan
        return params

    def eta(self, X: Matrix, offset: Array | None) -> Array:
        """The linear predictor of any rows, infinite for those that separation decides."""
        eta = X @ self.coef if self.separation is None else X @ self.coef + self.separation.limit(X)
        return eta if offset is None else eta + offset

    def without_rows(self) -> "Solution":
        """Enough to predict, and small enough to send to each partition."""
        empty = Design.of(Block(np.zeros((0, self.design.width)), np.zeros(0)))
        return Solution(empty, self.basis, self.working, self.coef, self.loss, separation=self.separation)

    def embedded(self, columns: Array, width: int) -> "Solution":
        """This fit of some columns, as a fit of a wider design."""

        def widened(values: Array) -> Array:
            wide = np.zeros((width, *values.shape[1:]))
            wide[columns] = values
            return wide

        old = self.separation
        separation = old and Separation(widened(old.direction), widened(old.null), widened(old.limits), old.rows)
        basis = replace(self.basis, width=width, columns=columns[self.basis.kept])
        return replace(self, basis=basis, coef=widened(self.coef), aliased=columns[self.aliased], separation=separation)
