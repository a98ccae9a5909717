"""The functions and operators of formulas that need nothing learnt from the data."""

import ast
import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import Contrasts, CustomContrasts
from scipy import special

from statreg import limits
from statreg.errors import StatregError, listing
from statreg.formula.text import FOLDED_AWAY, folded
from statreg.formula.values import (
    Columns,
    Constant,
    Labels,
    as_labels,
    as_number,
    as_series,
    logical,
    missing_rows,
    plain,
    read_column,
    without,
    zone_of,
)
from statreg.linalg import Array

NAMESPACES = {"np": np, "numpy": np, "pd": pd, "math": math, "contr": TRANSFORMS["contr"]}
CONSTANTS: dict[str, Any] = {"TRUE": True, "FALSE": False, "True": True, "False": False, "None": None, "NULL": None}
CONSTANTS |= {"NA": math.nan, "NaN": math.nan, "Inf": math.inf}
# These give way to the caller's own names.
FALLBACKS = {name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Poly", "Helmert", "Diff", "lag")}
FALLBACKS |= {"pi": math.pi, "sum": TRANSFORMS["Sum"], "helmert": TRANSFORMS["Helmert"]}
FALLBACKS |= {"treatment": TRANSFORMS["Treatment"], "len": len, "int": int, "float": float, "str": str, "bool": bool}
FALLBACKS |= {"poly": TRANSFORMS["Poly"], "list": list, "range": range}
SEES_MISSING = {"is.na", "isna", "isnull", "notna", "notnull", "isnan", "isfinite", "fillna", "nan_to_num"}
SEES_MISSING |= {"ffill", "bfill", "interpolate", "combine_first", "fmax", "fmin"}

_ARITHMETIC = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power}
_ARITHMETIC |= {ast.Mod: np.mod, ast.FloorDiv: np.floor_divide}
_COMPARISONS = {ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less, ast.LtE: np.less_equal}
_COMPARISONS |= {ast.Gt: np.greater, ast.GtE: np.greater_equal}


def apply_numeric(function: Callable[..., Any], *values: Any) -> Any:
    """A function of numbers, applied so that a basis keeps its columns and a missing input gives a missing result."""
    basis = next((value for value in values if isinstance(value, Columns)), None)
    arrays = [as_number(value) for value in values]
    listed = [isinstance(value, Constant | list) and np.size(value) > 1 for value in values]
    if any(listed) and any(array.ndim and not own for array, own in zip(arrays, listed)):
        raise StatregError("Values for each row must be a column of the data, not a list or array from outside it.")
    if basis is not None:
        result = function(*[array[:, None] if array.ndim == 1 else array for array in arrays])
        return Columns(result.astype(float), basis.names)
    result = function(*arrays)
    if not np.ndim(result):
        return plain(result.item())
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


def _sequence(start: Any, stop: Any, by: Any = None) -> list[Any]:
    step = by or (1 if stop >= start else -1)
    count = math.floor((stop - start) / step + 1e-9) + 1
    if not 0 < count <= limits.SEQUENCE:
        raise StatregError(f"A sequence must have from 1 to {limits.SEQUENCE:,} numbers.")
    return [plain(start + step * k) for k in range(count)]


def binary(operator: ast.operator, left: Any, right: Any) -> Any:
    if isinstance(operator, ast.BitAnd | ast.BitOr):
        a, b = as_number(left), as_number(right)
        either = isinstance(operator, ast.BitOr)
        decided = ((a != 0) == either) & ~np.isnan(a) | ((b != 0) == either) & ~np.isnan(b)
        return logical(np.asarray(decided == either), ~decided & np.isnan(a + b))
    if isinstance(operator, ast.MatMult):  # R's a:b
        return _sequence(left, right)
    if type(operator) not in _ARITHMETIC:
        raise StatregError("This operator is not supported in formulas.")
    return apply_numeric(_power if isinstance(operator, ast.Pow) else _ARITHMETIC[type(operator)], left, right)


def unary(operator: ast.unaryop, value: Any) -> Any:
    if isinstance(operator, ast.Invert):
        return apply_numeric(np.logical_not, value)
    return apply_numeric(np.negative if isinstance(operator, ast.USub) else np.positive, value)


def _is_text(value: Any) -> bool:
    if isinstance(value, Labels):
        return not all(isinstance(level, numbers.Real) for level in value.levels)
    return isinstance(value, str)


def _like(value: Any, other: Any) -> Any:
    """A constant as the kind of thing that it is compared with: a date in that time zone, or a factor's level."""
    if isinstance(value, str | date) and isinstance(other, np.ndarray) and other.dtype.kind == "M":
        moment = pd.Timestamp(value)
        return moment if moment.tz else moment.tz_localize(zone_of(other))
    if isinstance(value, str) and isinstance(other, Labels) and other.meant and not _is_text(other):
        return next((level for level in other.levels if str(level) == value), math.inf)
    return value


def compare(operator: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(operator, ast.In | ast.NotIn):
        choices = right if isinstance(right, list | tuple | range | np.ndarray) else [right]
        found = reduce(lambda a, b: binary(ast.BitOr(), a, b), [compare(ast.Eq(), left, one) for one in choices])
        return found if isinstance(operator, ast.In) else unary(ast.Invert(), found)
    if type(operator) not in _COMPARISONS:
        raise StatregError("Compare with ==, and test for missing values with is.na().")
    test = _COMPARISONS[type(operator)]
    left, right = _like(left, right), _like(right, left)
    if not (_is_text(left) and _is_text(right)):
        empty = [side for side in (left, right) if isinstance(side, Labels | np.ndarray) and missing_rows(side).all()]
        return logical(np.zeros(len(empty[0])), missing_rows(empty[0])) if empty else apply_numeric(test, left, right)
    if test not in (np.equal, np.not_equal):
        raise StatregError("Labels have no size to compare. Use == or %in%.")
    labels, other = (left, right) if isinstance(left, Labels) else (right, left)
    if isinstance(other, Labels):
        same = labels.spread(labels.levels, None, object) == other.spread(other.levels, None, object)
        return logical(test(same, True), missing_rows(labels) | missing_rows(other))
    if not labels.meant:
        near = [level for level in labels.levels if level != other and folded(level) == folded(other)]
        if near:
            raise StatregError(
                f"Column {labels.name!r} has {near[0]!r}, which differs from {other!r} only in {FOLDED_AWAY}."
            )
    return logical(labels.spread([test(level == other, True) for level in labels.levels], 0), missing_rows(labels))


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    truth = as_number(test)
    if not (_is_text(yes) or _is_text(no)):
        return np.where(np.isnan(truth), np.nan, np.where(truth != 0, as_number(yes), as_number(no)))
    yes, no = (side.spread(side.levels, None, object) if isinstance(side, Labels) else side for side in (yes, no))
    chosen = np.where(truth != 0, np.array(yes, object), np.array(no, object))
    return _factor(read_column(without(chosen, np.isnan(truth)), "ifelse"))


def _factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> Labels:
    """Ordered factors get treatment coding like any other, so `ordered` changes nothing."""
    factor = replace(as_labels(x), meant=True)
    if levels is not None:
        places = {plain(level): place for place, level in enumerate(levels)}
        codes = [places.get(level, places.get(str(level), -2)) for level in factor.levels]
        spread = factor.spread(codes, -1)
        if (spread == -2).any():
            unlisted = [factor.levels[code] for code in np.unique(factor.codes[spread == -2])]
            raise StatregError(f"The values {listing(map(repr, unlisted))} are not among the levels given.")
        factor = replace(factor, codes=spread, levels=list(places), ordered=True, logical=False)
    if labels is not None and levels is None:
        factor.shown = list(labels)
    elif labels is not None:
        if len(set(labels)) != len(factor.levels):
            raise StatregError("labels= needs a different label for each level.")
        factor.levels = list(labels)
    return factor


def _contrasted(data: Any, contrasts: Any = None, levels: Any = None) -> Labels:
    if isinstance(contrasts, str):
        contrasts = getattr(NAMESPACES["contr"], contrasts.removeprefix("contr."))
    if isinstance(contrasts, type):
        contrasts = contrasts()
    if contrasts is not None and not isinstance(contrasts, Contrasts):
        contrasts = CustomContrasts(contrasts)
    return replace(_factor(data, levels), contrasts=contrasts)


def _as_numeric(x: Any) -> Array:
    """The labels' own values. Only labels that are not numbers, in a declared order, give R's level numbers."""
    if isinstance(x, Labels) and _is_text(x):
        if x.ordered and pd.to_numeric(pd.Series(x.levels, dtype=str), errors="coerce").isna().all():
            return x.spread(range(1, len(x.levels) + 1), np.nan, float)
        return x.spread([float(level) for level in x.levels], np.nan)
    return as_number(x)


def _cbind(*columns: Any) -> Columns:
    matrix = np.column_stack(np.broadcast_arrays(*map(as_number, columns)))
    return Columns(matrix, tuple(map(str, range(len(columns)))))


def _log(x: Any, base: Any = None) -> Any:
    return apply_numeric(np.log, x) if base is None else apply_numeric(lambda x, b: np.log(x) / np.log(b), x, base)


def _interaction(*factors: Any, drop: bool = True) -> Any:
    parts = [as_labels(factor) for factor in factors]
    joined = reduce(lambda a, b: a + "." + b, [part.spread(map(str, part.levels), "", object) for part in parts])
    return _factor(read_column(without(joined, np.min([part.codes for part in parts], axis=0) < 0), ""))


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*values: Any) -> Any:
        if len(values) != getattr(function, "nin", len(values)):  # a further argument would be numpy's output array
            raise StatregError(f"{function.__name__}() takes {function.nin} argument(s).")  # type: ignore[attr-defined]
        return apply_numeric(function, *values)

    return call


def adapt_ufunc(function: Any) -> Callable[..., Any] | None:
    if function is np.where:
        return _ifelse
    if isinstance(function, np.ufunc):
        return _elementwise(function)
    return FUNCTIONS.get(function.__name__) if getattr(function, "__module__", "") == "math" else None


_NUMPY = "sqrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh abs sign floor ceil trunc"
_RENAMED: dict[str, Any] = {
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "asinh": np.arcsinh,
    "atanh": np.arctanh,
}
_RENAMED |= {"ceiling": np.ceil, "exp10": special.exp10, "qlogis": special.logit, "plogis": special.expit}
_RENAMED |= {"qnorm": special.ndtri, "pnorm": special.ndtr}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _elementwise(getattr(np, name)) for name in _NUMPY.split()},
    **{name: _elementwise(function) for name, function in _RENAMED.items()},
    **dict.fromkeys(["factor", "as.factor", "ordered", "as.ordered", "as.character"], _factor),
    **dict.fromkeys(["as.numeric", "as.double"], _as_numeric),
    "I": lambda x: x,
    "C": _contrasted,
    "c": lambda *values: [item for value in values for item in (value if isinstance(value, list) else [value])],
    "as.Date": lambda x: (
        pd.Timestamp(x)
        if isinstance(x, str)
        else read_column(pd.to_datetime(as_series(x), format="ISO8601").array, "it")
    ),
    "seq": _sequence,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "as.logical": lambda x: apply_numeric(np.not_equal, x, 0),
    "cbind": _cbind,
    "ifelse": _ifelse,
    "interaction": _interaction,
    "is.na": lambda x: logical(missing_rows(x)),
    "log": _log,
    "offset": lambda x: x,
    "pmax": lambda *values: apply_numeric(lambda *arrays: reduce(np.maximum, arrays), *values),
    "pmin": lambda *values: apply_numeric(lambda *arrays: reduce(np.minimum, arrays), *values),
    "relevel": lambda x, ref: replace(_factor(x), reference=plain(ref)),
    "round": lambda x, digits=0: apply_numeric(lambda x: np.round(x, digits), x),
}
FACTOR_MAKERS = {"C", "relevel", "interaction", *(name for name, function in FUNCTIONS.items() if function is _factor)}
