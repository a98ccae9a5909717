"""Fits without a penalty."""

import numpy as np

from statreg.design import Design
from statreg.errors import SeparationError, StatregError
from statreg.estimation.solution import Solution
from statreg.linalg import Array
from statreg.losses import Bisquare, GeneralisedLoss, Huber, Loss, Quantile, Squared
from statreg.options import Options
from statreg.solvers.conditioning import Conditioned
from statreg.solvers.firth import FirthObjective
from statreg.solvers.generalised import condition_for, prepare_generalised, solve_generalised
from statreg.solvers.huber import solve_huber
from statreg.solvers.least_squares import solve_least_squares
from statreg.solvers.mm import solve_mm
from statreg.solvers.newton import Newton, StalledError
from statreg.solvers.quantile import solve_quantile
from statreg.solvers.separation import cancelled_product, describe_separation, separating_direction


def estimate_unpenalised(design: Design, loss: Loss, options: Options, start: Array | None = None) -> Solution:
    if design.width > design.totals.nobs:
        raise StatregError(
            f"The model has more columns ({design.width:,}) than rows ({design.totals.nobs:,.0f}), so its coefficients "
            'are not determined. Use a penalty: "ridge", "lasso" or "subset".'
        )
    if isinstance(loss, Bisquare):
        design.whole('method="mm"')
    if isinstance(loss, GeneralisedLoss) and not options.firth:
        return _generalised(design, loss, options, start)
    problem = condition_for(design, loss)
    if isinstance(loss, Squared):
        working, coef, deviance = solve_least_squares(problem)
        solution = _solution(problem, problem.design, working, loss)
        solution.coef, solution.deviance = coef, deviance
        return solution
    if start is not None and problem.basis.is_identity:
        problem.start = start
    stored = problem.design.stored()
    if isinstance(loss, Quantile):
        return _solution(problem, stored, solve_quantile(stored, loss.tau, problem.start, problem.gram), loss)
    if isinstance(loss, Huber):
        return _solution(problem, stored, *solve_huber(problem, stored, loss))
    if isinstance(loss, Bisquare):
        working, loss, initial = solve_mm(problem, stored, options.seed)
        solution = _solution(problem, stored, working, loss)
        solution.initial = initial
        return solution
    return _solution(problem, stored, Newton(0 * problem.start).minimise(FirthObjective(stored, loss)), loss)


def _solution(problem: Conditioned, design: Design, working: Array, loss: Loss) -> Solution:
    basis = problem.basis
    solution = Solution(design, basis, working, basis.expand(working), loss)
    if not problem.sampled:
        solution.gram, solution.inverse = problem.gram, problem.inverse
    if basis.columns is not None:
        solution.aliased = np.setdiff1d(np.arange(basis.width), basis.columns)
    return solution


def _generalised(design: Design, loss: GeneralisedLoss, options: Options, start: Array | None) -> Solution:
    problem, newton = prepare_generalised(design, loss)
    if start is not None and problem.basis.is_identity:
        newton.coef = start
    stored, stalled = problem.design.stored(), None
    try:
        solution = _solution(problem, stored, *solve_generalised(problem, stored, loss, newton))
    except StalledError as error:
        stalled, solution = error, _solution(problem, stored, error.coef, loss)
    working = solution.working
    if stored.reduce(lambda block: np.count_nonzero(loss.escapes(block.y, block.eta(working)))):
        kept = problem.basis.kept
        raw = problem.raw.columns(kept).stored()
        direction = separating_direction(raw, loss, solution.coef[kept])
        if direction is not None:
            finite = _without_separated(raw, loss, direction, options).embedded(kept, problem.raw.width)
            finite.aliased, finite.edf = solution.aliased, len(kept) + loss.extra_parameters
            return finite
    if stalled:
        raise stalled
    return solution


def _without_separated(raw: Design, loss: GeneralisedLoss, direction: Array, options: Options) -> Solution:
    rest = raw.filtered(lambda block: cancelled_product(block.X, direction) == 0)
    if not rest.totals.rows:
        cure = 'firth=True or penalty="ridge"' if options.method == "logistic" else 'penalty="ridge"'
        raise SeparationError(
            "Complete separation: the terms predict the response perfectly in every row, so no finite estimate exists. "
            f"Look for a term that restates the response; otherwise use {cure}."
        )
    problem = condition_for(rest, loss)
    stored = problem.design.stored()
    solution = _solution(problem, stored, *solve_generalised(problem, stored, loss, Newton(problem.start)))
    solution.separation = describe_separation(raw, loss, direction, problem)
    return solution
