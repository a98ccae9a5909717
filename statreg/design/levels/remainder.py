"""The system S = R - C' diag(1 / w) C that is left when the largest factor is eliminated.

R is the other factors' Gram matrix, C their cross-tabulation with the largest, and w its weights. A small S is
factorised. A large one is solved by conjugate gradients (Hestenes and Stiefel 1952), which are quick where the levels
are well connected. Where they are not, S has a sparse factorisation, which then serves as the preconditioner.
"""

from typing import Any, Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from statreg.errors import ConvergenceError
from statreg.lazy import lazy
from statreg.linalg import JITTER, Array, cholesky
from statreg.parallel import parallel_map

DEPENDENT = 1e-11  # a pivot, as a share of its level's weight
TOLERANCE, ROUNDING = 1e-13, 1e-15  # on the residual: relative to the right side, and to what that was cancelled from
QUICK_STEPS, MOST_STEPS = 150, 20_000
MOST_PRODUCTS, MOST_FILL = 3e8, 1e8  # for S and its factors to be worth forming
SPLIT_FROM = 100_000  # entries of C


class Remainder(Protocol):
    free: Array  # the levels that are not held at zero

    def solve(self, right: Array, uncancelled: Array) -> Array:
        """`uncancelled` is the right side before the elimination, whose size says how much of it is rounding."""


def through_first(cross: Any, inverse_weights: Array) -> Any:
    """C' diag(1 / w) C, which is sparse if C is."""
    if not sparse.issparse(cross):
        scaled = cross * np.sqrt(inverse_weights)[:, None]
        return scaled.T @ scaled

    def of_rows(rows: slice) -> sparse.csr_array:
        part = cross[rows]
        part.data = part.data * np.repeat(np.sqrt(inverse_weights[rows]), np.diff(part.indptr))
        return part.T.tocsr() @ part

    middle = int(np.searchsorted(cross.indptr, cross.nnz // 2)) if cross.nnz > SPLIT_FROM else 0
    first, second = parallel_map(of_rows, [slice(middle), slice(middle, None)], cross.nnz)
    return first + second


class DenseRemainder:
    """Three or more factors can depend on one another in ways that no pair shows, so pivoting looks for those."""

    def __init__(self, matrix: Array, weights: Array, free: Array, may_be_singular: bool) -> None:
        self._kept = np.flatnonzero(free)
        inner = matrix[np.ix_(self._kept, self._kept)]
        root = None if may_be_singular or not len(inner) else cholesky(inner)
        if root is None and len(inner):
            scale = np.sqrt(weights[self._kept])
            root, order, rank, _ = lapack.dpstrf(inner / np.outer(scale, scale), tol=DEPENDENT)
            if (inner.diagonal() / weights[self._kept]).max() <= DEPENDENT:  # LAPACK takes the first pivot on trust
                rank = 0
            order = order[:rank] - 1
            self._kept, root = self._kept[order], np.triu(root[:rank, :rank]) * scale[order]
        self._root, self.free = root, np.isin(np.arange(len(free)), self._kept)

    def solve(self, right: Array, uncancelled: Array) -> Array:
        solution = np.zeros(right.shape)
        if len(self._kept) and right.size:
            solution[self._kept] = lapack.dpotrs(self._root, right[self._kept])[0]
        return solution

    @lazy
    def inverse(self) -> Array:
        identity = np.eye(len(self.free))
        return self.solve(identity, identity)


class IterativeRemainder:
    def __init__(self, among: Any, cross: Any, inverse_weights: Array, free: Array) -> None:
        self._among, self._cross, self._inverse_weights = among, cross, inverse_weights
        cross.sum_duplicates()
        diagonal = among.diagonal() - cross.power(2).T @ inverse_weights
        self.free = free & (diagonal > DEPENDENT * among.diagonal())
        self.inverse_diagonal = np.divide(1, diagonal, out=np.zeros(len(free)), where=self.free)
        self._is_slow = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_factors"}  # which cannot be pickled

    def solve(self, right: Array, uncancelled: Array) -> Array:
        sides = np.column_stack([right]) * self.free[:, None]
        floor = TOLERANCE**2 * self._sizes(sides) + ROUNDING**2 * self._sizes(np.column_stack([uncancelled]))
        solution = None if self._is_slow else self._conjugate_gradients(sides, floor, QUICK_STEPS)
        if solution is None:
            self._is_slow = True
            solution = self._conjugate_gradients(sides, floor, MOST_STEPS if self._factors is None else QUICK_STEPS)
        if solution is None:
            raise ConvergenceError(
                "The absorbed effects did not converge: their levels are barely connected. Drop or coarsen a factor."
            )
        return solution.reshape(right.shape)

    def _sizes(self, vectors: Array) -> Array:
        return self.inverse_diagonal @ (vectors * vectors)

    def _times(self, vectors: Array) -> Array:
        through = self._cross.T @ (self._inverse_weights[:, None] * (self._cross @ vectors))
        return (self._among @ vectors - through) * self.free[:, None]

    def _preconditioned(self, residuals: Array) -> Array:
        if not self._is_slow or self._factors is None:
            return residuals * self.inverse_diagonal[:, None]
        solved = np.zeros(residuals.shape)
        solved[self.free] = self._factors.solve(residuals[self.free])
        return solved

    def _conjugate_gradients(self, residuals: Array, floor: Array, most: int) -> Array | None:
        """For all the columns at once, each of which stops when its own residual is down to its `floor`."""
        solution, going = np.zeros(residuals.shape), np.arange(residuals.shape[1])
        direction, before = np.zeros(residuals.shape), np.ones(len(going))
        for _ in range(most):
            if not (unmet := self._sizes(residuals) > floor[going]).all():
                going, before = going[unmet], before[unmet]
                residuals, direction = residuals[:, unmet], direction[:, unmet]
            if not len(going):
                return solution
            scaled = self._preconditioned(residuals)
            now = np.einsum("ij,ij->j", residuals, scaled)
            direction, before = scaled + direction * (now / before), now
            product = self._times(direction)
            curvature = np.einsum("ij,ij->j", direction, product)
            if not (curvature > 0).all():
                return None
            solution[:, going] += direction * (now / curvature)
            residuals = residuals - product * (now / curvature)
        return None

    @lazy
    def _factors(self) -> Any:
        """None if they would be too large, to judge by S's envelope in the reverse Cuthill-McKee order."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee
        from scipy.sparse.linalg import splu

        if (np.diff(self._cross.indptr).astype(float) ** 2).sum() > MOST_PRODUCTS:
            return None
        kept = np.flatnonzero(self.free)
        matrix = sparse.csr_array(self._among - through_first(self._cross, self._inverse_weights))[kept][:, kept]
        matrix = sparse.csr_array(matrix + sparse.diags_array(JITTER * self._among.diagonal()[kept]))
        places = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
        if (places - np.minimum.reduceat(places[matrix.indices], matrix.indptr[:-1])).sum() > MOST_FILL:
            return None
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
