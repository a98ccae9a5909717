"""The functions of formulas that need nothing learnt from the data."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import Contrasts, CustomContrasts
from scipy import special

from statreg.data.columns import read_column
from statreg.data.values import Columns, Factor, as_factor, as_number, as_series, logical, missing_rows, plain, without
from statreg.errors import StatregError, listing
from statreg.formula.operators import apply_numeric, is_text, sequence
from statreg.linalg import Array

NAMESPACES = {"np": np, "numpy": np, "pd": pd, "math": math, "contr": TRANSFORMS["contr"]}
CONSTANTS: dict[str, Any] = {"TRUE": True, "FALSE": False, "True": True, "False": False, "None": None, "NULL": None}
CONSTANTS |= {"NA": math.nan, "NaN": math.nan, "Inf": math.inf}
# These give way to the caller's own names.
FALLBACKS = {name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Poly", "Helmert", "Diff")}
FALLBACKS |= {"pi": math.pi, "sum": TRANSFORMS["Sum"], "helmert": TRANSFORMS["Helmert"]}
FALLBACKS |= {"treatment": TRANSFORMS["Treatment"], "len": len, "int": int, "float": float, "str": str, "bool": bool}
FALLBACKS |= {"poly": TRANSFORMS["Poly"], "list": list, "range": range}
_TRUTHS = dict.fromkeys(["T", "TRUE", "True", "true"], 1) | dict.fromkeys(["F", "FALSE", "False", "false"], 0)


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    truth = as_number(test)
    if not (is_text(yes) or is_text(no)):
        return np.where(np.isnan(truth), np.nan, np.where(truth != 0, as_number(yes), as_number(no)))
    yes, no = (side.spread(side.levels, None, object) if isinstance(side, Factor) else side for side in (yes, no))
    chosen = np.where(truth != 0, np.array(yes, object), np.array(no, object))
    return _factor(read_column(without(chosen, np.isnan(truth)), "ifelse"))


def _factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> Factor:
    """Ordered factors get treatment coding like any other; `ordered` only lets them be compared."""
    factor = as_factor(x)
    factor = replace(factor, meant=True, ranked=factor.ranked or bool(ordered))
    if levels is not None:
        indices = {plain(level): index for index, level in enumerate(levels)}
        codes = [indices.get(level, indices.get(str(level), -2)) for level in factor.levels]
        spread = factor.spread(codes, -1)
        if (spread == -2).any():
            unlisted = [factor.levels[code] for code in np.unique(factor.codes[spread == -2])]
            raise StatregError(f"The values {listing(map(repr, unlisted))} are not among the levels given.")
        factor = replace(factor, codes=spread, levels=list(indices), ordered=True, logical=False)
    if labels is not None and levels is None:
        factor.shown = list(labels)
    elif labels is not None:
        if len(set(labels)) != len(factor.levels):
            raise StatregError("labels= needs a different label for each level.")
        factor.levels = list(labels)
    return factor


def _contrasted(data: Any, contrasts: Any = None, levels: Any = None) -> Factor:
    if isinstance(contrasts, str):
        contrasts = getattr(NAMESPACES["contr"], contrasts.removeprefix("contr."))
    if callable(contrasts):  # named without its brackets
        contrasts = contrasts()
    if contrasts is not None and not isinstance(contrasts, Contrasts):
        if not isinstance(contrasts, Columns | dict) and np.ndim(contrasts) != 2:
            raise StatregError("The contrasts must be a matrix, or a coding such as Sum or Treatment('a').")
        contrasts = CustomContrasts(contrasts.matrix if isinstance(contrasts, Columns) else contrasts)
    return replace(_factor(data, levels), contrasts=contrasts)


def _ordered(x: Any, levels: Any = None, labels: Any = None) -> Factor:
    return _factor(x, levels, labels, ordered=True)


def _as_numeric(x: Any) -> Any:
    """The labels' own values. Only a factor none of whose levels is a number gives R's level numbers."""
    if not is_text(x):
        return as_number(x)
    if isinstance(x, str):
        return float(x)
    cells = x.sort_keys is not None  # of an interaction, whose "1.3" is no number
    if cells or (x.meant and pd.to_numeric(pd.Series(x.levels, dtype=str), errors="coerce").isna().all()):
        return x.spread(range(1, len(x.levels) + 1), np.nan, float)
    return x.spread([float(level) for level in x.levels], np.nan)


def _as_logical(x: Any) -> Any:
    if not isinstance(x, Factor) or not is_text(x):
        return apply_numeric(np.not_equal, x, 0)
    truths = x.spread([_TRUTHS.get(level, -1) for level in x.levels], -1)
    return logical(truths > 0, truths < 0)


def _as_date(x: Any, format: str = "ISO8601", origin: Any = "1970-01-01", tz: str | None = None) -> Any:
    """The day, in the moment's own time zone unless `tz` names another. Numbers count days."""
    if isinstance(x, list):
        return [_as_date(item, format, origin, tz) for item in x]
    if not isinstance(x, Factor | np.ndarray):
        return pd.Timestamp(_as_date(read_column(np.array([x], object), "it"), format, origin, tz)[0])
    if isinstance(x, np.ndarray) and x.dtype.kind != "M":
        moments = pd.to_datetime(as_series(x), unit="D", origin=pd.Timestamp(origin))
    else:
        moments = pd.to_datetime(as_series(x), format=format)
    if tz and moments.dt.tz:
        moments = moments.dt.tz_convert(tz)
    return moments.dt.tz_localize(None).dt.normalize().to_numpy()


def _round(x: Array, digits: int) -> Array:
    """As in R: the nearer of the two candidates as they are stored, and the even one if they tie."""
    if digits <= 0:
        return np.round(x, digits)
    scale = 10.0**digits
    below, above = np.floor(x * scale), np.ceil(x * scale)
    down, up = x - below / scale, above / scale - x
    return np.where((down < up) | ((down == up) & (below % 2 == 0)), below, above) / scale


def lag(x: pd.Series, n: int = 1, by: Any = None, offset: int | None = None) -> pd.Series:
    """The value `n` rows earlier, within each unit of `by`. `offset` is formulaic's name for `n`."""
    if by is not None and not all(isinstance(unit, pd.Series) for unit in (by if isinstance(by, list) else [by])):
        raise StatregError("by= takes the column of units, without quotes.")
    return (x if by is None else x.groupby(by)).shift(n if offset is None else offset)


def _cbind(*columns: Any) -> Columns:
    matrix = np.column_stack(np.broadcast_arrays(*map(as_number, columns)))
    return Columns(matrix, tuple(map(str, range(len(columns)))))


def _log(x: Any, base: Any = None) -> Any:
    if base is None:
        return apply_numeric(np.log, x)
    if isinstance(base, int | float) and base in (2, 10):  # so that log(1000, 10) is exactly 3
        return apply_numeric(np.log2 if base == 2 else np.log10, x)
    return apply_numeric(lambda x, base: np.log(x) / np.log(base), x, base)


def _interaction(*factors: Any, drop: bool = True, sep: str = ".", lex_order: bool = False) -> Factor:
    """The cells that occur, with the first factor varying fastest, or with `lex_order` slowest."""
    parts = [as_factor(factor) for factor in factors]
    joined = reduce(lambda a, b: a + sep + b, [part.spread(map(str, part.levels), "", object) for part in parts])
    codes, names = pd.factorize(without(joined, np.min([part.codes for part in parts], axis=0) < 0))
    present, rows = np.unique(codes, return_index=True)
    slowest_first = parts if lex_order else parts[::-1]
    keys = [tuple(_sort_key(part, part.codes[row]) for part in slowest_first) for row in rows[present >= 0]]
    return Factor(codes, list(names), meant=True, sort_keys=dict(zip(names, keys)))


def _sort_key(factor: Factor, code: int) -> tuple[bool, Any]:
    level = factor.levels[code]
    after_reference = str(level) != str(factor.reference)
    if factor.ordered:
        return after_reference, code
    return after_reference, level if factor.sort_keys is None else factor.sort_keys[level]


def _extreme(keeping: np.ufunc, skipping: np.ufunc) -> Callable[..., Any]:
    def extreme(*values: Any, na_rm: bool = False) -> Any:
        return apply_numeric(lambda *arrays: reduce(skipping if na_rm else keeping, arrays), *values)

    return extreme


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
    **dict.fromkeys(["factor", "as.factor", "as.character"], _factor),
    **dict.fromkeys(["ordered", "as.ordered"], _ordered),
    **dict.fromkeys(["as.numeric", "as.double"], _as_numeric),
    "I": lambda x: x,
    "C": _contrasted,
    "c": lambda *values: [item for value in values for item in (value if isinstance(value, list) else [value])],
    "as.Date": _as_date,
    "seq": sequence,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "as.logical": _as_logical,
    "cbind": _cbind,
    "ifelse": _ifelse,
    "interaction": _interaction,
    "is.na": lambda x: logical(missing_rows(x)),
    "log": _log,
    "offset": lambda x: x,
    "pmax": _extreme(np.maximum, np.fmax),
    "pmin": _extreme(np.minimum, np.fmin),
    "relevel": lambda x, ref: replace(_factor(x), reference=plain(ref)),
    "round": lambda x, digits=0: apply_numeric(lambda x: _round(x, digits), x),
}
FACTOR_MAKERS = {"C", "relevel", "interaction", "factor", "as.factor", "as.character", "ordered", "as.ordered"}
NUMBERING = {"as.numeric", "as.double", "as.integer"}
FALLBACKS["lag"] = lag
