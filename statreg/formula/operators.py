"""Arithmetic, logic and comparison inside a formula's calls, with R's treatment of missing values."""

import ast
import math
import numbers
from collections.abc import Callable
from datetime import date, timedelta
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from statreg import limits
from statreg.data.columns import read_integers
from statreg.data.text import FOLDED_AWAY, folded
from statreg.data.values import (
    LONG,
    Columns,
    Constant,
    Factor,
    as_number,
    as_numpy_time,
    logical,
    missing_rows,
    zone_of,
    zoned,
)
from statreg.errors import StatregError, listing
from statreg.linalg import Array

SEES_MISSING = {"is.na", "isna", "isnull", "notna", "notnull", "isnan", "isfinite", "fillna", "nan_to_num"}
SEES_MISSING |= {"ffill", "bfill", "interpolate", "combine_first", "fmax", "fmin", "lag"}

_ARITHMETIC = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power}
_ARITHMETIC |= {ast.Mod: np.mod, ast.FloorDiv: np.floor_divide}
_COMPARISONS = {ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less, ast.LtE: np.less_equal}
_COMPARISONS |= {ast.Gt: np.greater, ast.GtE: np.greater_equal}
STEP_ROUNDING = 1e-10  # the share of a step by which a sequence may miss its end, as in R


def apply_numeric(function: Callable[..., Any], *values: Any) -> Any:
    """A function of numbers, applied so that a basis keeps its columns and a missing input gives a missing result."""
    basis = next((value for value in values if isinstance(value, Columns)), None)
    arrays = [as_number(value) for value in values]
    listed = [isinstance(value, Constant | list) and np.size(value) > 1 for value in values]
    if any(listed) and any(array.ndim and not is_listed for array, is_listed in zip(arrays, listed)):
        raise StatregError("Values for each row must be a column of the data, not a list or array from outside it.")
    if basis is not None:
        result = function(*[array[:, None] if array.ndim == 1 else array for array in arrays])
        return Columns(result.astype(float), basis.names)
    result = function(*arrays)
    if not np.ndim(result):
        return _whole_as_integer(result.item())
    if any(listed):
        return result.tolist()
    if result.dtype == bool:
        seen = getattr(function, "__name__", "") in SEES_MISSING
        return logical(result, None if seen else reduce(np.logical_or, map(np.isnan, arrays)))
    return result


def _power(base: Array, exponent: Array) -> Array:
    if exponent.ndim:
        return np.where(np.isnan(base + exponent), np.nan, base**exponent)
    return base ** exponent.item() if exponent != 0 else base * 0 + 1


def _whole_as_integer(number: Any) -> Any:
    return int(number) if isinstance(number, float) and number.is_integer() else number


def sequence(start: Any = 1, stop: Any = None, by: Any = None, length_out: Any = None, **ends: Any) -> list[Any]:
    """R's `seq`, whose ends may be named `from` and `to`."""
    start, stop, count = ends.pop("from", start), ends.pop("to", stop), ends.pop("length", length_out)
    if ends or (stop is None and count is None) or None not in (stop, by, count):
        raise StatregError("A sequence takes from and to, and then either by= or length.out=.")
    if isinstance(start, date):
        days = sequence(0, None if stop is None else (pd.Timestamp(stop) - start).days, by, count)
        return [start + timedelta(day) for day in days]
    if count is None:
        step = by or (1 if stop >= start else -1)
        count = math.floor((stop - start) / step + STEP_ROUNDING) + 1
    else:
        step = by or (1 if stop is None else (stop - start) / max(count - 1, 1))
    if not 0 < count <= limits.SEQUENCE:
        raise StatregError(f"A sequence must have from 1 to {limits.SEQUENCE:,} numbers.")
    values = [start + step * k for k in range(math.ceil(count))]
    if stop is not None and abs(values[-1] - stop) < 10 * STEP_ROUNDING * abs(step):
        values[-1] = stop
    return list(map(_whole_as_integer, values))


def _time_kind(value: Any) -> str:
    """numpy's letter for dates or durations, or nothing."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind if value.dtype.kind in "mM" else ""
    if isinstance(value, date):
        return "M"
    return "m" if isinstance(value, timedelta) else ""


def _add_times(operator: ast.operator, left: Any, right: Any) -> Any:
    """The difference of dates is a duration, and a date plus a duration is a date."""
    left, right = _like(left, right), _like(right, left)
    arrays = [side for side in (left, right) if isinstance(side, np.ndarray)]
    if not arrays:
        return left + right if isinstance(operator, ast.Add) else left - right
    plain = [
        side.view(side.dtype.str) if isinstance(side, np.ndarray) else as_numpy_time(side) for side in (left, right)
    ]
    result = _ARITHMETIC[type(operator)](*plain)
    return zoned(result, next(filter(None, map(zone_of, arrays)), None)) if result.dtype.kind == "M" else result


def _is_long(value: Any) -> bool:
    """Whether it is, or holds, an integer that a float would round."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu" and value.itemsize == 8:
        return bool(value.max(initial=0) >= LONG or value.min(initial=0) <= -LONG)
    return value.numbers if isinstance(value, Factor) else type(value) is int and abs(value) >= LONG


def _exactly(function: Callable[[Any, Any], Any], left: Any, right: Any) -> tuple[Array, Array]:
    """On Python's own integers: the results where neither side is missing, and which rows are."""
    sides = [side.spread(side.levels, None, object) if isinstance(side, Factor) else side for side in (left, right)]
    a, b = np.broadcast_arrays(*(np.asarray(side).astype(object) for side in sides))
    missing = pd.isna(a) | pd.isna(b)
    return function(a[~missing], b[~missing]), missing


def binary(operator: ast.operator, left: Any, right: Any) -> Any:
    if isinstance(operator, ast.BitAnd | ast.BitOr):
        a, b = as_number(left), as_number(right)
        either = isinstance(operator, ast.BitOr)
        decided = ((a != 0) == either) & ~np.isnan(a) | ((b != 0) == either) & ~np.isnan(b)
        return logical(np.asarray(decided == either), ~decided & np.isnan(a + b))
    if isinstance(operator, ast.MatMult):  # R's a:b
        return sequence(left, right)
    if type(operator) not in _ARITHMETIC:
        raise StatregError("This operator is not supported in formulas.")
    kinds = _time_kind(left) + _time_kind(right)
    if kinds in {ast.Add: ("Mm", "mM", "mm"), ast.Sub: ("MM", "Mm", "mm")}.get(type(operator), ()):
        return _add_times(operator, left, right)
    by_integer = isinstance(operator, ast.Mod | ast.FloorDiv) and type(right) is int and right != 0
    if by_integer and type(left) is not int and _is_long(left):
        return read_integers(*_exactly(_ARITHMETIC[type(operator)], left, right), "it")
    return apply_numeric(_power if isinstance(operator, ast.Pow) else _ARITHMETIC[type(operator)], left, right)


def unary(operator: ast.unaryop, value: Any) -> Any:
    if isinstance(operator, ast.Invert):
        return apply_numeric(np.logical_not, value)
    return apply_numeric(np.negative if isinstance(operator, ast.USub) else np.positive, value)


def is_text(value: Any) -> bool:
    if isinstance(value, Factor):
        return not all(isinstance(level, numbers.Real) for level in value.levels)
    return isinstance(value, str)


def _like(value: Any, other: Any) -> Any:
    """A constant as the kind of thing that it is compared with: a date in that time zone, or a factor's level."""
    if isinstance(value, str | date) and isinstance(other, np.ndarray) and other.dtype.kind == "M":
        moment = pd.Timestamp(value)
        return moment if moment.tz else moment.tz_localize(zone_of(other))
    if isinstance(value, str) and isinstance(other, Factor) and other.meant and not is_text(other):
        return next((level for level in other.levels if str(level) == value), math.inf)
    return value


def _is_among(value: Any, choices: Any) -> Factor:
    """As in R, never missing: a missing value is found only if NA is among the choices."""
    if isinstance(choices, Factor):
        choices = [None if code < 0 else choices.levels[code] for code in np.unique(choices.codes)]
    if isinstance(choices, np.ndarray) and isinstance(value, np.ndarray):
        return logical(pd.Series(value).isin(choices.ravel()).to_numpy())
    choices = choices if isinstance(choices, list | tuple | range | np.ndarray) else [choices]
    found = np.zeros(len(value), bool)
    for choice in choices:
        found |= missing_rows(value) if pd.isna(choice) else compare(ast.Eq(), value, choice).codes > 0
    return logical(found)


def _ranks(value: Any, scale: Factor) -> Array:
    """The ranks of labels among an ordered factor's levels."""
    indices = {str(level): index for index, level in enumerate(scale.levels)}
    names = list(map(str, value.levels)) if isinstance(value, Factor) else [str(value)]
    if unknown := [name for name in names if name not in indices]:
        raise StatregError(f"{unknown[0]!r} is not one of the ordered levels {listing(map(repr, indices), 12)}.")
    ranks = [indices[name] for name in names]
    return value.spread(ranks, np.nan, float) if isinstance(value, Factor) else np.array(ranks[0])


def compare(operator: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(operator, ast.In | ast.NotIn):
        found = _is_among(left, right)
        return found if isinstance(operator, ast.In) else unary(ast.Invert(), found)
    if type(operator) not in _COMPARISONS:
        raise StatregError("Compare with ==, and test for missing values with is.na().")
    test = _COMPARISONS[type(operator)]
    by_size = test not in (np.equal, np.not_equal)
    for scale, other in ((left, right), (right, left)):
        if by_size and isinstance(scale, Factor) and scale.ranked and (is_text(scale) or is_text(other)):
            return apply_numeric(test, _ranks(left, scale), _ranks(right, scale))
    left, right = _like(left, right), _like(right, left)
    if not (is_text(left) or is_text(right)) and (_is_long(left) or _is_long(right)):
        outcomes, missing = _exactly(test, left, right)
        truth = np.zeros(missing.shape, bool)
        truth[~missing] = outcomes
        return logical(truth, missing)
    if not (is_text(left) and is_text(right)):
        empty = [side for side in (left, right) if isinstance(side, Factor | np.ndarray) and missing_rows(side).all()]
        return logical(np.zeros(len(empty[0])), missing_rows(empty[0])) if empty else apply_numeric(test, left, right)
    if by_size:
        raise StatregError(
            "Labels have no size to compare. Use == or %in%, or declare an order with ordered(x, levels)."
        )
    labels, other = (left, right) if isinstance(left, Factor) else (right, left)
    if isinstance(other, Factor):
        same = labels.spread(labels.levels, None, object) == other.spread(other.levels, None, object)
        return logical(test(same, True), missing_rows(labels) | missing_rows(other))
    if not labels.meant:
        near = [level for level in labels.levels if level != other and folded(level) == folded(other)]
        if near:
            raise StatregError(
                f"Column {labels.name!r} has {near[0]!r}, which differs from {other!r} only in {FOLDED_AWAY}."
            )
    return logical(labels.spread([test(level == other, True) for level in labels.levels], 0), missing_rows(labels))
