"""The parts of a table, and their numbers as text."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

from statreg.digits import MISSING, fixed, places_for, scientific, significant

NEGLIGIBLE, HUGE = 1e-9, 1e9
SMALL, SMALL_IF_CROWDED = 1e-6, 1e-4  # below which an exponent is used
_WHOLE_PART = re.compile(r"\(?[-<]?(?:inf|[\d,]*\d)")


class Cell(NamedTuple):
    """`value` is set for numbers, whose text is then statreg's own."""

    text: str
    value: float | tuple[float, ...] | None = None
    aligned: bool = False  # whether its first number's decimal point lines up with the others of its column

    @property
    def halves(self) -> tuple[str, str]:
        """Up to that point, and from it on."""
        whole = _WHOLE_PART.match(self.text)
        point = whole.end() if whole else len(self.text)
        return self.text[:point], self.text[point:]

    def marked(self, before: str = "", after: str = "") -> "Cell":
        return self if self.text == MISSING else Cell(before + self.text + after, self.value, self.aligned)

    def centred(self) -> "Cell":
        return self._replace(aligned=False)


BLANK = Cell("")


class Row(NamedTuple):
    """A row without cells is a heading for the indented rows that follow."""

    label: str
    cells: tuple[Cell, ...] = ()
    detail: str = ""  # what an unlabelled row says of the row above it
    depth: int = 0
    typeset: str = ""  # the label for formats that are not held to ASCII, if it differs

    @property
    def typeset_label(self) -> str:
        return self.typeset or self.label


class Content(Protocol):
    """What a renderer reads. Each group of rows is ruled off from the next."""

    @property
    def title(self) -> str: ...
    @property
    def facts(self) -> Sequence[tuple[str, str]]: ...
    @property
    def corner(self) -> str: ...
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


def typeset(statistic: str) -> str:
    """A statistic's name, for formats that are not held to ASCII."""
    return re.sub(r"\bchi2\b", "χ²", re.sub(r"\bR2\b", "R²", statistic))


def with_minus(cell: Cell) -> str:
    return cell.text if cell.value is None else cell.text.replace("-", "−")


def number(value: float, digits: int = 4) -> Cell:
    return Cell(significant(value, digits), float(value), True)


def decimal(value: float, places: int) -> Cell:
    return Cell(fixed(value, places), float(value), True) if abs(value) < HUGE else number(value, 3)


def in_one_notation(companions: Iterable[float], digits: int, crowded: bool) -> Callable[[float], Cell]:
    """For numbers that are read together, such as an estimate and its error. The largest decides on exponents."""
    largest = max((abs(value) for value in companions if math.isfinite(value)), default=0.0)

    def cell(value: float) -> Cell:
        if value == 0 or not math.isfinite(value):
            return number(value)
        if not (SMALL_IF_CROWDED if crowded else SMALL) <= largest < HUGE or abs(value) >= HUGE:
            return Cell(scientific(value, digits), float(value), True)
        return decimal(value, places_for(value if abs(value) >= NEGLIGIBLE else largest, digits))

    return cell if largest else lambda value: number(value, digits)


def count(value: float) -> Cell:
    is_whole = math.isfinite(value) and abs(value - round(value)) < 1e-9
    return Cell(f"{value:,.0f}", float(value), True) if is_whole else decimal(value, 2)


def p_value(value: float, places: int = 4) -> Cell:
    least = 10.0**-places
    return Cell(f"<{least:.{places}f}", float(value), True) if value < least else decimal(value, places)


def paddings(table: Content, width: Callable[[str], float]) -> Callable[[Row], list[tuple[float, float]]]:
    """The space to put before and after each cell of a row, so that a column's decimal points line up."""
    rows = [row for group in table.groups for row in group if row.cells]
    sizes = {cell.text: tuple(map(width, cell.halves)) for row in rows for cell in row.cells if cell.aligned}
    longest = [
        [max(half) for half in zip((0, 0), *(sizes[cell.text] for cell in column if cell.aligned))]
        for column in zip([BLANK] * len(table.header), *(row.cells for row in rows))
    ]

    def spaces(row: Row) -> list[tuple[float, float]]:
        return [
            (before - sizes[cell.text][0], after - sizes[cell.text][1]) if cell.aligned else (0, 0)
            for cell, (before, after) in zip(row.cells, longest)
        ]

    return spaces


def groups_in(table: Content, columns: Collection[int]) -> list[Sequence[Row]]:
    """For a panel of some of the columns, without the rows that are empty there."""
    if len(columns) == len(table.header):
        return list(table.groups)
    groups = []
    for group in table.groups:
        kept: list[Row] = []
        for row in reversed(group):
            heads_some = not row.cells and bool(kept) and kept[-1].depth > row.depth
            if heads_some or (row.cells and any(row.cells[j].text for j in columns)):
                kept.append(row)
        groups.append(kept[::-1])
    return [group for group in groups if group]


def footnotes(table: Content) -> list[str]:
    """For formats that put everything but the grid beneath it."""
    measures = "; ".join(f"{typeset(name)} {with_minus(cell)}" for name, cell in table.measures)
    return [*([f"{measures}."] if measures else []), *(f"{name}: {text}." for name, text in table.facts), *table.notes]
