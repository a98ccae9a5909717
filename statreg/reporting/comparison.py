"""Fits side by side: a column for each, with its statistics at the foot."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from statreg.errors import listing
from statreg.reporting.cells import BLANK, Cell, Row, typeset
from statreg.reporting.description import CoefficientTable, Compared
from statreg.reporting.estimates import Estimate, Headings, Writer, brackets
from statreg.reporting.labels import Labels
from statreg.reporting.selection import Coefficients
from statreg.reporting.statistics import CRITERIA, statistic_cell
from statreg.reporting.style import Style
from statreg.reporting.table import Table

DETAILS = {"se": "std. error", "ci": "interval", "p": "p"}
BRACKETS = {"()": "parentheses", "[]": "brackets", "{}": "braces"}


def comparison_table(
    fits: Mapping[str, Compared],
    statistics: Mapping[str, str],
    incomparable: str | None,
    style: Style,
    labels: Labels,
    title: str = "",
) -> Table:
    """`statistics` has a label for each row of the foot, and `incomparable` any reason to withhold the likelihoods.

    With a `title`, this is the wide summary of one fit, whose column is headed by what it holds.
    """
    estimates = [fit.estimates for fit in fits.values()]
    coefficients = Coefficients(estimates)
    indicators, replaced = coefficients.indicated(style.indicate, labels)
    if (
        style.is_wide
        and style.exponentiate
        and style.terms is None
        and len(coefficients.names) > len(coefficients.intercepts)
    ):
        replaced |= coefficients.intercepts  # which are no ratios
    names, hidden, _ = coefficients.choose(style.terms, labels, replaced)
    is_headed = bool(title) and len(fits) == 1  # by what it holds; a fit's several outcomes keep their names
    shown = style.shows("ci", "p") if is_headed else style.shows("ci" if style.exponentiate or style.is_wide else "se")
    if all(fit.penalised for fit in estimates) and (style.show is None or style.is_wide):
        shown = set() if style.is_wide or style.exponentiate else {"se"}

    header = [Headings(estimates[0].heading, "", style.alpha).of_one_cell(shown, style)] if is_headed else list(fits)
    body = (_wide_rows if style.is_wide else _long_rows)(coefficients, names, labels, shown, style)
    withheld = CRITERIA & statistics.keys() if incomparable else set()
    kept = {name: label for name, label in statistics.items() if name not in withheld}
    foot = [*indicators, *_models(fits, labels, not title and style.stats is None), *_statistics(fits, kept, style)]
    if style.is_wide and "p" in shown:
        header = [text for heading in header for text in (heading, "p")]
        foot = [row._replace(cells=tuple(one for cell in row.cells for one in (cell, BLANK))) for row in foot]

    remarks = [*hidden, *_on_statistics(fits, statistics, incomparable)]
    remarks += _on_references(fits, names, labels, style)
    notes = style.annotated(_legend(estimates, shown, style, is_headed), [*remarks, *_on_fits(fits, labels)])
    responses = ", ".join(dict.fromkeys(labels.variable(fit.response) for fit in fits.values()))
    return Table(style.titled(title or f"Models of {responses}"), header, [body, foot], notes=notes)


def _across(coefficients: Coefficients, names: Sequence[str]) -> list[list[Estimate | None]]:
    """For each name, each fit's estimate if it has one."""
    columns = []
    for fit in coefficients.fits:
        spelt, present = coefficients.spelt(fit, names), set(fit.parameters.names)
        columns.append([one if name in present else None for name, one in zip(spelt, Estimate.rows(fit.named(spelt)))])
    return list(map(list, zip(*columns)))


def _long_rows(
    coefficients: Coefficients, names: list[str], labels: Labels, shown: set[str], style: Style
) -> list[Row]:
    rows = []
    for name, across in zip(names, _across(coefficients, names)):
        writer = Writer(list(filter(None, across)), style)
        rows.append(Row(labels.term(name), tuple(writer.estimate(one) if one else BLANK for one in across)))
        for part, marks in brackets(shown, style).items():
            details = (writer.beneath(one, part, marks) if one else BLANK for one in across)
            rows.append(Row("", tuple(details), DETAILS[part]))
    return rows


def _wide_rows(
    coefficients: Coefficients, names: list[str], labels: Labels, shown: set[str], style: Style
) -> list[Row]:
    references = [fit.parameters.baselines for fit in coefficients.fits]
    lines, rows = labels.lines(names, [part for own in references for part in own.values()]), []
    for line, across in zip(lines, _across(coefficients, [line.name or "" for line in lines])):
        writer, row = Writer(list(filter(None, across)), style), []
        for one, own in zip(across, references) if line.name else []:
            row.append(writer.in_one_cell(one, shown) if one else writer.reference() if line.name in own else BLANK)
            if "p" in shown:
                row.append(style.p_value(one.p_value) if one else BLANK)
        rows.append(Row(line.label, tuple(row), depth=line.depth))
    return rows


def _models(fits: Mapping[str, Compared], labels: Labels, with_method: bool) -> list[Row]:
    """Rows for what tells the columns apart, where their headings do not."""
    responses = [labels.variable(fit.response) for fit in fits.values()]
    methods, rows = [fit.method for fit in fits.values()], []
    if len(set(responses)) > 1:
        rows.append(Row("Response", tuple(map(Cell, responses))))
    if (with_method or len(set(methods)) > 1) and methods != [heading.lower() for heading in fits]:
        rows.append(Row("Method", tuple(map(Cell, methods))))
    return rows


def _statistics(fits: Mapping[str, Compared], statistics: Mapping[str, str], style: Style) -> list[Row]:
    def cell(name: str, value: float) -> Cell:
        if name in ("lam", "rsquared_within") and math.isnan(value):
            return BLANK
        return statistic_cell(name, value, style, True).centred()

    return [
        Row(label, tuple(cell(name, fit.statistics[name]) for fit in fits.values()), typeset=typeset(label))
        for name, label in statistics.items()
    ]


def _legend(fits: list[CoefficientTable], shown: set[str], style: Style, is_headed: bool) -> list[str]:
    sentences = []
    if style.exponentiate and not is_headed:
        kinds = dict.fromkeys((fit.ratio or "exponentiated coefficient").lower() + "s" for fit in fits)
        sentences.append(f"Estimates are {' or '.join(kinds)}.")
    names = {"se": "standard errors", "ci": f"{style.level} intervals", "p": "p-values"}
    key = "; ".join(f"{names[part]} in {BRACKETS[marks]}" for part, marks in brackets(shown, style).items())
    if key and not is_headed:
        sentences.append(key.replace("standard", "Standard") + ".")
    if style.exponentiate and "se" in shown:
        sentences.append("Errors are those before exponentiation.")
    return [*sentences, style.stars_note]


def _on_statistics(fits: Mapping[str, Compared], statistics: Mapping[str, str], incomparable: str | None) -> list[str]:
    notes, criteria = [], [label for name, label in statistics.items() if name in CRITERIA]
    if criteria and incomparable:
        notes.append(f"{' and '.join(criteria)} {'are' if criteria[1:] else 'is'} withheld: {incomparable}.")
    elif criteria:
        reasons = _headings_by_text((heading, fit.no_aic) for heading, fit in fits.items() if fit.no_aic)
        notes += [f"No {criteria[0]}{f' for {who}' * (len(fits) > 1)}: {why}." for why, who in reasons.items()]
    notes.append(f"Standard errors: {_kinds({heading: fit.errors for heading, fit in fits.items()})}.")
    kinds = {heading: fit.rsquared_kind for heading, fit in fits.items()}
    if statistics.keys() & {"rsquared", "rsquared_adj"} and set(kinds.values()) != {"ordinary"}:
        notes.append(f"R-squared: {_kinds(kinds)}.")
    return notes


def _on_references(fits: Mapping[str, Compared], names: list[str], labels: Labels, style: Style) -> list[str]:
    indices = {heading: fit.estimates.parameters for heading, fit in fits.items()}
    if style.is_wide:  # where those of main effects have rows of their own
        products = {name for one in indices.values() for name, parts in zip(one.names, one.parts) if len(parts) > 1}
        names = [name for name in names if name in products]
    pairs = [(heading, part) for heading, one in indices.items() for part in one.references]
    texts = labels.references((part for _, part in pairs), names)
    return _settings("Reference", [(heading, part.variable, texts[part]) for heading, part in pairs if part in texts])


def _on_fits(fits: Mapping[str, Compared], labels: Labels) -> list[str]:
    events = [
        (heading, fit.response, f"{labels.variable(fit.response)} = {labels.level(fit.response, fit.event)}")
        for heading, fit in fits.items()
        if fit.event is not None
    ]
    concerned = _headings_by_text((heading, note) for heading, fit in fits.items() for note in fit.notes)
    everyone = ", ".join(fits)
    notes = [note if headings == everyone else f"{headings}: {note}" for note, headings in concerned.items()]
    return [*_settings("Event", events), *notes]


def _settings(lead: str, settings: Sequence[tuple[str, str, str]]) -> list[str]:
    """From each column's heading, a variable and its text. The columns are named where they differ on a variable."""
    variables = {text: variable for _, variable, text in settings}
    headings = _headings_by_text((heading, text) for heading, _, text in settings)
    counts = Counter(variables.values())
    texts = [f"{text} in {headings[text]}" if counts[variable] > 1 else text for text, variable in variables.items()]
    return [f"{lead}: {listing(texts, 10)}."] if texts else []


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
