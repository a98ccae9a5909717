"""Exact quantile regression: the minimum of the sum of r (tau - [r < 0]), a linear programme that `vertex.py` solves.

On many rows only a thin band round a first fit enters the programme (Portnoy and Koenker 1997). They take that fit
from a subsample; ours minimises a smoothed loss on all the rows, which allows a thinner band.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from statreg.design import Block, Design
from statreg.design.block import stack_blocks, times
from statreg.design.matrix import as_dense, quadratic_forms, scale_rows
from statreg.design.parts import add
from statreg.linalg import Array, invert_symmetric
from statreg.losses.location import SmoothQuantile
from statreg.solvers.absorbed.quantile import solve_absorbed_rows
from statreg.solvers.newton import Newton, StalledError
from statreg.solvers.objective import Objective
from statreg.solvers.vertex import SingularRowsError, Vertex, solve_vertex
from statreg.tolerances import TINY_SQUARE

LEAN = 1e-7  # n times the share by which tau is lowered to break ties
ZERO = 1e-13  # a coefficient's part in the fit, relative to the largest
NARROWEST = 1e-9  # a smoothing's width, relative to the mean residual
ROUNDING = 1e-14  # in a fitted value


def solve_quantile(design: Design, tau: float, start: Array, gram: Array, l1: Array | None = None) -> Array:
    """Minimise the check loss, plus the sum of l1 * |coef|. With `l1`, `start` should solve a neighbouring problem."""
    if design.levels:
        block = design.whole("A quantile fit with absorbed effects")
        weights, tilt = loss_weights(block), _tilt(tau, design.totals.nobs, len(block))
        return solve_absorbed_rows(scale_rows(block.X, weights), times(block.target, weights), tilt, start, l1)
    rows, width = design.totals.rows, design.width
    band = int(2 * np.sqrt(rows * width)) + 8 * width
    if rows < max(4 * band, 4000) or not width:
        block = design.block if design.in_memory else design.sample(rows)
        return solve_rows(block, tau, start, design.totals.nobs, l1).coef
    if l1 is None:
        start = _smoothed_fit(design, tau, start, gram)
    search = BandSearch(design, tau, invert_symmetric(gram), l1)
    while 2 * band < rows:
        with suppress(SingularRowsError):
            start, solved = search.attempt(start, band)
            if solved:
                return start
        band *= 2
    return solve_rows(design.sample(rows), tau, start, design.totals.nobs, l1).coef


def loss_weights(block: Block) -> Array | None:
    scales = block.residual_scales
    return block.freq if scales is None else times(scales, block.freq)


def _tilt(tau: float, nobs: float, rows: int) -> Array:
    """Leaning tau a hair down picks the lowest of equally good fits, whatever the order of the rows."""
    return np.full(rows, 2 * tau - 1 - LEAN * min(tau, 0.5) / nobs)


def solve_rows(
    block: Block,
    tau: float,
    start: Array,
    nobs: float,
    l1: Array | None = None,
    merged: Array | None = None,
    basis: Array | None = None,
) -> Vertex:
    """`merged` holds further weighted rows, with the response in the last column. `basis` is another `l1`'s."""
    weights = loss_weights(block)
    X, y = scale_rows(as_dense(block.X), weights), times(block.target, weights)
    if merged is not None:
        X, y = np.hstack([X.T, merged[:, :-1].T]).T, np.append(y, merged[:, -1])
    tilt = _tilt(tau, nobs, len(y))
    if l1 is None:
        return solve_vertex(X, y, tilt, start)
    penalised, count = np.flatnonzero(l1), len(y)
    extra = np.zeros(len(penalised))
    X = np.hstack([X.T, 2 * np.diag(l1)[:, penalised]]).T
    vertex = solve_vertex(X, np.append(y, extra), np.append(tilt, extra), start, merged is None, basis)
    vertex.coef[penalised[vertex.basis[vertex.basis >= count] - count]] = 0
    sizes = np.abs(vertex.coef) * np.abs(X[:count]).max(axis=0)
    vertex.coef[(l1 > 0) & (sizes <= ZERO * sizes.max(initial=0))] = 0  # zeros that ties keep out of the basis
    return vertex._replace(slopes=times(vertex.slopes[: len(block)], weights) / 2)


def _smoothed_fit(design: Design, tau: float, start: Array, gram: Array) -> Array:
    """Minimise ever less rounded check losses, until about a third of the nearer tail lies in the rounded part."""
    sample = design.sample(20_000)
    share = min(tau, 1 - tau) / 3
    if design.intercept:
        r = sample.y - sample.eta(start)
        start = start + np.eye(len(start))[0] * np.quantile(r, tau) / as_dense(sample.take(slice(1)).X)[0, 0]
    width, gram = np.inf, gram if sample.scales is None else gram * sample.scales.mean()
    for _ in range(8):
        sizes = np.abs(sample.residuals(sample.eta(start)))
        narrower = float(np.quantile(sizes, share))
        if not NARROWEST * sizes.mean() < narrower < width / 2:
            break
        width = narrower
        newton = Newton(start, gram * share)
        with suppress(StalledError):
            newton.minimise(Objective(design, SmoothQuantile(tau, width)), tolerance=0.05 * design.width)
        start = newton.coef
    return start


@dataclass(eq=False)
class BandSearch:
    """Portnoy and Koenker (1997): rows far from the fit are summed into two, which is exact if none changes side."""

    design: Design
    tau: float
    inverse: Array
    l1: Array | None

    def attempt(self, start: Array, band: int) -> tuple[Array, bool]:
        """The best coefficients found, and whether they are exact."""

        def distance(block: Block) -> Array:
            """The residual in standard errors of the row's own fit, so that rare levels keep all their rows."""
            return (block.y - block.eta(start)) / fit_errors(block, self.inverse)

        design = self.design
        sample = design.sample(20_000)
        reach = np.quantile(np.abs(distance(sample)), band / design.totals.rows)

        def mark(block: Block) -> Block:
            return block.replace(sides=band_sides(Design.of(block).reduce(distance, np.concatenate), reach))

        return self.settle(design.stored().changed(mark), start, band)

    def settle(self, marked: Design, start: Array, most_crossed: int) -> tuple[Array, bool]:
        """As `attempt`, for rows that have their `sides`."""
        inside, merged = marked.reduce(_split_band, _join_bands)
        for _ in range(4):
            coef = solve_rows(inside, self.tau, start, marked.totals.nobs, self.l1, merged).coef
            count = marked.reduce(partial(_count_crossed, coef=coef))
            if not count:
                return coef, True
            if count > most_crossed:
                break
            crossed = marked.gather(partial(_crossed, coef=coef))
            inside, merged = stack_blocks([inside, crossed]), merged - _split_band(crossed)[1]
            marked = marked.changed(partial(_released, coef=coef))
        return start, False


def fit_errors(block: Block, inverse: Array) -> Array:
    """The standard errors of the rows' fits, up to a factor."""
    return np.sqrt(np.abs(quadratic_forms(block.X, inverse)) + TINY_SQUARE)


def band_sides(distances: Array, reach: float) -> Array:
    """As `Block.sides` holds them."""
    return (distances > reach).view(np.int8) - (distances < -reach).view(np.int8)


def _split_band(block: Block) -> tuple[Block, Array]:
    sides = np.asarray(block.sides)
    members = times(np.array([sides > 0, sides < 0], float), loss_weights(block))
    return block.take(sides == 0), np.column_stack([members @ block.X, members @ block.target])


def _join_bands(pieces: list[tuple[Block, Array]]) -> tuple[Block, Array]:
    return stack_blocks([inside for inside, _ in pieces]), add([merged for _, merged in pieces])


def _crossed(block: Block, coef: Array) -> Array:
    eta = block.eta(coef)
    return np.asarray(block.sides) * (block.y - eta) < -ROUNDING * np.abs(eta)


def _count_crossed(block: Block, coef: Array) -> int:
    return int(np.count_nonzero(_crossed(block, coef)))


def _released(block: Block, coef: Array) -> Block:
    return block.replace(sides=np.asarray(block.sides) * ~_crossed(block, coef))
