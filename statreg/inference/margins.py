"""Average marginal effects. A variable is changed in the data, so its effect passes through every term that uses it."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.design.block import times
from statreg.design.matrix import Matrix, as_dense
from statreg.errors import StatregError, listing, warn
from statreg.formula.frames import Frame
from statreg.formula.naming import find
from statreg.formula.values import Value, as_number, plain
from statreg.inference.analysis import Analysis, tidy_frame
from statreg.inference.variables import constant, levels_of, predictor_names, used_rows
from statreg.linalg import Array

_ONLY_STEPS = "a number that enters the model only in steps has no slope. Make the steps a column."


class Effect(NamedTuple):
    name: str
    estimate: float
    gradient: Array  # in the coefficients
    at_limit: bool = False  # it compares rows that separation decides with others, so the delta method fails


class _Scenario:
    """The rows used, with any `at` values set."""

    def __init__(self, fit: Analysis, data: Frame, setting: dict[str, Value]) -> None:
        self.data, frame, changed = data, data.assign(setting), bool(setting)
        self.fit, self.frame, block = fit, frame, fit.model.design.block
        self.X, self.offset = self._encode(fit.model.encoder, frame) if changed else (block.X, block.offset)
        self.eta = fit.solution.eta(self.X, self.offset)
        shares = times(times(np.ones(len(block)), block.freq), block.trials)
        self.shares = shares / shares.sum()

    def _encode(self, encoder: Any, frame: Frame) -> tuple[Matrix, Array | None]:
        X, offset, kept = encoder.predictors(frame, warning=False)
        if kept is not None:
            raise StatregError(
                "A term has no value at, or right beside, some of the values at which margins are taken."
            )
        return X, offset

    def effects(self, name: str, levels: list[Any] | None) -> Iterator[Effect]:
        layout = self.fit.model.layout
        atoms = {atom for atom in layout.atoms if name in layout.plan.atoms[atom].variables}
        own = np.isin(layout.term_of, [term for term in layout.terms if atoms.intersection(layout.plan.terms[term])])
        self.columns = np.flatnonzero(own | bool(self.fit.solution.separation))
        self.encoder = replace(self.fit.model.encoder, layout=layout.restrict(self.columns))
        if levels is None and atoms <= self.fit.model.encoder.levels.keys():
            raise StatregError(f"No margin for {name}: {_ONLY_STEPS}")
        if levels is None:
            yield Effect(name, *self._slope(name))
            return
        present = self._moved(*self._with(name, self.frame[name]))
        first, *others = (self._average(name, level, present) for level in levels)
        for level, (mean, gradient, decided) in zip(levels[1:], others):
            yield Effect(f"{name}[T.{level}]", mean - first[0], gradient - first[1], decided != first[2])

    def _with(self, name: str, value: Value) -> tuple[Matrix, Array | None]:
        return self._encode(self.encoder, self.frame.assign({name: value}))

    def _columns(self, name: str, value: Value) -> Array:
        """Those that the variable can move, and then the offset."""
        X, offset = self._with(name, value)
        return np.vstack([as_dense(X).T, np.zeros(X.shape[0]) if offset is None else offset]).T

    def _moved(self, X: Matrix, offset: Array | None) -> Array:
        """The part of the linear predictor that the variable can move."""
        return X @ self.fit.solution.coef[self.columns] + (0 if offset is None else offset)

    def _average(self, name: str, level: Any, present: Array) -> tuple[float, Array, int]:
        X, offset = self._with(name, constant(level, self.frame, name))
        solution = self.fit.solution
        eta = solution.eta(X, offset) if solution.separation else self.eta - present + self._moved(X, offset)
        weights = self.shares * self.fit.loss.mean_derivatives(eta)[0]
        gradient = weights @ self.X
        gradient[self.columns] = weights @ X
        return self.shares @ self.fit.loss.mean(eta), gradient, int(np.isinf(eta).sum())

    def _slope(self, name: str) -> tuple[float, Array]:
        """By central differences of the columns, which are exact for linear and quadratic terms."""
        x, spread = as_number(self.frame[name]), float(np.nanstd(as_number(self.data[name]))) or 1.0
        # Near zero the step shrinks, so that a logarithm or a root stays defined and accurate.
        least = 0 if np.nanmin(x) > 0 else max(min(spread, 1), 1e-6 * spread)
        step = 1e-5 * np.clip(np.abs(x), least, spread)
        upper, lower = x + step, x - step
        above, here, below = (self._columns(name, values) for values in (upper, x, lower))
        rise, fall = above - here, here - below
        # A row that sits on a step, as of I(x > 2), takes the slope from the side that does not cross it.
        jumps = np.abs(rise - fall) > 0.5 * np.abs(rise + fall)
        change = np.where(jumps, 2 * np.where(np.abs(rise) < np.abs(fall), rise, fall), rise + fall)
        change /= np.where(np.isnan(x), 1, upper - lower)[:, None]
        change, rate = change[:, :-1], self._moved(change[:, :-1], change[:, -1])
        first, second = self.fit.loss.mean_derivatives(self.eta)
        gradient = (self.shares * second * rate) @ self.X if second.any() else np.zeros(self.X.shape[1])
        gradient[self.columns] += (self.shares * first) @ change
        return (self.shares * first) @ rate, gradient


def margins(fit: Analysis, variable: str | Iterable[str] | None, at: Mapping[str, Any] | None) -> pd.DataFrame:
    frame, known = used_rows(fit, "margins()"), predictor_names(fit)
    if variable is None:
        smooth = [atom for atom in fit.model.layout.atoms if atom not in fit.model.encoder.levels]
        sloped = {name for atom in smooth for name in fit.model.layout.plan.atoms[atom].variables}
        names = [name for name in known if name in sloped or levels_of(fit, frame, name)]
        if stepped := [name for name in known if name not in names]:
            warn(f"No margin for {listing(stepped)}: {_ONLY_STEPS}")
    else:
        names = [known[place] for place in find("variable=", variable, known)]
    if at is not None and not isinstance(at, Mapping):
        raise StatregError('at= must be a dict from variables to values, such as {"age": [30, 60]}.')
    variables = fit.model.layout.variables
    grid = {
        variables[find("at=", key, variables)[0]]: np.atleast_1d(np.array(v, object)) for key, v in (at or {}).items()
    }
    levels = {name: levels_of(fit, frame, name) for name in names}
    effects: list[Effect] = []
    places: list[tuple[Any, ...]] = []
    for values in itertools.product(*grid.values()):
        setting = {name: constant(value, frame, name) for name, value in zip(grid, values)}
        scenario = _Scenario(fit, frame, setting)
        with np.errstate(invalid="ignore"):  # separation can make a prediction infinite
            found = [effect for name in names for effect in scenario.effects(name, levels[name])]
        effects, places = effects + found, places + [tuple(map(plain, values))] * len(found)
    gradients = np.array([effect.gradient for effect in effects]).reshape(len(effects), fit.model.design.width)
    finite = np.isfinite(gradients).all(axis=1)
    gradients[~finite] = 0
    unknown = np.where(fit.unseen(gradients) | ~finite, np.nan, 0)
    if lost := [effect.name for effect, missing in zip(effects, np.isnan(unknown)) if missing]:
        warn(f"The margins of {listing(dict.fromkeys(lost))} rest on an aliased or separated coefficient, so are NaN.")
    estimates = np.array([effect.estimate for effect in effects]) + unknown
    errors = np.where([effect.at_limit for effect in effects], np.nan, fit.errors_of(gradients) + unknown)
    result = tidy_frame([effect.name for effect in effects], estimates, errors, fit.reference_df)
    for name, column in zip(grid, zip(*places)):
        if len(grid[name]) > 1:
            result[f"at_{name}" if name in result else name] = column
    result.attrs["note"] = "Average slopes, and differences from each reference level, on the response's scale."
    return result
