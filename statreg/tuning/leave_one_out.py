"""Ridge regression's error on rows left out, without refitting.

A row's residual, when it is left out, is its residual in the whole fit divided by one less its leverage. Generalised
cross-validation puts the mean leverage in its place (Golub, Heath and Wahba 1979).
"""

import numpy as np

from statreg.design import Basis, Block, Design
from statreg.design.block import times
from statreg.linalg import Array
from statreg.solvers.absorbed.within import least_squares_within
from statreg.solvers.paths import RidgePath
from statreg.tolerances import LEVERAGE_ONE
from statreg.tuning.validation import Errors


def generalised_errors(ridge: RidgePath, rows: Design, lams: Array, effects: int) -> Errors:
    (directions, _, response), removed = ridge.spectrum, ridge.shrinkage(lams)
    block, totals = ridge.design.block, rows.totals
    rss = np.sum((block.y - block.X @ (directions @ response)) ** 2) + response**2 @ removed**2
    df_resid = totals.nobs - effects - len(response) + removed.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return Errors(rss / totals.weight / (df_resid / totals.nobs) ** 2, np.full(len(lams), np.nan))


def leave_one_out_errors(ridge: RidgePath, basis: Basis, rows: Design, lams: Array) -> Errors:
    """`rows` is the design before compression, and `basis` its standardisation."""
    (directions, _, response), removed = ridge.spectrum, ridge.shrinkage(lams)
    centred = rows.in_basis(Basis(basis.width, basis.columns, basis.shift))
    centred, system = least_squares_within(centred) if rows.levels else (centred, None)
    rotation = Basis(len(basis.kept), transform=basis.transform).expand(directions)

    def summarise(block: Block) -> Array:
        """Arrays of rows x lambdas are updated in place, since they are most of the work."""
        U = block.X @ rotation
        weights = times(times(np.ones(len(block)), block.weights), block.sampling)[:, None]
        residuals = U @ (response[:, None] * removed)
        residuals += (block.target - U @ response)[:, None]
        U *= U
        room = U @ removed  # one less the leverage, over the row's weight
        whole = 1 / weights
        if system and block.levels is not None:
            whole = whole - system.forms(block.levels)[:, None]
            whole[whole * weights < 1 - LEVERAGE_ONE] = np.inf  # a level's only row has no prediction to score
        room += np.maximum(whole - U.sum(axis=1, keepdims=True), 0)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            squares = np.square(np.divide(residuals, room, out=residuals), out=residuals)
            shares = times(1 / weights[:, 0], block.copies)
            return np.array([shares @ squares, (shares / weights[:, 0] ** 2) @ (squares * squares)])

    mean, second = centred.reduce(summarise) / rows.totals.weight
    with np.errstate(invalid="ignore"):
        return Errors(mean, np.sqrt(np.maximum(second - mean * mean, 0) / max(rows.totals.nobs - 1, 1)))
