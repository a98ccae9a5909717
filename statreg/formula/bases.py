"""Polynomial and spline bases. Their knots and coefficients are learnt as R learns them, and formulaic evaluates them.

Natural splines are the exception: formulaic's span R's `ns` only where no values are tied.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS

from statreg.data.values import Columns
from statreg.design.parts import Whole
from statreg.errors import StatregError
from statreg.formula.sample import Sample, as_days, check_size
from statreg.linalg import Array


def _numbered(matrix: Array, first: int = 1) -> Columns:
    return Columns(matrix, tuple(map(str, range(first, first + matrix.shape[1]))))


def _stacked(columns: dict[Any, Array], values: Array) -> Array:
    """formulaic's columns side by side, missing where the value is."""
    return np.array(list(columns.values())).T + (0 * values)[:, None]


@dataclass(frozen=True)
class RawPolynomial:
    degree: int

    def __call__(self, values: Array) -> Columns:
        return _numbered(TRANSFORMS["poly"](values, self.degree, raw=True), 0)


@dataclass(frozen=True)
class OrthogonalPolynomial:
    """In (x - centre) / width, so that no power overflows. `alpha` and `norms` are the recurrence's coefficients."""

    centre: float
    width: float
    alpha: tuple[float, ...]
    norms: tuple[float, ...]

    def __call__(self, values: Array) -> Columns:
        state = {"alpha": dict(enumerate(self.alpha)), "norms2": dict(enumerate(self.norms))}
        basis = TRANSFORMS["poly"]((values - self.centre) / self.width, len(self.alpha) - 1, _state=state)
        return _numbered(np.asarray(basis))


def poly(x: Sample, degree: Any = 1, raw: bool = False) -> RawPolynomial | OrthogonalPolynomial:
    degree = check_size("The degree", degree, 1)
    x.reserve(degree)
    if raw:
        return RawPolynomial(degree)
    x.require_distinct(degree + 1)
    centre, width = x.mean, (x.range[1] - x.range[0]) / 4
    alpha: list[float] = []
    norms: list[float] = []

    def next_moments(values: Array) -> Array:
        """Stieltjes's recurrence, whose coefficients are sums and so can be learnt over partitions."""
        u = (values - centre) / width
        before, current = np.zeros(len(u)), np.ones(len(u))
        for k in range(len(alpha)):
            before, current = current, (u - alpha[k]) * current - (norms[k] / norms[k - 1] if k else 0) * before
        return np.array([current * current, u * current * current])

    for _ in range(degree + 1):
        square, moment = x.total(next_moments)
        norms.append(square)
        alpha.append(moment / square)
    return OrthogonalPolynomial(centre, width, tuple(alpha), tuple(norms))


def _knots(x: Sample, count: int | None, knots: Any, bounds: Any) -> tuple[float, list[float], float]:
    x.reserve(3 + ((count or 0) if knots is None else np.size(knots)))
    x.require_distinct(2)
    given = (None, None) if bounds is None else bounds
    low, high = (seen if end is None else float(as_days([end])[0]) for end, seen in zip(given, x.range))
    knots = sorted((_quantile_knots(x, count or 0, low, high) if knots is None else as_days(knots)).tolist())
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


@dataclass(frozen=True)
class BSplines:
    low: float
    knots: list[float]
    high: float
    degree: int
    intercept: bool
    extrapolation: str

    def __call__(self, values: Array) -> Columns:
        sequence = [self.low] * (self.degree + 1) + self.knots + [self.high] * (self.degree + 1)
        columns = TRANSFORMS["bs"](
            values,
            degree=self.degree,
            include_intercept=self.intercept,
            extrapolation=self.extrapolation,
            _state={"lower_bound": self.low, "upper_bound": self.high, "knots": sequence},
        )
        return _numbered(_stacked(columns, values), 0 if self.intercept else 1)


def bs(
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
) -> BSplines:
    """Takes formulaic's names for its options, and R's."""
    degree, intercept = check_size("degree", degree, 0), bool(intercept or include_intercept)
    count = None if df is None else check_size("df", df, max(degree + intercept, 1)) - degree - intercept
    bounds = (lower_bound, upper_bound) if boundary_knots is None else boundary_knots
    return BSplines(*_knots(x, count, knots, bounds), degree, intercept, extrapolation)


@dataclass(frozen=True, eq=False)
class NaturalSplines:
    """Cubic B-splines combined to have no curvature at the boundary, and continued as straight lines beyond it."""

    sequence: list[float]  # the knots, with each boundary four times
    combinations: Array

    def __call__(self, values: Array) -> Columns:
        from scipy.interpolate import BSpline

        spline, low, high = BSpline(self.sequence, self.combinations, 3), self.sequence[0], self.sequence[-1]
        inside, slopes = np.clip(values, low, high), spline([low, high], nu=1)
        return _numbered(spline(inside) + (values - inside)[:, None] * slopes[(values > high).astype(int)])


def ns(
    x: Sample, df: Any = None, knots: Any = None, intercept: bool = False, boundary_knots: Any = None
) -> NaturalSplines:
    from scipy.interpolate import BSpline

    count = None if df is None else check_size("df", df, 1 + intercept) - 1 - intercept
    low, inner, high = _knots(x, count, knots, boundary_knots)
    sequence, splines = [low] * 4 + inner + [high] * 4, np.eye(len(inner) + 4)[:, 0 if intercept else 1 :]
    bending = BSpline(sequence, splines, 3)([low, high], nu=2)
    return NaturalSplines(sequence, splines @ np.linalg.qr(bending.T, mode="complete")[0][:, 2:])


@dataclass(frozen=True, eq=False)
class RegressionSplines:
    """formulaic's `cr`, `cs` or `cc`, with the state that it learnt."""

    name: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    state: dict[str, Any]
    stand_in: float  # for missing values, which formulaic refuses

    def __call__(self, values: Array) -> Columns:
        filled = np.nan_to_num(values, nan=self.stand_in)
        columns = TRANSFORMS[self.name](filled, *self.arguments, _state=dict(self.state), **self.options)
        return Columns(_stacked(columns, values), tuple(map(str, columns)))


def regression_splines(name: str, x: Sample, /, *arguments: Any, **options: Any) -> RegressionSplines:
    if not isinstance(x.parts, Whole):
        raise StatregError(f"{name}() cannot be learnt over partitions. Use ns() or bs().")
    x.reserve(check_size("df", (arguments[0] if arguments else options.get("df")) or 1, 1))
    state: dict[str, Any] = {}
    TRANSFORMS[name](x.parts.value[0], *arguments, _state=state, **options)
    return RegressionSplines(name, arguments, options, state, x.mean)
