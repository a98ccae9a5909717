"""Measures of each row's influence, and of each term's collinearity."""

import numpy as np
import pandas as pd

from statreg.design import Block
from statreg.design.block import times
from statreg.design.matrix import quadratic_forms
from statreg.errors import StatregError
from statreg.inference.analysis import Analysis
from statreg.linalg import Array, invert_symmetric
from statreg.losses import Bisquare, GeneralisedLoss, Huber

DIAGNOSTICS = ["fitted", "resid", "std_resid", "leverage", "cooks_distance", "weight"]


class Diagnoser:
    """Holds no rows, so that it can be sent to each partition."""

    def __init__(self, fit: Analysis) -> None:
        self.solution, self.inverse = fit.solution.without_rows(), fit.hat_inverse
        self.dispersion, self.count = fit.dispersion, fit.nobs - fit.df_resid

    def __call__(self, block: Block) -> list[Array]:
        loss, eta = self.solution.loss, self.solution.eta(block.X, block.offset)
        mean, weight, finite = loss.mean(eta), np.ones(len(block)), np.isfinite(eta)
        leverage = quadratic_forms(self.solution.basis.apply(block.X), self.inverse)
        with np.errstate(divide="ignore", invalid="ignore"):
            pearson = residual = block.residuals(mean)
            if isinstance(loss, GeneralisedLoss):
                eta = np.where(finite, eta, 0)
                leverage = leverage * loss.information(block, eta) * finite
                pearson = np.where(residual == 0, 0, residual / np.sqrt(loss.variance(mean)))
                residual = np.sign(residual) * np.sqrt(np.maximum(loss.deviances(block, eta), 0))
            else:
                leverage = times(leverage, block.weights)
            if isinstance(loss, Huber | Bisquare):
                weight = (
                    loss.robustness(residual) if self.dispersion else np.isclose(block.y, mean, 1e-10, 1e-300) * 1.0
                )
            room = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
            standardised = residual / np.sqrt(self.dispersion * room)
            cook = (weight * pearson / room) ** 2 * leverage / (self.dispersion * self.count)
        return [mean, block.y - mean, standardised, leverage, cook, weight]


def variance_inflation(fit: Analysis) -> pd.DataFrame:
    """Fox and Monette's (1992) generalised factors, from the model-based correlations of the coefficients."""
    fit.require_unpenalised("Variance inflation")
    layout, kept = fit.model.layout, fit.solution.basis.kept
    if not layout.plan.intercept:
        raise StatregError("Variance inflation compares terms after removing their means, so it needs an intercept.")
    covariance = (fit.back_transform @ fit.hat_inverse @ fit.back_transform.T)[1:, 1:]
    correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    precision, rows = invert_symmetric(correlation), []
    for columns in layout.terms.values():
        own = np.ix_(*[np.flatnonzero(np.isin(kept[1:], columns))] * 2)
        factor = np.exp(np.linalg.slogdet(correlation[own])[1] + np.linalg.slogdet(precision[own])[1])
        factor = factor if own[0].size == len(columns) else np.inf
        rows.append((factor, len(columns), factor ** (0.5 / len(columns))))
    return pd.DataFrame(rows, pd.Index(map(layout.label, layout.terms), name="term"), ["vif", "df", "se_inflation"])
