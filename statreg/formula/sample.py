"""A column as a transform learns from it, in memory or over partitions, and checks of a transform's arguments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg import limits
from statreg.data.values import as_number
from statreg.design.block import times
from statreg.design.parts import Parts
from statreg.design.quantiles import Counted, quantiles
from statreg.errors import StatregError
from statreg.lazy import lazy
from statreg.linalg import Array


class Summary(NamedTuple):
    size: float
    total: float
    low: float
    high: float


@dataclass(eq=False)
class Sample:
    """A column's values that are not missing, with their frequencies."""

    parts: Parts[Counted]
    reserve: Callable[[int], None]  # told the width of a basis before any work is spent on it

    def total(self, function: Callable[[Array], Array]) -> Any:
        return self.parts.reduce(lambda part: times(function(part[0]), part[1]).sum(axis=-1))

    @lazy
    def summary(self) -> Summary:
        def summarise(part: Counted) -> list[Summary]:
            x, counts = part
            size = len(x) if counts is None else counts.sum()
            return [Summary(size, times(x, counts).sum(), x.min(initial=np.inf), x.max(initial=-np.inf))]

        sizes, totals, lows, highs = np.array(self.parts.reduce(summarise)).T
        if not sizes.sum():
            raise StatregError("Its input is missing in every row.")
        if not np.isfinite(highs.max() - lows.min()):
            raise StatregError("Its input has infinite values.")
        return Summary(sizes.sum(), totals.sum(), lows.min(), highs.max())

    @property
    def mean(self) -> float:
        return self.summary.total / self.summary.size

    @property
    def range(self) -> tuple[float, float]:
        return self.summary.low, self.summary.high

    def spread(self, centre: float, ddof: float = 1) -> float:
        return float(np.sqrt(self.total(lambda x: (x - centre) ** 2) / (self.summary.size - ddof)))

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


def check_size(name: str, value: Any, least: int) -> int:
    if np.ndim(value) or not least <= value <= limits.BASIS_SIZE or value != int(value):
        hint = " For several variables, write poly(x, 2) * poly(z, 2)." if np.ndim(value) else ""
        raise StatregError(f"{name} must be a whole number from {least} to {limits.BASIS_SIZE}.{hint}")
    return int(value)


def as_days(values: Any) -> Array:
    """Knots or breaks as numbers. Dates may be given as text."""
    listed = values if isinstance(values, list) else list(np.ravel(values))
    return as_number([pd.Timestamp(value) if isinstance(value, str) else value for value in listed])
