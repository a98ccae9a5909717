"""Finding aliased columns, and coordinates in which the Gram matrix can be trusted.

The Gram matrix is tried first, and used as it is if no variance inflation is large. Otherwise the columns are centred
and made orthonormal by a QR factorisation that is merged chunk by chunk (Demmel and others 2012), which also shows
those that depend on earlier ones.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statreg.design import Basis, Block, Design, WithinBasis
from statreg.design.block import times
from statreg.design.levels import BorderedGram
from statreg.design.matrix import as_dense, gram, scale_rows
from statreg.errors import StatregError
from statreg.limits import check_memory
from statreg.linalg import (
    Array,
    gram_root,
    independent_columns,
    invert_positive,
    invert_symmetric,
    invert_upper,
    merge_qr_r,
    qr_r,
)
from statreg.tolerances import TINY

# Normal equations lose about log10(variance inflation) digits. Small problems can afford QR much sooner.
SMALL_CELLS = 100_000
INFLATION_SMALL, INFLATION_LARGE = 1e4, 1e7
ALIASED_BY_QR, ALIASED_BY_EFFECTS, ALIASED_BY_GRAM = 1e-12, 1e-9, 1e-7

Target = Callable[[Block], Array]
NO_PART = 1e-9  # a column's part in a dependence, relative to the largest


@dataclass(eq=False)
class Conditioned:
    """A design of full rank in well-conditioned working coordinates, with its normal equations."""

    raw: Design
    basis: Basis
    design: Design
    gram: Any  # with absorbed factors a `BorderedGram`, whose inverse is an `Elimination`
    inverse: Any
    start: Array  # the least-squares coefficients of the target
    norms: Array  # of the raw columns
    sampled: bool = False  # if so, the four arrays are those of a sample of the rows


def condition(design: Design, target: Target = lambda block: block.target) -> Conditioned:
    check_memory(4 * design.width, design.width, "The covariance matrices", "Use a penalty, or fewer columns.")
    products, right = _normal_equations(design, target)
    norms = np.sqrt(products.diagonal())
    small = design.totals.rows * design.width <= SMALL_CELLS
    invert = _eliminated if design.levels else invert_positive
    inverse = invert(products, INFLATION_SMALL if small else INFLATION_LARGE)
    if inverse is not None:
        return Conditioned(design, Basis(design.width), design, products, inverse, inverse @ right, norms)
    if not np.isfinite(norms).all():
        raise StatregError("A column's values are so large that their squares overflow. Rescale it.")
    if design.levels:
        basis: Basis = _within_basis(design, products)
        working = replace(design.in_basis(basis), is_coded=None)
        products, right = _normal_equations(working, target)
        return Conditioned(design, basis, working, products, products.eliminated, products.eliminated @ right, norms)
    means = products[0] / products[0, 0] if design.intercept and norms[0] else None
    columns = np.flatnonzero(norms)
    while True:
        basis = _orthogonalise(design, columns, means, norms)
        working = design.in_basis(basis)
        products, right = _normal_equations(working, target)
        if design.is_coded is None or invert_positive(products, INFLATION_LARGE) is not None:
            break
        # Coded columns stay sparse, so dependence that involves them shows only in the Gram matrix.
        order = _by_precedence(design, basis.kept)
        kept = independent_columns(gram_root(products)[:, order], np.sqrt(products.diagonal())[order], ALIASED_BY_GRAM)
        if len(kept) == working.width:
            break
        columns = np.sort(basis.kept[order[kept]])
    inverse = invert_symmetric(products)
    return Conditioned(design, basis, working, products, inverse, inverse @ right, norms)


def _eliminated(products: Any, inflation: float) -> Any:
    """As `invert_positive`. The inflation includes what the effects take from each column."""
    if not np.isfinite(products.corner).all():
        return None
    inverse = invert_positive(products.eliminated.schur)
    is_sound = inverse is not None and (inverse.diagonal() * products.corner.diagonal()).max(initial=0) < inflation
    return products.eliminated if is_sound else None


def _within_basis(design: Design, products: BorderedGram) -> WithinBasis:
    """Take the effects out of the columns, drop those that leave nothing new, and make the rest orthonormal."""
    system, projection = products.eliminated.system, products.eliminated.projection
    rough = design.in_basis(WithinBasis(design.width, projection=projection))
    projection = projection + system.solve(rough.gram().border)  # the second round refines the first
    columns = _by_precedence(design, np.arange(design.width))
    within = design.in_basis(WithinBasis(design.width, columns, projection=projection[:, columns]))
    root = within.without_effects().reduce(lambda block: qr_r(weighted_rows(block)), merge_qr_r)
    # The effects are solved for less exactly than a column is stored, in proportion to the spread of its level means.
    means = products.border / np.maximum(system.diagonal, TINY)[:, None]
    spread = np.sqrt(system.diagonal @ (means - np.average(means, axis=0, weights=system.diagonal)) ** 2)
    rounding = np.sqrt(products.corner.diagonal()) + spread * (ALIASED_BY_EFFECTS / ALIASED_BY_QR)
    independent = independent_columns(root, rounding[columns], ALIASED_BY_QR)
    order = np.argsort(columns[independent])
    kept = columns[independent][order]
    return WithinBasis(design.width, kept, None, invert_upper(qr_r(root[:, independent[order]])), projection[:, kept])


def _by_precedence(design: Design, columns: Array) -> Array:
    """Places in `columns`, with those that have the first claim to an estimate first."""
    return np.arange(len(columns)) if design.precedence is None else np.argsort(design.precedence[columns])


def _normal_equations(design: Design, target: Target) -> tuple[Any, Array]:
    def summarise(block: Block) -> tuple[Array, Array]:
        mass = block.mass
        return gram(block.X, mass), times(target(block), mass) @ block.X

    return design.reduce(summarise)


def weighted_rows(block: Block) -> Array:
    return scale_rows(as_dense(block.X), block.root_mass)


def _orthogonalise(design: Design, columns: Array, means: Array | None, norms: Array) -> Basis:
    """Centre the dense columns, drop those that depend on earlier ones and make the rest orthonormal."""
    is_dense = np.ones(design.width, bool) if design.is_coded is None else ~design.is_coded
    shift = None if means is None else np.append(0, (means * is_dense)[1:])
    dense = columns[is_dense[columns]]
    dense = dense[_by_precedence(design, dense)]
    centred = design.in_basis(Basis(design.width, dense, None if shift is None else shift[dense]))
    root = centred.reduce(lambda block: qr_r(weighted_rows(block)), merge_qr_r)
    independent = independent_columns(root, norms[dense], ALIASED_BY_QR)
    columns = np.setdiff1d(columns, np.delete(dense, independent))
    transform, index = np.eye(len(columns)), np.searchsorted(columns, dense[independent])
    transform[np.ix_(index, index)] = invert_upper(qr_r(root[:, independent]))
    return Basis(design.width, columns, None if shift is None else shift[columns], transform)


def null_space(conditioned: Conditioned) -> Array:
    """For each aliased column, the change of coefficients that adds one to it and leaves the fit as it is."""
    raw, basis = conditioned.raw, conditioned.basis
    aliased = np.setdiff1d(np.arange(raw.width), basis.kept)
    null = np.zeros((raw.coefficient_count, len(aliased)))
    null[aliased, np.arange(len(aliased))] = 1

    def leftover(block: Block) -> Array:
        return (scale_rows(block.X @ null, block.mass).T @ basis.apply(block.X)).T

    for _ in range(2 if len(aliased) else 0):  # the second round refines the first
        null = null - basis.expand(conditioned.inverse @ raw.reduce(leftover))
    sizes = np.abs(null) * conditioned.norms[:, None]
    negligible = sizes <= NO_PART * sizes.max(axis=0, initial=0)
    negligible[aliased] = False
    null[negligible] = 0
    return null
