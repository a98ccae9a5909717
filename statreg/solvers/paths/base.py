"""What every path answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from statreg.design import Basis, Design
from statreg.design.levels import of_slopes
from statreg.linalg import Array, invert_symmetric
from statreg.losses import Loss
from statreg.penalties import Penalty
from statreg.solvers.absorbed.within import completed
from statreg.solvers.solution import information_matrix
from statreg.solvers.standardise import active_part


class Point(NamedTuple):
    coef: Array
    loss: Loss  # at the scale that goes with the fit


class Path(ABC):
    def __init__(self, design: Design, loss: Loss, penalty: Penalty) -> None:
        self.design, self.loss, self.penalty = design, loss, penalty
        self.n = design.totals.weight

    @abstractmethod
    def trace(self, lams: Array, exact: bool = True, losses: Mapping[float, Loss] | None = None) -> list[Point]:
        """A fit for each lambda, by its entry in `losses` if it has one.

        Without `exact`, iteration may stop a hundredth of a standard error short.
        """

    @abstractmethod
    def span(self) -> tuple[float, float]:
        """A lambda that leaves (next to) nothing of the penalised terms, and a small one for a grid to end at."""

    def at(self, lam: float) -> Point:
        """One exact fit."""
        return self.trace(np.array([lam]))[0]

    @property
    def determined(self) -> Design:
        """The design for a fit without a penalty."""
        return self.design

    def least_penalised(self, coef: Array) -> Array:
        """Of the coefficients that give the same fit as these of `determined`."""
        return coef

    def edf(self, points: list[Point], lams: Array) -> Array:
        """The trace of the hat matrix on the active columns: for the lasso, their number (Zou and others 2007)."""
        return np.array([self._edf(point, lam) for point, lam in zip(points, lams)]) + self.loss.extra_parameters

    def _edf(self, point: Point, lam: float) -> float:
        if self.penalty.is_piecewise_linear:
            return float(len(self.penalty.active(point.coef)))
        basis, penalty, coef = active_part(self.design, Basis(self.design.width), self.penalty, point.coef)
        rows = self.design.in_basis(basis)
        information = of_slopes(information_matrix(rows, point.loss, completed(rows, point.loss, coef)))
        return float(np.vdot(invert_symmetric(information + self.n * lam * penalty.hessian(coef)), information))
