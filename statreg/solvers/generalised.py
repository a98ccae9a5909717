"""Maximum likelihood for generalised linear models."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from statreg.design import Design
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.solvers.conditioning import Conditioned, condition
from statreg.solvers.newton import Newton, Objective, StalledError, settle_scale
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
