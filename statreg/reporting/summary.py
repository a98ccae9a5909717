"""The summary of one fit."""

from statreg.errors import listing
from statreg.reporting import cells
from statreg.reporting.cells import Cell, Row
from statreg.reporting.description import CoefficientTable, Measure, Summary
from statreg.reporting.style import Style
from statreg.reporting.table import Table

LONGEST_FORMULA = 220


def summary_table(summary: Summary, style: Style) -> Table:
    estimates = summary.estimates
    names, hidden = style.rows([estimates])
    columns = _columns(estimates, estimates.named(names), style)
    rows = [Row(label, row) for label, row in zip(style.relabel([estimates], names), zip(*columns.values()))]
    formula = " ".join(summary.formula.replace("~", " ~ ", 1).split())
    if len(formula) > LONGEST_FORMULA:
        formula = formula[: LONGEST_FORMULA - 20] + " ..."
    measures = [(measure.label, _measure_cell(measure, style.digits)) for measure in summary.measures]

    notes = []
    if style.exponentiate and style.shows_errors:
        notes.append("Standard errors are those of the coefficients before exponentiation.")
    notes += hidden
    if style.stars and not estimates.penalised:
        notes.append(cells.STARS_NOTE)
    notes += summary.notes
    if lost := [name for name in names if name in summary.unfinished_profiles]:
        reason = summary.unfinished_profiles[lost[0]]
        notes.append(f"The profile of {listing(lost)} could not be followed all the way: {reason}.")
    return Table(f"{summary.title}: {formula}", columns, [rows], summary.facts, measures, dict.fromkeys(notes))


def estimate_cells(frame: dict[str, list[float]], style: Style) -> list[Cell]:
    return [
        cells.number(value, style.digits, after=cells.stars(p) if style.stars else "")
        for value, p in zip(frame["estimate"], frame["p_value"])
    ]


def _columns(estimates: CoefficientTable, frame: dict[str, list[float]], style: Style) -> dict[str, list[Cell]]:
    def numbers(name: str) -> list[Cell]:
        return [cells.number(value, style.digits) for value in frame[name]]

    heading = (estimates.ratio or "exp(Estimate)") if style.exponentiate else "Estimate"
    columns = {heading: estimate_cells(frame, style)}
    if style.shows_errors or estimates.penalised:
        columns["Std. error"] = numbers("std_error")
    if estimates.penalised:
        return columns
    columns["t" if estimates.uses_t else "z"] = [cells.decimal(value, 2) for value in frame["statistic"]]
    columns["p"] = [cells.p_value(value) for value in frame["p_value"]]
    if style.shows_intervals:
        columns |= {f"{50 * style.alpha:g}%": numbers("conf_low"), f"{100 - 50 * style.alpha:g}%": numbers("conf_high")}
    return columns


def _measure_cell(measure: Measure, digits: int) -> Cell:
    match measure.name:
        case "llf" | "aic" | "bic" | "deviance" | "null_deviance" if abs(measure.value) >= 1:
            return cells.decimal(measure.value, 2)  # it is their differences that matter
        case "rsquared" | "rsquared_adj":
            return cells.decimal(measure.value, digits)
        case "p_value":
            return cells.p_value(measure.value)
        case _:
            return cells.number(measure.value, digits)
