"""Functions that learn from a whole column, such as `scale` and `bs`, and then apply to any rows.

Each takes a `Sample` and gives either a constant or a function of new values.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from statreg import limits
from statreg.design.block import times
from statreg.design.parts import Parts, Whole
from statreg.design.quantiles import Counted, quantiles
from statreg.errors import StatregError, listing
from statreg.formula.values import Columns, Labels, as_number, plain
from statreg.lazy import lazy
from statreg.linalg import Array

Transform = Callable[[Array], Any]
_PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}


@dataclass(eq=False)
class Sample:
    """A column's values that are not missing, with their frequencies."""

    parts: Parts[Counted]
    reserve: Callable[[int], None]  # told the width of a basis before any work is spent on it

    def total(self, function: Callable[[Array], Array]) -> Any:
        return self.parts.reduce(lambda part: times(function(part[0]), part[1]).sum(axis=-1))

    @lazy
    def summary(self) -> tuple[float, float, float, float]:
        """The count, sum, minimum and maximum."""

        def summarise(part: Counted) -> Array:
            x, counts = part
            return np.array(
                [
                    [
                        times(np.ones(len(x)), counts).sum(),
                        times(x, counts).sum(),
                        x.min(initial=np.inf),
                        x.max(initial=-np.inf),
                    ]
                ]
            )

        rows = self.parts.reduce(summarise, np.vstack)
        count, total, low, high = rows[:, 0].sum(), rows[:, 1].sum(), rows[:, 2].min(), rows[:, 3].max()
        if not count or not np.isfinite(high - low):
            raise StatregError("Its input has infinite values." if count else "Its input is missing in every row.")
        return count, total, low, high

    @property
    def mean(self) -> float:
        return self.summary[1] / self.summary[0]

    @property
    def range(self) -> tuple[float, float]:
        return self.summary[2:]

    def spread(self, centre: float, ddof: float = 1) -> float:
        return float(np.sqrt(self.total(lambda x: (x - centre) ** 2) / (self.summary[0] - ddof)))

    def quantiles(self, probabilities: Any) -> Array:
        self.require_distinct(1)
        return quantiles(self.parts, probabilities) if len(probabilities) else np.zeros(0)

    def within(self, low: float, high: float) -> "Sample":
        def inside(part: Counted) -> Counted:
            chosen = (part[0] >= low) & (part[0] <= high)
            return part[0][chosen], None if part[1] is None else part[1][chosen]

        return self if low <= self.range[0] and high >= self.range[1] else replace(self, parts=self.parts.map(inside))

    def require_distinct(self, count: int) -> None:
        def few(values: Array) -> Array:
            first = np.unique(values[: 4 * count])
            return (first if len(first) >= count else np.unique(values))[:count]

        found = len(self.parts.reduce(lambda part: few(part[0]), lambda pieces: few(np.concatenate(pieces))))
        if found < count:
            raise StatregError(f"It needs at least {count} different values, and its input has {found}.")


def check_basis_memory(rows: int, columns: int) -> None:
    limits.check_memory(rows, 3 * columns, "The bases, with their working copies,", "Lower the degree or df.")


def _formulaic(name: str) -> Any:
    """Looked up at each call, since formulaic's transforms cannot be pickled with a fit."""
    return TRANSFORMS[name]


def _size(name: str, value: Any, least: int) -> int:
    if np.ndim(value) or not least <= value <= limits.BASIS_SIZE or value != int(value):
        hint = " For several variables, write poly(x, 2) * poly(z, 2)." if np.ndim(value) else ""
        raise StatregError(f"{name} must be a whole number from {least} to {limits.BASIS_SIZE}.{hint}")
    return int(value)


def _numbered(matrix: Array, first: int = 1) -> Columns:
    return Columns(matrix, tuple(map(str, range(first, first + matrix.shape[1]))))


def _scale(x: Sample, center: Any = True, scale: Any = True, ddof: float = 1) -> Transform:
    middle = x.mean if center is True else float(center)
    if scale is True:
        x.require_distinct(2)
    spread = x.spread(middle, ddof) if scale is True else 1.0 if scale is False else float(scale)
    return lambda values: (values - middle) / spread


def _poly(x: Sample, degree: Any = 1, raw: bool = False) -> Transform:
    degree = _size("The degree", degree, 1)
    x.reserve(degree)
    if raw:
        return lambda values: _numbered(_formulaic("poly")(values, degree, raw=True), 0)
    x.require_distinct(degree + 1)
    middle, width = x.mean, (x.range[1] - x.range[0]) / 4
    alpha: dict[int, float] = {}
    norms: dict[int, float] = {}

    def next_moments(values: Array) -> Array:
        """Stieltjes's recurrence, whose coefficients are sums and so can be learnt over partitions."""
        u = (values - middle) / width
        before, current = np.zeros(len(u)), np.ones(len(u))
        for k in range(len(alpha)):
            before, current = current, (u - alpha[k]) * current - (norms[k] / norms[k - 1] if k else 0) * before
        return np.array([current * current, u * current * current])

    for k in range(degree + 1):
        square, moment = x.total(next_moments)
        norms[k], alpha[k] = square, moment / square

    def basis(values: Array) -> Columns:
        state = {"alpha": alpha, "norms2": norms}
        return _numbered(np.asarray(_formulaic("poly")((values - middle) / width, degree, _state=state)))

    return basis


def _days(values: Any) -> Array:
    """Knots or breaks as numbers. Dates may be given as text."""
    listed = values if isinstance(values, list) else list(np.ravel(values))
    return as_number([pd.Timestamp(value) if isinstance(value, str) else value for value in listed])


def _knots(x: Sample, count: int | None, knots: Any, bounds: Any) -> tuple[float, list[float], float]:
    x.reserve(3 + ((count or 0) if knots is None else np.size(knots)))
    x.require_distinct(2)
    given = (None, None) if bounds is None else bounds
    low, high = (seen if end is None else float(_days([end])[0]) for end, seen in zip(given, x.range))
    knots = sorted((_quantile_knots(x, count or 0, low, high) if knots is None else _days(knots)).tolist())
    if not low < high or (knots and not low <= knots[0] <= knots[-1] <= high):
        raise StatregError(f"The knots must lie inside the boundary, {low:g} to {high:g}.")
    return low, knots, high


def _quantile_knots(x: Sample, count: int, low: float, high: float) -> Array:
    """As in R, a knot that ties put on the boundary moves an eighth of the way to the nearest other knot.

    If all are there, which R refuses, the quantiles are those of the values strictly inside.
    """
    shares = np.linspace(0, 1, count + 2)[1:-1]
    knots = x.within(low, high).quantiles(shares)
    inner = knots[(knots > low) & (knots < high)]
    if len(inner) == count:
        return knots
    if len(inner):
        return np.clip(knots, low + (inner[0] - low) / 8, high - (high - inner[-1]) / 8)
    x.within(low, high).require_distinct(3)
    return x.within(np.nextafter(low, high), np.nextafter(high, low)).quantiles(shares)


def _bs(
    x: Sample,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "extend",
    intercept: bool = False,
    boundary_knots: Any = None,
) -> Transform:
    degree, intercept = _size("degree", degree, 0), bool(intercept or include_intercept)
    count = None if df is None else _size("df", df, max(degree + intercept, 1)) - degree - intercept
    low, inner, high = _knots(x, count, knots, (lower_bound, upper_bound) if boundary_knots is None else boundary_knots)
    state = {"lower_bound": low, "upper_bound": high, "knots": [low] * (degree + 1) + inner + [high] * (degree + 1)}

    def basis(values: Array) -> Columns:
        spline = _formulaic("bs")
        columns = spline(
            values, degree=degree, include_intercept=intercept, extrapolation=extrapolation, _state=dict(state)
        )
        return _numbered(np.array(list(columns.values())).T + (0 * values)[:, None], 1 - intercept)

    return basis


def _ns(x: Sample, df: Any = None, knots: Any = None, intercept: bool = False, boundary_knots: Any = None) -> Transform:
    """Cubic B-splines combined to have no curvature at the boundary, and continued as straight lines beyond it."""
    from scipy.interpolate import BSpline

    count = None if df is None else _size("df", df, 1 + intercept) - 1 - intercept
    low, inner, high = _knots(x, count, knots, boundary_knots)
    sequence, splines = [low] * 4 + inner + [high] * 4, np.eye(len(inner) + 4)[:, 0 if intercept else 1 :]
    bending = BSpline(sequence, splines, 3)([low, high], nu=2)
    natural = BSpline(sequence, splines @ np.linalg.qr(bending.T, mode="complete")[0][:, 2:], 3)

    def basis(values: Array) -> Columns:
        inside = np.clip(values, low, high)
        slopes = natural([low, high], nu=1)
        return _numbered(natural(inside) + (values - inside)[:, None] * slopes[(values > high).astype(int)])

    return basis


def _calendar_breaks(x: Sample, unit: str) -> list[date]:
    if unit not in _PERIODS:
        raise StatregError(f"breaks= takes a count, a list, or for dates one of {listing(map(repr, _PERIODS))}.")
    first, last = (pd.Timestamp(day, unit="D").to_period(_PERIODS[unit]) for day in x.range)
    _size("The number of periods", (last - first).n + 1, 1)
    return list(pd.period_range(first, last + 1).start_time)


def _interval_names(edges: Array, right: bool, include_lowest: bool, least_digits: int) -> list[str]:
    digits = next((k for k in range(least_digits, 17) if len({f"{edge:.{k}g}" for edge in edges}) == len(edges)), 6)
    names = [f"{'(' if right else '['}{a:.{digits}g},{b:.{digits}g}{']' if right else ')'}" for a, b in pairwise(edges)]
    if include_lowest and right:
        names[0] = "[" + names[0][1:]
    elif include_lowest:
        names[-1] = names[-1][:-1] + "]"
    return names


def _cut(
    x: Sample,
    breaks: Any,
    labels: Any = None,
    right: bool | None = None,
    include_lowest: bool = False,
    dig_lab: int = 6,
    ordered_result: bool = False,
) -> Transform:
    """As in R, intervals between dates are closed on the left, and named after the day on which they start."""
    breaks = _calendar_breaks(x, breaks) if isinstance(breaks, str) else breaks
    dated = np.ndim(breaks) > 0 and isinstance(breaks[0], date | str)
    right = not dated if right is None else right
    if np.ndim(breaks):
        edges = np.sort(_days(breaks))
    else:
        edges = np.linspace(*x.range, _size("breaks", breaks, 2) + 1)
        edges[[0, -1]] += np.array([-1e-3, 1e-3]) * (edges[-1] - edges[0])
    numbered = labels is False
    if labels is not None and not numbered:
        names = list(labels)
    elif dated:
        names = [str(plain(start)) for start in sorted(map(pd.Timestamp, breaks))[:-1]]
    else:
        names = _interval_names(edges, right, include_lowest, dig_lab)
    if len(set(names)) != len(edges) - 1 or not np.diff(edges).all():
        raise StatregError("It needs different breaks, and a different label for each interval.")

    def classes(values: Array) -> Any:
        codes = np.searchsorted(edges, values, "left" if right else "right") - 1
        if include_lowest:
            codes[values == edges[0 if right else -1]] = 0 if right else len(names) - 1
        factor = Labels(np.where(codes < len(names), codes, -1), names, True, True, ranked=bool(ordered_result))
        return factor.spread(range(1, len(names) + 1), np.nan, float) if numbered else factor

    return classes


def _regression_spline(name: str) -> Callable[..., Transform]:
    def learn(x: Sample, *args: Any, **options: Any) -> Transform:
        if not isinstance(x.parts, Whole):
            raise StatregError(f"{name}() cannot be learnt over partitions. Use ns() or bs().")
        x.reserve(_size("df", (args[0] if args else options.get("df")) or 1, 1))
        state: dict[str, Any] = {}
        _formulaic(name)(x.parts.value[0], *args, _state=state, **options)

        def basis(values: Array) -> Columns:
            columns = _formulaic(name)(np.nan_to_num(values, nan=x_mean), *args, _state=dict(state), **options)
            return Columns(np.array(list(columns.values())).T + (0 * values)[:, None], tuple(map(str, columns)))

        x_mean = x.mean
        return basis

    return learn


def _quantile(x: Sample, probs: Any = (0, 0.25, 0.5, 0.75, 1), *, na_rm: bool = True) -> Any:
    if np.min(probs) < 0 or np.max(probs) > 1:
        raise StatregError("The probabilities must lie from 0 to 1.")
    found = x.quantiles(np.ravel(probs)).tolist()
    return found if np.ndim(probs) else found[0]


LEARNERS: dict[str, Callable[..., Any]] = {
    "scale": _scale,
    "center": lambda x: _scale(x, scale=False),
    "standardize": lambda x, center=True, rescale=True, ddof=0: _scale(x, center, rescale, ddof),
    "poly": _poly,
    "bs": _bs,
    "ns": _ns,
    "cut": _cut,
    **{name: _regression_spline(name) for name in ("cr", "cs", "cc")},
    "mean": lambda x, *, na_rm=True: x.mean,
    "sd": lambda x, *, na_rm=True: x.spread(x.mean),
    "var": lambda x, *, na_rm=True: x.spread(x.mean) ** 2,
    "sum": lambda x, *, na_rm=True: x.summary[1],
    "min": lambda x, *, na_rm=True: x.range[0],
    "max": lambda x, *, na_rm=True: x.range[1],
    "median": lambda x, *, na_rm=True: _quantile(x, 0.5),
    "quantile": _quantile,
}
