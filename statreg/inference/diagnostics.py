"""Measures of each row's influence, and of each term's collinearity."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statreg.design import Block
from statreg.errors import StatregError
from statreg.inference.regression import Regression, require_unpenalised
from statreg.lazy import remembered
from statreg.linalg import Array, invert_symmetric
from statreg.losses import Loss
from statreg.methods import Method
from statreg.solvers.solution import Coefficients, leverages

DIAGNOSTICS = ["fitted", "resid", "std_resid", "leverage", "cooks_distance", "weight"]
LEAST_ROOM = 1e-10  # between a leverage and one; with less, the residual is rounding


@dataclass(frozen=True, eq=False)
class Diagnoser:
    """Gives the `DIAGNOSTICS` of any rows. It holds none, so that it can be sent to each partition."""

    method: Method
    loss: Loss
    coefficients: Coefficients
    hat_inverse: Array
    dispersion: float
    fitted_df: float

    @staticmethod
    def of(fit: Regression) -> "Diagnoser":
        estimate = fit.estimate
        fitted_df = estimate.nobs - estimate.df_resid
        return Diagnoser(
            fit.method, estimate.loss, fit.coefficients, estimate.hat_inverse, estimate.dispersion, fitted_df
        )

    def __call__(self, block: Block) -> list[Array]:
        loss, eta = self.loss, self.coefficients.eta(block.X, block.offset)
        mean = loss.link.inverse(eta)
        with np.errstate(divide="ignore", invalid="ignore"):
            leverage = self._leverage(block, eta)
            weight = self.method.robustness(loss, block, eta, self.dispersion)
            room = np.where(leverage < 1 - LEAST_ROOM, 1 - leverage, np.nan)
            standardised = loss.diagnostic_residuals(block, eta) / np.sqrt(self.dispersion * room)
            left_out = weight * loss.pearson_residuals(block, eta) / room
            cook = left_out**2 * leverage / (self.dispersion * self.fitted_df)
        return [mean, block.y - mean, standardised, leverage, cook, weight]

    def _leverage(self, block: Block, eta: Array) -> Array:
        working = block.replace(X=self.coefficients.basis.apply(block.X))
        if self.coefficients.separation is None:
            return leverages(working, eta, self.loss, self.hat_inverse)
        finite = np.isfinite(eta)  # a separated row has none
        return leverages(working, np.where(finite, eta, 0), self.loss, self.hat_inverse) * finite


@remembered
def row_diagnostics(fit: Regression) -> dict[str, Array]:
    fit.data.design.whole("A plot of the rows")
    return dict(zip(DIAGNOSTICS, fit.data.design.columns_of(Diagnoser.of(fit))))


def variance_inflation(fit: Regression) -> pd.DataFrame:
    """Fox and Monette's (1992) generalised factors, from the model-based correlations of the coefficients."""
    require_unpenalised(fit, "Variance inflation")
    layout, kept = fit.layout, fit.coefficients.basis.kept
    if not layout.plan.intercept:
        raise StatregError("Variance inflation compares terms after removing their means, so it needs an intercept.")
    back_transform = fit.coefficients.back_transform
    covariance = (back_transform @ fit.estimate.hat_inverse @ back_transform.T)[1:, 1:]
    correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    precision, rows = invert_symmetric(correlation), []
    for columns in layout.terms.values():
        block = np.ix_(*[np.flatnonzero(np.isin(kept[1:], columns))] * 2)
        factor = np.exp(np.linalg.slogdet(correlation[block])[1] + np.linalg.slogdet(precision[block])[1])
        factor = factor if block[0].size == len(columns) else np.inf
        rows.append((factor, len(columns), factor ** (0.5 / len(columns))))
    return pd.DataFrame(rows, pd.Index(map(layout.label, layout.terms), name="term"), ["vif", "df", "se_inflation"])
