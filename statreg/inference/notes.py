"""What a reader must be told about a fit."""

import numpy as np
import pandas as pd

from statreg.design.levels.indicators import spans
from statreg.errors import counted, listing, warn
from statreg.inference.regression import Regression
from statreg.inference.wald import standard_errors
from statreg.model_frame.training import missing_remark
from statreg.spec.types import WeightRole

REFIT = "This refit ignores the selection, so its p-values are too small and its intervals too narrow; see infer()."
SAMPLING_WEIGHTS = (
    "A 0/1 or categorical response has no precision of its own, so weights= are taken as sampling weights. If they "
    "count repeated rows, use freq=."
)


def fit_warnings(fit: Regression) -> list[str]:
    """Said as warnings when the model is fitted, and kept as notes."""
    warnings = list(fit.data.warnings)
    if fit.selection:
        warnings += fit.selection.warnings
    warnings += [*_estimate_notes(fit), *fit.method.warnings(fit.equations)]
    if fit.spec.covariance.uses_scores:
        warnings += [*fit.covariance.warnings, *error_notes(fit)]
    return warnings


def _estimate_notes(fit: Regression) -> list[str]:
    """On coefficients that are not ordinary estimates."""
    data, coefficients, names, notes = fit.data, fit.coefficients, fit.layout.names, []
    if len(coefficients.aliased):
        note = (
            f"Aliased, so NaN: {listing(names[j] for j in coefficients.aliased)}. "
            f"Each is constant, or explained by {'the absorbed effects' if data.design.levels else 'a factor'} or by "
            "earlier columns."
        )
        if any(len(levels) == 1 for levels in data.encoder.levels.values()):
            note += missing_remark(data.length, data.design.totals.rows, data.dropped)
        notes.append(note)
    if separation := coefficients.separation:
        infinite = listing(names[j] for j in np.flatnonzero(separation.limits != 0))
        cure = f" For finite estimates use {'a penalty' if data.design.levels else fit.method.labels.separation_cure}."
        rows = counted(separation.rows, "row")
        result = f"fitting {rows} perfectly. The other coefficients come from the remaining rows"
        if data.design.equations:
            result = f"leaving {rows} no chance of some outcome. The other coefficients are those in that limit"
        notes.append(
            f"Separation: {infinite or 'some absorbed effects'} can grow without limit, {result}."
            f"{cure if infinite else ''}"
        )
    if fit.estimate.zero_scale:
        cause = "the rows on it hold most of the sampling weight" if data.is_sampled else "most responses are tied"
        notes.append(
            f"The scale of the residuals is zero: the fit is exact, or {cause}. The coefficients are "
            f"the limiting ones, and have no standard errors. {fit.method.labels.zero_scale_cure}".rstrip()
        )
    return notes


def errors_label(fit: Regression) -> str:
    """Which standard errors are in use, and why."""
    return ", ".join(filter(None, [fit.covariance.label, fit.covariance.why]))


def error_notes(fit: Regression) -> list[str]:
    """Why a finite coefficient has no standard error, where the estimates' own notes do not say."""
    covariance, coefficients = fit.covariance, fit.coefficients
    if covariance.undefined:
        return [] if fit.estimate.zero_scale else [f"No standard errors: {covariance.undefined}."]
    lost = np.isnan(standard_errors(fit)) & np.isfinite(coefficients.params)
    if not lost.any() or not (names := listing(fit.layout.names[j] for j in coefficients.basis.kept if lost[j])):
        return []
    if covariance.leverage_one is None:
        return [f"No standard error for {names}: there is no variation between independent groups to go by."]
    unit, example = "row", fit.method.labels.leverage_one_example
    if covariance.clusters:
        unit, example = "cluster", "a dummy for one cluster"
    return [
        f"Leverage is one: a single {unit} determines {names} (as with {example}). The residuals say nothing of the "
        "error there, so it is NaN."
    ]


def explain_gaps(frame: pd.DataFrame, fit: Regression, context: str, otherwise: str) -> pd.DataFrame:
    """Say why a frame that rests on `fit` lacks errors, in a warning and beneath it. `otherwise` is the last resort."""
    if (gaps := frame["std_error"].isna()).any():
        reasons = [*_estimate_notes(fit), *error_notes(fit)]
        reason = " ".join(reasons) or f"No standard error for {listing(frame['term'][gaps])}: {otherwise}."
        warn(f"{context}: {reason}")
        frame.attrs["note"] += f" {context}: {reason}"
    return frame


def all_notes(fit: Regression) -> list[str]:
    notes = [] if fit.data.left_out is None else [REFIT]
    notes += dict.fromkeys([*fit_warnings(fit), *fit.covariance.warnings, *error_notes(fit)])
    zeroed = np.isnan(standard_errors(fit)) & (fit.coefficients.params == 0)
    if fit.spec.penalty and zeroed.any() and not fit.covariance.undefined:
        notes.append("A coefficient that the penalty sets to zero has no standard error.")
    if fit.spec.weight_role is WeightRole.SAMPLING:
        notes.append(SAMPLING_WEIGHTS)
    if fit.estimator.note:
        notes.append(fit.estimator.note)
    return notes + _absorption_notes(fit) + fit.method.notes(fit.equations)


def _absorption_notes(fit: Regression) -> list[str]:
    absorption, effects = fit.solution.absorption, fit.coefficients.effects
    if absorption is None or effects is None:
        return []
    notes = [absorption.correction] if absorption.correction else []
    if effects.push is not None:
        by_factor = zip(fit.layout.plan.absorbed_labels, spans(effects.system.sizes))
        counts = {label: int(np.count_nonzero(effects.push[span])) for label, span in by_factor}
        levels = listing(f"{counted(count, 'level')} of {label}" for label, count in counts.items() if count)
        notes.append(
            f"Set aside: {levels} ({counted(absorption.rows_set_aside, 'row')}), whose responses are all at one "
            "end of their range. Their effects are infinite, and they say nothing of the slopes."
        )
    return notes
