"""Average marginal effects. A variable is changed in the data, so its effect passes through every term that uses it."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.data.frames import Frame
from statreg.data.values import Factor, Value, as_number, as_series, like, plain, take
from statreg.design.matrix import Matrix, as_dense, coefficient_count
from statreg.errors import StatregError, check_choice, counted, warn
from statreg.formula.evaluate import evaluate
from statreg.inference.differences import column_slopes
from statreg.inference.estimands import Estimands, delta_method, findings_frame
from statreg.inference.fixed_effects import require_not_absorbed
from statreg.inference.groups import Groups
from statreg.inference.outcomes import Outcomes
from statreg.inference.predictors import constant, input_names, levels_of, predictor_names, settings_of, used_rows
from statreg.inference.regression import Regression
from statreg.inference.scenario import Scenario, encode
from statreg.inference.wald import exponentiated
from statreg.limits import check_memory
from statreg.linalg import Array
from statreg.losses.outcome_links import OneOutcome

MOST_CLASSES = 20  # of a number that enters in steps, for each to get a contrast
TRIED = 200
SEPARATED = "it compares rows that separation decides with others, where the delta method fails"
DECIDED = "separation decides every row of the group"
NO_RATIO = "the average predictions are zero or differ in sign"
SLOPES = "Average slopes, and differences from each reference level, on the response's scale."
RATIOS = "Ratios of average predictions, to those at each reference level. The errors and tests are on the log scale."


class Effect(NamedTuple):
    """Each array has a row for each group."""

    name: str
    estimates: Array
    gradients: Array  # in the coefficients
    obstacles: list[str]  # why the delta method does not apply, where it does not
    remark: str = ""
    outcome: Any = None  # of a categorical response


class _Average(NamedTuple):
    means: Array
    gradients: Array
    decided: Array  # the rows that separation decides


def _evenly(length: int, most: int) -> Array:
    return np.linspace(0, length - 1, min(length, most)).astype(int)


class _Input:
    """One variable's effects in a scenario. Only the columns that it can move are encoded again."""

    def __init__(self, scenario: Scenario, name: str) -> None:
        self.scenario, self.fit, self.name = scenario, scenario.fit, name
        self.observed, layout = scenario.data[name], self.fit.data.encoder.layout
        self.variables = {variable for variable in layout.variables if name in layout.plan.variables[variable].inputs}
        terms = [term for term in layout.terms if self.variables.intersection(layout.plan.terms[term])]
        self.columns = np.flatnonzero(np.isin(layout.term_of, terms))
        self.encoder = replace(self.fit.data.encoder, layout=layout.restrict(self.columns)).without_effects

    def effects(self) -> list[Effect]:
        name, data = self.name, self.scenario.data
        require_not_absorbed(self.fit, [name])
        if levels := levels_of(self.fit, data, name):
            if len(levels) == 1:
                raise StatregError("It has only one level.")
            check_memory(6 * len(levels) * self.scenario.groups.count, len(self.columns), "Its gradients", "")
            settings = (constant(level, data, name) for level in levels)
            return self._contrasts([f"{name}[T.{level}]" for level in levels[1:]], settings)
        x = as_number(self.observed)
        extremes = np.array([np.nanargmin(x), np.nanargmax(x)])
        low, high = x[extremes]
        if low < high and not ((x > low) & (x < high)).any():
            return self._between_rows(extremes)
        if not self._only_in_factors:
            slopes = self._slopes(self.scenario.frame)
            if slopes.any() or low == high or self._slopes(data).any():  # `at` may have chosen a flat place
                return self._one_unit_more() if self.scenario.as_ratios else [self._average_slope(slopes)]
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
        if self.scenario.as_ratios:
            return self._one_unit_more()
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

    def _one_unit_more(self) -> list[Effect]:
        present = self.scenario.frame[self.name]
        [effect] = self._contrasts([self.name], [present, like(present, as_number(present) + 1)])
        return [effect._replace(remark=f"{self.name}: one unit more in every row.")]

    def _contrasts(self, names: list[str], settings: Iterable[Value]) -> list[Effect]:
        present = self._moved(*self._with(self.scenario.frame[self.name]))
        base, *others = (self._average(setting, present) for setting in settings)
        return [self._compared(name, other, base) for name, other in zip(names, others)]

    def _compared(self, name: str, other: _Average, base: _Average) -> Effect:
        obstacles = np.where(other.decided != base.decided, SEPARATED, "")
        if not self.scenario.as_ratios:
            return Effect(name, other.means - base.means, other.gradients - base.gradients, obstacles.tolist())
        ratios = other.means / base.means
        has_logarithm = (ratios > 0) & (ratios < np.inf)
        gradients = other.gradients / other.means[:, None] - base.gradients / base.means[:, None]
        obstacles = np.where(has_logarithm, obstacles, NO_RATIO)
        return Effect(name, np.where(has_logarithm, np.log(ratios), np.nan), gradients, obstacles.tolist())

    def _with(self, value: Value) -> tuple[Matrix, Array | None]:
        return encode(self.encoder, self.scenario.frame.assign({self.name: value}))

    def _moved(self, X: Matrix, offset: Array | None) -> Array:
        """The part of the linear predictor that the variable can move."""
        return (X @ self.scenario.table[..., self.columns].T).T + (0 if offset is None else offset)

    def _average(self, setting: Value, present: Array) -> _Average:
        scenario, coefficients = self.scenario, self.fit.coefficients
        whole, groups = scenario.X, scenario.groups
        if coefficients.separation:  # an infinite linear predictor cannot be taken apart
            whole, offset = encode(self.fit.data.encoder, scenario.frame.assign({self.name: setting}))
            eta = coefficients.eta(whole, offset)
        else:
            X, offset = self._with(setting)
            eta = scenario.eta - present + self._moved(X, offset)
        weights, means = scenario.shares * scenario.link.gradient(eta), scenario.link.inverse(eta)
        sums = scenario.sums(whole, weights)
        if not coefficients.separation:
            sums[..., self.columns] = scenario.sums(X, weights)
        return _Average(
            groups.totals(scenario.shares * means), scenario.gradients(sums), groups.totals(scenario.are_decided(eta))
        )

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
            slopes[vertical], shares = 0, scenario.groups.shares(shares * ~vertical)
            remark = (
                f"{self.name} has no finite slope in {counted(vertical.sum(), 'row')}, as for a root at zero, so the "
                "average is over the others."
            )
            warn(remark)
        change, rate = slopes[:, :-1], self._moved(slopes[:, :-1], slopes[:, -1])
        (rise, bend), groups = scenario.link.along(scenario.eta, rate), scenario.groups
        sums = np.zeros((groups.count, coefficient_count(scenario.X)))
        if scenario.equations or bend.any():
            sums = scenario.sums(scenario.X, shares * bend)
        sums[..., self.columns] += scenario.sums(change, shares * scenario.link.gradient(scenario.eta))
        return Effect(self.name, groups.totals(shares * rise), scenario.gradients(sums), [""] * groups.count, remark)


def margins(
    fit: Regression,
    variable: str | Iterable[str] | None,
    at: Mapping[str, Any] | None,
    by: str | Iterable[str] | None,
    compare: str,
    alpha: float,
) -> pd.DataFrame:
    check_choice("compare", compare, ["difference", "ratio"])
    frame, grid, as_ratios = used_rows(fit, "margins()"), settings_of(fit, at), compare == "ratio"
    names = predictor_names(fit) if variable is None else input_names(fit, "variable=", variable, offsets=False)
    groups = Groups.of(fit, frame, by)
    effects: list[Effect] = []
    places: list[tuple[Any, ...]] = []
    for values in itertools.product(*grid.values()):
        setting = {name: constant(value, frame, name) for name, value in zip(grid, values)}
        scenario = Scenario(fit, frame, setting, groups, as_ratios)
        found = [effect for name in names for effect in _for_each_outcome(scenario, name)]
        effects, places = effects + found, places + [tuple(map(plain, values))] * len(found)
    result = _tabulate(fit, effects, groups, as_ratios, alpha)
    result.attrs |= {"at": [], "estimate": "Ratio" if as_ratios else "Estimate"}
    for name, column in zip(grid, zip(*places)):
        if len(grid[name]) > 1:
            result.attrs["at"].append(heading := f"at_{name}" if name in result else name)
            result[heading] = column * groups.count
    return result


def _for_each_outcome(scenario: Scenario, name: str) -> list[Effect]:
    if (outcomes := Outcomes.of(scenario.fit.predictor)) is None:
        return _effects(scenario, name)
    by_outcome = []
    for place, outcome in enumerate(outcomes.layout.outcomes):
        scenario.link = OneOutcome(outcomes.link, place)
        by_outcome.append([effect._replace(outcome=outcome) for effect in _effects(scenario, name)])
    return [effect for alike in zip(*by_outcome) for effect in alike]


def _effects(scenario: Scenario, name: str) -> list[Effect]:
    """A variable that fails gets a row of NaN, with the reason."""
    try:
        with np.errstate(all="ignore"):  # separation can make a prediction infinite
            effects = _Input(scenario, name).effects()
    except StatregError as error:
        cause, count = str(error).partition("\n")[0].removesuffix("."), scenario.groups.count
        return [Effect(name, np.full(count, np.nan), np.zeros((count, coefficient_count(scenario.X))), [cause] * count)]
    if np.isfinite(scenario.eta).all():
        return effects
    decided = scenario.groups.totals(np.isfinite(scenario.eta)) == 0
    return [
        effect._replace(obstacles=np.where(decided & ~effect.gradients.any(axis=1), DECIDED, effect.obstacles).tolist())
        for effect in effects
    ]


def _tabulate(fit: Regression, effects: list[Effect], groups: Groups, as_ratios: bool, alpha: float) -> pd.DataFrame:
    """The rows go by group, and then by effect."""
    names, width = [effect.name for effect in effects] * groups.count, fit.data.design.coefficient_count
    estimates = np.array([effect.estimates for effect in effects]).T.ravel()
    by_effect = np.reshape([effect.gradients for effect in effects], (len(effects), groups.count, width))
    gradients = by_effect.transpose(1, 0, 2).reshape(len(names), width)
    obstacles = [effect.obstacles[group] for group in range(groups.count) for effect in effects]
    slopes, of_effects = np.hsplit(gradients, [fit.data.design.width])
    estimands = Estimands(names, estimates, slopes, obstacles, of_effects if of_effects.any() else None)
    found = delta_method(fit, estimands, "margin")
    columns: Mapping[str, Any] = exponentiated(found.columns(alpha)) if as_ratios else found.columns(alpha)
    keys = [(name, [value for value in values for _ in effects]) for name, values in groups.keys.items()]
    remarks = dict.fromkeys(effect.remark for effect in effects)
    if fit.data.design.equations:
        columns = {"outcome": [effect.outcome for effect in effects] * groups.count, **columns}
    return findings_frame(keys, {"term": names, **columns}, [RATIOS if as_ratios else SLOPES, *remarks, *found.remarks])
