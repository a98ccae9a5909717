"""The table behind `summary()` and `compare()`."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from statreg.reporting.cells import Cell, Row, printable
from statreg.reporting.html import to_html
from statreg.reporting.latex import to_latex
from statreg.reporting.text import to_markdown, to_text
from statreg.reporting.word import to_document

Destination = str | PathLike[str] | None


class Table:
    """A formatted table. It prints as text and shows as HTML in a notebook.

    `to_html`, `to_latex` and `to_markdown` return text, and also write it if given a path.
    """

    def __init__(
        self,
        title: str,
        header: Iterable[str],
        groups: Iterable[Sequence[Row]],
        facts: Iterable[tuple[str, str]] = (),
        measures: Iterable[tuple[str, Cell]] = (),
        notes: Iterable[str] = (),
    ) -> None:
        self.title, self.header = printable(title), tuple(map(printable, header))
        self.groups = tuple(tuple(map(_printable_row, group)) for group in groups if group)
        self.facts = tuple((name, printable(text)) for name, text in facts)
        self.measures, self.notes = tuple(measures), tuple(map(printable, notes))

    def __repr__(self) -> str:
        return to_text(self)

    def _repr_html_(self) -> str:
        return to_html(self)

    def to_html(self, path: Destination = None) -> str:
        return save(to_html(self), path)

    def to_latex(self, path: Destination = None) -> str:
        """A `table` environment, which needs `\\usepackage{booktabs}`."""
        return save(to_latex(self), path)

    def to_markdown(self, path: Destination = None) -> str:
        return save(to_markdown(self), path)

    def to_docx(self, path: Any = None) -> Any:
        """A python-docx document, saved to `path` if one is given."""
        document = to_document(self)
        if path is not None:
            document.save(str(path) if isinstance(path, PathLike) else path)
        return document

    def to_frame(self) -> pd.DataFrame:
        """The grid, with its numbers unrounded."""
        labels, values, above = [], [], ""
        for row in (row for group in self.groups for row in group):
            above = above if row.detail else row.label
            labels.append(f"{above} ({row.detail})" if row.detail else above)
            values.append([cell.text or float("nan") if cell.value is None else cell.value for cell in row.cells])
        return pd.DataFrame(values, labels, list(self.header))


def _printable_row(row: Row) -> Row:
    cells = tuple(Cell(printable(cell.text)) if cell.value is None else cell for cell in row.cells)
    return Row(printable(row.label), cells, row.detail)


def save(text: str, path: Destination) -> str:
    if path is not None:
        Path(path).write_bytes(text.encode())
    return text
