"""Turning any frame into rows of the design, with what was learnt at the fit."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelMatrix

from statreg import limits
from statreg.data.columns import read_column
from statreg.data.frames import Frame, Source
from statreg.data.levels import recode
from statreg.data.values import Factor, as_factor, as_series, missing_rows
from statreg.design import Block
from statreg.design.block import cell_codes, times
from statreg.design.equations import Equations
from statreg.design.matrix import AbsorbedMatrix, EquationMatrix, Matrix
from statreg.errors import StatregError, counted, warn
from statreg.formula.interpreter import TransformState
from statreg.formula.layout import Layout
from statreg.formula.materializer import Evaluated
from statreg.formula.model_spec import materialise
from statreg.formula.operators import is_text
from statreg.formula.outcome_layout import OutcomeLayout
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses import Support
from statreg.model_frame.absorbed import indicators_of
from statreg.model_frame.fill import Variables
from statreg.model_frame.response import Response
from statreg.model_frame.rows import GROUPINGS, Rows, group_codes, numeric_option, read_predictors, read_rows, time_kind
from statreg.model_frame.sampling import Sample


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns a frame into rows of the design, as at the fit. It holds no data, so it is cheap to send to workers."""

    layout: Layout
    state: TransformState
    levels: dict[int, list[Any]]
    response: Response
    options: dict[str, str]
    fold_levels: list[Any]
    dated: dict[str, str]  # the input columns that were dates or durations
    weights_scale_residuals: bool = False  # rather than their squares
    sampling_unit: float = 1.0  # the mean sampling weight
    sample: Sample | None = None
    absorbed_levels: tuple[list[Any], ...] = ()

    @lazy
    def equations(self) -> Equations | None:
        """For a categorical response."""
        layout, support = self.layout, self.response.support
        if not support.is_categorical:
            return None
        is_coded = (
            layout.is_coded if layout.is_coded is None or layout.chosen is None else layout.is_coded[layout.chosen]
        )
        count, shares_slopes = len(self.response.levels) - 1, support is Support.ORDERED
        return Equations(count, len(layout.names), shares_slopes, None, is_coded, layout.precedence)

    @lazy
    def coefficient_layout(self) -> Layout:
        """`layout` is that of the columns, which is the same unless there are several equations."""
        return OutcomeLayout.of(self.layout, self.response.levels, self.equations) if self.equations else self.layout

    @lazy
    def without_effects(self) -> "Encoder":
        """One that gives the columns alone: it reads no absorbed factors, and makes no equations."""
        if self.equations:
            return replace(self, response=Response(self.response.label, Support.REAL))
        if not self.absorbed_levels:
            return self
        layout = replace(self.layout, plan=replace(self.layout.plan, absorbed=()))
        return replace(self, layout=layout, absorbed_levels=())

    def _matrix(self, rows: Rows) -> Matrix:
        X = Variables(self.layout, self.levels, rows).matrix()
        if self.equations:
            return EquationMatrix(X, self.equations)
        if not rows.absorbed:
            return X
        labels = self.layout.plan.absorbed_labels
        return AbsorbedMatrix(X, indicators_of(rows.absorbed, self.absorbed_levels, labels, rows.kept))

    def read(self, frame: Frame) -> Rows:
        return read_rows(self.layout.plan, frame, self.state, self.options, self.response.support)

    def block(self, rows: Rows) -> Block:
        y, trials = self.response.encode(rows)
        weights = None if self.response.is_proportion else numeric_option(rows, "weights")
        freq, sampling = numeric_option(rows, "freq"), numeric_option(rows, "sampling_weights")
        if sampling is not None:
            sampling /= self.sampling_unit
        clusters, strata = self._groups(rows)
        folds = as_factor(rows.options["folds"]) if self.fold_levels else None
        return Block(
            self._matrix(rows),
            y,
            weights if trials is None else times(trials, weights),
            freq if sampling is None else times(sampling, freq),
            None if rows.offset is None else np.array(rows.used(rows.offset)),
            trials,
            clusters,
            None if folds is None else np.array(recode(folds, rows.used(folds.codes), self.fold_levels, "folds")),
            rows.frame.part,
            sampling,
            strata,
            weights if self.weights_scale_residuals else None,
        )

    def _groups(self, rows: Rows) -> tuple[Array | None, Array | None]:
        """The clusters and the strata. Clusters lie within strata, even where their labels are used again."""
        if not rows.options:
            return None, None
        *ways, strata = (group_codes(rows, self.options, grouping, rows.kept) for grouping in GROUPINGS)
        clusters = [way if strata is None else cell_codes(strata, way) for way in ways if way is not None]
        if strata is not None and self.sample:
            strata = np.searchsorted(self.sample.strata, strata)
        return np.column_stack(clusters) if clusters else None, strata

    def observations(self, frame: Frame, weights: dict[str, str], held_out: bool = False) -> tuple[Block, Array | None]:
        """The complete rows of other data with their response, and their indices, or None if all are complete.

        `held_out` rows are from the table of the fit. Those with a level that it has not seen count as incomplete.
        """
        plan, support = self.layout.plan, self.response.support
        rows = read_rows(plan, frame, self.state, weights, support, self.layout.variables, fitting=held_out)
        if held_out:
            self._lose_unseen(rows)
        return replace(self, options=weights, fold_levels=[], sampling_unit=1.0).block(rows.close()), rows.kept

    def _lose_unseen(self, rows: Rows) -> None:
        factors = [
            (value, self.levels[variable]) for variable, value in rows.variables.items() if variable in self.levels
        ]
        if self.response.support.is_categorical and rows.response is not None:
            factors.append((rows.response, list(self.response.levels)))
        for value, levels in [*factors, *zip(rows.absorbed, self.absorbed_levels)]:
            factor, seen = as_factor(value), set(levels)
            if not seen.issuperset(factor.levels):
                rows.lose(factor.spread([level not in seen for level in factor.levels], False))

    def match_kinds(self, frame: Frame) -> None:
        """Read ISO text as dates where the fit had dates. Refuse numbers there, and the reverse: they would be days."""
        for name in self.layout.inputs:
            value, fitted = frame[name], self.dated.get(name)
            if fitted == "dates" and is_text(value):
                with suppress(ValueError):
                    dates = pd.to_datetime(as_series(value), format="ISO8601")
                    value = frame.known[name] = read_column(dates.array, name)
            if time_kind(value) != fitted and not missing_rows(value).all():
                now = time_kind(value) or ("labels" if isinstance(value, Factor) else "numbers")
                raise StatregError(
                    f"Column {name!r} held {fitted or 'no dates or durations'} in the fit, and now holds {now}."
                )

    def predictors(
        self, frame: Frame, warning: bool = True, drop_unseen: bool = False
    ) -> tuple[Matrix, Array | None, Array | None]:
        """For new data: the matrix and offset of the complete rows, and their indices, or None if all are complete."""
        rows = self._new_rows(frame, warning, drop_unseen)
        offset = None if rows.offset is None else rows.used(rows.offset)
        return self._matrix(rows), offset, rows.kept

    def _new_rows(self, frame: Frame, warning: bool = True, drop_unseen: bool = False) -> Rows:
        with np.errstate(all="ignore"):
            rows = read_predictors(self.layout.plan, self.layout.variables, frame, self.state, fitting=False)
        if drop_unseen:
            self._lose_unseen(rows)
        rows.close(strict=False)
        for label, count in rows.invalid.items():
            if count and warning:
                warn(
                    f"{label} is infinite or has no value in {counted(count, 'new row')}, where the prediction is NaN."
                )
        return rows

    def evaluate(self, data: Any) -> Evaluated:
        """The complete rows of a new table, for formulaic."""
        source = Source.of_new_data(data, self.layout.inputs)
        if source.partitioned:
            raise StatregError("model_matrix() is not supported on a Dask DataFrame. Use a sample that fits in memory.")
        frame = source.frame()
        self.match_kinds(frame)
        return self.for_formulaic(self._new_rows(frame), source.index)

    def for_formulaic(self, rows: Rows, index: pd.Index) -> Evaluated:
        used = index if rows.kept is None else index[rows.kept]
        return Variables(self.layout, self.levels, rows).for_formulaic(self.layout, used)

    def model_matrix(self, frame: Evaluated) -> ModelMatrix:
        limits.check_memory(len(frame.rows), len(self.layout.names), "The model matrix", "Ask for fewer rows.")
        return materialise(self.layout, frame, "pandas", self.evaluate)
