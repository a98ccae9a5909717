"""Seeded folds. They depend only on the rows' order and labels, so partitioning the data does not change them."""

import numpy as np
import pandas as pd

from statreg.design import Block, Design
from statreg.errors import StatregError
from statreg.linalg import Array

DEFAULT_FOLDS = 10


def assign_folds(design: Design, count: int | None, seed: int, stratify: bool, clustered: bool) -> tuple[Design, int]:
    """The design with a fold for each row, and the number of folds. The first clustering is kept whole."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    if clustered:
        labels, events = design.reduce(lambda block: _cluster_events(block, stratify), _merge_clusters)
        count = _checked(count, len(labels), "clusters")
        places = np.argsort(np.lexsort((pd.util.hash_array(labels ^ salt), events)))

        def by_cluster(block: Block) -> Block:
            return block.replace(folds=places[np.searchsorted(labels, np.asarray(block.clusters)[:, 0])] % count)

        return design.changed(by_cluster), count
    folds = _checked(count, design.totals.rows, "rows")

    def strata(block: Block) -> Array:
        return block.y > 0.5 if stratify else np.zeros(len(block), bool)

    sizes = np.array(design.parts.reduce(lambda block: [np.bincount(strata(block), minlength=2)]))
    starts = np.cumsum(sizes, axis=0) - sizes + [0, sizes[:, 0].sum()]

    def by_row(block: Block) -> Block:
        second = strata(block)
        first = starts[block.part if len(starts) > 1 else 0]
        places = np.where(second, first[1] + np.cumsum(second), first[0] + np.cumsum(~second)) - 1
        # Each run of `folds` places is dealt out in its own random order.
        runs, which = np.unique(places // folds, return_inverse=True)
        keys = pd.util.hash_array((runs[:, None] * folds + np.arange(folds)).astype(np.uint64).ravel() ^ salt)
        return block.replace(folds=keys.reshape(-1, folds).argsort(axis=1)[which, places % folds].astype(np.int32))

    return design.changed(by_row), folds


def _checked(count: int | None, available: int, noun: str) -> int:
    if available < (count or 2):
        raise StatregError(f"folds={count or DEFAULT_FOLDS} needs at least as many {noun}, and there are {available}.")
    return count or min(DEFAULT_FOLDS, available)


def _cluster_events(block: Block, stratify: bool) -> tuple[Array, Array]:
    return _merge_clusters([(np.asarray(block.clusters)[:, 0], (block.y > 0.5) * stratify)])


def _merge_clusters(pieces: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    labels, events = map(np.concatenate, zip(*pieces))
    distinct, which = np.unique(labels, return_inverse=True)
    return distinct, np.bincount(which, events)
