"""Firth's (1993) penalised likelihood: the logistic loss less half the log-determinant of the information."""

from dataclasses import dataclass

import numpy as np

from statreg.design import Block
from statreg.design.block import times
from statreg.design.matrix import as_dense, gram, quadratic_forms
from statreg.linalg import Array, cholesky, invert_triangle
from statreg.solvers.newton import Local, Objective

CHEAP_WORK, AFFORDABLE_WORK = 2e6, 1e9  # multiplications in an exact Hessian: at every step, and now and then
RUGGED_WORK = 2e7  # rows times columns cubed, which is how a profile of every coefficient grows


@dataclass(eq=False)
class FirthObjective(Objective):
    """On many rows the change in the leverages matters little, and is left to Newton's BFGS corrections."""

    @property
    def few_rows(self) -> bool:
        return self.design.totals.nobs < 25 * self.design.width

    @property
    def rugged(self) -> bool:
        """Whether to look for other local minima, which a small sample can have."""
        return self.few_rows and self.design.totals.rows * self.design.width**3 < RUGGED_WORK

    @property
    def _hessian_work(self) -> float:
        rows, width = self.design.totals.rows, self.design.width
        return rows * width * min(rows, width * width) if self.few_rows and self.design.in_memory else np.inf

    @property
    def cheap_hessian(self) -> bool:
        return self._hessian_work < CHEAP_WORK

    def __call__(self, coef: Array, damping: float | None = None) -> Local:
        plain = super().__call__(coef, 0.0)
        root = cholesky(np.asarray(plain.hessian))
        if root is None or root.diagonal().min(initial=1) < 1e-60:
            return Local(np.inf, np.full(len(coef), np.nan), plain.hessian)
        half = invert_triangle(root)
        inverse = half @ half.T
        exactness = 1 - damping if damping is not None and self._hessian_work < AFFORDABLE_WORK else 0

        def adjustment(block: Block) -> tuple[Array, Array | None]:
            mean = self.loss.mean(block.eta(coef))
            variance = mean * (1 - mean)
            leverage = times(variance, block.mass) * quadratic_forms(block.X, inverse)
            slope = (leverage * (mean - 0.5)) @ block.X
            if damping is None:
                return slope, None
            return slope, gram(block.X, leverage * (variance + exactness * (2 * variance - 0.5)))

        slope, curvature = self.design.reduce(adjustment)
        hessian = None if curvature is None else np.asarray(plain.hessian) + curvature
        if hessian is not None and exactness:
            hessian += exactness / 2 * self._leverage_curvature(coef, half)
        return Local(plain.value - np.log(root.diagonal()).sum(), plain.gradient + slope, hessian)

    def _leverage_curvature(self, coef: Array, half: Array) -> Array:
        """B'(Q * Q)B, with Q = X information^-1 X' and B the derivatives of the rows' weights, by the shorter way."""
        block = self.design.block
        mean, X = self.loss.mean(block.eta(coef)), as_dense(block.X)
        B, U = X * times(mean * (1 - mean) * (1 - 2 * mean), block.mass)[:, None], X @ half
        if len(X) < X.shape[1] ** 2:
            Q = U @ U.T
            return B.T @ (np.square(Q, out=Q) @ B)
        bends = (U[:, :, None] * U[:, None]).reshape(len(U), -1).T @ B
        return bends.T @ bends
