"""The scalar search behind every estimated scale."""

import math
from collections.abc import Callable

from statreg.errors import ConvergenceError

TOLERANCE = 1e-10  # relative
MOST_STEPS = 300


def fixed_point(
    update: Callable[[float], float], start: float, tolerance: float = TOLERANCE, reach: float = 100
) -> float:
    """A positive x with update(x) = x, or 0 once `update` gives 0. The last call of `update` is at that x.

    Secant steps, kept inside the bracket found so far. Unlike scipy's solvers it needs no bracket to start from,
    and so finds the root that plain iteration from `start` would reach, in few of the costly updates. No step
    changes x by more than the factor `reach`.
    """
    low, high, x = 0.0, math.inf, start
    earlier: tuple[float, float] | None = None
    for _ in range(MOST_STEPS):
        target = update(x)
        gap = target - x
        if target == 0:
            return 0.0
        if abs(gap) <= tolerance * x or high - low <= 5 * tolerance * x:  # the second for a steep `update`
            return x
        low, high = (x, high) if gap > 0 else (low, x)
        if earlier is not None and gap != earlier[1]:
            target = x - gap * (x - earlier[0]) / (gap - earlier[1])
        stalled = earlier is not None and abs(gap) > 0.5 * abs(earlier[1]) and low > 0 and high < math.inf
        if stalled or not low < target < high:
            target = _bisected(x, low, high)
        earlier, x = (x, gap), min(max(target, x / reach), x * reach)
    raise ConvergenceError("The estimate of the scale did not settle.")


def _bisected(x: float, low: float, high: float) -> float:
    """On the log scale, or by a factor of two where the bracket is still open."""
    if high == math.inf:
        return 2 * x
    return math.sqrt(low * high) if low else x / 2
