"""Maximum likelihood for generalised linear models, by Newton's loop from least squares on the link's scale.

If rows end up fitted almost perfectly, the fit is checked for separation, and then redone without the separated rows.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from statreg.design import Design
from statreg.errors import SeparationError
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.losses.categorical import CategoricalLoss
from statreg.losses.glm import GLMLoss
from statreg.losses.kernels import glm_loss
from statreg.solvers.absorbed.perfect import absorbed_direction, absorbed_separation
from statreg.solvers.conditioning import Conditioned, condition
from statreg.solvers.equations import condition_equations
from statreg.solvers.newton import Newton, StalledError
from statreg.solvers.objective import Objective
from statreg.solvers.scale import settle_scale
from statreg.solvers.separation import COMPLETE, cancelled_product, describe_separation, separating_direction
from statreg.solvers.solution import Coefficients, Solution
from statreg.solvers.standardise import column_squares

SAMPLE_ROWS_PER_COLUMN = 1000


def condition_for(design: Design, loss: Loss) -> Conditioned:
    """Condition the design, and start from least squares on the link's scale."""
    if isinstance(loss, CategoricalLoss):
        return condition_equations(design, loss)
    return condition(design, lambda b: loss.start(b) if b.offset is None else loss.start(b) - b.offset)


def _prepare(design: Design, loss: Loss) -> tuple[Conditioned, Newton]:
    """On many rows a sample shows that the design is sound, and its fit and Hessian save most of the passes."""
    size = max(SAMPLE_ROWS_PER_COLUMN * design.width, 10_000)
    if design.totals.rows >= 4 * size and not design.levels:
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


def solve_generalised(design: Design, loss: GLMLoss, start: Array | None, cure: str) -> Solution:
    """`cure` is what to suggest under complete separation."""
    loss = loss.for_rows(design)
    problem, newton = _prepare(design, loss)
    if start is not None and problem.basis.is_identity:
        newton.coef = start
    stored = problem.design.stored()
    try:
        solution = _maximise(problem, stored, loss, newton)
    except StalledError as stalled:
        if separated := _if_separated(problem, stored, loss, Coefficients.of(problem, stalled.coef), cure):
            return separated
        raise
    if start is None and (relative := loss.family.convex_relative):
        with suppress(StalledError):
            convex = glm_loss(relative, loss.link).for_rows(design)
            other_start = _maximise(problem, stored, convex, Newton(problem.start)).working
            other = _maximise(problem, stored, loss, Newton(other_start))
            solution = min(solution, other, key=lambda found: found.deviance)
    return _if_separated(problem, stored, loss, solution.coefficients, cure) or solution


def _if_separated(
    problem: Conditioned, design: Design, loss: GLMLoss, reached: Coefficients, cure: str
) -> Solution | None:
    """The fit in the limit, if the coefficients `reached` are on their way to infinity."""
    if not design.reduce(lambda block: np.count_nonzero(loss.escapes(block.y, block.eta(reached.working)))):
        return None
    kept, width = problem.basis.kept, problem.raw.width
    raw = problem.raw.columns(kept).stored()
    coef = np.delete(reached.finite, reached.aliased)
    direction = (absorbed_direction if raw.levels else separating_direction)(raw, loss, coef)
    if direction is None:
        return None
    others = raw.filtered(lambda block: cancelled_product(block.X, direction) == 0)
    if not others.totals.rows:
        raise SeparationError(COMPLETE.format(cure))
    rest = condition_for(others, loss)
    solution = _maximise(rest, rest.design.stored(), loss, Newton(rest.start))
    separation = (
        absorbed_separation(raw, direction, rest) if raw.levels else describe_separation(raw, loss, direction, rest)
    )
    limiting = replace(solution.coefficients, separation=separation)
    coefficients = replace(limiting.embedded(kept, width), aliased=reached.aliased)
    return replace(solution, coefficients=coefficients, known_edf=len(kept) + loss.extra_parameters)


def _maximise(problem: Conditioned, design: Design, loss: Loss, newton: Newton) -> Solution:
    """`design` is the problem's, stored."""

    def solve(scaled: Loss) -> Array:
        objective = Objective(design, scaled)
        # One huge count throws the Poisson fit far off, and it is then a poor start for the negative binomial.
        if scaled.free_scale and objective(problem.start).value < objective(newton.coef).value:
            newton.coef, newton.hessian = problem.start, None
        return newton.minimise(objective)

    working, settled = settle_scale(design, loss, newton, solve)
    return Solution.of(problem, design, Coefficients.of(problem, working), settled)
