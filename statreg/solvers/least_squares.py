"""Least squares, and the few rows that stand in for all the data in any least-squares problem.

The normal equations are solved in well-conditioned coordinates, and one step of iterative refinement on the residuals
then restores the digits that they lose (Björck 1996).
"""

from typing import NamedTuple

import numpy as np

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import as_dense, gram, scale_rows
from statreg.linalg import Array, accurate_dot, cholesky, invert_positive, merge_qr_r, qr_r
from statreg.solvers.conditioning import INFLATION_LARGE, SMALL_CELLS, Conditioned, condition, weighted_rows

EXACT_FIT = 1e-20  # a mean squared residual, for a response of ones


class LeastSquaresFit(NamedTuple):
    working: Array
    coef: Array  # in the data's units
    rss: float


def solve_least_squares(problem: Conditioned) -> LeastSquaresFit:

    def leftover(block: Block) -> tuple[Array, float]:
        r = block.target - block.X @ problem.start
        weighted = times(r, block.mass)
        return weighted @ block.X, weighted @ r

    slope, rss = problem.design.reduce(leftover)
    step = problem.inverse @ slope
    working, rss = problem.start + step, rss - step @ slope
    coef = problem.basis.expand(working)
    raw = problem.raw
    is_dense = raw.is_coded is None and not raw.levels
    if not problem.basis.is_identity and is_dense and raw.totals.rows * raw.width <= SMALL_CELLS:
        coef, rss = _refine_accurately(problem, coef)
    return LeastSquaresFit(working, coef, max(float(rss), 0.0))


def _refine_accurately(problem: Conditioned, coef: Array) -> tuple[Array, float]:
    """Rotating the columns rounds them, so correct against the raw ones, with residuals in double-double."""

    def leftover(block: Block) -> tuple[Array, float]:
        X = as_dense(block.X)
        high, low = accurate_dot(np.column_stack([X, block.target]), np.append(-coef, 1))
        low -= X @ correction
        r = high + low
        slope, rest = accurate_dot(X.T, times(r, block.mass))
        return slope + (rest + times(low - (r - high), block.mass) @ X), times(r, block.mass) @ r

    correction = np.zeros(len(coef))  # kept apart, since rounding the sum would itself disturb the next residuals
    for _ in range(3):
        raw_slope, rss = problem.raw.reduce(leftover)
        slope = problem.basis.apply(raw_slope[None])[0]
        step = problem.inverse @ slope
        correction, rss = correction + problem.basis.expand(step), rss - step @ slope
    return coef + correction, rss


def spans_constant(design: Design) -> bool:
    ones = design.viewed(lambda block: block.replace(y=np.ones(len(block)), offset=None))
    return solve_least_squares(condition(ones)).rss < EXACT_FIT * design.totals.weight


def compress(design: Design, folds: int = 0) -> Block:
    """Unweighted rows, at most one more than the columns in each fold, with the data's sums of squares and products."""
    count, width = max(folds, 1), design.width
    if design.in_memory and design.totals.rows <= count * (width + 1):
        block = design.block
        y = times(block.target, block.root_mass)
        return Block(weighted_rows(block), y, folds=block.folds)

    def by_fold(block: Block) -> list[Block]:
        if not folds or block.folds is None:
            return [block]
        ends = np.cumsum(np.bincount(block.folds, minlength=folds))
        ordered = block.take(np.argsort(block.folds, kind="stable"))
        return [ordered.take(slice(start, end)) for start, end in zip(np.append(0, ends), ends)]

    def merge(results: list[list[Array]]) -> list[Array]:
        return [merge_qr_r(list(roots)) for roots in zip(*results)]

    size = max(2**22 // (width + 1), 8 * count * width) if folds else 0
    roots: list[Array | None] = [None]
    if design.totals.rows * width > SMALL_CELLS:
        sums = design.reduce(lambda block: tuple(map(_products, by_fold(block))), rows=size)
        roots = [_trusted_root(products) for products in sums]
    found = [root for root in roots if root is not None]
    if len(found) < count:
        found = design.reduce(lambda block: [qr_r(_augmented(fold)) for fold in by_fold(block)], merge, size)
    rows = np.asfortranarray(np.vstack(found))
    return Block(rows[:, :-1], rows[:, -1], folds=np.repeat(np.arange(count), [len(root) for root in found]))


def _augmented(block: Block) -> Array:
    rows = np.vstack([as_dense(block.X).T, block.target]).T
    return scale_rows(rows, block.root_mass)


def _products(block: Block) -> Array:
    weighted = times(block.target, block.mass)
    products = np.empty((block.X.shape[1] + 1,) * 2)
    products[:-1, :-1] = gram(block.X, block.mass)
    products[-1] = products[:, -1] = np.append(weighted @ block.X, weighted @ block.target)
    return products


def _trusted_root(products: Array) -> Array | None:
    present = np.flatnonzero(products.diagonal())
    inner = products[np.ix_(present, present)]
    if invert_positive(inner, INFLATION_LARGE) is None:
        return None
    root = np.zeros((len(present), len(products)))
    root[:, present] = cholesky(inner)
    return root
