"""Dense linear algebra on small matrices. LAPACK is called directly, as scipy's checks cost more than a small fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from statreg.tolerances import TINY, TINY_SQUARE

Array = NDArray[Any]
JITTER = 1e-12  # added to a diagonal, relative to it, where rounding has made a matrix indefinite
RANK_TOLERANCE = 1e-12  # on the pivots of a Gram matrix with a unit diagonal


def cholesky(matrix: Array) -> Array | None:
    """The upper triangular R with R'R = matrix, or None if it is not positive definite."""
    root, failed = lapack.dpotrf(matrix.T)  # the same matrix, in the order that LAPACK reads
    return None if failed else root


def solve_positive(matrix: Array, right: Array) -> Array | None:
    """Solve a positive semi-definite system, or give None if the matrix is indefinite beyond rounding."""
    if not len(matrix):
        return right
    _, solution, failed = lapack.dposv(matrix.T, right)
    if failed:
        jitter = np.diag(JITTER * np.abs(matrix.diagonal()) + TINY)
        _, solution, failed = lapack.dposv(matrix + jitter, right)
    return None if failed else solution


def invert_upper(root: Array) -> Array:
    return lapack.dtrtri(root)[0] if len(root) else root


def invert_positive(matrix: Array, inflation: float = 1e15) -> Array | None:
    """The inverse, or None if a variance inflation factor, and so the loss of accuracy, exceeds `inflation`."""
    if not len(matrix):
        return matrix
    root = cholesky(matrix)
    if root is None:
        return None
    upper = lapack.dpotri(root, overwrite_c=True)[0]
    inverse = upper + upper.T
    inverse.flat[:: len(matrix) + 1] = upper.diagonal()
    return inverse if (inverse.diagonal() * matrix.diagonal()).max() < inflation else None


def invert_symmetric(matrix: Array) -> Array:
    """The inverse, or a generalised inverse that does not depend on the columns' units."""
    inverse = invert_positive(matrix)
    if inverse is not None:
        return inverse
    scale = np.sqrt(np.abs(matrix.diagonal()))
    scale[scale == 0] = 1
    units = np.outer(scale, scale)
    return np.linalg.pinv(matrix / units, hermitian=True) / units


def qr_r(rows: Array) -> Array:
    """The R of a QR factorisation."""
    return np.asarray(np.linalg.qr(rows, mode="r")) if rows.size else rows[:0]


def merge_qr_r(roots: list[Array]) -> Array:
    return qr_r(np.vstack(roots))


def gram_root(gram: Array) -> Array:
    """Rows whose Gram matrix is `gram`, which may be singular."""
    scale = np.sqrt(gram.diagonal())
    root, order, rank, _ = lapack.dpstrf(gram / np.outer(scale, scale), tol=RANK_TOLERANCE)
    return np.triu(root)[:rank, np.argsort(order)] * scale


def jittered_roots(grams: Array) -> Array:
    """For a Gram matrix, which may be singular, or a stack of them: square rows that have it, to within `JITTER`."""
    jitter = JITTER * np.einsum("...ii->...i", grams) + TINY_SQUARE
    return np.linalg.cholesky(grams + jitter[..., None] * np.eye(grams.shape[-1])).mT


def independent_columns(rows: Array, norms: Array, tolerance: float) -> Array:
    """The columns that are not combinations of earlier ones.

    A column depends on the earlier ones when what they leave of it is within `tolerance` of the size of the terms
    that cancel. That is free of units, and `norms`, taken before any centring, says how much rounding the data holds.
    """
    most = min(rows.shape)
    orthonormal, inverse = np.zeros((most, len(rows))), np.zeros((most, most))
    kept: list[int] = []
    for j, column in enumerate(rows.T):
        k = len(kept)
        if k == most:
            break
        overlap = orthonormal[:k] @ column
        rest = column - overlap @ orthonormal[:k]
        rest -= (orthonormal[:k] @ rest) @ orthonormal[:k]
        size = np.linalg.norm(rest)
        combination = inverse[:k, :k] @ overlap
        if size > tolerance * (norms[j] + np.abs(combination) @ norms[kept]):
            orthonormal[k] = rest / size
            inverse[:k, k], inverse[k, k] = -combination / size, 1 / size
            kept.append(j)
    return np.array(kept, dtype=int)


def _halves(values: Array) -> tuple[Array, Array]:
    stretched = values * (2.0**27 + 1)
    high = stretched - (stretched - values)
    return high, values - high


def accurate_dot(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """`matrix @ vector` in twice the working precision, as a sum of two floats (Dekker's and Knuth's exact steps)."""
    (a, b), (c, d) = _halves(matrix), _halves(vector)
    terms = matrix * vector
    low = (((a * c - terms) + a * d + b * c) + b * d).sum(axis=1)
    while terms.shape[1] > 1:
        half = terms.shape[1] // 2
        left, right = terms[:, :half], terms[:, half : 2 * half]
        total = left + right
        virtual = total - left
        low += ((left - (total - virtual)) + (right - virtual)).sum(axis=1)
        terms = np.hstack([total, terms[:, 2 * half :]])
    return terms.sum(axis=1), low
