"""Fitting a table to a page's width: by wrapping its words, then by smaller type, and at last in several panels."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

from statreg.reporting.cells import Content, Row, paddings

TEXT_WIDTH = 6.5  # inches, between the one-inch margins of a letter
POINTS_AN_INCH = 72
GAP = 10  # points between columns
SLACK = 1.09  # for type that is wider than reckoned, as small sizes are
INDENT = 1.0  # ems, as are the following
LONGEST_WORD = 9.0  # of a heading, beyond which it is broken
ROOMY_LABELS, TIGHT_LABELS = 16.0, 11.0

_EMS = {
    **dict.fromkeys("0123456789*/aceoszg{}", 0.5),
    **dict.fromkeys("ijl.,:;'!|[]", 0.278),
    **dict.fromkeys(" f-", 0.333),
    **dict.fromkeys("()rtI", 0.389),
    **dict.fromkeys("−<>=+×w&#", 0.778),
    **dict.fromkeys("mMW%@", 0.95),
}


def ems(text: str) -> float:
    """About its width in Computer Modern, which few text fonts exceed."""
    return sum(_EMS.get(character) or _other_ems(character) for character in text)


def _other_ems(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.76 if character.isupper() else 0.556 if character.isascii() else 0.65


def panels_of(widths: Sequence[float], room: float) -> list[range]:
    """The columns, in as few runs as fit the room, and of about equal length."""

    def runs(most: int) -> list[range]:
        starts, used = [0], 0.0
        for j, width in enumerate(widths):
            if j > starts[-1] and (used + width > room or j - starts[-1] == most):
                starts, used = [*starts, j], 0.0
            used += width
        return list(map(range, starts, [*starts[1:], len(widths)]))

    greedy = runs(len(widths))
    even = runs(-(-len(widths) // len(greedy)))
    return even if len(even) == len(greedy) else greedy


class Panel(NamedTuple):
    """Widths are in points, without the gaps."""

    label_width: float
    widths: dict[int, float]  # of its columns

    @property
    def width(self) -> float:
        return self.label_width + sum(width + GAP for width in self.widths.values())


class Arrangement(NamedTuple):
    points: int  # the type's size
    panels: list[Panel]
    shifts: Callable[[Row], list[float]]  # for each centred cell, the ems to put before it or, if negative, after

    def needs(self, text: str) -> float:
        return ems(text) * self.points * SLACK


def arrange(table: Content, page: float, number_ems: Callable[[str], float]) -> Arrangement:
    """`page` is in points, and `number_ems` measures statreg's own numbers as the format sets them."""
    spaces, rows = paddings(table, number_ems), [row for group in table.groups for row in group if row.cells]
    numbers, texts = [0.0] * len(table.header), [[heading] for heading in table.header]
    for row in rows:
        for j, (cell, padding) in enumerate(zip(row.cells, spaces(row))):
            if cell.value is None:
                texts[j].append(cell.text)
            else:
                numbers[j] = max(numbers[j], number_ems(cell.text) + sum(padding))
    full = [max(least, *map(ems, column)) for least, column in zip(numbers, texts)]
    words = [max(map(ems, " ".join(column).split()), default=0) for column in texts]
    least = [max(number, min(word, LONGEST_WORD)) for number, word in zip(numbers, words)]
    label = max([ems(table.corner), *(ems(row.label) + INDENT * row.depth for row in rows)])

    def runs(points: int, widths: list[float], label_ems: float) -> list[range]:
        em = points * SLACK
        return panels_of([width * em + GAP for width in widths], page - min(label, label_ems) * em)

    attempts = [(10, full, label), (10, least, label), (9, least, ROOMY_LABELS), (8, least, TIGHT_LABELS)]
    points, widths, label_ems = next((one for one in attempts if len(runs(*one)) == 1), (9, least, TIGHT_LABELS))

    def panel(columns: range) -> Panel:
        """What room is left goes to the labels first, and then to the headings."""
        em = points * SLACK
        spare = (page - GAP * len(columns)) / em - sum(least[j] for j in columns)
        label_width, wanted = min(label, max(spare, LONGEST_WORD)), sum(full[j] - least[j] for j in columns)
        share = min(max(spare - label_width, 0) / wanted, 1) if wanted else 0
        return Panel(label_width * em, {j: (least[j] + share * (full[j] - least[j])) * em for j in columns})

    panels = list(map(panel, runs(points, widths, label_ems)))
    return Arrangement(points, panels, lambda row: [before - after for before, after in spaces(row)])


def sticks_to_next(rows: Sequence[Row], place: int) -> bool:
    """A page must not end with a heading, or between an estimate and its error."""
    return not rows[place].cells or (place + 1 < len(rows) and bool(rows[place + 1].detail))
