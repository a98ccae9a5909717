"""Penalised fits along a sequence of lambdas, each starting from the last. Designs here are standardised."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import as_dense, take_columns
from statreg.lazy import lazy
from statreg.linalg import Array, qr_r
from statreg.losses import Huber, Loss, Quantile, Squared
from statreg.losses.location import mad_scale, rounding_floor
from statreg.penalties import Penalty
from statreg.solvers.dual import DualStep, RowObjective
from statreg.solvers.generalised import condition_for
from statreg.solvers.newton import TOLERANCE, Newton, Objective, settle_scale
from statreg.solvers.quadratic import PenalisedStep
from statreg.solvers.quantile import solve_quantile, solve_rows
from statreg.solvers.standardise import column_squares


class Point(NamedTuple):
    coef: Array
    loss: Loss


class Path(ABC):
    def __init__(self, design: Design, loss: Loss, penalty: Penalty) -> None:
        self.design, self.loss, self.penalty = design, loss, penalty
        self.n = design.totals.weight
        self.given_losses: dict[float, Loss] = {}  # for lambdas at which the scale is not to be estimated

    @abstractmethod
    def trace(self, lams: Array, exact: bool = True) -> list[Point]:
        """A fit for each lambda. Without `exact`, iteration may stop a hundredth of a standard error short."""

    @abstractmethod
    def span(self) -> tuple[float, float]:
        """A lambda that leaves (next to) nothing of the penalised terms, and a small one for a grid to end at."""


def open_path(design: Design, loss: Loss, penalty: Penalty) -> Path:
    """For least squares the design must be compressed."""
    if isinstance(loss, Squared):
        return (SparseSquaresPath if penalty.l1_ratio else RidgePath)(design, loss, penalty)
    return (QuantilePath if isinstance(loss, Quantile) else SmoothPath)(design, loss, penalty)


def _ridge_span(curvatures: Array) -> tuple[float, float]:
    largest = curvatures.max(initial=0) or 1.0
    return 1e3 * largest, 1e-3 * curvatures[curvatures > 1e-12 * largest].min(initial=largest)


class RidgePath(Path):
    """Least squares: QR for one lambda, and one singular value decomposition for many."""

    @lazy
    def root(self) -> Array:
        """The triangular factor of the free columns, the penalised ones and the response, in that order."""
        block = self.design.block
        return qr_r(np.column_stack([as_dense(block.X)[:, self.order], block.y]))

    @lazy
    def order(self) -> Array:
        return np.argsort(self.penalty.penalised, kind="stable")

    @lazy
    def spectrum(self) -> tuple[Array, Array, Array, Array]:
        """Directions whose columns are orthonormal, free ones first; their curvatures; the response's coordinates."""
        free, root = int(np.count_nonzero(~self.penalty.penalised)), self.root
        left, values, right = np.linalg.svd(root[free:, free:-1], full_matrices=False)
        rank = np.count_nonzero(values > 1e-14 * np.abs(root[:, free:-1]).max(initial=0))
        penalised = right[:rank].T / values[:rank]
        top = np.linalg.solve(root[:free, :free], np.hstack([np.eye(free), -root[:free, free:-1] @ penalised]))
        directions = np.vstack([top, np.hstack([np.zeros((len(penalised), free)), penalised])])[np.argsort(self.order)]
        response = np.append(root[:free, -1], root[free:, -1] @ left[:, :rank])
        return directions, np.append(np.full(free, np.inf), values[:rank] ** 2 / self.n), response, values[:rank]

    def shrinkage(self, lams: Array) -> Array:
        """The share of each direction (rows) that each lambda (columns) takes away."""
        return lams / (self.spectrum[1][:, None] + lams)

    def trace(self, lams: Array, exact: bool = True) -> list[Point]:
        if len(lams) == 1 and lams[0] > 0:
            ridge = np.diag(np.sqrt(self.n * lams[0]) * np.append(self.penalty.penalised[self.order], 0))
            width = self.design.width
            root = qr_r(np.vstack([self.root, ridge]))[:width]
            coef = solve_triangular(root[:, :-1], root[:, -1]) if width else np.zeros(0)
            return [Point(coef[np.argsort(self.order)], self.loss)]
        directions, _, response, _ = self.spectrum
        return [Point(coef, self.loss) for coef in ((1 - self.shrinkage(lams)).T * response) @ directions.T]

    def span(self) -> tuple[float, float]:
        return _ridge_span(self.spectrum[3] ** 2 / self.n)


class WorkingSetPath(Path):
    """Solves on the columns likely to be active, then checks the optimality conditions on all of them."""

    batch = 8  # lambdas solved between checks, which one matrix product makes for all of them
    narrow = 400  # up to this many columns, it is quicker to solve on all of them

    def __init__(self, design: Design, loss: Loss, penalty: Penalty) -> None:
        super().__init__(design, loss, penalty)
        self.columns, self.coef = np.zeros(0, int), np.zeros(0)
        self.outside = np.ones(design.width, bool)
        self.step = PenalisedStep(penalty)
        self.admit(np.flatnonzero(~penalty.penalised))
        self.begin()
        self.null = self._point(0.0, True)
        self.levels = penalty.lambda_max(self.gradient([self.null], True)) / self.n  # at the lambdas last checked
        self.first_levels, self.largest = self.levels[0], float(self.levels.max(initial=0))
        self.checked = np.array([self.largest or 1.0])
        if not penalty.l1_ratio or not design.in_memory or design.width <= min(design.totals.rows, self.narrow):
            self.admit(np.flatnonzero(self.outside))

    @property
    def crowded(self) -> bool:
        """Whether an elastic net has so many columns that it is quicker to work in the dimension of the rows."""
        many = len(self.columns) > max(3 * self.design.totals.rows, 600)
        return many and 0 < self.penalty.l1_ratio < 1 and self.design.in_memory

    @property
    def successor(self) -> Path | None:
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
        largest, penalty = self.largest * (1 + 1e-9) or 1.0, self.penalty
        spreads = np.sqrt(self.design.reduce(column_squares) / self.n)[penalty.penalised]
        reach = [largest]
        if self.largest:
            reach.append(spreads.min() * (self.first_levels[penalty.penalised] / spreads).max())
        if self.largest and penalty.l1_ratio < 1:
            reach.append(10 * spreads.min() ** 2 / (1 - penalty.l1_ratio))
        return largest, min(reach) * (1e-4 if self.design.totals.nobs > self.design.width else 1e-2)

    def trace(self, lams: Array, exact: bool = True) -> list[Point]:
        points: list[Point] = []
        while len(points) < len(lams):
            if self.successor:
                return points + self.successor.trace(lams[len(points) :], exact)
            batch = lams[len(points) : len(points) + self.batch]
            if not self.outside.any():
                points += [self._point(lam, exact) for lam in batch]
                continue
            self._admit_likely(batch[-1])
            found = [self._point(lam, exact) for lam in batch]
            self.checked, self.levels = batch, self.penalty.lambda_max(self.gradient(found, exact)) / self.n
            wrong = ((self.levels > (1 + 1e-10 if exact else 1 - 1e-4) * batch[:, None]) & self.outside).any(axis=1)
            points += found[: wrong.argmax() if wrong.any() else None]
        return points

    def _admit_likely(self, lam: float) -> None:
        """Admit the columns that are on course to enter by `lam`, at most doubling the active ones."""
        nearness = self.levels / np.maximum(self.checked, 1e-300)[:, None]
        onward = min(np.log(self.checked[-1] / lam), 1.0) if lam else 1.0
        since = np.log(self.checked[0] / self.checked[-1]) if self.checked[-1] else 0.0
        rise = (nearness[-1] - nearness[0]) / since if since > 0 else nearness[-1]
        forecast = np.maximum(nearness.max(axis=0), nearness[-1] + rise * max(onward, 0)) * self.outside
        likely, most = np.flatnonzero(forecast > 0.85), 30 + np.count_nonzero(self.coef)
        if len(likely) > most:
            likely = np.flatnonzero(forecast >= np.partition(forecast, -most)[-most])
        if len(likely):
            self.admit(likely)

    def admit(self, new: Array) -> None:
        self.columns, self.coef = np.append(self.columns, new), np.append(self.coef, np.zeros(len(new)))
        self.outside[new] = False
        self.step.kind = self.penalty.on(self.columns)
        self.extend(new)

    def _point(self, lam: float, exact: bool) -> Point:
        self.step.strength, self.loss = self.n * lam, self.given_losses.get(lam, self.loss)
        self.solve(exact)
        coef = np.zeros(self.design.width)
        coef[self.columns] = self.coef
        return Point(coef, self.loss)


class SparseSquaresPath(WorkingSetPath):
    def __init__(self, design: Design, loss: Loss, penalty: Penalty) -> None:
        block = design.block
        self.X, self.y = as_dense(block.X), block.y
        self.gram, self.rows, self.right = np.empty((0, 0)), np.empty((0, len(self.y))), np.empty(0)
        super().__init__(design, loss, penalty)

    def extend(self, new: Array) -> None:
        count = len(self.columns)
        old = count - len(new)
        if count > len(self.gram):
            room = min(max(2 * count, 512), self.design.width)
            gram, rows = np.empty((room, room)), np.empty((room, len(self.y)))
            gram[:old, :old], rows[:old] = self.gram[:old, :old], self.rows[:old]
            self.gram, self.rows = gram, rows
        self.rows[old:count] = self.X.T[new]
        self.gram[old:count, :count] = self.rows[old:count] @ self.rows[:count].T
        self.gram[:old, old:count] = self.gram[old:count, :old].T
        self.right = np.append(self.right, self.rows[old:count] @ self.y)

    def solve(self, exact: bool) -> None:
        self.coef = self.step.solve(self.gram, self.right, self.coef, resume=True)

    def gradient(self, points: list[Point], exact: bool) -> Array:
        coefs = np.array([point.coef[self.columns] for point in points])
        slopes = coefs @ self.rows[: len(self.columns)] - self.y
        if exact or not 1e-15 < np.abs(slopes).max() < 1e15:
            return slopes @ self.X
        return slopes.astype(np.float32) @ self.single  # enough to screen with, given a margin

    @property
    def successor(self) -> Path | None:
        return self._by_rows if self.crowded else None

    @lazy
    def _by_rows(self) -> Path:
        path = SmoothPath(self.design, self.loss, self.penalty)
        path.admit(self.columns[len(path.columns) :])
        path.coef, path.levels, path.checked = self.coef, self.levels, self.checked
        return path

    @lazy
    def single(self) -> Array:
        return self.X.astype(np.float32)


class _RowPath(WorkingSetPath):
    def extend(self, new: Array) -> None:
        in_order = np.array_equal(self.columns, np.arange(self.design.width))
        self.working = self.design if in_order else self.design.columns(self.columns).stored()

    def begin(self) -> None:
        problem = condition_for(self.working, self.loss)
        self.coef = problem.basis.expand(problem.start)


class SmoothPath(_RowPath):
    def begin(self) -> None:
        super().begin()
        self.history: list[tuple[float, Array, float | None]] = []  # the last two strengths, fits and scales
        self.least_scale = 0.0
        if isinstance(self.loss, Huber) and self.loss.c:
            spread = mad_scale(self.working.at(self.coef))
            self.least_scale = max(rounding_floor(self.working), 1e-15 * spread)
            self.loss = self.loss.at_scale(max(spread, self.least_scale))

    def extend(self, new: Array) -> None:
        super().extend(new)
        self.hessian: Array | None = None
        self.dual = DualStep(as_dense(self.working.block.X), self.step.kind) if self.crowded else None

    def solve(self, exact: bool) -> None:
        start, self.loss = self._forecast()
        newton, rule = Newton(start, self.hessian), self.dual or self.step
        rule.strength, objective = self.step.strength, RowObjective if self.dual else Objective

        def minimise(loss: Loss) -> Array:
            return newton.minimise(
                objective(self.working, loss),
                rule,
                TOLERANCE if exact else 2e-4 * min(len(self.coef), self.design.totals.rows),
            )

        tolerance = 1e-10 if exact else 1e-3
        self.coef, self.loss = settle_scale(self.working, self.loss, newton, minimise, tolerance, self.least_scale)
        self.hessian = newton.hessian
        if self.loss.free_scale == 0 and isinstance(self.loss, Huber):
            self.loss = self.loss.at_scale(self.least_scale)
        if self.step.strength:
            self.history = [*self.history[-1:], (self.step.strength, self.coef, self.loss.free_scale)]

    def _forecast(self) -> Point:
        """Extrapolate the warm start along the path; a coefficient that would change sign stops at zero.

        A piecewise quadratic loss has a path that is nearly linear in lambda, scale and all. Others follow its log.
        """
        if len(self.history) < 2 or not self.step.strength:
            return Point(self.coef, self.loss)
        (first, before, earlier_scale), (second, last, scale) = self.history
        strengths = np.array([first, second, self.step.strength])
        behind, onward = np.diff(strengths if self.loss.piecewise_quadratic else np.log(strengths))
        ahead = onward / (behind or np.inf)
        if not 0 < ahead < 1.5:
            return Point(self.coef, self.loss)
        guess, loss = self.coef.copy(), self.loss
        guess[: len(before)] += ahead * (last[: len(before)] - before)
        if loss.piecewise_quadratic and scale and earlier_scale and 0.5 < scale / earlier_scale < 2:
            loss = loss.at_scale(max(scale + ahead * (scale - earlier_scale), scale / 2))
        return Point(guess * (guess * self.coef > 0), loss)

    def gradient(self, points: list[Point], exact: bool) -> Array:
        coefs = np.array([point.coef[self.columns] for point in points]).T

        def summarise(block: Block) -> Array:
            etas = (take_columns(block.X, self.columns) @ coefs).T + (0 if block.offset is None else block.offset)
            if all(point.loss is self.loss for point in points):
                slopes = self.loss.derivatives(block, etas)[1]
            else:
                slopes = np.array([point.loss.derivatives(block, eta)[1] for point, eta in zip(points, etas)])
            return times(slopes, block.freq) @ block.X

        return self.design.reduce(summarise)

    def span(self) -> tuple[float, float]:
        if self.penalty.l1_ratio:
            return super().span()
        hessian = np.asarray(Objective(self.design, self.null.loss)(self.null.coef, 1.0).hessian)
        return _ridge_span(np.linalg.eigvalsh(hessian[np.ix_(*[self.penalty.penalised] * 2)]) / self.n)


class QuantilePath(_RowPath):
    loss: Quantile
    batch = 1

    def extend(self, new: Array) -> None:
        super().extend(new)
        self.gram = self.working.gram()
        self.basis: Array | None = None  # of the last vertex, while the programme keeps its shape

    def solve(self, exact: bool) -> None:
        l1, rows = self.step.strength * self.step.kind.l1_weights, self.design.totals.rows
        earlier, self.basis, self.slopes = self.basis, None, None
        screening = self.outside.any() and (l1.any() or rows < 20_000)
        if not self.design.in_memory or not (screening or (l1.any() and rows <= 5000)):
            self.coef = solve_quantile(self.working, self.loss.tau, self.coef, self.gram, l1 if l1.any() else None)
            return
        block, earlier = self.working.block, earlier if l1.any() else None
        self.coef, basis, self.slopes = solve_rows(block, self.loss.tau, self.coef, self.n, l1, basis=earlier)
        self.basis = basis if l1.any() else None

    def gradient(self, points: list[Point], exact: bool) -> Array:
        if self.slopes is None:  # needed only to start the grid, so the rows on the fit may be left out
            coef = points[0].coef
            return self.design.reduce(
                lambda block: times(self.loss.derivatives(block, block.eta(coef))[1], block.freq) @ block.X
            )[None]
        return -(self.slopes @ self.design.block.X)[None]
