"""Several fits side by side."""

import math
from collections.abc import Iterable, Mapping

from statreg.errors import listing
from statreg.reporting import cells
from statreg.reporting.cells import Cell, Row
from statreg.reporting.description import CoefficientTable, Compared
from statreg.reporting.style import Style, spellings
from statreg.reporting.summary import estimate_cells
from statreg.reporting.table import Table

BLANK = Cell("")


def comparison_table(fits: Mapping[str, Compared], incomparable: str | None, style: Style) -> Table:
    """`incomparable` says why their likelihoods cannot be set against one another, if they cannot."""
    estimates = [fit.estimates for fit in fits.values()]
    names, hidden = style.rows(estimates)
    columns = [_column(fit, spelt, style) for fit, spelt in zip(estimates, spellings(estimates, names))]
    body = []
    for label, across in zip(style.relabel(estimates, names), zip(*columns)):
        values, errors, intervals = zip(*across)
        body.append(Row(label, values))
        if style.shows_errors:
            body.append(Row("", errors, "std. error"))
        if style.shows_intervals:
            body.append(Row("", intervals, "interval"))
    title = f"Models of {', '.join(dict.fromkeys(fit.response for fit in fits.values()))}"
    footer = _footer(fits, incomparable is None, style.digits)
    return Table(title, fits, [body, footer], notes=[_legend(estimates, style), *hidden, *_notes(fits, incomparable)])


def _column(fit: CoefficientTable, names: list[str], style: Style) -> list[tuple[Cell, Cell, Cell]]:
    frame, present = fit.named(names), set(fit.parameters.names)
    estimates = [cell if name in present else BLANK for name, cell in zip(names, estimate_cells(frame, style))]
    errors = [
        BLANK if math.isnan(error) else cells.number(error, style.digits, "(", ")") for error in frame["std_error"]
    ]
    limits = zip(frame["conf_low"], frame["conf_high"])
    intervals = [BLANK if math.isnan(low) else cells.interval(low, high, style.digits) for low, high in limits]
    return list(zip(estimates, errors, intervals))


def _legend(fits: list[CoefficientTable], style: Style) -> str:
    shown, sentences = [], []
    if style.shows_errors:
        shown.append("Standard errors in parentheses")
    if style.shows_intervals:
        shown.append(f"{100 - 100 * style.alpha:g}% intervals in brackets")
    if style.exponentiate:
        kinds = dict.fromkeys((fit.ratio or "exponentiated coefficient").lower() + "s" for fit in fits)
        sentences.append(f"Estimates are {' or '.join(kinds)}.")
    sentences.append("; ".join(shown) + ".")
    if style.exponentiate and style.shows_errors:
        sentences.append("Errors are those before exponentiation.")
    if style.stars:
        sentences.append(cells.STARS_NOTE)
    return " ".join(sentences)


def _footer(fits: Mapping[str, Compared], with_criteria: bool, digits: int) -> list[Row]:
    def values(name: str) -> list[float]:
        return [fit.statistics[name] for fit in fits.values()]

    lines: dict[str, Iterable[Cell]] = {}
    responses, methods = [fit.response for fit in fits.values()], [fit.method for fit in fits.values()]
    if len(set(responses)) > 1:
        lines["Response"] = map(Cell, responses)
    if methods != [heading.lower() for heading in fits]:
        lines["Method"] = map(Cell, methods)
    lines["Rows"] = map(cells.count, values("nobs"))
    if not all(map(math.isnan, values("lam"))):
        lines["lam"] = [BLANK if math.isnan(lam) else cells.number(lam, digits) for lam in values("lam")]
    lines["Parameters"] = map(cells.count, values("edf"))
    lines["R2"] = [cells.decimal(value, 3) for value in values("rsquared")]
    if with_criteria:
        lines["AIC"] = [cells.decimal(value, 1) for value in values("aic")]
        lines["BIC"] = [cells.decimal(value, 1) for value in values("bic")]
    return [Row(label, tuple(line)) for label, line in lines.items()]


def _notes(fits: Mapping[str, Compared], incomparable: str | None) -> list[str]:
    if incomparable:
        notes = [f"AIC and BIC are withheld: {incomparable}."]
    else:
        notes = [f"{heading} has no AIC: {fit.no_aic}." for heading, fit in fits.items() if fit.no_aic]
    notes.append(f"Standard errors: {_kinds({heading: fit.errors for heading, fit in fits.items()})}.")
    if any(fit.rsquared_kind != "ordinary" for fit in fits.values()):
        notes.append(f"R2: {_kinds({heading: fit.rsquared_kind for heading, fit in fits.items()})}.")
    if references := dict.fromkeys(pair for fit in fits.values() for pair in fit.references):
        notes.append(f"Reference: {listing((f'{name} = {level}' for name, level in references), 10)}.")
    if events := dict.fromkeys(fit.event for fit in fits.values() if fit.event):
        notes.append(f"Event: {listing(events)}.")
    if penalised := [heading for heading, fit in fits.items() if fit.estimates.penalised]:
        notes.append(f"{', '.join(penalised)}: errors take the penalty and selection as given, and support no tests.")
    concerned = _headings_by_text((heading, note) for heading, fit in fits.items() for note in fit.notes)
    return notes + [f"{headings}: {note}" for note, headings in concerned.items()]


def _kinds(kinds: Mapping[str, str]) -> str:
    """The one that all columns share, or each with its columns."""
    by_kind = _headings_by_text(kinds.items())
    if len(by_kind) == 1:
        return next(iter(by_kind))
    return "; ".join(f"{kind} ({headings})" for kind, headings in by_kind.items())


def _headings_by_text(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    headings: dict[str, list[str]] = {}
    for heading, text in pairs:
        headings.setdefault(text, []).append(heading)
    return {text: ", ".join(concerned) for text, concerned in headings.items()}
