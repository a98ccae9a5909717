"""The parts of a fit that a single row or cluster determines, so that its residuals say nothing of their error."""

import numpy as np
from scipy import sparse

from statreg.covariance.base import EstimatingEquations
from statreg.covariance.meat import merge_sums, sum_by_label
from statreg.design import Block
from statreg.design.block import times
from statreg.design.design import WHOLE_PARTS
from statreg.design.matrix import as_dense, magnitudes, quadratic_forms, scale_rows, take_columns
from statreg.linalg import Array, gram_root
from statreg.losses import Loss
from statreg.solvers.solution import Solution, leverages
from statreg.tolerances import LEVERAGE_ONE

FITTED_EXACTLY = 1e-6  # a residual's share of the largest fitted value


def leverage_one_directions(equations: EstimatingEquations, cluster_ways: int) -> Array:
    """A column, of unit length in `hat_inverse`, for each such part."""
    solution, inverse = equations.solution, equations.hat_inverse
    if not cluster_ways:
        return _of_rows(solution, inverse)
    found = (part for way in range(cluster_ways) for part in _of_clusters(solution, inverse, way))
    return np.hstack([inverse[:, :0], *found])


def _of_rows(solution: Solution, inverse: Array) -> Array:
    working, loss = solution.working, solution.loss  # so that the rows are not sent with `alone`

    def alone(block: Block) -> Array:
        """Such a row is fitted exactly, which is quicker to see than its leverage."""
        eta = block.eta(working)
        mean = loss.link.inverse(eta)
        exact = np.flatnonzero(np.abs(block.y - mean) <= FITTED_EXACTLY * np.abs(mean).max(initial=0))
        return exact[leverages(block.take(exact), eta[exact], loss, inverse) > LEVERAGE_ONE]

    rows = as_dense(solution.design.gather(alone).X)
    return inverse @ rows.T / np.sqrt(quadratic_forms(rows, inverse))


def _of_clusters(solution: Solution, inverse: Array, way: int) -> list[Array]:
    """A cluster's block of the hat matrix can have an eigenvalue of one only if its trace reaches one."""
    working, loss = solution.working, solution.loss

    def traces(block: Block) -> list[tuple[Array, Array]]:
        leverage = times(leverages(block, block.eta(working), loss, inverse), block.freq)
        return [sum_by_label(np.ones((len(block), 1)), np.asarray(block.clusters)[:, way], leverage)]

    def grams(block: Block) -> tuple[sparse.csr_array, ...]:
        clusters = np.asarray(block.clusters)[:, way]
        order = np.argsort(clusters)
        spans = zip(*(np.searchsorted(clusters[order], candidates, side) for side in ("left", "right")))
        return tuple(_sparse_gram(block.take(order[start:stop]), working, loss) for start, stop in spans)

    [(labels, totals)] = solution.design.reduce(traces, merge_sums)
    candidates = labels[totals[:, 0] > LEVERAGE_ONE]
    if not len(candidates):
        return []
    found = []
    for gram in solution.design.reduce(grams, rows=WHOLE_PARTS):
        used = np.flatnonzero(gram.diagonal())
        root = gram_root(gram[used][:, used].toarray())
        values, vectors = np.linalg.eigh(root @ inverse[np.ix_(used, used)] @ root.T)
        found.append(inverse[:, used] @ root.T @ vectors[:, values > LEVERAGE_ONE])
    return found


def _sparse_gram(block: Block, working: Array, loss: Loss) -> sparse.csr_array:
    """Sparse, since a cluster touches few of the columns of a large factor."""
    weights = times(block.counts, loss.working_weights(block, block.eta(working)))
    used = np.flatnonzero(np.ones(len(block)) @ magnitudes(block.X))
    rows = scale_rows(as_dense(take_columns(block.X, used)), np.sqrt(weights))
    indices = np.repeat(used, len(used)), np.tile(used, len(used))
    return sparse.csr_array(((rows.T @ rows).ravel(), indices), shape=(block.X.shape[1],) * 2)
