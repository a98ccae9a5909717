"""From training data and a `Spec` to a `Solution`, and for a penalised fit the `Selection` that led to it."""

from statreg.errors import StatregError
from statreg.estimation.best_subset import solve_subset
from statreg.estimation.large_factor import by_elimination
from statreg.estimation.selection import Selection
from statreg.estimation.shrinkage import solve_shrunk
from statreg.model_frame import TrainingData
from statreg.parallel import serial_blas
from statreg.solvers.solution import Solution
from statreg.spec import BestSubset, Spec

__all__ = ["Selection", "solve"]


def solve(data: TrainingData, spec: Spec) -> tuple[Solution, Selection | None]:
    design, penalty = data.design, spec.penalty
    if design.levels:
        spec.method.check_absorbs(design)
    if penalty is None:
        with serial_blas(design.totals.rows * (design.width + len(design.levels))):
            return by_elimination(data, spec) or spec.method.unbiased(spec.method.solve(design)), None
    with serial_blas():
        if isinstance(penalty, BestSubset):
            if design.levels:
                raise StatregError(
                    "A best subset cannot absorb effects. Enter each as factor(g), and name it in keep=."
                )
            return solve_subset(data, spec, penalty)
        if design.levels:
            design.whole("A penalised fit with absorbed effects")
        solution, selection = solve_shrunk(data, spec, penalty)
        return spec.method.unbiased(solution), selection
