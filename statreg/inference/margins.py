"""Average marginal effects. A variable is changed in the data, so its effect passes through every term that uses it."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.data.frames import Frame
from statreg.data.values import Factor, Value, as_number, as_series, like, plain, take
from statreg.design.block import times
from statreg.design.matrix import Matrix, as_dense
from statreg.errors import StatregError, counted, listing, warn
from statreg.formula.evaluate import evaluate
from statreg.inference.differences import column_slopes
from statreg.inference.predictors import constant, levels_of, predictor_names, used_rows
from statreg.inference.regression import Regression
from statreg.inference.statistics import NO_TESTS
from statreg.inference.wald import tidy_frame
from statreg.linalg import Array
from statreg.model_frame.encoder import Encoder
from statreg.naming import find

MOST_CLASSES = 20  # of a number that enters in steps, for each to get a contrast
TRIED = 200
SEPARATED = "it compares rows that separation decides with others, where the delta method fails"


class Effect(NamedTuple):
    name: str
    estimate: float
    gradient: Array  # in the coefficients
    no_error: str = ""  # why the delta method does not apply
    remark: str = ""


class _Scenario:
    """The rows used, with any `at` values set."""

    def __init__(self, fit: Regression, data: Frame, setting: dict[str, Value]) -> None:
        block = fit.data.design.block
        self.fit, self.data, self.frame = fit, data, data.assign(setting)
        self.X, self.offset = _encode(fit.data.encoder, self.frame) if setting else (block.X, block.offset)
        self.eta = fit.coefficients.eta(self.X, self.offset)
        shares = times(block.counts, block.trials)
        self.shares = shares / shares.sum()


def _evenly(length: int, most: int) -> Array:
    return np.linspace(0, length - 1, min(length, most)).astype(int)


def _encode(encoder: Encoder, frame: Frame) -> tuple[Matrix, Array | None]:
    X, offset, kept = encoder.predictors(frame, warning=False)
    if kept is not None:
        raise StatregError("A term has no value at some of the values at which margins are taken.")
    return X, offset


class _Input:
    """One variable's effects in a scenario. Only the columns that it can move are encoded again."""

    def __init__(self, scenario: _Scenario, name: str) -> None:
        self.scenario, self.fit, self.name = scenario, scenario.fit, name
        self.observed, layout = scenario.data[name], self.fit.layout
        self.variables = {variable for variable in layout.variables if name in layout.plan.variables[variable].inputs}
        terms = [term for term in layout.terms if self.variables.intersection(layout.plan.terms[term])]
        self.columns = np.flatnonzero(np.isin(layout.term_of, terms))
        if self.fit.coefficients.separation:  # which rows it decides depends on all the columns
            self.columns = np.arange(len(layout.names))
        self.encoder = replace(self.fit.data.encoder, layout=layout.restrict(self.columns))

    def effects(self) -> list[Effect]:
        name, data = self.name, self.scenario.data
        if levels := levels_of(self.fit, data, name):
            if len(levels) == 1:
                raise StatregError("It has only one level.")
            settings = [constant(level, data, name) for level in levels]
            return self._contrasts([f"{name}[T.{level}]" for level in levels[1:]], settings)
        x = as_number(self.observed)
        extremes = np.array([np.nanargmin(x), np.nanargmax(x)])
        low, high = x[extremes]
        if low < high and not ((x > low) & (x < high)).any():
            return self._between_rows(extremes)
        if not self._only_in_factors:
            slopes = self._slopes(self.scenario.frame)
            if slopes.any() or low == high or self._slopes(data).any():  # `at` may have chosen a flat place
                return [self._average_slope(slopes)]
        return self._steps(x)

    @property
    def _only_in_factors(self) -> bool:
        in_offset = any(self.name in offset.inputs for offset in self.fit.layout.plan.offsets)
        return self.variables <= self.encoder.levels.keys() and not in_offset

    @property
    def _is_alone(self) -> bool:
        return all(self.fit.layout.plan.variables[variable].inputs == (self.name,) for variable in self.variables)

    def _steps(self, x: Array) -> list[Effect]:
        """Contrasts of the classes that the steps make. Many small steps, as from rounding, amount to a slope."""
        variables = [self.fit.layout.plan.variables[variable] for variable in self.variables]
        rows = np.unique(x, return_index=True)[1]
        rows = rows[~np.isnan(x[rows])]
        frame = self.scenario.data.take(rows)
        if not self._is_alone:  # each of some of its values is tried with the other variables of some of the rows
            rows, others = rows[_evenly(len(rows), TRIED)], _evenly(len(x), 10 * TRIED)
            frame = self.scenario.data.take(np.tile(others, len(rows)))
            frame = frame.assign({self.name: take(self.observed, np.repeat(rows, len(others)))})
        values = [evaluate(variable, frame, self.encoder.state) for variable in variables]
        patterns = np.column_stack([value.codes if isinstance(value, Factor) else as_number(value) for value in values])
        patterns = np.nan_to_num(patterns).reshape(len(rows), -1)
        classes = rows[np.sort(np.unique(patterns, axis=0, return_index=True)[1])]
        if len(classes) == 1:
            raise StatregError("None of its values gives another prediction than the rest.")
        if len(classes) <= MOST_CLASSES or (self._is_alone and self._only_in_factors):
            return self._between_rows(classes)
        if self._only_in_factors:
            return self._between_rows(rows[[0, -1]])
        return [self._average_slope(self._secants(classes))._replace(remark=f"{self.name}: a slope across its steps.")]

    def _secants(self, classes: Array) -> Array:
        """As `_slopes`, between the classes a little below and above each row's own."""
        starts, reach = as_number(self.observed)[classes], 1 + len(classes) // 50
        containing = np.searchsorted(starts, as_number(self.scenario.frame[self.name]), "right") - 1
        ends = [np.clip(containing - reach, 0, len(classes) - 2), np.clip(containing + reach, 1, len(classes) - 1)]
        (low, low_offset), (high, high_offset) = (self._with(take(self.observed, classes[end])) for end in ends)
        offset = np.zeros(len(containing)) if high_offset is None else high_offset - low_offset
        return np.column_stack([as_dense(high) - as_dense(low), offset]) / (starts[ends[1]] - starts[ends[0]])[:, None]

    def _between_rows(self, rows: Array) -> list[Effect]:
        """Contrasts between the values that the variable has in these rows, each against the first."""
        shown = [f"{v:.8g}" if isinstance(v, float) else str(plain(v)) for v in as_series(take(self.observed, rows))]
        how = "each step, named by its least value,"
        if len(self.variables) == 1 and self._only_in_factors and len(rows) > 2 and self._is_alone:
            variable, how = self.fit.layout.plan.variables[min(self.variables)], "each class"
            shown = list(map(str, as_series(evaluate(variable, self.scenario.data.take(rows), self.encoder.state))))
        names = [self.name] if len(rows) == 2 else [f"{self.name}[T.{value}]" for value in shown[1:]]
        settings = [take(self.observed, np.full(self.scenario.frame.length, row)) for row in rows]
        remark = f"{self.name}: {shown[1] if len(rows) == 2 else how} against {shown[0]}."
        return [effect._replace(remark=remark) for effect in self._contrasts(names, settings)]

    def _contrasts(self, names: list[str], settings: list[Value]) -> list[Effect]:
        present = self._moved(*self._with(self.scenario.frame[self.name]))
        (base, base_gradient, base_decided), *others = (self._average(setting, present) for setting in settings)
        return [
            Effect(name, mean - base, gradient - base_gradient, SEPARATED if decided != base_decided else "")
            for name, (mean, gradient, decided) in zip(names, others)
        ]

    def _with(self, value: Value) -> tuple[Matrix, Array | None]:
        return _encode(self.encoder, self.scenario.frame.assign({self.name: value}))

    def _moved(self, X: Matrix, offset: Array | None) -> Array:
        """The part of the linear predictor that the variable can move."""
        return X @ self.fit.coefficients.finite[self.columns] + (0 if offset is None else offset)

    def _average(self, setting: Value, present: Array) -> tuple[float, Array, int]:
        """The mean prediction, its gradient, and the number of rows that separation decides."""
        scenario, coefficients, (X, offset) = self.scenario, self.fit.coefficients, self._with(setting)
        if coefficients.separation:  # an infinite linear predictor cannot be taken apart
            eta = coefficients.eta(X, offset)
        else:
            eta = scenario.eta - present + self._moved(X, offset)
        weights = scenario.shares * self.fit.predictor.link.derivatives(eta)[0]
        gradient = weights @ scenario.X
        gradient[self.columns] = weights @ X
        return scenario.shares @ self.fit.predictor.link.inverse(eta), gradient, int(np.isinf(eta).sum())

    def _slopes(self, frame: Frame) -> Array:
        """Of the columns that the variable can move, and then of the offset, with every step held where it is."""
        x = as_number(frame[self.name])

        def moved(rows: Array | slice, move: Array) -> tuple[Array, Array]:
            unmoved = frame if isinstance(rows, slice) else frame.take(rows)
            values = like(frame[self.name], x[rows] + move)
            shifted = replace(unmoved.assign({self.name: values}), unmoved=unmoved)
            X, offset, kept = self.encoder.predictors(shifted, warning=False)
            columns = np.full((len(move), X.shape[1] + 1), np.nan, order="F")
            defined = slice(None) if kept is None else kept
            columns[defined, :-1], columns[defined, -1] = as_dense(X), 0 if offset is None else offset
            return columns, as_number(values) - x[rows]

        return column_slopes(moved, x, float(np.nanstd(as_number(self.observed))) or 1.0)

    def _average_slope(self, slopes: Array) -> Effect:
        scenario, shares, remark = self.scenario, self.scenario.shares, ""
        if (vertical := np.isinf(slopes).any(axis=1)).all():
            raise StatregError("Its slope is infinite there, as a root's is at zero.")
        if vertical.any():
            slopes[vertical], shares = 0, shares * ~vertical / shares[~vertical].sum()
            remark = (
                f"{self.name} has no finite slope in {counted(vertical.sum(), 'row')}, as for a root at zero, so the "
                "average is over the others."
            )
            warn(remark)
        change, rate = slopes[:, :-1], self._moved(slopes[:, :-1], slopes[:, -1])
        first, second = self.fit.predictor.link.derivatives(scenario.eta)
        gradient = (shares * second * rate) @ scenario.X if second.any() else np.zeros(scenario.X.shape[1])
        gradient[self.columns] += (shares * first) @ change
        return Effect(self.name, (shares * first) @ rate, gradient, remark=remark)


def margins(fit: Regression, variable: str | Iterable[str] | None, at: Mapping[str, Any] | None) -> pd.DataFrame:
    frame, names = used_rows(fit, "margins()"), predictor_names(fit)
    if variable is not None:
        names = [names[index] for index in find("variable=", variable, names)]
    if at is not None and not isinstance(at, Mapping):
        raise StatregError('at= must be a dict from variables to values, such as {"age": [30, 60]}.')
    inputs = fit.layout.inputs
    grid = {inputs[find("at=", key, inputs)[0]]: np.atleast_1d(np.array(v, object)) for key, v in (at or {}).items()}
    effects: list[Effect] = []
    indices: list[tuple[Any, ...]] = []
    for values in itertools.product(*grid.values()):
        scenario = _Scenario(fit, frame, {name: constant(value, frame, name) for name, value in zip(grid, values)})
        found = [effect for name in names for effect in _effects(scenario, name)]
        effects, indices = effects + found, indices + [tuple(map(plain, values))] * len(found)
    result = _tabulate(fit, effects)
    for name, column in zip(grid, zip(*indices)):
        if len(grid[name]) > 1:
            result[f"at_{name}" if name in result else name] = column
    return result


def _effects(scenario: _Scenario, name: str) -> list[Effect]:
    """A variable that fails gets a row of NaN, with the reason."""
    try:
        with np.errstate(all="ignore"):  # separation can make a prediction infinite
            return _Input(scenario, name).effects()
    except StatregError as error:
        cause = str(error).partition("\n")[0].removesuffix(".")
        return [Effect(name, np.nan, np.zeros(scenario.X.shape[1]), cause)]


def _tabulate(fit: Regression, effects: list[Effect]) -> pd.DataFrame:
    estimates = np.array([effect.estimate for effect in effects])
    gradients = np.array([effect.gradient for effect in effects]).reshape(len(effects), fit.data.design.width)
    finite = np.isfinite(gradients).all(axis=1)
    gradients[~finite] = 0
    undetermined = fit.predictor.non_estimable(gradients) | ~finite
    variances, df = fit.model.variances(gradients)
    estimates[undetermined], errors = np.nan, np.sqrt(variances)
    gaps: dict[tuple[str, str], list[str]] = {}
    for index, effect in enumerate(effects):
        reason = "it rests on an aliased or separated coefficient" if undetermined[index] else effect.no_error
        if not reason and np.isnan(errors[index]) and gradients[index][fit.coefficients.basis.kept].any():
            reason = fit.covariance.undefined or "a single row or cluster determines it"
        if reason:
            errors[index] = np.nan
            what = "margin" if np.isnan(estimates[index]) else "standard error"
            gaps.setdefault((what, reason), []).append(effect.name)
    reasons = [f"No {what} for {listing(dict.fromkeys(names))}: {why}." for (what, why), names in gaps.items()]
    for reason in reasons:
        warn(reason)
    if np.isnan(errors).sum() > sum(map(len, gaps.values())):
        reasons.append("An effect whose coefficients are all zero has no standard error.")
    if fit.spec.penalty:
        reasons.append(NO_TESTS)
    result = tidy_frame([effect.name for effect in effects], estimates, errors, None if fit.spec.penalty else df)
    remarks = dict.fromkeys(effect.remark for effect in effects if effect.remark)
    heading = "Average slopes, and differences from each reference level, on the response's scale."
    result.attrs["note"] = " ".join([heading, *remarks, *reasons])
    return result
