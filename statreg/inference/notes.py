"""What a reader must be told about a fit."""

import numpy as np
import pandas as pd

from statreg.errors import counted, listing, warn
from statreg.inference.analysis import Analysis
from statreg.inference.leverage import high_leverage_rows
from statreg.inference.uniqueness import not_unique
from statreg.losses import Bisquare, Huber, NegativeBinomial, Poisson, Quantile, Squared
from statreg.model_frame.training import missing_remark

REFIT = "This refit ignores the selection, so its p-values are too small and its intervals too narrow; see infer()."


def fit_warnings(fit: Analysis) -> list[str]:
    """Said as warnings when the model is fitted, and kept as notes."""
    warnings = [*fit.model.warnings, *fit.solution.warnings, *_estimate_notes(fit)]
    if isinstance(fit.loss, NegativeBinomial) and not fit.loss.alpha:
        warnings.append(
            "The counts are no more variable than Poisson counts, so theta is infinite and the fit is Poisson's."
        )
    if warns_of_errors(fit):
        warnings += [*fit.covariance.warnings, *error_notes(fit)]
    return warnings


def warns_of_errors(fit: Analysis) -> bool:
    """Whether the covariance is computed with the fit, so that its warnings come at once."""
    return fit.options.is_sandwich or fit.options.method == "mm"


def _estimate_notes(fit: Analysis) -> list[str]:
    """On coefficients that are not ordinary estimates."""
    model, solution, names = fit.model, fit.solution, fit.model.layout.names
    notes = []
    if len(solution.aliased):
        one_level = any(len(levels) == 1 for levels in model.encoder.levels.values())
        notes.append(
            f"Aliased, so NaN: {listing(names[j] for j in solution.aliased)}. "
            "Each is constant, or explained by a factor or by earlier columns."
            + (missing_remark(model.length, model.design.totals.rows, model.dropped) if one_level else "")
        )
    if solution.separation:
        cure = (
            "firth=True" if fit.options.method == "logistic" else 'penalty="ridge" (or, for a logistic fit, firth=True)'
        )
        infinite = listing(names[j] for j in np.flatnonzero(solution.separation.limits != 0))
        notes.append(
            f"Separation: {infinite} can grow without limit, fitting {counted(solution.separation.rows, 'row')} "
            f"perfectly. The other coefficients come from the remaining rows. For finite estimates use {cure}."
        )
    if fit.zero_scale:
        cure = " To fix the threshold instead, give delta=." if isinstance(fit.loss, Huber) else ""
        notes.append(
            "The scale of the residuals is zero: the fit is exact, or most responses are tied. The coefficients are "
            f"the limiting ones, and have no standard errors.{cure}"
        )
    return notes


def error_notes(fit: Analysis) -> list[str]:
    """Why a finite coefficient has no standard error, where the estimates' own notes do not say."""
    covariance, solution = fit.covariance, fit.solution
    if covariance.undefined:
        return [] if fit.zero_scale else [f"No standard errors: {covariance.undefined}."]
    lost = np.isnan(fit.bse) & np.isfinite(solution.params)
    if not (names := listing(fit.model.layout.names[j] for j in solution.basis.kept if lost[j])):
        return []
    if covariance.blind is None:
        return [f"No standard error for {names}: there is no variation between independent groups to go by."]
    unit, example = "row", "a level with a single row"
    if covariance.clusters:
        unit, example = "cluster", "a dummy for one cluster"
    elif isinstance(fit.loss, Bisquare):
        example = "a level whose other rows are rejected; which row is kept can then depend on the seed"
    return [
        f"Leverage is one: a single {unit} determines {names} (as with {example}). The residuals say nothing of the "
        "error there, so it is NaN."
    ]


def explain_gaps(frame: pd.DataFrame, fit: Analysis, context: str, otherwise: str) -> pd.DataFrame:
    """Say why a frame that rests on `fit` lacks errors, in a warning and beneath it. `otherwise` is the last resort."""
    if (gaps := frame["std_error"].isna()).any():
        reasons = [*_estimate_notes(fit), *error_notes(fit)]
        reason = " ".join(reasons) or f"No standard error for {listing(frame['term'][gaps])}: {otherwise}."
        warn(f"{context}: {reason}")
        frame.attrs["note"] += f" {context}: {reason}"
    return frame


def all_notes(fit: Analysis) -> list[str]:
    loss, solution = fit.loss, fit.solution
    notes = [] if fit.model.left_out is None else [REFIT]
    notes += dict.fromkeys([*fit_warnings(fit), *error_notes(fit)])
    if fit.options.penalty and (np.isnan(fit.bse) & (solution.params == 0)).any() and not fit.covariance.undefined:
        notes.append("A coefficient that the penalty sets to zero has no standard error.")
    if isinstance(loss, Quantile) and solution.penalty_hessian is None and len(free := not_unique(fit, loss.tau)):
        notes.append(
            f"The fit is not unique: other values of {listing(fit.model.layout.names[j] for j in free)} give the same "
            "loss, as for the median of an even number of rows. The lowest fit is shown."
        )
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
