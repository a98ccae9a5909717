"""The parts of a table, and their numbers as text."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from statreg.digits import MISSING, significant

STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))
STARS_NOTE = "* p < 0.05, ** p < 0.01, *** p < 0.001."


class Cell(NamedTuple):
    """`value` is set for a number, whose text is then statreg's own and is aligned at its decimal point."""

    text: str
    value: float | tuple[float, float] | None = None

    @property
    def tail(self) -> str:
        """What follows the whole part of a single number."""
        if not isinstance(self.value, float):
            return ""
        whole = re.match(r"\(?[-<]?[\d,]+", self.text)
        return self.text[whole.end() :] if whole else ""


class Row(NamedTuple):
    label: str
    cells: tuple[Cell, ...]
    detail: str = ""  # what an unlabelled row says of the row above it


class Content(Protocol):
    """What a renderer reads. Each group of rows is ruled off from the next."""

    @property
    def title(self) -> str: ...
    @property
    def facts(self) -> Sequence[tuple[str, str]]: ...
    @property
    def header(self) -> Sequence[str]: ...
    @property
    def groups(self) -> Sequence[Sequence[Row]]: ...
    @property
    def measures(self) -> Sequence[tuple[str, Cell]]: ...
    @property
    def notes(self) -> Sequence[str]: ...


def printable(text: object) -> str:
    """Line breaks and control characters shown as escapes, so that a label cannot break out of its place."""
    text = str(text)
    if text.isprintable():
        return text
    hidden = ("Cc", "Cs", "Zl", "Zp", "Cn")
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in hidden or "\u202a" <= c <= "\u202e" else c for c in text
    )


def number(value: float, digits: int = 4, before: str = "", after: str = "") -> Cell:
    text = significant(value, digits)
    return Cell(text if text == MISSING else before + text + after, float(value))


def decimal(value: float, places: int) -> Cell:
    if not abs(value) < 1e9:
        return number(value, 3)
    return Cell(f"{round(value, places) + 0.0:.{places}f}", float(value))


def count(value: float) -> Cell:
    return Cell(f"{value:,.0f}", float(value)) if abs(value - round(value)) < 1e-9 else decimal(value, 2)


def p_value(value: float) -> Cell:
    return Cell("<0.0001", float(value)) if value < 1e-4 else decimal(value, 4)


def interval(low: float, high: float, digits: int) -> Cell:
    return Cell(f"[{significant(low, digits)}, {significant(high, digits)}]", (low, high))


def stars(p: float) -> str:
    return next((marks for limit, marks in STARS if p < limit), "")


def padded_groups(table: Content, width: Callable[[str], float]) -> list[list[tuple[Row, list[float]]]]:
    """Each row with the space to put after each right-aligned cell, so that a column's decimal points line up."""
    tails = {row: [width(cell.tail) for cell in row.cells] for group in table.groups for row in group}
    longest = [max(column) for column in zip(*tails.values())]

    def spaces(row: Row) -> list[float]:
        return [
            most - tail if isinstance(cell.value, float) else 0
            for most, tail, cell in zip(longest, tails[row], row.cells)
        ]

    return [[(row, spaces(row)) for row in group] for group in table.groups]


def digit_widths(text: str) -> float:
    """About the width of a number's tail in a proportional font."""
    return sum({".": 0.5, ")": 0.6, "-": 1.0, "*": 0.8}.get(character, 1.0) for character in text)


def footnotes(table: Content) -> list[str]:
    """For formats that put everything but the grid beneath it."""
    measures = "; ".join(f"{name} {cell.text}" for name, cell in table.measures)
    return [*([f"{measures}."] if measures else []), *(f"{name}: {text}." for name, text in table.facts), *table.notes]
