"""Maximum likelihood, and Firth's penalised likelihood, for generalised linear models."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import gram, quadratic_forms
from statreg.linalg import Array, cholesky, invert_triangle
from statreg.losses import Loss
from statreg.solvers.conditioning import Conditioned, condition
from statreg.solvers.newton import Local, Newton, Objective, StalledError, settle_scale
from statreg.solvers.standardise import column_squares

SAMPLE_ROWS_PER_COLUMN = 1000


def condition_for(design: Design, loss: Loss) -> Conditioned:
    """Condition the design, and start from least squares on the link's scale."""
    return condition(design, lambda b: loss.start(b) if b.offset is None else loss.start(b) - b.offset)


def prepare_generalised(design: Design, loss: Loss) -> tuple[Conditioned, Newton]:
    """On many rows a sample shows that the design is sound, and its fit and Hessian save most of the passes."""
    size = max(SAMPLE_ROWS_PER_COLUMN * design.width, 10_000)
    if design.totals.rows >= 4 * size:
        sample = Design.of(design.sample(size), design.intercept)
        growth, rough = design.totals.weight / sample.totals.weight, condition_for(sample, loss)
        squares = design.reduce(column_squares)
        # Sums of squares that disagree mean that a rare level or an extreme row was missed.
        if rough.basis.is_identity and (np.abs(growth * rough.norms**2 - squares) < squares / 2).all():
            problem = replace(rough, raw=design, design=design, sampled=True)
            return problem, _start_from(rough, loss, growth)
    problem = condition_for(design, loss)
    return problem, Newton(problem.start)


def _start_from(sample: Conditioned, loss: Loss, growth: float) -> Newton:
    objective = Objective(sample.design, loss)
    with suppress(StalledError):
        coef = Newton(sample.start).minimise(objective, tolerance=1.0)
        return Newton(coef, growth * np.asarray(objective(coef, 0.0).hessian))
    return Newton(sample.start)


def solve_generalised(problem: Conditioned, design: Design, loss: Loss, newton: Newton) -> tuple[Array, Loss]:
    """`design` is the problem's, stored."""

    def solve(scaled: Loss) -> Array:
        objective = Objective(design, scaled)
        # One huge count throws the Poisson fit far off, and it is then a poor start for the negative binomial.
        if scaled.free_scale and objective(problem.start).value < objective(newton.coef).value:
            newton.coef, newton.hessian = problem.start, None
        return newton.minimise(objective)

    return settle_scale(design, loss, newton, solve)


@dataclass(eq=False)
class FirthObjective(Objective):
    """The logistic loss less half the log-determinant of the information.

    On many rows the change in the leverages matters little, and is left to Newton's BFGS corrections.
    """

    @property
    def few_rows(self) -> bool:
        return self.design.totals.nobs < 25 * self.design.width

    @property
    def cheap_hessian(self) -> bool:
        return self.few_rows and self.design.totals.rows * self.design.width**3 < 1e8

    def __call__(self, coef: Array, damping: float | None = None) -> Local:
        plain = super().__call__(coef, 0.0)
        root = cholesky(np.asarray(plain.hessian))
        if root is None or root.diagonal().min(initial=1) < 1e-60:
            return Local(np.inf, np.full(len(coef), np.nan), plain.hessian)
        half = invert_triangle(root)
        inverse, exactness = half @ half.T, 0 if damping is None or not self.cheap_hessian else 1 - damping

        def adjustment(block: Block) -> tuple[Array, Array | None, Array | None]:
            mean = self.loss.mean(block.eta(coef))
            variance = mean * (1 - mean)
            weights = times(variance, block.mass)
            leverage = weights * quadratic_forms(block.X, inverse)
            slope, bends = (leverage * (mean - 0.5)) @ block.X, None
            if exactness:  # the information's derivatives, whitened
                U = block.X @ half
                bends = (U[:, :, None] * U[:, None]).reshape(len(U), -1).T * (weights * (1 - 2 * mean)) @ block.X
            curvature = leverage * (variance + exactness * (2 * variance - 0.5))
            return slope, None if damping is None else gram(block.X, curvature), bends

        slope, curvature, bends = self.design.reduce(adjustment)
        hessian = None if curvature is None else np.asarray(plain.hessian) + curvature
        if hessian is not None and bends is not None:
            hessian += exactness / 2 * (bends.T @ bends)
        return Local(plain.value - np.log(root.diagonal()).sum(), plain.gradient + slope, hessian)
