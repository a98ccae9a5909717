"""Absorbed factors beside clusters.

A factor that is nested in the clusters can be left out of their blocks of the hat matrix, once it is taken out of the
other columns (Pustejovsky and Tipton 2018, theorem 2). One that is not, and has few levels, goes back in as dummies. Of
any other, the leverage of each level within each cluster is allowed for, apart from the rest.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, lapack

from statreg.covariance.base import DegreesOfFreedom, WorkingModel
from statreg.covariance.meat import cluster_labels, merge_sums, position_of, sum_by_label
from statreg.design import Block, Design
from statreg.design.block import cell_codes, times
from statreg.design.levels import Indicators, of_slopes
from statreg.design.levels.indicators import spans
from statreg.design.matrix import AbsorbedMatrix, Matrix, as_dense, gram, take_columns
from statreg.linalg import Array, invert_symmetric
from statreg.solvers.absorbed.perfect import levels_of
from statreg.solvers.solution import Solution
from statreg.tolerances import TINY

FEW_LEVELS, AFFORDABLE_WORK = 100, 2e9  # dummies go back in up to that many, or while rows x dummies^2 is below this
DEPENDENT = 1e-9
MOST_LEVERAGE = 0.99


class _Seen(NamedTuple):
    """For each level."""

    has_rows: Array
    cluster: Array  # of one of them
    has_others: Array

    def merged(self, other: "_Seen") -> "_Seen":
        differ = self.has_rows & other.has_rows & (self.cluster != other.cluster)
        cluster = np.where(self.has_rows, self.cluster, other.cluster)
        return _Seen(self.has_rows | other.has_rows, cluster, self.has_others | other.has_others | differ)


def straddling_levels(design: Design, grouping: int) -> list[Array]:
    """For each absorbed factor, which of its levels have rows in more than one cluster."""

    def of_factor(codes: Array, size: int, labels: Array) -> _Seen:
        seen = _Seen(np.zeros(size, bool), np.zeros(size, labels.dtype), np.zeros(size, bool))
        seen.has_rows[codes], seen.cluster[codes] = True, labels
        seen.has_others[codes[seen.cluster[codes] != labels]] = True
        return seen

    def of_rows(block: Block) -> list[_Seen]:
        labels = cluster_labels(block, grouping)
        return [of_factor(codes, size, labels) for codes, size in zip(levels_of(block).codes, design.levels)]

    found = design.reduce(of_rows, lambda pieces: [functools.reduce(_Seen.merged, each) for each in zip(*pieces)])
    return [seen.has_others for seen in found]


def effects_across_clusters(solution: Solution, ways: int) -> int:
    """The number that CR1 counts: the constant, and the rest of each factor that no way of clustering holds."""
    absorption, effects = solution.absorbed
    design = absorption.design
    by_way = zip(*(straddling_levels(design, way) for way in range(ways)))
    across = [span for span, found in zip(spans(design.levels), by_way) if all(levels.any() for levels in found)]
    return min(1 + sum(int(effects.is_known[span].sum()) - 1 for span in across), effects.system.rank)


def beside_effects(solution: Solution, model: WorkingModel, grouping: int, power: float = 0.0) -> WorkingModel:
    """The working model for one way of clustering, whose first columns are the slopes'.

    Its rows keep any scores, which are multiplied by (I - H)^-`power` for each factor whose hat matrix it leaves out.
    """
    if solution.absorption is None or (effects := solution.coefficients.effects) is None:
        return model
    sizes, weights, width = solution.absorption.design.levels, model.weights, model.design.width
    straddling = straddling_levels(solution.absorption.design, grouping)
    nested = [k for k, levels in enumerate(straddling) if not levels.any()]
    crossed = sorted((k for k in range(len(sizes)) if k not in nested), key=sizes.__getitem__)
    most = max(FEW_LEVELS, np.sqrt(AFFORDABLE_WORK / model.design.totals.rows))
    few = crossed[: np.searchsorted(np.cumsum([sizes[k] for k in crossed]), most, "right")]
    inverse_weights = np.concatenate(straddling) / np.where(effects.is_known, effects.system.diagonal, np.inf)
    changes = [
        _change_by_cell(model, grouping, k, inverse_weights[spans(sizes)[k]], power)
        for k in (crossed[len(few) :] if power else [])
    ]

    def widened(block: Block) -> Block:
        levels, mass, score = block.levels, times(np.ones(len(block)), weights(block)), block.score
        assert levels is not None
        for change in changes:
            score = score + change(block) * mass / times(np.ones(len(block)), block.freq)
        X = np.hstack([np.asarray(block.X), _some(levels, few).as_sparse().toarray(order="F")]) if few else block.X
        return block.replace(X=X, weights=mass, score=score, levels=_some(levels, nested) if nested else None)

    rows = model.design.viewed(widened)
    products = rows.reduce(lambda block: gram(block.with_effects, block.weights))
    uncancelled = products.diagonal()[width : len(matrix := of_slopes(products))]
    kept = np.append(np.arange(width), width + _independent(matrix[width:, width:], uncancelled))
    projection = products.eliminated.projection[:, kept] if nested else np.zeros(0)

    def demeaned(block: Block) -> Block:
        X = take_columns(block.with_effects, kept)
        return block.replace(X=X.within(projection) if isinstance(X, AbsorbedMatrix) else X)

    matrix = matrix[np.ix_(kept, kept)]
    if solution.penalty_hessian is not None:
        matrix = matrix + block_diag(solution.penalty_hessian, np.zeros((len(kept) - width,) * 2))
    design = replace(rows.viewed(demeaned), width=len(kept))
    return WorkingModel(design, lambda block: block.weights, invert_symmetric(matrix))


def _change_by_cell(
    model: WorkingModel, grouping: int, factor: int, inverse_weights: Array, power: float
) -> Callable[[Block], Array]:
    """What is added to each row's residual. A cell's mean has as its leverage the cell's share of its level."""

    def codes(block: Block) -> Array:
        assert block.levels is not None
        return block.levels.codes[factor]

    def cells(block: Block) -> Array:
        return cell_codes(codes(block).astype(np.uint64), cluster_labels(block, grouping))

    def sums(block: Block) -> list[tuple[Array, Array]]:
        ones = np.ones(len(block))
        mass = times(ones, model.weights(block))
        columns = np.array([mass, mass * inverse_weights[codes(block)], times(np.asarray(block.score), block.freq)])
        return [sum_by_label(columns.T, cells(block), ones)]

    [(labels, totals)] = model.design.reduce(sums, merge_sums)
    mass, leverage, score = totals.T
    growth = (1 - np.minimum(leverage, MOST_LEVERAGE)) ** -power - 1
    changes, position = growth * score / (mass + TINY), position_of(labels)
    return lambda block: changes[position(cells(block))]


def _some(levels: Indicators, factors: list[int]) -> Indicators:
    return Indicators(tuple(levels.codes[k] for k in factors), tuple(levels.sizes[k] for k in factors))


def _independent(matrix: Array, uncancelled: Array) -> Array:
    """Columns that span the rest, given their Gram matrix and their sums of squares before anything was taken out."""
    left = np.flatnonzero(matrix.diagonal() > DEPENDENT * uncancelled)
    if not len(left):
        return left
    scale = np.sqrt(uncancelled[left])
    _, order, rank, _ = lapack.dpstrf(matrix[np.ix_(left, left)] / np.outer(scale, scale), tol=DEPENDENT)
    return left[np.sort(order[:rank] - 1)]


@dataclass(frozen=True, eq=False)
class OfSlopes:
    """A rule for a model that has dummies after the slopes, as a rule for contrasts of the slopes alone."""

    rule: DegreesOfFreedom
    width: int

    def _padded(self, contrasts: Matrix) -> Array:
        return np.pad(as_dense(contrasts), [(0, 0), (0, self.width - contrasts.shape[1])])

    def df(self, contrasts: Matrix) -> Array:
        return self.rule.df(self._padded(contrasts))

    def prediction_df(self, rows: Matrix) -> Array:
        return self.rule.prediction_df(self._padded(rows))

    def joint_df(self, contrasts: Array) -> float:
        return self.rule.joint_df(self._padded(contrasts))
