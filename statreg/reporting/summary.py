"""The summary of one fit."""

from statreg.errors import listing
from statreg.reporting.cells import BLANK, Row
from statreg.reporting.description import Summary
from statreg.reporting.estimates import Estimate, Headings, columns_of
from statreg.reporting.labels import Labels
from statreg.reporting.selection import Coefficients
from statreg.reporting.statistics import statistic_cell
from statreg.reporting.style import Style
from statreg.reporting.table import Table


def summary_table(summary: Summary, style: Style, labels: Labels) -> Table:
    coefficients = Coefficients(list(summary.estimates.values()))
    fit = coefficients.fits[0]
    indicators, replaced = coefficients.indicated(style.indicate, labels)
    names, hidden, _ = coefficients.choose(style.terms, labels, replaced)
    shown = {"se"} if fit.penalised else style.shows("both") | {"statistic", "p"}
    headings = Headings(fit.heading, "t" if fit.uses_t else "z", style.alpha)
    groups = []
    for heading, table in summary.estimates.items():
        columns = columns_of(Estimate.rows(table.named(names)), shown, style, headings)
        rows = [Row(labels.term(name), row, depth=bool(heading)) for name, row in zip(names, zip(*columns.values()))]
        groups.append([Row(heading), *rows] if heading else rows)
    indicators = [row._replace(cells=row.cells[:1] + (BLANK,) * (len(columns) - 1)) for row in indicators]
    measures = [(label, statistic_cell(name, value, style)) for label, name, value in summary.measures]

    references = listing(labels.references(fit.parameters.references, names).values(), 10)
    facts = [*summary.data_facts, *([("Reference", references)] if references else []), *summary.inference_facts]
    legend = [] if fit.penalised else [style.stars_note]
    if style.exponentiate and "se" in shown:
        legend.insert(0, "Standard errors are those of the coefficients before exponentiation.")
    remarks = [*hidden, *summary.notes]
    if lost := [name for name in names if name in summary.unfinished_profiles]:
        reason = summary.unfinished_profiles[lost[0]]
        remarks.append(f"The profile of {listing(lost)} could not be followed all the way: {reason}.")
    notes = style.annotated(legend, remarks)
    return Table(style.titled(summary.title), columns, [*groups, indicators], facts, measures, notes)
