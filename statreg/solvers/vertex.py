"""The linear programme of quantile regression, on rows in memory.

Minimises the sum of |r| + tilt * r, with r = y - Xw and each tilt inside (-1, 1). An interior-point method gets
close when there are many rows or columns, and simplex steps finish at a vertex.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.linalg.blas import daxpy, dger

from statreg.errors import ConvergenceError
from statreg.linalg import Array, solve_positive
from statreg.solvers.interior_point import interior_point
from statreg.tolerances import TINY_ROOT

INTERIOR_POINT_CELLS = 12_000
_JITTER = np.random.default_rng(0).uniform(0.25, 1, 8191) * np.resize([1, -1], 8191)

# As shares of a typical residual.
ON_FIT = 1e-7
JITTERS = (1e-9, 1e-12)
OPTIMAL = 1e-12  # the most that a residual may disagree with its slope

LEAST_RESIDUAL = 1e-5  # as a share of the response
SLOPE_TOLERANCE, SUM_ROUNDING, ENTRY_ROUNDING = 1e-11, 1e-15, 1e-16
TIED_MAGNIFIER = 1e5  # of the typical residual, where most rows lie on the fit
FAR_OUT = 1e7  # typical residuals; beyond it, rows are all as bad a choice for the basis
REWEIGHTING_FLOORS, LENGTHENING = (0.08, 0.04, 0.02), 2.2


class Vertex(NamedTuple):
    coef: Array
    basis: Array  # the rows that are fitted exactly
    slopes: Array  # of each row's loss; they sum to zero against every column


class SingularRowsError(ConvergenceError):
    def __init__(self) -> None:
        super().__init__("The rows do not determine the quantile fit. Look for terms that nearly repeat one another.")


def solve_vertex(
    X: Array, y: Array, tilt: Array, start: Array, warm: bool = False, basis: Array | None = None
) -> Vertex:
    """`warm` says that `start` solves a neighbouring problem. Its `basis`, if given, saves sorting out ties again."""
    if not X.shape[1]:
        return Vertex(start, np.zeros(0, int), np.sign(y) + tilt)
    r = y - X @ start
    size = typical_residual(r, y)
    if warm and np.count_nonzero(np.abs(r) > ON_FIT * size) < len(r) / 4:
        size *= TIED_MAGNIFIER  # most rows lie on the fit, so a jitter must stand well clear of the rounding in y
    pull = tilt @ X
    if not warm:
        is_large = X.size > INTERIOR_POINT_CELLS
        r = interior_point(X, r, tilt, size).residuals if is_large else _reweight(X, r, pull, size)
    basis = _nearest_basis(X, r, size) if basis is None else basis.copy()
    # Tied residuals would stall the pivots. A basis that is optimal for jittered responses is optimal for the true
    # ones as long as no residual changes sign; else the jitter is made smaller.
    jitter = _JITTER[: len(y)] if len(y) <= len(_JITTER) else np.random.default_rng(0).uniform(-1, 1, len(y))
    for amount in JITTERS:
        slopes = _simplex(X, r + (amount * size) * jitter, pull, basis)
        basis.sort()
        coef = lapack.dgesv(X[basis], y[basis])[2]
        r = y - X @ coef
        if (np.abs(r) - slopes * r).max() <= OPTIMAL * size:
            break
    return Vertex(coef, basis, slopes + tilt)


def typical_residual(r: Array, y: Array) -> float:
    """The size of a residual, never so small that rounding in y would swamp a jitter."""
    sizes = np.abs(r) + LEAST_RESIDUAL * np.abs(y)
    sizes = sizes[sizes > 0]
    if not len(sizes):
        return 1.0
    sizes.partition(3 * len(sizes) // 4)
    return float(sizes[3 * len(sizes) // 4])


def _reweight(X: Array, r: Array, pull: Array, size: float) -> Array:
    """A few lengthened steps of reweighted least squares, which cost less than the pivots that they save."""
    for floor in REWEIGHTING_FLOORS:
        weighted = X.T / (np.abs(r) + floor * size)
        step = solve_positive(weighted.dot(X), weighted.dot(r) + pull)
        if step is None:
            break
        r = r - X.dot(LENGTHENING * step)
    return r


def _nearest_basis(X: Array, r: Array, size: float) -> Array:
    """Independent rows with small residuals: pivoting picks them once each row is divided by its residual."""
    count, width = X.shape
    if count < width:
        raise SingularRowsError
    scaled = X / (np.minimum(np.abs(r), FAR_OUT * size) + ON_FIT * size)[:, None]
    _, swaps, singular = lapack.dgetrf(scaled, overwrite_a=True)
    if singular:
        raise SingularRowsError
    order: dict[int, int] = {}
    for index, other in enumerate(swaps.tolist()):
        order[index], order[other] = order.get(other, other), order.get(index, index)
    return np.array([order[index] for index in range(width)])


def _simplex(X: Array, y: Array, pull: Array, basis: Array) -> Array:
    """Pivot `basis`, in place, to optimality, passing every corner that still descends (Barrodale and Roberts 1973).

    The tableau's last row is the linear term. It and the basic rows hold an infinite residual, so they never block.
    """
    count, width = X.shape
    tableau, r = np.empty((count + 1, width), order="F"), np.empty(count + 1)
    tolerance = SLOPE_TOLERANCE + SUM_ROUNDING * count
    for rebuilt in range(200):
        factors, swaps, singular = lapack.dgetrf(X[basis])
        if singular:
            raise SingularRowsError
        inverse = lapack.dgetri(factors, swaps)[0]
        np.matmul(inverse.T, X.T, out=tableau.T[:, :count])
        tableau[count] = pull @ inverse
        if rebuilt:  # a basic row far smaller than the others, as from a tiny lambda, magnifies the slopes' rounding
            tolerance = max(tolerance, ENTRY_ROUNDING * np.abs(tableau).sum(axis=0).max())
        slack = tolerance + SUM_ROUNDING * np.abs(tableau[count]).max()
        np.subtract(y, tableau[:count] @ y[basis], out=r[:count])
        r[basis] = r[count] = np.inf
        for _ in range(100 + 2 * width):  # then the tableau is rebuilt, before rounding builds up
            if np.count_nonzero(r) <= count:  # a jitter can be lost in rounding
                r[r == 0] = TINY_ROOT
            signs = np.sign(r)
            slopes = signs.dot(tableau)
            slopes -= 1  # cancels each basic row's own entry
            j = np.abs(slopes).argmax()
            slope = slopes.item(j)
            if abs(slope) <= 1 + slack:
                signs[basis] = -slopes
                return signs[:count]
            edge = tableau[:, j] * (-1.0 if slope > 0 else 1.0)  # how the residuals move
            rates = edge / r
            order = rates.argsort()
            passed = np.add.accumulate(np.abs(edge).take(order)).searchsorted((abs(slope) - 1) / 2)
            i = order.item(min(passed, count))
            rate, leaving = rates.item(i), basis.item(j)
            if not rate < 0:
                raise SingularRowsError
            r = daxpy(edge, r, a=-1 / rate)
            r[leaving], r[i], basis[j] = -edge.item(leaving) / rate, np.inf, i
            row = tableau[i].copy()
            row[j] -= 1
            dger(-1 / edge.item(i), edge, row, a=tableau, overwrite_a=True)
    raise ConvergenceError("The quantile fit did not reach an optimal vertex.")
