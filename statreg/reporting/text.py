"""Plain text in 80 columns."""

import textwrap
import unicodedata
from collections.abc import Sequence

from statreg.digits import MISSING
from statreg.reporting.arrangement import panels_of
from statreg.reporting.cells import Content, Row, groups_in, paddings

WIDTH, GAP, WIDEST_GAP, LEAST_LABEL, LONGEST_HEADING = 80, 2, 5, 12, 22


def display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def pad(text: str, width: int, right: bool = False) -> str:
    space = " " * (width - display_width(text))
    return space + text if right else text + space


def _wrap(text: str, width: int = WIDTH, first: str = "", rest: str = "") -> list[str]:
    if len(first) + display_width(text) <= width:
        return [first + text]
    room = width * len(text) // max(display_width(text), 1) if text else width
    lines = textwrap.wrap(text, max(room, 8), initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)
    return lines or [first]


def to_text(table: Content) -> str:
    lines = [*_wrap(table.title, rest="    "), "=" * WIDTH]
    indent = max((len(name) for name, _ in table.facts), default=0) + GAP
    for name, text in table.facts:
        lines += _wrap(text, first=name.ljust(indent), rest=" " * indent)
    if table.facts:
        lines.append("-" * WIDTH)
    lines += _grid(table)
    if table.measures:
        lines += ["-" * WIDTH, *_measures(table)]
    lines.append("=" * WIDTH)
    for note in table.notes:
        lines += _wrap(note, rest="  ")
    return "\n".join(line.rstrip() for line in lines)


def _grid(table: Content) -> list[str]:
    """Columns that do not fit side by side continue in a further panel."""
    spaces, rows = paddings(table, len), [row for group in table.groups for row in group if row.cells]

    def texts(row: Row) -> list[str]:
        return [cell.text.replace(MISSING, "-") + " " * int(after) for cell, (_, after) in zip(row.cells, spaces(row))]

    padded = {id(row): texts(row) for row in rows}
    widths = [
        max([min(display_width(name), LONGEST_HEADING), *(display_width(row[j]) for row in padded.values())])
        for j, name in enumerate(table.header)
    ]
    longest = max(map(display_width, [table.corner, *map(_indented, rows)]))
    lines: list[str] = []
    for panel in panels_of([width + GAP for width in widths], WIDTH - min(longest, LEAST_LABEL)):
        lines += [*[""] * bool(lines), *_panel(table, {j: widths[j] for j in panel}, longest, padded)]
    return lines


def _panel(table: Content, widths: dict[int, int], longest: int, padded: dict[int, list[str]]) -> list[str]:
    used, first_column = sum(widths.values()), min(widths)
    label = min(longest, WIDTH - used - GAP * len(widths))
    gap = min((WIDTH - label - used) // len(widths), WIDEST_GAP)
    label = WIDTH - used - gap * len(widths) if gap < WIDEST_GAP else label

    def lines_of(first: str, others: Sequence[str]) -> list[str]:
        *above, beside = [first] if display_width(first) <= label else [*_wrap(first), ""]
        cells = [pad(text, width + gap, True) for text, width in zip(others, widths.values())]
        return [*above, pad(beside, label) + "".join(cells)]

    heads = [[table.corner], *(_wrap(table.header[j], width) for j, width in widths.items())]
    depth, lines = max(map(len, heads)), []
    for first, *others in zip(*[[""] * (depth - len(head)) + head for head in heads]):
        lines += lines_of(first, others)
    for number, group in enumerate(groups_in(table, widths)):
        lines += ["-" * WIDTH] * bool(number)
        for row in group:
            lines += lines_of(_indented(row), padded[id(row)][first_column:]) if row.cells else _wrap(_indented(row))
    return lines


def _indented(row: Row) -> str:
    return "  " * row.depth + row.label


def _measures(table: Content) -> list[str]:
    for across in (3, 2, 1):
        depth = -(-len(table.measures) // across)
        columns = [table.measures[start : start + depth] for start in range(0, len(table.measures), depth)]
        widths = [max(len(name) + len(cell.text) + GAP for name, cell in column) for column in columns]
        if sum(widths) + 5 * (len(widths) - 1) <= WIDTH:
            break
    extra = min((WIDTH - sum(widths) - 5 * (len(widths) - 1)) // len(widths), 8)
    texts = [
        [name + cell.text.rjust(width + extra - len(name)) for name, cell in column]
        for column, width in zip(columns, widths)
    ]
    return ["     ".join(column[row] for column in texts if row < len(column)) for row in range(depth)]
