"""A column of the data as a plot takes it: its axis, and the values at which to hold it or to draw a curve."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from statreg.data.frames import Frame
from statreg.data.levels import places_among
from statreg.data.values import Value, as_factor, as_number, like, take
from statreg.describe.levels import in_axis_order
from statreg.design.block import times
from statreg.inference.fixed_effects import AverageEffect, average_effect
from statreg.inference.predictors import (
    constant,
    own_levels,
    shown_values,
)
from statreg.inference.regression import Regression
from statreg.lazy import lazy
from statreg.linalg import Array

CURVE_POINTS = 200
FEW_VALUES, SPREAD = 5, (0.1, 0.5, 0.9)  # a number with more values is represented by these quantiles
LOGARITHMS = {"log", "log2", "log10", "log1p"}


@dataclass(frozen=True, eq=False)
class Rows:
    """One fit's."""

    fit: Regression
    frame: Frame

    @property
    def shares(self) -> Array:
        block = self.fit.data.design.block
        return times(block.counts, block.trials)

    @lazy
    def average_effect(self) -> AverageEffect:
        return average_effect(self.fit, observed=True, finite_only=True)

    def at(self, values: Mapping[str, Any], length: int) -> dict[str, Value]:
        """Columns that repeat these values, for those of the variables that the fit has."""
        one_row, inputs = self.frame.take(np.zeros(1, int)), self.fit.layout.inputs
        return {
            name: take(constant(value, one_row, name), np.zeros(length, int))
            for name, value in values.items()
            if name in inputs
        }


@dataclass(frozen=True, eq=False)
class Variable:
    """One column of the data, over the rows of all the fits that have it."""

    name: str
    sources: Sequence[Rows]

    @staticmethod
    def among(name: str, fits: Sequence[Rows]) -> "Variable":
        return Variable(name, list({id(one.fit.data): one for one in fits if name in one.fit.layout.inputs}.values()))

    @lazy
    def levels(self) -> list[Any]:
        """None at all if it is a number in every fit."""
        found = (own_levels(one.fit, one.frame, self.name) or [] for one in self.sources)
        return in_axis_order(list(dict.fromkeys(level for levels in found for level in levels)))

    def places(self, rows: Rows) -> Array:
        """Each row's position along an axis."""
        if not self.levels:
            return as_number(rows.frame[self.name])
        places = places_among(as_factor(rows.frame[self.name]), self.levels)
        return np.where(places < 0, np.nan, places)

    @lazy
    def pooled(self) -> tuple[Array, Array]:
        """The places that are known, with their weights."""
        places, shares = (
            np.concatenate(each) for each in zip(*((self.places(one), one.shares) for one in self.sources))
        )
        return places[~np.isnan(places)], shares[~np.isnan(places)]

    def values(self, places: Array) -> list[Any]:
        if self.levels:
            return [self.levels[int(place)] for place in places]
        return shown_values(like(self.sources[0].frame[self.name], places))

    def quantiles(self, levels: Sequence[float]) -> Array:
        """Midway between two values where both would do, as for the median of an even number."""
        (x, weights), shares = self.pooled, np.array(levels)
        lower, upper = (
            np.quantile(v, p, weights=weights, method="inverted_cdf") for v, p in ((x, shares), (-x, 1 - shares))
        )
        return lower / 2 - upper / 2

    @property
    def typical(self) -> Any:
        """The median, or the commonest of its levels or of its two values."""
        places, weights = self.pooled
        if not self.levels and ((places > places.min()) & (places < places.max())).any():
            return self.values(self.quantiles([0.5]))[0]
        distinct, which = np.unique(places, return_inverse=True)
        return self.values(distinct[[np.bincount(which, weights).argmax()]])[0]

    @property
    def representatives(self) -> list[Any]:
        """The values at which it gets a curve of its own."""
        distinct = np.unique(self.pooled[0])
        return self.values(
            distinct if self.levels or len(distinct) <= FEW_VALUES else np.unique(self.quantiles(SPREAD))
        )

    @lazy
    def scale(self) -> str:
        column, (low, high) = self.sources[0].frame[self.name], np.quantile(self.pooled[0], [0, 1])
        if isinstance(column, np.ndarray) and column.dtype.kind == "M":
            return "date"
        if self.levels or not 0 <= low < high or not any(_is_logged(one.fit, self.name) for one in self.sources):
            return "linear"
        return "log" if low > 0 else "symlog"

    def grid(self, places: Array) -> Array:
        """That covers these places and no more, so that no curve is an extrapolation."""
        places = places[~np.isnan(places)]
        if self.levels or not len(places) or places.min() == places.max():
            return np.unique(places)
        if self.scale in ("linear", "date"):
            return np.linspace(places.min(), places.max(), CURVE_POINTS)
        return np.union1d(places.min(), np.geomspace(places[places > 0].min(), places.max(), CURVE_POINTS))


def _is_logged(fit: Regression, name: str) -> bool:
    """As in log(x) or np.log(x / 100 + 1), but not log(100 - x) or x / log(2)."""

    def is_logarithm(node: ast.AST) -> bool:
        if not (isinstance(node, ast.Call) and node.args and ast.unparse(node.func).split(".")[-1] in LOGARITHMS):
            return False
        inside = set(map(type, ast.walk(node.args[0])))
        return ast.Name in inside and ast.Sub not in inside

    variables = (fit.layout.plan.variables[k] for k in fit.layout.variables)
    return any(
        is_logarithm(node) for one in variables if one.tree and one.inputs == (name,) for node in ast.walk(one.tree)
    )
