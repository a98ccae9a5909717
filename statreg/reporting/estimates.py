"""An estimate with its error, interval and test, as cells."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from statreg.reporting import cells
from statreg.reporting.cells import BLANK, Cell
from statreg.reporting.style import Style


class Estimate(NamedTuple):
    """A row of a tidy frame."""

    estimate: float = math.nan
    std_error: float = math.nan
    statistic: float = math.nan
    p_value: float = math.nan
    conf_low: float = math.nan
    conf_high: float = math.nan

    @staticmethod
    def rows(columns: Mapping[str, Sequence[float]]) -> list["Estimate"]:
        names = [name for name in Estimate._fields if name in columns]
        return [Estimate(**dict(zip(names, row))) for row in zip(*(columns[name] for name in names))]


class Writer:
    """For estimates of one thing, which share a row and so a notation."""

    def __init__(self, estimates: Sequence[Estimate], style: Style, crowded: bool = False) -> None:
        self.style = style
        self.number = style.numbers([value for one in estimates for value in (one.estimate, one.std_error)], crowded)

    def estimate(self, one: Estimate) -> Cell:
        return self.number(one.estimate).marked(after=self.style.stars_for(one.p_value))

    def beneath(self, one: Estimate, part: str, brackets: str) -> Cell:
        """The "se", "ci" or "p" that goes with an estimate."""
        if part == "ci":
            limits = (one.conf_low, one.conf_high)
            text = ", ".join(self.number(limit).text for limit in limits)
            return BLANK if all(map(math.isnan, limits)) else Cell(text, limits).marked(*brackets)
        cell = self.number(one.std_error) if part == "se" else self.style.p_value(one.p_value)
        return BLANK if math.isnan(one.std_error if part == "se" else one.p_value) else cell.marked(*brackets)

    def in_one_cell(self, one: Estimate, shown: set[str]) -> Cell:
        """Such as 1.92 (1.04, 3.55)."""
        details = [self.beneath(one, part, marks) for part, marks in brackets(shown, self.style).items()]
        present = [cell for cell in (self.estimate(one), *details) if cell.value is not None]
        values = tuple(np.hstack([np.array(cell.value) for cell in present]).tolist())
        return Cell(" ".join(cell.text for cell in present), values if values[1:] else one.estimate, True)

    def reference(self) -> Cell:
        return self.style.number(float(self.style.exponentiate)).marked(after=" (reference)")


def brackets(shown: set[str], style: Style) -> dict[str, str]:
    """What encloses each part that stands by an estimate, in order. In the wide layout p has a column instead."""
    if style.is_wide:
        return dict(zip([part for part in ("se", "ci") if part in shown], ["()", "[]"]))
    marks = {"se": "()", "ci": "[]", "p": "()" if "se" not in shown else "{}" if "ci" in shown else "[]"}
    return {part: pair for part, pair in marks.items() if part in shown}


class Headings(NamedTuple):
    estimate: str
    statistic: str
    alpha: float | None  # that of the intervals, if it is known

    @property
    def limits(self) -> list[str]:
        return ["Lower", "Upper"] if self.alpha is None else [f"{50 * self.alpha:g}%", f"{100 - 50 * self.alpha:g}%"]

    def of_one_cell(self, shown: set[str], style: Style) -> str:
        """Such as "Odds ratio (95% CI)"."""
        parts = {"se": "SE", "ci": "CI" if self.alpha is None else f"{100 - 100 * self.alpha:g}% CI"}
        enclosed = (marks[0] + parts[part] + marks[1] for part, marks in brackets(shown, style).items())
        return " ".join([self.estimate, *enclosed])


def columns_of(
    estimates: Sequence[Estimate], shown: set[str], style: Style, headings: Headings
) -> dict[str, list[Cell]]:
    """A column for each number. Beside "se", "ci" and "p", `shown` may hold "statistic"."""
    writers = [(Writer([one], style, crowded=True), one) for one in estimates]
    columns = {headings.estimate: [writer.estimate(one) for writer, one in writers]}
    if "se" in shown:
        columns["Std. error"] = [writer.number(one.std_error) for writer, one in writers]
    if "statistic" in shown:
        columns[headings.statistic] = [cells.decimal(one.statistic, 2) for one in estimates]
    if "p" in shown:
        columns["p"] = [style.p_value(one.p_value) for one in estimates]
    if "ci" in shown:
        columns[headings.limits[0]] = [writer.number(one.conf_low) for writer, one in writers]
        columns[headings.limits[1]] = [writer.number(one.conf_high) for writer, one in writers]
    return columns
