"""The elastic net's Newton step when more columns are active than there are rows, solved in the rows' dimension.

With u the weighted change in the fit, one number for each row, the step is a soft threshold of X'u. The ridge part
makes the dual problem in u smooth, so Newton's method finds it (as in Li, Sun and Toh 2018), at the cost of a
rows x rows system in place of a columns x columns one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statreg.design.block import times
from statreg.design.matrix import as_dense
from statreg.linalg import Array, solve_positive
from statreg.penalties import Penalty
from statreg.solvers.objective import Local, Objective
from statreg.solvers.quadratic import PenalisedRule
from statreg.tolerances import TINY_SQUARE

LIGHT_TIE = 1e-6  # of a free column's own curvature
SHORTEST_STEP, MOST_STEPS = 1e-12, 200


@dataclass(eq=False)
class RowHessian:
    """X' diag(weights) X, never formed."""

    X: Array
    weights: Array

    def dot(self, step: Array) -> Array:
        return (self.weights * (self.X @ step)) @ self.X

    def diagonal(self) -> Array:
        """Roughly, as for standardised columns: Newton's loop uses it only to judge rounding."""
        return np.full(self.X.shape[1], self.weights.sum())


class RowObjective(Objective):
    @property
    def cheap_hessian(self) -> bool:
        return True

    def __call__(self, coef: Array, damping: float | None = None) -> Local:
        block = self.design.block
        value, slope, curvature = self.loss.derivatives(block, block.eta(coef), damping or 0.0)
        hessian: Any = RowHessian(as_dense(block.X), times(np.asarray(curvature), block.freq))
        return Local(block.total(value), times(slope, block.freq) @ block.X, hessian)


class DualStep(PenalisedRule[Penalty]):
    def __init__(self, X: Array, penalty: Penalty) -> None:
        super().__init__(penalty)
        self.X, self.active, self.products = X, np.zeros(X.shape[1], bool), np.zeros((len(X), len(X)))

    def step(self, hessian: Any, gradient: Array, coef: Array) -> Array | None:
        X, root, free = self.X, np.sqrt(hessian.weights), ~self.penalty.penalised
        l1, ridge = self.strength * self.penalty.l1_weights, self.strength * (1 - self.penalty.l1_ratio)
        # A free column is tied lightly to where it is, which the next step undoes.
        l2 = np.full(len(coef), ridge)
        l2[free] = LIGHT_TIE * (hessian.weights @ X[:, free] ** 2) + TINY_SQUARE
        target = free * l2 * coef - gradient

        def solved(pushed: Array) -> Array:
            return (pushed - np.clip(pushed, -l1, l1)) / l2

        u, pushed = np.zeros(len(X)), target
        moved = root * (X @ (solved(pushed) - coef))
        for _ in range(MOST_STEPS):
            active = np.abs(pushed) > l1
            matrix = self._products(active & ~free) / ridge + (X[:, free] / l2[free]) @ X[:, free].T
            direction = solve_positive(np.eye(len(X)) + root[:, None] * matrix * root, moved - u)
            if direction is None:
                return None
            change, length = (root * direction) @ X, 1.0
            initial, along = (u - moved) @ direction, change @ solved(pushed)
            # Halve the step until the dual's slope at its end is less than half as steep as at its start.
            while length > SHORTEST_STEP:
                slope = initial + length * (direction @ direction) + along - change @ solved(pushed - length * change)
                if not slope > -initial / 2:
                    break
                length /= 2
            u, earlier, pushed = u + length * direction, pushed, pushed - length * change
            if initial >= 0 or (length == 1 and np.array_equal(np.sign(solved(pushed)), np.sign(solved(earlier)))):
                break
            moved = root * (X @ (solved(pushed) - coef))
        return solved(pushed) - coef

    def _products(self, active: Array) -> Array:
        """XX' over the active columns, updated for those that came or went."""
        changed = np.flatnonzero(active != self.active)
        self.products += (self.X[:, changed] * np.where(active[changed], 1.0, -1.0)) @ self.X[:, changed].T
        self.active = active
        return self.products
