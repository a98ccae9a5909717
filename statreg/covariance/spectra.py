"""The eigenvalues and eigenvectors of each cluster's block of the hat matrix.

With Z a cluster's weighted rows and M the inverse of the whole design's Z'Z, the block is Z M Z'. Any rows with the
same Gram matrix as Z have the same eigenvalues, so a cluster needs no more rows than it has columns in use (Niccodemi
and others 2020). Clusters of similar size are stacked, so that numpy loops over them.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from statreg.covariance.base import WorkingModel
from statreg.design import Block
from statreg.design.design import WHOLE_PARTS
from statreg.design.matrix import Matrix, SplitMatrix, as_dense, scale_rows, stack_rows, take_rows
from statreg.limits import check_memory
from statreg.linalg import Array, jittered_roots
from statreg.parallel import parallel_map
from statreg.tolerances import LEVERAGE_ONE, TINY_ROOT

STACK_CELLS = 2**18
CHUNK_ROWS = 2**16
DENSE_SHARE = 0.25  # of its entries, from which a matrix is better held whole
NO_LEVERAGE = 1e-11  # an eigenvalue below this is rounding


class Owned(NamedTuple):
    """Rows, and the number of the cluster that each belongs to."""

    owners: Array
    rows: Matrix

    def take(self, chosen: Array) -> "Owned":
        return Owned(self.owners[chosen], take_rows(self.rows, chosen))


class Spectra(NamedTuple):
    """A row r for each eigenvalue, which is r'Mr. A cluster's rows are adjacent, and have the Gram matrix Z'Z."""

    owners: Array
    rows: Matrix
    values: Array

    def take(self, chosen: Array) -> "Spectra":
        return Spectra(self.owners[chosen], take_rows(self.rows, chosen), self.values[chosen])

    def leverage_one(self, inverse: Array) -> Array:
        """A column, of unit length in `inverse`, for each part of the fit that one cluster determines."""
        return (take_rows(self.rows, np.flatnonzero(self.values > LEVERAGE_ONE)) @ inverse).T


class _Stack(NamedTuple):
    """Clusters padded with zeros to one shape. Of a sparse design, each has only the coded columns that it uses."""

    owners: Array
    rows: Array  # clusters x rows x columns, the dense columns first
    coded: Array | None = None  # clusters x the coded columns in use, as positions among the coded


def cluster_rows(model: WorkingModel, owners_of: Callable[[Block], Array], count: int) -> Owned:
    """Few rows for each of `count` clusters, adjacent, that have its Gram matrix.

    `owners_of` gives each row's cluster, or -1 for a row whose cluster is not wanted.
    """
    design, weights, _ = model

    def wanted(block: Block) -> Owned:
        owners = owners_of(block)
        if (owners < 0).any():
            owners, block = owners[owners >= 0], block.take(owners >= 0)
        mass = weights(block)
        return _shortened(Owned(owners, scale_rows(block.X, None if mass is None else np.sqrt(mass))))

    def joined(pieces: list[Owned]) -> Owned:
        return _shortened(_concatenated(pieces))

    # A chunk must hold many rows of each cluster for there to be anything to shorten.
    chunk = WHOLE_PARTS if design.is_coded is not None else max(CHUNK_ROWS, 8 * count * design.width)
    owners, rows = design.reduce(wanted, joined, rows=chunk)
    is_full = isinstance(rows, SplitMatrix) and rows.coded.nnz > DENSE_SHARE * rows.shape[0] * rows.shape[1]
    return Owned(owners, as_dense(rows) if is_full else rows)


def spectra_of(owned: Owned, inverse: Array) -> Spectra:
    if not len(owned.owners):
        return Spectra(*owned, np.zeros(0))
    stacks = list(_stacks(owned))
    pieces = parallel_map(lambda stack: _rotated(stack, owned.rows, inverse), stacks, stacks[0].rows.size)
    values = np.concatenate([values for _, values in pieces])
    return Spectra(*_concatenated([rotated for rotated, _ in pieces]), values)


def _concatenated(pieces: list[Owned]) -> Owned:
    if len(pieces) == 1:
        return pieces[0]
    return Owned(np.concatenate([piece.owners for piece in pieces]), stack_rows([piece.rows for piece in pieces]))


def _shortened(owned: Owned) -> Owned:
    """The same Gram matrix for each cluster, from no more rows than it has columns."""
    if not len(owned.owners):
        return owned
    pieces = []
    for stack in _stacks(owned):
        if stack.rows.shape[1] > stack.rows.shape[2]:
            stack = stack._replace(rows=jittered_roots(stack.rows.mT @ stack.rows))
        pieces.append(_unstacked(stack, np.einsum("gij,gij->gi", stack.rows, stack.rows) > TINY_ROOT, owned.rows))
    return _concatenated(pieces)


def _rotated(stack: _Stack, like: Matrix, inverse: Array) -> tuple[Owned, Array]:
    if isinstance(like, SplitMatrix):
        dense = np.tile(np.flatnonzero(~like.is_coded), (len(stack.owners), 1))
        columns = np.hstack([dense, np.flatnonzero(like.is_coded)[stack.coded]])
        inverse = inverse[columns[:, :, None], columns[:, None, :]]
    values, vectors = np.linalg.eigh(stack.rows @ inverse @ stack.rows.mT)
    kept = values > NO_LEVERAGE
    return _unstacked(stack._replace(rows=vectors.mT @ stack.rows), kept, like), values[kept]


def _stacks(owned: Owned) -> Iterator[_Stack]:
    order, sizes = np.argsort(owned.owners, kind="stable"), np.bincount(owned.owners)
    starts, present = np.cumsum(sizes) - sizes, np.flatnonzero(sizes)
    rows = owned.rows if isinstance(owned.rows, SplitMatrix) else np.ascontiguousarray(owned.rows)
    classes = np.ceil(2 * np.log2(sizes[present]))  # so that padding adds less than half
    for size_class in np.unique(classes):
        similar = present[classes == size_class]
        places = np.arange(sizes[similar].max())
        most = max(STACK_CELLS // (len(places) * max(rows.shape[1], 1)), 1)
        for first in range(0, len(similar), most):
            owners = similar[first : first + most]
            real, indices = places < sizes[owners, None], order.take(starts[owners, None] + places, mode="clip")
            if isinstance(rows, SplitMatrix):
                yield _sparse_stack(owners, take_rows(rows, indices[real]), real)
            else:
                stacked = rows.take(indices, axis=0)
                stacked[~real] = 0
                yield _Stack(owners, stacked)


def _sparse_stack(owners: Array, rows: SplitMatrix, real: Array) -> _Stack:
    """`real` marks the places in the stack that `rows` fill."""
    entries, dense_width, coded_width = rows.coded.tocoo(), rows.dense.shape[1], rows.coded.shape[1]
    cluster, place = (index[entries.row] for index in np.nonzero(real))
    pairs, pair_of = np.unique(cluster * coded_width + entries.col, return_inverse=True)
    user, column = np.divmod(pairs, coded_width)
    position = np.arange(len(pairs)) - np.searchsorted(user, user)
    coded = np.zeros((len(owners), position.max(initial=-1) + 1), int)
    coded[user, position] = column
    check_memory(real.size, coded.shape[1], "The rows of one cluster", "Merge rare levels or drop a term.")
    stacked = np.zeros((*real.shape, dense_width + coded.shape[1]))
    stacked[real, :dense_width] = rows.dense
    stacked[cluster, place, dense_width + position[pair_of]] = entries.data
    return _Stack(owners, stacked, coded)


def _unstacked(stack: _Stack, kept: Array, like: Matrix) -> Owned:
    """The `kept` rows, in a matrix of the same kind as `like`."""
    cluster, rows = np.nonzero(kept)[0], stack.rows[kept]
    if stack.coded is None or not isinstance(like, SplitMatrix):
        return Owned(stack.owners[cluster], rows)
    dense, entries = np.hsplit(rows, [like.dense.shape[1]])
    row, position = np.nonzero(entries)
    indices = row, stack.coded[cluster[row], position]
    coded = sparse.csr_array((entries[row, position], indices), shape=(len(rows), like.coded.shape[1]))
    return Owned(stack.owners[cluster], replace(like, dense=dense, coded=coded))
