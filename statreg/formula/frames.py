"""Reading named columns from pandas, polars, Arrow, dicts and Dask, without changing them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from statreg.design.parts import Partitions, Parts, PassCounter, Whole
from statreg.errors import StatregError
from statreg.formula.hints import explain_absence
from statreg.formula.tables import polars_to_pandas, read_polars, read_table_column, table_to_pandas
from statreg.formula.values import Value, as_list, as_series, read_column, same_values, take
from statreg.linalg import Array

_COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


@dataclass(eq=False)
class Frame:
    """One part's columns, each read when first asked for."""

    read: Callable[[str], Value]
    length: int
    part: int = 0
    known: dict[str, Value] = field(default_factory=dict)
    unmoved: "Frame | None" = None  # while a slope is taken: the rows as they were, on which steps are still decided

    def __getitem__(self, name: str) -> Value:
        value = self.known.get(name)
        if value is None:
            try:
                value = self.known[name] = self.read(name)
            except (StatregError, MemoryError):
                raise
            except Exception as error:
                raise StatregError(f"Column {name!r} cannot be read as numbers, labels or dates: {error}") from error
        return value

    def take(self, rows: Array) -> "Frame":
        return Frame(lambda name: take(self[name], rows), len(rows), self.part)

    def assign(self, values: Mapping[str, Value]) -> "Frame":
        return Frame(self.__getitem__, self.length, self.part, dict(values))


def _library(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


class Source:
    """The user's data. Its arrays may be shared with the caller, so `snapshot` holds the columns that a fit used."""

    def __init__(self, data: Any, keep: bool = True) -> None:
        self.data = _as_table(data, keep)
        self.library = "pandas" if isinstance(self.data, pd.DataFrame) else _library(self.data)
        self.partitioned = self.library.startswith("dask")
        raw = self.data.column_names if self.library == "pyarrow" else self.data.columns
        raw = as_list(raw.array) if type(raw) is pd.Index else raw
        self.names = tuple(map(str, raw))
        self.length = 0 if self.partitioned else self.data.shape[0]
        self.counter = PassCounter()
        self.snapshot: Mapping[str, Value] = {}
        self.left_behind: frozenset[str] = frozenset()  # the columns that pickling dropped

    def __len__(self) -> int:
        return self.length

    @property
    def index(self) -> pd.Index:
        return self.data.index if self.library == "pandas" else pd.RangeIndex(self.length)

    def holding(self, snapshot: Mapping[str, Value]) -> "Source":
        source = object.__new__(Source)
        source.__dict__ = self.__dict__ | {"snapshot": snapshot}
        return source

    def narrowed(self, variables: Iterable[str]) -> "Source":
        """With no other columns."""
        source = Source(self.select(variables), keep=False)
        source.snapshot, source.left_behind = self.snapshot, self.left_behind | set(self.names) - set(source.names)
        if self.library == "pandas":
            source.data.attrs = {}
        elif self.library == "pyarrow":
            source.data = source.data.replace_schema_metadata()
        return source

    def to_pandas(self) -> pd.DataFrame:
        """With the snapshot's values in any column that the caller has since overwritten."""
        if self.library == "polars":
            data = pd.DataFrame({series.name: polars_to_pandas(series) for series in self.data})
        else:
            data = self.data.copy(deep=False) if self.library == "pandas" else table_to_pandas(self.data)
        now = self._live_frame()
        for name, value in self.snapshot.items():
            if not same_values(value, now[name]):
                data.isetitem(self.names.index(name), as_series(value).array)
        return data

    def frame(self, part: int = 0) -> Frame:
        live, snapshot = self._live_frame(part), self.snapshot
        if not snapshot:
            return live
        return Frame(lambda name: snapshot[name] if name in snapshot else live[name], self.length)

    def _live_frame(self, part: int = 0) -> Frame:
        data, places = self.data, dict(zip(self.names, range(len(self.names))))
        if self.library == "polars":
            return Frame(lambda name: read_polars(data.to_series(places[name]), name), self.length)
        if self.library == "pyarrow":
            return Frame(lambda name: read_table_column(data, places[name], name), self.length)
        # The public route builds a Series for each column, which costs twenty times as much.
        column = data._get_column_array
        return Frame(lambda name: read_column(column(places[name]), name), self.length, part)

    def frames(self, variables: Iterable[str], in_order: bool = False) -> Parts[Frame]:
        """`variables` are all that will be asked for, so that Dask reads no others.

        With `in_order`, every pass must meet the rows in one order, which Dask's shuffle on disk does not keep.
        """
        if not self.partitioned:
            return Whole(self.frame())
        import dask
        from dask.utils import get_default_shuffle_method

        unstable = in_order and get_default_shuffle_method() == "disk"
        with dask.config.set({"dataframe.shuffle.method": "tasks"} if unstable else {}):
            return Partitions(self.select(variables).to_delayed(), _partition_frame, self.counter)

    def select(self, variables: Iterable[str]) -> Any:
        wanted = set(variables)
        if self.library == "pyarrow":
            return self.data.select([name for name in self.names if name in wanted])
        return self.data[[raw for raw, name in zip(self.data.columns, self.names) if name in wanted]]

    def require(self, variables: Iterable[str], where: str = "the data") -> None:
        present = set(self.names)
        repeated = {name for name, n in Counter(self.names).items() if n > 1} if len(present) < len(self.names) else ()
        for name in variables:
            if name not in present:
                raise StatregError(explain_absence(self, name, where))
            if name in repeated:
                raise StatregError(f"More than one column of {where} is named {name!r}. Rename or drop the others.")

    def read_option(self, option: str, values: Any) -> Value:
        """A row-wise option given as a Series, aligned by index, or as an array, by position."""
        if self.partitioned:
            raise StatregError(f"With a Dask DataFrame, {option}= must name a column.")
        if isinstance(values, pd.Series) and self.library == "pandas" and not values.index.equals(self.index):
            if not values.index.is_unique or not self.index.isin(values.index).all():
                raise StatregError(
                    f"The index of {option}= does not match the data's. To go by position, pass an array."
                )
            values = values.reindex(self.index)
        if np.array(values, None if hasattr(values, "dtype") else object).shape != (len(self),):
            raise StatregError(f"{option}= must name a column or give one value for each of the {len(self):,} rows.")
        column = pd.Series(_as_column(values)).array
        return Source(pd.DataFrame({option: column}, copy=True), False).frame()[option]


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
    if isinstance(data, Mapping | list) or getattr(getattr(data, "dtype", None), "names", None):
        try:
            return _from_columns(data) if isinstance(data, Mapping) else pd.DataFrame(data, copy=True)
        except (ValueError, TypeError) as error:
            raise StatregError(f"The columns do not make a table. {error}.") from None
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        import pyarrow

        return pyarrow.table(data)
    hint = " statreg reads no files: load it first, as with pd.read_csv." if isinstance(data, str | PathLike) else ""
    hint = " The formula comes first, and then the data." if isinstance(data, str) and "~" in data[1:] else hint
    raise StatregError(f"data must be a pandas, polars, Arrow or Dask table, or a dict of columns, not a {kind}.{hint}")


def _from_columns(data: Mapping[Any, Any]) -> pd.DataFrame:
    columns = {name: _as_column(values) for name, values in data.items()}
    return pd.DataFrame(columns, index=[0] if all(map(pd.api.types.is_scalar, columns.values())) else None, copy=True)


def _as_column(values: Any) -> Any:
    """In a form that pandas takes without turning long integers with gaps into floats."""
    if _library(values) == "polars":
        return polars_to_pandas(values)
    if _library(values) == "pyarrow":
        return pd.arrays.ArrowExtensionArray(values)
    if isinstance(values, list | tuple) and pd.api.types.infer_dtype(values) in ("integer", "integer-na"):
        return np.array(values, object) if pd.isna(list(values)).any() else values
    return values
