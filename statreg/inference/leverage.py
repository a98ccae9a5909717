"""Leverage: of rows, of rows far out in the predictors, and where a row or cluster has all of it."""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.special import chdtri

from statreg.design import Block
from statreg.design.block import times
from statreg.design.matrix import as_dense, gram, magnitudes, quadratic_forms, scale_rows, take_columns
from statreg.inference.meat import merge_sums, sum_by_label
from statreg.inference.statistics import Statistics
from statreg.linalg import Array, gram_root, invert_symmetric
from statreg.losses import Bisquare, GeneralisedLoss

ONE = 1 - 1e-8
REJECTED = 0.1  # a robustness weight below this leaves a row next to no say


def _weights(fit: Statistics, block: Block, eta: Array) -> Array | None:
    return fit.loss.information(block, eta) if isinstance(fit.loss, GeneralisedLoss) else block.weights


def leverages(fit: Statistics, block: Block, eta: Array) -> Array:
    """Of one copy of each row of the working design."""
    return times(quadratic_forms(block.X, fit.hat_inverse), _weights(fit, block, eta))


def inflated(fit: Statistics, block: Block, eta: Array, scores: Array) -> Array:
    """Scores corrected for leverage as HC2 or HC3 asks. A row of leverage one has none to give."""
    power = {"HC2": 0.5, "HC3": 1.0}.get(fit.options.cov_type)
    if not power:
        return scores
    own = leverages(fit, block, eta)
    return np.where(own < ONE, scores / (1 - np.minimum(own, ONE)) ** power, 0)


def blind_directions(fit: Statistics, ways: int) -> Array:
    """A column, of unit length in `hat_inverse`, for each part of the fit that one row or one cluster determines."""
    design, working, inverse = fit.solution.design, fit.solution.working, fit.hat_inverse
    if ways:
        return np.hstack([inverse[:, :0], *(part for way in range(ways) for part in _within_clusters(fit, way))])

    def alone(block: Block) -> Array:
        eta = block.eta(working)
        mean = fit.loss.mean(eta)
        near = np.flatnonzero(
            np.abs(block.y - mean) <= 1e-6 * np.abs(mean).max(initial=0)
        )  # such a row is fitted exactly
        return near[leverages(fit, block.take(near), eta[near]) > ONE]

    rows = as_dense(design.gather(alone).X)
    return inverse @ rows.T / np.sqrt(quadratic_forms(rows, inverse))


def decided_by_survivors(fit: Statistics, loss: Bisquare) -> Array:
    """As `blind_directions`, for the parts of an MM fit where no row that it keeps has a residual to show."""
    design, working = fit.solution.design, fit.solution.working

    def residuals(block: Block) -> Array:
        return block.residuals(block.eta(working))

    def kept(block: Block) -> Array:
        return times(1.0 * (loss.robustness(residuals(block)) > REJECTED), block.mass)

    survivors = design.gram(kept)
    inverse = invert_symmetric(survivors + 1e-12 * fit.gram)

    def uninformative(block: Block) -> Array:
        weights = kept(block)
        exact = (weights > 0) & (np.abs(residuals(block)) < 1e-6 * loss.scale)
        return exact | (weights * quadratic_forms(block.X, inverse) > ONE)

    silent = design.gather(uninformative)
    if not len(silent):
        return inverse[:, :0]
    values, vectors = eigh(survivors - gram(silent.X, kept(silent)), fit.gram)
    return vectors[:, values < 1e-9]


def _within_clusters(fit: Statistics, way: int) -> list[Array]:
    """A cluster's block of the hat matrix can have an eigenvalue of one only if its trace reaches one."""
    design, working, inverse = fit.solution.design, fit.solution.working, fit.hat_inverse

    def traces(block: Block) -> list[tuple[Array, Array]]:
        own = times(leverages(fit, block, block.eta(working)), block.freq)
        return [sum_by_label(np.ones((len(block), 1)), np.asarray(block.clusters)[:, way], own)]

    [(labels, totals)] = design.reduce(traces, merge_sums)
    candidates = labels[totals[:, 0] > ONE]

    def grams(block: Block) -> tuple[sparse.csr_array, ...]:
        clusters = np.asarray(block.clusters)[:, way]
        order = np.argsort(clusters)
        spans = zip(*(np.searchsorted(clusters[order], candidates, side) for side in ("left", "right")))
        return tuple(_sparse_gram(fit, block.take(order[start:stop])) for start, stop in spans)

    found = []
    for own in design.reduce(grams, rows=2**62) if len(candidates) else ():
        used = np.flatnonzero(own.diagonal())
        root = gram_root(own[used][:, used].toarray())
        values, vectors = np.linalg.eigh(root @ inverse[np.ix_(used, used)] @ root.T)
        found.append(inverse[:, used] @ root.T @ vectors[:, values > ONE])
    return found


def _sparse_gram(fit: Statistics, block: Block) -> sparse.csr_array:
    """Sparse, since a cluster touches few of the columns of a large factor."""
    ones = np.ones(len(block))
    weights = times(times(ones, _weights(fit, block, block.eta(fit.solution.working))), block.freq)
    used = np.flatnonzero(ones @ magnitudes(block.X))
    rows = scale_rows(as_dense(take_columns(block.X, used)), np.sqrt(weights))
    indices = np.repeat(used, len(used)), np.tile(used, len(used))
    return sparse.csr_array(((rows.T @ rows).ravel(), indices), shape=(block.X.shape[1],) * 2)


def high_leverage_rows(fit: Statistics) -> int:
    """Rows far out in the predictors, if there are more than normal predictors would give.

    A clump of such rows hides its own leverage, so each column is also judged by its median and MAD.
    """
    design, n = fit.solution.design, fit.nobs
    if design.width < 2:
        return 0
    limit = max(3 * design.width / n, min(0.15, (1 + chdtri(design.width - 1, 1e-4)) / n))
    raw = fit.model.design
    columns = np.arange(raw.width) if raw.is_coded is None else np.flatnonzero(~raw.is_coded)
    sample = raw.columns(columns).sample(5000)
    rows = as_dense(sample.X)
    middle = np.quantile(rows, 0.5, axis=0, weights=sample.freq, method="inverted_cdf")
    reach = 8 * np.quantile(np.abs(rows - middle), 0.5, axis=0, weights=sample.freq, method="inverted_cdf")
    reach[reach == 0] = np.inf

    def count(block: Block) -> float:
        leverage = leverages(fit, block.replace(X=fit.solution.basis.apply(block.X)), block.y)
        far = (np.abs(as_dense(take_columns(block.X, columns)) - middle) > reach).any(axis=1)
        return block.total((leverage > limit) | far)

    found = int(raw.reduce(count))
    return found if found > 3e-4 * n else 0
