"""Best subsets of terms or columns, for least squares and generalised linear models."""

import itertools
import math
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from statreg.design import Design
from statreg.errors import SeparationError, StatregError, listing, warn
from statreg.estimation.penalised import kept_columns
from statreg.estimation.solution import Selection, Solution
from statreg.estimation.unpenalised import estimate_unpenalised
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses import Gamma, Loss, NegativeBinomial, Squared
from statreg.model_frame import TrainingData
from statreg.options import Options
from statreg.progress import progress_bar, silent
from statreg.solvers.conditioning import condition
from statreg.solvers.least_squares import compress
from statreg.tuning.criteria import Criteria, describe_rule
from statreg.tuning.lam import criterion_scores, path_table
from statreg.tuning.validation import Folded, Trace, fit_folds, held_out_errors, pick

if TYPE_CHECKING:
    from statreg.solvers.subset.goal import Goal, Subset
    from statreg.solvers.subset.spaces import Space


@dataclass(eq=False)
class Subsets:
    """The units that move, whole terms or single columns, and searches among them."""

    options: Options
    criteria: Criteria
    base: Array  # the columns in every model
    units: list[Array]
    parents: list["Subset"]

    @staticmethod
    def of(model: TrainingData, options: Options) -> "Subsets":
        layout, design = model.layout, model.design
        kept = kept_columns(layout, options.keep)
        criteria = Criteria(design.totals.nobs, design.width - design.intercept, True)
        if options.by == "column":
            units = list(np.flatnonzero(~kept)[:, None])
            return Subsets(options, criteria, np.flatnonzero(kept), units, [frozenset()] * len(units))
        known = {frozenset(layout.plan.terms[term]): term for term in layout.terms}

        def within(term: int) -> list[int]:
            variables = layout.plan.terms[term]
            lower = (
                frozenset(some)
                for count in range(1, len(variables))
                for some in itertools.combinations(variables, count)
            )
            return [known[some] for some in lower if some in known]

        for term in np.unique(layout.term_of[kept & (layout.term_of >= 0)]).tolist():
            for whole in (term, *within(term)):
                kept[layout.terms[whole]] = True
        indices = {term: index for index, term in enumerate(t for t, own in layout.terms.items() if not kept[own[0]])}
        parents = [frozenset(indices[lower] for lower in within(term) if lower in indices) for term in indices]
        return Subsets(options, criteria, np.flatnonzero(kept), [layout.terms[term] for term in indices], parents)

    @lazy
    def widths(self) -> Array:
        return np.array([len(unit) for unit in self.units], int)

    @property
    def most_units(self) -> int:
        """The longest path that is worth searching."""
        if len(self.base) + self.widths.sum() < self.criteria.nobs:
            return len(self.units)
        return int(np.searchsorted(np.cumsum(np.sort(self.widths)), self.criteria.most_edf - len(self.base), "right"))

    def columns(self, chosen: "Subset") -> Array:
        return np.sort(np.concatenate([self.base, *(self.units[unit] for unit in chosen)]))

    def goal(self, largest: int | None = None, each: bool = False) -> "Goal":
        """With `largest`, the best model of at most that many units; otherwise the best by lam or by the rule."""
        from statreg.solvers.subset.goal import Goal

        if largest is not None:
            return Goal(np.ones(len(self.units), int), self.parents, np.ones(largest + 1), np.zeros(largest + 1), each)
        rule, criteria = self.options.rule, self.criteria
        room = (criteria.most_edf if rule else criteria.nobs) - len(self.base) - self.options.loss.extra_parameters
        sizes = np.arange(max(0, min(self.widths.sum(), int(room))) + 1)
        charge = criteria.charge(rule, sizes, sizes) * 1.0 if rule else self.options.lam * sizes
        if rule and self.options.preset.estimates_scale:
            return Goal(self.widths, self.parents, np.exp(charge / criteria.nobs), 0 * charge, False)
        return Goal(self.widths, self.parents, np.ones(len(sizes)), charge, False)

    def space(self, design: Design) -> "Space":
        from statreg.solvers.subset.spaces import LikelihoodSpace, SquaresSpace

        ordered = design.columns(np.concatenate([self.base, *self.units]))
        if isinstance(self.options.loss, Squared):
            rows = compress(ordered.stored())
            return SquaresSpace(Design.of(rows), len(self.base), self.widths)
        return LikelihoodSpace(ordered, len(self.base), self.widths, self.options.loss, self._deviance_of)

    def _deviance_of(self, loss: Loss, fitted: Design) -> float:
        """The deviance, except where it leaves out a parameter that differs between the models."""
        deviance = loss.deviance(fitted)
        if isinstance(loss, NegativeBinomial):
            return -2 * loss.log_likelihood(fitted, deviance)
        if isinstance(loss, Gamma) and self.options.rule in ("aic", "bic"):
            return math.exp(-2 * loss.log_likelihood(fitted, deviance) / fitted.totals.nobs)
        return deviance

    def search(self, design: Design, goal: "Goal", seconds: float, shown: bool = True) -> "Goal":
        from statreg.solvers.subset.goal import Clock
        from statreg.solvers.subset.search import search

        with progress_bar(self.options.progress if shown else False, "Subsets", None, "model") as tick:
            search(self.space(design), goal, Clock(time.monotonic() + seconds, tick), seconds, self.options.seed)
        return goal

    def fit_each(self, design: Design, goal: "Goal", sizes: Array) -> Trace:
        """The best model of each size. One that separates every row stands as a very steep finite fit."""
        from statreg.solvers.subset.spaces import LikelihoodSpace

        chosen, loss = [goal.best(size) for size in sizes], self.options.loss
        used, space = self.columns(frozenset().union(*chosen)), self.space(design)
        order, coefs, losses = np.concatenate([self.base, *self.units]), np.zeros((len(used), len(sizes))), []
        for index, units in enumerate(chosen):
            own = order[space.columns(units)]
            if isinstance(space, LikelihoodSpace):
                _, coef, _, loss = space.fit(units)
            else:
                coef = estimate_unpenalised(design.columns(own).stored(), loss, self.options).coef
            coefs[np.searchsorted(used, own), index] = coef
            losses.append(loss)
        return Trace(used, coefs, losses)


@dataclass(eq=False)
class SubsetPath:
    """The best model of each size, searched for only if asked."""

    subsets: Subsets
    design: Design
    sizes: Array
    errors: tuple[Array, Array] | None = None

    @lazy
    def goal(self) -> "Goal":
        seconds = self.subsets.options.time_limit
        goal = self.subsets.search(self.design, self.subsets.goal(int(self.sizes[-1]), each=True), seconds)
        if goal.gap:
            first = np.argmax(goal.lower < goal.incumbents.limit)
            warn(f"The path's models from size {first} on are the best found, but could not be proven optimal in time.")
        return goal

    @lazy
    def trace(self) -> Trace:
        return self.subsets.fit_each(self.design, self.goal, self.sizes)

    @lazy
    def table(self) -> dict[str, Array]:
        subsets, loss = self.subsets, self.subsets.options.loss
        if isinstance(loss, Squared) and (subsets.widths == 1).all():  # then no winner has an aliased column
            deviance = np.minimum.accumulate(self.goal.incumbents.value)[self.sizes]
            rank = len(condition(self.design.columns(subsets.base)).basis.kept)
            edf = np.array([rank + len(self.goal.best(size)) for size in self.sizes])
            llf = [loss.log_likelihood(self.design, value) for value in deviance]
        else:
            columns, coefs, losses = self.trace
            design, edf = self.design.columns(columns).stored(), np.count_nonzero(coefs, axis=0)
            fitted = [(own, design.at(coef)) for own, coef in zip(losses, coefs.T)]
            deviance = np.array([own.deviance(rows) for own, rows in fitted])
            llf = [own.log_likelihood(rows, value) for (own, rows), value in zip(fitted, deviance)]
        selected, edf = np.maximum(edf - len(subsets.base), 0), edf + float(loss.extra_parameters)
        return path_table({"size": self.sizes}, subsets.criteria, edf, selected, deviance, np.array(llf), self.errors)

    def coefficients(self) -> tuple[Array, Array]:
        return self.trace[:2]


def estimate_subset(model: TrainingData, options: Options) -> Solution:
    started, subsets, rule = time.monotonic(), Subsets.of(model, options), options.rule
    folded = Folded.prepare(model.design, options.loss, options)
    size = None if rule or options.size is None else min(options.size, len(subsets.units))
    sizes = np.arange((subsets.most_units if size is None else size) + 1)
    if options.grid is not None:
        sizes = np.unique(np.minimum(options.grid, len(subsets.units))).astype(int)
    if len(subsets.base) + sizes[-1] > model.design.totals.nobs:
        raise StatregError(f"A subset of size {sizes[-1]} would have more columns than there are rows. Lower size=.")
    path, warnings = SubsetPath(subsets, folded.design, sizes), []
    if rule in ("cv", "cv1se"):
        size, proven = _cross_validate(path, folded)
        if not proven:
            warnings.append("In some folds the larger subsets are the best found, not proven optimal.")
    elif rule and options.grid is not None:
        size = int(sizes[pick(rule, criterion_scores(path.table, rule, subsets.criteria))])
    seconds = (
        options.time_limit
        if not rule
        else max(options.time_limit - (time.monotonic() - started), 0.2 * options.time_limit)
    )
    goal = subsets.search(folded.design, subsets.goal(size), seconds)
    if goal.gap:
        warnings.append(
            f"This subset is the best found, but could not be proven optimal within time_limit={options.time_limit:g} "
            f"seconds. A model not examined could do better by at most {goal.gap:.1%}."
        )
    columns = subsets.columns(goal.best())
    try:
        solution = estimate_unpenalised(model.design.columns(columns).stored(), options.loss, options)
    except SeparationError:
        raise SeparationError(
            f"The best subset ({listing(model.layout.names[j] for j in columns)}) predicts the response perfectly in "
            'every row, so it has no finite estimate. Give a smaller size=, or use penalty="lasso".'
        ) from None
    how = "by " + describe_rule(rule, len(folded.totals), subsets.criteria) if rule else "as given"
    lam = math.nan if rule or options.lam is None else options.lam
    selection = Selection(path, how, columns, lam, size=len(goal.best()), gap=goal.gap)
    return replace(solution.embedded(columns, model.design.width), selection=selection, warnings=tuple(warnings))


def _cross_validate(path: SubsetPath, folded: Folded) -> tuple[int, bool]:
    """The chosen size, and whether every fold's search was complete."""
    subsets, options, gaps = path.subsets, path.subsets.options, []
    seconds = 0.8 * options.time_limit / len(folded.totals)

    def fit(rows: Design) -> Trace:
        goal = subsets.search(rows, subsets.goal(int(path.sizes[-1]), each=True), seconds, shown=False)
        gaps.append(goal.gap)
        return subsets.fit_each(rows, goal, path.sizes)

    with progress_bar(options.progress, "Cross-validation", len(folded.totals), "fold") as tick:
        traces = fit_folds(folded, fit, tick)
    path.errors = held_out_errors(folded, [traces], traces[0].losses[0])
    if options.loss.free_scale is not None:
        path.errors = held_out_errors(folded, [traces], traces[0].losses[pick("cv", path.errors[0])])
    return int(path.sizes[pick(str(options.rule), *path.errors)]), not any(gaps)


def likely_support(model: TrainingData, options: Options) -> Array:
    """The columns that local search finds best by BIC: quick, repeatable, and with no claim to be optimal."""
    from statreg.solvers.subset.goal import Clock
    from statreg.solvers.subset.local import LocalSearch

    subsets = Subsets.of(model, replace(options, penalty="subset", lam=None, size="bic", by="column"))
    goal, space = subsets.goal(), subsets.space(model.design)
    goal.offer(frozenset(), space.value(frozenset()))
    LocalSearch(space, goal, Clock(math.inf, silent)).sweep(goal.largest)
    return subsets.columns(goal.best())
