"""From training data and a `Spec` to a `Solution`, and for a penalised fit the `Selection` that led to it."""

from statreg.estimation.best_subset import solve_subset
from statreg.estimation.selection import Selection
from statreg.estimation.shrinkage import solve_shrunk
from statreg.model_frame import TrainingData
from statreg.parallel import serial_blas
from statreg.solvers.solution import Solution
from statreg.spec import BestSubset, Spec

__all__ = ["Selection", "solve"]


def solve(data: TrainingData, spec: Spec) -> tuple[Solution, Selection | None]:
    design, penalty = data.design, spec.penalty
    if penalty is None:
        with serial_blas(design.totals.rows * design.width):
            return spec.method.solve(design), None
    with serial_blas():
        if isinstance(penalty, BestSubset):
            return solve_subset(data, spec, penalty)
        return solve_shrunk(data, spec, penalty)
