"""Turning any frame into rows of the design, with what was learnt at the fit."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statreg.design import Block
from statreg.design.block import times
from statreg.design.matrix import Matrix
from statreg.errors import StatregError, counted, warn
from statreg.formula.encode import encode
from statreg.formula.frames import Frame
from statreg.formula.interpreter import Memory
from statreg.formula.layout import Layout
from statreg.formula.levels import recode
from statreg.formula.operators import is_text
from statreg.formula.response import Response
from statreg.formula.rows import CLUSTERS, Rows, cluster_codes, numeric_option, read_predictors, read_rows, time_kind
from statreg.formula.values import Labels, as_labels, as_series, missing_rows, read_column
from statreg.linalg import Array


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
        weights, freq = (numeric_option(rows, option) for option in ("weights", "freq"))
        clusters = [
            rows.used(cluster_codes(rows.options[name], self.options[name]))
            for name in CLUSTERS
            if name in rows.options
        ]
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

    def match_kinds(self, frame: Frame) -> None:
        """Read ISO text as dates where the fit had dates. Refuse numbers there, and the reverse: they would be days."""
        for name in self.layout.variables:
            value, fitted = frame[name], self.dated.get(name)
            if fitted == "dates" and is_text(value):
                with suppress(ValueError):
                    dates = pd.to_datetime(as_series(value), format="ISO8601")
                    value = frame.known[name] = read_column(dates.array, name)
            if time_kind(value) != fitted and not missing_rows(value).all():
                now = time_kind(value) or ("labels" if isinstance(value, Labels) else "numbers")
                raise StatregError(
                    f"Column {name!r} held {fitted or 'no dates or durations'} in the fit, and now holds {now}."
                )

    def predictors(self, frame: Frame, warning: bool = True) -> tuple[Matrix, Array | None, Array | None]:
        """For new data: the matrix and offset of the complete rows, and their places, or None if all are complete."""
        with np.errstate(all="ignore"):
            rows = read_predictors(self.layout.plan, self.layout.atoms, frame, self.memory, False).close(strict=False)
        for label, count in rows.invalid.items() if warning else ():
            if count:
                warn(
                    f"{label} is infinite or has no value in {counted(count, 'new row')}, where the prediction is NaN."
                )
        offset = None if rows.offset is None else rows.used(rows.offset)
        return encode(self.layout, self.levels, rows), offset, rows.kept
