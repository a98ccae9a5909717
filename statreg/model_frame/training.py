"""Preparing the training data: learn from all the rows, then encode them."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelMatrix

from statreg import limits
from statreg.data.frames import Source
from statreg.data.hints import explain_absence
from statreg.data.values import Value
from statreg.design import Design, Whole
from statreg.errors import StatregError, counted, listing
from statreg.formula.evaluate import learn
from statreg.formula.expression import UnknownNameError, called_name
from statreg.formula.functions import lag
from statreg.formula.interpreter import TransformState
from statreg.formula.layout import Layout
from statreg.formula.materializer import Categorical, Kind, Multicolumn
from statreg.formula.model_spec import lay_out
from statreg.formula.scope import capture
from statreg.formula.terms import Plan, parse_formula
from statreg.formula.tokens import point_at, split_sides, substitute_dots, tokenise
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses import Support
from statreg.model_frame.encoder import Encoder
from statreg.model_frame.response import learn_response
from statreg.model_frame.rows import GROUPINGS, NO_TRIALS, ZERO_WEIGHT, read_predictors, read_rows, row_counts
from statreg.model_frame.sampling import Sample
from statreg.model_frame.snapshot import Snapshot
from statreg.model_frame.survey import Survey, add_counts, merge_surveys, survey_rows
from statreg.solvers.least_squares import spans_constant

_NOT_MISSING = (ZERO_WEIGHT, NO_TRIALS)
MOST_COLUMNS_SEARCHED = 3000  # for a constant among them


@dataclass(frozen=True)
class RowOptions:
    """`columns` maps the three kinds of weight, "folds" and the `GROUPINGS` to a column's name or to values."""

    columns: Mapping[str, Any]
    response: Support = Support.REAL
    event: Any = None
    raise_on_missing: bool = False
    in_order: bool = False  # whether the result depends on the rows' order
    weights_scale_residuals: bool = False
    counts_units: bool = False  # whether the errors need the number of units that were sampled


@dataclass(frozen=True)
class Context:
    """What a formula is read with beside the data: `env=`, and what `update` carries over from an earlier fit."""

    captured: Mapping[str, Any] = field(default_factory=dict)  # these come before the caller's own names
    dot: tuple[str, ...] | None = None  # the columns that a dot stands for
    left_out: frozenset[str] | None = None  # the terms and coefficients that a selection removed
    env: Mapping[str, Any] | None = None  # in place of the caller's own names
    reserved: frozenset[str] = frozenset()  # columns that a dot leaves out, as those that define a group

    def with_env(self, env: object) -> "Context":
        """A new `env` replaces the old one, and those captured values that it names."""
        if env is None:
            return replace(self, env=None)
        if not isinstance(env, Mapping):
            raise StatregError(f"env= must be a dict from names to functions or constants, not a {type(env).__name__}.")
        kept = {
            name: value
            for name, value in self.captured.items()
            if name not in env and name.partition(".")[0] not in env
        }
        return replace(self, captured=kept, env=dict(env))


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The rows that a model is fitted to: their design, their source, and what was dropped."""

    encoder: Encoder
    design: Design
    source: Source
    kept: Array | None  # in memory, the indices of the rows used, or None if all are
    length: int
    dropped: dict[str, int]
    warnings: tuple[str, ...]
    left_out: frozenset[str] | None = None  # as in `Context`, for the refit of a selection
    env: Mapping[str, Any] | None = None

    @property
    def formula(self) -> str:
        """As typed, or for a refit with just the terms selected."""
        return self.layout.plan.formula if self.left_out is None else self.layout.plan.written_with(self.layout.terms)

    @property
    def layout(self) -> Layout:
        return self.encoder.coefficient_layout

    @property
    def is_sampled(self) -> bool:
        """Whether the rows have sampling weights."""
        return "sampling_weights" in self.encoder.options

    @property
    def index(self) -> pd.Index:
        return self.source.index if self.kept is None else self.source.index[self.kept]

    @lazy
    def has_constant(self) -> bool:
        """An intercept, absorbed effects, or columns that add up to one, as all of a factor's levels do."""
        if self.design.intercept or self.design.levels or not self.design.width:
            return self.design.intercept or bool(self.design.levels)
        design = self.design.without_effects()
        if design.width >= min(design.totals.rows, MOST_COLUMNS_SEARCHED):  # so many might span anything
            return any(all(coding.indicated is not None for coding in piece.codings) for piece in self.layout.pieces)
        return spans_constant(design)

    def model_matrix(self) -> ModelMatrix:
        self.design.whole("model_matrix()")
        with np.errstate(all="ignore"):
            rows = read_predictors(
                self.layout.plan, self.layout.variables, self.source.frame(), self.encoder.state, fitting=True
            )
        rows.kept = self.kept
        return self.encoder.model_matrix(self.encoder.for_formulaic(rows, self.source.index))

    def restrict(self, columns: Array) -> "TrainingData":
        """The same rows and coding, with only some coefficients: in several equations, all those of some columns."""
        used = columns if self.design.equations is None else np.unique(self.design.equations.column_of[columns])
        encoder = replace(self.encoder, layout=self.encoder.layout.restrict(used))
        return replace(self, encoder=encoder, design=self.design.columns(columns).stored())

    def selecting(self, columns: Array) -> "TrainingData":
        """`restrict`, in a way that a later `update` repeats."""
        layout, data = self.layout, self.restrict(columns)
        terms = {layout.label(term) for term in layout.terms if term not in data.layout.terms}
        return replace(data, left_out=frozenset({*layout.names, *terms}.difference(data.layout.names)))

    def inheritance(self, formula: str | None, source: Source) -> tuple[str, Context]:
        """The text for `update` to fit to `source`, and what carries over. A dot stands for that side of this model."""
        plan, captured = self.layout.plan, self.encoder.state.captured
        if formula is None and (self.left_out is None or set(plan.inputs) <= set(source.names)):
            return plan.formula, Context(captured, plan.dot, self.left_out, self.env)
        text = substitute_dots("~ ." if formula is None else formula, self.formula)
        retyped = {token.text for token in tokenise(formula or "")}
        captured = {name: value for name, value in captured.items() if name not in retyped}
        if self.left_out is None or (formula and "." not in (token.text for token in split_sides(formula)[1])):
            return text, Context(captured, plan.dot, None, self.env)
        # The text has only the selected terms, so what is left to leave out is single columns of those.
        single = self.left_out.intersection(self.layout.piece_names)
        left_out = frozenset(name for name in single if name.partition("[")[0] not in retyped)
        return text, Context(captured, None, left_out, self.env)

    def for_pickling(self) -> "TrainingData":
        """Without the columns, and the names in `env`, that the fit did not use."""
        source = self.source.narrowed([*self.layout.plan.inputs, *self.encoder.options.values()])
        return replace(self, source=source, env=None if self.env is None else dict(self.encoder.state.captured))


def prepare_data(formula: str, source: Source, options: RowOptions, context: Context) -> TrainingData:
    if not isinstance(formula, str):
        raise StatregError(f"The formula comes first, as text such as 'y ~ x', not as a {type(formula).__name__}.")
    columns, given = _option_columns(source, options.columns)
    plan, state = _read_formula(formula, source, context.reserved.union(columns.values()), context)
    if "cluster" in options.columns or plan.absorbed:
        _check_lags(plan, state)
    inputs = [*plan.inputs, *(name for name in columns.values() if name not in given)]
    frames = source.frames(inputs, options.in_order)
    if isinstance(frames, Whole):
        frames.value.known.update(given)
    for expression in plan.computed:
        learn(expression, frames, lambda frame: row_counts(frame, columns), state)
    parts = frames.map(lambda frame: read_rows(plan, frame, state, columns, options.response))
    survey = parts.reduce(partial(survey_rows, sample_columns=columns if options.counts_units else None), merge_surveys)
    dropped = add_counts([survey.dropped, survey.invalid])
    _check_rows(survey, dropped, options.raise_on_missing)
    try:
        encoder = _learn_encoder(plan, state, survey, options, columns)
    except StatregError as error:
        blame_missing(error, survey.length, survey.totals.rows, dropped)
        raise
    layout, blocks, kept = encoder.layout, parts.map(encoder.block), None
    if isinstance(parts, Whole) and isinstance(blocks, Whole):
        kept = parts.value.kept
        source = source.holding(Snapshot(parts.value.frame, inputs, layout, blocks.value.X, kept))
    totals = survey.normalised_totals if "sampling_weights" in columns else survey.totals
    levels = tuple(map(len, encoder.absorbed_levels))
    design = Design(blocks, totals, len(layout.names), plan.intercept, layout.is_coded, layout.precedence, None, levels)
    if equations := encoder.equations:
        _check_equations(plan, options.response)
        design = Design(blocks, totals, equations.size, plan.intercept, equations=equations)
    invalid = [
        f"{label} has no value in {counted(count, 'row')} whose inputs are present; dropped as missing."
        for label, count in survey.invalid.items()
        if count
    ]
    data = TrainingData(
        encoder,
        design,
        source,
        kept,
        survey.length,
        dropped,
        (*plan.warnings, *invalid, *encoder.response.warnings),
        env=context.env,
    )
    if context.left_out is None:
        return data
    removed = [columns for name, columns in data.layout.parameters.groups.items() if name in context.left_out]
    return data.selecting(np.delete(np.arange(design.width), np.concatenate([np.zeros(0, int), *removed])))


def _check_equations(plan: Plan, support: Support) -> None:
    if plan.absorbed:
        raise StatregError("An ordinal or multinomial fit cannot absorb effects. Enter each as a term, factor(g).")
    if support is Support.ORDERED and not plan.intercept:
        raise StatregError("The cuts of an ordinal fit take the intercept's place, so leave the 0 or -1 out.")
    if support is Support.UNORDERED and plan.offsets:
        raise StatregError("offset() has no meaning in a multinomial fit, which has an equation for each outcome.")


def missing_remark(length: int, used: int, dropped: Mapping[str, int]) -> str:
    """A sentence to follow a complaint about the rows used, or nothing if none was lost to a missing value."""
    causes = listing(f"{name}: {count:,}" for name, count in dropped.items() if name not in _NOT_MISSING)
    return f" Only {used:,} of the {length:,} rows are used, because of missing values ({causes})." if causes else ""


def blame_missing(error: StatregError, length: int, used: int, dropped: Mapping[str, int]) -> None:
    """Add to the error's first line how many rows missing values removed, since that may be its real cause."""
    first, *rest = str(error).split("\n")
    error.args = ("\n".join([first + missing_remark(length, used, dropped), *rest]),)


def _check_lags(plan: Plan, state: TransformState) -> None:
    if state.captured.get("lag") is not lag:
        return
    for expression in plan.computed:
        calls = [node for node in ast.walk(expression.tree or ast.Pass()) if isinstance(node, ast.Call)]
        for call in calls:
            if called_name(call, {"lag"}) and len(call.args) < 3 and "by" not in (word.arg for word in call.keywords):
                raise expression.error(
                    "The rows are in groups, and lag() would take a unit's first value from the unit before it. "
                    "Name the units with by=, as in lag(x, by=firm), or write by=NULL if the rows are one series."
                )


def _option_columns(source: Source, options: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, Value]]:
    columns: dict[str, str] = {}
    given = {}
    for option, value in options.items():
        if isinstance(value, str):
            is_cells = option in GROUPINGS and value not in source.names and value not in source.index_names
            names = [part.strip() for part in value.split(":")] if is_cells and ":" in value else [value]
            source.require_option(option, names)
            columns |= {f"{option}:{place}" if place else option: name for place, name in enumerate(names)}
        else:
            columns[option] = f"{option}="
            given[f"{option}="] = source.read_option(option, value)
    return columns, given


def _read_formula(
    formula: str, source: Source, reserved: frozenset[str], context: Context
) -> tuple[Plan, TransformState]:
    if not source.partitioned and not len(source):
        raise StatregError("The data has no rows.")
    # Rounded up, so that fits on similar numbers of rows share the cached plan.
    most_terms = min(limits.TERMS, 2 ** (limits.ARRAY_BYTES // (8 * len(source) + 8)).bit_length())
    state = TransformState(source.partitioned)
    try:
        plan = parse_formula(formula, source.names, reserved, most_terms, context.dot)
        for expression in plan.computed:
            state.captured.update(capture(expression, len(source) or np.iinfo(int).max, context.captured, context.env))
    except UnknownNameError as unknown:
        where = "the data" if context.env is None else "the data, nor such a name in env="
        raise point_at(formula, unknown.position, explain_absence(source, unknown.name, where)) from None
    source.require(plan.inputs)
    source.check_alignment()
    return plan, state


def _check_rows(survey: Survey, dropped: dict[str, int], raise_on_missing: bool) -> None:
    if not survey.totals.rows:
        causes = listing(f"{name}: {count:,}" for name, count in dropped.items())
        reason = " for missing values" if dropped.keys() - _NOT_MISSING else ""
        left = f"No rows are left: all {survey.length:,} are dropped{reason} ({causes})."
        raise StatregError(left if dropped else "The data has no rows.")
    if raise_on_missing and (missing := {name: n for name, n in dropped.items() if name not in _NOT_MISSING}):
        causes = listing(f"{name} ({counted(count, 'row')})" for name, count in missing.items())
        raise StatregError(f'Values are missing in {causes}, and missing="raise".')


def _learn_encoder(
    plan: Plan, state: TransformState, survey: Survey, options: RowOptions, columns: dict[str, str]
) -> Encoder:
    tallies = dict(survey.tallies)
    tally = tallies.pop("response", None)
    response = learn_response(plan.response.label, options.response, tally, options.event, "weights" in columns)
    fold_levels = tallies.pop("folds").learn("folds") if "folds" in tallies else []
    absorbed = tuple(tallies.pop(("absorbed", place)).in_order() for place in range(len(plan.absorbed)))
    kinds: dict[int, Kind] = {variable: Multicolumn(names) for variable, names in survey.bases.items()}
    levels = {}
    for variable, tally in tallies.items():
        levels[variable] = tally.learn(plan.variables[variable].label)
        kinds[variable] = Categorical.of(tally.factor.shown or levels[variable], tally.factor.contrasts)
    layout = lay_out(plan, kinds, survey.longest)
    sample = None if survey.units is None else Sample.of(survey.units, "cluster" in columns)
    weighting = options.weights_scale_residuals, survey.sampling_unit, sample
    return Encoder(layout, state, levels, response, columns, fold_levels, survey.dated, *weighting, absorbed)
