"""The middle of a sandwich covariance: the variance of the summed scores.

Each function takes a design whose blocks have a `score`, the multiple of its x that is each row's score.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.ndimage import convolve1d

from statreg.design import Block, Design
from statreg.design.block import cell_codes, times
from statreg.design.matrix import Matrix, as_dense, group_sums
from statreg.errors import StatregError
from statreg.limits import check_memory
from statreg.linalg import Array


def _multipliers(block: Block) -> Array:
    assert block.score is not None
    return block.score


def independent_meat(scores: Design) -> Array:
    return scores.gram(lambda block: times(_multipliers(block) ** 2, block.freq))


def sum_by_label(X: Matrix, labels: Array, weights: Array) -> tuple[Array, Array]:
    if len(labels) and (count := int(labels.max()) + 1) < len(labels) // 8:  # small numbers need no hashing
        which = labels.astype(np.intp)
        distinct = np.flatnonzero(np.bincount(which))
        return distinct.astype(labels.dtype), group_sums(X, which, count, weights)[distinct]
    which, distinct = pd.factorize(labels)
    check_memory(len(distinct), X.shape[1], "The clusters' scores", "Use fewer columns or larger clusters.")
    return distinct, group_sums(X, which, len(distinct), weights)


def merge_sums(pieces: list[list[tuple[Array, Array]]]) -> list[tuple[Array, Array]]:
    merged = []
    for way in zip(*pieces):
        labels, sums = map(np.concatenate, zip(*way))
        merged.append(sum_by_label(sums, labels, np.ones(len(labels))))
    return merged


def position_of(labels: Array) -> Callable[[Array], Array]:
    """Where each of some labels stands among these, or -1."""
    index = pd.Index(labels)
    index.get_indexer(labels[:1])  # this builds its hash table, which threads could not safely do at once
    return index.get_indexer


def cluster_labels(block: Block, grouping: int) -> Array:
    """Groupings 0 and 1 are the two ways of clustering, and 2 is their intersection."""
    ways = np.asarray(block.clusters).T
    return ways[grouping] if grouping < 2 else cell_codes(*ways)


def cluster_sums(scores: Design, groupings: Sequence[int]) -> list[tuple[Array, Array]]:
    """For each of these `groupings` of `cluster_labels`: the labels, and each cluster's summed scores."""

    def summarise(block: Block) -> list[tuple[Array, Array]]:
        weights = times(_multipliers(block), block.freq)
        return [sum_by_label(block.X, cluster_labels(block, grouping), weights) for grouping in groupings]

    sums = scores.reduce(summarise, merge_sums, rows=2**16)
    if min(len(labels) for labels, _ in sums) < 2:
        raise StatregError("cluster= has only one group in the rows used, and clustered errors need many.")
    return sums


def autocorrelated_meat(scores: Design, lags: int) -> Array:
    """Newey and West (1987), with the rows in the data's order. Each chunk passes on its first and last rows."""
    kernel = 1 - np.abs(np.arange(-lags, lags + 1)) / (lags + 1)

    def within(rows: Array) -> Array:
        return rows.T @ convolve1d(rows, kernel, axis=0, mode="constant") if len(rows) else rows.T @ rows

    def ends(rows: Array) -> tuple[Array, Array]:
        return rows[:lags].copy(), rows[max(len(rows) - lags, 0) :].copy()

    def summarise(block: Block) -> tuple[Array, Array, Array]:
        rows = as_dense(block.X) * _multipliers(block)[:, None]
        rows = rows if block.freq is None else np.repeat(rows, block.freq.astype(int), axis=0)
        return within(rows), *ends(rows)

    def join(pieces: list[tuple[Array, Array, Array]]) -> tuple[Array, Array, Array]:
        total, head, tail = pieces[0]
        for matrix, first, last in pieces[1:]:
            total = total + matrix + within(np.vstack([tail, first])) - within(tail) - within(first)
            head, tail = ends(np.vstack([head, first]))[0], ends(np.vstack([tail, last]))[1]
        return total, head, tail

    return scores.reduce(summarise, join)[0]
