"""Results with a value for each row: pandas objects for data in memory, and lazy ones for Dask."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from statreg.data.frames import Source
from statreg.design import Block
from statreg.errors import StatregError, listing, warn
from statreg.inference.diagnostics import DIAGNOSTICS, Diagnoser
from statreg.inference.inference import Inference
from statreg.inference.prediction import Predictor, spread_out
from statreg.linalg import Array
from statreg.model_frame.encoder import Encoder

PerRow = Callable[[Block], list[Array]]


def _labelled(values: list[Array], names: list[str], index: pd.Index) -> Any:
    if len(names) == 1:
        return pd.Series(values[0], index.view(), name=names[0], copy=False)
    return pd.DataFrame(dict(zip(names, values)), index.view(), copy=False)


def _lazily(data: Any, work: Callable[[pd.DataFrame], Any], empty: Any) -> Any:
    return data.map_partitions(work, meta=empty, enforce_metadata=False)


def _read(encoder: Encoder, part: pd.DataFrame, per_row: PerRow) -> tuple[list[Array], Array | None]:
    rows = encoder.read(Source(part, keep=False).frame())
    return per_row(encoder.block(rows)), rows.kept


def for_rows_used(fit: Inference, per_row: PerRow, names: list[str]) -> Any:
    model, encoder = fit.model, fit.model.encoder
    if model.design.in_memory:
        return _labelled(model.design.columns_of(per_row), names, model.index)

    def work(part: pd.DataFrame) -> Any:
        values, kept = _read(encoder, part, per_row)
        return _labelled(values, names, part.index if kept is None else part.index[kept])

    data = model.source.select([*model.layout.plan.inputs, *encoder.options.values()])
    return _lazily(data, work, _labelled([np.zeros(0)] * len(names), names, data._meta.index))


def residuals(fit: Inference) -> Any:
    solution = fit.solution.without_rows()
    return for_rows_used(
        fit, lambda block: [block.y - solution.loss.mean(solution.eta(block.X, block.offset))], ["resid"]
    )


def predictions(fit: Inference, newdata: Any, interval: str | None, alpha: float, scale: str) -> Any:
    predictor = Predictor(fit, interval, alpha, scale)
    if newdata is None:
        return for_rows_used(fit, lambda b: predictor.for_rows(b.X, b.offset, b.weights), predictor.names)
    source = Source.of_new_data(newdata, predictor.needs())
    if not source.partitioned:
        return _labelled(predictor.for_frame(source.frame()), predictor.names, source.index)

    def work(part: pd.DataFrame) -> Any:
        return _labelled(predictor.for_frame(Source(part, keep=False).frame()), predictor.names, part.index)

    data = source.select(predictor.needs() or source.names[:1])
    return _lazily(data, work, _labelled([np.zeros(0)] * len(predictor.names), predictor.names, data._meta.index))


def augmented(fit: Inference) -> Any:
    source, encoder, diagnoser = fit.model.source, fit.model.encoder, Diagnoser(fit)
    renamed = {name: f"{name}_data" for name in DIAGNOSTICS if name in source.names}
    if any(name in source.names for name in renamed.values()):
        raise StatregError(f"The data's {listing(renamed)} would be overwritten. Rename it before fitting.")
    if renamed:
        warn(f"augment() adds {listing(renamed)}, so the data's own is renamed {listing(renamed.values())}.")

    def joined(data: pd.DataFrame, values: list[Array], kept: Array | None) -> pd.DataFrame:
        added = pd.DataFrame({name: spread_out(v, kept, len(data)) for name, v in zip(DIAGNOSTICS, values)}, data.index)
        return pd.concat([data.rename(columns=renamed), added], axis=1)

    if not source.partitioned:
        return joined(source.to_pandas(), list(fit.diagnostics.values()), fit.model.kept)
    empty = joined(source.data._meta, [np.zeros(0)] * len(DIAGNOSTICS), None)
    return _lazily(source.data, lambda part: joined(part, *_read(encoder, part, diagnoser)), empty)
