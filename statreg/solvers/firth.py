"""Firth's (1993) penalised likelihood: the logistic loss less half the log-determinant of the information.

The penalty's slope adds leverage * (mean - 1/2) to each row's, as if each row had been seen a further leverage / 2
times with either outcome. The objective need not be convex.
"""

from dataclasses import dataclass

import numpy as np

from statreg.design import Block
from statreg.design.block import times
from statreg.design.matrix import as_dense, gram, quadratic_forms
from statreg.linalg import Array, cholesky, invert_upper
from statreg.solvers.objective import Local, Objective

CHEAP_WORK, AFFORDABLE_WORK = 2e6, 1e9  # multiplications in an exact Hessian: at every step, and now and then
RUGGED_WORK = 2e7  # rows times columns cubed, which is how a profile of every coefficient grows
HIGH_LEVERAGE = 0.04
MOST_INFLATION = 1e13  # past it the determinant is mostly rounding, so a step must not end there
LEAST_PIVOT = 1e-60  # below it the inverse could overflow


@dataclass(eq=False)
class FirthObjective(Objective):
    """Where leverages are small their own change matters little, and is left to Newton's BFGS corrections."""

    @property
    def _few_rows(self) -> bool:
        return self.design.width > HIGH_LEVERAGE * self.design.totals.nobs

    @property
    def rugged(self) -> bool:
        """Whether to look for other local minima, which a small sample can have."""
        return self._few_rows and self.design.totals.rows * self.design.width**3 < RUGGED_WORK

    @property
    def _hessian_work(self) -> float:
        rows, width = self.design.totals.rows, self.design.width
        return rows * width * min(rows, width * width) if self.design.in_memory else np.inf

    @property
    def cheap_hessian(self) -> bool:
        return self._few_rows and self._hessian_work < CHEAP_WORK

    def __call__(self, coef: Array, damping: float | None = None) -> Local:
        plain = super().__call__(coef, 0.0)
        information = np.asarray(plain.hessian)
        root = cholesky(information)
        unusable = Local(np.inf, np.full(len(coef), np.nan), information)
        if root is None or root.diagonal().min(initial=1) < LEAST_PIVOT:
            return unusable
        half = invert_upper(root)
        inverse, link = half @ half.T, self.loss.link
        if (inverse.diagonal() * information.diagonal()).max(initial=0) > MOST_INFLATION:
            return unusable

        def adjustment(block: Block) -> tuple[Array, Array | None, float]:
            eta = block.eta(coef)
            mean, variance = link.inverse(eta), link.derivatives(eta)[0]  # mean * (1 - mean) would round to zero
            each_copy = times(variance, block.weights) * quadratic_forms(block.X, inverse)
            leverage = times(each_copy, block.freq)
            curvature = None if damping is None else gram(block.X, leverage * variance)
            return (leverage * (mean - 0.5)) @ block.X, curvature, leverage @ each_copy

        slope, curvature, squares = self.design.reduce(adjustment)
        hessian = None if curvature is None else information + curvature
        # Near separation a few rows hold all the leverage, however many there are.
        if hessian is not None and squares > HIGH_LEVERAGE * len(coef) and self._hessian_work < AFFORDABLE_WORK:
            hessian += (1 - (damping or 0)) * self._leverage_curvature(coef, half)
        return Local(plain.value - np.log(root.diagonal()).sum(), plain.gradient + slope, hessian)

    def _leverage_curvature(self, coef: Array, half: Array) -> Array:
        """The part of the Hessian that comes from the change in the leverages.

        Its costly term is B'(Q * Q)B, with Q = X information^-1 X' and B the derivatives of the rows' weights.
        """
        block = self.design.block
        X, (variance, change) = as_dense(block.X), self.loss.link.derivatives(block.eta(coef))
        B, U = X * times(change, block.mass)[:, None], X @ half
        leverage = times(variance, block.mass) * np.einsum("ij,ij->i", U, U)
        if len(X) < X.shape[1] ** 2:
            Q = U @ U.T
            costly = B.T @ (np.square(Q, out=Q) @ B)
        else:
            bends = (U[:, :, None] * U[:, None]).reshape(len(U), -1).T @ B
            costly = bends.T @ bends
        return costly / 2 + gram(X, leverage * (2 * variance - 0.5))
