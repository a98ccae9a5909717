"""The three kinds of row-wise value, and the reading of any column into one of them.

Numbers, dates and durations are numpy arrays; factors and truth values are `Labels`; bases are `Columns`.
"""

import math
import numbers
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.errors import StatregError, listing
from statreg.formula.text import explain_text
from statreg.linalg import Array


@dataclass(eq=False)
class Labels:
    codes: Array  # -1 where missing
    levels: list[Any]
    ordered: bool = False  # the levels' order was declared, so they are not to be sorted
    meant: bool = False  # the user said that this is a factor
    logical: bool = False
    ranked: bool = False  # the order is one of size, as in R's ordered factors, so that < and > have a meaning
    numbers: bool = False  # not a factor unless `meant`, but integers with gaps that are too long for a float
    sort_keys: dict[Any, Any] | None = None  # for levels that do not sort by their own text
    contrasts: Any = None
    reference: Any = None
    shown: list[Any] | None = None  # names for the levels, once they are learnt
    had_blanks: bool = False
    name: str = "the value"

    def __len__(self) -> int:
        return len(self.codes)

    def with_codes(self, codes: Array) -> "Labels":
        values: dict[str, Any] = self.__dict__ | {"codes": codes}
        return Labels(**values)

    def spread(self, by_level: Any, missing: Any, dtype: Any = None) -> Array:
        """A value for each row from one for each level."""
        return np.array([*by_level, missing], dtype)[self.codes]


class Columns(NamedTuple):
    matrix: Array
    names: tuple[str, ...]


class Constant(np.ndarray):
    """An array that is not a column, whatever its length."""


Value = Array | Labels | Columns
LONG = 2**53  # from here on, a float cannot tell neighbouring integers apart


def logical(truth: Array, missing: Array | None = None) -> Labels:
    codes = truth.astype(np.int8)
    return Labels(codes if missing is None else np.where(missing, -1, codes), [False, True], True, True, True)


def without(values: Array, missing: Array) -> Array:
    """Objects, with None where missing."""
    return np.where(missing, np.array(None), values)


def missing_rows(value: Value) -> Array:
    if isinstance(value, Labels):
        return value.codes < 0
    return np.isnan(value.matrix).sum(axis=1) > 0 if isinstance(value, Columns) else np.isnan(value)


def blanked(value: Value, missing: Array) -> Value:
    if not missing.any():
        return value
    if isinstance(value, Labels):
        return value.with_codes(np.where(missing, -1, value.codes))
    if isinstance(value, Columns):
        return Columns(np.where(missing[:, None], np.nan, value.matrix), value.names)
    return np.where(missing, value.dtype.type("NaT") if value.dtype.kind in "mM" else np.nan, value)


def zoned(moments: Array, zone: Any) -> Array:
    """Moments in UTC that remember their time zone, for comparisons and for `.dt`."""
    return moments if zone is None else moments.view(np.dtype(moments.dtype.str, metadata={"zone": zone}))


def zone_of(moments: Array) -> Any:
    return moments.dtype.metadata and moments.dtype.metadata["zone"]


def like(column: Value, days: Array) -> Array:
    """Numbers of days as dates or durations, if `column` holds those."""
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "mM":
        return days
    microseconds = np.where(np.isnan(days), np.iinfo(np.int64).min, np.round(days * 864e8)).astype(np.int64)
    return zoned(microseconds.view(f"{column.dtype.kind}8[us]"), zone_of(column))


def take(value: Value, rows: Array) -> Value:
    if isinstance(value, Labels):
        return value.with_codes(value.codes[rows])
    return Columns(value.matrix[rows], value.names) if isinstance(value, Columns) else value[rows]


def same_values(first: Value, second: Value) -> bool:
    if isinstance(first, Labels) and isinstance(second, Labels):
        return first.levels == second.levels and np.array_equal(first.codes, second.codes)
    if not (isinstance(first, np.ndarray) and isinstance(second, np.ndarray)):
        return False
    return np.array_equal(first, second) or np.array_equal(first, second, equal_nan=True)


def as_number(value: Any) -> Any:
    """float64, with truth as 0 and 1, dates as days since 1970 and durations as days."""
    if isinstance(value, Labels):
        if all(isinstance(level, numbers.Real) for level in value.levels):
            return value.spread(value.levels, np.nan, float)
        counts = np.bincount(value.codes + 1, minlength=len(value.levels) + 1)[1:]
        raise StatregError(explain_text(value.name, value.levels, counts))
    if isinstance(value, Columns):
        return value.matrix
    if isinstance(value, date | timedelta):
        value = (pd.Timestamp if isinstance(value, date) else pd.Timedelta)(value).to_numpy()
    if isinstance(value, list) and any(isinstance(item, date | timedelta) for item in value):
        return np.array([as_number(item) for item in value])
    value = np.asarray(value, float if type(value) is int else None)
    if value.dtype.kind in "mM":
        return (value if value.dtype.kind == "m" else value - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    if value.dtype.kind not in "fiub":
        raise StatregError(f"{value.tolist()!r} is not a number.")
    return value.astype(float, copy=False)


def as_labels(value: Value) -> Labels:
    if isinstance(value, Labels):
        return value
    if isinstance(value, Columns):
        raise StatregError("A factor is made from one column, not several.")
    codes, distinct = pd.factorize(as_series(value) if value.dtype.kind in "mM" else value)
    places: dict[Any, int] = {}  # floats that print alike are one level, as in R
    merged = [
        places.setdefault(plain(level), len(places))
        for level in (distinct.tolist() if value.dtype.kind in "iu" else distinct)
    ]
    return Labels(np.array([*merged, -1])[codes], list(places))


def plain(level: Any) -> Any:
    """A level in a form that does not depend on its column's dtype."""
    if isinstance(level, pd.Timestamp) and level == level.normalize():
        return level.date()
    if isinstance(level, float | Decimal | np.floating):
        return int(level) if float(level).is_integer() else float(f"{float(str(level)):.15g}")
    return level


def as_series(value: Value) -> Any:
    """A copy for someone else's function."""
    if isinstance(value, Columns):
        return pd.DataFrame(value.matrix, columns=value.names, copy=True)
    if not isinstance(value, Labels):
        exact = value.dtype.kind in "mM" or (value.dtype.kind in "iu" and (np.abs(value) >= np.float64(LONG)).any())
        series = pd.Series(np.array(value.view(value.dtype.str), None if exact else float))
        return series if zone_of(value) is None else series.dt.tz_localize("UTC").dt.tz_convert(zone_of(value))
    if value.logical:
        return pd.Series(value.codes > 0)
    series = pd.Series(value.spread(value.levels, None, object))
    return series if value.numbers else series.infer_objects()


def read_column(values: Any, name: str) -> Value:
    """From a numpy or pandas array. Numbers keep their dtype until they are used, to save a copy."""
    if not isinstance(values, np.ndarray):
        return _read_extension(values, name)
    kind = values.dtype.kind
    if kind in "fiumM":
        return values
    if kind == "b":
        return logical(values)
    if kind == "c":
        raise StatregError(f"Column {name!r} holds complex numbers.")
    return _read_objects(values.astype(object, copy=False), name)


def labelled(codes: Array, levels: list[Any], name: str, declared: bool = False) -> Labels:
    """Blank text is missing."""
    labels = Labels(codes, [level if type(level) is str else plain(level) for level in levels], declared, declared)
    labels.name = name
    blank = [level is None or (isinstance(level, str) and not level.strip()) for level in levels]
    if any(blank):
        labels.codes = labels.spread(np.where(blank, -1, np.cumsum(np.logical_not(blank)) - 1), -1)
        labels.levels = [level for level, empty in zip(labels.levels, blank) if not empty]
        labels.had_blanks = True
    return labels


def read_integers(present: Array, missing: Array, name: str) -> Value:
    """Integers with gaps: floats if those keep them apart, and otherwise `Labels` that hold them exactly."""
    if not (np.abs(present.astype(float)) >= LONG).any():
        values = np.full(len(missing), np.nan)
        values[~missing] = present
        return values
    codes = np.full(len(missing), -1)
    codes[~missing], distinct = pd.factorize(present)
    return Labels(codes, list(map(int, distinct)), numbers=True, name=name)


def as_list(values: Any) -> list[Any]:
    """pandas' own `tolist` is several times slower for Arrow-backed text."""
    return (
        values.__arrow_array__().to_pylist() if getattr(values.dtype, "storage", "") == "pyarrow" else values.tolist()
    )


def _read_extension(values: Any, name: str) -> Value:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        labels = labelled(values.codes, as_list(dtype.categories.array), name, True)
        labels.ranked = bool(dtype.ordered)
        return labels
    if isinstance(dtype, pd.StringDtype):
        codes, levels = values.factorize()
        return labelled(codes, as_list(levels), name)
    if isinstance(dtype, pd.ArrowDtype):
        return read_arrow(values.__arrow_array__(), name)
    if isinstance(dtype, pd.PeriodDtype):
        return read_column(values.to_timestamp(), name)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return zoned(np.asarray(values.tz_convert(None)), dtype.tz)
    if isinstance(dtype, pd.BooleanDtype):
        return logical(values.to_numpy(bool, na_value=False), values.isna())
    if dtype.kind in "iu" and values.isna().any():
        return read_integers(np.asarray(values.dropna()), np.asarray(values.isna()), name)
    if dtype.kind == "f" and values.isna().any():
        return np.asarray(values.to_numpy(float, na_value=np.nan))
    return read_column(np.asarray(values, getattr(dtype, "numpy_dtype", None)), name)


def read_arrow(values: Any, name: str, order_declared: bool = False) -> Value:
    """An unordered dictionary lists its values as they first appeared, unless `order_declared` says otherwise."""
    import pyarrow as pa

    declared = pa.types.is_dictionary(values.type)
    if declared or values.type in (pa.string(), pa.large_string(), pa.string_view()):
        coded = (values if declared else values.dictionary_encode()).unify_dictionaries().combine_chunks()
        codes = coded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        labels = labelled(codes, coded.dictionary.to_pylist(), name, declared)
        labels.ranked = declared and values.type.ordered
        labels.ordered = labels.ranked or (declared and order_declared)
        return labels
    if pa.types.is_integer(values.type) and values.null_count:
        return read_integers(values.drop_null().to_numpy(), values.is_null().to_numpy(), name)
    if pa.types.is_timestamp(values.type):
        return zoned(values.to_numpy(), values.type.tz)
    return read_column(values.to_numpy(), name)


def _read_objects(values: Array, name: str) -> Value:
    kind = pd.api.types.infer_dtype(values)
    if kind == "string":
        codes, levels = pd.factorize(values)
        return labelled(codes, levels.tolist(), name)
    missing = pd.isna(values) | np.array([isinstance(value, str) and not value.strip() for value in values], bool)
    present = values[~missing]
    kind = pd.api.types.infer_dtype(present)
    if kind == "boolean":
        return logical(np.where(missing, False, values), missing)
    if kind == "string":
        return _read_objects(without(values, missing), name)
    if kind in ("date", "datetime", "datetime64"):
        zones = {getattr(moment, "tzinfo", None) for moment in present}
        return read_column(pd.to_datetime(without(values, missing), utc=len(zones) > 1).array, name)
    if kind in ("timedelta", "timedelta64"):
        return np.asarray(pd.to_timedelta(without(values, missing)))
    others = [value for value in present if not isinstance(value, numbers.Real | Decimal)]
    if not others:
        if kind in ("integer", "decimal") and all(math.isfinite(value) and value == int(value) for value in present):
            return read_integers(present, missing, name)
        return np.where(missing, np.nan, values).astype(float)
    kinds = {type(value).__name__: repr(value)[:30] for value in present[::-1]}
    raise StatregError(
        f"Column {name!r} must hold only numbers, only text or only dates, but has "
        f"{listing(f'{kind} ({example})' for kind, example in kinds.items())}. "
        "Convert it with pd.to_numeric(..., errors='coerce') or .astype(str)."
    )
