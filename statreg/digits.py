"""A number as text."""

import math

MISSING = "–"


def significant(value: float, digits: int = 4) -> str:
    if not math.isfinite(value):
        return MISSING if math.isnan(value) else str(float(value))
    if value == 0:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    return f"{value:.{max(digits - 1 - exponent, 0)}f}" if -4 <= exponent < 6 else scientific
