"""Choosing lambda on a grid, by cross-validation, leave-one-out error or an information criterion."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace

import numpy as np

from statreg.design import Basis, Block, Design
from statreg.design.block import times
from statreg.errors import ConvergenceError
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses import Huber, Loss
from statreg.losses.generalised import Binomial
from statreg.progress import Tick
from statreg.solvers.paths import Point, RidgePath, WorkingSetPath
from statreg.tuning.criteria import Criteria
from statreg.tuning.problem import Problem, Standardised
from statreg.tuning.validation import Folded, Trace, fit_folds, held_out_errors, pick

GRID_SIZE, PER_DECADE, EXTENSION = 100, 10, 20
SETTLED = 1e-5  # a change in the score per row, over one step of the grid, that is not worth following
SATURATED = 1e-3  # the share of the null deviance left where the path of a separated response ends, as in glmnet
REACH, SEPARATED_REACH = 1e-8, 1e-2  # how far past its first ends the grid may grow


@dataclass(eq=False)
class LambdaPath:
    """The whole data's fits at the candidate lambdas, largest first. They are computed only if asked for."""

    problem: Problem
    design: Design
    criteria: Criteria
    lams: Array
    errors: tuple[Array, Array] | None = None
    given: list[Point] = field(default_factory=list)  # fits that are already known

    @lazy
    def fits(self) -> tuple[Standardised, list[Point], Trace]:
        whole = self.problem.on(self.design)
        return whole, *whole.trace(self.lams, exact=True, known=self.given)

    @lazy
    def table(self) -> dict[str, Array]:
        whole, points, _ = self.fits
        deviance, llf = np.empty((2, len(points)))
        for index, (coef, loss) in enumerate(points):
            fitted = whole.path.design.at(coef)
            deviance[index] = loss.deviance(fitted)
            llf[index] = loss.log_likelihood(fitted, deviance[index])
        edf = whole.edf(points, self.lams)
        selected = np.array([np.count_nonzero(point.coef[whole.path.penalty.penalised]) for point in points])
        return path_table({"lam": self.lams}, self.criteria, edf, selected, deviance, llf, self.errors)

    def coefficients(self) -> tuple[Array, Array]:
        return self.fits[2][:2]


def path_table(
    steps: dict[str, Array],
    criteria: Criteria,
    edf: Array,
    selected: Array,
    deviance: Array,
    llf: Array,
    errors: tuple[Array, Array] | None,
) -> dict[str, Array]:
    scores = {rule: -2 * llf + criteria.charge(rule, edf, selected) for rule in ("aic", "bic")}
    error, spread = errors or (np.full(len(edf), np.nan),) * 2
    return steps | {"edf": edf, "deviance": deviance} | scores | {"cv_error": error, "cv_se": spread}


def criterion_scores(table: dict[str, Array], rule: str, criteria: Criteria) -> Array:
    return np.where(table["edf"] <= max(criteria.most_edf, table["edf"].min()), table[rule], np.inf)


def _inside_sharp_dips(lams: Array, scores: Array) -> Array:
    """More candidates round the lowest local minima that the grid is too coarse for."""
    sides = np.array([scores[:-2], scores[2:]])
    sharp = (
        (scores[1:-1] <= sides.min(axis=0)) & (sides.max(axis=0) > 1.01 * scores[1:-1]) & (lams[:-2] > 1.01 * lams[2:])
    )
    dips = np.flatnonzero(sharp & (scores[1:-1] < 10 * np.nanmin(scores)))
    return np.geomspace(lams[dips], lams[dips + 2], 8)[1:-1].ravel()


@dataclass(eq=False)
class LambdaSearch:
    """`rows` is the design before compression, which leave-one-out needs."""

    problem: Problem
    rows: Design
    folded: Folded
    whole: Standardised
    criteria: Criteria
    rule: str
    tick: Tick
    separated: bool = False  # whether the search ended because ever weaker penalties would keep winning
    _batches: list[tuple[Array, list[Trace]]] = field(default_factory=list)
    _thresholds: dict[float, Loss] = field(default_factory=dict)

    def run(self, grid: Array | None) -> tuple[float, LambdaPath]:
        """The default grid grows past an edge that the best value is near, until the score stops changing."""
        top, bottom = self.whole.path.span()
        count = max(GRID_SIZE, round(PER_DECADE * np.log10(top / bottom)))
        lams = np.geomspace(top, bottom, count) if grid is None else grid
        ratio, new = (bottom / top) ** (1 / (count - 1)), lams
        path = LambdaPath(self.problem, self.folded.design, self.criteria, lams)
        ceiling = 0 if self.problem.penalty.l1_ratio else top / REACH  # only ridge leaves anything to shrink
        scores = self._score(path, new)
        while True:
            best = pick("cv", scores)
            scale = self.criteria.nobs if self.rule in ("aic", "bic") else max(scores[best], 1e-7 * scores[0])
            if grid is not None or not np.isfinite(scores[best]):
                break
            if self._is_saturated(lams[best]):
                count = 1 + bisect_left(lams[:best], True, key=self._is_saturated)
                errors = path.errors and (path.errors[0][:count], path.errors[1][:count])
                path, lams, scores = replace(path, lams=lams[:count], errors=errors), lams[:count], scores[:count]
                self.separated = True
                break
            if best >= len(lams) - EXTENSION and self._is_changing(scores, scale) and lams[-1] > REACH * bottom:
                if lams[-1] < SEPARATED_REACH * bottom and self._separates(lams[best]):
                    self.separated = True
                    break
                new = lams[-1] * ratio ** np.arange(1, EXTENSION + 1)
            elif best == 0 and lams[0] < ceiling and scores[1] - scores[0] > SETTLED * scale:
                new = lams[0] / ratio ** np.arange(EXTENSION, 0, -1)
            elif self.rule not in ("loo", "gcv") or not len(new := _inside_sharp_dips(lams, scores)):
                break
            wider = replace(path, lams=np.sort(np.append(lams, new))[::-1], errors=None)
            try:
                path, lams, scores = wider, wider.lams, self._score(wider, new)
            except ConvergenceError:  # the fits are exact to rounding, so there is nothing further to find
                break
        return float(lams[pick(self.rule, scores, path.errors and path.errors[1])]), path

    def _is_changing(self, scores: Array, scale: float) -> bool:
        """At the grid's lower end. Each fit's own scale is settled only roughly, so such scores must clearly fall."""
        if not np.isfinite(scores[-1]):
            return False
        if self.problem.loss.free_scale is not None:
            return bool(scores[-EXTENSION // 2] - scores[-1] > 1e-3 * scale)
        return bool(abs(scores[-2] - scores[-1]) > SETTLED * scale)

    def _separates(self, lam: float) -> bool:
        """Whether the fit at `lam` puts every row of a binary response on its own side, which proves separation."""
        path = self.whole.path
        if not isinstance(path.loss, Binomial):
            return False
        fitted = path.design.at(self.whole.solve(lam).coef)
        return not fitted.total(lambda block, eta: (block.y != (eta > 0)) * 1.0)

    def _is_saturated(self, lam: float) -> bool:
        if not self._separates(lam):
            return False
        path = self.whole.path
        assert isinstance(path, WorkingSetPath)
        own, null = (path.loss.deviance(path.design.at(point.coef)) for point in (self.whole.solve(lam), path.null))
        return own <= SATURATED * null

    def _score(self, path: LambdaPath, new: Array) -> Array:
        if self.rule in ("aic", "bic"):
            return criterion_scores(path.table, self.rule, self.criteria)
        path.errors = self._leave_one_out(path.lams) if self.rule in ("loo", "gcv") else self._validate(path, new)
        return path.errors[0]

    def _validate(self, path: LambdaPath, new: Array) -> tuple[Array, Array]:
        self._thresholds |= self._whole_data_thresholds(new)

        def fit(rows: Design) -> Trace:
            fold = self.problem.on(rows)
            fold.path.given_losses = self._thresholds
            return fold.trace(new, exact=False)[1]

        traces = fit_folds(self.folded, fit, self.tick)
        self._batches = sorted([*self._batches, (new, traces)], key=lambda batch: -batch[0][0])
        batches = [traces for _, traces in self._batches]
        loss = self.whole.path.loss
        errors = held_out_errors(self.folded, batches, loss)
        if loss.free_scale is None:
            return errors
        # Deviances compare only at one scale: that of the fit which does best at the null model's scale.
        lam = path.lams[pick("cv", errors[0])]
        return held_out_errors(self.folded, batches, self._thresholds.get(lam) or self._pilot.solve(lam).loss)

    @lazy
    def _pilot(self) -> Standardised:
        """A path apart from `whole`, whose scale must stay the null model's."""
        return self.problem.on(self.folded.design)

    def _whole_data_thresholds(self, lams: Array) -> dict[float, Loss]:
        """Huber's delta and lambda act through their ratio, so the folds try the pairs that the whole data has."""
        if not (isinstance(self.problem.loss, Huber) and self.problem.loss.c):
            return {}
        points = self._pilot.path.trace(lams, exact=False)
        return {lam: replace(point.loss, c=None) for lam, point in zip(lams, points)}  # type: ignore[type-var]

    def _leave_one_out(self, lams: Array) -> tuple[Array, Array]:
        ridge, totals = self.whole.path, self.rows.totals
        assert isinstance(ridge, RidgePath)
        directions, _, response, _ = ridge.spectrum
        removed = ridge.shrinkage(lams)
        if self.rule == "gcv":
            y = ridge.design.block.y
            rss = np.sum((y - ridge.design.block.X @ (directions @ response)) ** 2) + response**2 @ removed**2
            room = totals.nobs - len(response) + removed.sum(axis=0)
            with np.errstate(divide="ignore", invalid="ignore"):
                return rss / totals.weight / (room / totals.nobs) ** 2, np.full(len(lams), np.nan)
        basis = self.whole.basis
        centred = self.rows.in_basis(Basis(basis.width, basis.columns, basis.shift))
        rotation = Basis(len(basis.kept), transform=basis.transform).expand(directions)

        def summarise(block: Block) -> Array:
            U = block.X @ rotation
            weights = np.ones((len(block), 1)) if block.weights is None else block.weights[:, None]
            errors = U @ (response[:, None] * removed)
            errors += (block.target - U @ response)[:, None]
            U *= U
            room = U @ removed
            room += np.maximum(1 / weights - U.sum(axis=1, keepdims=True), 0)
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                squares = np.square(np.divide(errors, room, out=errors), out=errors)
                shares = times(1 / weights[:, 0], block.freq)
                return np.array([shares @ squares, (shares / weights[:, 0] ** 2) @ (squares * squares)])

        mean, second = centred.reduce(summarise) / totals.weight
        with np.errstate(invalid="ignore"):
            return mean, np.sqrt(np.maximum(second - mean * mean, 0) / max(totals.nobs - 1, 1))
