"""One fit from start to end: read the data, solve, and warn."""

from typing import Any

from statreg.data.frames import Source
from statreg.errors import StatregError, warn
from statreg.inference.notes import fit_warnings
from statreg.inference.regression import Regression
from statreg.model_frame import RowOptions, TrainingData, prepare_data
from statreg.model_frame.training import Context, blame_missing
from statreg.progress import progress_bar, silent
from statreg.solvers.solution import Solution
from statreg.spec import Spec, with_weights_settled


def run(formula: str, source: Source, spec: Spec, context: Context) -> Regression:
    if not source.partitioned:
        return run_prepared(*prepared(formula, source, spec, context))
    with progress_bar(spec.progress, "Reading partitions", None, "pass") as source.counter.tick:
        try:
            return run_prepared(*prepared(formula, source, spec, context))
        finally:
            source.counter.tick = silent


def prepared(
    formula: str, source: Source, spec: Spec, context: Context, designs: dict[Any, TrainingData] | None = None
) -> tuple[TrainingData, Spec]:
    """`designs` holds those already made from this source and these row-wise values, and gains any new one."""

    def read(rows: RowOptions) -> TrainingData:
        if designs is None:
            return prepare_data(formula, source, rows, context)
        in_order = rows.in_order and source.partitioned  # in memory the rows have one order anyway
        key = formula, tuple(rows.columns), rows.response, rows.weights_scale_residuals, in_order
        if key not in designs:
            designs[key] = prepare_data(formula, source, rows, context)
        return designs[key]

    data = read(spec.rows)
    settled = with_weights_settled(spec, data)
    # The weights may be of another kind than they were read as.
    return data if settled.rows.columns.keys() == spec.rows.columns.keys() else read(settled.rows), settled


def solved(data: TrainingData, spec: Spec, solution: Solution | None = None) -> tuple[Regression, list[str]]:
    """The fit, and what to warn of. `solution` is for one that was solved together with others."""
    try:
        regression = Regression.of(data, spec) if solution is None else Regression(spec, data, solution)
        return regression, fit_warnings(regression)
    except StatregError as error:
        blame_missing(error, data.length, data.design.totals.rows, data.dropped)
        raise


def run_prepared(data: TrainingData, spec: Spec) -> Regression:
    regression, warnings = solved(data, spec)
    for warning in warnings:
        warn(warning)
    return regression
