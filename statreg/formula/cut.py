"""R's `cut`: classes of a number or a date."""

from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from statreg.data.values import Factor, Value, plain
from statreg.errors import StatregError, listing
from statreg.formula.sample import Sample, as_days, check_size
from statreg.linalg import Array

_PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
WIDENING = 1e-3  # the share of the range by which R moves the outer edges, so that the extremes fall inside


@dataclass(frozen=True, eq=False)
class Classes:
    edges: Array
    names: list[Any]
    right: bool  # whether a class includes its upper edge
    include_lowest: bool
    ranked: bool
    numbered: bool  # whether to give the classes' numbers instead of a factor

    def __call__(self, values: Array) -> Value:
        edges, count = self.edges, len(self.names)
        codes = np.searchsorted(edges, values, "left" if self.right else "right") - 1
        if self.include_lowest and self.right:
            codes[values == edges[0]] = 0
        elif self.include_lowest:
            codes[values == edges[-1]] = count - 1
        factor = Factor(np.where(codes < count, codes, -1), self.names, ordered=True, meant=True, ranked=self.ranked)
        return factor.spread(range(1, count + 1), np.nan, float) if self.numbered else factor


def _calendar_breaks(x: Sample, unit: str) -> list[date]:
    if unit not in _PERIODS:
        raise StatregError(f"breaks= takes a count, a list, or for dates one of {listing(map(repr, _PERIODS))}.")
    first, last = (pd.Timestamp(day, unit="D").to_period(_PERIODS[unit]) for day in x.range)
    check_size("The number of periods", (last - first).n + 1, 1)
    return list(pd.period_range(first, last + 1).start_time)


def _interval_names(edges: Array, right: bool, include_lowest: bool, least_digits: int) -> list[str]:
    digits = next((k for k in range(least_digits, 17) if len({f"{edge:.{k}g}" for edge in edges}) == len(edges)), 6)
    names = [f"{'(' if right else '['}{a:.{digits}g},{b:.{digits}g}{']' if right else ')'}" for a, b in pairwise(edges)]
    if include_lowest and right:
        names[0] = "[" + names[0][1:]
    elif include_lowest:
        names[-1] = names[-1][:-1] + "]"
    return names


def cut(
    x: Sample,
    breaks: Any,
    labels: Any = None,
    right: bool | None = None,
    include_lowest: bool = False,
    dig_lab: int = 6,
    ordered_result: bool = False,
) -> Classes:
    """As in R, intervals between dates are closed on the left, and named after the day on which they start."""
    breaks = _calendar_breaks(x, breaks) if isinstance(breaks, str) else breaks
    dated = np.ndim(breaks) > 0 and isinstance(breaks[0], date | str)
    right = not dated if right is None else right
    if np.ndim(breaks):
        edges = np.sort(as_days(breaks))
    else:
        edges = np.linspace(*x.range, check_size("breaks", breaks, 2) + 1)
        edges[[0, -1]] += np.array([-WIDENING, WIDENING]) * (edges[-1] - edges[0])
    numbered = labels is False
    if labels is not None and not numbered:
        names = list(labels)
    elif dated:
        names = [str(plain(start)) for start in sorted(map(pd.Timestamp, breaks))[:-1]]
    else:
        names = _interval_names(edges, right, include_lowest, dig_lab)
    if len(set(names)) != len(edges) - 1 or not np.diff(edges).all():
        raise StatregError("It needs different breaks, and a different label for each interval.")
    return Classes(edges, names, right, include_lowest, bool(ordered_result), numbered)
