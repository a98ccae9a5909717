"""The MM-estimator (Yohai 1987): a high-breakdown S-estimate, then an efficient bisquare fit at its scale."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.design import residuals_of
from statreg.design.matrix import as_dense, quadratic_forms, scale_rows
from statreg.linalg import Array, invert_triangle, triangle
from statreg.losses import Bisquare
from statreg.losses.location import mad_scale, rounding_floor
from statreg.losses.roots import fixed_point
from statreg.parallel import parallel_map
from statreg.solvers.conditioning import Conditioned
from statreg.solvers.newton import Newton, Objective, settle_scale
from statreg.solvers.vertex import SingularRowsError, solve_vertex

BREAKDOWN_C = 1.54764  # 50% breakdown
EFFICIENT_C = 4.685061  # 95% efficiency under normal errors
CANDIDATES, FINALISTS = 500, 10


class MMEstimate(NamedTuple):
    coef: Array
    loss: Bisquare
    initial: Array  # the S-estimate


@dataclass(frozen=True)
class _ScaleLoss(Bisquare):
    """Its scale is the one at which the bounded loss sums to `total`."""

    total: float
    floor: float

    @property
    def free_scale(self) -> float:
        return self.scale

    def estimate_scale(self, fitted: Design) -> float:
        def count(block: Block) -> float:
            return block.total(np.abs(residuals_of(block)) > self.floor)

        def update(scale: float) -> float:
            loss = self.at_scale(scale)
            return scale * fitted.total(lambda block, eta: loss.bounded(block.residuals(eta))) / self.total

        if fitted.reduce(count) <= self.total:
            return 0.0
        return fixed_point(update, self.scale or mad_scale(fitted) or self.floor, 1e-12)


def solve_mm(problem: Conditioned, design: Design, seed: int) -> MMEstimate:
    """`design` is the problem's, stored. A scale of zero means that most rows lie exactly on the fit."""
    block = design.whole('method="mm"')
    rough = _ScaleLoss(0.0, BREAKDOWN_C, (design.totals.nobs - design.width) / 2, rounding_floor(design))
    if not design.width or not rough.total:
        return MMEstimate(problem.start, Bisquare(mad_scale(design.at(problem.start)), EFFICIENT_C), problem.start)
    finalists = _search(problem, block, rough, np.random.default_rng(seed))
    scales = np.array([rough.estimate_scale(design.at(coef)) for coef in finalists])
    order = np.argsort(scales)[:3]
    refined = [
        _refine(design, rough.at_scale(scales[k]), finalists[k]) for k in order if scales[k] <= 1.02 * min(scales)
    ]
    scale, initial = min(refined, key=lambda found: found[0])
    loss = Bisquare(scale, EFFICIENT_C)
    if not scale:
        return MMEstimate(initial, loss, initial)
    # Reweighted least squares stays in the start's valley, which a Newton step might leave.
    near = Newton(initial, damping=1.0, least_damping=1.0).minimise(Objective(design, loss), tolerance=1e-5)
    return MMEstimate(Newton(near, damping=0.01).minimise(Objective(design, loss)), loss, initial)


def _refine(design: Design, loss: _ScaleLoss, coef: Array) -> tuple[float, Array]:
    if not loss.scale:
        return 0.0, coef
    newton = Newton(coef, damping=0.2)
    coef, settled = settle_scale(design, loss, newton, lambda scaled: newton.minimise(Objective(design, scaled)))
    return settled.free_scale or 0.0, coef


def _search(problem: Conditioned, block: Block, loss: _ScaleLoss, rng: np.random.Generator) -> list[Array]:
    """Fast-S (Salibian-Barrera and Yohai 2006), with all the candidates improved at once. Gives distinct finalists."""
    width, nobs = problem.design.width, problem.design.totals.nobs
    counts = np.ones(len(block)) if block.freq is None else block.freq
    size, raw = max(1000, 20 * width), problem.raw.block
    if len(block) > 2 * size:
        # Drawing by leverage keeps rare levels in; the counts undo the bias.
        leverage = times(quadratic_forms(block.X, problem.inverse), block.mass)
        chance = np.minimum(1, size / 2 * (counts / nobs + leverage / width))
        drawn = rng.random(len(block)) < chance
        block, raw, counts = block.take(drawn), raw.take(drawn), (counts / chance)[drawn]
    X, y = scale_rows(as_dense(block.X), block.root_weights), times(block.target, block.root_weights)
    whiten = invert_triangle(triangle(X * (np.sqrt(counts / counts.sum()) / _wildness(as_dense(raw.X)))[:, None]))
    X = X @ whiten
    batch = _Batch(np.asfortranarray(X), y, counts / counts.sum(), loss.total / nobs, loss.floor)
    effort = 6 if nobs < min(10 * width, 200) else 1  # few rows for each column leave many local minima
    starts = [np.linalg.solve(whiten, problem.start)]
    if width > 8:  # few random subsets of many rows are free of outliers
        with suppress(SingularRowsError):
            starts.append(solve_vertex(X * counts[:, None], y * counts, np.zeros(len(y)), starts[0]).coef)
    coefs = np.vstack([*starts, batch.elemental_fits(min(effort * CANDIDATES, int(2e8 / width**3)), rng)])
    pieces = np.array_split(coefs, min(len(coefs), 1 + len(coefs) * len(y) // 2**15))
    coefs, scales = map(np.concatenate, zip(*parallel_map(lambda piece: batch.improve(piece, 2), pieces)))
    coefs, scales = batch.improve(coefs[np.argsort(scales)[: effort * FINALISTS]], 30)
    distinct: list[Array] = []
    for k in np.argsort(scales):
        if all(np.linalg.norm(coefs[k] - other) > 0.1 * scales[k] for other in distinct):
            distinct.append(coefs[k])
    return [whiten @ coef for coef in distinct]


def _wildness(X: Array) -> Array:
    """How far to draw each row in before whitening, so that one absurd value cannot flatten its column."""
    sizes = np.sort(np.abs(X), axis=0)
    typical = sizes[-(np.count_nonzero(sizes, axis=0) // 2) - 1, np.arange(X.shape[1])]
    return np.maximum((np.abs(X) / (typical + 1e-300)).max(axis=1) / 1000, 1)


@dataclass(eq=False)
class _Batch:
    """Whitened rows, on which each row of a matrix of coefficients is one candidate."""

    X: Array
    y: Array
    shares: Array
    target: float
    floor: float

    def elemental_fits(self, count: int, rng: np.random.Generator) -> Array:
        """Exact fits through random rows, skipping rows that add no rank (Koller 2012), which factors need."""
        X, width = self.X, self.X.shape[1]
        coefs, unseen = np.zeros((count, width)), np.tile(np.eye(width), (count, 1, 1))
        least = 1e-7 * np.linalg.norm(X, axis=1)
        for rows in rng.choice(len(X), (width, count), p=self.shares):
            direction = unseen[:, 0] / np.linalg.norm(unseen[:, 0], axis=1, keepdims=True)
            blind = np.flatnonzero(np.abs(np.einsum("cj,cj->c", X[rows], direction)) <= least[rows])
            if len(blind):
                reached = np.cumsum((np.abs(direction[blind] @ X.T) > least) * self.shares, axis=1)
                rows[blind] = (reached > rng.random((len(blind), 1)) * reached[:, -1:]).argmax(axis=1)
            chosen = X[rows]
            pivot = np.einsum("cj,cj->c", chosen, direction)
            direction /= np.where(pivot == 0, np.inf, pivot)[:, None]
            coefs += direction * (self.y[rows] - np.einsum("cj,cj->c", chosen, coefs))[:, None]
            unseen = unseen[:, 1:] - (unseen[:, 1:] @ chosen[:, :, None]) * direction[:, None]
        return coefs

    def improve(self, coefs: Array, steps: int) -> tuple[Array, Array]:
        """Steps of reweighted least squares, each with one step towards the scale."""
        X, unit = self.X, Bisquare(1.0, BREAKDOWN_C)
        r, identity = self.y - coefs @ X.T, np.eye(X.shape[1])
        scales = np.maximum(np.sort(np.abs(r))[:, min((len(X) + X.shape[1]) // 2, len(X) - 1)] / 0.6745, self.floor)

        def rescaled() -> Array:
            mean = unit.bounded(r / scales[:, None]) @ self.shares
            return np.maximum(scales * np.sqrt(mean / self.target), self.floor)

        for _ in range(steps):
            scales = rescaled()
            weights = unit.robustness(r / scales[:, None]) * self.shares
            grams = np.array([(X.T * row) @ X for row in weights]) if X.size > 2000 else (weights[:, None] * X.T) @ X
            coefs = (
                coefs
                + np.linalg.solve(grams * (1 + 1e-12 * identity) + 1e-10 * identity, ((weights * r) @ X)[..., None])[
                    ..., 0
                ]
            )
            r = self.y - coefs @ X.T
        for _ in range(3):
            scales = rescaled()
        return coefs, scales
