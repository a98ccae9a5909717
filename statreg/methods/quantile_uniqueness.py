"""Whether other coefficients give a quantile fit's loss too.

At the minimum, slopes between tau - 1 and tau for the rows on the fit balance the other rows' slopes. A row whose slope
must lie at an end of that range can leave the fit at no cost. The coefficients are free along every direction that
keeps the remaining rows on it (Koenker 2005, theorem 2.1).
"""

import numpy as np
from scipy import sparse

from statreg.design import Block
from statreg.design.block import times
from statreg.design.matrix import as_dense, quadratic_forms
from statreg.linalg import Array
from statreg.methods.quantile_density import on_fit_floor
from statreg.solvers.solution import Solution

AT_THE_END = 1e-6  # the room, as a share of one row's range of slopes, that counts as none
MOST_TIES = 2_000  # more distinct rows on the fit all but surely hold it in place, and make a slow programme
MOST_CELLS = 10**7
ROUNDING = 1e-12  # relative, in squares


def not_unique(solution: Solution, tau: float) -> Array:
    """The columns whose coefficients could change at no cost."""
    design, working, nothing = solution.design, solution.working, np.zeros(0, int)
    floor, loss = on_fit_floor(solution), solution.loss

    def on_fit(block: Block) -> Array:
        return np.abs(block.residuals(block.eta(working))) <= floor

    def pull(block: Block) -> Array:
        slopes = loss.derivatives(block, block.eta(working))[1]
        return times(slopes * ~on_fit(block), block.freq) @ block.X

    if not design.width or solution.absorption:  # whose effects are seldom unique
        return nothing
    tied = design.gather(on_fit)
    if len(tied) * design.width > MOST_CELLS:
        return nothing
    rows, which = np.unique(as_dense(tied.X), axis=0, return_inverse=True)
    if not design.width <= len(rows) <= MOST_TIES + design.width:
        return nothing
    weights = np.bincount(which.ravel(), times(tied.counts, tied.residual_scales))
    units = np.sqrt(solution.gram_inverse.diagonal())
    rows = rows * units
    held = _room(rows, weights / weights.min(), design.reduce(pull) * units / weights.min(), tau) > AT_THE_END
    if held.all():
        return nothing
    values, vectors = np.linalg.eigh(rows[held].T @ rows[held])
    back_transform = solution.coefficients.back_transform
    moves = back_transform @ (units[:, None] * vectors[:, values <= ROUNDING * values[-1]])
    free = (moves * moves).sum(axis=1) > ROUNDING * quadratic_forms(back_transform, solution.gram_inverse)
    return solution.coefficients.basis.kept[free]


def _room(rows: Array, weights: Array, pull: Array, tau: float) -> Array:
    """How far each row's slope can stay from the ends of its range, while slopes @ rows = pull."""
    count = len(rows)
    if count == rows.shape[1]:
        slopes = np.linalg.lstsq(rows.T, pull)[0]
        return np.minimum(tau * weights - slopes, slopes - (tau - 1) * weights)
    from scipy.optimize import linprog

    one, scale = sparse.eye_array(count), np.abs(rows).max(axis=0)
    result = linprog(
        np.repeat([0, -1], count),
        sparse.block_array([[one, one], [-one, one]]),
        np.append(tau * weights, (1 - tau) * weights),
        sparse.hstack([sparse.csr_array((rows / scale).T), sparse.csr_array((rows.shape[1], count))]),
        pull / scale,
        [(None, None)] * count + [(0, 100 * AT_THE_END)] * count,
    )
    return result.x[count:] if result.success else np.ones(count)
