"""A number as text."""

import math

MISSING = "–"


def scientific(value: float, digits: int) -> str:
    return f"{value:.{digits - 1}e}"


def exponent(value: float, digits: int) -> int:
    """Of a finite value, once it is rounded."""
    return int(scientific(value, digits).partition("e")[2])


def fixed(value: float, places: int) -> str:
    return f"{value:z.{places}f}"


def places_for(value: float, digits: int) -> int:
    """The decimal places that show so many significant digits."""
    return max(digits - 1 - exponent(value, digits), 0)


def significant(value: float, digits: int = 4) -> str:
    if not math.isfinite(value):
        return MISSING if math.isnan(value) else str(float(value))
    if value == 0:
        return "0"
    is_moderate = -4 <= exponent(value, digits) < 6
    return f"{value:.{places_for(value, digits)}f}" if is_moderate else scientific(value, digits)
