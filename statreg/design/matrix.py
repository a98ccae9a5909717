"""A model matrix is a numpy array, or a `SplitMatrix` when factors with many levels would make it mostly zeros."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from statreg.limits import check_memory
from statreg.linalg import Array


@dataclass(frozen=True)
class SplitMatrix:
    dense: Array
    coded: sparse.csr_array
    is_coded: Array

    __array_ufunc__ = None  # so that `vector @ matrix` comes here

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), len(self.is_coded)

    def __matmul__(self, coef: Array) -> Array:
        return self.dense @ coef[~self.is_coded] + self.coded @ coef[self.is_coded]

    def __rmatmul__(self, values: Array) -> Array:
        return self.interleave(values @ self.dense, (self.coded.T @ values.T).T)

    def interleave(self, dense: Array, coded: Array) -> Array:
        """Put values for the two kinds of column back in the model's order."""
        joined = np.empty((*dense.shape[:-1], len(self.is_coded)), order="F")
        joined[..., ~self.is_coded], joined[..., self.is_coded] = dense, coded
        return joined


Matrix = Array | SplitMatrix


def as_dense(X: Matrix) -> Array:
    if not isinstance(X, SplitMatrix):
        return X
    check_memory(*X.shape, "This method's dense copy of the design", "Merge rare levels or drop a term.")
    return X.interleave(X.dense, X.coded.toarray())


def magnitudes(X: Matrix) -> Matrix:
    return replace(X, dense=np.abs(X.dense), coded=abs(X.coded)) if isinstance(X, SplitMatrix) else np.abs(X)


def take_rows(X: Matrix, rows: Array | slice) -> Any:
    if isinstance(X, SplitMatrix):
        return replace(X, dense=take_rows(X.dense, rows), coded=X.coded[rows])
    if isinstance(rows, slice) or X.strides[1] < X.strides[0]:
        return X[rows]
    return X.T.take(rows, axis=1).T if X.flags.f_contiguous else X.T[:, rows].T


def take_columns(X: Matrix, columns: Array) -> Matrix:
    if not isinstance(X, SplitMatrix):
        return X.T[columns].T
    is_coded = X.is_coded[columns]
    dense = X.dense[:, (np.cumsum(~X.is_coded) - 1)[columns[~is_coded]]]
    if not is_coded.any():
        return dense
    return SplitMatrix(dense, X.coded[:, (np.cumsum(X.is_coded) - 1)[columns[is_coded]]], is_coded)


def stack_rows(pieces: list[Any]) -> Matrix:
    if isinstance(pieces[0], SplitMatrix):
        coded = sparse.vstack([piece.coded for piece in pieces], format="csr")
        return replace(pieces[0], dense=np.hstack([piece.dense.T for piece in pieces]).T, coded=coded)
    return np.hstack([piece.T for piece in pieces]).T


def prepend_constant(X: Matrix) -> Matrix:
    if isinstance(X, SplitMatrix):
        return SplitMatrix(as_dense(prepend_constant(X.dense)), X.coded, np.append(False, X.is_coded))
    return np.vstack([np.ones(len(X)), X.T]).T


def scale_rows(X: Matrix, factors: Array | None) -> Any:
    if factors is None:
        return X
    if not isinstance(X, SplitMatrix):
        return X * factors[:, None]
    data = X.coded.data * np.repeat(factors, np.diff(X.coded.indptr))
    coded = sparse.csr_array((data, X.coded.indices, X.coded.indptr), shape=X.coded.shape)
    return SplitMatrix(X.dense * factors[:, None], coded, X.is_coded)


def gram(X: Matrix, weights: Array | None = None) -> Array:
    """X'WX. Weights may be negative."""
    if not isinstance(X, SplitMatrix):
        if weights is not None and X.shape[1] > 24 and weights.min(initial=0) >= 0:
            X, weights = X * np.sqrt(weights)[:, None], None  # a symmetric product takes half the work
        return scale_rows(X, weights).T @ X
    weighted = scale_rows(X, weights)
    cross = weighted.coded.T @ X.dense
    dense_rows = X.interleave(weighted.dense.T @ X.dense, cross.T)
    result = np.zeros((X.shape[1], X.shape[1]))
    result[~X.is_coded], result[:, ~X.is_coded] = dense_rows, dense_rows.T
    counts, index = (weighted.coded.T @ X.coded).tocoo(), np.flatnonzero(X.is_coded)
    result[index[counts.row], index[counts.col]] = counts.data
    return result


def quadratic_forms(X: Matrix, middle: Array) -> Array:
    """x'Mx for each row x, with M symmetric."""
    if not isinstance(X, SplitMatrix):
        return np.einsum("ji,ji->i", middle @ X.T, X.T)
    dense, coded = ~X.is_coded, X.is_coded
    mixed = np.einsum("ij,ij->i", X.coded @ middle[coded][:, dense], X.dense)
    forms = quadratic_forms(X.dense, middle[dense][:, dense]) + 2 * mixed
    # A row has only a few coded entries, so its pairs are looked up one place at a time.
    index, first, count = np.flatnonzero(coded)[X.coded.indices], X.coded.indptr[:-1], np.diff(X.coded.indptr)
    for a in range(count.max(initial=0)):
        rows = np.flatnonzero(count > a)
        for b in range(a + 1):
            i, j = first[rows] + a, first[rows] + b
            forms[rows] += (1 + (a != b)) * X.coded.data[i] * X.coded.data[j] * middle[index[i], index[j]]
    return forms


def row_products(X: Matrix, table: Array, which: Array) -> Array:
    """Each row's product with the row of `table` that `which` names."""
    if not isinstance(X, SplitMatrix):
        return np.einsum("ij,ij->i", X, table.take(which, axis=0))
    entries = X.coded.tocoo()
    products = entries.data * table[which[entries.row], np.flatnonzero(X.is_coded)[entries.col]]
    return row_products(X.dense, table[:, ~X.is_coded], which) + np.bincount(entries.row, products, len(which))


def group_sums(X: Matrix, groups: Array, count: int, weights: Array) -> Array:
    """The weighted sum of the rows in each of `count` groups."""
    members = sparse.csc_array((weights, groups, np.arange(len(groups) + 1)), shape=(count, len(groups)))
    if isinstance(X, SplitMatrix):
        return X.interleave(members @ X.dense, (members @ X.coded).toarray())
    return members @ X
