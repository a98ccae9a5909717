"""Functions that learn from a whole column, such as `scale` and `bs`, and then apply to any rows.

Each takes a `Sample`. It gives a constant, or plain data that can be called on new values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from statreg.errors import StatregError
from statreg.formula import bases
from statreg.formula.cut import cut
from statreg.formula.sample import Sample
from statreg.linalg import Array


@dataclass(frozen=True)
class Scaling:
    centre: float
    spread: float

    def __call__(self, values: Array) -> Array:
        return (values - self.centre) / self.spread


def _scale(x: Sample, center: Any = True, scale: Any = True, ddof: float = 1) -> Scaling:
    centre = x.mean if center is True else float(center)
    if scale is True:
        x.require_distinct(2)
        return Scaling(centre, x.spread(centre, ddof))
    return Scaling(centre, 1.0 if scale is False else float(scale))


def _quantile(x: Sample, probs: Any = (0, 0.25, 0.5, 0.75, 1), *, na_rm: bool = True) -> Any:
    if np.min(probs) < 0 or np.max(probs) > 1:
        raise StatregError("The probabilities must lie from 0 to 1.")
    found = x.quantiles(np.ravel(probs)).tolist()
    return found if np.ndim(probs) else found[0]


LEARNERS: dict[str, Callable[..., Any]] = {
    "scale": _scale,
    "center": lambda x: _scale(x, scale=False),
    "standardize": lambda x, center=True, rescale=True, ddof=0: _scale(x, center, rescale, ddof),
    "poly": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
    "cut": cut,
    **{name: partial(bases.regression_splines, name) for name in ("cr", "cs", "cc")},
    "mean": lambda x, *, na_rm=True: x.mean,
    "sd": lambda x, *, na_rm=True: x.spread(x.mean),
    "var": lambda x, *, na_rm=True: x.spread(x.mean) ** 2,
    "sum": lambda x, *, na_rm=True: x.summary.total,
    "min": lambda x, *, na_rm=True: x.range[0],
    "max": lambda x, *, na_rm=True: x.range[1],
    "median": lambda x, *, na_rm=True: _quantile(x, 0.5),
    "quantile": _quantile,
}
