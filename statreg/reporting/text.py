"""Plain text in 80 columns, and Markdown."""

import re
import textwrap
import unicodedata

from statreg.digits import MISSING
from statreg.reporting.cells import Content, Row, footnotes, padded_groups

WIDTH, GAP, LEAST_LABEL = 80, 2, 12


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _pad(text: str, width: int, right: bool = False) -> str:
    space = " " * (width - _width(text))
    return space + text if right else text + space


def _wrap(text: str, width: int = WIDTH, first: str = "", rest: str = "") -> list[str]:
    if len(first) + _width(text) <= width:
        return [first + text]
    room = width * len(text) // max(_width(text), 1) if text else width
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
    texts = [
        [
            [cell.text.replace(MISSING, "-") + " " * int(s) for cell, s in zip(row.cells, spaces)]
            for row, spaces in group
        ]
        for group in padded_groups(table, len)
    ]
    cells = [row for rows in texts for row in rows]
    widths = [max([min(_width(name), 18), *(_width(row[j]) for row in cells)]) for j, name in enumerate(table.header)]
    longest = max((_width(row.label) for group in table.groups for row in group), default=0)
    panels: list[list[int]] = [[]]
    for j in range(len(widths)):
        if panels[-1] and min(longest, LEAST_LABEL) + sum(widths[k] + GAP for k in [*panels[-1], j]) > WIDTH:
            panels.append([])
        panels[-1].append(j)
    lines: list[str] = []
    for panel in panels:
        used = sum(widths[j] for j in panel)
        label = min(longest, WIDTH - used - GAP * len(panel))
        gap = min((WIDTH - label - used) // len(panel), 5)
        label = WIDTH - used - gap * len(panel) if gap < 5 else label
        heads = [_wrap(table.header[j], widths[j]) for j in panel]
        depth = max(map(len, heads))
        if lines:
            lines.append("")
        for parts in zip(*[[""] * (depth - len(head)) + head for head in heads]):
            lines.append(" " * label + "".join(_pad(part, widths[j] + gap, True) for part, j in zip(parts, panel)))
        for number, (group, rows) in enumerate(zip(table.groups, texts)):
            if number:
                lines.append("-" * WIDTH)
            for entry, row in zip(group, rows):
                *above, beside = [entry.label] if _width(entry.label) <= label else [*_wrap(entry.label), ""]
                lines += [*above, _pad(beside, label) + "".join(_pad(row[j], widths[j] + gap, True) for j in panel)]
    return lines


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


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~$&#!@{}]|:(?=//)|(?<=www)\.|^[-+=](?![\d.]|inf)|(?<=^\d)[.)](?= )", r"\\\g<0>", text)


def to_markdown(table: Content) -> str:
    def line(row: Row) -> list[str]:
        return [escape_markdown(row.label), *(escape_markdown(cell.text) for cell in row.cells)]

    grid = [["", *map(escape_markdown, table.header)], *(line(row) for group in table.groups for row in group)]
    widths = [max(3, *map(_width, column)) for column in zip(*grid)]
    grid.insert(1, [":" + "-" * (widths[0] - 1), *("-" * (width - 1) + ":" for width in widths[1:])])
    rows = ["| " + " | ".join(_pad(text, widths[j], j > 0) for j, text in enumerate(row)) + " |" for row in grid]
    blocks = [f"**{escape_markdown(table.title.strip())}**", "\n".join(rows)]
    if notes := footnotes(table):
        blocks.append("\n".join(f"- {escape_markdown(note)}" for note in notes))
    return "\n\n".join(blocks) + "\n"
