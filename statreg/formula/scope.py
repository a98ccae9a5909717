"""Functions and constants that a formula takes from its caller."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

from statreg.data.values import Constant
from statreg.errors import calling_frames, suggestion
from statreg.formula.expression import Expression, UnknownNameError
from statreg.formula.functions import CONSTANTS, FALLBACKS, FUNCTIONS, NAMESPACES
from statreg.formula.transforms import LEARNERS

FEW_ROWS = 20  # on no more, a list of knots or levels may well be as long as the data


def _namespaces(formula: str) -> Iterator[Mapping[str, Any]]:
    """The caller's variables, those of the functions that define it, and then those where the formula is written."""
    frames = [frame for _, frame in calling_frames() if not frame.f_globals.get("__name__", "").startswith("pandas.")]
    inner = None
    for frame in frames:
        if inner is None or any(constant is inner for constant in frame.f_code.co_consts):
            inner = frame.f_code
            yield frame.f_locals
    yield from (frame.f_globals for frame in frames[:1])
    for frame in frames[1:]:
        if formula in frame.f_code.co_consts:
            yield from (frame.f_locals, frame.f_globals)


def capture(
    expression: Expression, rows: int, inherited: Mapping[str, Any], env: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The present value of each name that is neither a column nor one of statreg's functions.

    `env`, if given, stands in for the caller's scope.
    """
    captured = {}
    for (name, called), (column, _) in expression.references.items():
        if column is not None or (called and (name in FUNCTIONS or name in LEARNERS or name == "Q")):
            continue
        value = inherited[name] if name in inherited else _look_up(expression, name, called, env)
        if _has_a_value_for_each_row(value, rows):
            raise expression.error(f"{name!r} has a value for each row, so it must be a column of the data.")
        if called and not callable(value):
            raise expression.error(f"{name!r} is not a function.")
        array = isinstance(value, np.ndarray | pd.Series)
        captured[name] = np.array(value).view(Constant) if array else _snapshot(value, {})
    return captured


def _has_a_value_for_each_row(value: Any, rows: int) -> bool:
    if isinstance(value, pd.Series | pd.DataFrame):
        return len(value) >= rows
    is_sequence = isinstance(value, list | tuple | np.ndarray) and np.iterable(value)
    return is_sequence and len(value) == rows and rows > FEW_ROWS


def _snapshot(value: Any, twins: dict[Any, FunctionType]) -> Any:
    """A copy that later changes in the caller's scope will not reach. `twins` holds the functions copied so far."""
    if not isinstance(value, FunctionType):
        return copy.deepcopy(value) if isinstance(value, list | dict | set | np.ndarray) else value
    if value in twins or not any(value.__globals__ is frame.f_globals for _, frame in calling_frames()):
        return twins.get(value, value)
    used: dict[str, Any] = {"__builtins__": value.__globals__.get("__builtins__")}
    cells = tuple(CellType() for _ in value.__closure__ or ())
    twin = twins[value] = FunctionType(value.__code__, used, value.__name__, value.__defaults__, cells)
    twin.__kwdefaults__ = value.__kwdefaults__
    used |= {
        name: _snapshot(value.__globals__[name], twins) for name in _names(value.__code__) & value.__globals__.keys()
    }
    for cell, original in zip(cells, value.__closure__ or ()):
        with suppress(ValueError):  # a variable that is not yet assigned
            cell.cell_contents = _snapshot(original.cell_contents, twins)
    return twin


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return {"__name__", *code.co_names}.union(*inner)


def _look_up(expression: Expression, name: str, called: bool, env: Mapping[str, Any] | None) -> Any:
    if env is not None and name in env and name not in CONSTANTS and name not in NAMESPACES:
        return env[name]  # which may be an R name, with a dot in it
    root, *attributes = name.split(".")
    # R's T and F count only as an argument's value, so that a missing column T is not silently 1.
    truths = {short: short == "T" for short in "TF" if f"={short}" in expression.label}
    callers = _namespaces(expression.formula) if env is None else [env]
    for namespace in (CONSTANTS, NAMESPACES, *callers, FALLBACKS, truths):
        if root in namespace:
            try:
                return reduce(getattr, attributes, namespace[root])
            except AttributeError:
                break
    if not called:
        position = expression.formula.find(name, expression.start)
        raise UnknownNameError(name.strip("`"), expression.formula, max(position, expression.start))
    hint = suggestion(name, [*FUNCTIONS, *LEARNERS])
    where = "where fit() was called" if env is None else "in env="
    raise expression.error(f"There is no function {name!r}, in statreg or {where}.{hint}")
