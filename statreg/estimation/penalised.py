"""Ridge, lasso, elastic net and group lasso, for any convex loss."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from statreg.design import Design
from statreg.design.matrix import prepend_constant
from statreg.errors import SeparationError, StatregError, listing
from statreg.estimation.solution import Selection, Solution
from statreg.estimation.unpenalised import estimate_unpenalised
from statreg.formula.layout import Layout
from statreg.linalg import Array
from statreg.losses import GeneralisedLoss, Huber, Squared
from statreg.model_frame import TrainingData
from statreg.naming import find
from statreg.options import Options
from statreg.penalties import Penalty
from statreg.progress import progress_bar
from statreg.solvers.conditioning import condition
from statreg.solvers.paths import Point
from statreg.solvers.standardise import active_part
from statreg.tuning.bound import meet_bound
from statreg.tuning.criteria import Criteria, describe_rule
from statreg.tuning.lam import LambdaPath, LambdaSearch
from statreg.tuning.problem import Problem, Standardised
from statreg.tuning.validation import Folded

SEPARATED = (
    "Complete separation: the terms predict the response perfectly, so every weaker penalty scores better, and the "
    "path was stopped where the fit is all but perfect. The coefficients' size reflects only that stop. Look for a "
    "term that restates the response."
)


def kept_columns(layout: Layout, keep: tuple[str, ...]) -> Array:
    """A mask of the intercept and the terms, or single coefficients, that `keep` names."""
    kept = layout.term_of < 0
    if keep:
        names = list(layout.groups)
        for index in find("keep=", keep, names):
            kept[layout.groups[names[index]]] = True
    return kept


def estimate_penalised(model: TrainingData, options: Options) -> Solution:
    layout, loss, extra = model.layout, options.loss, int(not model.design.intercept)
    free = kept_columns(layout, options.keep)
    aliased = _check_free_columns(model, free, options)
    if isinstance(loss, Huber) and loss.c and options.lam != 0 and (limit := _at_zero_scale(model, free, options)):
        return limit
    own = np.setdiff1d(np.arange(model.design.width), aliased)
    groups = np.where(free, -2 - np.arange(len(free)), layout.term_of)[own] if options.penalty == "grouplasso" else None
    rows = _with_constant(model.design)
    centred = np.ones(rows.width, bool) if rows.is_coded is None else ~rows.is_coded
    penalty = Penalty(float(options.l1_ratio or 0), ~free[own], groups)
    problem = Problem(loss, penalty, own + extra, options.standardize, centred)
    folded = Folded.prepare(rows, loss, options)
    whole = problem.on(folded.design)
    criteria = Criteria(rows.totals.nobs, rows.width - 1, bool(penalty.l1_ratio))
    lam, candidates, how, separated = options.lam, None, "as given", False
    if options.rule:
        with progress_bar(options.progress, "Cross-validation", len(folded.totals) or None, "fold") as tick:
            search = LambdaSearch(problem, rows, folded, whole, criteria, options.rule, tick)
            lam, candidates = search.run(options.grid)
        separated = search.separated
        how = "by " + describe_rule(options.rule, len(folded.totals), criteria)
    if options.bound is None:
        strength, point = lam, whole.solve(lam) if lam else None
    else:
        strength, point, binds = _bounded(whole, options)
        lam, how = strength * binds, "from the bound" if binds else "as the bound does not bind"
    if point is None:
        solution = estimate_unpenalised(model.design, loss, options)
        point = _standardised_fit(whole, options)
    else:
        solution = _solution(model.design, whole, point, strength, extra)
        solution.aliased = aliased
    bound = whole.path.penalty.size(point.coef) if options.penalty in ("ridge", "lasso") else np.nan
    candidates = candidates or LambdaPath(problem, folded.design, criteria, np.array([lam]), given=[point])
    active = np.flatnonzero((solution.params != 0) | free)
    solution.selection = Selection(candidates, how, active, lam, options.bound or bound, column_shift=extra)
    solution.warnings = (SEPARATED,) if separated else ()
    return solution


def _with_constant(design: Design) -> Design:
    """Variances need the constant even if the model has none."""
    if design.intercept:
        return design
    parts = design.stored().parts.map(lambda block: block.replace(X=prepend_constant(block.X)))
    is_coded = None if design.is_coded is None else np.append(False, design.is_coded)
    return Design(parts, design.totals, design.width + 1, True, is_coded)


def _check_free_columns(model: TrainingData, free: Array, options: Options) -> Array:
    """The penalty cannot cure aliasing or separation among the columns that it spares. Gives the aliased ones."""
    columns = np.flatnonzero(free)
    if not isinstance(options.loss, GeneralisedLoss) and len(columns) <= model.design.intercept:
        return columns[:0]
    if len(columns) >= model.design.totals.nobs:
        raise StatregError("keep= leaves as many unpenalised columns as there are rows.")
    design = model.design.columns(columns).stored()
    if not isinstance(options.loss, GeneralisedLoss):
        return np.delete(columns, condition(design).basis.kept)
    solution = estimate_unpenalised(design, options.loss, options)
    if solution.separation:
        names = listing(model.layout.names[j] for j in columns[solution.separation.limits != 0])
        raise SeparationError(f"The unpenalised {names} would be infinite, through separation. Take it out of keep=.")
    return columns[solution.aliased]


@dataclass(frozen=True)
class _NoCandidates:
    @property
    def table(self) -> dict[str, Array]:
        return {name: np.zeros(0) for name in ("lam", "edf", "deviance", "aic", "bic", "cv_error", "cv_se")}

    def coefficients(self) -> tuple[Array, Array]:
        return np.zeros(0, int), np.zeros((0, 0))


def _at_zero_scale(model: TrainingData, free: Array, options: Options) -> Solution | None:
    """If the free columns alone fit most rows exactly, Huber's loss vanishes, and any penalty leaves only them."""
    columns = np.flatnonzero(free)
    null = estimate_unpenalised(model.design.columns(columns).stored(), options.loss, options)
    if null.loss.free_scale:
        return None
    lam = options.lam if isinstance(options.lam, float) else np.nan
    selection = Selection(_NoCandidates(), "with nothing to choose at a scale of zero", columns, lam, 0.0)
    return replace(null.embedded(columns, model.design.width), selection=selection)


def _standardised_fit(whole: Standardised, options: Options) -> Point:
    solution = estimate_unpenalised(whole.path.design, whole.path.loss, options)
    return Point(solution.coef if solution.separation is None else solution.params, solution.loss)


def _bounded(whole: Standardised, options: Options) -> tuple[float, Point | None, bool]:
    """No point means that the unpenalised fit is inside the bound."""
    path, bound, separated = whole.path, float(options.bound or 0), True
    if path.design.width < path.design.totals.nobs:
        with suppress(SeparationError):
            free = estimate_unpenalised(path.design, path.loss, options)
            separated = free.separation is not None
            if not separated and not len(free.aliased) and path.penalty.size(free.coef) <= bound:
                return 0.0, None, False
    lam, point, binds = meet_bound(path, bound)
    if separated and not binds and isinstance(path.loss, GeneralisedLoss):
        raise SeparationError(f"bound={bound:g} is so wide that some rows are fitted perfectly within it. Lower it.")
    return lam, point, binds


def _solution(design: Design, whole: Standardised, point: Point, lam: float, extra: int) -> Solution:
    """Inference rests on the active columns, standardised."""
    path = whole.path
    own, penalty, working = active_part(whole.design, whole.basis, path.penalty, point.coef)
    basis = replace(own, width=design.width, columns=own.kept - extra)
    solution = Solution(design.in_basis(basis), basis, working, basis.expand(working), point.loss)
    solution.penalty_hessian = path.n * lam * penalty.hessian(working)
    solution.edf = float(whole.edf([point], np.array([lam]))[0])
    if isinstance(point.loss, Squared):
        compressed = whole.design.in_basis(own).stored()
        solution.gram, solution.deviance = compressed.gram(), point.loss.deviance(compressed.at(working))
    return solution
