"""The columns of polars, Arrow and other tables, read through narwhals. polars needs no pyarrow."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from statreg.data.columns import labelled, read_column, read_integers
from statreg.data.values import Factor, Value, as_series, zoned
from statreg.errors import StatregError
from statreg.linalg import Array

SHORT_COLUMN = 4000  # rows; below this, copying the labels out costs less than two queries to their own library


def read_table_column(table: nw.DataFrame[Any], name: str) -> Value:
    return read_series(table.get_column(name), name, table)


def read_array(values: Any, name: str) -> Value:
    """From any array that pandas holds."""
    if isinstance(values, pd.arrays.ArrowExtensionArray) and isinstance(values.dtype, pd.ArrowDtype):
        return read_series(nw.from_native(values.__arrow_array__(), series_only=True), name)
    return read_column(values, name)


def read_series(series: nw.Series[Any], name: str, table: nw.DataFrame[Any] | None = None) -> Value:
    dtype = series.dtype
    if isinstance(dtype, nw.Float64):  # first, since a wide table has thousands of them
        return series.to_numpy()
    if isinstance(dtype, nw.String | nw.Categorical | nw.Enum):
        in_order = table is not None and isinstance(dtype, nw.Categorical) and _declares_order(table, name)
        return _read_labels(series, name, in_order)
    if dtype.is_nested():
        raise StatregError(f"Column {name!r} holds lists or records.")
    if isinstance(dtype, nw.Datetime):
        moments = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if dtype.time_zone else series
        return zoned(moments.to_numpy(), dtype.time_zone)
    if _is_wide_integer(series):
        return read_column(np.array(series.to_list(), object), name)
    if dtype.is_integer() and series.null_count():
        return read_integers(series.drop_nulls().to_numpy(), series.is_null().to_numpy(), name)
    if dtype.is_decimal() and series.implementation.is_polars():  # Arrow's own cast would make 0.35 inexact
        series = series.cast(nw.Float64)
    return read_column(series.to_numpy(), name)


def _read_labels(series: nw.Series[Any], name: str, order_declared: bool) -> Factor:
    """A categorical that is not ordered lists its values as they happened to appear, unless `order_declared`."""
    declared, ranked = series.dtype != nw.String, nw.is_ordered_categorical(series)
    if series.implementation.is_pyarrow():
        codes, levels = _arrow_codes(series.to_native())
    else:
        codes, levels = _codes(series)
    factor = labelled(codes, levels, name, declared)
    factor.ranked, factor.ordered = ranked, ranked or order_declared
    return factor


def _codes(series: nw.Series[Any]) -> tuple[Array, list[Any]]:
    dtype = series.dtype
    if not isinstance(dtype, nw.Enum) and len(series) < SHORT_COLUMN:
        codes, distinct = pd.factorize(np.array(series.to_list(), object))
        return codes, distinct.tolist()
    levels = list(dtype.categories) if isinstance(dtype, nw.Enum) else series.unique().drop_nulls().to_list()
    if not levels:
        return np.full(len(series), -1), levels
    return series.replace_strict(levels, range(len(levels)), default=-1, return_dtype=nw.Int32).to_numpy(), levels


def _arrow_codes(column: Any) -> tuple[Array, list[Any]]:
    """narwhals does not give a dictionary's own order."""
    coded = column.dictionary_encode().unify_dictionaries().combine_chunks()
    return coded.indices.cast("int64").fill_null(-1).to_numpy(), coded.dictionary.to_pylist()


def _declares_order(table: nw.DataFrame[Any], name: str) -> bool:
    """Whether an Arrow dictionary came from a pandas categorical or a polars Enum, as only its metadata tells."""
    if not table.implementation.is_pyarrow():
        return False
    schema = table.to_native().schema
    if any(key.startswith(b"_PL_ENUM") for key in schema.field(name).metadata or ()):
        return True
    described = (schema.pandas_metadata or {}).get("columns", ())
    return any(column["field_name"] == name and column["pandas_type"] == "categorical" for column in described)


def _is_wide_integer(series: nw.Series[Any]) -> bool:
    """Of a type that numpy lacks."""
    dtype = series.dtype
    return isinstance(dtype, nw.Int128 | nw.UInt128) or (isinstance(dtype, nw.Decimal) and not dtype.scale)


def table_to_pandas(table: nw.DataFrame[Any]) -> pd.DataFrame:
    if not table.implementation.is_pyarrow():
        return pd.DataFrame({series.name: series_to_pandas(series) for series in table.iter_columns()})
    data = table.to_pandas()  # which restores an index that pandas saved, but rounds long integers that have gaps
    for series in table.iter_columns():
        if series.dtype.is_integer() and series.null_count() and series.name in data:
            data[series.name] = series_to_pandas(series)
    return data


def series_to_pandas(series: nw.Series[Any]) -> Any:
    """The values, as an array that pandas takes."""
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        categorical = pd.Categorical.from_codes(*_codes(series), ordered=dtype == nw.Enum)
        return categorical if categorical.ordered else categorical.reorder_categories(sorted(categorical.categories))
    if dtype.is_nested() or _is_wide_integer(series):
        return pd.Series(series.to_list(), dtype=object).array
    if dtype == nw.Datetime or (dtype.is_integer() and series.null_count()):
        return as_series(read_series(series, series.name)).array
    return series.to_numpy()
