"""A LaTeX table that needs only booktabs. One too long for a page continues in further floats."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from statreg.digits import MISSING
from statreg.errors import StatregError
from statreg.reporting.arrangement import GAP, INDENT, SLACK, Arrangement, Panel, arrange, ems, sticks_to_next
from statreg.reporting.cells import Cell, Content, Row, footnotes, groups_in
from statreg.reporting.latex_text import escape_latex

HEIGHT = 530  # points; a little under the text of a page of LaTeX's own classes
LEADING = 1.2
RULE, CAPTION_LINE = 6, 15  # their heights
CAPTION_POINTS, NOTE_POINTS = 12, 8
NARROWEST_NOTES = 170  # points
KEPT_TOGETHER = 10  # rows of a short group, such as the foot, and notes with the last of them
MOST_WAITING = 10  # floats; LaTeX holds only so many
_EXPONENT = re.compile(r"e([-+])0*(\d+)")


class _Block(NamedTuple):
    """Lines that stay on one page, within the environment that they need."""

    lines: list[str]
    height: float
    opening: "_Opening"
    is_ruled: bool = False  # off from the block before


class _Opening(NamedTuple):
    begin: list[str]
    end: list[str]
    height: float


def to_latex(table: Content, label: str | None, page: float) -> str:
    if label is not None and not (isinstance(label, str) and re.fullmatch(r"[\w:.+/ -]+", label, re.ASCII)):
        raise StatregError(f'label= takes letters, digits and : . + / - _, as in "tab:wages", not {label!r}.')
    plan = arrange(table, page, _number_ems)
    runs = [[block] for panel in plan.panels for block in _grid(table, plan, panel)]
    notes = _notes(table, min(max(NARROWEST_NOTES, *(panel.width / SLACK for panel in plan.panels)), page))
    runs[-1] += notes[:KEPT_TOGETHER]
    runs += [[note] for note in notes[KEPT_TOGETHER:]]
    title = _breakable(table.title, page / CAPTION_POINTS / 2).replace(r" \textasciitilde{} ", r" $\sim$ ")
    caption = rf"\caption{{{title}}}" + (rf"\label{{{label}}}" if label else "")
    above = CAPTION_LINE * (1 + _line_count((ems(table.title) + 4) * CAPTION_POINTS, page))
    pages, lines = _paged(runs, above), []
    for number, on_page in enumerate(pages):
        if number and not number % MOST_WAITING:
            lines.append(r"\clearpage")
        lines += [r"\begin{table}[htbp]", r"\centering"]
        lines.append(r"\tablename~\thetable{} (continued)\par" if number else caption)
        lines += [rf"\smallskip{_size(plan.points)}\setlength{{\tabcolsep}}{{{GAP / 2:g}pt}}"]
        lines += [*_enclosed(on_page), r"\end{table}"]
    return "\n".join([*lines, ""])


def _paged(runs: list[list[_Block]], used: float) -> list[list[_Block]]:
    """Each run stays on one page."""

    def height(run: list[_Block], page: list[_Block]) -> float:
        openings = [page[-1].opening if page else None, *(block.opening for block in run)]
        return sum(
            block.height + block.opening.height * (block.opening is not before) for block, before in zip(run, openings)
        )

    pages: list[list[_Block]] = [[]]
    for run in runs:
        if pages[-1] and used + height(run, pages[-1]) > HEIGHT:
            pages, used = [*pages, []], 2 * CAPTION_LINE
        used += height(run, pages[-1])
        pages[-1] += run
    return pages


def _enclosed(blocks: list[_Block]) -> Iterator[str]:
    for before, block in zip([None, *blocks], blocks):
        if before and before.opening is block.opening:
            yield from [r"\midrule"] * block.is_ruled
        else:
            yield from [*before.opening.end, r"\par\smallskip"] if before else []
            yield from block.opening.begin
        yield from block.lines
    yield from blocks[-1].opening.end if blocks else []


def _grid(table: Content, plan: Arrangement, panel: Panel) -> Iterator[_Block]:
    heads = [_box(table.corner, panel.label_width, plan, "b", r"\raggedright")]
    heads += [_box(table.header[j], width, plan, "b", r"\centering") for j, width in panel.widths.items()]
    header, height = _line(heads, plan)
    begin = [rf"\begin{{tabular}}{{@{{}}l{'c' * len(panel.widths)}@{{}}}}", r"\toprule", header, r"\midrule"]
    opening = _Opening(begin, [r"\bottomrule", r"\end{tabular}"], height + 3 * RULE)
    for group in groups_in(table, panel.widths) or [[Row("")]]:
        start = 0
        for place in range(len(group)):
            if place + 1 == len(group) or (len(group) > KEPT_TOGETHER and not sticks_to_next(group, place)):
                lines, heights = zip(*(_row(row, plan, panel) for row in group[start : place + 1]))
                yield _Block(list(lines), sum(heights) + RULE * (not start), opening, is_ruled=not start)
                start = place + 1


def _row(row: Row, plan: Arrangement, panel: Panel) -> tuple[str, float]:
    room = (panel.label_width if row.cells else panel.width) - row.depth * INDENT * plan.points * SLACK
    label, count = _box(row.typeset_label, room, plan, "t", r"\raggedright")
    label = r"\quad " * row.depth + label
    if not row.cells:
        return _line([(rf"\multicolumn{{{len(panel.widths) + 1}}}{{@{{}}l@{{}}}}{{{label}}}", count)], plan)
    entries, shifts = [(label, count)], plan.shifts(row)
    for j, width in panel.widths.items():
        cell = row.cells[j]
        is_text = cell.value is None
        entries.append(_box(cell.text, width, plan, "t", r"\centering") if is_text else (_number(cell, shifts[j]), 1))
    return _line(entries, plan)


def _line(entries: list[tuple[str, int]], plan: Arrangement) -> tuple[str, float]:
    texts, counts = zip(*entries)
    guard = "{}" if texts[0].startswith(("[", "*")) else ""  # or the end of the line before would take it
    return guard + " & ".join(texts) + r" \\", max(counts) * LEADING * plan.points


def _box(text: str, width: float, plan: Arrangement, anchor: str, alignment: str) -> tuple[str, int]:
    """Text that wraps if it must, and its number of lines."""
    if (count := _line_count(plan.needs(text), width)) == 1:
        return escape_latex(text), 1
    words = _breakable(text, width / plan.points / SLACK)
    return rf"\parbox[{anchor}]{{{width:.0f}pt}}{{{alignment}\strut {words}\strut}}", count


def _line_count(needed: float, width: float) -> int:
    return 1 if needed <= width + 0.01 else math.ceil(1.15 * needed / max(width, 1))  # ragged lines waste some room


def _breakable(text: str, room: float) -> str:
    """Escaped, with places to break the words that are longer than so many ems: after punctuation, or anywhere."""

    def pieces(word: str) -> list[str]:
        if ems(word) <= room:
            return [word]
        parts = re.findall(r"[^\W_]*[\W_]|[^\W_]+", word)
        return [piece for part in parts for piece in (part if ems(part) > room else [part])]

    return " ".join(r"\allowbreak{}".join(map(escape_latex, pieces(word))) for word in text.split(" "))


def _notes(table: Content, width: float) -> list[_Block]:
    begin = rf"\begin{{minipage}}{{{width:.0f}pt}}{_size(NOTE_POINTS)}\raggedright"
    opening, em = _Opening([begin], [r"\end{minipage}"], RULE), NOTE_POINTS * SLACK
    return [
        _Block(
            [_breakable(note, width / em) + r"\par"],
            _line_count(ems(note) * em, width) * LEADING * NOTE_POINTS,
            opening,
        )
        for note in footnotes(table)
    ]


def _size(points: int) -> str:
    return rf"\fontsize{{{points}}}{{{LEADING * points:g}}}\selectfont"


def _number(cell: Cell, shift: float) -> str:
    """In the text's own font, with only signs and raised parts as mathematics."""

    def mathematics(match: re.Match[str]) -> str:
        if power := _EXPONENT.fullmatch(match[0]):
            return rf"${{\times}}10^{{{power[1].strip('+')}{power[2]}}}$"
        signs = {"-": "$-$", "<": "$<$", "inf": r"$\infty$", MISSING: "--", "{": r"\{", "}": r"\}"}
        return signs.get(match[0], f"$^{{{match[0]}}}$")

    text = re.sub(rf"e[-+]\d+|\*+|inf|[-<{{}}{MISSING}]", mathematics, cell.text)
    space = rf"\hspace*{{{abs(shift):.2f}em}}" if abs(shift) > 0.005 else ""
    return space + text if shift > 0 else text + space


def _number_ems(text: str) -> float:
    powers = sum(1.83 + 0.4 * len(digits) + 0.62 * (sign == "-") for sign, digits in _EXPONENT.findall(text))
    plain = _EXPONENT.sub("", text)
    return ems(plain.replace("-", "−").replace("inf", "00")) - 0.09 * plain.count("*") + powers
