"""A model matrix is a numpy array, or a `SplitMatrix` when factors with many levels would make it mostly zeros.

Either may have absorbed factors beside it, in an `AbsorbedMatrix`, or serve several equations, in an
`EquationMatrix`.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from statreg.design.equations import Equations, sent_far
from statreg.design.levels import BorderedGram, Indicators
from statreg.limits import check_memory
from statreg.linalg import Array

FEW_COLUMNS = 8
ABSORB_INSTEAD = "Absorb a large factor, as in y ~ x | g."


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


@dataclass(frozen=True)
class AbsorbedMatrix:
    """Its `shape`, and whatever picks or changes columns, concern `inner` alone.

    Products are with coefficients that end in the effects, one for each level.
    """

    inner: Array | SplitMatrix
    levels: Indicators

    __array_ufunc__ = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.levels), self.inner.shape[1]

    def __matmul__(self, coef: Array) -> Array:
        slopes, effects = coef[: self.shape[1]], coef[self.shape[1] :]
        product = self.levels @ effects
        product += self.inner @ slopes
        return product

    def __rmatmul__(self, values: Array) -> Array:
        sums = self.levels.sums(values) if values.ndim == 1 else np.array([self.levels.sums(row) for row in values])
        return np.concatenate([values @ self.inner, sums], axis=-1)

    def within(self, projection: Array) -> Array:
        """The columns less their fit by the effects, whose `projection` has a column for each."""
        columns = np.array(as_dense(self.inner), order="F")
        for column, effects in zip(columns.T, projection.T):
            column -= self.levels @ effects
        return columns


@dataclass(frozen=True)
class EquationMatrix:
    """Its `shape`, and whatever picks columns, concern the coefficients. Values for its rows are equations x rows."""

    inner: Array | SplitMatrix
    equations: Equations
    shifts: Array | None = None  # rows x equations: the side, if any, to which separation sends each

    __array_ufunc__ = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.inner.shape[0], self.equations.size

    def __matmul__(self, coef: Array) -> Array:
        table = self.equations.table(coef)
        product = table @ self.inner.T if isinstance(self.inner, np.ndarray) else (self.inner @ table.T).T
        return product if self.shifts is None else sent_far(product, self.shifts.T)

    def __rmatmul__(self, values: Array) -> Array:
        return self.equations.gradient(values @ self.inner)

    def rows(self, weights: Array) -> Array:
        """Each row's gradient of a sum of its linear predictors."""
        check_memory(*self.shape, "The rows' gradients", "Use fewer outcomes or columns.")
        return self.equations.rows(as_dense(self.inner), weights)


Matrix = Array | SplitMatrix | AbsorbedMatrix | EquationMatrix


def without_effects(X: Matrix) -> Array | SplitMatrix:
    """The columns alone."""
    return X.inner if isinstance(X, AbsorbedMatrix | EquationMatrix) else X


def coefficient_count(X: Matrix) -> int:
    return X.shape[1] + (sum(X.levels.sizes) if isinstance(X, AbsorbedMatrix) else 0)


def as_dense(X: Matrix) -> Array:
    """With a column for each effect too."""
    if isinstance(X, AbsorbedMatrix):
        check_memory(X.shape[0], coefficient_count(X), "A dense copy of the absorbed factors", "Use fewer levels.")
        return np.hstack([as_dense(X.inner), X.levels.as_sparse().toarray()])
    assert not isinstance(X, EquationMatrix)
    if not isinstance(X, SplitMatrix):
        return X
    check_memory(*X.shape, "This method's dense copy of the design", "Merge rare levels or drop a term.")
    return X.interleave(X.dense, X.coded.toarray())


def magnitudes(X: Matrix) -> Any:
    assert not isinstance(X, EquationMatrix)
    if isinstance(X, AbsorbedMatrix):
        return replace(X, inner=magnitudes(X.inner))
    return replace(X, dense=np.abs(X.dense), coded=abs(X.coded)) if isinstance(X, SplitMatrix) else np.abs(X)


def take_rows(X: Matrix, rows: Array | slice) -> Any:
    if isinstance(X, SplitMatrix):
        return replace(X, dense=take_rows(X.dense, rows), coded=X.coded[rows])
    if isinstance(X, AbsorbedMatrix):
        return AbsorbedMatrix(take_rows(X.inner, rows), X.levels[rows])
    if isinstance(X, EquationMatrix):
        return replace(X, inner=take_rows(X.inner, rows), shifts=None if X.shifts is None else X.shifts[rows])
    if isinstance(rows, slice) or X.strides[1] < X.strides[0]:
        return X[rows]
    return X.T.take(rows, axis=1).T if X.flags.f_contiguous else X.T[:, rows].T


def take_columns(X: Matrix, columns: Array) -> Any:
    if isinstance(X, AbsorbedMatrix):
        return replace(X, inner=take_columns(X.inner, columns))
    if isinstance(X, EquationMatrix):
        used, equations = X.equations.narrowed(columns)
        return EquationMatrix(take_columns(X.inner, used), equations, X.shifts)
    if not isinstance(X, SplitMatrix):
        return X.T[columns].T
    is_coded = X.is_coded[columns]
    dense = X.dense[:, (np.cumsum(~X.is_coded) - 1)[columns[~is_coded]]]
    if not is_coded.any():
        return dense
    return SplitMatrix(dense, X.coded[:, (np.cumsum(X.is_coded) - 1)[columns[is_coded]]], is_coded)


def stack_rows(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], AbsorbedMatrix):
        inner = stack_rows([piece.inner for piece in pieces])
        return AbsorbedMatrix(inner, Indicators.stacked([piece.levels for piece in pieces]))
    if isinstance(pieces[0], EquationMatrix):
        shifts = None if pieces[0].shifts is None else np.vstack([piece.shifts for piece in pieces])
        return replace(pieces[0], inner=stack_rows([piece.inner for piece in pieces]), shifts=shifts)
    if isinstance(pieces[0], SplitMatrix):
        coded = sparse.vstack([piece.coded for piece in pieces], format="csr")
        return replace(pieces[0], dense=np.hstack([piece.dense.T for piece in pieces]).T, coded=coded)
    return np.hstack([piece.T for piece in pieces]).T


def prepend_constant(X: Matrix) -> Any:
    assert not isinstance(X, EquationMatrix)
    if isinstance(X, AbsorbedMatrix):
        return replace(X, inner=prepend_constant(X.inner))
    if isinstance(X, SplitMatrix):
        return SplitMatrix(as_dense(prepend_constant(X.dense)), X.coded, np.append(False, X.is_coded))
    return np.vstack([np.ones(len(X)), X.T]).T


def scale_rows(X: Matrix, factors: Array | None) -> Any:
    if factors is None:
        return X
    assert not isinstance(X, EquationMatrix)
    if isinstance(X, AbsorbedMatrix):
        scales = factors if X.levels.scales is None else factors * X.levels.scales
        return AbsorbedMatrix(scale_rows(X.inner, factors), replace(X.levels, scales=scales))
    if not isinstance(X, SplitMatrix):
        return X * factors[:, None]
    data = X.coded.data * np.repeat(factors, np.diff(X.coded.indptr))
    coded = sparse.csr_array((data, X.coded.indices, X.coded.indptr), shape=X.coded.shape)
    return SplitMatrix(X.dense * factors[:, None], coded, X.is_coded)


def gram(X: Matrix, weights: Any = None) -> Any:
    """X'WX: an array, or with absorbed factors a `BorderedGram`. Weights may be negative.

    For several equations they are a small matrix for each row, which knows how to form the natural coefficients'.
    """
    if isinstance(X, EquationMatrix):
        return X.equations.coded(X.equations.coded(weights.gram(X.inner, X.equations)).T)
    if isinstance(X, AbsorbedMatrix):
        return _bordered_gram(X, weights)
    if not isinstance(X, SplitMatrix):
        if weights is not None and X.shape[1] > 24 and weights.min(initial=0) >= 0:
            X, weights = X * np.sqrt(weights)[:, None], None  # a symmetric product takes half the work
        return scale_rows(X, weights).T @ X
    check_memory(4 * X.shape[1], X.shape[1], "The covariance matrices", ABSORB_INSTEAD)
    weighted = scale_rows(X, weights)
    cross = weighted.coded.T @ X.dense
    dense_rows = X.interleave(weighted.dense.T @ X.dense, cross.T)
    result = np.zeros((X.shape[1], X.shape[1]))
    result[~X.is_coded], result[:, ~X.is_coded] = dense_rows, dense_rows.T
    counts, index = (weighted.coded.T @ X.coded).tocoo(), np.flatnonzero(X.is_coded)
    result[index[counts.row], index[counts.col]] = counts.data
    return result


def _bordered_gram(X: AbsorbedMatrix, weights: Array | None) -> BorderedGram:
    inner, levels = X.inner, X.levels
    check_memory(3 * sum(levels.sizes), X.shape[1], "The columns' sums at each level", "Absorb the other factors too.")
    weighted = scale_rows(inner, weights)
    if isinstance(inner, SplitMatrix):
        members = levels.as_sparse().T
        border = inner.interleave(members @ weighted.dense, (members @ weighted.coded).toarray())
        return BorderedGram(gram(inner, weights), border, levels.gram(weights))
    border = np.array([levels.sums(column) for column in weighted.T]).reshape(X.shape[1], sum(levels.sizes))
    return BorderedGram(weighted.T @ inner, border.T, levels.gram(weights))


def quadratic_forms(X: Matrix, middle: Array) -> Array:
    """x'Mx for each row x, with M symmetric."""
    assert not isinstance(X, AbsorbedMatrix | EquationMatrix)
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
    assert not isinstance(X, AbsorbedMatrix | EquationMatrix)
    if not isinstance(X, SplitMatrix):
        return np.einsum("ij,ij->i", X, table.take(which, axis=0))
    entries = X.coded.tocoo()
    products = entries.data * table[which[entries.row], np.flatnonzero(X.is_coded)[entries.col]]
    return row_products(X.dense, table[:, ~X.is_coded], which) + np.bincount(entries.row, products, len(which))


def group_sums(X: Matrix, groups: Array, count: int, weights: Array) -> Array:
    """The weighted sum of the rows in each of `count` groups."""
    assert not isinstance(X, EquationMatrix)
    if isinstance(X, np.ndarray) and 0 < X.shape[1] <= FEW_COLUMNS and X.strides[0] == X.itemsize:
        return np.column_stack([np.bincount(groups, column * weights, count) for column in X.T])
    members = sparse.csc_array((weights, groups, np.arange(len(groups) + 1)), shape=(count, len(groups)))
    if isinstance(X, AbsorbedMatrix):
        return np.hstack([group_sums(X.inner, groups, count, weights), (members @ X.levels.as_sparse()).toarray()])
    if isinstance(X, SplitMatrix):
        return X.interleave(members @ X.dense, (members @ X.coded).toarray())
    return members @ X
