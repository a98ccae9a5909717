"""The table of a frame of findings, tests or scores."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from statreg.errors import StatregError, listing
from statreg.parameters import Part
from statreg.reporting import cells
from statreg.reporting.cells import BLANK, Cell, Row
from statreg.reporting.estimates import Estimate, Headings, Writer, columns_of
from statreg.reporting.labels import Labels, Vocabulary
from statreg.reporting.statistics import LABELS, statistic_cell
from statreg.reporting.style import Style
from statreg.reporting.table import Table

MOST_CELLS = 10**6
FIRST_VALUES = ("estimate", "nobs", "vif", "df")  # what stands before one of these says which row it is
TERMS = ("term", "hypothesis", "model")
HEADINGS = LABELS | {
    "statistic": "Statistic",
    "p_value": "p",
    "sum_sq": "Sum of squares",
    "selected": "Share selected",
    "vif": "VIF",
    "se_inflation": "SE inflation",
    "rmse": "RMSE",
    "mae": "MAE",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "calibration_slope": "Calibration slope",
}
_CONTRAST = re.compile(r"(\(.+\)|[^-/]+)( [-/] )(\(.+\)|[^-/]+)")
_NAMED_IN_NOTES = re.compile(r"[\w.]+(?= = |: )|(?<=Averaged over ).+?(?=, with equal|, as observed)")
_FACTOR = re.compile(r"(?:(?:as\.)?(?:factor|ordered)\(|C\(|relevel\()+`?([^`,()]+)")


def frames_table(frames: Mapping[str, pd.DataFrame], style: Style) -> Table:
    """Each frame is a group of rows, under its key unless that is empty."""
    sheets = {heading: _Sheet(frame) for heading, frame in frames.items()}
    labels = Labels(style.labels, _vocabulary(list(sheets.values())))
    headings = {sheet.headings for sheet in sheets.values()}
    shared = headings.pop() if len(headings) == 1 else None
    columns = [
        sheet.columns(shared or sheet.headings._replace(estimate="Estimate"), labels, style)
        for sheet in sheets.values()
    ]
    header = list(dict.fromkeys(name for own in columns for name in own))
    groups = []
    for (heading, sheet), own in zip(sheets.items(), columns):
        grid = zip(*(own.get(name, [BLANK] * sheet.length) for name in header))
        groups.append([*[Row(heading)] * bool(heading), *sheet.rows(list(grid), labels, depth=bool(heading))])
    sentences = dict.fromkeys(sentence for sheet in sheets.values() for sentence in sheet.sentences)
    notes = style.annotated([style.stars_note], [_relabelled(" ".join(sentences), labels)])
    first, *others = sheets.values()
    corner = "" if others else first.corner(labels)
    return Table(style.titled(first.title), header, groups, notes=notes, corner=corner)


class _Sheet:
    """A frame's columns, as those that say which row it is and those that hold its values."""

    def __init__(self, frame: pd.DataFrame) -> None:
        if frame.size > MOST_CELLS:
            raise StatregError(f"The frame has {frame.size:,} cells, and a table takes up to {MOST_CELLS:,}.")
        index, names = frame.index, list(map(str, frame.columns))
        if len(set(names)) < len(names):
            raise StatregError(f"The frame has two columns of one name, among {listing(names)}.")
        self.attrs, self.length, self.title = frame.attrs, len(frame), str(frame.attrs.get("title", ""))
        self.values = {name: frame.iloc[:, j].tolist() for j, name in enumerate(names)}
        numeric = [name for name, kind in zip(names, frame.dtypes) if pd.api.types.is_numeric_dtype(kind)]
        first = next((name for name in (*FIRST_VALUES, *numeric) if name in numeric), None)
        if first is None:
            raise StatregError("The frame has no column of numbers to tabulate.")
        leading = [*(name for name in self.attrs.get("at", ()) if name in names), *names[: names.index(first)]]
        self.keys = [(name, self.values.pop(name)) for name in dict.fromkeys(leading)]
        if any(index.names) or not pd.api.types.is_integer_dtype(index):
            self.keys[:0] = [
                (str(name or ""), index.get_level_values(k).tolist()) for k, name in enumerate(index.names)
            ]
        self.keys = [(name, values) for name, values in self.keys if not values or not all(map(_is_missing, values))]
        self.headings = Headings(self.attrs.get("estimate", "Estimate"), "Statistic", self.attrs.get("alpha"))

    @property
    def sentences(self) -> list[str]:
        """Those of its note, but for one that only repeats the title."""
        return [
            one for one in re.split(r"(?<=\.) (?=[A-Z])", str(self.attrs.get("note", ""))) if one != f"{self.title}."
        ]

    def columns(self, headings: Headings, labels: Labels, style: Style) -> dict[str, list[Cell]]:
        """A column of nothing but NaN is left out."""
        values = {
            name: column for name, column in self.values.items() if not column or not all(map(_is_missing, column))
        }
        columns: dict[str, list[Cell]] = {}
        if "estimate" in self.values:
            tidy = {name: list(map(_as_float, self.values[name])) for name in Estimate._fields if name in self.values}
            parts = {"se": "std_error", "statistic": "statistic", "p": "p_value", "ci": "conf_low"}
            asked = style.shows("ci", "p") if style.is_wide else style.shows("both") | {"statistic", "p"}
            shown, estimates = {part for part in asked if parts[part] in values}, Estimate.rows(tidy)
            if style.is_wide:
                columns[headings.of_one_cell(shown, style)] = [
                    Writer([one], style).in_one_cell(one, shown) for one in estimates
                ]
                columns |= {"p": [style.p_value(one.p_value) for one in estimates]} if "p" in shown else {}
            else:
                columns = columns_of(estimates, shown, style, headings)
            values = {name: column for name, column in values.items() if name not in tidy}
        for name, column in values.items():
            heading = labels.variable(name)
            columns[HEADINGS.get(name, name) if heading == name else heading] = [
                _cell(name, one, style) for one in column
            ]
        return columns

    def corner(self, labels: Labels) -> str:
        name = self.keys[-1][0] if self.keys else ""
        return "" if name in (*TERMS, "contrast") else labels.variable(name)

    def rows(self, grid: Sequence[tuple[Cell, ...]], labels: Labels, depth: int) -> Iterator[Row]:
        """The last key labels a row, and the others head the rows that share them."""
        *outer, (name, values) = self.keys or [("", [""] * self.length)]
        above = None
        for place, (value, row) in enumerate(zip(values, grid)):
            heading = ", ".join(self._heading(key, column[place], labels) for key, column in outer)
            if heading and heading != above:
                yield Row(above := heading, depth=depth)
            label = self._text(name, value, labels)
            typeset = label.replace(" - ", " − ") if name == "contrast" and label.count(" - ") == 1 else ""
            yield Row(label, row, depth=depth + bool(outer), typeset=typeset)

    def _heading(self, name: str, value: object, labels: Labels) -> str:
        text = self._text(name, value, labels)
        return text if name in ("", *TERMS) else f"{labels.variable(name)}: {text}"

    def _text(self, name: str, value: object, labels: Labels) -> str:
        text = f"{value:.12g}" if isinstance(value, float) else str(value)
        if name in TERMS:
            return labels.term(text)
        if name == "contrast" and (sides := _CONTRAST.fullmatch(text)):
            return self._side(sides[1], labels) + sides[2] + self._side(sides[3], labels)
        return labels.level(name, text)

    def _side(self, text: str, labels: Labels) -> str:
        """Of a contrast: a level, or in brackets a level of each of its variables."""
        variables, inner = self.attrs.get("variables") or [""], text[1:-1] if text[0] + text[-1] == "()" else text
        levels = inner.split(", ", len(variables) - 1)
        return text.replace(inner, ", ".join(map(labels.level, variables, levels)))


def _relabelled(note: str, labels: Labels) -> str:
    """Only in the places where a note names variables, since a column may be called "mean" or "level"."""
    return _NAMED_IN_NOTES.sub(lambda names: ", ".join(map(labels.variable, names[0].split(", "))), note)


def _is_missing(value: object) -> bool:
    return pd.isna(value) is True


def _as_float(value: Any) -> float:
    return math.nan if _is_missing(value) else float(value)


def _cell(name: str, value: Any, style: Style) -> Cell:
    if _is_missing(value):
        return cells.number(math.nan)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return Cell(str(value))
    if name == "statistic":
        return cells.decimal(value, 2)
    return cells.count(value) if isinstance(value, int) else statistic_cell(name, value, style)


def _vocabulary(sheets: Sequence[_Sheet]) -> Vocabulary:
    """A frame holds its terms as text, from which their variables and levels are read back."""
    known = Vocabulary()
    for sheet in sheets:
        known.columns |= dict.fromkeys(
            [*sheet.values, *(name for name, _ in sheet.keys), *sheet.attrs.get("columns", ())]
        )
        for term in (str(value) for name, values in sheet.keys if name in TERMS for value in values):
            pieces = re.split(r":(?![^\[(]*[\])])", term) if "~" not in term and "=" not in term else [term]
            known.parts[term] = tuple(Part(re.sub(r"\[.*\]$", "", piece), piece) for piece in pieces)
    for part in (part for parts in known.parts.values() for part in parts):
        if factor := _FACTOR.match(part.variable):
            known.inputs[part.variable], known.levels[part.variable] = factor[1], []
    return known
