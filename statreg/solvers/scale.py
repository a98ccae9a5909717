"""Estimating a scale that shapes the loss, such as Huber's sigma or 1 / theta, together with the coefficients.

The coefficients are solved for at a trial scale, the scale is estimated from that fit, and a secant search finds
where the two agree.
"""

from collections.abc import Callable

from statreg.design import Design
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.losses.roots import TOLERANCE, fixed_point
from statreg.solvers.newton import Newton


def settle_scale(
    design: Design,
    loss: Loss,
    newton: Newton,
    solve: Callable[[Loss], Array],
    tolerance: float = TOLERANCE,
    floor: float = 0.0,
) -> tuple[Array, Loss]:
    """The coefficients and the loss at which `solve`, which runs `newton`, and the loss's own scale agree.

    A scale that falls below `floor` is taken for zero.
    """
    scale = loss.free_scale
    if not scale:
        solve(loss)
        scale = None if scale is None else loss.estimate_scale(design.at(newton.coef))
        if not scale:
            return newton.coef, loss
    solved: list[tuple[float, Array]] = []

    def update(scale: float) -> float:
        if len(solved) > 1:  # Huber's fit is piecewise linear in the scale, so this start is often the answer
            (first, before), (second, last) = solved[-2:]
            ahead = (scale - second) / (second - first)
            newton.coef = last + ahead * (last - before) if abs(ahead) < 2 else last
        scaled = loss.at_scale(scale)
        solved.append((scale, solve(scaled)))
        estimate = scaled.estimate_scale(design.at(newton.coef))
        return estimate if estimate >= floor else 0.0

    scale = fixed_point(update, scale, tolerance)
    return newton.coef, loss.at_scale(scale)
