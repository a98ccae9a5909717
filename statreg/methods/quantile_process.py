"""The joint covariance of quantile fits to the same design, for the test that their slopes are equal.

Koenker (2005, section 3.3) gives it for independent rows. Under a sandwich the fits' scores are set side by side.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np

from statreg.covariance import CovarianceEstimator, Sandwich
from statreg.design import Block, Design
from statreg.design.matrix import as_dense
from statreg.limits import check_memory
from statreg.linalg import Array
from statreg.losses.location import Quantile
from statreg.methods.estimate import Estimate
from statreg.methods.quantile_density import DensitySandwich, score_gram


def joint_covariance(estimates: Sequence[Estimate], estimator: CovarianceEstimator) -> Array:
    """Of their working coefficients, one fit after another, without any small-sample factor."""
    size = len(estimates) * estimates[0].solution.design.width
    check_memory(size, 4 * size, "The fits' joint covariance", "Test fewer quantiles.")
    if isinstance(estimator, Sandwich):
        return estimator.meat(_influences(estimates, estimator), estimates[0].df_resid).matrix
    taus = np.array([cast(Quantile, estimate.loss).tau for estimate in estimates])
    if isinstance(estimator, DensitySandwich):
        breads = np.vstack([estimator.bread(estimate.solution).matrix for estimate in estimates])
    else:
        breads = np.vstack([estimate.small_sample_bread().matrix for estimate in estimates])
    signs = np.minimum.outer(taus, taus) - np.outer(taus, taus)
    return np.kron(signs, np.ones((breads.shape[1],) * 2)) * (breads @ score_gram(estimates[0].solution) @ breads.T)


def _influences(estimates: Sequence[Estimate], estimator: Sandwich) -> Design:
    """Rows that hold each one's influence on every fit's coefficients."""
    parts = [
        (one.solution.working, one.method.slopes(one), estimator.correction(one), estimator.bread(one).matrix)
        for one in estimates
    ]

    def side_by_side(block: Block) -> Block:
        X, columns = as_dense(block.X), []
        for working, slopes, correct, bread in parts:
            eta = block.eta(working)
            columns.append(correct(block, eta, slopes(block, eta))[:, None] * (X @ bread))
        return block.replace(X=np.hstack(columns), score=np.ones(len(block))).as_observations()

    design = estimates[0].solution.design.viewed(side_by_side)
    return Design(design.parts, design.totals, design.width * len(parts), view=design.view)
