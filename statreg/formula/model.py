"""Building a model: learn from all the rows, then encode them."""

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
from statreg.formula.expression import UnknownNameError
from statreg.formula.frames import Source
from statreg.formula.hints import check_alignment, explain_absence
from statreg.formula.interpreter import Memory
from statreg.formula.layout import Layout, Shape, lay_out
from statreg.formula.response import learn_response
from statreg.formula.rows import ZERO_WEIGHT, read_rows, row_counts
from statreg.formula.scope import capture
from statreg.formula.survey import Survey, add_counts, merge_surveys, survey_rows
from statreg.formula.terms import Plan, parse_formula
from statreg.formula.tokens import point_at
from statreg.formula.values import Value
from statreg.linalg import Array


@dataclass(frozen=True)
class RowOptions:
    """`columns` maps "weights", "freq", "folds" and the `CLUSTERS` to a column's name or to values."""

    columns: Mapping[str, Any]
    response: str = "real"
    event: Any = None
    raise_on_missing: bool = False


@dataclass(frozen=True)
class Inherited:
    """What `update` carries over from an earlier fit."""

    captured: Mapping[str, Any] = field(default_factory=dict)  # these come before the caller's own names
    dot: tuple[str, ...] | None = None  # the columns that a dot stands for


@dataclass(frozen=True, eq=False)
class Model:
    encoder: Encoder
    design: Design
    source: Source
    kept: Array | None  # in memory, the places of the rows used, or None if all are
    length: int
    dropped: dict[str, int]
    warnings: tuple[str, ...]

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


def build_model(formula: str, source: Source, options: RowOptions, inherited: Inherited) -> Model:

    if not isinstance(formula, str):
        raise StatregError(f"The formula comes first, as text such as 'y ~ x', not as a {type(formula).__name__}.")
    columns, given = _option_columns(source, options.columns)
    plan, memory = _read_formula(formula, source, frozenset(columns.values()), inherited)
    frames = source.frames([*plan.variables, *columns.values()])
    if isinstance(frames, Whole):
        frames.value.known.update(given)
    for expression in plan.computed:
        learn(expression, frames, lambda frame: row_counts(frame, columns), memory)
    parts = frames.map(lambda frame: read_rows(plan, frame, memory, columns, options.response == "binary"))
    survey = parts.reduce(survey_rows, merge_surveys)
    dropped = add_counts([survey.dropped, survey.invalid])
    _check_rows(survey, dropped, options.raise_on_missing)
    encoder = _learn_encoder(plan, memory, survey, options, columns)
    kept = parts.value.kept if isinstance(parts, Whole) else None
    layout = encoder.layout
    design = Design(
        parts.map(encoder.block), Totals(*survey.totals), len(layout.names), plan.intercept, layout.is_coded
    )
    invalid = [
        f"{label} has no value in {counted(count, 'row')} whose inputs are present; dropped as missing."
        for label, count in survey.invalid.items()
        if count
    ]
    return Model(encoder, design, source, kept, survey.length, dropped, (*plan.warnings, *invalid))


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
        raise StatregError(
            f"No rows are left: all {survey.length:,} are dropped ({causes})." if dropped else "The data has no rows."
        )
    if raise_on_missing and (
        missing := {name: n for name, n in dropped.items() if name not in (ZERO_WEIGHT, "no trials")}
    ):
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
        if len(own) < 2:
            raise plan.atoms[atom].error(f"{label} has only one level, {own[0]!r}, in the rows used. Leave it out.")
        own = tally.labels.shown or own
        shapes.append(Shape(atom, tuple(map(str, own)), own, contrasts, None if contrasts is None else object()))
    return Encoder(
        lay_out(plan, tuple(shapes), survey.longest), memory, levels, response, columns, fold_levels, survey.dated
    )
