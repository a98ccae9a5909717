"""Exact fits at many quantiles, each started from its neighbours' (Chernozhukov, Fernandez-Val and Melly 2022).

A few Newton steps on the check loss bring such a start within some dozens of rows of the solution, so the band that
enters the linear programme is far thinner than a lone fit's. Any fit that it does not settle is solved on its own.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy.special import ndtri

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import gram, take_rows
from statreg.linalg import Array, invert_positive, invert_symmetric
from statreg.solvers.quantile import BandSearch, band_sides, fit_errors, loss_weights, solve_quantile
from statreg.solvers.vertex import SingularRowsError

FROM_ROWS, ROWS_PER_COLUMN = 4000, 200  # on fewer, a band saves nothing
MOST_STEPS = 6
THIN = 16  # a quantile is found among every so many rows


def solve_quantiles(design: Design, taus: Sequence[float], start: Array, products: Array) -> list[Array]:
    """The coefficients for each of `taus`. `products` is the design's Gram matrix."""
    if not design.in_memory or not design.width or design.totals.rows < max(FROM_ROWS, ROWS_PER_COLUMN * design.width):
        return [solve_quantile(design, tau, start, products) for tau in taus]
    inverse = invert_symmetric(products)
    errors = fit_errors(design.block, inverse)
    found: dict[float, Array] = {}
    for tau in sorted(set(taus), key=lambda tau: abs(tau - 0.5)):
        coef = None
        if len(found) > 1:
            with suppress(SingularRowsError):
                coef = _from_nearby(BandSearch(design, tau, inverse, None), errors, _extrapolated(found, tau))
        found[tau] = solve_quantile(design, tau, start, products) if coef is None else coef
    return [found[tau] for tau in taus]


def _extrapolated(found: dict[float, Array], tau: float) -> Array:
    """From the two nearest fits, along the normal's quantiles."""
    near, far = sorted(found, key=lambda known: abs(known - tau))[:2]
    return found[near] + (found[near] - found[far]) * (ndtri(tau) - ndtri(near)) / (ndtri(near) - ndtri(far))


def _reach(distances: Array, rows: float) -> float:
    """The distance within which about so many rows lie."""
    sizes = np.abs(distances[:: THIN if rows > 64 * THIN else 1])
    place = min(int(rows * len(sizes) / len(distances)), len(sizes) - 1)
    sizes.partition(place)
    return float(sizes[place])


def _from_nearby(search: BandSearch, errors: Array, coef: Array) -> Array | None:
    """`errors` are as `fit_errors` gives. None if the start was too poor."""
    block, width = search.design.block, search.design.width
    weights, target, band = loss_weights(block), block.target, 16 * width + 40
    residuals = target - block.X @ coef
    curvature = _inverse_curvature(block, residuals / errors, errors, search.tau)
    if curvature is None:
        return None
    for _ in range(MOST_STEPS):
        below = residuals < 0
        coef = coef + curvature @ (times(search.tau - below, weights) @ block.X)
        residuals = target - block.X @ coef
        crossed = np.count_nonzero(below != (residuals < 0))
        if crossed < band / 2:
            break
    else:
        return None
    distances = residuals / errors
    sides = band_sides(distances, _reach(distances, band))
    if np.count_nonzero(sides == 0) > 2 * band:  # ties, which a lone fit's wider band copes with
        return None
    coef, is_exact = search.settle(search.design.changed(lambda rows: rows.replace(sides=sides)), coef, 4 * band)
    return coef if is_exact else None


def _inverse_curvature(block: Block, distances: Array, errors: Array, tau: float) -> Array | None:
    """Of the expected loss, from the rows near the fit."""
    rows, width = block.X.shape
    reach = _reach(distances, min(4 * math.sqrt(rows * width), rows * min(tau, 1 - tau)))
    near = np.flatnonzero(np.abs(distances) <= reach)
    weights = loss_weights(block)
    densities = times(1 / errors[near], None if weights is None else weights[near])
    inverse = invert_positive(gram(take_rows(block.X, near), densities))
    return None if inverse is None else 2 * reach * inverse
