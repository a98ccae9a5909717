"""The coordinates in which a penalty acts."""

import numpy as np
from scipy import sparse

from statreg.design import Basis, Block, Design
from statreg.design.block import times
from statreg.design.matrix import SplitMatrix, as_dense, take_columns, without_effects
from statreg.linalg import Array, merge_qr_r, qr_r
from statreg.penalties import ElasticNet, GroupLasso, Penalty
from statreg.solvers.conditioning import weighted_rows

CONSTANT = 1e-26  # a variance this small, relative to the mean square, is rounding
CANCELLING = 1e-3  # below this share, the mean square less the squared mean has lost digits
RANK_TOLERANCE = 1e-10  # on a group's singular values, relative to the largest


def standardise(
    design: Design, penalty: Penalty, columns: Array, scaled: bool, centred: Array, has_effects: bool = False
) -> tuple[Basis, Penalty]:
    """A basis for `columns`, and the penalty on its working columns.

    The design's column 0 is the constant, whether or not the model has an intercept. If it has, the columns marked
    `centred` are centred. Columns that never vary are left out, so their coefficients are zero. Absorbed
    effects hold the constant, so they count as an intercept that needs no centring.
    """
    means, variances = _moments(design)
    intercept = len(columns) > 0 and columns[0] == 0
    constant = variances <= CONSTANT * means * means
    variances[constant] = 0 if intercept or has_effects else means[constant] ** 2
    variances[0] = 1
    varying = variances[columns] > 0
    columns, penalty = columns[varying], penalty.on(np.flatnonzero(varying))
    shift = np.append(0, (means * centred)[columns[1:]]) if intercept else None
    scales = 1 / np.sqrt(variances[columns]) if scaled else None
    basis = Basis(design.width, columns, shift, scales)
    if isinstance(penalty, GroupLasso):
        if penalty.sizes.max(initial=1) > 1:
            return _orthonormalise(design, basis, penalty, means, has_effects)
        return basis, ElasticNet(1.0, penalty.penalised)  # on single columns it is the lasso, whose solver is exact
    if not penalty.l1_ratio and np.count_nonzero(penalty.penalised) > design.totals.rows:
        return _row_space(design, basis, penalty)
    return basis, penalty


def column_squares(block: Block) -> Array:
    X, mass = without_effects(block.X), np.ones(len(block)) if block.mass is None else block.mass
    if isinstance(X, SplitMatrix):
        return X.interleave(mass @ X.dense**2, X.coded.power(2).T @ mass)
    return np.einsum("ij,ij->j", X, X) if block.mass is None else np.einsum("ij,ij,i->j", X, X, mass)


def _moments(design: Design) -> tuple[Array, Array]:
    def sums(block: Block) -> tuple[Array, Array]:
        constant = as_dense(take_columns(block.X, np.zeros(1, int)))[:, 0]
        return times(constant, block.mass) @ block.X, column_squares(block)

    first, second = design.reduce(sums)
    total = first[0]
    means = first / total
    variances = second / total - means * means
    cancelled = np.flatnonzero(variances < CANCELLING * means * means)[1:]
    if len(cancelled):
        centred = Basis(design.width, np.append(0, cancelled), np.append(0, means[cancelled]))
        leftover, second = design.in_basis(centred).reduce(sums)
        means[cancelled] += leftover[1:] / total
        variances[cancelled] = second[1:] / total - (leftover[1:] / total) ** 2
    return means, variances


def _orthonormalise(
    design: Design, basis: Basis, penalty: GroupLasso, means: Array, has_effects: bool
) -> tuple[Basis, Penalty]:
    """Give each group uncorrelated columns of unit variance, as many as its rank."""
    spans = [np.arange(start, start + size) for start, size in zip(penalty.starts, penalty.sizes)]
    shift = None if basis.shift is None else np.append(0, means[basis.kept[1:]])
    centred = Basis(basis.width, basis.kept, means[basis.kept] if has_effects else shift, basis.transform)
    blocks = []
    for span in spans:
        if len(span) == 1:
            blocks.append(basis.transform[span, None])
            continue
        group = design.in_basis(centred.restrict(span))
        root = group.reduce(lambda block: qr_r(weighted_rows(block)), merge_qr_r)
        _, values, directions = np.linalg.svd(root / np.sqrt(design.totals.weight), full_matrices=False)
        rank = np.count_nonzero(values > RANK_TOLERANCE * values[0])
        blocks.append(basis.transform[span, None] * directions[:rank].T / values[:rank])
    ranks = [block.shape[1] for block in blocks]
    transform = sparse.csc_array(sparse.block_diag([sparse.coo_array(block) for block in blocks]))
    grouped = GroupLasso(np.repeat(penalty.penalised[penalty.starts], ranks), np.repeat(np.arange(len(ranks)), ranks))
    return Basis(basis.width, basis.kept, shift, transform), grouped


def active_part(design: Design, basis: Basis, penalty: Penalty, coef: Array) -> tuple[Basis, Penalty, Array]:
    """The basis, penalty and coefficients of the active columns, on no more of them than inference needs."""
    active = penalty.active(coef)
    basis, penalty, coef = basis.restrict(active), penalty.on(active), coef[active]
    if not 0 < penalty.l1_ratio < 1 or len(active) <= 2 * design.totals.rows or design.equations:
        return basis, penalty, coef
    reduced, _ = _row_space(design, basis, penalty, coef)
    scales = np.ones(len(coef)) if basis.transform is None else basis.transform
    free = np.arange(reduced.transform.shape[1]) < np.count_nonzero(~penalty.penalised)
    return reduced, ElasticNet(penalty.l1_ratio, ~free), (coef / scales) @ reduced.transform


def _row_space(design: Design, basis: Basis, penalty: Penalty, coef: Array | None = None) -> tuple[Basis, Penalty]:
    """A ridge penalty ignores rotations, so wide data needs only the span of its rows, and of `coef` if given."""
    free, penalised = np.flatnonzero(~penalty.penalised), np.flatnonzero(penalty.penalised)
    rows = as_dense(basis.restrict(penalised).apply(design.without_effects().sample(design.totals.rows).X))
    rows = rows if coef is None else np.vstack([rows, coef[penalised]])
    transform = np.zeros((len(basis.kept), len(free) + len(rows)))
    transform[free, np.arange(len(free))] = 1
    transform[penalised, len(free) :] = np.linalg.qr(rows.T)[0]
    if basis.transform is not None:
        transform *= basis.transform[:, None]
    reduced = ElasticNet(0.0, np.arange(transform.shape[1]) >= len(free))
    return Basis(basis.width, basis.kept, basis.shift, transform), reduced
