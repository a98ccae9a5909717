"""Quantile regression with absorbed effects, by the interior-point method with the effects eliminated in each step.

Once it is near, only a band of rows round the fit takes part. The rows that end all but on the fit are put
exactly on it, and with few enough levels, simplex steps finish at the vertex that the dummies would give.
"""

from contextlib import suppress

import numpy as np

from statreg.design.levels import Indicators, LevelSystem
from statreg.design.levels.indicators import largest_first, spans
from statreg.design.matrix import AbsorbedMatrix, as_dense, gram, stack_rows, take_rows
from statreg.errors import ConvergenceError
from statreg.linalg import Array
from statreg.solvers.interior_point import DUALITY_GAP, interior_point
from statreg.solvers.vertex import ON_FIT, SingularRowsError, solve_vertex, typical_residual

ROUGH_GAP = 0.02  # as a share of a typical residual, as are the next two
NEAR_ENOUGH, ON_THE_WAY = 1e-5, 1e-6
MOST_VERTEX_COLUMNS = 700
VERTEX_ROWS = 4  # for each column, at first
OFF_FIT_WEIGHT = 1e-9
WORSE = 1 + 1e-10


def solve_absorbed_rows(X: AbsorbedMatrix, y: Array, tilt: Array, start: Array, l1: Array | None) -> Array:
    """Minimise the sum of |r| + tilt * r, plus twice the sum of l1 * |slope|."""
    count, penalised = len(y), np.zeros(0, int) if l1 is None else np.flatnonzero(l1)
    if l1 is not None and len(penalised):  # a row for each, with no part in the effects
        nothing = np.zeros(len(penalised))
        levels = Indicators((nothing.astype(int),) * len(X.levels.sizes), X.levels.sizes, nothing)
        rows = [AbsorbedMatrix(as_dense(X.inner), X.levels), AbsorbedMatrix(2 * np.diag(l1)[penalised], levels)]
        X, y, tilt = stack_rows(rows), np.append(y, nothing), np.append(tilt, nothing)
    system, size = LevelSystem(X.levels.gram(None)), typical_residual(y - X @ start, y)
    free = np.flatnonzero(np.append(np.ones(X.shape[1], bool), system.free))
    # A row's fit varies less where its levels have more rows.
    rarities = np.divide(1, system.diagonal, out=np.zeros(len(system.free)), where=system.diagonal > 0)
    spreads = np.abs(X.levels @ rarities)
    spreads[count:] = np.inf
    coef = _interior(X, y, tilt, start, size, np.sqrt(spreads), len(free))
    coef = _polished(X, y, tilt, coef, size)
    if len(free) <= MOST_VERTEX_COLUMNS:
        coef = _vertex(X, y, tilt, coef, free, spreads)
    coef[penalised[np.abs(y - X @ coef)[count:] <= ON_FIT * size]] = 0
    return coef


def _band(distances: Array, size: int) -> Array:
    """Which rows are among the nearest."""
    return distances <= np.partition(distances, size)[size] if size < len(distances) else np.ones(len(distances), bool)


def _interior(X: AbsorbedMatrix, y: Array, tilt: Array, coef: Array, size: float, errors: Array, width: int) -> Array:
    band = int(2 * np.sqrt(len(y) * width)) + 8 * width
    if 3 * band < len(y):
        coef = coef + interior_point(X, y - X @ coef, tilt, size, ROUGH_GAP).change
        r = y - X @ coef
        while 2 * band < len(y):
            inside = _band(np.abs(r) / errors, band)
            rows, pull = np.flatnonzero(inside), ((np.sign(r) + tilt) * ~inside) @ X
            found = interior_point(take_rows(X, rows), r[rows], tilt[rows], size, pull=pull)
            if found.gap < NEAR_ENOUGH and (inside | (r * (r - X @ found.change) >= 0)).all():
                return coef + found.change
            band *= 2
    found = interior_point(X, y - X @ coef, tilt, size, DUALITY_GAP)
    if not found.gap < NEAR_ENOUGH:
        raise ConvergenceError("The quantile fit did not converge. Look for terms that the effects nearly explain.")
    return coef + found.change


def _vertex(X: AbsorbedMatrix, y: Array, tilt: Array, coef: Array, free: Array, spreads: Array) -> Array:
    """The rows far from the fit are summed into one on each side."""
    r, size = y - X @ coef, VERTEX_ROWS * len(free)
    while True:
        inside = _band(np.abs(r) / spreads, size)
        sides, rows = np.array([r > 0, r < 0]) * ~inside * 1.0, np.flatnonzero(inside)
        dense = np.asfortranarray(np.vstack([as_dense(take_rows(X, rows)), sides @ X])[:, free])
        with suppress(*([] if inside.all() else [SingularRowsError])):
            found, responses = np.zeros(len(coef)), np.append(y[rows], sides @ y)
            found[free] = solve_vertex(dense, responses, np.append(tilt[rows], [tilt[0]] * 2), coef[free], True).coef
            if (inside | (r * (y - X @ found) >= 0)).all():
                return found
        size *= 4


def _polished(X: AbsorbedMatrix, y: Array, tilt: Array, coef: Array, size: float) -> Array:
    def loss(trial: Array) -> float:
        r = y - X @ trial
        return np.abs(r).sum() + tilt @ r

    near, trial = np.abs(y - X @ coef) < ON_THE_WAY * size, coef
    inverse = gram(X, np.where(near, 1, OFF_FIT_WEIGHT)).eliminated
    for _ in range(2):
        trial = trial + inverse @ (((y - X @ trial) * near) @ X)
    return _lowest(X, y, tilt[0], trial if loss(trial) <= WORSE * loss(coef) else coef)


def _lowest(X: AbsorbedMatrix, y: Array, tilt: float, coef: Array) -> Array:
    """The largest factor's effects as the lowest quantiles of their own residuals, where a range would do as well."""
    k = largest_first(X.levels.sizes)[0]
    scales = np.ones(len(y)) if X.levels.scales is None else X.levels.scales
    rows = np.flatnonzero(scales)
    codes, r = X.levels.codes[k][rows], (y - X @ coef)[rows] / scales[rows]
    order = np.lexsort((r, codes))
    totals = np.bincount(codes, scales[rows], X.levels.sizes[k])
    share = (1 + tilt) / 2 * (1 - 1e-9)  # lest rounding in the running sum decide a tie
    present = np.flatnonzero(totals)
    places = np.searchsorted(np.cumsum(scales[rows][order]), (np.cumsum(totals) - (1 - share) * totals)[present])
    coef[X.shape[1] + spans(X.levels.sizes)[k].start + present] += r[order[places]]
    return coef
