"""One fit from start to end: read the data, solve, and warn."""

from statreg.data.frames import Source
from statreg.errors import StatregError, warn
from statreg.inference.notes import fit_warnings
from statreg.inference.regression import Regression
from statreg.model_frame import TrainingData, prepare_data
from statreg.model_frame.training import Context, blame_missing
from statreg.progress import progress_bar, silent
from statreg.spec import Spec


def run(formula: str, source: Source, spec: Spec, context: Context) -> Regression:
    if not source.partitioned:
        return run_prepared(prepare_data(formula, source, spec.rows, context), spec)
    with progress_bar(spec.progress, "Reading partitions", None, "pass") as source.counter.tick:
        try:
            return run_prepared(prepare_data(formula, source, spec.rows, context), spec)
        finally:
            source.counter.tick = silent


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
