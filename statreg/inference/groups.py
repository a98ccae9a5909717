"""The rows of a fit, in the groups that by= makes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statreg.data.frames import Frame
from statreg.data.levels import Tally, places_among
from statreg.data.values import Factor, as_factor
from statreg.design.matrix import Matrix, group_sums
from statreg.errors import StatregError, counted, listing, warn
from statreg.inference.predictors import input_names, levels_of
from statreg.inference.regression import Regression
from statreg.limits import check_memory
from statreg.linalg import Array


@dataclass(frozen=True, eq=False)
class Groups:
    keys: dict[str, list[Any]]  # each variable's value in each group
    codes: Array | None = None  # each row's group, where one past the last stands for none; None if all form one
    count: int = 1

    @staticmethod
    def of(fit: Regression, frame: Frame, by: str | Iterable[str] | None) -> "Groups":
        """`by` may name any columns of the data. Only combinations that occur are groups."""
        wanted = [] if by is None else [by] if isinstance(by, str) or not isinstance(by, Iterable) else list(by)
        if not wanted:
            return Groups({})
        if not all(isinstance(one, str) for one in wanted):
            raise StatregError("by= takes the names of columns. Add the groups to the data first.")
        levels, places = {}, []
        for name in dict.fromkeys(_column(fit, one) for one in wanted):
            factor = as_factor(frame[name])
            levels[name] = _ordered_levels(fit, frame, name, factor)
            places.append(places_among(factor, levels[name]))
        known = np.min(places, axis=0) >= 0
        if not known.any():
            raise StatregError(f"by= ({listing(levels)}) is missing in every row used.")
        if not known.all():
            warn(f"by= ({listing(levels)}) is missing in {counted((~known).sum(), 'row')}, left out of every group.")
        cells = np.zeros(known.sum(), int)
        for place, values in zip(places, levels.values()):
            _, firsts, cells = np.unique(cells * len(values) + place[known], return_index=True, return_inverse=True)
        width = fit.data.design.coefficient_count
        check_memory(len(firsts), width, "The groups' gradients", "Use fewer groups in by=.")
        codes, rows = np.full(len(known), len(firsts)), np.flatnonzero(known)[firsts]
        codes[known] = cells
        keys = {name: [values[k] for k in place[rows]] for (name, values), place in zip(levels.items(), places)}
        return Groups(keys, codes, len(firsts))

    def totals(self, values: Array) -> Array:
        if self.codes is None:
            return np.array([values.sum()])
        return np.bincount(self.codes, values, self.count + 1)[:-1]

    def shares(self, weights: Array) -> Array:
        """Each row's share of its group's weight."""
        totals = self.totals(weights)
        return weights / (totals[0] if self.codes is None else np.append(totals, np.inf)[self.codes])

    def sums(self, X: Matrix, weights: Array) -> Array:
        """Of each group's weighted rows."""
        return (weights @ X)[None] if self.codes is None else group_sums(X, self.codes, self.count + 1, weights)[:-1]


def _column(fit: Regression, name: str) -> str:
    source = fit.data.source
    if name not in source.names and "(" in name:
        return input_names(fit, "by=", name)[0]
    source.require_option("by", [name])
    return name


def _ordered_levels(fit: Regression, frame: Frame, name: str, factor: Factor) -> list[Any]:
    in_model = levels_of(fit, frame, name) if name in fit.layout.inputs else None
    return in_model or Tally.of(replace(factor, logical=False), factor.codes[factor.codes >= 0]).learn(name)
