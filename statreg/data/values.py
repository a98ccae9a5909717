"""The three kinds of row-wise value, and the conversions between them.

Numbers, dates and durations are numpy arrays; factors and truth values are `Factor`; bases are `Columns`.
"""

import numbers
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.data.text import explain_text
from statreg.errors import StatregError
from statreg.linalg import Array


@dataclass(eq=False)
class Factor:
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

    def with_codes(self, codes: Array) -> "Factor":
        values: dict[str, Any] = self.__dict__ | {"codes": codes}
        return Factor(**values)

    def spread(self, by_level: Any, missing: Any, dtype: Any = None) -> Array:
        """A value for each row from one for each level."""
        return np.array([*by_level, missing], dtype)[self.codes]


class Columns(NamedTuple):
    matrix: Array
    names: tuple[str, ...]


class Constant(np.ndarray):
    """An array that is not a column, whatever its length."""


Value = Array | Factor | Columns
MICROSECONDS_A_DAY = 86_400e6
FEW_VALUES = 1000
LONG = 2**53  # from here on, a float cannot tell neighbouring integers apart


def logical(truth: Array, missing: Array | None = None) -> Factor:
    codes = truth.astype(np.int8)
    return Factor(
        codes if missing is None else np.where(missing, -1, codes),
        [False, True],
        ordered=True,
        meant=True,
        logical=True,
    )


def without(values: Array, missing: Array) -> Array:
    """Objects, with None where missing."""
    return np.where(missing, np.array(None), values)


def missing_rows(value: Value) -> Array:
    if isinstance(value, Factor):
        return value.codes < 0
    return np.isnan(value.matrix).sum(axis=1) > 0 if isinstance(value, Columns) else np.isnan(value)


def blanked(value: Value, missing: Array) -> Value:
    if not missing.any():
        return value
    if isinstance(value, Factor):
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
    not_a_time = np.iinfo(np.int64).min
    microseconds = np.where(np.isnan(days), not_a_time, np.round(days * MICROSECONDS_A_DAY)).astype(np.int64)
    return zoned(microseconds.view(f"{column.dtype.kind}8[us]"), zone_of(column))


def take(value: Value, rows: Array) -> Value:
    if isinstance(value, Factor):
        return value.with_codes(value.codes[rows])
    return Columns(value.matrix[rows], value.names) if isinstance(value, Columns) else value[rows]


def same_values(first: Value, second: Value) -> bool:
    if isinstance(first, Factor) and isinstance(second, Factor):
        return first.levels == second.levels and np.array_equal(first.codes, second.codes)
    if not (isinstance(first, np.ndarray) and isinstance(second, np.ndarray)):
        return False
    return np.array_equal(first, second) or np.array_equal(first, second, equal_nan=True)


def as_numpy_time(value: date | timedelta) -> Any:
    return (pd.Timestamp if isinstance(value, date) else pd.Timedelta)(value).to_numpy()


def as_number(value: Any) -> Any:
    """float64, with truth as 0 and 1, dates as days since 1970 and durations as days."""
    if isinstance(value, Factor):
        if all(isinstance(level, numbers.Real) for level in value.levels):
            return value.spread(value.levels, np.nan, float)
        counts = np.bincount(value.codes + 1, minlength=len(value.levels) + 1)[1:]
        raise StatregError(explain_text(value.name, value.levels, counts))
    if isinstance(value, Columns):
        return value.matrix
    if isinstance(value, date | timedelta):
        value = as_numpy_time(value)
    if isinstance(value, list) and any(isinstance(item, date | timedelta) for item in value):
        return np.array([as_number(item) for item in value])
    value = np.asarray(value, float if type(value) is int else None)
    if value.dtype.kind in "mM":
        return (value if value.dtype.kind == "m" else value - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    if value.dtype.kind not in "fiub":
        raise StatregError(f"{value.tolist()!r} is not a number.")
    return value.astype(float, copy=False)


def as_factor(value: Value) -> Factor:
    if isinstance(value, Factor):
        return value
    if isinstance(value, Columns):
        raise StatregError("A factor is made from one column, not several.")
    if value.dtype.kind == "i" and len(value) > FEW_VALUES and int(value.max()) - int(value.min()) < 2 * len(value):
        return _of_close_integers(value)
    codes, distinct = pd.factorize(as_series(value) if value.dtype.kind in "mM" else value)
    indices: dict[Any, int] = {}  # floats that print alike are one level, as in R
    merged = [
        indices.setdefault(plain(level), len(indices))
        for level in (distinct.tolist() if value.dtype.kind in "iu" else distinct)
    ]
    return Factor(np.array([*merged, -1])[codes], list(indices))


def _of_close_integers(value: Array) -> Factor:
    """By a table of their range, which is quicker than hashing, and sorts the levels too."""
    places = np.subtract(value, least := int(value.min()), dtype=np.intp)
    is_present = np.zeros(places.max() + 1, bool)
    is_present[places] = True
    codes = places if is_present.all() else (np.cumsum(is_present) - 1).take(places)
    return Factor(codes, (np.flatnonzero(is_present) + least).tolist())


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
    if not isinstance(value, Factor):
        exact = value.dtype.kind in "mM" or (value.dtype.kind in "iu" and (np.abs(value) >= np.float64(LONG)).any())
        series = pd.Series(np.array(value.view(value.dtype.str), None if exact else float))
        return series if zone_of(value) is None else series.dt.tz_localize("UTC").dt.tz_convert(zone_of(value))
    if value.logical:
        return pd.Series(value.codes > 0)
    series = pd.Series(value.spread(value.levels, None, object))
    return series if value.numbers else series.infer_objects()
