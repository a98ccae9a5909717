"""Checks of single arguments. Each gives the value in its plain form, or an error that names the argument."""

import math
import numbers
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from statreg.errors import StatregError

N = TypeVar("N", int, float)


def number(wording: str, valid: Callable[[float], bool], kind: type[N]) -> Callable[[str, object], N]:
    def check(name: str, value: Any) -> N:
        real = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not real or not valid(value) or (kind is int and value % 1 != 0):
            raise StatregError(f"{name}= must be {wording}, not {value!r}.")
        return kind(value)

    return check


check_fraction = number("between 0 and 1", lambda x: 0 < x < 1, float)
check_positive = number("a positive number", lambda x: 0 < x < math.inf, float)
check_not_negative = number("a number, zero or more", lambda x: 0 <= x < math.inf, float)
check_whole = number("a whole number, zero or more", lambda x: x >= 0, int)
check_count = number("a whole number, 2 or more", lambda x: x >= 2, int)


def check_truth(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise StatregError(f"{name}= must be True or False, not {value!r}.")
    return bool(value)
