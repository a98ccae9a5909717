"""What a missing or empty column suggests about how the data's file was read."""

import re
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import StatregError, listing, suggestion, warn


def explain_absence(source: Any, name: str, where: str = "the data") -> str:
    start = f"There is no column {name!r} in {where}."
    if name in source.left_behind:
        return f"{start} A pickled fit keeps only the columns that it used: give data=."
    for column in source.names[:3]:
        for separator in ";\t,| ":
            pieces = [piece.strip("\"' ").casefold() for piece in column.split(separator)]
            if len(pieces) > 1 and name.casefold() in pieces and (separator != " " or len(source.names) == 1):
                hint = f"the file seems read with the wrong separator. Try sep={separator!r}."
                return f"{start} One is named {column[:60]!r}: {hint}"
    if source.library == "pandas" and name in source.data.index.names:
        return f"{start} It is the index: use reset_index()."
    if source.library in ("pandas", "polars"):
        top = source.data.head(12)
        cells = " ".join(map(str, [*getattr(top, "index", ()), *top.to_numpy()[:, :200].ravel()]))
        headless = all(re.fullmatch(r"Unnamed: \d+|_duplicated_\d+|[-\d.]*", column) for column in source.names[1:])
        headless |= sum(bool(re.fullmatch(r"-?\d+\.\d+", column)) for column in source.names[:2]) > 0
        if len(re.findall(rf"(?<!\w){re.escape(name)}(?!\w)", cells, re.I)) == 1 or (
            headless and len(source.names) > 1
        ):
            hint = "The file seems read with the wrong header row: try skiprows=, header= or names=."
            return f"{start}{suggestion(name, source.names)} The columns are {listing(map(repr, source.names))}. {hint}"
    spaced = [column for column in source.names if column.startswith(name) and not column.isidentifier()]
    hint = f" Write a name such as `{spaced[0]}` in backticks." if spaced else ""
    return f"{start}{suggestion(name, source.names)}{hint} The columns are {listing(map(repr, source.names), 12)}."


def check_alignment(source: Any) -> None:
    """A separator at the end of each row makes `read_csv` take the first column as index and shift the others."""
    if (
        source.library != "pandas"
        or not source.length
        or isinstance(source.data.index, pd.RangeIndex)
        and source.data.index.start == 0
    ):
        return
    last, index = source.data._get_column_array(len(source.names) - 1), source.data.index
    if index.names == [None] and last.dtype == float and np.isnan(last[0]) and np.isnan(last).all():
        message = (
            f"The last column, {source.names[-1]!r}, is empty, and the index may be data. If the file's rows end "
            "with a separator, every name is on the wrong column: read it with index_col=False. If not, drop it."
        )
        if index.dtype.kind == "f":
            raise StatregError(message)
        warn(message)
