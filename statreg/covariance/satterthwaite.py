"""Degrees of freedom for a sandwich, from how much it would vary if the working model held (Bell and McCaffrey 2002).

In coordinates where the design is orthonormal, let P be a cluster's Gram matrix and c a contrast of unit length. The
CR2 variance of c is a quadratic form in the errors, whose matrix B has c'Pc for each cluster on its diagonal, and
-v'w for two clusters off it, where v = P (I - P)^(-1/2) c. Satterthwaite's df is 1 / tr(BB).

B is no larger than the diagonal matrix A that holds c'P(I - P)^(-1) c, so tr(BB) is at most tr(BA). That needs no pairs
of clusters, and is exact for clusters that are all alike. It stands in where the pairs are too many.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from statreg.covariance.spectra import Spectra
from statreg.design.block import times
from statreg.design.matrix import Matrix, as_dense, gram, quadratic_forms, take_rows
from statreg.lazy import lazy
from statreg.linalg import Array, jittered_roots
from statreg.tolerances import TINY

MOST_PAIRS_WORK = 2**33  # multiplications for the df of all the coefficients
MOST_JOINT_SIDE = 2048  # of the matrix of pairs in a joint test
MOST_ROWS_WORK, CHEAP_ROW = 2**31, 2**14  # for those of predictions: for as many rows as were fitted, or for each
CHUNK_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """`spectra` lacks the eigenvalues of one. Its size does not grow with the rows."""

    spectra: Spectra
    inverse: Array
    most: float  # the df of a contrast that none of these clusters bears on
    nobs: float
    stands_for: Array | None = None  # if some clusters are left out: how many each row of `spectra` counts as

    def df(self, contrasts: Matrix) -> Array:
        """For each row of `contrasts`."""
        cells = len(self.spectra.values) + len(self._starts) * len(self.inverse) * self._pairs_fit
        return self._in_chunks(contrasts, self._paired_spread if self._pairs_fit else self._bound, cells)

    def prediction_df(self, rows: Matrix) -> Array:
        """`df`, or a bound on it where a fit is so large that predictions could not afford it."""
        count, width = rows.shape
        quartic_work = (width * (width + 1) // 2) ** 2
        work = min(quartic_work, self._work_for_each)
        if work > CHEAP_ROW and work * self.nobs > MOST_ROWS_WORK:
            spread = quadratic_forms(rows, self._quadratic_bound) / (quadratic_forms(rows, self.inverse) + TINY)
            return 1 / np.clip(spread, 1 / self.most, 1)
        if work == quartic_work and count > 4 * width * width:  # enough to repay building it
            return self._in_chunks(rows, self._spread_from_quartic, width * width)
        return self.df(rows)

    def _in_chunks(self, contrasts: Matrix, spread: Callable[[Array], Array], cells: int) -> Array:
        """`spread` needs about so many `cells` for each contrast."""
        count, width = contrasts.shape
        size, df = max(CHUNK_CELLS // (cells + width + 1), 16), np.full(count, self.most, float)
        for start in range(0, count if len(self._starts) else 0, size):
            chunk = self._root @ as_dense(take_rows(contrasts, slice(start, start + size))).T
            chunk /= np.linalg.norm(chunk, axis=0) + TINY
            df[start : start + size] = 1 / np.clip(spread(chunk), 1 / self.most, 1)
        return df

    def joint_df(self, contrasts: Array) -> float:
        """Of the Wishart distribution that has the same total variance (Tipton and Pustejovsky 2015)."""
        count, width = contrasts.shape
        if not len(self._starts):
            return self.most
        orthonormal = np.linalg.qr(self._root @ contrasts.T)[0]
        if self._pairs_fit and count * min(len(self._starts), width) <= MOST_JOINT_SIDE:
            spread = self._paired_joint_spread(orthonormal)
        else:
            spread = self._joint_bound(self._root.T @ orthonormal)
        return min(max(count * (count + 1) / max(spread, TINY), 1), self.most)

    # The clusters, laid out for these sums.

    @lazy
    def _root(self) -> Array:
        """It takes contrasts and rows to the orthonormal coordinates."""
        return jittered_roots(self.inverse)

    @lazy
    def _starts(self) -> Array:
        return np.flatnonzero(np.diff(self.spectra.owners, prepend=-1))

    @lazy
    def _sizes(self) -> Array:
        return np.diff(self._starts, append=len(self.spectra.values))

    @lazy
    def _copies(self) -> Array:
        return np.ones(len(self._starts)) if self.stands_for is None else self.stands_for[self._starts]

    @lazy
    def _paired_work(self) -> int:
        clusters, width = len(self._starts), len(self.inverse)
        return clusters * width * (int(self._sizes.max(initial=0)) + min(clusters, width))

    @lazy
    def _pairs_fit(self) -> bool:
        return self.stands_for is None and self._paired_work * len(self.inverse) <= MOST_PAIRS_WORK

    @property
    def _work_for_each(self) -> int:
        return self._paired_work if self._pairs_fit else len(self.spectra.values) * len(self.inverse)

    def _stacked(self, values: Array) -> Array:
        """One for each eigenvalue, by cluster, padded with zeros."""
        real = np.arange(self._sizes.max()) < self._sizes[:, None]
        stacked = np.zeros((*real.shape, *values.shape[1:]))
        stacked[real] = values
        return stacked

    @lazy
    def _factors(self) -> tuple[Array, Array]:
        """T and U for each cluster, where T'T = P and U'T = P (I - P)^(-1/2)."""
        rows = self.spectra.rows @ self._root.T
        return self._stacked(rows), self._stacked(rows / np.sqrt(1 - self.spectra.values)[:, None])

    # tr(BB), for contrasts in the columns of an array.

    @lazy
    def _quadratic_bound(self) -> Array:
        """tr(BA) is at most the sum of c'PP(I - P)^(-1) c, which is a quadratic form in the working contrast."""
        rows, values = self.spectra.rows, self.spectra.values
        weights = times(quadratic_forms(rows, self.inverse) / (1 - values), self.stands_for)
        return self.inverse @ gram(rows, weights) @ self.inverse

    def _bound(self, contrasts: Array) -> Array:
        squares = (self.spectra.rows @ (self._root.T @ contrasts)) ** 2
        inflated = squares / (1 - self.spectra.values)[:, None]
        return self._copies @ (np.add.reduceat(squares, self._starts) * np.add.reduceat(inflated, self._starts))

    def _paired_spread(self, contrasts: Array) -> Array:
        plain, inflated = self._factors
        along = plain @ contrasts
        diagonal = np.einsum("gim,gim->gm", along, along)
        v = np.ascontiguousarray((along.mT @ inflated).transpose(1, 0, 2))  # contrasts x clusters x columns
        pairs = v @ v.mT if v.shape[1] < v.shape[2] else v.mT @ v
        between = np.einsum("mab,mab->m", pairs, pairs) - (np.einsum("mgj,mgj->mg", v, v) ** 2).sum(axis=1)
        return (diagonal * diagonal).sum(axis=0) + np.maximum(between, 0)

    def _spread_from_quartic(self, contrasts: Array) -> Array:
        first, second = np.triu_indices(len(contrasts))
        products = contrasts[first] * contrasts[second]
        return np.einsum("km,km->m", self._quartic @ products, products)

    @lazy
    def _quartic(self) -> Array:
        """The same as a quadratic form in the products of a contrast's entries, whose cost is free of the clusters."""
        plain, inflated = self._factors
        grams = _packed(plain.mT @ plain)
        if not self._pairs_fit:
            return (grams.T * self._copies) @ _packed(inflated.mT @ inflated)
        pulls, width = inflated.mT @ plain, len(self.inverse)
        flat, own = pulls.reshape(len(pulls), -1), _packed(pulls @ pulls)
        pairs = _packed((flat.T @ flat).reshape((width,) * 4).transpose(0, 2, 1, 3)).reshape(width * width, -1)
        return grams.T @ grams + pairs.T @ pairs - own.T @ own

    # For orthonormal contrasts each entry of B is a small matrix b. These sum tr(b)^2 + tr(bb) over the entries.

    def _joint_bound(self, moved: Array) -> float:
        along, spread = self.spectra.rows @ moved, 0.0
        for size in np.unique(self._sizes):
            alike = self._sizes == size
            rows = self._starts[alike, None] + np.arange(size)
            products, inflation = along[rows] @ along[rows].mT, 1 / (1 - self.spectra.values[rows])
            squares = np.einsum("gii->gi", products)
            traces = squares.sum(axis=1) * (squares * inflation).sum(axis=1)
            spread += self._copies[alike] @ (traces + np.einsum("gij,gij,gi->g", products, products, inflation))
        return spread

    def _paired_joint_spread(self, contrasts: Array) -> float:
        plain, inflated = self._factors
        along = plain @ contrasts
        v = along.mT @ inflated  # clusters x contrasts x columns
        clusters, count, width = v.shape
        if clusters <= width:
            flat = v.reshape(-1, width)
            every = _moments((flat @ flat.T).reshape(clusters, count, clusters, count).transpose(0, 2, 1, 3))
        else:
            flat = v.reshape(clusters, -1)
            pairs = (flat.T @ flat).reshape(count, width, count, width)
            every = np.vdot(pairs, pairs) + np.einsum("satb,tasb->", pairs, pairs)
        return _moments(along.mT @ along) + max(every - _moments(v @ v.mT), 0.0)


def _moments(matrices: Array) -> float:
    """The sum of tr(b)^2 + tr(bb)."""
    return float((np.einsum("...ii->...", matrices) ** 2).sum() + (matrices * matrices.mT).sum())


def _packed(matrices: Array) -> Array:
    """For each matrix S, the coefficients in c'Sc of the distinct products of c's entries."""
    first, second = np.triu_indices(matrices.shape[-1])
    return (matrices[..., first, second] + matrices[..., second, first]) * np.where(first == second, 0.5, 1)
