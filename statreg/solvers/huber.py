"""Huber's (1964) M-estimator, with a fixed threshold or one that follows the median absolute residual.

It minimises the sum of r^2 / 2 for |r| <= delta, and of delta |r| - delta^2 / 2 beyond. The loss is piecewise
quadratic, so Newton's steps with an exact line search end once the rows inside delta stop changing (Madsen and
Nielsen 1990). The threshold is settled round that by `settle_scale`.
"""

from dataclasses import replace

import numpy as np

from statreg.design import Block, Design
from statreg.design.matrix import AbsorbedMatrix
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.losses.location import Huber, rounding_floor
from statreg.solvers.conditioning import Conditioned, condition
from statreg.solvers.newton import Newton
from statreg.solvers.objective import Objective
from statreg.solvers.quantile import solve_quantile
from statreg.solvers.scale import settle_scale
from statreg.solvers.solution import Hat, leverages
from statreg.tolerances import LEVERAGE_ONE

VANISHING = 1e-3  # the share of its first value at which the scale is checked for being on its way to zero
NEARLY_LAD = 0.02  # a fixed delta's share of the scale, below which the LAD fit is the better start
RECHECK = 100  # the factor by which the scale must fall between two such checks
LEAST_SHARE = 0.01  # of the rows inside delta, for a first guess at the Hessian
NOTABLE_SHARE = 0.1  # of rows of leverage one. With fewer, the textbook's scale and errors are near enough.


class _ScaleVanishes(Exception):
    def __init__(self, coef: Array) -> None:
        self.coef = coef


def solve_huber(problem: Conditioned, design: Design, loss: Huber) -> tuple[Array, Loss]:
    """`design` is the problem's, stored. If the scale falls to zero, the limit is the LAD fit, with delta = 0."""
    newton, loss = Newton(problem.start), without_exact_rows(loss, design, problem)
    alarm = 0.0

    def solve(scaled: Loss) -> Array:
        nonlocal alarm
        assert isinstance(scaled, Huber)
        if scaled.c and scaled.delta <= alarm:
            _check_limit(problem, design, newton.coef, scaled)
            alarm = scaled.delta / RECHECK
        objective = Objective(design, scaled)
        if newton.hessian is None and not objective.cheap_hessian:
            sample = design.sample(20_000)
            inside = np.mean(np.abs(sample.residuals(sample.eta(newton.coef))) <= scaled.delta)
            newton.hessian = problem.gram * max(inside, LEAST_SHARE)
        return newton.minimise(objective)

    try:
        if loss.c:
            scale, floor = loss.estimate_scale(design.at(problem.start)), rounding_floor(design)
            loss, alarm = loss.at_scale(max(scale, floor)), max(VANISHING * scale, 100 * floor)
        elif loss.delta < NEARLY_LAD * loss.estimate_scale(design.at(problem.start)):
            newton.coef = solve_quantile(design, 0.5, problem.start, problem.gram)
        coef, settled = settle_scale(design, loss, newton, solve)
        if settled.free_scale == 0:
            raise _ScaleVanishes(solve_quantile(design, 0.5, coef, problem.gram))
        return coef, settled
    except _ScaleVanishes as limit:
        return limit.coef, loss.at_scale(0.0)


def without_exact_rows(loss: Huber, design: Design, problem: Conditioned | None = None) -> Huber:
    """With a scale that skips the rows of leverage one, such as a level's only row, if they are many."""
    nobs = design.totals.nobs
    if design.coefficient_count <= NOTABLE_SHARE * nobs:  # the leverages add up to no more
        return loss
    problem = problem or condition(design)
    inverse = problem.inverse
    hat = Hat(inverse.inverse, inverse.system) if design.levels else Hat(inverse)

    def count(block: Block) -> float:
        if isinstance(block.X, AbsorbedMatrix):
            block = block.within(inverse.projection)
        return block.total(leverages(block, block.y, loss, hat) >= LEVERAGE_ONE)

    share = problem.design.reduce(count) / nobs
    return replace(loss, exact_share=share) if NOTABLE_SHARE < share < 1 - 0.5 / nobs else loss


def _check_limit(problem: Conditioned, design: Design, start: Array, loss: Huber) -> None:
    """The scale is on its way to zero if LAD fits most rows exactly and delta is far below its other residuals."""
    coef = solve_quantile(design, 0.5, start, problem.gram)
    fitted, floor, delta = design.at(coef), rounding_floor(design), loss.delta
    if loss.estimate_scale(fitted) > floor:
        return

    def in_between(block: Block, eta: Array) -> Array:
        sizes = np.abs(block.residuals(eta))
        return (sizes > 100 * floor) & (sizes < 10 * delta)

    if delta <= 1000 * floor or not fitted.total(in_between):
        raise _ScaleVanishes(coef)
