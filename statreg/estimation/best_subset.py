"""Best subsets of terms or columns, for least squares and generalised linear models."""

import math
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from statreg.design import Design
from statreg.digits import significant
from statreg.errors import SeparationError, StatregError, counted, listing, warn
from statreg.estimation.selection import Selection
from statreg.estimation.subset_units import Subsets
from statreg.formula.layout import Layout
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.model_frame import TrainingData
from statreg.progress import progress_bar
from statreg.solvers.conditioning import condition
from statreg.solvers.solution import Solution
from statreg.spec import BestSubset, Spec
from statreg.tuning.criteria import describe_rule
from statreg.tuning.rules import Tuning
from statreg.tuning.table import Goodness, goodness, path_table
from statreg.tuning.validation import NEEDS_ROWS, Errors, Folded, Trace, fit_folds, held_out_errors, lowest, pick

if TYPE_CHECKING:
    from statreg.solvers.subset.goal import Goal

TUNING_SHARE = 0.8  # of the time limit; the rest is kept for the final search


@dataclass(frozen=True, eq=False)
class SubsetPath:
    """The best model of each size, searched for only if asked."""

    subsets: Subsets
    design: Design
    sizes: Array
    errors: Errors | None = None

    @lazy
    def goal(self) -> "Goal":
        subsets = self.subsets
        goal = subsets.search(self.design, subsets.goal(int(self.sizes[-1]), each=True), subsets.penalty.time_limit)
        if goal.gap:
            first = np.argmax(goal.lower < goal.incumbents.limit)
            warn(f"The path's models from size {first} on are the best found, but could not be proven optimal in time.")
        return goal

    @lazy
    def trace(self) -> Trace:
        return self.subsets.fit_each(self.design, self.goal, self.sizes)

    @lazy
    def table(self) -> dict[str, Array]:
        subsets, loss = self.subsets, self.subsets.loss
        base_rank = len(condition(self.design.columns(subsets.base)).basis.kept)
        if loss.is_quadratic and (subsets.widths == 1).all():  # no winner has an aliased column, so none needs a refit
            deviance = np.minimum.accumulate(self.goal.incumbents.value)[self.sizes]
            fit = Goodness(deviance, np.array([loss.log_likelihood(self.design, value) for value in deviance]))
            rank = np.array([base_rank + len(self.goal.best(size)) for size in self.sizes])
        else:
            columns, coefs, losses = self.trace
            fit = goodness(self.design.columns(columns).stored(), zip(coefs.T, losses))
            rank = np.maximum(np.count_nonzero(coefs, axis=0), base_rank)  # an intercept may be exactly zero
        selected, edf = np.maximum(rank - len(subsets.base), 0), rank + float(loss.extra_parameters)
        return path_table({"size": self.sizes}, subsets.criteria, edf, selected, fit, self.errors)


def solve_subset(data: TrainingData, spec: Spec, penalty: BestSubset) -> tuple[Solution, Selection]:
    started, subsets = time.monotonic(), Subsets.of(data, spec, penalty)
    tuning, rule = penalty.tuning, penalty.tuning.rule
    if not subsets.loss.is_quadratic:
        data.design.whole(NEEDS_ROWS)
    folded = Folded.prepare(data.design, subsets.loss, tuning, spec.seed, spec.is_clustered)
    size = None if tuning.size is None else min(tuning.size, len(subsets.units))
    path, warnings = SubsetPath(subsets, folded.design, _sizes(subsets, size, tuning.grid)), []

    if rule and rule.uses_folds:
        errors, proven = _cross_validate(path, folded)
        path, size = replace(path, errors=errors), int(path.sizes[pick(rule, errors.mean, errors)])
        if not proven:
            warnings.append("In some folds the larger subsets are the best found, not proven optimal.")
    elif rule and tuning.grid is not None:
        size = int(path.sizes[lowest(subsets.criteria.scores(path.table, rule))])

    seconds = penalty.time_limit
    if rule:
        seconds = max(seconds - (time.monotonic() - started), (1 - TUNING_SHARE) * seconds)
    goal = subsets.search(folded.design, subsets.goal(size), seconds)
    if goal.gap:
        warnings.append(
            f"This subset is the best found, but could not be proven optimal within time_limit={penalty.time_limit:g} "
            f"seconds. A model not examined could do better by at most {goal.gap:.1%}."
        )

    how = _how(subsets, len(folded.totals))
    selection = Selection(
        path,
        (("Subset", _describe(data.layout, penalty, goal, how)),),
        Tuning(size=len(goal.best())) if tuning.uses_folds else tuning,
        math.nan if tuning.lam is None else tuning.lam,
        size=len(goal.best()),
        gap=goal.gap,
        warnings=tuple(warnings),
    )
    return _fit_columns(data, spec, subsets.columns(goal.best())), selection


def _sizes(subsets: Subsets, size: int | None, grid: Array | None) -> Array:
    """Those of the path."""
    if grid is None:
        sizes = np.arange((subsets.most_units if size is None else size) + 1)
    else:
        sizes = np.unique(np.minimum(grid, len(subsets.units))).astype(int)
    if len(subsets.base) + sizes[-1] > subsets.criteria.nobs:
        raise StatregError(f"A subset of size {sizes[-1]} would have more columns than there are rows. Lower size=.")
    return sizes


def _cross_validate(path: SubsetPath, folded: Folded) -> tuple[Errors, bool]:
    """Each size's error, and whether every fold's search was complete."""
    subsets, gaps = path.subsets, []
    seconds = TUNING_SHARE * subsets.penalty.time_limit / len(folded.totals)

    def fit(rows: Design) -> Trace:
        goal = subsets.search(rows, subsets.goal(int(path.sizes[-1]), each=True), seconds, shown=False)
        gaps.append(goal.gap)
        return subsets.fit_each(rows, goal, path.sizes)

    with progress_bar(subsets.spec.progress, "Cross-validation", len(folded.totals), "fold") as tick:
        traces = fit_folds(folded, fit, tick)
    errors = held_out_errors(folded, [traces], traces[0].losses[0])
    if subsets.loss.free_scale is not None:  # deviances compare only at one scale: take that of the best so far
        errors = held_out_errors(folded, [traces], traces[0].losses[lowest(errors.mean)])
    return errors, not any(gaps)


def _fit_columns(data: TrainingData, spec: Spec, columns: Array) -> Solution:
    try:
        solution = spec.method.solve(data.design.columns(columns).stored())
    except SeparationError:
        raise SeparationError(
            f"The best subset ({listing(data.layout.names[j] for j in columns)}) predicts the response perfectly in "
            'every row, so it has no finite estimate. Give a smaller size=, or use penalty="lasso".'
        ) from None
    return replace(solution.embedded(columns, data.design.width), active=columns)


def _how(subsets: Subsets, folds: int) -> str:
    tuning = subsets.penalty.tuning
    if tuning.rule:
        return "by " + describe_rule(tuning.rule, folds, subsets.criteria)
    return "as given" if tuning.lam is None else f"by lam = {significant(tuning.lam)} for each coefficient"


def _describe(layout: Layout, penalty: BestSubset, goal: "Goal", how: str) -> str:
    if penalty.by_column:
        total = counted(len(layout.names) - layout.plan.intercept, "column")
    else:
        total = counted(len(layout.terms), "term")
    chosen = f"{len(goal.best())} further" if penalty.keep else len(goal.best())
    proof = f"best found, gap {goal.gap:.1%}" if goal.gap else "proven optimal"
    return f"{chosen} of {total}, {how}; {proof}"
