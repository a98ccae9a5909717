"""A fit as its tables describe it."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from statreg.errors import counted, listing
from statreg.formula.outcome_layout import OutcomeLayout
from statreg.inference.coefficients import coefficient_columns, profiles_by_default
from statreg.inference.joint import overall_test
from statreg.inference.likelihood import TOO_FAR
from statreg.inference.nested import incomparable
from statreg.inference.notes import all_notes, errors_label
from statreg.inference.regression import Regression
from statreg.inference.statistics import NO_TESTS, statistic, why_undefined
from statreg.inference.wald import standard_errors, t_df
from statreg.methods.base import Statistic
from statreg.parameters import ParameterIndex
from statreg.reporting import cells
from statreg.reporting.comparison import comparison_table
from statreg.reporting.description import CoefficientTable, Compared, Measure, Naming, Summary
from statreg.reporting.labels import Labels, Vocabulary
from statreg.reporting.statistics import LABELS, asked_for
from statreg.reporting.style import Style
from statreg.reporting.summary import summary_table
from statreg.reporting.table import Table

_CRITERIA = (Statistic("Log-likelihood", "llf"), Statistic("AIC", "aic"), Statistic("BIC", "bic"))
_COMPARED = ("nobs", "lam", "edf", "rsquared", "rsquared_within", "aic", "bic")
LONGEST_FORMULA = 220
ERRORS_AS_GIVEN = "Errors take the penalty and selection as given, and support no tests."


def title(fit: Regression) -> str:
    method, penalty = fit.method.labels.title, fit.spec.penalty
    if fit.estimate.conditional_null is not None:
        return f"{method} (conditional)"
    return f"{method}, {penalty.kind.title}" if penalty else method


def short_name(fit: Regression) -> str:
    method, penalty = fit.method.labels.short_name, fit.spec.penalty
    if penalty is None:
        return method
    return f"{method} {penalty.kind.name}" if fit.method.labels.named_with_penalty else penalty.kind.name


def estimates(fit: Regression, exponentiate: bool = False, alpha: float = 0.05) -> dict[str, CoefficientTable]:
    """One table, under no name; or for a multinomial fit one for each outcome but the reference."""
    layout, columns = fit.layout, coefficient_columns(fit, exponentiate, alpha)

    def table(parameters: ParameterIndex, rows: slice) -> CoefficientTable:
        return CoefficientTable(
            parameters,
            {name: values[rows] for name, values in columns.items()},
            fit.coefficients.params[rows],
            penalised=fit.spec.penalty is not None,
            uses_t=fit.covariance.denominator_df < math.inf,
            ratio=fit.method.labels.ratio,
            exponentiated=bool(exponentiate),
            absorbed=layout.plan.absorbed_labels,
        )

    if not isinstance(layout, OutcomeLayout) or layout.equations.shares_slopes:
        return {"": table(layout.parameters, slice(None))}
    width = layout.equations.width
    return {
        str(outcome): table(layout.columns.parameters, slice(place * width, (place + 1) * width))
        for place, outcome in enumerate(layout.equation_names)
    }


def headed_estimates(
    fits: Mapping[str, Regression], labels: Labels, exponentiate: bool = False, alpha: float = 0.05
) -> dict[str, tuple[Regression, CoefficientTable]]:
    """Each table with its fit, under the fit's heading and any outcome."""
    found = {}
    for heading, fit in fits.items():
        for outcome, table in estimates(fit, exponentiate, alpha).items():
            level = outcome and labels.level(fit.data.encoder.response.label, outcome)
            found[(f"{heading}: {level}" if len(fits) > 1 else level) if outcome else heading] = fit, table
    return found


def data_columns(fit: Regression) -> tuple[str, ...]:
    return (*fit.data.source.names, *sorted(fit.data.source.left_behind))


def tidy_attributes(fits: Sequence[Regression], exponentiate: bool, alpha: float) -> dict[str, object]:
    """What `table()` needs to know of a tidy frame."""
    attrs: dict[str, object] = {"alpha": alpha, "columns": data_columns(fits[0])}
    if not exponentiate:
        return attrs
    ratios = {fit.method.labels.ratio for fit in fits}
    heading = (ratios.pop() if len(ratios) == 1 else None) or "exp(Estimate)"
    return attrs | {"estimate": heading, "note": "The errors and tests are not exponentiated."}


def labels_for(fits: Iterable[Regression], given: Mapping[str, str] | None) -> Labels:
    def naming(fit: Regression) -> Naming:
        layout = fit.layout
        shown = layout.columns if isinstance(layout, OutcomeLayout) and not layout.equations.shares_slopes else layout
        return Naming(shown.parameters, fit.data.encoder.response.label, data_columns(fit))

    return Labels(given, Vocabulary.of(map(naming, fits)))


def summarise(fit: Regression, style: Style, labels: Labels | None = None) -> Table:
    """`labels` are given where they are shared with other fits."""
    formula = " ".join(fit.data.formula.replace("~", " ~ ", 1).split())
    if len(formula) > LONGEST_FORMULA:
        formula = formula[: LONGEST_FORMULA - 20] + " ..."
    heading = f"{title(fit)}: {formula}"
    if style.is_wide:
        return compare({short_name(fit): fit}, style, heading)
    labels, (measures, gaps) = labels or labels_for([fit], style.labels), _measures(fit, style)
    tables = {
        name: table for name, (_, table) in headed_estimates({"": fit}, labels, style.exponentiate, style.alpha).items()
    }
    notes, unfinished = [*gaps, *all_notes(fit)], _unfinished_profiles(fit, tables)
    summary = Summary(heading, tables, _data_facts(fit), _inference_facts(fit), measures, notes, unfinished)
    return summary_table(summary, style, labels)


def compare(fits: Mapping[str, Regression], style: Style, heading: str = "") -> Table:
    statistics = asked_for(style)
    if statistics is None:
        optional = ("lam", "rsquared_within")
        absent = [name for name in optional if all(math.isnan(statistic(fit, name)) for fit in fits.values())]
        statistics = {name: LABELS[name] for name in _COMPARED if name not in absent}
    labels = labels_for(fits.values(), style.labels)
    tables = headed_estimates(fits, labels, style.exponentiate, style.alpha)
    columns = {name: _compared(fit, table, statistics) for name, (fit, table) in tables.items()}
    return comparison_table(columns, statistics, incomparable(list(fits.values())), style, labels, heading)


def _compared(fit: Regression, table: CoefficientTable, statistics: Iterable[str]) -> Compared:
    response = fit.data.encoder.response
    return Compared(
        table,
        response.label,
        short_name(fit),
        {name: statistic(fit, name) for name in statistics},
        no_aic=why_undefined(fit, "aic") if math.isnan(fit.estimate.aic) else "",
        rsquared_kind=fit.method.labels.rsquared_kind,
        errors="none" if fit.covariance.undefined else errors_label(fit),
        event=response.levels[1] if response.is_binary and response.levels else None,
        notes=[
            *(f"{lead}: {text}." for lead, text in _outcome_facts(fit)),
            *([ERRORS_AS_GIVEN] if fit.spec.penalty else []),
            *all_notes(fit),
        ],
    )


def _data_facts(fit: Regression) -> list[tuple[str, str]]:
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
    facts += _outcome_facts(fit)
    if levels := fit.data.design.levels:
        sizes = zip(fit.layout.plan.absorbed_labels, levels)
        facts.append(("Absorbed", listing(f"{name} ({counted(size, 'level')})" for name, size in sizes)))
    return facts


def _outcome_facts(fit: Regression) -> list[tuple[str, str]]:
    levels, equations = fit.data.encoder.response.levels, fit.data.design.equations
    if equations is None:
        return []
    if equations.shares_slopes:
        return [("Outcomes", f"{listing(levels, 12)}, in that order; a positive slope favours the later ones")]
    return [("Outcomes", f"{listing(levels[1:], 12)}, each against {levels[0]}")]


def _inference_facts(fit: Regression) -> list[tuple[str, str]]:
    facts = [("Std. errors", _errors(fit))]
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
        likelihood = str(fit.method.likelihood_test).removesuffix(" ratio")
        return f"{label}; p-values and intervals from the {likelihood}'s profile"
    if covariance.small_sample:
        df = np.asarray(t_df(fit))[np.isfinite(standard_errors(fit))]
        ends = dict.fromkeys(f"{end:,.1f}" for end in np.sort(df)[[0, -1] if len(df) else []])
        return f"{label}; t with Satterthwaite's df" + (f" ({' to '.join(ends)})" if ends else "")
    if covariance.denominator_df == math.inf:
        return f"{label}; normal"
    return f"{label}; t with {cells.count(covariance.denominator_df).text} df"


def _measures(fit: Regression, style: Style) -> tuple[list[Measure], list[str]]:
    """The statistics, and why any are missing."""
    within = [Statistic(LABELS["rsquared_within"], "rsquared_within")] if fit.solution.absorption else []
    usual = {name: label for label, name in (*fit.method.labels.statistics, *within, *_CRITERIA)}
    wanted, measures = asked_for(style, usual), []
    missing: dict[str, list[str]] = {}
    for name, label in (usual if wanted is None else wanted).items():
        if math.isnan(value := statistic(fit, name)):
            missing.setdefault(why_undefined(fit, name), []).append(label)
        else:
            measures.append(Measure(label, name, value))
    notes = [f"No {listing(labels)}: {reason}." for reason, labels in missing.items()]
    if fit.spec.penalty:
        notes.append(NO_TESTS)
    elif wanted is None and round(fit.estimate.df_model) and not fit.covariance.undefined:
        test = overall_test(fit)
        if test.undefined:
            notes.append(f"No test of all the terms: {test.undefined}.")
        else:
            measures += [
                Measure(test.name, "statistic", test.statistic),
                Measure("p (all terms)", "p_value", test.f_pvalue),
            ]
    return measures, notes


def _unfinished_profiles(fit: Regression, tables: Mapping[str, CoefficientTable]) -> dict[str, str]:
    if not profiles_by_default(fit):
        return {}
    columns = tables[""].columns
    missing = np.isnan([columns["p_value"], columns["conf_low"], columns["conf_high"]]).any(axis=0)
    return {fit.layout.names[j]: TOO_FAR for j in np.flatnonzero(missing & (columns["std_error"] > 0))}
