"""The cross-validation loop, shared by every penalty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from statreg.design import Block, Design
from statreg.design.design import Totals, block_totals
from statreg.design.matrix import take_columns
from statreg.errors import SeparationError, StatregError
from statreg.linalg import Array
from statreg.losses import Loss, Support
from statreg.parallel import parallel_map
from statreg.progress import Tick
from statreg.solvers.absorbed.perfect import informative_rows, levels_of
from statreg.solvers.absorbed.within import fitted_by, least_squares_within
from statreg.solvers.least_squares import compress
from statreg.tuning.folds import DEFAULT_FOLDS, assign_folds
from statreg.tuning.rules import Rule, Tuning

LEAST_IN_FOLDS = 100  # rows for each absorbed level, for those to be shared out among the folds
NEEDS_ROWS = "Tuning, or searching subsets, with a loss other than least squares"


class Errors(NamedTuple):
    """For each candidate, the held-out deviance for each unit of weight, and its standard error."""

    mean: Array
    spread: Array


class Trace(NamedTuple):
    """Candidate fits, one in each column of `coefs`, whose rows are those `columns` that any of them uses."""

    columns: Array
    coefs: Array
    losses: list[Loss]

    def deviances(self, design: Design, loss: Loss) -> Array:
        """On other rows, by one loss for all the fits. Any absorbed effects are fitted to those rows."""
        if design.levels or design.equations:
            rows = ready(design.columns(self.columns), loss)
            if not rows.totals.rows:
                return np.zeros(len(self.losses))
            return np.array([loss.deviance(fitted_by(rows, coef, loss)) for coef in self.coefs.T])

        def summarise(block: Block) -> Array:
            etas = (take_columns(block.X, self.columns) @ self.coefs).T
            etas = etas if block.offset is None else etas + block.offset
            return block.total(loss.deviances(block, etas))

        return design.reduce(summarise)


@dataclass(eq=False)
class Folded:
    """The rows that tuning works on: for least squares, a few that stand in for each fold."""

    design: Design
    totals: list[Totals]  # of each fold, before any compression

    @staticmethod
    def prepare(design: Design, loss: Loss, tuning: Tuning, seed: int, clustered: bool) -> "Folded":
        count, totals = 0, []
        if tuning.uses_folds:
            if tuning.labelled_folds:
                count = _count_labelled(design)
            elif design.levels and not clustered and _has_small_groups(design):
                design, count = _by_group(design, tuning.folds, seed)
            else:
                design, count = assign_folds(design, tuning.folds, seed, loss.support is Support.BINARY, clustered)
            found = design.parts.reduce(lambda block: tuple(_fold_totals(block, fold) for fold in range(count)))
            totals = [Totals(*sums) for sums in found]
        if loss.is_quadratic and not design.levels:
            return Folded(_standing_for(compress(design, count), design.totals, design.intercept), totals)
        if tuning.rule:
            design.whole(NEEDS_ROWS)
        return Folded(design, totals)

    def split(self, fold: int, held_out: bool) -> Design:
        block = self.design.block
        inside = np.array(self.totals[fold])
        totals = Totals(*(inside if held_out else np.array(self.design.totals) - inside))
        return _standing_for(block.take((np.asarray(block.folds) == fold) == held_out), totals, self.design.intercept)


def ready(design: Design, loss: Loss) -> Design:
    """For a path. With absorbed effects, least squares takes them out and compresses, and a likelihood sheds rows."""
    if not design.levels:
        return design.stored()
    if loss.is_quadratic:
        return _standing_for(compress(least_squares_within(design)[0]), design.totals, False)
    try:
        rows = informative_rows(design, loss).design.stored()
    except SeparationError:
        rows = design.filtered(lambda block: np.zeros(len(block), bool))
    return replace(rows, totals=design.totals._replace(rows=rows.totals.rows))


def _has_small_groups(design: Design) -> bool:
    return DEFAULT_FOLDS <= max(design.levels) > design.totals.nobs / LEAST_IN_FOLDS


def _by_group(design: Design, count: int | None, seed: int) -> tuple[Design, int]:
    """Folds of whole levels of the largest absorbed factor, so that each fold can fit its own effects."""
    block = design.block
    groups = levels_of(block).codes[int(np.argmax(design.levels))].astype(np.uint64)
    folded, count = assign_folds(design.on(block.replace(clusters=groups[:, None])), count, seed, False, True)
    return design.changed(lambda rows: rows.replace(folds=folded.block.folds)), count


def _standing_for(block: Block, totals: Totals, intercept: bool) -> Design:
    return replace(Design.of(block, intercept), totals=totals._replace(rows=len(block)))


def _fold_totals(block: Block, fold: int) -> tuple[int, float, float, float]:
    return block_totals(block.replace(X=np.zeros((len(block), 0))).take(np.asarray(block.folds) == fold))


def _count_labelled(design: Design) -> int:
    count = 1 + max(design.parts.reduce(lambda block: [int(np.asarray(block.folds).max(initial=0))]))
    if count < 2:
        raise StatregError("folds= must have at least two different labels.")
    return count


def fit_folds(folded: Folded, fit: Callable[[Design], Trace], tick: Tick) -> list[Trace]:
    def work(fold: int) -> Trace:
        trace = fit(folded.split(fold, held_out=False))
        tick(1)
        return trace

    return parallel_map(work, range(len(folded.totals)), folded.design.totals.rows * folded.design.width)


def held_out_errors(folded: Folded, traces: list[list[Trace]], loss: Loss) -> Errors:
    """`traces` holds batches of candidates, each with a trace for every fold."""
    sums = []
    for fold, batches in enumerate(zip(*traces)):
        rows = folded.split(fold, held_out=True)
        sums.append(np.concatenate([trace.deviances(rows, loss) for trace in batches]))
    weights = np.array([totals.weight for totals in folded.totals])
    error = np.sum(sums, axis=0) / weights.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        spread = weights @ (np.array(sums) / weights[:, None] - error) ** 2 / weights.sum()
    return Errors(error, np.sqrt(spread / (len(weights) - 1)))


def lowest(scores: Array) -> int:
    return int(np.argmin(np.where(np.isnan(scores), np.inf, scores)))


def pick(rule: Rule, scores: Array, errors: Errors | None = None) -> int:
    """The chosen candidate, with the simplest listed first."""
    best = lowest(scores)
    if rule is Rule.CV1SE and errors is not None:
        return int(np.argmax(scores <= scores[best] + errors.spread[best]))
    return best
