"""What a missing or empty column suggests about how the data's file was read."""

import re
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from statreg.errors import StatregError, listing, suggestion, warn

if TYPE_CHECKING:
    from statreg.data.frames import Source


def explain_absence(source: "Source", name: str, where: str = "the data") -> str:
    start = f"There is no column {name!r} in {where}."
    if name in source.left_behind:
        return f"{start} A pickled fit keeps only the columns that it used: give data=."
    for column in source.names[:3]:
        for separator in ";\t,| ":
            pieces = [piece.strip("\"' ").casefold() for piece in column.split(separator)]
            if len(pieces) > 1 and name.casefold() in pieces and (separator != " " or len(source.names) == 1):
                hint = f"the file seems read with the wrong separator. Try sep={separator!r}."
                return f"{start} One is named {column[:60]!r}: {hint}"
    if source.is_pandas and name in source.data.index.names:
        return f"{start} It is the index: use reset_index()."
    if not source.partitioned and _header_seems_wrong(source, name):
        hint = "The file seems read with the wrong header row: try skiprows=, header= or names=."
        return f"{start}{suggestion(name, source.names)} The columns are {listing(map(repr, source.names))}. {hint}"
    spaced = [column for column in source.names if column.startswith(name) and not column.isidentifier()]
    hint = f" Write a name such as `{spaced[0]}` in backticks." if spaced else ""
    return f"{start}{suggestion(name, source.names)}{hint} The columns are {listing(map(repr, source.names), 12)}."


def _header_seems_wrong(source: "Source", name: str) -> bool:
    """Whether the name stands once among the first cells, or the columns' names look like cells."""
    top = source.data.head(12)
    rows = top.itertuples(name=None) if source.is_pandas else top.rows()
    cells = " ".join(str(cell) for row in rows for cell in row[:200])
    if len(re.findall(rf"(?<!\w){re.escape(name)}(?!\w)", cells, re.I)) == 1:
        return True
    unnamed = all(re.fullmatch(r"Unnamed: \d+|_duplicated_\d+|[-\d.]*", column) for column in source.names[1:])
    decimals = any(re.fullmatch(r"-?\d+\.\d+", column) for column in source.names[:2])
    return len(source.names) > 1 and (unnamed or decimals)


def check_alignment(source: "Source") -> None:
    """A separator at the end of each row makes `read_csv` take the first column as index and shift the others."""
    if not source.is_pandas or not source.length:
        return
    index = source.data.index
    if (isinstance(index, pd.RangeIndex) and index.start == 0) or index.names != [None]:
        return
    last = source.raw_column(len(source.names) - 1)
    if last.dtype == float and np.isnan(last[0]) and np.isnan(last).all():
        message = (
            f"The last column, {source.names[-1]!r}, is empty, and the index may be data. If the file's rows end "
            "with a separator, every name is on the wrong column: read it with index_col=False. If not, drop it."
        )
        if index.dtype.kind == "f":
            raise StatregError(message)
        warn(message)
