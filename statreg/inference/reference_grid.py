"""The rows of the design whose predictions are adjusted means (Searle, Speed and Milliken 1980).

Each term is averaged over its own factors alone, so the grid of all the factors' levels is never built.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.data.frames import Frame
from statreg.data.levels import places_among
from statreg.data.values import Value, as_factor, as_number, like, take
from statreg.design.block import times
from statreg.design.matrix import group_sums
from statreg.errors import StatregError, check_choice, listing
from statreg.inference.fixed_effects import AverageEffect, average_effect, require_not_absorbed
from statreg.inference.predictors import (
    column_of,
    first_rows,
    input_names,
    levels_of,
    settings_of,
    shown_values,
    used_rows,
)
from statreg.inference.regression import Regression
from statreg.limits import check_memory
from statreg.linalg import Array

ONE_GRID = 2000  # rows; up to so many, it is quicker to encode all the terms together
MOST_ROWS = 10**7


class Setting(NamedTuple):
    """The values that one variable takes in the grid."""

    values: Value
    shown: list[Any]
    codes: Array | None = None  # for a factor: each row's place among them, or -1


@dataclass(frozen=True, eq=False)
class ReferenceGrid:
    """A row for each combination of the `by` variables' values and the chosen ones', with the last varying fastest."""

    by: dict[str, list[Any]]
    chosen: dict[str, list[Any]]
    X: Array
    offset: Array
    note: str  # on what was done with the other variables
    effect: AverageEffect  # of any absorbed factors, which is in the offset

    @property
    def group_size(self) -> int:
        return math.prod(map(len, self.chosen.values()))

    @property
    def keys(self) -> list[tuple[str, list[Any]]]:
        """Each variable's value in each row."""
        named = self.by | self.chosen
        places = _combinations(list(map(len, named.values())))
        return [(name, [values[k] for k in place.tolist()]) for (name, values), place in zip(named.items(), places)]

    @staticmethod
    def of(
        fit: Regression,
        variables: str | Iterable[str],
        by: str | Iterable[str] | None,
        at: Mapping[str, Any] | None,
        weights: str,
    ) -> "ReferenceGrid":
        check_choice("weights", weights, ["equal", "observed"])
        frame, groups = used_rows(fit, "Adjusting means"), [] if by is None else input_names(fit, "by=", by)
        chosen, given = input_names(fit, "variable=", variables), settings_of(fit, at)
        if both := [name for name in chosen if name in groups]:
            raise StatregError(f"{listing(both)} cannot be both the variable and in by=.")
        focal, block = groups + chosen, fit.data.design.block
        shares = times(block.counts, block.trials)
        require_not_absorbed(fit, [*focal, *given])
        inputs = fit.data.encoder.without_effects.layout.inputs
        settings = {name: _setting(fit, frame, name, given.get(name), name in focal, shares) for name in inputs}
        X, offset = _averaged_rows(fit, frame, settings, focal, shares if weights == "observed" else None)
        by_values, chosen_values = ({name: settings[name].shown for name in names} for names in (groups, chosen))
        others = {name: setting.shown for name, setting in settings.items() if name not in focal}
        effect, factors = average_effect(fit, weights == "observed"), fit.layout.plan.absorbed_labels
        note = _note(others, factors, weights)
        return ReferenceGrid(by_values, chosen_values, X, offset + effect.value, note, effect)


def _setting(fit: Regression, frame: Frame, name: str, given: Array | None, is_focal: bool, shares: Array) -> Setting:
    column, levels = frame[name], levels_of(fit, frame, name)
    if levels is not None:
        factor = as_factor(column)
        values = take(column, first_rows(factor, levels)) if given is None else column_of(given, frame, name)
        shown = levels if given is None else shown_values(values)
        return Setting(values, shown, places_among(factor, shown))
    if given is not None:
        values = column_of(given, frame, name)
        return Setting(values, shown_values(values))
    x = as_number(column)
    known = ~np.isnan(x)
    numbers = np.array([np.average(x[known], weights=shares[known])])
    if is_focal and len(distinct := np.unique(x[known])) == 2:
        numbers = distinct
    return Setting(like(column, numbers), shown_values(like(column, numbers)))


def _combinations(sizes: list[int]) -> list[Array]:
    """Each variable's place in each combination, with the last varying fastest."""
    if math.prod(sizes) > MOST_ROWS:
        raise StatregError(f"The grid would have {math.prod(sizes):,} rows, past {MOST_ROWS:,}. Fix some with at=.")
    return list(np.unravel_index(np.arange(math.prod(sizes)), sizes)) if sizes else []


def _averaged_rows(
    fit: Regression, frame: Frame, settings: dict[str, Setting], focal: list[str], shares: Array | None
) -> tuple[Array, Array]:
    encoder = fit.data.encoder.without_effects
    layout = encoder.layout
    sizes = {name: len(setting.shown) for name, setting in settings.items()}
    count = math.prod(sizes[name] for name in focal)
    check_memory(count, len(layout.names), "The adjusted means", "Ask for fewer variables or levels.")
    X, offset = np.zeros((count, len(layout.names))), np.zeros(count)
    for over, (columns, has_offset) in _columns_by_averaging(fit, sizes, focal).items():
        names = [*focal, *over]
        places = dict(zip(names, _combinations([sizes[name] for name in names])))
        length = count * math.prod(sizes[name] for name in over)
        first = np.zeros(length, int)
        values = {name: take(setting.values, places.get(name, first)) for name, setting in settings.items()}
        part = encoder if len(columns) == X.shape[1] else replace(encoder, layout=layout.restrict(columns))
        rows, offsets, kept = part.predictors(Frame(frame.__getitem__, length, known=values), warning=False)
        if kept is not None:
            raise StatregError("A term has no value at the values at which the means are taken. Give others with at=.")
        owners = np.arange(length) // (length // count)
        weights = np.tile(_cell_weights([settings[name] for name in over], shares), count)
        X[:, columns] = group_sums(rows, owners, count, weights)
        if has_offset and offsets is not None:
            offset[:] = np.bincount(owners, weights * offsets)
    return X, offset


def _columns_by_averaging(
    fit: Regression, sizes: dict[str, int], focal: list[str]
) -> dict[tuple[str, ...], tuple[Array, bool]]:
    """For each set of variables to average over: the columns that need just those, and whether the offset does."""
    layout = fit.data.encoder.layout
    averaged = [name for name, size in sizes.items() if size > 1 and name not in focal]
    if math.prod(sizes.values()) <= ONE_GRID:
        return {tuple(averaged): (np.arange(len(layout.names)), True)}

    def among(inputs: set[str]) -> tuple[str, ...]:
        return tuple(name for name in averaged if name in inputs)

    of_offsets = among({name for offset in layout.plan.offsets for name in offset.inputs})
    terms = {of_offsets: [np.zeros(0, int)], (): [np.flatnonzero(~np.isin(layout.term_of, list(layout.terms)))]}
    for term, columns in layout.terms.items():
        inputs = {name for variable in layout.plan.terms[term] for name in layout.plan.variables[variable].inputs}
        terms.setdefault(among(inputs), []).append(columns)
    return {over: (np.sort(np.concatenate(pieces)), over == of_offsets) for over, pieces in terms.items()}


def _cell_weights(settings: list[Setting], shares: Array | None) -> Array:
    """Of the combinations of these variables' values: equal, or as the rows with these `shares` have them."""
    sizes = [len(setting.shown) for setting in settings]
    weights = np.ones(sizes)
    factors = [setting.codes for setting in settings if setting.codes is not None]
    if shares is not None and factors:
        shape = [size if setting.codes is not None else 1 for size, setting in zip(sizes, settings)]
        inside = np.min(factors, axis=0) >= 0
        if not inside.any():
            raise StatregError('weights="observed" needs some rows with the levels that at= gives.')
        observed = [size for size, setting in zip(sizes, settings) if setting.codes is not None]
        cells = np.ravel_multi_index(tuple(codes[inside] for codes in factors), observed)
        weights = weights * np.bincount(cells, shares[inside], math.prod(observed)).reshape(shape)
    return (weights / weights.sum()).ravel()


def spelt(value: Any) -> str:
    """A value at which a variable is held."""
    if isinstance(value, pd.Timestamp):
        return str(value.round("s")).removesuffix(" 00:00:00")
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
    return str(value)


def _note(others: dict[str, list[Any]], absorbed: list[str], weights: str) -> str:
    held = listing(f"{name} = {spelt(values[0])}" for name, values in others.items() if len(values) == 1)
    averaged = listing(dict.fromkeys([*(name for name, values in others.items() if len(values) > 1), *absorbed]))
    how = "with equal weights" if weights == "equal" else "as observed"
    return " ".join(filter(None, [held and f"At {held}.", averaged and f"Averaged over {averaged}, {how}."]))
