"""Several fits side by side."""

import math
from collections.abc import Mapping

from statreg.errors import listing
from statreg.inference.inference import Inference
from statreg.inference.nested import difference
from statreg.inference.notes import all_notes
from statreg.losses import GeneralisedLoss
from statreg.reporting import cells
from statreg.reporting.cells import Cell, Row
from statreg.reporting.style import Style, spellings
from statreg.reporting.summary import estimate_cells
from statreg.reporting.table import Table

BLANK = Cell("")


def short_name(fit: Inference) -> str:
    options = fit.options
    name = "firth" if options.firth else f"quantile {options.tau:g}" if options.method == "quantile" else options.method
    return name if not options.penalty else options.penalty if name == "ols" else f"{name} {options.penalty}"


def comparison(named: Mapping[str, Inference], style: Style) -> Table:
    fits = list(named.values())
    names, notes = style.rows(fits)
    columns = [_column(fit, own, style) for fit, own in zip(fits, spellings(fits, names))]
    body = []
    for label, own in zip(style.relabel(fits, names), zip(*columns)):
        estimates, errors, intervals = zip(*own)
        body.append(Row(label, estimates))
        body += [Row("", errors, "std. error")] * (style.show != "ci") + [Row("", intervals, "interval")] * (
            style.show != "se"
        )
    shown = ["Standard errors in parentheses"] * (style.show != "ci")
    shown += [f"{100 - 100 * style.alpha:g}% intervals in brackets"] * (style.show != "se")
    legend = "; ".join(shown) + "."
    if style.exponentiate:
        kinds = " or ".join(
            dict.fromkeys((fit.ratio_name or "exponentiated coefficient").lower() + "s" for fit in fits)
        )
        legend = f"Estimates are {kinds}. {legend}" + " Errors are those before exponentiation." * (style.show != "ci")
    footer, remarks = _footer(named, style.digits)
    responses = dict.fromkeys(fit.model.encoder.response.label for fit in fits)
    notes = [legend + f" {cells.STARS_NOTE}" * style.stars, *notes, *remarks]
    return Table(f"Models of {', '.join(responses)}", named, [body, footer], notes=notes)


def _column(fit: Inference, names: list[str], style: Style) -> list[tuple[Cell, Cell, Cell]]:
    frame, present = fit.columns_for(names, style.exponentiate, style.alpha), set(fit.model.layout.names)
    estimates = [cell if name in present else BLANK for name, cell in zip(names, estimate_cells(frame, style))]
    errors = [
        BLANK if math.isnan(error) else cells.number(error, style.digits, "(", ")") for error in frame["std_error"]
    ]
    limits = zip(frame["conf_low"], frame["conf_high"])
    intervals = [BLANK if math.isnan(low) else cells.interval(low, high, style.digits) for low, high in limits]
    return list(zip(estimates, errors, intervals))


def incomparable(fits: list[Inference]) -> str | None:
    """Why the fits' likelihoods cannot be set against one another, if they cannot."""
    fits = [fit for fit in fits if fit.loss.likelihood]
    for fit in fits[1:]:
        cause = difference(
            fits[0], fit, weights=isinstance(fit.loss, GeneralisedLoss) and fit.options.method != "gamma"
        )
        if cause:
            return f"the fits have different {cause}"
    kinds = {fit.options.preset.response if fit.options.preset.response != "positive" else "real" for fit in fits}
    return (
        "the fits have different kinds of likelihood (densities, counts or binary outcomes)" if len(kinds) > 1 else None
    )


def _footer(named: Mapping[str, Inference], digits: int) -> tuple[list[Row], list[str]]:
    fits, notes = list(named.values()), []
    lines: dict[str, list[Cell]] = {}
    responses, methods = [fit.model.encoder.response.label for fit in fits], [short_name(fit) for fit in fits]
    if len(set(responses)) > 1:
        lines["Response"] = list(map(Cell, responses))
    if methods != [name.lower() for name in named]:
        lines["Method"] = list(map(Cell, methods))
    lines["Rows"] = [cells.count(fit.nobs) for fit in fits]
    selections = [fit.solution.selection for fit in fits]
    if any(selection and not math.isnan(selection.lam) for selection in selections):
        lines["lam"] = [BLANK if not s or math.isnan(s.lam) else cells.number(s.lam, digits) for s in selections]
    lines["Parameters"] = [cells.count(fit.edf) for fit in fits]
    lines["R2"] = [cells.decimal(fit.rsquared, 3) for fit in fits]
    if cause := incomparable(fits):
        notes.append(f"AIC and BIC are withheld: {cause}.")
    else:
        lines |= {
            label: [cells.decimal(getattr(fit, name), 1) for fit in fits]
            for label, name in (("AIC", "aic"), ("BIC", "bic"))
        }
        notes += [
            f"{name} has no AIC: {fit.why_undefined('aic')}." for name, fit in named.items() if math.isnan(fit.aic)
        ]
    for heading, kinds in (
        ("Standard errors", [fit.covariance.label if not fit.covariance.undefined else "none" for fit in fits]),
        (
            "R2",
            [
                fit.options.preset.rsquared.replace("R2", "")
                .replace("Robust", "robust")
                .replace("Deviance", "deviance")
                .strip()
                or "ordinary"
                for fit in fits
            ],
        ),
    ):
        by_kind = {kind: ", ".join(name for name, own in zip(named, kinds) if own == kind) for kind in kinds}
        if len(by_kind) > 1 or kinds[0] != "ordinary":
            listed = "; ".join(kind + (f" ({names})" if len(by_kind) > 1 else "") for kind, names in by_kind.items())
            notes.append(f"{heading}: {listed}.")
    if references := dict.fromkeys(pair for fit in fits for pair in fit.model.layout.references):
        notes.append(f"Reference: {listing((f'{name} = {level}' for name, level in references), 10)}.")
    if events := dict.fromkeys(r for fit in fits if (r := fit.model.encoder.response).levels):
        notes.append(f"Event: {listing(f'{response.label} = {response.levels[1]}' for response in events)}.")
    if penalised := [name for name, fit in named.items() if fit.options.penalty]:
        notes.append(f"{', '.join(penalised)}: errors take the penalty and selection as given, and support no tests.")
    concerned: dict[str, list[str]] = {}
    for name, fit in named.items():
        for note in all_notes(fit):
            concerned.setdefault(note, []).append(name)
    notes += [f"{', '.join(names)}: {note}" for note, names in concerned.items()]
    return [Row(label, tuple(own)) for label, own in lines.items()], notes
