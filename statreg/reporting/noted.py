"""A data frame that says what its numbers mean."""

import textwrap
from html import escape

import pandas as pd


class NotedFrame(pd.DataFrame):
    """Shows `attrs["note"]` beneath itself. Whatever is derived from it is a plain DataFrame."""

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{textwrap.fill(self.attrs.get('note', ''), 80)}"

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        return table and f"{table}\n<p>{escape(self.attrs.get('note', ''))}</p>"


def noted(frame: pd.DataFrame) -> pd.DataFrame:
    result = NotedFrame(frame)
    result.attrs = frame.attrs
    return result
