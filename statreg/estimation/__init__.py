"""From a model and its options to a `Solution`: which solver serves which method and penalty."""

import math

from statreg.estimation.penalised import estimate_penalised
from statreg.estimation.solution import Solution
from statreg.estimation.subset import estimate_subset
from statreg.estimation.unpenalised import estimate_unpenalised
from statreg.model_frame import TrainingData
from statreg.options import Options
from statreg.parallel import serial_blas

__all__ = ["Solution", "estimate"]


def estimate(model: TrainingData, options: Options) -> Solution:
    design = model.design
    with serial_blas(math.inf if options.penalty else design.totals.rows * design.width):
        if options.penalty is None:
            return estimate_unpenalised(design, options.loss, options)
        return (estimate_subset if options.penalty == "subset" else estimate_penalised)(model, options)
