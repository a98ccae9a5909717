"""The search for the S-estimate: Fast-S (Salibian-Barrera and Yohai 2006), with all the candidates improved at once.

Two parts are our own. Some starts are least squares on half the range of one variable, which finds a valley that
belongs to one period or region. And where the scale has several valleys, a second stage draws starts round the best
fit, for as long as that finds a lower scale.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from statreg.design import Block
from statreg.design.block import times
from statreg.design.matrix import as_dense, quadratic_forms, scale_rows
from statreg.lazy import lazy
from statreg.linalg import Array, invert_upper, qr_r
from statreg.losses.location import NORMAL_QUARTILE, Bisquare
from statreg.parallel import parallel_map
from statreg.solvers.conditioning import Conditioned
from statreg.solvers.vertex import SingularRowsError, solve_vertex
from statreg.tolerances import TINY

BREAKDOWN_C = 1.54764  # 50% breakdown
CANDIDATES, FINALISTS = 500, 10
SAMPLE_ROWS, RUGGED_SAMPLE_ROWS = 1000, 3000  # searched, of more than twice as many
RUGGED_SHARE = 0.12  # of rows beyond 2.5 scales; t(3) errors put 0.09 there
MOST_PRODUCTS = 2**22
MOST_ROUNDS, IDLE_ROUNDS = 12, 3
_UNIT = Bisquare(1.0, BREAKDOWN_C)
IMPROVEMENT = 1e-4  # the relative fall in the scale that counts as finding something
SETTLED = 1e-3  # a step, in scales
FAINT = 1e-6  # the weight of rows that are left out, so that a rare level is still determined
RELATIVE_RIDGE, ABSOLUTE_RIDGE = 1e-12, 1e-10
ADDS_RANK = 1e-7  # the share of a row that must lie outside the span of those chosen
OUTLYING, SAME_VALLEY = 2.5, 0.1  # distances, in scales
MOST_WORK = 2e8  # the starts' number times the columns cubed
WILD = 1000  # times a column's typical size


def search(problem: Conditioned, block: Block, total: float, floor: float, seed: int) -> list[Array]:
    """Distinct local minima of the scale at which the bounded loss sums to `total`, in working coefficients."""
    rng, width, nobs = np.random.default_rng(seed), problem.design.width, problem.design.totals.nobs
    batch = _Batch.of(problem, block, max(SAMPLE_ROWS, 20 * width), total / nobs, floor, rng)
    effort = 6 if nobs < min(10 * width, 200) else 1  # few rows for each column leave many local minima
    count = min(effort * CANDIDATES, int(MOST_WORK / width**3))
    starts = np.vstack([*batch.regular_fits(problem.start), batch.elemental_fits(count, batch.shares, rng)])
    coefs, scales = _pooled(
        batch.best_of(starts, effort * FINALISTS), batch.best_of(batch.half_fits(count // 16 + 1, rng), FINALISTS // 2)
    )
    if len(block) > 2 * SAMPLE_ROWS and batch.is_rugged(coefs, scales):  # a sample may have other valleys than the data
        found = coefs @ batch.whiten.T
        batch = _Batch.of(problem, block, max(RUGGED_SAMPLE_ROWS, 20 * width), total / nobs, floor, rng)
        coefs, scales = batch.best_of(batch.whitened(found), FINALISTS)
    if batch.is_rugged(coefs, scales):
        coefs = _explore(batch, coefs, scales, min(count, CANDIDATES) // 4 + 1, rng)
    return list(coefs @ batch.whiten.T)


def _explore(batch: "_Batch", coefs: Array, scales: Array, count: int, rng: np.random.Generator) -> Array:
    idle = 0
    for _ in range(MOST_ROUNDS):
        best, chances = scales[0], batch.shares * (batch.robustness(coefs[:1], scales[:1])[0] + 0.1)
        starts = [
            batch.elemental_fits(count, chances / chances.sum(), rng),
            batch.through_rejected_rows(coefs[0], scales[0], count, rng),
            batch.half_fits(count // 2 + 1, rng),
        ]
        coefs, scales = _pooled(
            (coefs, scales), *(batch.best_of(drawn, FINALISTS // 3, apart=True) for drawn in starts)
        )
        idle = idle + 1 if scales[0] > (1 - IMPROVEMENT) * best else 0
        if idle == IDLE_ROUNDS or scales[0] <= batch.floor:
            break
    return coefs[:FINALISTS]


def _pooled(*found: tuple[Array, Array]) -> tuple[Array, Array]:
    return _distinct(*map(np.concatenate, zip(*found)))


def _distinct(coefs: Array, scales: Array) -> tuple[Array, Array]:
    """The lowest scale first, without fits that all but repeat a better one."""
    kept: list[int] = []
    for k in np.argsort(scales):
        if (np.linalg.norm(coefs[kept] - coefs[k], axis=1) > SAME_VALLEY * scales[k]).all():
            kept.append(k)
    return coefs[kept], scales[kept]


def _merged(block: Block, raw: Block) -> tuple[Block, Block]:
    """Each distinct row once, with its count, so that the search ignores how the rows are ordered or repeated."""
    keys = np.vstack([as_dense(raw.X).T, times(np.ones(len(block)), block.weights), block.target])
    order = np.argsort(block.target)
    if not np.diff(block.target[order]).all():
        order = np.lexsort(keys)
    firsts = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(axis=0)))
    counts = np.add.reduceat(block.counts[order], firsts)
    return block.take(order[firsts]).replace(freq=counts), raw.take(order[firsts])


def _wildness(X: Array) -> Array:
    """How far to draw each row in before whitening, so that one absurd value cannot flatten its column."""
    sizes = np.sort(np.abs(X), axis=0)
    typical = sizes[-(np.count_nonzero(sizes, axis=0) // 2) - 1, np.arange(X.shape[1])]
    return np.maximum((np.abs(X) / (typical + TINY)).max(axis=1) / WILD, 1)


@dataclass(eq=False)
class _Batch:
    """Whitened rows, on which each row of a matrix of coefficients is one candidate."""

    X: Array
    y: Array
    raw: Array  # the design's own columns
    shares: Array  # of the observations that each row stands for
    whiten: Array  # takes a candidate to working coefficients
    target: float  # the mean of the bounded loss that defines the scale
    floor: float

    @staticmethod
    def of(
        problem: Conditioned, block: Block, size: int, target: float, floor: float, rng: np.random.Generator
    ) -> "_Batch":
        """All the rows, or about `size` of them if there are more than twice as many."""
        raw, width, nobs = problem.raw.block, problem.design.width, problem.design.totals.nobs
        if nobs <= 20 * RUGGED_SAMPLE_ROWS or len(block) <= 2 * size:
            block, raw = _merged(block, raw)
        counts = block.counts
        if len(block) > 2 * size:
            # Drawing by leverage keeps rare levels in; the counts undo the bias.
            leverage = times(quadratic_forms(block.X, problem.inverse), block.mass)
            chance = np.minimum(1, size / 2 * (counts / nobs + leverage / width))
            drawn = rng.random(len(block)) < chance
            block, raw, counts = block.take(drawn), raw.take(drawn), (counts / chance)[drawn]
        X, y = scale_rows(as_dense(block.X), block.residual_scales), times(block.target, block.residual_scales)
        shares, columns = counts / counts.sum(), as_dense(raw.X)
        whiten = invert_upper(qr_r(X * (np.sqrt(shares) / _wildness(columns))[:, None]))
        return _Batch(np.asfortranarray(X @ whiten), y, columns, shares, whiten, target, floor)

    def whitened(self, coefs: Array) -> Array:
        return np.linalg.solve(self.whiten, coefs.T).T

    def regular_fits(self, least_squares: Array) -> list[Array]:
        """Least squares and, where few random subsets of so many rows would be free of outliers, LAD."""
        fits, X, y = [self.whitened(least_squares)], self.X * self.shares[:, None], self.y * self.shares
        if X.shape[1] > 8:
            with suppress(SingularRowsError):
                fits.append(solve_vertex(X, y, np.zeros(len(y)), fits[0]).coef)
        return fits

    def robustness(self, coefs: Array, scales: Array) -> Array:
        return _UNIT.robustness((self.y - coefs @ self.X.T) / scales[:, None])

    def is_rugged(self, coefs: Array, scales: Array) -> bool:
        """Whether the search met several valleys, or so many outliers that it may have missed one."""
        outlying = self.shares @ (np.abs(self.y - self.X @ coefs[0]) > OUTLYING * scales[0])
        return bool(scales[0] > self.floor and (len(coefs) > 1 or outlying > RUGGED_SHARE))

    def best_of(self, starts: Array, count: int, apart: bool = False) -> tuple[Array, Array]:
        """Two steps from every start, and many from the best `count`: the distinct fits reached, with their scales.

        With `apart`, starts that have already met are followed as one.
        """
        pieces = np.array_split(starts, min(len(starts), 1 + len(starts) * len(self.y) // 2**15))
        coefs, scales = map(np.concatenate, zip(*parallel_map(lambda piece: self.improve(piece, 2), pieces)))
        if apart:
            coefs, scales = _distinct(coefs, scales)
        return _distinct(*self.improve(coefs[np.argsort(scales)[:count]], 30))

    def through_rejected_rows(self, coef: Array, scale: float, count: int, rng: np.random.Generator) -> Array:
        """Fits that each pass through one row that `coef` rejects, at the least cost to the rows that it keeps."""
        weights = self.robustness(coef[None], np.array([scale]))[0]
        rows = rng.permutation(np.argsort(weights, kind="stable")[: max(np.count_nonzero(weights == 0), 1)])[:count]
        gram = (self.X.T * (weights + FAINT) * self.shares) @ self.X
        directions = np.linalg.lstsq(gram, self.X[rows].T)[0].T
        reach = np.einsum("cj,cj->c", directions, self.X[rows])
        return coef + directions * ((self.y[rows] - self.X[rows] @ coef) / np.where(reach > 0, reach, np.inf))[:, None]

    def half_fits(self, count: int, rng: np.random.Generator) -> Array:
        """Least squares on random runs of half the rows, in the order of the response or of a numeric column."""
        variables = [column for column in (self.y, *self.raw.T) if len(np.unique(column[:: 1 + len(column) // 50])) > 2]
        weights = np.empty((count, len(self.y)))
        for row, low in zip(weights, np.clip(rng.uniform(-0.15, 0.65, count), 0, 0.5)):
            order = np.argsort(variables[rng.integers(len(variables))] if variables else self.y, kind="stable")
            reached = np.cumsum(self.shares[order])
            row[order] = self.shares[order] * (((reached > low) & (reached <= low + 0.5)) + FAINT)
        return self._least_squares(weights, self.y)

    @lazy
    def _products(self) -> tuple[Array, Array] | None:
        """Each pair of columns multiplied, so that one product gives many Gram matrices, and each entry's pair."""
        width = self.X.shape[1]
        if len(self.X) * width * width > MOST_PRODUCTS:
            return None
        first, second = np.triu_indices(width)
        indices = np.empty((width, width), int)
        indices[first, second] = indices[second, first] = np.arange(len(first))
        return (self.X.T[first] * self.X.T[second]).T, indices

    def _least_squares(self, weights: Array, targets: Array) -> Array:
        """A fit for each row of `weights`, steadied where its rows leave a direction undetermined."""
        X, identity = self.X, np.eye(self.X.shape[1])
        if self._products is None:
            grams = np.array([(X.T * row) @ X for row in weights])
        else:
            products, indices = self._products
            grams = (weights @ products).take(indices, axis=1)
        steadied = grams * (1 + RELATIVE_RIDGE * identity) + ABSOLUTE_RIDGE * identity
        return np.linalg.solve(steadied, ((weights * targets) @ X)[..., None])[..., 0]

    def elemental_fits(self, count: int, chances: Array, rng: np.random.Generator) -> Array:
        """Exact fits through random rows, skipping rows that add no rank (Koller 2012), which factors need."""
        X, width = self.X, self.X.shape[1]
        coefs, null_space = np.zeros((count, width)), np.tile(np.eye(width), (count, 1, 1))
        least = ADDS_RANK * np.linalg.norm(X, axis=1)
        for rows in rng.choice(len(X), (width, count), p=chances):
            direction = null_space[:, 0] / np.linalg.norm(null_space[:, 0], axis=1, keepdims=True)
            dependent = np.flatnonzero(np.abs(np.einsum("cj,cj->c", X[rows], direction)) <= least[rows])
            if len(dependent):
                reached = np.cumsum((np.abs(direction[dependent] @ X.T) > least) * chances, axis=1)
                rows[dependent] = (reached > rng.random((len(dependent), 1)) * reached[:, -1:]).argmax(axis=1)
            chosen = X[rows]
            pivot = np.einsum("cj,cj->c", chosen, direction)
            direction /= np.where(pivot == 0, np.inf, pivot)[:, None]
            coefs += direction * (self.y[rows] - np.einsum("cj,cj->c", chosen, coefs))[:, None]
            null_space = null_space[:, 1:] - (null_space[:, 1:] @ chosen[:, :, None]) * direction[:, None]
        return coefs

    def improve(self, coefs: Array, steps: int) -> tuple[Array, Array]:
        """Steps of reweighted least squares, each with one step towards the scale."""
        X = self.X
        r = self.y - coefs @ X.T
        # The first scale is a quantile of the observations, of which a row may stand for many.
        count = max(len(X), 100)
        spaced = np.searchsorted(np.cumsum(self.shares), (np.arange(count) + 0.5) / count)
        rank = min(int((1 - self.target) * count), count - 1)
        scales = np.maximum(np.partition(np.abs(r[:, spaced]), rank)[:, rank] / NORMAL_QUARTILE, self.floor)

        def rescaled() -> Array:
            mean = _UNIT.bounded(r / scales[:, None]) @ self.shares
            return np.maximum(scales * np.sqrt(mean / self.target), self.floor)

        for _ in range(steps):
            scales = rescaled()
            step = self._least_squares(_UNIT.robustness(r / scales[:, None]) * self.shares, r)
            coefs = coefs + step
            r = self.y - coefs @ X.T
            if steps > 2 and (np.abs(step).max(axis=1) < SETTLED * scales).all():
                break
        for _ in range(3):
            scales = rescaled()
        return coefs, scales
