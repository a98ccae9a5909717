"""A data frame that says what its numbers mean."""

import textwrap
from html import escape
from os import PathLike
from typing import Any

import pandas as pd

from statreg.reporting.frames import frames_table
from statreg.reporting.style import Style


class NotedFrame(pd.DataFrame):
    """Shows `attrs["note"]` beneath itself. Whatever is derived from it is a plain DataFrame."""

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{textwrap.fill(self.attrs.get('note', ''), 80)}"

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        return table and f"{table}\n<p>{escape(self.attrs.get('note', ''))}</p>"

    def to_latex(self, buf: Any = None, *, caption: Any = None, label: Any = None, **options: Any) -> str | None:
        """As `table()` writes it. With other options it is pandas', which needs Jinja2 and does not escape."""
        if options or not isinstance(buf, str | PathLike | None):
            return super().to_latex(buf, caption=caption, label=label, **options)
        return frames_table({"": self}, Style(title=caption)).to_latex(buf, label=label)

    def to_markdown(self, buf: Any = None, **options: Any) -> str | None:
        """As `table()` writes it. With other options it is pandas', which needs tabulate."""
        if options or not isinstance(buf, str | PathLike | None):
            return super().to_markdown(buf, **options)
        return frames_table({"": self}, Style()).to_markdown(buf)


def noted(frame: pd.DataFrame, title: str, **attrs: Any) -> pd.DataFrame:
    """The `title` and the other attributes are for `table()`."""
    result = NotedFrame(frame)
    result.attrs = {**frame.attrs, "title": title, **attrs}
    return result
