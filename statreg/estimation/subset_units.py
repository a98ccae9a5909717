"""A model's terms or columns as the units of a best-subset search.

The search itself is imported only when it runs, since it imports numba.
"""

import itertools
import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from statreg.design import Design
from statreg.estimation.selection import kept_columns
from statreg.formula.layout import Layout
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.model_frame import TrainingData
from statreg.parameters import INTERCEPT
from statreg.progress import progress_bar, silent
from statreg.solvers.least_squares import compress
from statreg.spec import BestSubset, Spec
from statreg.tuning.criteria import Criteria
from statreg.tuning.validation import Trace

if TYPE_CHECKING:
    from statreg.solvers.subset.goal import Goal, Subset
    from statreg.solvers.subset.spaces import Space


@dataclass(frozen=True, eq=False)
class Subsets:
    spec: Spec
    penalty: BestSubset
    criteria: Criteria
    base: Array  # the columns in every model
    units: list[Array]  # the columns that move together
    parents: list["Subset"]  # for each unit, those that must be in any model that has it

    @staticmethod
    def of(data: TrainingData, spec: Spec, penalty: BestSubset) -> "Subsets":
        layout, design = data.layout, data.design
        kept = kept_columns(layout, penalty.keep)
        criteria = Criteria(design.totals.nobs, design.width - design.intercept, True)
        if penalty.by_column:
            units = list(np.flatnonzero(~kept)[:, None])
            return Subsets(spec, penalty, criteria, np.flatnonzero(kept), units, [frozenset()] * len(units))
        margins = _margins(layout)
        for term in np.unique(layout.term_of[kept & (layout.term_of != INTERCEPT)]).tolist():
            for whole in (term, *margins[term]):
                kept[layout.terms[whole]] = True
        moving = [term for term, columns in layout.terms.items() if not kept[columns[0]]]
        unit_of = {term: unit for unit, term in enumerate(moving)}
        parents = [frozenset(unit_of[lower] for lower in margins[term] if lower in unit_of) for term in moving]
        return Subsets(spec, penalty, criteria, np.flatnonzero(kept), [layout.terms[term] for term in moving], parents)

    @property
    def loss(self) -> Loss:
        return self.spec.method.loss

    @lazy
    def widths(self) -> Array:
        return np.array([len(unit) for unit in self.units], int)

    @lazy
    def order(self) -> Array:
        """The design's columns as a `Space` holds them."""
        return np.concatenate([self.base, *self.units])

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
        tuning, criteria = self.penalty.tuning, self.criteria
        room = (criteria.most_edf if tuning.rule else criteria.nobs) - len(self.base) - self.loss.extra_parameters
        sizes = np.arange(max(0, min(self.widths.sum(), int(room))) + 1)
        charge = criteria.charge(tuning.rule, sizes, sizes) if tuning.rule else (tuning.lam or 0.0) * sizes
        if self._maximises_out_a_scale:  # the criterion is then n log(value) + charge
            return Goal(self.widths, self.parents, np.exp(charge / criteria.nobs), np.zeros(len(sizes)), False)
        return Goal(self.widths, self.parents, np.ones(len(sizes)), charge, False)

    @property
    def _maximises_out_a_scale(self) -> bool:
        rule = self.penalty.tuning.rule
        return rule is not None and rule.is_criterion and self.spec.method.estimates_scale

    def space(self, design: Design) -> "Space":
        from statreg.solvers.subset.spaces import LikelihoodSpace, SquaresSpace

        ordered = design.columns(self.order)
        if self.loss.is_quadratic:
            return SquaresSpace(Design.of(compress(ordered.stored())), len(self.base), self.widths)
        return LikelihoodSpace(ordered, len(self.base), self.widths, self.loss, self._value)

    def _value(self, loss: Loss, fitted: Design) -> float:
        """The deviance, except where it leaves out a parameter that differs between the models."""
        deviance = loss.deviance(fitted)
        if loss.extra_parameters:
            return -2 * loss.log_likelihood(fitted, deviance)
        if self._maximises_out_a_scale:
            return math.exp(-2 * loss.log_likelihood(fitted, deviance) / fitted.totals.nobs)
        return deviance

    def search(self, design: Design, goal: "Goal", seconds: float, shown: bool = True) -> "Goal":
        from statreg.solvers.subset.goal import Clock
        from statreg.solvers.subset.search import search

        with progress_bar(self.spec.progress if shown else False, "Subsets", None, "model") as tick:
            search(self.space(design), goal, Clock(time.monotonic() + seconds, tick), seconds, self.spec.seed)
        return goal

    def search_locally(self, design: Design) -> Array:
        """The columns that local search finds best: quick, repeatable, and with no claim to be optimal."""
        from statreg.solvers.subset.goal import Clock
        from statreg.solvers.subset.local import LocalSearch

        goal, space = self.goal(), self.space(design)
        goal.offer(frozenset(), space.value(frozenset()))
        LocalSearch(space, goal, Clock(math.inf, silent)).sweep(goal.largest)
        return self.columns(goal.best())

    def fit_each(self, design: Design, goal: "Goal", sizes: Array) -> Trace:
        """The best model of each size. One that separates every row stands as a very steep finite fit."""
        from statreg.solvers.subset.spaces import LikelihoodSpace

        chosen, space = [goal.best(size) for size in sizes], self.space(design)
        used = self.columns(frozenset().union(*chosen))
        coefs, losses = np.zeros((len(used), len(sizes))), []
        for index, units in enumerate(chosen):
            columns = self.order[space.columns(units)]
            if isinstance(space, LikelihoodSpace):
                _, coef, _, loss = space.fit(units)
            else:
                coef, loss = self.spec.method.solve(design.columns(columns).stored()).coefficients.finite, self.loss
            coefs[np.searchsorted(used, columns), index] = coef
            losses.append(loss)
        return Trace(used, coefs, losses)


def _margins(layout: Layout) -> dict[int, list[int]]:
    """For each term, the model's other terms that it contains."""
    known, margins = {frozenset(layout.plan.terms[term]): term for term in layout.terms}, {}
    for variables, term in known.items():
        lower = (frozenset(some) for k in range(1, len(variables)) for some in itertools.combinations(variables, k))
        margins[term] = [known[some] for some in lower if some in known]
    return margins
