"""Reading named columns from pandas, polars, Arrow, dicts and Dask, without changing them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from narwhals.dependencies import is_polars_series, is_pyarrow_chunked_array
from narwhals.exceptions import DuplicateError

from statreg.data.columns import as_list
from statreg.data.hints import check_alignment, explain_absence
from statreg.data.tables import read_array, read_table_column, series_to_pandas, table_to_pandas
from statreg.data.values import Value, as_series, same_values, take
from statreg.design.parts import Partitions, Parts, PassCounter, Whole
from statreg.errors import StatregError
from statreg.linalg import Array
from statreg.parallel import parallel_map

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


class Source:
    """The user's data, as a pandas, Dask or narwhals table.

    Its arrays may be shared with the caller, so `snapshot` holds the columns that a fit used.
    """

    def __init__(self, data: Any, keep: bool = True) -> None:
        self.data = _as_table(data, keep)
        self.is_pandas = isinstance(self.data, pd.DataFrame)
        self.partitioned = not self.is_pandas and _is_dask(self.data)
        names = self.data.columns
        self.names = tuple(map(str, as_list(names.array) if type(names) is pd.Index else names))
        self.length = 0 if self.partitioned else self.data.shape[0]
        self.counter = PassCounter()
        self.snapshot: Mapping[str, Value] = {}
        self.left_behind: frozenset[str] = frozenset()  # the columns that pickling dropped

    @staticmethod
    def of_new_data(data: Any, needed: list[str]) -> "Source":
        source = Source(_as_rows(data, needed), keep=False)
        source.require(needed, "the new data")
        return source

    def __len__(self) -> int:
        return self.length

    @property
    def index(self) -> pd.Index:
        return self.data.index if self.is_pandas else pd.RangeIndex(self.length)

    @property
    def index_names(self) -> list[str]:
        if self.partitioned:
            return [self.data.index.name]
        return list(self.data.index.names) if self.is_pandas else []

    def holding(self, snapshot: Mapping[str, Value]) -> "Source":
        source = object.__new__(type(self))
        source.__dict__ = self.__dict__ | {"snapshot": snapshot}
        return source

    def narrowed(self, inputs: Iterable[str]) -> "Source":
        """With no other columns."""
        source = Source(self.select(inputs), keep=False)
        source.snapshot, source.left_behind = self.snapshot, self.left_behind | set(self.names) - set(source.names)
        if self.is_pandas:
            source.data.attrs = {}
        elif not self.partitioned and self.data.implementation.is_pyarrow():
            source.data = nw.from_native(source.data.to_native().replace_schema_metadata())
        return source

    def to_pandas(self) -> pd.DataFrame:
        """With the snapshot's values in any column that the caller has since overwritten."""
        data = self.data.copy(deep=False) if self.is_pandas else table_to_pandas(self.data)
        now, names = self._live_frame(), list(self.snapshot)
        pairs = [(self.snapshot[name], now[name]) for name in names]
        for name, same in zip(names, parallel_map(lambda pair: same_values(*pair), pairs, self.length)):
            if not same:
                data.isetitem(self.names.index(name), as_series(self.snapshot[name]).array)
        return data

    def frame(self, part: int = 0) -> Frame:
        live, snapshot = self._live_frame(part), self.snapshot
        if not snapshot:
            return live
        return Frame(lambda name: snapshot[name] if name in snapshot else live[name], self.length)

    def _live_frame(self, part: int = 0) -> Frame:
        if not self.is_pandas:
            return Frame(lambda name: read_table_column(self.data, name), self.length)
        positions = dict(zip(self.names, range(len(self.names))))

        def read(name: str) -> Value:
            if name in positions:
                return read_array(self.raw_column(positions[name]), name)
            return read_array(self.data.index.get_level_values(name).array, name)

        return Frame(read, self.length, part)

    def raw_column(self, position: int) -> Any:
        """The array that a pandas table holds.

        The call is private, so pyproject.toml bounds pandas. The public route builds a Series, at 16 microseconds a
        column against 0.8, which would add a third to a small fit.
        """
        return self.data._get_column_array(position)

    def frames(self, inputs: Iterable[str], in_order: bool = False) -> Parts[Frame]:
        """`inputs` are all that will be asked for, so that Dask reads no others.

        With `in_order`, every pass must meet the rows in one order, which Dask's shuffle on disk does not keep.
        """
        if not self.partitioned:
            return Whole(self.frame())
        import dask
        from dask.utils import get_default_shuffle_method

        unstable = in_order and get_default_shuffle_method() == "disk"
        with dask.config.set({"dataframe.shuffle.method": "tasks"} if unstable else {}):
            return Partitions(self.select(inputs).to_delayed(), _partition_frame, self.counter)

    def select(self, inputs: Iterable[str]) -> Any:
        wanted = set(inputs)
        if isinstance(self.data, nw.DataFrame):
            return self.data[:, [name for name in self.names if name in wanted]]
        return self.data[[raw for raw, name in zip(self.data.columns, self.names) if name in wanted]]

    def require(self, inputs: Iterable[str], where: str = "the data") -> None:
        present = set(self.names)
        repeated = {name for name, n in Counter(self.names).items() if n > 1} if len(present) < len(self.names) else ()
        for name in inputs:
            if name not in present:
                raise StatregError(explain_absence(self, name, where))
            if name in repeated:
                raise StatregError(f"More than one column of {where} is named {name!r}. Rename or drop the others.")

    def require_option(self, option: str, names: Iterable[str]) -> None:
        """An option may name levels of the index too."""
        levels = set(self.index_names).difference(self.names)
        self.require([name for name in names if name not in levels], f"the data, for {option}=")

    def check_alignment(self) -> None:
        check_alignment(self)

    def read_option(self, option: str, values: Any) -> Value:
        """A row-wise option given as a Series, aligned by index, or as an array, by position."""
        if self.partitioned:
            raise StatregError(f"With a Dask DataFrame, {option}= must name a column.")
        if isinstance(values, pd.Series) and self.is_pandas and not values.index.equals(self.index):
            if not values.index.is_unique or not self.index.isin(values.index).all():
                raise StatregError(
                    f"The index of {option}= does not match the data's. To go by position, pass an array."
                )
            values = values.reindex(self.index)
        if np.array(values, None if hasattr(values, "dtype") else object).shape != (len(self),):
            raise StatregError(f"{option}= must name a column or give one value for each of the {len(self):,} rows.")
        column = pd.Series(_as_column(values)).array
        return Source(pd.DataFrame({option: column}, copy=True), False).frame()[option]


def _as_rows(newdata: Any, needed: list[str]) -> Any:
    """A Series is one row if its index names a variable, and otherwise a column."""
    if hasattr(newdata, "columns") or not hasattr(newdata, "to_frame") or not needed:
        return newdata
    if isinstance(newdata, pd.Series) and any(name in newdata.index for name in needed):
        return newdata
    return newdata.to_frame(needed[0]) if newdata.name in (None, "") and len(needed) == 1 else newdata.to_frame()


def _partition_frame(data: pd.DataFrame, part: int) -> Frame:
    return Source(data, keep=False).frame(part)


def _as_table(data: Any, keep: bool) -> Any:
    """With `keep`, a table that later changes to `data` will not reach."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=not _COPY_ON_WRITE) if keep else data
    if _is_dask(data):
        return data.copy()
    if isinstance(data, pd.Series):
        return data.to_frame().T
    if isinstance(data, Mapping | list) or getattr(getattr(data, "dtype", None), "names", None):
        try:
            return _from_columns(data) if isinstance(data, Mapping) else pd.DataFrame(data, copy=True)
        except (ValueError, TypeError) as error:
            raise StatregError(f"The columns do not make a table. {error}.") from None
    try:
        table = nw.from_native(data, pass_through=True)
    except DuplicateError as error:
        raise StatregError(f"Columns of the data share a name. Rename or drop the repeats. {error}") from None
    if isinstance(table, nw.LazyFrame):
        return table.collect()
    if isinstance(table, nw.DataFrame):
        return table.clone()
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        return nw.from_arrow(data, backend="pyarrow")
    raise StatregError(
        f"data must be a pandas, polars, Arrow or Dask table, or a dict of columns, not a {type(data).__name__}."
        + _misplaced(data)
    )


def _is_dask(data: Any) -> bool:
    return type(data).__name__ == "DataFrame" and type(data).__module__.startswith("dask")


def _misplaced(data: Any) -> str:
    if isinstance(data, str) and "~" in data[1:]:
        return " The formula comes first, and then the data."
    if isinstance(data, str | PathLike):
        return " statreg reads no files: load it first, as with pd.read_csv."
    return ""


def _from_columns(data: Mapping[Any, Any]) -> pd.DataFrame:
    columns = {name: _as_column(values) for name, values in data.items()}
    return pd.DataFrame(columns, index=[0] if all(map(pd.api.types.is_scalar, columns.values())) else None, copy=True)


def _as_column(values: Any) -> Any:
    """In a form that pandas takes without turning long integers with gaps into floats."""
    if is_pyarrow_chunked_array(values) or hasattr(values, "__arrow_c_array__"):
        return pd.arrays.ArrowExtensionArray(values)
    if is_polars_series(values):
        return series_to_pandas(nw.from_native(values, series_only=True))
    if isinstance(values, list | tuple) and pd.api.types.infer_dtype(values) in ("integer", "integer-na"):
        return np.array(values, object) if pd.isna(list(values)).any() else values
    return values
