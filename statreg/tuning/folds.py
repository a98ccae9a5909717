"""Seeded folds. They depend only on the rows' order and labels, so partitioning the data does not change them."""

import numpy as np
import pandas as pd

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.errors import StatregError
from statreg.linalg import Array

DEFAULT_FOLDS = 10
DEALT_UP_TO = 2**20  # observations; more are hashed to their folds, which then balance by chance


def assign_folds(design: Design, count: int | None, seed: int, stratify: bool, clustered: bool) -> tuple[Design, int]:
    """The design with a fold for each row, and the number of folds. The first clustering is kept whole."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    if not clustered:
        count = _checked(count, max(round(design.totals.nobs), design.totals.rows), "rows")
        return _by_row(design, count, salt, stratify), count
    labels, events = design.reduce(lambda block: _cluster_events(block, stratify), _merge_clusters)
    count = _checked(count, len(labels), "clusters")
    folds = np.argsort(np.lexsort((pd.util.hash_array(labels ^ salt), events))) % count

    def by_cluster(block: Block) -> Block:
        return block.replace(folds=folds[np.searchsorted(labels, np.asarray(block.clusters)[:, 0])])

    return design.changed(by_cluster), count


def _by_row(design: Design, count: int, salt: np.uint64, stratify: bool) -> Design:
    """A row with a frequency stands for that many observations, which go to their folds one by one."""

    def strata(block: Block) -> Array:
        return _events(block, stratify)

    sizes = np.array(design.parts.reduce(lambda block: [np.bincount(strata(block), block.copies, 2)]), int)
    first, second = sizes.sum(axis=0)
    starts, dealt = np.cumsum(sizes, axis=0) - sizes + [0, first], None
    if first + second <= DEALT_UP_TO:
        rng = np.random.default_rng(salt)
        dealt = np.append(rng.permutation(first), first + rng.permutation(second)) % count

    def folds_of(stratum: Array, part: int) -> Array:
        start = starts[part if len(starts) > 1 else 0]
        indices = np.where(stratum, start[1] + np.cumsum(stratum), start[0] + np.cumsum(~stratum)) - 1
        return dealt[indices] if dealt is not None else pd.util.hash_array(indices.astype(np.uint64) ^ salt) % count

    def assign(block: Block) -> Block:
        if (copies := block.copies) is None:
            return block.replace(folds=folds_of(strata(block), block.part).astype(np.int32))
        freq = copies.astype(int)
        if dealt is None:
            shares = np.random.default_rng([int(salt), block.part]).multinomial(freq, np.full(count, 1 / count)).ravel()
        else:
            rows = np.repeat(np.arange(len(block)), freq)
            shares = np.bincount(rows * count + folds_of(strata(block)[rows], block.part))
        rows, folds = np.divmod(np.flatnonzero(shares), count)
        block = block.take(rows)
        return block.replace(freq=times(shares[shares > 0] * 1.0, block.sampling), folds=folds)

    folded = design.changed(assign)
    return folded if design.totals.rows == design.totals.nobs else folded.recounted()


def _events(block: Block, stratify: bool) -> Array:
    """The rows that are dealt to the folds apart from the others."""
    return block.y > 0.5 if stratify else np.zeros(len(block), bool)


def _checked(count: int | None, available: int, noun: str) -> int:
    if available < (count or 2):
        raise StatregError(f"folds={count or DEFAULT_FOLDS} needs at least as many {noun}, and there are {available}.")
    return count or min(DEFAULT_FOLDS, available)


def _cluster_events(block: Block, stratify: bool) -> tuple[Array, Array]:
    return _merge_clusters([(np.asarray(block.clusters)[:, 0], _events(block, stratify))])


def _merge_clusters(pieces: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    labels, events = map(np.concatenate, zip(*pieces))
    distinct, which = np.unique(labels, return_inverse=True)
    return distinct, np.bincount(which, events)
