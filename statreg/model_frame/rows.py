"""The model frame of one part: every variable evaluated, and the rows that are complete."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from statreg.data.frames import Frame
from statreg.data.values import LONG, Columns, Factor, Value, as_factor, as_number, missing_rows, zone_of
from statreg.design.block import cell_codes, times
from statreg.errors import StatregError, counted
from statreg.formula.evaluate import evaluate
from statreg.formula.expression import Expression
from statreg.formula.interpreter import TransformState
from statreg.formula.sample import check_basis_memory
from statreg.formula.terms import Plan
from statreg.linalg import Array
from statreg.losses import Support
from statreg.model_frame.absorbed import cells_of

CLUSTERS = ("cluster", "second cluster")
WEIGHTS = ("freq", "weights", "sampling_weights")
STRATA = "strata"
GROUPINGS = (*CLUSTERS, STRATA)  # each may be the cells of several columns: the options "strata:1", "strata:2", ...
ZERO_WEIGHT, NO_TRIALS = "zero weight", "no trials"


@dataclass(eq=False)
class Rows:
    """Values for all the part's rows. `kept` lists those that are used, or is None if all are."""

    frame: Frame
    variables: dict[int, Value] = field(default_factory=dict)
    absorbed: list[Factor] = field(default_factory=list)
    response: Value | None = None
    offset: Array | None = None
    options: dict[str, Value] = field(default_factory=dict)
    kept: Array | None = None
    dropped: dict[str, int] = field(default_factory=dict)  # rows missing, by variable
    invalid: dict[str, int] = field(default_factory=dict)  # rows where an expression of present values has none
    _lost: Array | None = None
    _infinite: list[tuple[Expression, Array]] = field(default_factory=list)

    @property
    def count(self) -> int:
        return self.frame.length if self.kept is None else len(self.kept)

    def used(self, values: Array) -> Array:
        return values if self.kept is None else values[self.kept]

    def admit(self, expression: Expression, value: Value) -> Value:
        """Note the rows that `value` lacks, and give it back with dates as numbers."""
        if isinstance(value, np.ndarray):
            value = as_number(value) if value.dtype.kind in "mM" else value
            if value.dtype.kind != "f" or math.isfinite(value.dot(value)):
                return value
        elif isinstance(value, Factor) and value.codes.min(initial=0) >= 0:
            return value
        if not isinstance(value, Factor):
            infinite = np.isinf(value.matrix if isinstance(value, Columns) else value[:, None]).sum(axis=1) > 0
            self._infinite.append((expression, infinite))
        missing = unexplained = missing_rows(value)
        if not missing.any():
            return value
        for name in expression.inputs:
            source = self.frame[name]
            absent = missing & missing_rows(source)
            self.dropped[name] = max(self.dropped.get(name, 0), int(absent.sum()))
            unexplained = unexplained & ~absent
            if isinstance(source, np.ndarray) and source.dtype.kind == "f":
                self._infinite.append((expression, unexplained & np.isinf(source)))
                missing = missing & ~(unexplained & np.isinf(source))
        self.invalid[expression.label] = int(unexplained.sum())
        self.lose(missing)
        return value

    def lose(self, rows: Array) -> None:
        self._lost = rows if self._lost is None else self._lost | rows

    def close(self, strict: bool = True) -> "Rows":
        """Infinite values are an error, or without `strict` count as missing."""
        if not strict:
            for expression, infinite in self._infinite:
                self.invalid[expression.label] = self.invalid.get(expression.label, 0) + int(infinite.sum())
                if infinite.any():
                    self.lose(infinite)
        if self._lost is not None:
            self.kept = np.flatnonzero(~self._lost)
        for expression, infinite in self._infinite:
            if count := int(self.used(infinite).sum()):
                hint = ", as the log of zero or a division by zero is" if expression.tree else ""
                raise expression.error(
                    f"{expression.label} is infinite in {counted(count, 'row')}{hint}. Drop or recode those rows."
                )
        return self


def _numbers_as_floats(value: Value) -> Value:
    return as_number(value) if type(value) is Factor and value.numbers and not value.meant else value


def read_predictors(
    plan: Plan, variables: list[int] | range, frame: Frame, state: TransformState, fitting: bool
) -> Rows:
    """The right side alone. The caller closes the result."""
    check_basis_memory(frame.length, state.basis_columns)
    rows = Rows(frame)
    for index in variables:
        variable = plan.variables[index]
        rows.variables[index] = rows.admit(variable, _numbers_as_floats(evaluate(variable, frame, state, fitting)))
    for term in plan.offsets:
        offset = as_number(rows.admit(term, evaluate(term, frame, state, fitting)))
        if offset.ndim > 1:
            raise term.error("An offset must be one column.")
        rows.offset = offset if rows.offset is None else rows.offset + offset
    for factor in plan.absorbed:
        values = [evaluate(variable, frame, state, fitting) for variable in factor]
        for variable, value in zip(factor, values):
            rows.admit(variable, value)
        rows.absorbed.append(cells_of(values))
    return rows


def read_rows(
    plan: Plan,
    frame: Frame,
    state: TransformState,
    options: dict[str, str],
    support: Support,
    variables: list[int] | None = None,
    fitting: bool = True,
) -> Rows:
    """`options` gives the column for each row-wise option. By default all the `variables` are read."""
    with np.errstate(all="ignore"):
        rows = read_predictors(
            plan, range(len(plan.variables)) if variables is None else variables, frame, state, fitting
        )
        response = rows.admit(plan.response, evaluate(plan.response, frame, state, fitting))
        rows.response = response
        if isinstance(response, np.ndarray) and (support is Support.BINARY or support.is_categorical):
            rows.response = _two_levels(response) if support is Support.BINARY else as_factor(response)
        for option, name in options.items():
            rows.options[option] = rows.admit(Expression(name, (name,)), frame[name])
    if support.has_trials and isinstance(response, Columns) and (empty := (response.matrix == 0).all(axis=1)).any():
        rows.dropped[NO_TRIALS] = int(empty.sum())
        rows.lose(empty)
    counts = row_counts(frame, options)
    if counts is not None and (counts == 0).any():
        rows.dropped[ZERO_WEIGHT] = int((counts == 0).sum())
        rows.lose(counts == 0)
    return rows.close()


def _two_levels(y: Array) -> Factor:
    ones = y == 1
    if np.count_nonzero(y) == np.count_nonzero(ones):
        return Factor(ones.view(np.int8), [0, 1], ordered=True, meant=True)
    return as_factor(y)


def row_counts(frame: Frame, options: dict[str, str]) -> Array | None:
    """How often each row counts: its frequency, or zero if its weight is zero."""
    counts = None
    for option in WEIGHTS:
        if option in options:
            values = as_number(frame[options[option]])
            if (values < 0).any():
                raise StatregError(f"{option}= ({options[option]}) has negative values, such as {np.nanmin(values):g}.")
            if option == "freq" and (values[np.isfinite(values)] % 1).any():
                raise StatregError(
                    f"freq= ({options[option]}) must hold whole numbers. For others, use sampling_weights=."
                )
            if option == "freq":
                counts = values
            elif (values == 0).any():
                counts = times(1.0 * (values != 0), counts)
    return counts


def group_codes(rows: Rows, names: dict[str, str], grouping: str, chosen: Array | None) -> Array | None:
    """For the `chosen` rows, a code for their group in one of the `GROUPINGS`. None if it was not given."""
    options = [option for option in rows.options if option.partition(":")[0] == grouping]
    codes = [_label_codes(rows.options[option], names[option]) for option in options]
    return functools.reduce(cell_codes, codes)[slice(None) if chosen is None else chosen] if codes else None


def _label_codes(value: Value, name: str) -> Array:
    """A number for each label that is the same in every partition."""
    if isinstance(value, Factor) and value.numbers:
        wrapped = [(level if abs(level) < 2**64 else hash(level)) % 2**64 for level in value.levels]
        return value.spread(wrapped, 0, np.uint64)
    if isinstance(value, Factor):
        return pd.util.hash_array(np.array([*map(str, value.levels), ""], object), categorize=False)[value.codes]
    assert isinstance(value, np.ndarray)
    if value.dtype.kind in "iumM":  # identifiers may be too long for a float
        return value.astype(np.uint64)
    values = as_number(value) + 0.0
    if (np.abs(values) >= LONG).any():
        raise StatregError(
            f"{name} holds identifiers that are too long for its floats, so different ones may have merged. Read the "
            "column as text, or with dtype='Int64'."
        )
    whole = values % 1 == 0
    return np.where(whole, np.where(whole, values, 0).astype(np.int64), values.view(np.int64)).view(np.uint64)


def time_kind(value: Value) -> str | None:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "mM":
        return None
    if value.dtype.kind == "m":
        return "durations"
    return "dates" if zone_of(value) is None else "dates with a time zone"


def numeric_option(rows: Rows, option: str) -> Array | None:
    return np.array(rows.used(as_number(rows.options[option]))) if option in rows.options else None
