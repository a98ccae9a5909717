"""The constraint form: finding the lambda at which the coefficients' norm equals a bound."""

import numpy as np

from statreg.solvers.paths import Path, Point

REACH = 1e-7  # how far below the usual grid to look, before taking the bound not to bind
TOLERANCE = 1e-13  # on log lambda


def meet_bound(path: Path, bound: float) -> tuple[float, Point, bool]:
    """The lambda, the fit, and whether the bound binds. If it does not, the fit is the limit as lambda falls to 0."""
    from scipy.optimize import brentq

    tried: dict[float, tuple[float, Point]] = {}

    def excess(log_lam: float) -> float:
        if log_lam not in tried:
            point = path.trace(np.exp([log_lam]))[0]
            tried[log_lam] = path.penalty.size(point.coef) - bound, point
        return tried[log_lam][0]

    top, bottom = np.log(path.span())
    floor = bottom + np.log(REACH)
    while excess(top) > 0:
        top += 1 if path.penalty.l1_ratio else 5
    low = top
    while excess(low) < 0:
        if low < floor:
            return float(np.exp(low)), tried[low][1], False
        top, low = low, low - 1.5
    root = low if excess(low) == 0 else brentq(excess, low, top, xtol=TOLERANCE, maxiter=500)
    if excess(root) == 0:
        return float(np.exp(root)), tried[root][1], True
    # The quantile lasso's norm jumps at this lambda, and every fit between the two sides is optimal there.
    over, outer = tried[max(at for at, (gap, _) in tried.items() if gap > 0)]
    under, inner = tried[min(at for at, (gap, _) in tried.items() if gap < 0)]
    return float(np.exp(root)), Point(inner.coef + under / (under - over) * (outer.coef - inner.coef), inner.loss), True
