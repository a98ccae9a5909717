"""Choosing lambda on a grid, by cross-validation, leave-one-out error or an information criterion."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace

import numpy as np

from statreg.design import Design
from statreg.errors import ConvergenceError
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.progress import Tick
from statreg.solvers.absorbed.within import fitted_by
from statreg.solvers.paths import Point, RidgePath
from statreg.solvers.paths.working_set import WorkingSetPath
from statreg.tuning.criteria import Criteria
from statreg.tuning.leave_one_out import generalised_errors, leave_one_out_errors
from statreg.tuning.problem import Problem, Standardised
from statreg.tuning.rules import Rule
from statreg.tuning.table import goodness, path_table
from statreg.tuning.validation import Errors, Folded, Trace, fit_folds, held_out_errors, lowest, pick

GRID_SIZE, PER_DECADE, EXTENSION = 100, 10, 20
SETTLED = 1e-5  # a change in the score per row, over one step of the grid, that is not worth following
ROUGHLY_SETTLED = 1e-3  # the same over ten steps, where each fit's own scale is settled only roughly
LEAST_ERROR = 1e-7  # as a share of the null model's; below it, changes are judged against this
SATURATED = 1e-3  # the share of the null deviance left where the path of a separated response ends, as in glmnet
REACH, SEPARATED_REACH = 1e-8, 1e-2  # how far past its first ends the grid may grow
SHARP = 1.01  # the ratio between neighbouring scores, and lambdas, that is worth looking between
RIVAL, INSIDE_A_DIP = 10, 6  # how many times the best score a dip's may be, and the lambdas then tried in it
NO_LAMBDAS = np.zeros(0)


@dataclass(frozen=True, eq=False)
class LambdaPath:
    """The whole data's fits at the candidate lambdas, largest first. They are computed only if asked for."""

    problem: Problem
    design: Design
    criteria: Criteria
    lams: Array
    errors: Errors | None = None
    known: list[Point] | None = None  # the fits, if they have been computed already

    @lazy
    def _fits(self) -> tuple[Standardised, list[Point]]:
        """A path changes as it is traced, so it is shared only afterwards, when threads can no longer clash on it."""
        whole = self.problem.on(self.design)
        return whole, self.known or whole.path.trace(self.lams)

    @lazy
    def table(self) -> dict[str, Array]:
        whole, points = self._fits
        path = whole.path
        selected = np.array([np.count_nonzero(point.coef[path.penalty.penalised]) for point in points])
        fit, edf = goodness(path.design, points), path.edf(points, self.lams) + self.criteria.effects
        return path_table({"lam": self.lams}, self.criteria, edf, selected, fit, self.errors)

    @property
    def trace(self) -> Trace:
        whole, points = self._fits
        return whole.in_data_units(points)

    def first(self, count: int) -> "LambdaPath":
        errors = self.errors and Errors(self.errors.mean[:count], self.errors.spread[:count])
        return replace(self, lams=self.lams[:count], errors=errors)


@dataclass(frozen=True, eq=False)
class Choice:
    lam: float
    path: LambdaPath
    separated: bool  # whether the search ended because ever weaker penalties would keep winning


@dataclass(eq=False)
class LambdaSearch:
    """`rows` is the design before compression, which leave-one-out needs."""

    problem: Problem
    rows: Design
    folded: Folded
    whole: Standardised
    criteria: Criteria
    rule: Rule
    tick: Tick
    _batches: list[tuple[Array, list[Trace]]] = field(default_factory=list)  # lambdas, and each fold's fits at them
    _fixed_losses: dict[float, Loss] = field(default_factory=dict)

    def run(self, grid: Array | None) -> Choice:
        start = self._default_grid if grid is None else grid
        path = self._validated(LambdaPath(self.problem, self.folded.design, self.criteria, start), start)
        return self._grown(path) if grid is None else self._choice(path, False)

    def _grown(self, path: LambdaPath) -> Choice:
        """The default grid grows past an edge that the best value is near, until the score stops changing."""
        scores = self._scores(path)
        while np.isfinite(scores[lowest(scores)]):
            lams, best = path.lams, lowest(scores)
            if self._is_saturated(lams[best]):
                return self._choice(path.first(1 + bisect_left(lams[:best], True, key=self._is_saturated)), True)
            new = self._further_lambdas(lams, scores)
            if not len(new):
                break
            goes_lower, is_far_down = new[0] < lams[-1], lams[-1] < SEPARATED_REACH * self._default_grid[-1]
            if goes_lower and is_far_down and self._separates(lams[best]):
                return self._choice(path, True)
            try:
                wider = self._validated(replace(path, lams=np.sort(np.append(lams, new))[::-1]), new)
                path, scores = wider, self._scores(wider)
            except ConvergenceError:  # the fits are exact to rounding, so there is nothing further to find
                break
        return self._choice(path, False)

    def _choice(self, path: LambdaPath, separated: bool) -> Choice:
        return Choice(float(path.lams[pick(self.rule, self._scores(path), path.errors)]), path, separated)

    @lazy
    def _default_grid(self) -> Array:
        top, bottom = self.whole.path.span()
        return np.geomspace(top, bottom, max(GRID_SIZE, round(PER_DECADE * np.log10(top / bottom))))

    def _further_lambdas(self, lams: Array, scores: Array) -> Array:
        """Below the grid, above it or inside it, wherever a better score may lie."""
        best, grid = lowest(scores), self._default_grid
        ratio, steps = (grid[-1] / grid[0]) ** (1 / (len(grid) - 1)), np.arange(1, EXTENSION + 1)
        size = self.criteria.nobs if self.rule.is_criterion else max(scores[best], LEAST_ERROR * scores[0])
        if best >= len(lams) - EXTENSION and self._is_changing(scores, size) and lams[-1] > REACH * grid[-1]:
            return lams[-1] * ratio**steps
        shrinks_further = not self.problem.penalty.l1_ratio and lams[0] < grid[0] / REACH  # only ridge leaves anything
        if best == 0 and shrinks_further and scores[1] - scores[0] > SETTLED * size:
            return lams[0] / ratio ** steps[::-1]
        return _inside_sharp_dips(lams, scores) if self.rule.is_closed_form else NO_LAMBDAS

    def _is_changing(self, scores: Array, size: float) -> bool:
        """At the grid's lower end."""
        if not np.isfinite(scores[-1]):
            return False
        if self.problem.loss.free_scale is not None:
            return bool(scores[-EXTENSION // 2] - scores[-1] > ROUGHLY_SETTLED * size)
        return bool(abs(scores[-2] - scores[-1]) > SETTLED * size)

    def _separates(self, lam: float) -> bool:
        """Whether the fit at `lam` puts every row on its own side, which proves separation."""
        path = self.whole.path
        if not (path.loss.support.has_trials or path.loss.support.is_categorical):
            return False
        return path.loss.separates(fitted_by(path.design, *self.whole.solve(lam)))

    def _is_saturated(self, lam: float) -> bool:
        if not self._separates(lam):
            return False
        path = self.whole.path
        assert isinstance(path, WorkingSetPath)
        left, null = (
            path.loss.deviance(fitted_by(path.design, *point)) for point in (self.whole.solve(lam), path.null)
        )
        return left <= SATURATED * null

    def _scores(self, path: LambdaPath) -> Array:
        return self.criteria.scores(path.table, self.rule) if path.errors is None else path.errors.mean

    def _validated(self, path: LambdaPath, new: Array) -> LambdaPath:
        """With its errors, if the rule goes by those. The lambdas in `new` have not been tried before."""
        if self.rule.uses_folds:
            return replace(path, errors=self._validate(path.lams, new))
        if self.rule.is_criterion:
            return path
        ridge = self.whole.path
        assert isinstance(ridge, RidgePath)
        if self.rule is Rule.GCV:
            return replace(path, errors=generalised_errors(ridge, self.rows, path.lams, self.criteria.effects))
        return replace(path, errors=leave_one_out_errors(ridge, self.whole.basis, self.rows, path.lams))

    def _validate(self, lams: Array, new: Array) -> Errors:
        if self.problem.loss.scale_follows_residuals:
            # Such a scale and lambda act through their ratio, so the folds try the pairs that the whole data has.
            points = self._pilot.path.trace(new, exact=False)
            self._fixed_losses |= {lam: point.loss.with_fixed_scale() for lam, point in zip(new, points)}

        def fit(rows: Design) -> Trace:
            fold = self.problem.on(rows)
            return fold.in_data_units(fold.path.trace(new, exact=False, losses=self._fixed_losses))

        traces = fit_folds(self.folded, fit, self.tick)
        self._batches = sorted([*self._batches, (new, traces)], key=lambda batch: -batch[0][0])
        batches, loss = [traces for _, traces in self._batches], self.whole.path.loss
        errors = held_out_errors(self.folded, batches, loss)
        if loss.free_scale is None:
            return errors
        # Deviances compare only at one scale: that of the fit which does best at the null model's scale.
        lam = lams[lowest(errors.mean)]
        return held_out_errors(self.folded, batches, self._fixed_losses.get(lam) or self._pilot.solve(lam).loss)

    @lazy
    def _pilot(self) -> Standardised:
        """A path apart from `whole`, whose scale must stay the null model's."""
        return self.problem.on(self.folded.design)


def _inside_sharp_dips(lams: Array, scores: Array) -> Array:
    """More candidates round the lowest local minima that the grid is too coarse for."""
    middle, sides = scores[1:-1], np.array([scores[:-2], scores[2:]])
    sharp = (middle <= sides.min(axis=0)) & (sides.max(axis=0) > SHARP * middle) & (lams[:-2] > SHARP * lams[2:])
    dips = np.flatnonzero(sharp & (middle < RIVAL * np.nanmin(scores)))
    return np.geomspace(lams[dips], lams[dips + 2], INSIDE_A_DIP + 2)[1:-1].ravel()
