"""The quantile lasso: the linear programme with a further row for each penalised column (Koenker 2005, 4.9)."""

from statreg.design.block import times
from statreg.linalg import Array
from statreg.losses.location import Quantile
from statreg.solvers.paths.base import Point
from statreg.solvers.paths.working_set import RowPath
from statreg.solvers.quantile import solve_quantile, solve_rows

SIMPLEX_ROWS = 5000  # up to this many, pivoting on from the last vertex beats solving in a band
SCREENED_NULL_ROWS = 20_000  # up to this many, the null fit is solved on all the rows, for its exact slopes


class QuantilePath(RowPath):
    loss: Quantile
    batch = 1
    slopes: Array | None = None  # of each row at the last vertex, if all the rows were in its programme

    def extend(self, new: Array) -> None:
        super().extend(new)
        self.gram = self.working.gram()
        self.basis: Array | None = None  # of the last vertex, while the programme keeps its shape

    def solve(self, exact: bool) -> None:
        l1, rows = self.step.strength * self.step.penalty.l1_weights, self.design.totals.rows
        penalised, earlier = l1.any(), self.basis
        self.basis = self.slopes = None
        if penalised:
            on_all_rows = self.outside.any() or rows <= SIMPLEX_ROWS  # screening needs every row's slope
        else:
            on_all_rows = self.outside.any() and rows < SCREENED_NULL_ROWS
        if not (on_all_rows and self.design.in_memory) or self.design.levels:
            start, l1s = self.with_effects, l1 if penalised else None
            self.with_effects = solve_quantile(self.working, self.loss.tau, start, self.gram, l1s)
        elif penalised:
            vertex = solve_rows(self.working.block, self.loss.tau, self.coef, self.n, l1, basis=earlier)
            self.coef, self.basis, self.slopes = vertex
        else:
            self.coef, _, self.slopes = solve_rows(self.working.block, self.loss.tau, self.coef, self.n, l1)

    def gradient(self, points: list[Point], exact: bool) -> Array:
        if self.design.levels:
            return self.absorbed_gradient()
        if self.slopes is None:  # needed only to start the grid, so the rows on the fit may be left out
            coef = points[0].coef
            return self.design.reduce(
                lambda block: times(self.loss.derivatives(block, block.eta(coef))[1], block.freq) @ block.X
            )[None]
        return -(self.slopes @ self.design.block.X)[None]
