"""Reading named columns from pandas, polars, Arrow, dicts and Dask, without changing them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from statreg.design.parts import Partitions, Parts, PassCounter, Whole
from statreg.errors import StatregError, listing, suggestion, warn
from statreg.formula.values import Value, as_list, labelled, read_arrow, read_column, take
from statreg.linalg import Array

_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


@dataclass(eq=False)
class Frame:
    """One part's columns, each read when first asked for."""

    read: Callable[[str], Value]
    length: int
    part: int = 0
    known: dict[str, Value] = field(default_factory=dict)
    original: Callable[[str], Any] | None = None  # a pandas column as it was, for its time zone

    def __getitem__(self, name: str) -> Value:
        value = self.known.get(name)
        if value is None:
            value = self.known[name] = self.read(name)
        return value

    def take(self, rows: Array) -> "Frame":
        original = self.original
        taken = None if original is None else lambda name: original(name).iloc[rows]
        return Frame(lambda name: take(self[name], rows), len(rows), self.part, original=taken)

    def assign(self, values: Mapping[str, Value]) -> "Frame":
        return Frame(self.__getitem__, self.length, self.part, dict(values), self.original)


def _library(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


class Source:
    """The user's data, as it was at the call."""

    def __init__(self, data: Any, keep: bool = True) -> None:
        self.data = _as_table(data, keep)
        self.library = "pandas" if isinstance(self.data, pd.DataFrame) else _library(self.data)
        self.lazy = self.library.startswith("dask")
        raw = self.data.column_names if self.library == "pyarrow" else self.data.columns
        raw = as_list(raw.array) if type(raw) is pd.Index else raw
        self.names = tuple(map(str, raw))
        self.length = 0 if self.lazy else self.data.shape[0]
        self.counter = PassCounter()

    def __len__(self) -> int:
        return self.length

    @property
    def index(self) -> pd.Index:
        return self.data.index if self.library == "pandas" else pd.RangeIndex(self.length)

    def to_pandas(self) -> pd.DataFrame:
        return self.data if self.library == "pandas" else self.data.to_pandas()

    def frame(self, part: int = 0) -> Frame:
        data, places = self.data, dict(zip(self.names, range(len(self.names))))
        if self.library == "polars":
            return Frame(lambda name: _read_polars(data.to_series(places[name]), name), self.length)
        if self.library == "pyarrow":
            return Frame(lambda name: read_arrow(data.column(places[name]), name), self.length)
        # The public route builds a Series for each column, which costs twenty times as much.
        column = data._get_column_array
        return Frame(
            lambda name: read_column(column(places[name]), name),
            self.length,
            part,
            {},
            lambda name: data.iloc[:, places[name]],
        )

    def frames(self, variables: Iterable[str]) -> Parts[Frame]:
        """`variables` are all that will be asked for, so that Dask reads no others."""
        if not self.lazy:
            return Whole(self.frame())
        return Partitions(self.select(variables).to_delayed(), _partition_frame, self.counter)

    def select(self, variables: Iterable[str]) -> Any:
        wanted = set(variables)
        return self.data[[raw for raw, name in zip(self.data.columns, self.names) if name in wanted]]

    def require(self, variables: Iterable[str], where: str = "the data") -> None:
        present = set(self.names)
        repeated = {name for name, n in Counter(self.names).items() if n > 1} if len(present) < len(self.names) else ()
        for name in variables:
            if name not in present:
                raise StatregError(self.explain_absence(name, where))
            if name in repeated:
                raise StatregError(f"More than one column of {where} is named {name!r}. Rename or drop the others.")

    def explain_absence(self, name: str, where: str = "the data") -> str:
        start = f"There is no column {name!r} in {where}."
        for column in self.names[:3]:
            for separator in ";\t,| ":
                pieces = [piece.strip("\"' ").casefold() for piece in column.split(separator)]
                if len(pieces) > 1 and name.casefold() in pieces and (separator != " " or len(self.names) == 1):
                    return f"{start} One is named {column[:60]!r}: the file seems read with the wrong separator. Try sep={separator!r}."  # noqa: E501
        if self.library == "pandas":
            if name in self.data.index.names:
                return f"{start} It is the index: use reset_index()."
            top = self.data.iloc[:12, :200]
            cells = " ".join(map(str, [*top.index, *top.to_numpy().ravel()]))
            headless = all(re.fullmatch(r"Unnamed: \d+|[-\d.]+", column) for column in self.names[1:])
            if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", cells, re.I) or (headless and len(self.names) > 1):
                hint = "The file seems read with the wrong header row: try skiprows=, header= or names=."
                return f"{start}{suggestion(name, self.names)} The columns are {listing(map(repr, self.names))}. {hint}"
        spaced = [column for column in self.names if column.startswith(name) and not column.isidentifier()]
        hint = f" Write a name such as `{spaced[0]}` in backticks." if spaced else ""
        return f"{start}{suggestion(name, self.names)}{hint} The columns are {listing(map(repr, self.names), 12)}."

    def check_alignment(self) -> None:
        """A separator at the end of each row makes `read_csv` take the first column as index and shift the others."""
        if (
            self.library != "pandas"
            or not self.length
            or isinstance(self.data.index, pd.RangeIndex)
            and self.data.index.start == 0
        ):
            return
        last, index = self.data._get_column_array(len(self.names) - 1), self.data.index
        if index.names == [None] and last.dtype == float and np.isnan(last[0]) and np.isnan(last).all():
            row_numbers = (
                index.dtype.kind == "i" and index.is_unique and (index.min() == 0 or index.is_monotonic_increasing)
            )
            if not row_numbers:
                warn(
                    f"The last column, {self.names[-1]!r}, is empty and the index looks like data. If the file's rows "
                    "end with a separator, every name is on the wrong column: read it with index_col=False."
                )

    def read_option(self, option: str, values: Any) -> Value:
        """A row-wise option given as a Series, aligned by index, or as an array, by position."""
        if self.lazy:
            raise StatregError(f"With a Dask DataFrame, {option}= must name a column.")
        if isinstance(values, pd.Series) and self.library == "pandas" and not values.index.equals(self.index):
            if not values.index.is_unique or not self.index.isin(values.index).all():
                raise StatregError(
                    f"The index of {option}= does not match the data's. To go by position, pass an array."
                )
            values = values.reindex(self.index)
        if np.ndim(values) != 1 or len(values) != len(self):
            raise StatregError(f"{option}= must name a column or give one value for each of the {len(self):,} rows.")
        return Source(pd.DataFrame({option: pd.Series(values).array}, copy=True), False).frame()[option]


def _partition_frame(data: pd.DataFrame, part: int) -> Frame:
    return Source(data, keep=False).frame(part)


def _as_table(data: Any, keep: bool) -> Any:
    """With `keep`, a table that later changes to `data` will not reach."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=not _COPY_ON_WRITE) if keep else data
    library, kind = _library(data), type(data).__name__
    if library.startswith("dask") and kind == "DataFrame":
        return data.copy()
    if library == "polars" and kind in ("DataFrame", "LazyFrame"):
        return data.collect() if kind == "LazyFrame" else data.clone()
    if isinstance(data, pd.Series):
        return data.to_frame().T
    if isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):
        try:
            scalars = isinstance(data, Mapping) and not any(np.ndim(values) for values in data.values())
            return pd.DataFrame(data, index=[0] if scalars else None, copy=True)
        except ValueError as error:
            lengths = listing(f"{name}: {np.shape(values)}" for name, values in data.items())
            raise StatregError(f"The columns do not make a table ({lengths}): {error}") from None
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        import pyarrow

        return pyarrow.table(data)
    hint = " statreg reads no files: load it first, as with pd.read_csv." if isinstance(data, str) else ""
    raise StatregError(f"data must be a pandas, polars, Arrow or Dask table, or a dict of columns, not a {kind}.{hint}")


def _read_polars(series: Any, name: str) -> Value:
    import polars as pl

    declared = series.dtype in (pl.Enum, pl.Categorical)
    if series.dtype in (pl.String, pl.Categorical):  # a polars Categorical has no order of its own
        series = series.cast(pl.String)
        series = series.cast(pl.Enum(series.drop_nulls().unique().sort()))
    if series.dtype == pl.Enum:
        codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return labelled(codes, series.dtype.categories.to_list(), name, declared)
    if series.dtype.is_nested():
        raise StatregError(f"Column {name!r} holds lists or records.")
    return read_column((series.cast(pl.Float64) if series.dtype.is_decimal() else series).to_numpy(), name)
