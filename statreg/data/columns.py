"""Reading a numpy or pandas array, of any dtype, as numbers, dates or a factor."""

import math
import numbers
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from statreg.data.values import LONG, Factor, Value, logical, plain, without, zoned
from statreg.errors import StatregError, listing
from statreg.linalg import Array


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


def labelled(codes: Array, levels: list[Any], name: str, declared: bool = False) -> Factor:
    """Blank text is missing."""
    factor = Factor(
        codes, [level if type(level) is str else plain(level) for level in levels], ordered=declared, meant=declared
    )
    factor.name = name
    blank = [level is None or (isinstance(level, str) and not level.strip()) for level in levels]
    if any(blank):
        factor.codes = factor.spread(np.where(blank, -1, np.cumsum(np.logical_not(blank)) - 1), -1)
        factor.levels = [level for level, empty in zip(factor.levels, blank) if not empty]
        factor.had_blanks = True
    return factor


def read_integers(present: Array, missing: Array, name: str) -> Value:
    """Integers with gaps: floats if those keep them apart, and otherwise a `Factor` that holds them exactly."""
    if not (np.abs(present.astype(float)) >= LONG).any():
        values = np.full(len(missing), np.nan)
        values[~missing] = present
        return values
    codes = np.full(len(missing), -1)
    codes[~missing], distinct = pd.factorize(present)
    return Factor(codes, list(map(int, distinct)), numbers=True, name=name)


def as_list(values: Any) -> list[Any]:
    """pandas' own `tolist` is several times slower for Arrow-backed text."""
    if getattr(values.dtype, "storage", "") == "pyarrow":
        return values.__arrow_array__().to_pylist()
    return values.tolist()


def _read_extension(values: Any, name: str) -> Value:
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        factor = labelled(values.codes, as_list(dtype.categories.array), name, True)
        factor.ranked = bool(dtype.ordered)
        return factor
    if isinstance(dtype, pd.StringDtype):
        codes, levels = values.factorize()
        return labelled(codes, as_list(levels), name)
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
