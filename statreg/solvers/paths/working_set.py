"""Paths that solve on the columns likely to be active, and then check the optimality conditions on all of them.

This is the working-set idea of Tibshirani and others (2012). In place of their strong rule, which admits many
columns, ours extrapolates how near each column was to entering at the lambdas last checked.
"""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from statreg.design import Design
from statreg.design.block import times
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.penalties import Penalty
from statreg.solvers.generalised import condition_for
from statreg.solvers.paths.base import Path, Point
from statreg.solvers.quadratic import step_rule
from statreg.solvers.standardise import column_squares
from statreg.tolerances import TINY

LIKELY = 0.85  # a column is admitted when its lambda_max is forecast to pass this share of lambda
EXACT_MARGIN, ROUGH_MARGIN = 1 + 1e-10, 1 - 1e-4  # the share of lambda past which a column left out is wrongly so
TALL_GRID, WIDE_GRID = 1e-4, 1e-2  # the grid's end as a share of its start, as in glmnet
MOST_APPROACH_STEPS = 12
PAST_ENTRY = 1 + 1e-9  # so that rounding lets no column in at the grid's start


class WorkingSetPath(Path):
    """`columns` is the working set and `coef` its coefficients. `entries` holds each column's `lambda_max`."""

    batch = 8  # lambdas solved between checks, which one matrix product makes for all of them
    narrow = 400  # up to this many columns, it is quicker to solve on all of them

    def __init__(self, design: Design, loss: Loss, penalty: Penalty) -> None:
        super().__init__(design, loss, penalty)
        self.columns, self.coef = np.zeros(0, int), np.zeros(0)
        self.outside = np.ones(design.width, bool)
        self.step = step_rule(penalty)
        self.admit(np.flatnonzero(~penalty.penalised))
        self.begin()
        self.null = self._point(0.0, True, {})
        self.entries = penalty.lambda_max(self.gradient([self.null], True)) / self.n  # at the lambdas last checked
        self.first_entries, self.largest = self.entries[0], float(self.entries.max(initial=0))
        self.checked = np.array([self.largest or 1.0])
        is_narrow = design.width <= min(design.totals.rows, self.narrow)
        if not penalty.l1_ratio or not design.in_memory or design.levels or is_narrow:
            self.admit(np.flatnonzero(self.outside))

    @property
    def crowded(self) -> bool:
        """Whether an elastic net has so many columns that it is quicker to work in the dimension of the rows."""
        many = len(self.columns) > max(3 * self.design.totals.rows, 600)
        return many and 0 < self.penalty.l1_ratio < 1 and self.design.in_memory and not self.design.levels

    @property
    def successor(self) -> Path | None:
        """A path that is quicker from here on."""
        return None

    def begin(self) -> None:
        """Prepare the fit on the free columns."""

    @abstractmethod
    def extend(self, new: Array) -> None:
        """Take in columns that have been appended to `self.columns`."""

    @abstractmethod
    def solve(self, exact: bool) -> None:
        """Update `self.coef` for the strength in `self.step`."""

    @abstractmethod
    def gradient(self, points: list[Point], exact: bool) -> Array:
        """A row for each of the points just solved."""

    def span(self) -> tuple[float, float]:
        """The grid must reach the column of smallest scale, and get past an elastic net's ridge part."""
        largest, penalty = self.largest * PAST_ENTRY or 1.0, self.penalty
        spreads = self.spreads()[penalty.penalised]
        reach = [largest]
        if self.largest:
            reach.append(spreads.min() * (self.first_entries[penalty.penalised] / spreads).max())
        if self.largest and penalty.l1_ratio < 1:
            reach.append(10 * spreads.min() ** 2 / (1 - penalty.l1_ratio))
        return largest, min(reach) * (TALL_GRID if self.design.totals.nobs > self.design.width else WIDE_GRID)

    def spreads(self) -> Array:
        """Of each coefficient's column."""
        return np.sqrt(self.design.reduce(column_squares) / self.n)

    def at(self, lam: float) -> Point:
        """A few steps down from the top keep an iterative solver's start close."""
        if self.penalty.l1_ratio and 0 < lam < (top := self.span()[0]) / 4:
            halvings = int(min(np.log2(top / lam), MOST_APPROACH_STEPS))
            self.trace(np.geomspace(top, lam, 2 + halvings)[1:-1], exact=False)
        return super().at(lam)

    def trace(self, lams: Array, exact: bool = True, losses: Mapping[float, Loss] | None = None) -> list[Point]:
        points: list[Point] = []
        losses = losses or {}
        while len(points) < len(lams):
            if self.successor:
                return points + self.successor.trace(lams[len(points) :], exact, losses)
            batch = lams[len(points) : len(points) + self.batch]
            if not self.outside.any():
                points += [self._point(lam, exact, losses) for lam in batch]
                continue
            self._admit_likely(batch[-1])
            found = [self._point(lam, exact, losses) for lam in batch]
            self.checked, self.entries = batch, self.penalty.lambda_max(self.gradient(found, exact)) / self.n
            limits = (EXACT_MARGIN if exact else ROUGH_MARGIN) * batch[:, None]
            wrong = ((self.entries > limits) & self.outside).any(axis=1)
            points += found[: wrong.argmax() if wrong.any() else None]
        return points

    def _admit_likely(self, lam: float) -> None:
        """Admit the columns that are on course to enter by `lam`, at most doubling the active ones."""
        nearness = self.entries / np.maximum(self.checked, TINY)[:, None]
        onward = min(np.log(self.checked[-1] / lam), 1.0) if lam else 1.0
        since = np.log(self.checked[0] / self.checked[-1]) if self.checked[-1] else 0.0
        rise = (nearness[-1] - nearness[0]) / since if since > 0 else nearness[-1]
        forecast = np.maximum(nearness.max(axis=0), nearness[-1] + rise * max(onward, 0)) * self.outside
        likely, most = np.flatnonzero(forecast > LIKELY), 30 + np.count_nonzero(self.coef)
        if len(likely) > most:
            likely = np.flatnonzero(forecast >= np.partition(forecast, -most)[-most])
        if len(likely):
            self.admit(likely)

    def admit(self, new: Array) -> None:
        self.columns, self.coef = np.append(self.columns, new), np.append(self.coef, np.zeros(len(new)))
        self.outside[new] = False
        self.step.penalty = self.penalty.on(self.columns)
        self.extend(new)

    def _point(self, lam: float, exact: bool, losses: Mapping[float, Loss]) -> Point:
        self.step.strength, self.loss = self.n * lam, losses.get(lam, self.loss)
        self.solve(exact)
        coef = np.zeros(self.design.width)
        coef[self.columns] = self.coef
        return Point(coef, self.loss)


class RowPath(WorkingSetPath):
    """For losses that need the rows themselves, which `working` holds on the working set."""

    effects = np.zeros(0)

    def extend(self, new: Array) -> None:
        in_order = np.array_equal(self.columns, np.arange(self.design.width))
        self.working = self.design if in_order else self.design.columns(self.columns).stored()

    def begin(self) -> None:
        self.with_effects = self.first_guess()

    def first_guess(self) -> Array:
        problem = condition_for(self.working, self.loss)
        return problem.basis.expand(problem.start)

    @property
    def with_effects(self) -> Array:
        """`coef`, followed by any absorbed effects."""
        return np.append(self.coef, self.effects) if len(self.effects) else self.coef

    @with_effects.setter
    def with_effects(self, coef: Array) -> None:
        self.coef, self.effects = coef[: len(self.columns)], coef[len(self.columns) :]

    def absorbed_gradient(self) -> Array:
        """At the last fit, with the effects taken out of the columns, since a quantile's slopes need not balance."""
        coef, loss = np.zeros(self.design.width), self.loss
        coef[self.columns] = self.coef
        coef = np.append(coef, self.effects)
        gradient = self.design.reduce(
            lambda block: times(loss.derivatives(block, block.eta(coef))[1], block.freq) @ block.X
        )
        return self.design.gram().eliminated.reduced(gradient)[None]
