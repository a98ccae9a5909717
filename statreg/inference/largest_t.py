"""The distribution of the largest of several correlated |t| statistics, for Tukey's and Dunnett's comparisons.

For a known variance the tail is an integral in one dimension, which is tabulated. The variance's own distribution is
then integrated over by the trapezoid rule, in its logarithm. Small p-values keep their relative accuracy.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import gammaln, log_ndtr, ndtr, stdtrit

from statreg.linalg import Array
from statreg.tolerances import TINY

TABULATED = np.linspace(0, 10, 161)  # beyond it, the tail is a fixed multiple of one statistic's
NODES = np.linspace(0, 1, 200)
KNOWN_VARIANCE = 1e10  # df that stand in for infinity
MOST_LOADING = 0.998


class LargestT:
    def __init__(self, tails: Array) -> None:
        """From the chance that the largest |z| exceeds each of `TABULATED`."""
        from scipy.interpolate import CubicSpline

        self._log_multiple = CubicSpline(TABULATED, np.log(tails) - log_ndtr(-TABULATED))

    def tail(self, statistics: Array, df: Array) -> Array:
        """The chance that the largest |t| exceeds each statistic."""
        t, df = np.abs(statistics)[:, None], np.minimum(df, KNOWN_VARIANCE)[:, None]
        width, peak = 1 / np.sqrt(2 * df), -np.log1p(t * t / df) / 2  # of the integrand, in the log of s / sigma
        low, high = peak - 7 * width - 20 / df, np.minimum(peak + 2, 0) + np.minimum(7 * width, 2)
        u = low + (high - low) * NODES
        # The density of u, with the part of log gamma that Stirling's series does not cancel.
        log_density = df * (u - np.expm1(2 * u) / 2) - np.log(width) - _stirling_error(df / 2)
        z = t * np.exp(u)
        terms = np.exp(log_density + self._log_multiple(np.minimum(z, TABULATED[-1])) + log_ndtr(-z))
        return np.minimum(terms.sum(axis=1) * (high - low)[:, 0] * NODES[1] / math.sqrt(2 * math.pi), 1)

    def critical_values(self, alpha: float, df: Array) -> Array:
        """A t statistic's own level changes slowly with the joint one, so their ratio is iterated."""
        distinct, which = np.unique(np.minimum(df, KNOWN_VARIANCE), return_inverse=True)
        levels, miss = np.full(len(distinct), math.log(alpha / 2)), np.zeros(len(distinct))
        step = np.zeros(len(distinct))
        for _ in range(30):  # secants, on the logarithms of the two levels
            values = -stdtrit(distinct, np.exp(levels))
            earlier, miss = miss, np.log(self.tail(values, distinct) / alpha)
            if np.abs(miss).max(initial=0) < 1e-9:
                break
            slopes = np.clip((miss - earlier) / np.where(step == 0, np.inf, step), 0.05, 1.5)
            step = -miss / np.where(step == 0, 1, slopes)
            levels = np.minimum(levels + step, math.log(alpha / 2))
        return values[which]


def _stirling_error(x: Array) -> Array:
    exact = gammaln(x) - (x - 0.5) * np.log(x) + x - math.log(2 * math.pi) / 2
    return np.where(x > 1000, 1 / (12 * x), exact)


@lru_cache(maxsize=32)
def all_pairs(count: int) -> LargestT:
    """Tukey's studentised range over root two, for the differences among `count` means."""
    z, step = np.linspace(-8, 15, 231, retstep=True)  # the largest of the means
    below, far_below = ndtr(z), ndtr(z - math.sqrt(2) * TABULATED[:, None])
    with np.errstate(divide="ignore"):
        some_far = -np.expm1((count - 1) * np.log1p(-far_below / below))
    return LargestT(some_far @ (count * below ** (count - 1) * np.exp(-z * z / 2)) * step / math.sqrt(2 * math.pi))


def against_one(correlation: Array) -> LargestT:
    """Dunnett's. The statistics are taken to share one normal factor, which is exact in a one-way layout (Hsu 1992)."""
    loadings, counts = np.unique(_loadings(correlation).round(10), return_counts=True)
    spreads = np.sqrt(1 - loadings * loadings)
    step = min(spreads.min() / 2, 0.2)
    z, limits = np.arange(step / 2, 16, step), TABULATED[:, None]
    log_inside = np.zeros((len(TABULATED), len(z)))
    for loading, spread, count in zip(loadings, spreads, counts):
        outside = ndtr((loading * z - limits) / spread) + ndtr(-(loading * z + limits) / spread)
        log_inside += count * np.log1p(-np.minimum(outside, 1 - 1e-16))
    return LargestT(-np.expm1(log_inside) @ np.exp(-z * z / 2) * 2 * step / math.sqrt(2 * math.pi))


def _loadings(correlation: Array) -> Array:
    """Whose products are nearest to the correlations' sizes, by least squares."""
    sizes = np.abs(correlation) * (1 - np.eye(len(correlation)))
    loadings = np.sqrt(sizes.sum(axis=1) / max(len(sizes) - 1, 1))
    for _ in range(500):
        others = np.maximum(loadings @ loadings - loadings * loadings, 0)
        step = (np.minimum(sizes @ loadings / (others + TINY), MOST_LOADING) - loadings) / 2
        loadings = loadings + step
        if np.abs(step).max() < 1e-8:
            break
    return loadings
