"""A pipe table that GitHub and pandoc read alike."""

import re

from statreg.reporting.cells import Content, Row, footnotes
from statreg.reporting.text import display_width, pad

_MARKUP = [
    r"[\\`*_\[\]<>|~$&#!@{}^\"]",
    r":(?=//)|(?<=www)\.",  # a link
    r":(?=[\w+-]+:)",  # an emoji
    r"(?<!\w)'|'(?!\w)|-(?=-)|\.(?=\.\.)",  # what would be made typographic
]
_OPENS_A_BLOCK = re.compile(r"^(\(?\w{1,9}(?=[.)](?: |$))|(?=[-+=:]))")


def escape_markdown(text: str) -> str:
    return re.sub("|".join(_MARKUP), r"\\\g<0>", text)


def to_markdown(table: Content) -> str:
    def line(row: Row) -> list[str]:
        cells = [escape_markdown(cell.text) for cell in row.cells] or [""] * len(table.header)
        return ["&emsp;" * row.depth + escape_markdown(row.typeset_label), *cells]

    grid = [list(map(escape_markdown, [table.corner, *table.header]))]
    grid += [line(row) for group in table.groups for row in group]
    widths = [max(3, *map(display_width, column)) for column in zip(*grid)]
    grid.insert(1, [":" + "-" * (widths[0] - 1), *("-" * (width - 1) + ":" for width in widths[1:])])
    rows = ["| " + " | ".join(pad(text, widths[j], j > 0) for j, text in enumerate(row)) + " |" for row in grid]
    title = table.title.strip() and f"**{escape_markdown(table.title.strip())}**"
    notes = (_OPENS_A_BLOCK.sub(r"\1\\", escape_markdown(note.strip())) for note in footnotes(table))
    return "\n\n".join(filter(None, [title, "\n".join(rows), "\n".join(f"- {note}" for note in notes)])) + "\n"
