"""Penalised likelihoods and Huber's loss: Newton's loop with a penalised step at each lambda."""

from typing import cast

import numpy as np

from statreg.design import Block
from statreg.design.block import times
from statreg.design.levels import of_slopes
from statreg.design.matrix import as_dense, take_columns
from statreg.linalg import Array
from statreg.losses import Loss, roots
from statreg.losses.location import Huber, rounding_floor
from statreg.solvers.absorbed.within import completed
from statreg.solvers.dual import DualStep, RowObjective
from statreg.solvers.huber import without_exact_rows
from statreg.solvers.newton import TOLERANCE, Newton
from statreg.solvers.objective import Objective
from statreg.solvers.paths.base import Point
from statreg.solvers.paths.ridge import ridge_span
from statreg.solvers.paths.working_set import RowPath
from statreg.solvers.scale import settle_scale

ROUGH_STEP = 2e-4  # the squared length, in standard errors for each column, at which a rough fit stops
ROUGH_SCALE = 1e-3  # a rough fit's tolerance for the loss's own scale
LEAST_SCALE = 1e-15  # as a share of the null model's
MOST_AHEAD = 1.5  # how far to extrapolate, in lengths of the last move


class SmoothPath(RowPath):
    def begin(self) -> None:
        super().begin()
        self.history: list[tuple[float, Array, float | None]] = []  # the last two strengths, fits and scales
        self.least_scale = 0.0
        if isinstance(self.loss, Huber):
            self.loss = without_exact_rows(self.loss, self.working)
        if self.loss.scale_follows_residuals:
            spread = self.loss.estimate_scale(self.working.at(self.with_effects))
            self.least_scale = max(rounding_floor(self.working), LEAST_SCALE * spread)
            self.loss = self.loss.at_scale(max(spread, self.least_scale))

    def extend(self, new: Array) -> None:
        super().extend(new)
        self.hessian: Array | None = None
        self.dual = DualStep(as_dense(self.working.block.X), self.step.penalty) if self.crowded else None

    def solve(self, exact: bool) -> None:
        start, self.loss = self._forecast()
        self.coef = start
        newton, rule = Newton(self.with_effects, self.hessian), self.dual or self.step
        rule.strength, objective = self.step.strength, RowObjective if self.dual else Objective

        tolerance = TOLERANCE if exact else ROUGH_STEP * min(len(self.coef), self.design.totals.rows)

        def minimise(loss: Loss) -> Array:
            return newton.minimise(objective(self.working, loss), rule, tolerance)

        self.with_effects, self.loss = settle_scale(
            self.working, self.loss, newton, minimise, roots.TOLERANCE if exact else ROUGH_SCALE, self.least_scale
        )
        self.hessian = newton.hessian
        if self.loss.free_scale == 0 and self.loss.scale_follows_residuals:
            self.loss = self.loss.at_scale(self.least_scale)
        if self.step.strength:
            self.history = [*self.history[-1:], (self.step.strength, self.coef, self.loss.free_scale)]

    def _forecast(self) -> Point:
        """Extrapolate the warm start along the path; a coefficient that would change sign stops at zero.

        A piecewise quadratic loss has a path that is nearly linear in lambda, scale and all. Others follow its log.
        The path of a loss that is not convex can jump, and a guess beyond the jump could land in a worse minimum.
        """
        if len(self.history) < 2 or not self.step.strength or not self.loss.is_convex:
            return Point(self.coef, self.loss)
        (first, before, earlier_scale), (second, last, scale) = self.history
        strengths = np.array([first, second, self.step.strength])
        behind, onward = np.diff(strengths if self.loss.piecewise_quadratic else np.log(strengths))
        ahead = onward / (behind or np.inf)
        if not 0 < ahead < MOST_AHEAD:
            return Point(self.coef, self.loss)
        guess, loss = self.coef.copy(), self.loss
        guess[: len(before)] += ahead * (last[: len(before)] - before)
        if loss.piecewise_quadratic and scale and earlier_scale and 0.5 < scale / earlier_scale < 2:
            loss = loss.at_scale(max(scale + ahead * (scale - earlier_scale), scale / 2))
        return Point(guess * ((guess * self.coef > 0) | ~self.step.penalty.penalised), loss)

    def gradient(self, points: list[Point], exact: bool) -> Array:
        if self.design.levels:
            return self.absorbed_gradient()
        coefs = np.array([point.coef[self.columns] for point in points]).T

        def summarise(block: Block) -> Array:
            etas = (take_columns(block.X, self.columns) @ coefs).T + (0 if block.offset is None else block.offset)
            if all(point.loss is self.loss for point in points):
                slopes = self.loss.derivatives(block, etas)[1]
            else:
                slopes = np.array([point.loss.derivatives(block, eta)[1] for point, eta in zip(points, etas)])
            return times(slopes, block.freq) @ block.X

        return self.design.reduce(summarise)

    def span(self) -> tuple[float, float]:
        if self.penalty.l1_ratio:
            return super().span()
        coef, loss = self.null
        hessian = of_slopes(cast(Array, Objective(self.design, loss)(completed(self.design, loss, coef), 1.0).hessian))
        return ridge_span(np.linalg.eigvalsh(hessian[np.ix_(*[self.penalty.penalised] * 2)]) / self.n)
