"""A Word document that holds the table."""

from typing import TYPE_CHECKING, Any

from statreg.errors import optional
from statreg.reporting.cells import Content, digit_widths, footnotes, padded_groups

if TYPE_CHECKING:
    from docx.document import Document

POINTS = 9.5
DIGIT = 0.53 * POINTS
LIGHT, HEAVY = 4, 10  # rules, in eighths of a point
PAGE = 468  # points between one-inch margins


def to_document(table: Content) -> "Document":
    docx = optional("docx", "word")
    from docx.shared import Pt

    document = docx.Document()
    document.sections[0].left_margin = document.sections[0].right_margin = Pt(72)
    _write(document.add_paragraph(), table.title, POINTS + 1.5, bold=True).space_after = Pt(6)
    grid = document.add_table(0, len(table.header) + 1)
    grid.autofit = False
    lines = [(["", *table.header], [0.0] * len(table.header), True)]
    for group in padded_groups(table, digit_widths):
        for number, (row, spaces) in enumerate(group):
            texts = [cell.text if cell.value is None else cell.text.replace("-", "−") for cell in row.cells]
            lines.append(([row.label, *texts], spaces, number == 0))
    needed = [
        DIGIT * max(min(len(texts[j]), 36) + [0, *spaces][j] for texts, spaces, _ in lines) + 14
        for j in range(len(lines[0][0]))
    ]
    squeeze = min(1, PAGE / sum(needed))
    for column, width in zip(grid.columns, needed):
        column.width = Pt(width * squeeze)
    for number, (texts, spaces, ruled) in enumerate(lines):
        top = LIGHT if number else HEAVY
        for j, cell in enumerate(grid.add_row().cells):
            layout = _write(cell.paragraphs[0], texts[j], POINTS * squeeze, bold=number == 0)
            layout.alignment, layout.right_indent = (2, Pt(DIGIT * squeeze * spaces[j - 1])) if j else (0, None)
            _rule(cell, top=top if ruled else 0, bottom=HEAVY if number == len(lines) - 1 else 0)
    for number, note in enumerate(footnotes(table)):
        _write(document.add_paragraph(), note, POINTS - 1).space_before = Pt(0 if number else 6)
    return document


def _write(paragraph: Any, text: str, size: float, bold: bool = False) -> Any:
    from docx.shared import Pt

    font = paragraph.add_run(text or " ").font
    font.size, font.bold, font.name = Pt(size), bold, "Times New Roman"
    layout = paragraph.paragraph_format
    layout.space_before = layout.space_after = Pt(1)
    layout.line_spacing = 1
    return layout


def _rule(cell: Any, **eighths_of_a_point: int) -> None:
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    borders = OxmlElement("w:tcBorders")
    for side, size in eighths_of_a_point.items():
        if size:
            borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): str(size)}))
    cell._tc.get_or_add_tcPr().append(borders)
