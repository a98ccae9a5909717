"""The summary of one fit."""

import math

from statreg.errors import counted, listing
from statreg.inference.inference import Inference
from statreg.inference.joint import Untestable, overall_test
from statreg.inference.likelihood import TOO_FAR
from statreg.inference.notes import all_notes
from statreg.losses import Bisquare, Gamma, GeneralisedLoss, Huber, Quantile, Squared
from statreg.methods import PENALTIES
from statreg.reporting import cells
from statreg.reporting.cells import Cell, Row, significant
from statreg.reporting.style import Style
from statreg.reporting.table import Table


def method_title(fit: Inference) -> str:
    options = fit.options
    title = "Firth's logistic regression" if options.firth else options.preset.title
    title += f" (tau = {options.tau:g})" if options.method == "quantile" else ""
    return f"{title}, {PENALTIES[options.penalty].title}" if options.penalty else title


def summarise(fit: Inference, style: Style) -> Table:
    names, hidden = style.rows([fit])
    frame = fit.columns_for(names, style.exponentiate, style.alpha)
    columns = _columns(fit, frame, style)
    rows = [Row(label, own) for label, own in zip(style.relabel([fit], names), zip(*columns.values()))]
    formula = " ".join(fit.model.formula.replace("~", " ~ ", 1).split())
    title = f"{method_title(fit)}: {formula if len(formula) <= 220 else formula[:200] + ' ...'}"
    measures, undefined = _measures(fit, style.digits)
    notes = [*hidden, *[cells.STARS_NOTE] * (style.stars and not fit.options.penalty), *undefined, *all_notes(fit)]
    profiled = zip(names, frame["std_error"], frame["p_value"], frame["conf_low"], frame["conf_high"])
    if fit.profiles_by_default and (lost := [name for name, se, *rest in profiled if se > 0 and math.isnan(sum(rest))]):
        notes.append(f"The profile of {listing(lost)} could not be followed all the way: {TOO_FAR}.")
    if style.exponentiate and style.show != "ci":
        notes.insert(0, "Standard errors are those of the coefficients before exponentiation.")
    return Table(title, columns, [rows], _facts(fit), measures, dict.fromkeys(notes))


def estimate_cells(frame: dict[str, list[float]], style: Style) -> list[Cell]:
    marks = map(cells.stars, frame["p_value"] if style.stars else [1] * len(frame["p_value"]))
    return [cells.number(value, style.digits, after=mark) for value, mark in zip(frame["estimate"], marks)]


def _columns(fit: Inference, frame: dict[str, list[float]], style: Style) -> dict[str, list[Cell]]:
    def numbers(name: str) -> list[Cell]:
        return [cells.number(value, style.digits) for value in frame[name]]

    columns = {(fit.ratio_name or "exp(Estimate)") if style.exponentiate else "Estimate": estimate_cells(frame, style)}
    if style.show != "ci" or fit.options.penalty:
        columns["Std. error"] = numbers("std_error")
    if fit.options.penalty:
        return columns
    columns["z" if fit.covariance.df == math.inf else "t"] = [cells.decimal(v, 2) for v in frame["statistic"]]
    columns["p"] = [cells.p_value(value) for value in frame["p_value"]]
    if style.show != "se":
        columns |= {f"{50 * style.alpha:g}%": numbers("conf_low"), f"{100 - 50 * style.alpha:g}%": numbers("conf_high")}
    return columns


def _objective(fit: Inference) -> str:
    loss, text = fit.loss, fit.options.preset.objective
    if isinstance(loss, Huber):
        return f"{text}, delta = {significant(loss.delta)} ({f'{loss.c:g} x scale' if loss.c else 'fixed'})"
    if isinstance(loss, Bisquare):
        return f"{text} from an S start (50% breakdown, 95% efficiency)"
    if isinstance(loss, GeneralisedLoss):
        link = {"logistic": "logit", "probit": "probit"}.get(fit.options.method, "log")
        return f"{text}{' - log det(information)' if fit.options.firth else ''}, {link} link"
    return text


def _penalty_facts(fit: Inference) -> list[tuple[str, str]]:
    selection, options, layout = fit.solution.selection, fit.options, fit.model.layout
    if selection is None:
        return []
    if options.penalty == "subset":
        proof = f"best found, gap {selection.gap:.1%}" if selection.gap else "proven optimal"
        how = (
            selection.how
            if math.isnan(selection.lam)
            else f"by lam = {significant(selection.lam)} for each coefficient"
        )
        total = len(layout.terms) if options.by == "term" else len(layout.names) - layout.plan.intercept
        facts = [
            (
                "Subset",
                f"{selection.size}{' further' * bool(options.keep)} of {counted(total, options.by)}, {how}; {proof}",
            )
        ]
    else:
        form = PENALTIES[str(options.penalty)].objective.replace(
            "a |w|_1 + (1 - a)", f"{options.l1_ratio:g} |w|_1 + {1 - (options.l1_ratio or 0):g}"
        )
        facts = [
            ("Penalty", f"{form} on {'standardised' if options.standardize else 'raw'} columns, added to deviance / 2n")
        ]
        norm = "" if math.isnan(selection.bound) else f"; bound = {significant(selection.bound)}"
        facts.append(("Strength", f"lam = {significant(selection.lam)}, {selection.how}{norm}"))
        if options.l1_ratio:
            kept, total = (count - layout.plan.intercept for count in (len(selection.active), len(layout.names)))
            facts.append(("Selected", f"{kept:,} of {counted(total, 'coefficient')}"))
    return [*facts, ("Always kept", listing(options.keep))] if options.keep else facts


def describe_errors(fit: Inference) -> str:
    covariance = fit.covariance
    if covariance.undefined:
        return "none; see the notes"
    if fit.options.penalty:
        return f"{covariance.label}, taking the penalty and the selection as given"
    if fit.profiles_by_default:
        return f"{covariance.label}; p-values and intervals from the penalised likelihood's profile"
    return f"{covariance.label}; " + (
        "normal" if covariance.df == math.inf else f"t with {cells.count(covariance.df).text} df"
    )


def _facts(fit: Inference) -> list[tuple[str, str]]:
    model, options = fit.model, fit.options
    used, response = model.design.totals.rows, model.encoder.response
    rows = f"{used:,} used" + (f", standing for {fit.nobs:,.0f}" if options.freq is not None else "")
    causes = listing(f"{name}: {count:,}" for name, count in model.dropped.items())
    rows += f", {model.length - used:,} dropped ({causes})" if model.length > used else ", none dropped"
    facts = [("Objective", _objective(fit)), *_penalty_facts(fit), ("Rows", rows)]
    for name, value in (("Weights", options.weights), ("Frequencies", options.freq)):
        facts += [(name, value if isinstance(value, str) else "as given")] * (value is not None)
    if response.kind == "binary":
        event = f"= {response.levels[1]}, against {response.levels[0]}" if response.levels else "counts events first"
        facts.append(("Event", f"{response.label} {event}"))
    if model.layout.references:
        facts.append(("Reference", listing((f"{name} = {level}" for name, level in model.layout.references), 10)))
    facts.append(("Std. errors", describe_errors(fit)))
    if fit.loss.likelihood:
        facts.append(
            (
                "Likelihood",
                f"{fit.loss.likelihood}; AIC counts {cells.count(fit.edf).text} parameter{'s' * (fit.edf != 1)}",
            )
        )
    return facts


def _measures(fit: Inference, digits: int) -> tuple[list[tuple[str, Cell]], list[str]]:
    """The fit's statistics, and why any are missing."""
    loss, likelihood = fit.loss, isinstance(fit.loss, GeneralisedLoss)
    spread = (
        "Residual SD"
        if isinstance(loss, Squared)
        else "Scale (MAD)"
        if isinstance(loss, Huber | Quantile)
        else "Scale (S)"
    )
    wanted = [("Deviance", "deviance"), ("Null deviance", "null_deviance")] if likelihood else [(spread, "sigma")]
    wanted += [("Dispersion", "dispersion")] * isinstance(loss, Gamma) + [("Theta", "theta")] * bool(
        loss.extra_parameters
    )
    wanted += [(fit.options.preset.rsquared, "rsquared")] + [("Adjusted R2", "rsquared_adj")] * isinstance(
        loss, Squared
    )
    wanted += [("Log-likelihood", "llf"), ("AIC", "aic"), ("BIC", "bic")]
    measures = []
    missing: dict[str, list[str]] = {}
    for label, name in wanted:
        value = getattr(fit, name)
        if math.isnan(value):
            missing.setdefault(fit.why_undefined(name), []).append(label)
        elif name in ("llf", "aic", "bic", "deviance", "null_deviance") and abs(value) >= 1:
            measures.append((label, cells.decimal(value, 2)))
        else:
            measures.append(
                (label, cells.decimal(value, digits) if "rsquared" in name else cells.number(value, digits))
            )
    notes = [f"No {listing(labels)}: {reason}." for reason, labels in missing.items()]
    if fit.options.penalty:
        return measures, [*notes, f"No p-values or intervals: {fit.why_undefined('pvalues')}."]
    try:
        if round(fit.df_model) and not fit.covariance.undefined:
            outcome, tester = overall_test(fit, wald=False)
            name = (
                f"F({outcome.df}, {fit.covariance.df:.0f})"
                if tester.as_f
                else f"{'LR' if tester.likelihood else 'Wald'} chi2({outcome.df})"
            )
            measures += [
                (name, cells.number(outcome.statistic, digits)),
                ("p (all terms)", cells.p_value(outcome.p_value)),
            ]
    except Untestable as cause:
        notes.append(f"No test of all the terms. {cause}")
    return measures, notes
