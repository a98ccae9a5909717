"""The lasso, elastic net and group lasso for least squares, on a Gram matrix that grows with the working set."""

import numpy as np

from statreg.design import Design
from statreg.design.matrix import as_dense
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.penalties import Penalty
from statreg.solvers.paths.base import Path, Point
from statreg.solvers.paths.smooth import SmoothPath
from statreg.solvers.paths.working_set import WorkingSetPath

SINGLE_RANGE = 1e15  # residuals within this factor of one are safe in single precision


class SparseSquaresPath(WorkingSetPath):
    def __init__(self, design: Design, loss: Loss, penalty: Penalty) -> None:
        block = design.block
        self.X, self.y = as_dense(block.X), block.y
        self.gram, self.rows, self.right = np.empty((0, 0)), np.empty((0, len(self.y))), np.empty(0)
        super().__init__(design, loss, penalty)

    def extend(self, new: Array) -> None:
        count = len(self.columns)
        old = count - len(new)
        if count > len(self.gram):
            room = min(max(2 * count, 512), self.design.width)
            gram, rows = np.empty((room, room)), np.empty((room, len(self.y)))
            gram[:old, :old], rows[:old] = self.gram[:old, :old], self.rows[:old]
            self.gram, self.rows = gram, rows
        self.rows[old:count] = self.X.T[new]
        self.gram[old:count, :count] = self.rows[old:count] @ self.rows[:count].T
        self.gram[:old, old:count] = self.gram[old:count, :old].T
        self.right = np.append(self.right, self.rows[old:count] @ self.y)

    def solve(self, exact: bool) -> None:
        self.coef = self.step.solve(self.gram, self.right, self.coef, resume=True)

    def gradient(self, points: list[Point], exact: bool) -> Array:
        coefs = np.array([point.coef[self.columns] for point in points])
        slopes = coefs @ self.rows[: len(self.columns)] - self.y
        if exact or not 1 / SINGLE_RANGE < np.abs(slopes).max() < SINGLE_RANGE:
            return slopes @ self.X
        return slopes.astype(np.float32) @ self.single  # enough to screen with, given a margin

    @property
    def successor(self) -> Path | None:
        return self._by_rows if self.crowded else None

    @lazy
    def _by_rows(self) -> Path:
        path = SmoothPath(self.design, self.loss, self.penalty)
        path.admit(self.columns[len(path.columns) :])
        path.coef, path.entries, path.checked = self.coef, self.entries, self.checked
        return path

    @lazy
    def single(self) -> Array:
        return self.X.astype(np.float32)
