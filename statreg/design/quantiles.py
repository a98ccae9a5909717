"""Exact quantiles of values with counts, in memory or over partitions."""

from collections.abc import Sequence

import numpy as np

from statreg.design.parts import Parts, Whole
from statreg.linalg import Array

Counted = tuple[Array, Array | None]
SKETCH_SIZE = 4096


def quantiles(parts: Parts[Counted], probabilities: Sequence[float] | Array) -> Array:
    """Quantiles by linear interpolation, numpy's and R's default, as if each value were repeated by its count."""
    if isinstance(parts, Whole) and parts.value[1] is None:
        return np.array([_quantile(parts.value[0], probability) for probability in probabilities])
    if isinstance(parts, Whole):
        values, reached = _accumulate(parts.value)
        return np.array([_interpolate(values, reached, p * (reached[-1] - 1)) for p in probabilities])
    return _partitioned(parts, np.asarray(probabilities))


def _quantile(values: Array, probability: float) -> float:
    rank, share = divmod(probability * (len(values) - 1), 1)
    ordered = values.copy()
    ordered.partition(int(rank))
    low = ordered[int(rank)]
    return low + share * (ordered[int(rank) + 1 :].min() - low) if share else low


def _accumulate(counted: Counted) -> tuple[Array, Array]:
    """The values in order, and the count reached at each."""
    values, counts = counted
    if counts is None:
        return np.sort(values), np.arange(1.0, len(values) + 1)
    order = np.argsort(values)
    return values[order], np.cumsum(counts[order])


def _interpolate(values: Array, reached: Array, rank: float) -> float:
    """The mean of the values that lie between `rank` and the next, which suits counts that are not whole too."""
    first, last = np.minimum(np.searchsorted(reached, [rank, rank + 1], side="right"), len(values) - 1)
    shares = np.diff(np.minimum(reached[first : last + 1] - rank, 1), prepend=0)
    spanned = values[first : last + 1][shares > 0]
    return values[first] + shares[shares > 0][1:] @ (spanned[1:] - values[first])


def _join(pieces: list[Counted]) -> tuple[Array, Array]:
    counts = [np.ones(len(values)) if count is None else count for values, count in pieces]
    return np.concatenate([values for values, _ in pieces]), np.concatenate(counts)


def _sketch(counted: Counted) -> list[Counted]:
    """Evenly spaced order statistics, each standing for the values since the last."""
    values, reached = _accumulate(counted)
    if not len(values):
        return []
    marks = np.unique(np.searchsorted(reached, np.linspace(0, reached[-1], SKETCH_SIZE + 1)))
    return [(values[marks], np.diff(reached[marks], prepend=0))]


def _partitioned(parts: Parts[Counted], probabilities: Array) -> Array:
    """One pass brackets each quantile; a second gathers the distinct values inside the brackets."""
    marks, reached = _accumulate(_join(parts.reduce(_sketch)))
    ranks, slack = probabilities * (reached[-1] - 1), 2 * reached[-1] / SKETCH_SIZE + 2
    lows = marks[np.maximum(np.searchsorted(reached, ranks - slack) - 1, 0)]
    highs = marks[np.minimum(np.searchsorted(reached, ranks + slack), len(marks) - 1)]

    def inside(counted: Counted) -> tuple[tuple[float, list[Counted]], ...]:
        values, counts = _join([counted])
        found = []
        for low, high in zip(lows, highs):
            band = (values >= low) & (values <= high)
            distinct, which = np.unique(values[band], return_inverse=True)
            pieces: list[Counted] = [(distinct, np.bincount(which, counts[band]))]
            found.append((counts[values < low].sum(), pieces))
        return tuple(found)

    bands = parts.reduce(inside)
    return np.array([_interpolate(*_accumulate(_join(band)), r - below) for r, (below, band) in zip(ranks, bands)])
