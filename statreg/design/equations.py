"""How the coefficients of a model with several linear predictors are arranged.

Each equation multiplies the same columns by its own row of a table. The natural coefficients are that table, row by
row; or where the equations share their slopes, those and then a cut for each, which is minus its intercept.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from statreg.lazy import lazy
from statreg.linalg import Array

FAR = 1e3  # stands for an infinite linear predictor: it leaves no probability, yet keeps the digits of differences


def sent_far(eta: Array, signs: Array) -> Array:
    """So far that no finite part of a row can make up for it. Both are equations x rows."""
    return eta + signs * (FAR + 2 * np.abs(eta).max(axis=0))


@dataclass(frozen=True, eq=False)
class Equations:
    """`width`, `is_coded` and `precedence` are those of the columns. With shared slopes, column 0 is the constant."""

    count: int
    width: int
    shares_slopes: bool
    coding: sparse.csr_array | None = None  # takes the coefficients to the natural ones, unless they are those
    is_coded: Array | None = None
    precedence: Array | None = None

    @lazy
    def column_of(self) -> Array:
        """For each natural coefficient, the column that it multiplies."""
        if self.shares_slopes:
            return np.append(np.arange(1, self.width), np.zeros(self.count, int))
        return np.tile(np.arange(self.width), self.count)

    @property
    def size(self) -> int:
        return len(self.column_of) if self.coding is None else self.coding.shape[1]

    def table(self, coef: Array) -> Array:
        """Equations x columns, for a vector or for each row of a matrix."""
        natural = coef if self.coding is None else (self.coding @ coef.T).T
        if not self.shares_slopes:
            return natural.reshape(*coef.shape[:-1], self.count, self.width)
        table = np.empty((*coef.shape[:-1], self.count, self.width))
        table[..., 1:], table[..., 0] = natural[..., None, : self.width - 1], -natural[..., self.width - 1 :]
        return table

    def gradient(self, in_table: Array) -> Array:
        """In the coefficients, from one in the table's entries."""
        if self.shares_slopes:
            return self.coded(np.concatenate([in_table[..., 1:].sum(axis=-2), -in_table[..., 0]], axis=-1))
        return self.coded(in_table.reshape(*in_table.shape[:-2], self.count * self.width))

    def coded(self, natural: Array) -> Array:
        """A gradient in the coefficients, from one in the natural ones."""
        return natural if self.coding is None else (self.coding.T @ natural.T).T

    def rows(self, columns: Array, weights: Array) -> Array:
        """Each row's gradient of a sum of its linear predictors. `weights` is equations x rows."""
        if self.shares_slopes:
            slopes = columns[:, 1:] * weights.sum(axis=0)[:, None]
            return self.coded(np.hstack([slopes, -weights.T * columns[:, :1]]))
        return self.gradient(weights.T[:, :, None] * columns[:, None, :])

    def in_each(self, contrasts: Array) -> list[Array]:
        """Contrasts of the columns other than the constant, made in each equation that has slopes of its own."""
        weights = np.eye(self.count)[: 1 if self.shares_slopes else None]
        return [self.rows(contrasts, np.tile(one[:, None], len(contrasts))) for one in weights]

    def lifted(self, directions: Any) -> sparse.csr_array:
        """Changes of one equation's coefficients, in the columns, as those of the natural ones in each equation."""
        directions = sparse.csr_array(directions)
        if self.shares_slopes:
            return sparse.csr_array(sparse.vstack([directions[1:], *[-directions[:1]] * self.count]))
        return sparse.csr_array(sparse.kron(sparse.eye_array(self.count), directions))

    def natural_from(self, working: "Equations", change: sparse.csr_array) -> sparse.csr_array:
        """The matrix that takes `working`'s coefficients to these, given the one that does so for one equation."""
        if self.shares_slopes:
            cuts = sparse.eye_array(self.size, self.count, k=1 - self.width) * change[0, 0]
            matrix = sparse.hstack([self.lifted(change[:, 1:]), cuts])
        else:
            matrix = self.lifted(change)
        return sparse.csr_array(matrix if working.coding is None else matrix @ working.coding)

    def on(self, width: int) -> "Equations":
        """For other columns."""
        return Equations(self.count, width, self.shares_slopes)

    def symmetric(self, free: Array) -> tuple["Equations", Array]:
        """With coefficients for the reference too, but in the `free` columns; and the column of each coefficient."""
        if self.shares_slopes:
            return self, self.column_of
        columns = np.flatnonzero(~free)
        reference = -sparse.vstack([sparse.eye_array(self.width, format="csr")[:, columns]] * self.count)
        coding = sparse.csr_array(sparse.hstack([sparse.eye_array(self.size), reference]))
        return replace(self, coding=coding), np.append(self.column_of, columns)

    def narrowed(self, chosen: Array) -> tuple[Array, "Equations"]:
        """The columns that some of the coefficients need, and the equations in just those."""
        coding = (sparse.eye_array(self.size, format="csr") if self.coding is None else self.coding)[:, chosen]
        used = np.union1d(self.column_of[np.diff(coding.indptr) > 0], np.zeros(int(self.shares_slopes), int))
        coding = coding[np.flatnonzero(np.isin(self.column_of, used))]
        is_natural = coding.shape[0] == len(chosen) and not (coding - sparse.eye_array(len(chosen))).nnz
        is_coded, precedence = (None if one is None else one[used] for one in (self.is_coded, self.precedence))
        is_coded = is_coded if is_coded is not None and is_coded.any() else None
        return used, Equations(
            self.count, len(used), self.shares_slopes, None if is_natural else coding, is_coded, precedence
        )
