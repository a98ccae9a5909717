"""A convex penalised problem on some rows: its standardisation, its path, and the statistics of the path's fits."""

from dataclasses import dataclass, field

import numpy as np

from statreg.design import Basis, Block, Design
from statreg.design.block import times
from statreg.design.matrix import gram
from statreg.linalg import Array, invert_symmetric
from statreg.losses import Loss
from statreg.penalties import Penalty
from statreg.solvers.paths import Path, Point, RidgePath, open_path
from statreg.solvers.standardise import active_part, standardise
from statreg.tuning.validation import Trace


@dataclass(eq=False)
class Standardised:
    design: Design  # before standardising
    basis: Basis
    path: Path
    _solved: dict[float, Point] = field(default_factory=dict)

    def trace(self, lams: Array, exact: bool, known: list[Point] | None = None) -> tuple[list[Point], Trace]:
        points = known or self.path.trace(lams, exact)
        working = np.array([point.coef for point in points]).T
        used = np.union1d(np.flatnonzero(working.any(axis=1)), np.arange(min(1, len(working))))
        basis = self.basis.restrict(used)
        return points, Trace(basis.kept, basis.local().expand(working[used]), [point.loss for point in points])

    def solve(self, lam: float) -> Point:
        """One exact fit. A few steps down from the top keep an iterative solver's start close."""
        if lam in self._solved:
            return self._solved[lam]
        path = self.path
        if not isinstance(path, RidgePath) and path.penalty.l1_ratio and 0 < lam < (top := path.span()[0]) / 4:
            path.trace(np.geomspace(top, lam, 2 + int(min(np.log2(top / lam), 12)))[1:-1], exact=False)
        point = self._solved[lam] = path.trace(np.array([lam]))[0]
        return point

    def edf(self, points: list[Point], lams: Array) -> Array:
        """The trace of the hat matrix on the active columns, which for the lasso is their number."""
        path, penalty = self.path, self.path.penalty
        if isinstance(path, RidgePath):
            return (1 - path.shrinkage(lams)).sum(axis=0)
        found = []
        for point, lam in zip(points, lams):
            if penalty.l1_ratio == 1 and penalty.groups is None:
                found.append(float(len(penalty.active(point.coef))))
                continue
            basis, own, coef = active_part(path.design, Basis(path.design.width), penalty, point.coef)
            information = information_matrix(path.design.in_basis(basis), point.loss, coef)
            found.append(float(np.vdot(invert_symmetric(information + path.n * lam * own.hessian(coef)), information)))
        return np.array(found) + path.loss.extra_parameters


def information_matrix(design: Design, loss: Loss, coef: Array) -> Array:
    def summarise(block: Block) -> Array:
        return gram(block.X, times(loss.information(block, block.eta(coef)), block.freq))

    return design.reduce(summarise)


@dataclass(eq=False)
class Problem:
    """`penalty` is on `columns` of designs whose column 0 is the constant."""

    loss: Loss
    penalty: Penalty
    columns: Array
    scaled: bool
    centred: Array

    def on(self, design: Design) -> Standardised:
        basis, penalty = standardise(design, self.penalty, self.columns, self.scaled, self.centred)
        return Standardised(design, basis, open_path(design.in_basis(basis).stored(), self.loss, penalty))
