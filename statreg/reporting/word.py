"""A Word document that holds the table."""

from typing import TYPE_CHECKING, Any

from statreg.errors import optional
from statreg.reporting.arrangement import (
    GAP,
    INDENT,
    POINTS_AN_INCH,
    TEXT_WIDTH,
    Arrangement,
    Panel,
    arrange,
    ems,
    sticks_to_next,
)
from statreg.reporting.cells import Cell, Content, Row, footnotes, groups_in, with_minus

if TYPE_CHECKING:
    from docx.document import Document

TITLE_POINTS, NOTE_POINTS = 11, 8.5
LIGHT, HEAVY = 4, 10  # rules, in eighths of a point
CENTRE, BOTTOM = 1, 3  # Word's numbers for alignments
KEPT_WHOLE = 36  # rows; a table of no more is not split between pages
TWIPS = 20  # to a point


def to_document(table: Content) -> "Document":
    docx = optional("docx", "word")
    from docx.shared import Pt

    document = docx.Document()
    document.sections[0].left_margin = document.sections[0].right_margin = Pt(POINTS_AN_INCH)
    title = _write(document.add_paragraph(), table.title, TITLE_POINTS, bold=True)
    title.space_after, title.keep_with_next = Pt(6), True
    plan = arrange(table, TEXT_WIDTH * POINTS_AN_INCH - GAP, _number_ems)  # the outer cells have margins too
    document.styles["Normal"].font.size = Pt(plan.points)  # which sets the height of a row's empty cells
    for number, panel in enumerate(plan.panels):
        if number:  # or Word would join the two
            _write(document.add_paragraph(), "", plan.points)
        _add_grid(document, table, plan, panel)
    for number, note in enumerate(footnotes(table)):
        _write(document.add_paragraph(), note, NOTE_POINTS).space_before = Pt(0 if number else 6)
    return document


def _number_ems(text: str) -> float:
    """In Times, whose signs are narrower than Computer Modern's."""
    narrower = {"-": -0.23, "<": 0.21, ".": 0.028, ",": 0.028, " ": 0.083, "(": 0.056, ")": 0.056}
    return ems(text) - sum(less * text.count(sign) for sign, less in narrower.items())


def _add_grid(document: "Document", table: Content, plan: Arrangement, panel: Panel) -> None:
    from docx.shared import Pt

    grid = document.add_table(0, len(panel.widths) + 1)
    grid.autofit = False
    margins = _element("tblCellMar")
    margins.extend(_element(side, w=GAP * TWIPS // 2, type="dxa") for side in ("left", "right"))
    grid._tbl.tblPr.insert_element_before(margins, "w:tblLook")
    for column, width in zip(grid.columns, [panel.label_width, *panel.widths.values()]):
        column.width = Pt(width + GAP)
    groups = [[Row(table.corner, tuple(map(Cell, table.header)))], *groups_in(table, panel.widths)]
    is_short = sum(map(len, groups)) <= KEPT_WHOLE
    for number, group in enumerate(groups):
        for place, row in enumerate(group):
            is_last = number == len(groups) - 1 and place == len(group) - 1
            top = 0 if place else LIGHT if number else HEAVY
            stays = is_short or is_last or not number or sticks_to_next(group, place)
            for cell in _add_row(grid, row, plan, panel, is_header=not number):
                cell.paragraphs[0].paragraph_format.keep_with_next = stays
                _rule(cell, top=top, bottom=HEAVY if is_last else 0)
                if not number:
                    cell.vertical_alignment = BOTTOM


def _add_row(grid: Any, row: Row, plan: Arrangement, panel: Panel, is_header: bool) -> list[Any]:
    from docx.shared import Pt

    line = grid.add_row()
    line._tr.get_or_add_trPr().extend(map(_element, ["cantSplit", "tblHeader"] if is_header else ["cantSplit"]))
    first, *others = line.cells
    if not row.cells and others:
        first, others = first.merge(others[-1]), []
    _write(first.paragraphs[0], row.typeset_label, plan.points).left_indent = Pt(row.depth * INDENT * plan.points)
    shifts = plan.shifts(row)
    for j, cell in zip(panel.widths, others):
        layout, shift = _write(cell.paragraphs[0], with_minus(row.cells[j]), plan.points), shifts[j] * plan.points
        layout.alignment, layout.left_indent, layout.right_indent = CENTRE, Pt(max(shift, 0)), Pt(max(-shift, 0))
    return [first, *others]


def _write(paragraph: Any, text: str, size: float, bold: bool = False) -> Any:
    from docx.shared import Pt

    font = paragraph.add_run(text or " ").font
    font.size, font.bold, font.name = Pt(size), bold, "Times New Roman"
    layout = paragraph.paragraph_format
    layout.space_before = layout.space_after = Pt(1)
    layout.line_spacing = 1
    return layout


def _rule(cell: Any, **eighths_of_a_point: int) -> None:
    if sides := [_element(side, val="single", sz=size) for side, size in eighths_of_a_point.items() if size]:
        borders = _element("tcBorders")
        borders.extend(sides)
        cell._tc.get_or_add_tcPr().append(borders)


def _element(tag: str, **attributes: object) -> Any:
    """What python-docx has no call for."""
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
