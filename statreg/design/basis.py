"""A change of coordinates for the coefficients: dropping, centring, scaling and rotating columns, and its undoing."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dger

from statreg.design.equations import Equations
from statreg.design.matrix import AbsorbedMatrix, EquationMatrix, Matrix, SplitMatrix, as_dense, take_columns
from statreg.linalg import Array


@dataclass(frozen=True, eq=False)
class Basis:
    """Working columns Z = (X[:, columns] - X[:, 0] shift') transform. None means that a step is not needed.

    `transform` is a vector of scales, or a dense or sparse matrix.
    """

    width: int
    columns: Array | None = None
    shift: Array | None = None
    transform: Any = None

    @property
    def is_identity(self) -> bool:
        return self.columns is None and self.shift is None and self.transform is None

    @property
    def kept(self) -> Array:
        return np.arange(self.width) if self.columns is None else self.columns

    def apply(self, X: Matrix) -> Any:
        """Rows of the design, or contrasts of its coefficients, in working coordinates."""
        if self.is_identity:
            return X
        if isinstance(X, AbsorbedMatrix):
            return replace(X, inner=self.apply(X.inner))
        Z = take_columns(X, self.kept)
        if self.shift is None and self.transform is None:
            return Z
        constant = None if self.shift is None else as_dense(take_columns(X, np.zeros(1, int)))[:, 0]
        if not (isinstance(Z, SplitMatrix) and self._spares(Z.is_coded)):
            return _change(as_dense(Z), constant, self.shift, self.transform)
        dense, coded, transform = ~Z.is_coded, Z.coded, self.transform
        if transform is not None:
            scales = transform if transform.ndim == 1 else transform.diagonal()
            coded = sparse.csr_array(coded.multiply(scales[Z.is_coded]))
            transform = transform[dense] if transform.ndim == 1 else transform[dense][:, dense]
        shift = None if self.shift is None else self.shift[dense]
        return SplitMatrix(_change(Z.dense, constant, shift, transform), coded, Z.is_coded)

    def expand(self, working: Array) -> Array:
        """Working coefficients, a vector or one in each column, in the data's units."""
        if self.is_identity:
            return working
        if self.transform is not None:
            working = (working.T * self.transform).T if self.transform.ndim == 1 else self.transform @ working
        coef = np.zeros((self.width, *working.shape[1:]))
        coef[self.kept] = working
        if self.shift is not None:
            coef[0] -= self.shift @ working
        return coef

    def as_sparse(self) -> sparse.csr_array:
        """The matrix that `expand` multiplies by."""
        transform = np.ones(len(self.kept)) if self.transform is None else self.transform
        matrix = sparse.csr_array(sparse.diags_array(transform) if transform.ndim == 1 else transform)
        placed = sparse.eye_array(self.width, format="csr")[:, self.kept]
        if self.shift is not None:
            placed = placed - sparse.eye_array(self.width, 1) @ sparse.csr_array(self.shift[None])
        return sparse.csr_array(placed @ matrix)

    def local(self) -> "Basis":
        """The same change, as if the kept columns were all that there are."""
        return Basis(len(self.kept), None, self.shift, self.transform)

    def restrict(self, working: Array) -> "Basis":
        """Only the given working columns."""
        rows, transform = working, self.transform
        if transform is not None and transform.ndim == 2:
            rows = np.flatnonzero(abs(transform[:, working]).sum(axis=1))
            transform = transform[:, working][rows]
        elif transform is not None:
            transform = transform[working]
        return Basis(self.width, self.kept[rows], None if self.shift is None else self.shift[rows], transform)

    def _spares(self, is_coded: Array) -> bool:
        """Whether the coded columns are at most rescaled, and so stay sparse."""
        if self.shift is not None and self.shift[is_coded].any():
            return False
        if self.transform is None or self.transform.ndim == 1:
            return True
        rows, columns = self.transform.nonzero()
        square = self.transform.shape[0] == self.transform.shape[1]
        return square and not ((rows != columns) & (is_coded[rows] | is_coded[columns])).any()


@dataclass(frozen=True, eq=False)
class WithinBasis(Basis):
    """For absorbed factors: the kept columns first lose their fit by the effects, which the coefficients end in."""

    projection: Any = None  # levels x kept columns

    @property
    def is_identity(self) -> bool:
        return False

    @property
    def of_slopes(self) -> Basis:
        return Basis(self.width, self.columns, None, self.transform)

    def apply(self, X: Matrix) -> Any:
        if not isinstance(X, AbsorbedMatrix):
            return self.of_slopes.apply(X)
        within = take_columns(X, self.kept).within(self.projection)
        return replace(X, inner=_change(within, None, None, self.transform))

    def expand(self, working: Array) -> Array:
        slopes = self.of_slopes.expand(working[: len(self.kept)])
        return np.concatenate([slopes, working[len(self.kept) :] - self.projection @ slopes[self.kept]])


@dataclass(frozen=True, eq=False)
class EquationsBasis(Basis):
    """For several equations: the same change of the columns in each, and perhaps another coding."""

    of_columns: Any = None
    equations: Any = None  # on the working columns
    chosen: Array | None = None  # among their coefficients

    @staticmethod
    def of(raw: Equations, of_columns: Basis, working: Equations) -> Basis:
        if of_columns.is_identity and working.coding is None:
            return Basis(raw.size)
        transform = raw.natural_from(working, of_columns.as_sparse())
        kept = np.flatnonzero(np.isin(raw.column_of, of_columns.kept))
        return EquationsBasis(raw.size, kept, None, transform[kept], of_columns, working)

    def apply(self, X: Matrix) -> Any:
        if not isinstance(X, EquationMatrix):
            return super().apply(X)
        X = EquationMatrix(self.of_columns.apply(X.inner), self.equations)
        return X if self.chosen is None else take_columns(X, self.chosen)

    def restrict(self, working: Array) -> Basis:
        plain, chosen = super().restrict(working), working if self.chosen is None else self.chosen[working]
        return replace(self, columns=plain.columns, transform=plain.transform, chosen=chosen)


def _change(Z: Array, constant: Array | None, shift: Array | None, transform: Any) -> Array:
    """Centre and transform columns, overwriting them where that saves memory."""
    if shift is not None and Z.size:
        Z = dger(-1.0, constant, shift, a=Z, overwrite_a=True)
    if transform is None:
        return Z
    return np.multiply(Z, transform, out=Z) if transform.ndim == 1 else (transform.T @ Z.T).T
