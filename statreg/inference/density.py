"""The density of the errors at the fitted quantile, which is the curvature that the check loss lacks."""

import math

import numpy as np
from scipy.special import ndtri

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.design import residuals_of
from statreg.inference.statistics import Statistics
from statreg.linalg import Array
from statreg.losses.location import rounding_floor
from statreg.solvers.quantile import solve_quantile

ROOT_TWO_PI = math.sqrt(2 * math.pi)


def _hall_sheather(tau: float, nobs: float, inside: bool = True) -> float:
    z = float(ndtri(tau))
    width = (1.5 * float(ndtri(0.975)) ** 2 * math.exp(-z * z) / (2 * math.pi) / (2 * z * z + 1) / nobs) ** (1 / 3)
    while inside and not width < tau < 1 - width:
        width /= 2
    return width


def density_df(kind: str, tau: float, nobs: float) -> float:
    """The degrees of freedom of a density taken from a few order statistics, whose noise a t interval must allow for.

    A spacing over m of them has a relative variance of 1 / m, as a standard deviation has on m / 2.
    """
    spanned = {"iid": 1, "nid": 2}.get(kind, math.inf) * nobs * _hall_sheather(tau, nobs, inside=kind != "iid")
    return max(spanned / 2, 1.0)


def kernel_hessian(fit: Statistics, tau: float) -> Array | None:
    """Powell's estimate with a Gaussian kernel. None if the middle half of the residuals are tied."""
    design, working, n = fit.solution.design, fit.solution.working, fit.nobs
    low, high = fit.fitted.quantiles(residuals_of, [0.25, 0.75])

    def moments(block: Block) -> tuple[float, float]:
        r = residuals_of(block)
        return block.total(r), block.total(r * r)

    total, squares = fit.fitted.reduce(moments)
    spread = min(math.sqrt(max(squares - total * total / n, 0) / (n - 1)), (high - low) / 1.34)
    if spread <= 1e-10 * math.sqrt(squares / n) and spread <= 10 * rounding_floor(design):
        return None
    width = _hall_sheather(tau, n)
    bandwidth = float(ndtri(tau + width) - ndtri(tau - width)) * spread

    def weights(block: Block) -> Array:
        u = np.minimum(np.abs(block.residuals(block.eta(working))) / bandwidth, 30)
        return times(np.exp(-0.5 * u * u), block.mass)

    return design.gram(weights) / (bandwidth * ROOT_TWO_PI)


def iid_hessian(fit: Statistics, tau: float) -> Array | None:
    """One density for all rows, from the slope of the sorted residuals nearest zero."""
    n, width, floor = fit.nobs, fit.solution.design.width, 10 * rounding_floor(fit.solution.design)
    zeros = int(fit.fitted.total(lambda block, eta: np.abs(block.residuals(eta)) <= floor))
    count = min(max(width + 1, math.ceil(n * _hall_sheather(tau, n, inside=False))) + 1, int(n) - zeros)
    if count < 2:
        return None
    reach = fit.fitted.quantiles(lambda block: np.abs(residuals_of(block)), [min((zeros + count) / (n - 1), 1)])[0]
    near = fit.fitted.gather(
        lambda block: (np.abs(residuals_of(block)) > floor) & (np.abs(residuals_of(block)) <= reach)
    )
    r = residuals_of(near) if near.freq is None else np.repeat(residuals_of(near), near.freq.astype(int))
    ordered = np.sort(r[np.argsort(np.abs(r), kind="stable")[:count]])
    line = Design.of(Block(np.vander(np.linspace(-1, 1, len(ordered)), 2, increasing=True), ordered), True)
    slope = solve_quantile(line, 0.5, np.zeros(2), line.gram())[1] * 2 / (len(ordered) - 1) * (n - width)
    return fit.gram / slope if slope > floor * n else None


def nid_hessian(fit: Statistics, tau: float) -> Array | None:
    """Hendricks and Koenker's: a density for each row, from the fits at two neighbouring quantiles."""
    design, width = fit.solution.design, _hall_sheather(tau, fit.nobs)
    upper, lower = (solve_quantile(design, tau + side, fit.solution.working, fit.gram) for side in (width, -width))
    floor = 1e4 * rounding_floor(design)

    def weights(block: Block) -> Array:
        rise = times(block.X @ (upper - lower), block.root_weights)
        return times((rise > floor) * 2 * width / np.maximum(rise, floor), block.mass)

    hessian = design.gram(weights)
    return hessian if np.linalg.matrix_rank(fit.gram_inverse @ hessian) == len(hessian) else None
