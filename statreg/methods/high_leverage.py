"""Rows far out in the predictors, against which a method that resists only outlying responses is no defence."""

import numpy as np
from scipy.special import chdtri

from statreg.design import Block
from statreg.design.matrix import as_dense, take_columns, without_effects
from statreg.errors import counted
from statreg.methods.estimate import Estimate
from statreg.solvers.solution import Hat, unit_leverages

FALSE_ALARMS = 1e-4  # the share of rows of normal predictors that pass the limit on leverage
FEW_ROWS = 3e-4  # a share of rows that is not worth a note
FAR = 8  # median absolute deviations
ALWAYS_HIGH = 0.15  # a leverage, unless it is under three times the mean
MM_RESISTS = '; method="mm" resists both'


def high_leverage_notes(estimate: Estimate) -> list[str]:
    if estimate.is_penalised or not (count := _count(estimate)):
        return []
    cure = "" if estimate.data.design.levels and not estimate.solution.absorbed[0].are_reported else MM_RESISTS
    return [
        f"High leverage in {counted(count, 'row')}. This method resists outliers in the response, not in the "
        f"predictors{cure}."
    ]


def _count(estimate: Estimate) -> int:
    """Their number, if it is more than normal predictors would give.

    A clump of such rows hides its own leverage, so each column is also judged by its median and MAD.
    """
    raw, coefficients, n = estimate.data.design, estimate.solution.coefficients, estimate.nobs
    width, loss = estimate.solution.design.width + bool(raw.levels), estimate.loss
    hat = Hat(estimate.hat_inverse)  # of the slopes alone, as it is no fault of a row that its level is small
    if width < 2:
        return 0
    limit = max(3 * width / n, min(ALWAYS_HIGH, (1 + chdtri(width - 1, FALSE_ALARMS)) / n))
    columns = np.arange(raw.width) if raw.is_coded is None else np.flatnonzero(~raw.is_coded)
    sample = raw.without_effects().columns(columns).sample(5000)
    rows = as_dense(sample.X)
    middle = np.quantile(rows, 0.5, axis=0, weights=sample.freq, method="inverted_cdf")
    reach = FAR * np.quantile(np.abs(rows - middle), 0.5, axis=0, weights=sample.freq, method="inverted_cdf")
    reach[reach == 0] = np.inf

    def count(block: Block) -> float:
        leverage = unit_leverages(coefficients.in_working_columns(block), block.y, loss, hat)
        far = (np.abs(as_dense(take_columns(without_effects(block.X), columns)) - middle) > reach).any(axis=1)
        return block.total((leverage > limit) | far)

    found = int(raw.reduce(count))
    return found if found > FEW_ROWS * n else 0
