"""The table behind `summary()`, `compare()` and `table()`."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING

import pandas as pd

from statreg.checks import number
from statreg.reporting.arrangement import POINTS_AN_INCH, TEXT_WIDTH
from statreg.reporting.cells import Cell, Row, printable
from statreg.reporting.html import to_html
from statreg.reporting.latex import to_latex
from statreg.reporting.markdown import to_markdown
from statreg.reporting.text import to_text
from statreg.reporting.word import to_document

if TYPE_CHECKING:
    from docx.document import Document

Destination = str | PathLike[str] | None
_check_width = number("a number of inches, from 2 to 40", lambda x: 2 <= x <= 40, float)


class Table:
    """A formatted table, from `summary()`, `compare()` or `table()`. It prints as text, and as HTML in a notebook.

    Examples
    --------
    >>> import statreg as sr
    >>> table = sr.fit("foodexp ~ income", sr.datasets.load("engel")).summary()
    >>> print(table.title)
    Least squares: foodexp ~ income
    """

    def __init__(
        self,
        title: str,
        header: Iterable[str],
        groups: Iterable[Sequence[Row]],
        facts: Iterable[tuple[str, str]] = (),
        measures: Iterable[tuple[str, Cell]] = (),
        notes: Iterable[str] = (),
        corner: str = "",
    ) -> None:
        self.title, self.corner, self.header = printable(title), printable(corner), tuple(map(printable, header))
        self.groups = tuple(tuple(map(_printable_row, group)) for group in groups if group)
        self.facts = tuple((name, printable(text)) for name, text in facts)
        self.measures = tuple((printable(name), cell) for name, cell in measures)
        self.notes = tuple(map(printable, notes))

    def __repr__(self) -> str:
        return to_text(self)

    def _repr_html_(self) -> str:
        return to_html(self)

    def to_html(self, path: Destination = None) -> str:
        """As HTML, with its own style, which suits light and dark pages.

        Parameters
        ----------
        path
            A file to write it to as well.

        Returns
        -------
        str
            The markup.

        Examples
        --------
        >>> import statreg as sr
        >>> table = sr.fit("foodexp ~ income", sr.datasets.load("engel")).summary()
        >>> "<table>" in table.to_html()
        True
        """
        return save(to_html(self), path)

    def to_latex(self, path: Destination = None, *, label: str | None = None, width: float = TEXT_WIDTH) -> str:
        """As a LaTeX `table` environment, which needs the booktabs package. A long one continues in further floats.

        Parameters
        ----------
        path
            A file to write it to as well.
        label
            The name by which the document refers to it.
        width
            That of the document's text, in inches, to which the table is fitted.

        Returns
        -------
        str
            The markup.

        Examples
        --------
        >>> import statreg as sr
        >>> table = sr.fit("foodexp ~ income", sr.datasets.load("engel")).summary()
        >>> "toprule" in table.to_latex("engel.tex", label="tab:engel")
        True
        """
        return save(to_latex(self, label, POINTS_AN_INCH * _check_width("width", width)), path)

    def to_markdown(self, path: Destination = None) -> str:
        """As a Markdown pipe table, with its notes in a list beneath.

        Parameters
        ----------
        path
            A file to write it to as well.

        Returns
        -------
        str
            The markup.

        Examples
        --------
        >>> import statreg as sr
        >>> table = sr.fit("foodexp ~ income", sr.datasets.load("engel")).summary()
        >>> table.to_markdown().count("| income")
        1
        """
        return save(to_markdown(self), path)

    def to_docx(self, path: Destination | IO[bytes] = None) -> "Document":
        """As a Word document. It needs the `word` extra.

        Parameters
        ----------
        path
            A file, or its name, to save it to as well.

        Returns
        -------
        docx.document.Document
            python-docx's, which can be edited further.

        Examples
        --------
        >>> import statreg as sr
        >>> table = sr.fit("foodexp ~ income", sr.datasets.load("engel")).summary()
        >>> len(table.to_docx("engel.docx").tables)
        1
        """
        document = to_document(self)
        if path is not None:
            document.save(str(path) if isinstance(path, PathLike) else path)
        return document

    def to_frame(self) -> pd.DataFrame:
        """The grid alone.

        Returns
        -------
        DataFrame
            With its numbers unrounded. A cell that holds several is a tuple.

        Examples
        --------
        >>> import statreg as sr
        >>> table = sr.fit("foodexp ~ income", sr.datasets.load("engel")).summary()
        >>> table.to_frame()["Estimate"].round(3).to_dict()
        {'Intercept': 147.475, 'income': 0.485}
        """
        labels, values, path = [], [], [""]
        for row in (row for group in self.groups for row in group):
            path = path if row.detail else [*path[: row.depth], row.label]
            if row.cells:
                labels.append(": ".join(path) + (f" ({row.detail})" if row.detail else ""))
                values.append(list(map(_value, row.cells)))
        repeats = self.header.count("p") > 1  # one beside each fit's column
        columns = [
            f"{left} p" if repeats and name == "p" else name for left, name in zip(("", *self.header), self.header)
        ]
        return pd.DataFrame(values, labels, columns)


def _value(cell: Cell) -> object:
    if cell.value is not None:
        return cell.value
    return cell.text or float("nan")


def _printable_row(row: Row) -> Row:
    cells = tuple(Cell(printable(cell.text)) if cell.value is None else cell for cell in row.cells)
    return row._replace(label=printable(row.label), cells=cells, typeset=printable(row.typeset))


def save(text: str, path: Destination) -> str:
    if path is not None:
        Path(path).write_bytes(text.encode())
    return text
