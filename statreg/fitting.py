"""One fit from start to end: read the data, solve, and warn."""

from statreg.data.frames import Source
from statreg.errors import StatregError, warn
from statreg.inference.notes import fit_warnings
from statreg.inference.regression import Regression
from statreg.model_frame import TrainingData, prepare_data
from statreg.model_frame.training import Context, blame_missing
from statreg.progress import progress_bar, silent
from statreg.spec import Spec, with_weights_settled


def run(formula: str, source: Source, spec: Spec, context: Context) -> Regression:
    if not source.partitioned:
        return run_prepared(*_prepared(formula, source, spec, context))
    with progress_bar(spec.progress, "Reading partitions", None, "pass") as source.counter.tick:
        try:
            return run_prepared(*_prepared(formula, source, spec, context))
        finally:
            source.counter.tick = silent


def _prepared(formula: str, source: Source, spec: Spec, context: Context) -> tuple[TrainingData, Spec]:
    data = prepare_data(formula, source, spec.rows, context)
    settled = with_weights_settled(spec, data)
    if (
        settled.rows.columns.keys() != spec.rows.columns.keys()
    ):  # the weights are of another kind than they were read as
        data = prepare_data(formula, source, settled.rows, context)
    return data, settled


def run_prepared(data: TrainingData, spec: Spec) -> Regression:
    try:
        regression = Regression.of(data, spec)
        warnings = fit_warnings(regression)
    except StatregError as error:
        blame_missing(error, data.length, data.design.totals.rows, data.dropped)
        raise
    for warning in warnings:
        warn(warning)
    return regression
