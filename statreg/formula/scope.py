"""Functions and constants that a formula takes from its caller."""

import copy
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import calling_frames, suggestion
from statreg.formula.expression import Expression, UnknownNameError
from statreg.formula.functions import CONSTANTS, FALLBACKS, FUNCTIONS, NAMESPACES
from statreg.formula.transforms import LEARNERS


def _namespaces() -> Iterator[Mapping[str, Any]]:
    """The caller's variables. A lambda or comprehension also sees those of the function that holds it."""
    frames = (frame for _, frame in calling_frames() if not frame.f_globals.get("__name__", "").startswith("pandas."))
    for frame in frames:
        yield frame.f_locals
        if not frame.f_code.co_name.startswith("<") or frame.f_code.co_name == "<module>":
            yield frame.f_globals
            return


def capture(expression: Expression, rows: int, inherited: Mapping[str, Any]) -> dict[str, Any]:
    """The present value of each name that is neither a column nor one of statreg's functions."""
    captured = {}
    for (name, called), (column, _) in expression.references.items():
        if column is not None or (called and (name in FUNCTIONS or name in LEARNERS or name == "Q")):
            continue
        value = inherited[name] if name in inherited else _look_up(expression, name, called)
        sequence = isinstance(value, list | tuple | np.ndarray) and np.ndim(value) == 1
        if isinstance(value, pd.Series | pd.DataFrame) and len(value) >= rows or (sequence and len(value) == rows > 5):
            raise expression.error(f"{name!r} has a value for each row, so it must be a column of the data.")
        if called and not callable(value):
            raise expression.error(f"{name!r} is not a function.")
        captured[name] = (
            np.array(value) if isinstance(value, pd.Series) else copy.deepcopy(value) if sequence else value
        )
    return captured


def _look_up(expression: Expression, name: str, called: bool) -> Any:
    root, *attributes = name.split(".")
    for namespace in (CONSTANTS, NAMESPACES, *_namespaces(), FALLBACKS, _short_truths(expression)):
        if root in namespace:
            try:
                return reduce(getattr, attributes, namespace[root])
            except AttributeError:
                break
    if not called:
        place = expression.formula.find(name, expression.start)
        raise UnknownNameError(name.strip("`"), expression.formula, max(place, expression.start))
    hint = suggestion(name, [*FUNCTIONS, *LEARNERS])
    raise expression.error(f"There is no function {name!r}, in statreg or where fit() was called.{hint}")


def _short_truths(expression: Expression) -> dict[str, bool]:
    """R's T and F count only as an argument's value, so that a missing column T is not silently 1."""
    return {
        short: short == "T"
        for short in "TF"
        if f"={short}" in expression.label and f"== {short}" not in expression.label
    }
