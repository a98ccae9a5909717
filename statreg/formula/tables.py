"""The columns of polars and Arrow tables. polars is read without pyarrow, which its users may not have."""

from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import StatregError
from statreg.formula.values import Value, as_series, labelled, read_arrow, read_column, read_integers, zoned


def read_table_column(table: Any, place: int, name: str) -> Value:
    """Of an Arrow table. A dictionary's order counts if it came from a pandas categorical or a polars Enum."""
    order_declared = any(key.startswith(b"_PL_ENUM") for key in table.field(place).metadata or ())
    if hasattr(table.field(place).type, "ordered"):
        described = (table.schema.pandas_metadata or {}).get("columns", ())
        order_declared |= any(one["field_name"] == name and one["pandas_type"] == "categorical" for one in described)
    return read_arrow(table.column(place), name, order_declared)


def table_to_pandas(table: Any) -> pd.DataFrame:
    """Arrow's own conversion would round long integers that have gaps."""
    import pyarrow as pa

    data = table.to_pandas()
    for name, column in zip(table.column_names, table.columns):
        if pa.types.is_integer(column.type) and column.null_count and name in data:
            data[name] = as_series(read_arrow(column, name)).array
    return data


def read_polars(series: Any, name: str) -> Value:
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        labels = labelled(*_coded(series), name, dtype != pl.String)
        labels.ranked = dtype == pl.Enum
        return labels
    if dtype.is_nested():
        raise StatregError(f"Column {name!r} holds lists or records.")
    if dtype == pl.Datetime:
        return zoned(series.to_numpy(), dtype.time_zone)
    if _is_wide_integer(series):
        return read_column(np.array(series.to_list(), object), name)
    if dtype.is_integer() and series.null_count():
        return read_integers(series.drop_nulls().to_numpy(), series.is_null().to_numpy(), name)
    return read_column((series.cast(pl.Float64) if dtype.is_decimal() else series).to_numpy(), name)


def polars_to_pandas(series: Any) -> Any:
    """The values, as an array that pandas takes."""
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.Categorical, pl.Enum):
        return pd.Categorical.from_codes(*_coded(series), ordered=dtype == pl.Enum)
    if dtype == pl.Datetime:
        return as_series(zoned(series.to_numpy(), dtype.time_zone)).array
    if dtype.is_nested() or _is_wide_integer(series):
        return pd.Series(series.to_list(), dtype=object).array
    if dtype.is_integer() and series.null_count():
        return as_series(read_polars(series, series.name)).array
    return series.to_numpy()


def _is_wide_integer(series: Any) -> bool:
    """Of a type that numpy lacks."""
    return str(series.dtype).endswith("Int128") or (series.dtype.is_decimal() and not series.dtype.scale)


def _coded(series: Any) -> tuple[Any, list[str]]:
    import polars as pl

    if series.dtype != pl.Enum:  # a polars Categorical has no order of its own
        series = series.cast(pl.String)
        series = series.cast(pl.Enum(series.drop_nulls().unique().sort()))
    return series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(), series.dtype.categories.to_list()
