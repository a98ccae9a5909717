"""Ridge, lasso, elastic net and group lasso, for any convex loss."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from statreg.design import Design
from statreg.design.matrix import prepend_constant
from statreg.digits import significant
from statreg.errors import SeparationError, StatregError, counted, listing
from statreg.estimation.selection import Selection, kept_columns
from statreg.formula.layout import Layout
from statreg.linalg import Array
from statreg.methods import Method
from statreg.model_frame import TrainingData
from statreg.parameters import INTERCEPT
from statreg.penalties import ElasticNet, GroupLasso, Penalty
from statreg.progress import progress_bar
from statreg.solvers.absorbed.within import completed, rank_of, solve_absorbed
from statreg.solvers.conditioning import condition
from statreg.solvers.paths import Path, Point
from statreg.solvers.solution import Coefficients, Solution
from statreg.solvers.standardise import active_part
from statreg.spec import Shrinkage, Spec
from statreg.tuning.bound import meet_bound
from statreg.tuning.criteria import Criteria, describe_rule
from statreg.tuning.lam import LambdaPath, LambdaSearch
from statreg.tuning.problem import Problem, Standardised
from statreg.tuning.rules import Tuning
from statreg.tuning.validation import Folded

SEPARATED = (
    "Complete separation: the terms predict the response perfectly, so every weaker penalty scores better, and the "
    "path was stopped where the fit is all but perfect. The coefficients' size reflects only that stop. Look for a "
    "term that restates the response."
)


class _Strength(NamedTuple):
    lam: float
    how: str
    point: Point | None  # None for the fit without a penalty
    solved_at: float  # lam, unless `point` is the limit as lam falls to zero
    candidates: LambdaPath | None = None
    warnings: tuple[str, ...] = ()


def solve_shrunk(data: TrainingData, spec: Spec, shrinkage: Shrinkage) -> tuple[Solution, Selection]:
    method, tuning, loss = spec.method, shrinkage.tuning, spec.method.loss
    free = kept_columns(data.layout, shrinkage.keep)
    aliased = _check_free_columns(data, free, method)
    if loss.scale_follows_residuals and tuning.lam != 0 and (limit := _at_zero_scale(data, free, method, shrinkage)):
        return limit

    rows, columns = _with_constant(data.design), np.setdiff1d(np.arange(data.design.width), aliased)
    shift = rows.width - data.design.width
    centred = np.ones(rows.width, bool) if rows.is_coded is None else ~rows.is_coded
    penalty = _penalty(data.layout, shrinkage, free).on(columns)
    problem = Problem(loss, penalty, columns + shift, shrinkage.standardize, centred)
    folded = Folded.prepare(rows, loss, tuning, spec.seed, spec.is_clustered)
    whole = problem.on(folded.design)
    criteria = Criteria(rows.totals.nobs, rows.width - 1, shrinkage.selects, rank_of(rows) if rows.levels else 0)

    if tuning.rule:
        with progress_bar(spec.progress, "Cross-validation", len(folded.totals) or None, "fold") as tick:
            choice = LambdaSearch(problem, rows, folded, whole, criteria, tuning.rule, tick).run(tuning.grid)
        how = "by " + describe_rule(tuning.rule, len(folded.totals), criteria)
        warnings = (SEPARATED,) if choice.separated else ()
        strength = _fixed(whole, choice.lam, how)._replace(candidates=choice.path, warnings=warnings)
    elif tuning.bound is not None:
        strength = _bounded(whole.path, tuning.bound, method)
    else:
        strength = _fixed(whole, tuning.lam or 0.0, "as given")

    if strength.point is None:
        solution, point = method.solve(data.design), _unpenalised_point(whole.path, method)
    else:
        solution, point = _solution(data.design, whole, strength.point, strength.solved_at, aliased), strength.point
    active = np.flatnonzero((solution.coefficients.params != 0) | free)
    bound = math.nan
    if "bound" in shrinkage.kind.options:
        bound = tuning.bound or whole.path.penalty.size(point.coef)
    selection = Selection(
        strength.candidates or LambdaPath(problem, folded.design, criteria, np.array([strength.lam]), known=[point]),
        _facts(data.layout, shrinkage, strength.lam, strength.how, bound, active),
        Tuning(lam=strength.lam) if tuning.rule else tuning,
        strength.lam,
        bound,
        warnings=strength.warnings,
        column_shift=shift,
    )
    return replace(solution, active=active), selection


def _penalty(layout: Layout, shrinkage: Shrinkage, free: Array) -> Penalty:
    if not shrinkage.kind.grouped:
        return ElasticNet(shrinkage.l1_ratio, ~free)
    alone = len(layout.plan.terms) + np.arange(len(free))  # each free column is a group of its own
    return GroupLasso(~free, np.where(free, alone, layout.term_of))


def _facts(
    layout: Layout, shrinkage: Shrinkage, lam: float, how: str, bound: float, active: Array
) -> tuple[tuple[str, str], ...]:
    form = shrinkage.kind.form.format(l1=shrinkage.l1_ratio, l2=1 - shrinkage.l1_ratio)
    columns = "standardised" if shrinkage.standardize else "raw"
    norm = "" if math.isnan(bound) else f"; bound = {significant(bound)}"
    facts = [
        ("Penalty", f"{form} on {columns} columns, added to deviance / 2n"),
        ("Strength", f"lam = {significant(lam)}, {how}{norm}"),
    ]
    if shrinkage.selects:
        is_slope = layout.term_of != INTERCEPT
        kept, total = int(is_slope[active].sum()), int(is_slope.sum())
        facts.append(("Selected", f"{kept:,} of {counted(total, 'coefficient')}"))
    return tuple(facts)


def _with_constant(design: Design) -> Design:
    """Variances need the constant even if the model has none."""
    if design.intercept:
        return design
    if design.equations:
        raise StatregError("A penalised multinomial fit needs an intercept.")
    parts = design.stored().parts.map(lambda block: block.replace(X=prepend_constant(block.X)))
    is_coded = None if design.is_coded is None else np.append(False, design.is_coded)
    return Design(parts, design.totals, design.width + 1, True, is_coded, levels=design.levels)


def _check_free_columns(data: TrainingData, free: Array, method: Method) -> Array:
    """The penalty cannot cure aliasing or separation among the columns that it spares. Gives the aliased ones."""
    columns, can_separate = np.flatnonzero(free), method.loss.can_separate
    if not can_separate and len(columns) <= data.design.intercept:
        return columns[:0]
    if len(columns) >= data.design.totals.nobs:
        raise StatregError("keep= leaves as many unpenalised columns as there are rows.")
    design = data.design.columns(columns).stored()
    if not can_separate:
        return np.delete(columns, condition(design).basis.kept)
    coefficients = method.solve(design).coefficients
    if coefficients.separation:
        names = listing(data.layout.names[j] for j in columns[coefficients.separation.limits != 0])
        if not names:
            raise SeparationError(
                "Some absorbed effects would be infinite, through separation by the factors together. Drop the rows "
                "that the unpenalised fit predicts perfectly, or absorb fewer factors."
            )
        raise SeparationError(f"The unpenalised {names} would be infinite, through separation. Take it out of keep=.")
    return columns[coefficients.aliased]


def _at_zero_scale(
    data: TrainingData, free: Array, method: Method, shrinkage: Shrinkage
) -> tuple[Solution, Selection] | None:
    """If the free columns alone fit most rows exactly, the loss vanishes, and any penalty leaves only them."""
    columns, tuning = np.flatnonzero(free), shrinkage.tuning
    null = method.solve(data.design.columns(columns).stored())
    if null.loss.free_scale:
        return None
    lam = math.nan if tuning.lam is None else tuning.lam
    facts = _facts(data.layout, shrinkage, lam, "with nothing to choose at a scale of zero", 0.0, columns)
    solution = replace(null.embedded(columns, data.design.width), active=columns)
    return solution, Selection(None, facts, None if tuning.rule else tuning, lam, 0.0)


def _fixed(whole: Standardised, lam: float, how: str) -> _Strength:
    return _Strength(lam, how, whole.solve(lam) if lam else None, lam)


def _bounded(path: Path, bound: float, method: Method) -> _Strength:
    slack, separated = "as the bound does not bind", True
    if path.design.width < path.design.totals.nobs:
        with suppress(SeparationError):
            free = method.solve(path.determined).coefficients
            separated = free.separation is not None
            if (
                not separated
                and not len(free.aliased)
                and path.penalty.size(path.least_penalised(free.finite)) <= bound
            ):
                return _Strength(0.0, slack, None, 0.0)
    lam, point, binds = meet_bound(path, bound)
    if binds:
        return _Strength(lam, "from the bound", point, lam)
    if separated and path.loss.can_separate:
        raise SeparationError(f"bound={bound:g} is so wide that some rows are fitted perfectly within it. Lower it.")
    return _Strength(0.0, slack, point, lam)


def _unpenalised_point(path: Path, method: Method) -> Point:
    solution = method.solve(path.determined)
    coefficients = solution.coefficients
    return Point(
        path.least_penalised(coefficients.params if coefficients.separation else coefficients.finite), solution.loss
    )


def _solution(design: Design, whole: Standardised, point: Point, lam: float, aliased: Array) -> Solution:
    """Inference rests on the active columns, standardised."""
    path, shift = whole.path, whole.design.width - design.width
    active, penalty, working = active_part(whole.design, whole.basis, path.penalty, point.coef)
    basis = replace(active, width=design.width, columns=active.kept - shift)
    gram = deviance = None
    if point.loss.is_quadratic and not design.levels:  # the compressed rows give these without a pass over the data
        compressed = whole.design.in_basis(active).stored()
        gram, deviance = compressed.gram(), point.loss.deviance(compressed.at(working))

    def on(rows: Design) -> Solution:
        rows = rows.in_basis(basis)
        coef = completed(rows, point.loss, working)
        return Solution(
            rows,
            Coefficients(basis, coef, np.append(basis.expand(working), coef[len(working) :]), aliased),
            point.loss,
            known_gram=gram,
            known_deviance=deviance,
            known_edf=float(path.edf([point], np.array([lam]))[0]),
            penalty_hessian=path.n * lam * penalty.hessian(working),
        )

    return solve_absorbed(design, point.loss, on) if design.levels else on(design)
