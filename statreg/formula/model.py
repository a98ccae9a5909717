"""Building a model: learn from all the rows, then encode them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from statreg import limits
from statreg.design import Block, Design, Parts, Whole
from statreg.design.block import times
from statreg.design.design import Totals, row_totals
from statreg.design.matrix import Matrix
from statreg.design.parts import add
from statreg.errors import StatregError, counted, listing
from statreg.formula.encode import encode
from statreg.formula.evaluate import learn
from statreg.formula.expression import UnknownNameError
from statreg.formula.frames import Frame, Source
from statreg.formula.interpreter import Memory
from statreg.formula.layout import Layout, Shape, lay_out
from statreg.formula.levels import Tally, recode
from statreg.formula.response import Response, learn_response
from statreg.formula.rows import ZERO_WEIGHT, Rows, cluster_codes, read_predictors, read_rows, row_counts
from statreg.formula.scope import capture
from statreg.formula.terms import Plan, parse_formula
from statreg.formula.text import check_spellings
from statreg.formula.tokens import point_at
from statreg.formula.values import Columns, Labels, Value, as_labels, as_number, missing_rows, zone_of
from statreg.linalg import Array

CLUSTERS = ("cluster", "second cluster")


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
class Encoder:
    """Turns a frame into rows of the design, as at the fit. It holds no data, so it is cheap to send to workers."""

    layout: Layout
    memory: Memory
    levels: dict[int, list[Any]]
    response: Response
    options: dict[str, str]
    fold_levels: list[Any]
    dated: dict[str, str]  # the variables that were dates or durations

    def read(self, frame: Frame) -> Rows:
        return read_rows(self.layout.plan, frame, self.memory, self.options, self.response.kind == "binary")

    def block(self, rows: Rows) -> Block:
        y, trials = self.response.encode(rows)
        weights, freq = (_numeric_option(rows, option) for option in ("weights", "freq"))
        clusters = [rows.used(cluster_codes(rows.options[name])) for name in CLUSTERS if name in rows.options]
        folds = as_labels(rows.options["folds"]) if self.fold_levels else None
        return Block(
            encode(self.layout, self.levels, rows),
            y,
            weights if trials is None else times(trials, weights),
            freq,
            None if rows.offset is None else np.array(rows.used(rows.offset)),
            trials,
            np.column_stack(clusters) if clusters else None,
            None if folds is None else np.array(recode(folds, rows.used(folds.codes), self.fold_levels, "folds")),
            rows.frame.part,
        )

    def check_kinds(self, frame: Frame) -> None:
        """A number where the fit had a date, or the reverse, would be read as days."""
        for name in self.layout.variables:
            value, fitted = frame[name], self.dated.get(name)
            if _time_kind(value) != fitted and not missing_rows(value).all():
                now = _time_kind(value) or ("labels" if isinstance(value, Labels) else "numbers")
                raise StatregError(
                    f"Column {name!r} held {fitted or 'no dates or durations'} in the fit, and now holds {now}."
                )

    def predictors(self, frame: Frame) -> tuple[Matrix, Array | None, Array | None]:
        """For new data: the matrix and offset of the complete rows, and their places, or None if all are complete."""
        with np.errstate(all="ignore"):
            rows = read_predictors(self.layout.plan, self.layout.atoms, frame, self.memory, False).close()
        offset = None if rows.offset is None else rows.used(rows.offset)
        return encode(self.layout, self.levels, rows), offset, rows.kept


def _time_kind(value: Value) -> str | None:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "mM":
        return None
    return "durations" if value.dtype.kind == "m" else "dates" if zone_of(value) is None else "dates with a time zone"


def _numeric_option(rows: Rows, option: str) -> Array | None:
    return np.array(rows.used(as_number(rows.options[option]))) if option in rows.options else None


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


@dataclass
class _Survey:
    length: int
    totals: tuple[int, float, float, float]
    longest: int
    dropped: dict[str, int]
    invalid: dict[str, int]
    tallies: dict[Any, Tally] = field(default_factory=dict)  # by atom, "response" or "folds"
    bases: dict[int, tuple[str, ...]] = field(default_factory=dict)
    dated: dict[str, str] = field(default_factory=dict)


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
    survey = parts.reduce(_survey, _merge_surveys)
    dropped = _add_counts([survey.dropped, survey.invalid])
    _check_rows(survey, dropped, options.raise_on_missing)
    encoder = _learn_encoder(plan, memory, survey, options, columns)
    kept = parts.value.kept if isinstance(parts, Whole) else None
    design = _design(parts.map(encoder.block), encoder.layout, Totals(*survey.totals))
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
    if not source.lazy and not len(source):
        raise StatregError("The data has no rows.")
    # Rounded up, so that fits on similar numbers of rows share the cached plan.
    most_terms = min(limits.TERMS, 2 ** (limits.ARRAY_BYTES // (8 * len(source) + 8)).bit_length())
    memory = Memory(source.lazy)
    try:
        plan = parse_formula(formula, source.names, reserved, most_terms, inherited.dot)
        for expression in plan.computed:
            memory.captured.update(capture(expression, len(source) or np.iinfo(int).max, inherited.captured))
    except UnknownNameError as unknown:
        raise point_at(formula, unknown.place, source.explain_absence(unknown.name)) from None
    source.require(plan.variables)
    source.check_alignment()
    return plan, memory


def _survey(rows: Rows) -> _Survey:
    weights, freq = (_numeric_option(rows, option) for option in ("weights", "freq"))
    if isinstance(rows.response, Columns) and len(rows.response.names) > 1:
        weights = times(rows.used(rows.response.matrix).sum(axis=1), weights)
    survey = _Survey(rows.frame.length, row_totals(rows.count, weights, freq), rows.count, rows.dropped, rows.invalid)
    values: dict[Any, Any] = rows.atoms | {"response": rows.response}
    if "folds" in rows.options:
        values["folds"] = replace(as_labels(rows.options["folds"]), meant=True, logical=False)
    for key, value in values.items() if rows.count else ():
        if type(value) is Labels:
            survey.tallies[key] = Tally.of(value, rows.used(value.codes))
        elif type(value) is Columns and key != "response":
            survey.bases[key] = value.names
    survey.dated = {name: kind for name, value in rows.frame.known.items() if (kind := _time_kind(value))}
    for name in CLUSTERS:
        if isinstance(labels := rows.options.get(name), Labels) and not labels.meant:
            check_spellings(labels.name, labels.levels)
    return survey


def _add_counts(counts: list[dict[str, int]]) -> dict[str, int]:
    """Largest first, without zeros."""
    return dict(sum(map(Counter, counts), Counter()).most_common()) if any(counts) else {}


def _merge_surveys(surveys: list[_Survey]) -> _Survey:
    bases = {atom: names for survey in surveys for atom, names in survey.bases.items()}
    if clash := [names for survey in surveys for atom, names in survey.bases.items() if bases[atom] != names]:
        raise StatregError(
            f"A term has the columns {listing(clash[0])} in one partition and others in the next. Use factor()."
        )
    keys = dict.fromkeys(key for survey in surveys for key in survey.tallies)
    return _Survey(
        sum(survey.length for survey in surveys),
        add([survey.totals for survey in surveys]),
        max(survey.longest for survey in surveys),
        _add_counts([survey.dropped for survey in surveys]),
        _add_counts([survey.invalid for survey in surveys]),
        {key: Tally.merge([survey.tallies[key] for survey in surveys if key in survey.tallies]) for key in keys},
        bases,
        {name: kind for survey in surveys for name, kind in survey.dated.items()},
    )


def _check_rows(survey: _Survey, dropped: dict[str, int], raise_on_missing: bool) -> None:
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


def _learn_encoder(
    plan: Plan, memory: Memory, survey: _Survey, options: RowOptions, columns: dict[str, str]
) -> Encoder:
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


def _design(blocks: Parts[Block], layout: Layout, totals: Totals) -> Design:
    coded = [piece.coded for piece in layout.pieces]
    is_coded = np.repeat(coded, [piece.width for piece in layout.pieces]) if any(coded) else None
    return Design(blocks, totals, len(layout.names), layout.plan.intercept, is_coded)
