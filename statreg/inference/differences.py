"""The slopes of a design's columns in one variable, by differences that steps, corners and roots do not mislead."""

from collections.abc import Callable

import numpy as np

from statreg.linalg import Array

# The columns of some rows with the variable moved by about so much, and the move that its dtype could make.
Moved = Callable[[Array | slice, Array], tuple[Array, Array]]
STEP = 1e-5  # of the value or its spread
SMOOTH = 1e-3  # the relative difference between the slopes on the two sides, up to which their mean is trusted
SHRINKINGS, SHRINK_BY = 8, 30
SETTLED = 1e-4  # the relative change in a slope, over one shrinking of its step, that counts as none
NEGLIGIBLE = 1e-3  # a share of the variable's spread, or of a slope's first value
NEGLIGIBLE_SLOPE = 1e-6  # a share of the other rows' mean slope


def column_slopes(moved: Moved, x: Array, spread: float) -> Array:
    """A row of slopes for each value of `x`; infinite where a column has none, as a root at zero."""
    least = 0 if np.nanmin(x) > 0 else NEGLIGIBLE * spread  # the step shrinks with x, so that a logarithm stays defined
    step = STEP * np.clip(np.abs(np.nan_to_num(x, nan=spread)), least, spread)
    (above, up), (here, middle), (below, down) = (moved(slice(None), side * step) for side in (1, 0, -1))
    rise, fall = (above - here) / (up - middle)[:, None], (below - here) / (down - middle)[:, None]
    slopes = (rise + fall) / 2
    doubtful = ~(np.abs(rise - fall) <= SMOOTH * np.abs(slopes)) | ((x == 0)[:, None] & (slopes != 0))
    slopes[np.isnan(x)] = doubtful[np.isnan(x)] = 0
    rows = np.flatnonzero(doubtful.any(axis=1))
    if len(rows):
        typical = np.abs(np.where(doubtful, 0, slopes)).mean(axis=0)
        sides = np.array([_one_sided(moved, rows, side * step[rows], typical) for side in (1, -1)])
        defined = (~np.isnan(sides)).sum(axis=0)
        limits = np.where(np.isinf(sides).any(axis=0) | (defined == 0), np.inf, np.nansum(sides, axis=0) / defined)
        slopes[rows] = np.where(doubtful[rows], limits, slopes[rows])
    return slopes


def _one_sided(moved: Moved, rows: Array, step: Array, typical: Array) -> Array:
    """The limit of the slope just beside each row, which passes over any jump at the row itself.

    It is NaN where the column has no value on that side, and infinite where the slopes never settle.
    """
    limits = np.full((len(rows), len(typical)), np.nan)
    settled, waiting, earlier = np.zeros(limits.shape, bool), np.arange(len(rows)), limits.copy()
    floor = np.tile(np.where(typical > 0, NEGLIGIBLE_SLOPE * typical, np.nan), (len(rows), 1))
    for _ in range(SHRINKINGS):
        (near, first), (far, second) = (moved(rows[waiting], times * step[waiting]) for times in (1, 2))
        slopes = (far - near) / (second - first)[:, None]
        # With no other row to go by, a slope that dies away from its first value is zero.
        floor[waiting] = np.where(np.isnan(floor[waiting]), NEGLIGIBLE * np.abs(slopes), floor[waiting])
        agree = np.abs(slopes - earlier[waiting]) <= SETTLED * np.abs(slopes) + floor[waiting]
        unsettled = np.where(np.isnan(slopes), limits[waiting], np.inf)
        limits[waiting] = np.where(settled[waiting], limits[waiting], np.where(agree, slopes, unsettled))
        settled[waiting] |= agree
        earlier[waiting], waiting, step = slopes, waiting[~settled[waiting].all(axis=1)], step / SHRINK_BY
        if not len(waiting):
            break
    return limits
