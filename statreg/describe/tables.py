"""A fit as its tables describe it."""

import math
from collections.abc import Mapping

import numpy as np

from statreg.covariance import Untestable
from statreg.errors import listing
from statreg.inference.coefficients import coefficient_columns, profiles_by_default
from statreg.inference.joint import overall_test
from statreg.inference.likelihood import TOO_FAR
from statreg.inference.nested import incomparable
from statreg.inference.notes import all_notes, errors_label
from statreg.inference.regression import Regression
from statreg.inference.statistics import NO_TESTS, statistic, why_undefined
from statreg.inference.wald import standard_errors, t_df
from statreg.methods.base import Statistic
from statreg.reporting import cells
from statreg.reporting.comparison import comparison_table
from statreg.reporting.description import CoefficientTable, Compared, Measure, Summary
from statreg.reporting.style import Style
from statreg.reporting.summary import summary_table
from statreg.reporting.table import Table

_CRITERIA = (Statistic("Log-likelihood", "llf"), Statistic("AIC", "aic"), Statistic("BIC", "bic"))


def title(fit: Regression) -> str:
    method, penalty = fit.method.labels.title, fit.spec.penalty
    return f"{method}, {penalty.kind.title}" if penalty else method


def short_name(fit: Regression) -> str:
    method, penalty = fit.method.labels.short_name, fit.spec.penalty
    if penalty is None:
        return method
    return f"{method} {penalty.kind.name}" if fit.method.labels.named_with_penalty else penalty.kind.name


def estimates(fit: Regression, exponentiate: bool = False, alpha: float = 0.05) -> CoefficientTable:
    return CoefficientTable(
        fit.layout.parameters,
        coefficient_columns(fit, exponentiate, alpha),
        fit.coefficients.params,
        penalised=fit.spec.penalty is not None,
        uses_t=fit.covariance.denominator_df < math.inf,
        ratio=fit.method.labels.ratio,
    )


def summarise(fit: Regression, style: Style) -> Table:
    coefficients = estimates(fit, style.exponentiate, style.alpha)
    (measures, gaps), (test, no_test) = _goodness_of_fit(fit), _overall_test(fit)
    notes, unfinished = [*gaps, *no_test, *all_notes(fit)], _unfinished_profiles(fit, coefficients)
    summary = Summary(title(fit), fit.data.formula, coefficients, _facts(fit), measures + test, notes, unfinished)
    return summary_table(summary, style)


def compare(fits: Mapping[str, Regression], style: Style) -> Table:
    columns = {heading: _compared(fit, style) for heading, fit in fits.items()}
    return comparison_table(columns, incomparable(list(fits.values())), style)


def _compared(fit: Regression, style: Style) -> Compared:
    response = fit.data.encoder.response
    return Compared(
        estimates(fit, style.exponentiate, style.alpha),
        response.label,
        short_name(fit),
        {name: statistic(fit, name) for name in ("nobs", "lam", "edf", "rsquared", "aic", "bic")},
        no_aic=why_undefined(fit, "aic") if math.isnan(fit.estimate.aic) else "",
        rsquared_kind=fit.method.labels.rsquared_kind,
        errors="none" if fit.covariance.undefined else errors_label(fit),
        references=fit.layout.references,
        event=f"{response.label} = {response.levels[1]}" if response.levels else None,
        notes=all_notes(fit),
    )


def _facts(fit: Regression) -> list[tuple[str, str]]:
    facts = [("Objective", fit.method.describe_objective(fit.estimate))]
    if fit.selection:
        facts += fit.selection.facts
    if fit.spec.penalty and fit.spec.penalty.keep:
        facts.append(("Always kept", listing(fit.spec.penalty.keep)))
    facts.append(("Rows", _rows(fit)))
    response = fit.data.encoder.response
    kinds = {"weights": "Trials" if response.is_proportion else "Weights", "freq": "Frequencies"}
    for option, label in (kinds | {"sampling_weights": "Sampling weights"}).items():
        if (column := fit.spec.rows.columns.get(option)) is not None:
            facts.append((label, column if isinstance(column, str) else "as given"))
    if response.is_binary and not response.is_proportion:
        event = f"= {response.levels[1]}, against {response.levels[0]}" if response.levels else "counts events first"
        facts.append(("Event", f"{response.label} {event}"))
    if references := fit.layout.references:
        facts.append(("Reference", listing((f"{name} = {level}" for name, level in references), 10)))
    facts.append(("Std. errors", _errors(fit)))
    if (likelihood := fit.solution.loss.likelihood) and not fit.data.is_sampled:
        edf = fit.estimate.edf
        noun = "parameter" if edf == 1 else "parameters"
        facts.append(("Likelihood", f"{likelihood}; AIC counts {cells.count(edf).text} {noun}"))
    return facts


def _rows(fit: Regression) -> str:
    data, used = fit.data, fit.data.design.totals.rows
    text = f"{used:,} used"
    if "freq" in fit.spec.rows.columns:
        text += f", standing for {fit.estimate.nobs:,.0f}"
    if used == data.length:
        return f"{text}, none dropped"
    causes = listing(f"{name}: {count:,}" for name, count in data.dropped.items())
    return f"{text}, {data.length - used:,} dropped ({causes})"


def _errors(fit: Regression) -> str:
    covariance, label = fit.covariance, errors_label(fit)
    if covariance.undefined:
        return "none; see the notes"
    if fit.spec.penalty:
        return f"{label}, taking the penalty and the selection as given"
    if profiles_by_default(fit):
        return f"{label}; p-values and intervals from the penalised likelihood's profile"
    if covariance.small_sample:
        df = np.asarray(t_df(fit))[np.isfinite(standard_errors(fit))]
        ends = dict.fromkeys(f"{end:,.1f}" for end in np.sort(df)[[0, -1] if len(df) else []])
        return f"{label}; t with Satterthwaite's df" + (f" ({' to '.join(ends)})" if ends else "")
    if covariance.denominator_df == math.inf:
        return f"{label}; normal"
    return f"{label}; t with {cells.count(covariance.denominator_df).text} df"


def _goodness_of_fit(fit: Regression) -> tuple[list[Measure], list[str]]:
    """The statistics, and why any are missing."""
    measures = []
    missing: dict[str, list[str]] = {}
    for label, name in (*fit.method.labels.statistics, *_CRITERIA):
        if math.isnan(value := statistic(fit, name)):
            missing.setdefault(why_undefined(fit, name), []).append(label)
        else:
            measures.append(Measure(label, name, value))
    return measures, [f"No {listing(labels)}: {reason}." for reason, labels in missing.items()]


def _overall_test(fit: Regression) -> tuple[list[Measure], list[str]]:
    """The test of all the terms, or why there is none."""
    if fit.spec.penalty:
        return [], [NO_TESTS]
    if not round(fit.estimate.df_model) or fit.covariance.undefined:
        return [], []
    try:
        outcome, tester = overall_test(fit, wald=False)
    except Untestable as cause:
        return [], [f"No test of all the terms. {cause}"]
    test = Measure(tester.statistic_name(outcome), "statistic", outcome.statistic)
    return [test, Measure("p (all terms)", "p_value", outcome.p_value)], []


def _unfinished_profiles(fit: Regression, coefficients: CoefficientTable) -> dict[str, str]:
    if not profiles_by_default(fit):
        return {}
    columns = coefficients.columns
    missing = np.isnan([columns["p_value"], columns["conf_low"], columns["conf_high"]]).any(axis=0)
    return {fit.layout.names[j]: TOO_FAR for j in np.flatnonzero(missing & (columns["std_error"] > 0))}
