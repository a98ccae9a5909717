"""Results with a value for each row: pandas objects for data in memory, and lazy ones for Dask."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.data.frames import Source
from statreg.design import Block
from statreg.errors import StatregError, check_choice, listing, warn
from statreg.inference.diagnostics import DIAGNOSTICS, Diagnoser, row_diagnostics
from statreg.inference.outcomes import Outcomes
from statreg.inference.prediction import Prediction, spread_out
from statreg.inference.regression import Regression
from statreg.lazy import remembered
from statreg.linalg import Array
from statreg.model_frame.encoder import Encoder

PerRow = Callable[[Block], list[Array]]


def _labelled(values: list[Array], names: list[str], index: pd.Index) -> pd.Series | pd.DataFrame:
    if len(names) == 1:
        return pd.Series(values[0], index.view(), name=names[0], copy=False)
    return pd.DataFrame(dict(zip(names, values)), index.view(), copy=False)


def _lazily(data: Any, work: Callable[[pd.DataFrame], Any], no_rows: Callable[[pd.DataFrame], Any]) -> Any:
    """`no_rows` gives the result's form, from a partition that is empty."""
    from dask.dataframe.utils import make_meta

    return data.map_partitions(work, meta=no_rows(make_meta(data)), enforce_metadata=False)


def _no_values(names: list[str]) -> list[Array]:
    return [np.zeros(0)] * len(names)


def _read(encoder: Encoder, part: pd.DataFrame, per_row: PerRow) -> tuple[list[Array], Array | None]:
    rows = encoder.read(Source(part, keep=False).frame())
    return per_row(encoder.block(rows)), rows.kept


def for_rows_used(fit: Regression, per_row: PerRow, names: list[str]) -> pd.Series | pd.DataFrame:
    training, encoder = fit.data, fit.data.encoder
    if training.design.in_memory:
        return _labelled(training.design.columns_of(per_row), names, training.index)

    def work(part: pd.DataFrame) -> pd.Series | pd.DataFrame:
        values, kept = _read(encoder, part, per_row)
        return _labelled(values, names, part.index if kept is None else part.index[kept])

    data = training.source.select([*training.layout.plan.inputs, *encoder.options.values()])
    return _lazily(data, work, lambda empty: _labelled(_no_values(names), names, empty.index))


def residuals(fit: Regression) -> pd.Series:
    coefficients, link = fit.coefficients, fit.solution.loss.link

    outcomes = Outcomes.of(fit.predictor) if fit.data.design.equations else None

    def of_rows(block: Block) -> list[Array]:
        mean = link.inverse(coefficients.eta(block.X, block.offset))
        return list(outcomes.observed(block.y) - mean) if outcomes else [block.y - mean]

    return for_rows_used(fit, of_rows, outcomes.names(on_link=False) if outcomes else ["resid"])


def predictions(
    fit: Regression, newdata: object, interval: str | None, alpha: float, scale: str, unseen: str
) -> pd.Series | pd.DataFrame:
    check_choice("unseen", unseen, ["raise", "nan"])
    prediction = Prediction.of(fit, interval, alpha, scale)
    if unseen == "nan":
        prediction = replace(prediction, drop_unseen=True)
    if newdata is None:
        return for_rows_used(fit, lambda b: prediction.for_rows(b.X, b.offset, b.weights), prediction.names)
    source = Source.of_new_data(newdata, prediction.needs())
    if not source.partitioned:
        return _labelled(prediction.for_frame(source.frame()), prediction.names, source.index)

    def work(part: pd.DataFrame) -> pd.Series | pd.DataFrame:
        return _labelled(prediction.for_frame(Source(part, keep=False).frame()), prediction.names, part.index)

    data = source.select(prediction.needs() or source.names[:1])
    return _lazily(data, work, lambda empty: _labelled(_no_values(prediction.names), prediction.names, empty.index))


def augmented(fit: Regression) -> pd.DataFrame:
    source, encoder, diagnoser = fit.data.source, fit.data.encoder, Diagnoser.of(fit)
    renamed = {name: f"{name}_data" for name in DIAGNOSTICS if name in source.names}
    if any(name in source.names for name in renamed.values()):
        raise StatregError(f"The data's {listing(renamed)} would be overwritten. Rename it before fitting.")
    if renamed:
        warn(f"augment() adds {listing(renamed)}, so the data's own is renamed {listing(renamed.values())}.")

    def joined(data: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([data.rename(columns=renamed) if renamed else data, added.set_axis(data.index)], axis=1)

    if not source.partitioned:
        return joined(source.to_pandas(), _added_in_memory(fit))
    return _lazily(
        source.data,
        lambda part: joined(part, _added(*_read(encoder, part, diagnoser), len(part))),
        lambda empty: joined(empty, _added(_no_values(DIAGNOSTICS), None, 0)),
    )


def _added(values: list[Array], kept: Array | None, length: int) -> pd.DataFrame:
    columns = {name: spread_out(column, kept, length) for name, column in zip(DIAGNOSTICS, values)}
    return pd.DataFrame(columns, copy=False)


@remembered
def _added_in_memory(fit: Regression) -> pd.DataFrame:
    """Since the fit keeps this frame, pandas copies its arrays before it lets a result write to them."""
    return _added(list(row_diagnostics(fit).values()), fit.data.kept, fit.data.length)
