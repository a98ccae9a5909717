"""What a reader must be told about a fit."""

import numpy as np

from statreg.errors import counted, listing
from statreg.inference.analysis import Analysis
from statreg.inference.leverage import high_leverage_rows
from statreg.losses import Huber, NegativeBinomial, Poisson, Quantile, Squared


def fit_warnings(fit: Analysis) -> list[str]:
    """Said as warnings when the model is fitted, and kept as notes."""
    solution, names, loss = fit.solution, fit.model.layout.names, fit.loss
    warnings = [*fit.model.warnings, *solution.warnings]
    if len(solution.aliased):
        warnings.append(
            f"Aliased, so NaN: {listing(names[j] for j in solution.aliased)}. "
            "Each is constant or a combination of earlier columns."
        )
    if solution.separation:
        cure = (
            "firth=True" if fit.options.method == "logistic" else 'penalty="ridge" (or, for a logistic fit, firth=True)'
        )
        infinite = listing(names[j] for j in np.flatnonzero(solution.separation.limits != 0))
        warnings.append(
            f"Separation: {infinite} can grow without limit, fitting {counted(solution.separation.rows, 'row')} "
            f"perfectly. The other coefficients come from the remaining rows. For finite estimates use {cure}."
        )
    if fit.zero_scale:
        cure = " To fix the threshold instead, give delta=." if isinstance(loss, Huber) else ""
        warnings.append(
            "The scale of the residuals is zero: the fit is exact, or most responses are tied. The coefficients are "
            f"the limiting ones, and have no standard errors.{cure}"
        )
    if isinstance(loss, NegativeBinomial) and not loss.alpha:
        warnings.append(
            "The counts are no more variable than Poisson counts, so theta is infinite and the fit is Poisson's."
        )
    if fit.options.is_sandwich or fit.options.method == "mm":
        warnings += fit.covariance.warnings
        if not fit.covariance.undefined and (lost := _without_variance(fit)) and fit.covariance.blind is None:
            warnings.append(
                f"No standard error for {listing(lost)}: there is no variation between independent groups to go by."
            )
    return warnings


def _without_variance(fit: Analysis) -> list[str]:
    params = fit.solution.params
    return [
        fit.model.layout.names[j] for j in fit.solution.basis.kept if np.isnan(fit.bse[j]) and np.isfinite(params[j])
    ]


def all_notes(fit: Analysis) -> list[str]:
    notes, loss = [*fit.remarks, *fit_warnings(fit)], fit.loss
    if isinstance(loss, Huber | Quantile) and not fit.options.penalty and (count := high_leverage_rows(fit)):
        notes.append(
            f"High leverage in {counted(count, 'row')}. This method resists outliers in the response, not in the "
            'predictors; method="mm" resists both.'
        )
    if isinstance(loss, Squared) and fit.has_residual_df and fit.is_rounding(fit.deviance):
        notes.append("The fit is exact, so its standard errors and tests reflect only rounding.")
    if type(loss) is Poisson and not fit.options.is_sandwich and fit.df_resid > 5:
        pearson = fit.fitted.total(
            lambda block, eta: block.residuals(np.exp(eta)) ** 2 / np.maximum(np.exp(eta), 1e-300)
        )
        if (excess := pearson / fit.df_resid) > 1.25 + 3 * np.sqrt(2 / fit.df_resid):
            notes.append(
                f"The counts vary {excess:.3g} times as much as Poisson counts would, so these standard errors are too "
                'small. Use method="negbin" or cov_type="HC1".'
            )
    return notes
