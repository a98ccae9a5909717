"""The data's variables as the model uses them, for margins, adjusted means and effect plots."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.data.columns import read_column
from statreg.data.frames import Frame
from statreg.data.levels import Tally, recode
from statreg.data.values import Factor, Value, as_factor, as_series, plain, take, zone_of
from statreg.errors import StatregError
from statreg.formula.evaluate import evaluate
from statreg.formula.expression import called_name, quoted_name
from statreg.formula.functions import FACTOR_MAKERS
from statreg.inference.regression import Regression
from statreg.linalg import Array
from statreg.naming import find


def constant(value: Any, frame: Frame, name: str) -> Value:
    """A column of one value, of the kind that the variable has."""
    old, rows = frame[name], np.zeros(frame.length, int)
    if isinstance(old, Factor):
        for spelt in (lambda level: level, str):
            if spelt(value) in (levels := list(map(spelt, old.levels))):
                return old.with_codes(rows + levels.index(spelt(value)))
    elif isinstance(old, np.ndarray) and old.dtype.kind == "M":
        value = pd.Timestamp(value)
        value = value.tz_localize(zone_of(old)) if value.tz is None else value.tz_convert(zone_of(old))
    return take(read_column(np.array([value], object), name), rows)


def column_of(values: Array, frame: Frame, name: str) -> Value:
    """These values, as a column of the kind that the variable has."""
    old, one_row = frame[name], frame.take(np.zeros(1, int))
    rows = [constant(value, one_row, name) for value in values]
    if isinstance(old, Factor) and all(isinstance(row, Factor) and row.levels is old.levels for row in rows):
        return old.with_codes(np.concatenate([as_factor(row).codes for row in rows]))
    return read_column(np.array([as_series(row).iloc[0] for row in rows], object), name)


def shown_values(values: Value) -> list[Any]:
    return list(map(plain, as_series(values).tolist()))


def input_names(fit: Regression, option: str, wanted: str | Iterable[str], offsets: bool = True) -> list[str]:
    """The columns of the data that are named, themselves or as factor(g) and the like, which keep their values."""
    names, variables = fit.layout.inputs if offsets else predictor_names(fit), fit.layout.plan.variables
    of_one = [(one, one.inputs[0]) for one in variables if len(one.inputs) == 1]
    made = {one.label: name for one, name in of_one if _is_a_factor_of(one.tree, name) and name in names}
    known = [*names, *made.values()]
    return list(dict.fromkeys(known[k] for k in find(option, wanted, names, list(made))))


def settings_of(fit: Regression, at: Mapping[str, Any] | None) -> dict[str, Array]:
    """The values that at= gives each variable."""
    if at is not None and not isinstance(at, Mapping):
        raise StatregError('at= must be a dict from variables to values, such as {"age": [30, 60]}.')
    settings = {input_names(fit, "at=", key)[0]: np.atleast_1d(np.array(v, object)) for key, v in (at or {}).items()}
    for name, values in settings.items():
        if values.ndim > 1 or not len(values) or pd.isna(values).any():
            raise StatregError(f"at= must give {name} a value, or a list of values, none of them missing.")
    return settings


def first_rows(factor: Factor, levels: list[Any]) -> Array:
    """A row that has each of the levels."""
    codes, rows = np.unique(factor.codes, return_index=True)
    found = {factor.levels[code]: row for code, row in zip(codes.tolist(), rows) if code >= 0}
    return np.array([found[level] for level in levels], int)


def used_rows(fit: Regression, purpose: str) -> Frame:
    fit.data.design.whole(purpose)
    frame = fit.data.source.frame()
    return frame if fit.data.kept is None else frame.take(fit.data.kept)


def predictor_names(fit: Regression) -> list[str]:
    layout = fit.layout
    return list(dict.fromkeys(name for variable in layout.variables for name in layout.plan.variables[variable].inputs))


def levels_of(fit: Regression, frame: Frame, name: str) -> list[Any] | None:
    """An input column's levels with the reference first, or None if it is numeric in the model."""
    if (levels := own_levels(fit, frame, name)) is None:
        return None
    return [levels[k] for k in _order_in_model(fit, frame, name, first_rows(as_factor(frame[name]), levels))]


def own_levels(fit: Regression, frame: Frame, name: str) -> list[Any] | None:
    """The same in the column's own order, declared or sorted."""
    value = frame[name]
    holds_labels = isinstance(value, Factor) and (value.meant or not value.numbers)
    if not holds_labels and not _is_made_a_factor(fit, name):
        return None
    factor = replace(as_factor(value), meant=True, logical=False)
    return Tally.of(factor, factor.codes[factor.codes >= 0]).learn(name)


def _is_made_a_factor(fit: Regression, name: str) -> bool:
    """Whether the column is itself an argument of `factor` or one of its relatives."""
    plan = fit.layout.plan
    nodes = (node for k in fit.layout.variables for node in ast.walk(plan.variables[k].tree or ast.Pass()))
    return any(_is_a_factor_of(node, name) for node in nodes)


def _is_a_factor_of(node: ast.AST | None, name: str) -> bool:
    if not (isinstance(node, ast.Call) and called_name(node, FACTOR_MAKERS)):
        return False
    return any((one.id.strip("`") if isinstance(one, ast.Name) else quoted_name(one)) == name for one in node.args)


def _order_in_model(fit: Regression, frame: Frame, name: str, examples: Array) -> Array:
    """Of the column's levels, each given by a row that has it. A term such as `relevel(g, "b")` may reorder them."""
    layout, encoder = fit.layout, fit.data.encoder
    for coding in (coding for piece in layout.pieces for coding in piece.codings):
        variable = layout.plan.variables[coding.variable]
        if coding.indicated is None or variable.inputs != (name,):
            continue
        if len(levels := encoder.levels[coding.variable]) == len(examples):
            coded = as_factor(evaluate(variable, frame, encoder.state, fitting=True))
            indices = recode(coded, coded.codes[examples], levels, name)
            return np.lexsort((indices, np.isin(indices, coding.indicated)))
    return np.arange(len(examples))
