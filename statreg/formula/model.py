"""Building a model: learn from all the rows, then encode them."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from statreg import limits
from statreg.design import Design, Whole
from statreg.design.design import Totals
from statreg.errors import StatregError, counted, listing
from statreg.formula.encoder import Encoder
from statreg.formula.evaluate import learn
from statreg.formula.expression import UnknownNameError, called_name
from statreg.formula.frames import Source
from statreg.formula.functions import lag
from statreg.formula.hints import check_alignment, explain_absence
from statreg.formula.interpreter import Memory
from statreg.formula.layout import Layout, Shape, lay_out
from statreg.formula.response import learn_response
from statreg.formula.rows import ZERO_WEIGHT, read_rows, row_counts
from statreg.formula.scope import capture
from statreg.formula.snapshot import Snapshot
from statreg.formula.survey import Survey, add_counts, merge_surveys, survey_rows
from statreg.formula.terms import Plan, parse_formula
from statreg.formula.tokens import point_at, split_sides, substitute_dots, tokenise
from statreg.formula.values import Value
from statreg.linalg import Array

_NOT_MISSING = (ZERO_WEIGHT, "no trials")


@dataclass(frozen=True)
class RowOptions:
    """`columns` maps "weights", "freq", "folds" and the `CLUSTERS` to a column's name or to values."""

    columns: Mapping[str, Any]
    response: str = "real"
    event: Any = None
    raise_on_missing: bool = False
    in_order: bool = False  # whether the result depends on the rows' order


@dataclass(frozen=True)
class Inherited:
    """What `update` carries over from an earlier fit."""

    captured: Mapping[str, Any] = field(default_factory=dict)  # these come before the caller's own names
    dot: tuple[str, ...] | None = None  # the columns that a dot stands for
    left_out: frozenset[str] | None = None  # the terms and coefficients that a selection removed


@dataclass(frozen=True, eq=False)
class Model:
    encoder: Encoder
    design: Design
    source: Source
    kept: Array | None  # in memory, the places of the rows used, or None if all are
    length: int
    dropped: dict[str, int]
    warnings: tuple[str, ...]
    left_out: frozenset[str] | None = None  # as in `Inherited`, for the refit of a selection

    @property
    def formula(self) -> str:
        """As typed, or for a refit with just the terms selected."""
        return self.layout.plan.formula if self.left_out is None else self.layout.plan.written_with(self.layout.terms)

    @property
    def layout(self) -> Layout:
        return self.encoder.layout

    @property
    def index(self) -> pd.Index:
        return self.source.index if self.kept is None else self.source.index[self.kept]

    def restrict(self, columns: Array) -> "Model":
        """The same rows and coding, with only some columns."""
        encoder = replace(self.encoder, layout=self.layout.restrict(columns))
        return replace(self, encoder=encoder, design=self.design.columns(columns).stored())

    def selecting(self, columns: Array) -> "Model":
        """`restrict`, in a way that a later `update` repeats."""
        layout, model = self.layout, self.restrict(columns)
        terms = {layout.label(term) for term in layout.terms if term not in model.layout.terms}
        return replace(model, left_out=frozenset({*layout.names, *terms}.difference(model.layout.names)))

    def inheritance(self, formula: str | None, source: Source) -> tuple[str, Inherited]:
        """The text for `update` to fit to `source`, and what carries over. A dot stands for that side of this model."""
        plan, captured = self.layout.plan, self.encoder.memory.captured
        if formula is None and (self.left_out is None or set(plan.variables) <= set(source.names)):
            return plan.formula, Inherited(captured, plan.dot, self.left_out)
        text = substitute_dots("~ ." if formula is None else formula, self.formula)
        retyped = {token.text for token in tokenise(formula or "")}
        captured = {name: value for name, value in captured.items() if name not in retyped}
        if self.left_out is None or (formula and "." not in (token.text for token in split_sides(formula)[1])):
            return text, Inherited(captured, plan.dot)
        # The text has only the selected terms, so what is left to leave out is single columns of those.
        single = self.left_out.intersection(self.layout.piece_names)
        return text, Inherited(
            captured, None, frozenset(name for name in single if name.partition("[")[0] not in retyped)
        )


def build_model(formula: str, source: Source, options: RowOptions, inherited: Inherited) -> Model:
    if not isinstance(formula, str):
        raise StatregError(f"The formula comes first, as text such as 'y ~ x', not as a {type(formula).__name__}.")
    columns, given = _option_columns(source, options.columns)
    plan, memory = _read_formula(formula, source, frozenset(columns.values()), inherited)
    if "cluster" in columns:
        _check_lags(plan, memory)
    variables = [*plan.variables, *(name for name in columns.values() if name not in given)]
    frames = source.frames(variables, options.in_order)
    if isinstance(frames, Whole):
        frames.value.known.update(given)
    for expression in plan.computed:
        learn(expression, frames, lambda frame: row_counts(frame, columns), memory)
    parts = frames.map(lambda frame: read_rows(plan, frame, memory, columns, options.response == "binary"))
    survey = parts.reduce(survey_rows, merge_surveys)
    dropped = add_counts([survey.dropped, survey.invalid])
    _check_rows(survey, dropped, options.raise_on_missing)
    try:
        encoder = _learn_encoder(plan, memory, survey, options, columns)
    except StatregError as error:
        blame_missing(error, survey.length, survey.totals[0], dropped)
        raise
    layout, blocks, kept = encoder.layout, parts.map(encoder.block), None
    if isinstance(parts, Whole) and isinstance(blocks, Whole):
        kept = parts.value.kept
        source = source.holding(Snapshot(parts.value.frame, variables, layout, blocks.value.X, kept))
    totals = Totals(*survey.totals)
    design = Design(blocks, totals, len(layout.names), plan.intercept, layout.is_coded, layout.precedence)
    invalid = [
        f"{label} has no value in {counted(count, 'row')} whose inputs are present; dropped as missing."
        for label, count in survey.invalid.items()
        if count
    ]
    model = Model(encoder, design, source, kept, survey.length, dropped, (*plan.warnings, *invalid))
    if inherited.left_out is None:
        return model
    removed = [columns for name, columns in layout.groups.items() if name in inherited.left_out]
    return model.selecting(np.delete(np.arange(design.width), np.concatenate([np.zeros(0, int), *removed])))


def missing_remark(length: int, used: int, dropped: Mapping[str, int]) -> str:
    """A sentence to follow a complaint about the rows used, or nothing if none was lost to a missing value."""
    causes = listing(f"{name}: {count:,}" for name, count in dropped.items() if name not in _NOT_MISSING)
    return f" Only {used:,} of the {length:,} rows are used, because of missing values ({causes})." if causes else ""


def blame_missing(error: StatregError, length: int, used: int, dropped: Mapping[str, int]) -> None:
    """Add to the error's first line how many rows missing values removed, since that may be its real cause."""
    first, *rest = str(error).split("\n")
    error.args = ("\n".join([first + missing_remark(length, used, dropped), *rest]),)


def _check_lags(plan: Plan, memory: Memory) -> None:
    for expression in plan.computed if memory.captured.get("lag") is lag else ():
        calls = [node for node in ast.walk(expression.tree or ast.Pass()) if isinstance(node, ast.Call)]
        for call in calls:
            if called_name(call, {"lag"}) and len(call.args) < 3 and "by" not in (word.arg for word in call.keywords):
                raise expression.error(
                    "The rows are clustered, and lag() would take a unit's first value from the unit before it. "
                    "Name the units with by=, as in lag(x, by=firm), or write by=NULL if the rows are one series."
                )


def _option_columns(source: Source, options: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, Value]]:
    columns, given = {}, {}
    for option, value in options.items():
        if isinstance(value, str):
            source.require([value], f"the data, for {option}=")
            columns[option] = value
        else:
            columns[option] = f"{option}="
            given[f"{option}="] = source.read_option(option, value)
    return columns, given


def _read_formula(formula: str, source: Source, reserved: frozenset[str], inherited: Inherited) -> tuple[Plan, Memory]:
    if not source.partitioned and not len(source):
        raise StatregError("The data has no rows.")
    # Rounded up, so that fits on similar numbers of rows share the cached plan.
    most_terms = min(limits.TERMS, 2 ** (limits.ARRAY_BYTES // (8 * len(source) + 8)).bit_length())
    memory = Memory(source.partitioned)
    try:
        plan = parse_formula(formula, source.names, reserved, most_terms, inherited.dot)
        for expression in plan.computed:
            memory.captured.update(capture(expression, len(source) or np.iinfo(int).max, inherited.captured))
    except UnknownNameError as unknown:
        raise point_at(formula, unknown.place, explain_absence(source, unknown.name)) from None
    source.require(plan.variables)
    check_alignment(source)
    return plan, memory


def _check_rows(survey: Survey, dropped: dict[str, int], raise_on_missing: bool) -> None:
    if not survey.totals[0]:
        causes = listing(f"{name}: {count:,}" for name, count in dropped.items())
        reason = " for missing values" if dropped.keys() - _NOT_MISSING else ""
        left = f"No rows are left: all {survey.length:,} are dropped{reason} ({causes})."
        raise StatregError(left if dropped else "The data has no rows.")
    if raise_on_missing and (missing := {name: n for name, n in dropped.items() if name not in _NOT_MISSING}):
        causes = listing(f"{name} ({counted(count, 'row')})" for name, count in missing.items())
        raise StatregError(f'Values are missing in {causes}, and missing="raise".')


def _learn_encoder(plan: Plan, memory: Memory, survey: Survey, options: RowOptions, columns: dict[str, str]) -> Encoder:
    tallies = dict(survey.tallies)
    response = learn_response(plan.response.label, options.response, tallies.pop("response", None), options.event)
    fold_levels = tallies.pop("folds").learn("folds") if "folds" in tallies else []
    shapes, levels = [Shape(atom, names) for atom, names in survey.bases.items()], {}
    for atom, tally in tallies.items():
        label, contrasts = plan.atoms[atom].label, tally.labels.contrasts
        levels[atom] = own = tally.learn(label)
        own = tally.labels.shown or own
        shapes.append(Shape(atom, tuple(map(str, own)), own, contrasts, None if contrasts is None else object()))
    return Encoder(
        lay_out(plan, tuple(shapes), survey.longest), memory, levels, response, columns, fold_levels, survey.dated
    )
