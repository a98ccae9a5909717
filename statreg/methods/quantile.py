"""Quantile regression (Koenker and Bassett 1978), and its median case, least absolute deviations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from statreg.covariance import CovarianceEstimator
from statreg.covariance.base import Bread, Correction
from statreg.design import Design
from statreg.design.block import times
from statreg.errors import StatregError, counted, listing
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.losses.location import Quantile
from statreg.methods.base import Labels, Method, Slopes, Statistic
from statreg.methods.estimate import Estimate
from statreg.methods.high_leverage import high_leverage_notes
from statreg.methods.location import LocationMethod, conditioned
from statreg.methods.quantile_density import ESTIMATORS, KERNEL, on_fit_floor, rows_on_fit
from statreg.methods.quantile_uniqueness import not_unique
from statreg.methods.quantile_window import WindowSandwich, window_bread
from statreg.methods.short_panels import FEW_ROWS, few_rows, rows_per_effect
from statreg.solvers.absorbed.within import rank_of
from statreg.solvers.quantile import solve_quantile
from statreg.solvers.quantile_process import solve_quantiles
from statreg.solvers.solution import Coefficients, Solution

LEAST_TAIL_ROWS = 2  # for each coefficient; with fewer, intervals can cover less than 90% of the time
_STATISTICS = (Statistic("Scale (MAD)", "sigma"), Statistic("Koenker-Machado R1", "rsquared"))


@dataclass(frozen=True)
class QuantileRegression(LocationMethod):
    tau: float = 0.5

    name = "quantile"
    options = ("tau",)
    penalties = ("lasso",)
    covariances = (WindowSandwich.name, *ESTIMATORS)
    weights_scale_residuals = True

    @property
    def loss(self) -> Quantile:
        return Quantile(self.tau)

    @property
    def labels(self) -> Labels:
        title = f"Quantile regression (tau = {self.tau:g})"
        return Labels(title, f"quantile {self.tau:g}", "Koenker-Machado R1", _STATISTICS)

    @property
    def quantile(self) -> float:
        return self.tau

    def describe_objective(self, estimate: Estimate) -> str:
        return "check loss"

    def _solve(self, design: Design, start: Array | None) -> Solution:
        problem, stored = conditioned(design, start)
        working = solve_quantile(stored, self.tau, problem.start, problem.gram)
        return Solution.of(problem, stored, Coefficients.of(problem, working), self.loss)

    def solve_together(self, methods: Sequence[Self], design: Design) -> list[Solution] | None:
        if design.width > design.totals.nobs:
            return None
        problem, stored = conditioned(design, None)
        found = solve_quantiles(stored, [method.tau for method in methods], problem.start, problem.gram)
        pairs = zip(methods, found)
        return [
            Solution.of(problem, stored, Coefficients.of(problem, working), method.loss) for method, working in pairs
        ]

    def check_absorbs(self, design: Design) -> None:
        design.whole("A quantile fit with absorbed effects")
        rows = rows_per_effect(design, rank_of(design))
        if rows < (needed := max(FEW_ROWS, LEAST_TAIL_ROWS / min(self.tau, 1 - self.tau))):
            raise StatregError(
                f"{few_rows(rows)}, quantile estimates would be biased (the incidental-parameter problem). This "
                f'quantile needs {needed:.0f}. Use method="huber" or least squares, or absorb a coarser factor.'
            )

    def _null_coef(self, loss: Loss, constant: Design) -> Array:
        return self.solve(constant).coefficients.finite

    def zero_scale(self, estimate: Estimate) -> bool:
        exact = rows_on_fit(estimate.solution)
        return bool(2 * exact > estimate.nobs + estimate.solution.rank or exact == estimate.nobs)

    def covariance(self, name: str | None = None) -> CovarianceEstimator:
        if name is None or name == WindowSandwich.name:
            return WindowSandwich()
        return KERNEL if name == "nonrobust" else ESTIMATORS[name]

    def bread(self, estimate: Estimate) -> Bread:
        return KERNEL.bread(estimate.solution)

    def small_sample_bread(self, estimate: Estimate) -> Bread:
        return window_bread(estimate.solution)

    def small_sample_correction(self, estimate: Estimate) -> Correction:
        """A row on the fit counts half on each side, so that the errors at tau and at 1 - tau mirror each other."""
        floor = on_fit_floor(estimate.solution)
        return lambda block, eta, scores: scores + times(0.5 * (abs(block.residuals(eta)) <= floor), block.scales)

    def slopes(self, estimate: Estimate) -> Slopes:
        floor, tau = on_fit_floor(estimate.solution), self.tau  # rows on the fit must not take their sign from rounding
        return lambda block, eta: times((block.residuals(eta) < -floor) - tau, block.residual_scales)

    def warnings(self, estimate: Estimate) -> list[str]:
        rows, width = round(min(self.tau, 1 - self.tau) * estimate.nobs, 6), estimate.solution.rank
        if estimate.is_penalised or rows >= LEAST_TAIL_ROWS * width or estimate.zero_scale:
            return []
        return [
            f"Only about {rows:,.1f} rows lie beyond this quantile, for {counted(width, 'coefficient')}, so the "
            f"standard errors and intervals cannot be trusted. They need {LEAST_TAIL_ROWS} such rows for each."
        ]

    def notes(self, estimate: Estimate) -> list[str]:
        notes, solution = [], estimate.solution
        if not solution.is_shrunk and not estimate.zero_scale and len(free := not_unique(solution, self.tau)):
            notes.append(
                f"The fit is not unique: other values of {listing(estimate.data.layout.names[j] for j in free)} give "
                "the same loss, as for the median of an even number of rows. The lowest fit is shown."
            )
        return notes + high_leverage_notes(estimate)


class LeastAbsoluteDeviations(QuantileRegression):
    name = "lad"
    uninherited = ("tau",)
    labels = Labels("Least absolute deviations", "lad", "Koenker-Machado R1", _STATISTICS)

    def configured(self, options: Mapping[str, Any]) -> Method:
        if (tau := options.get("tau", self.tau)) != self.tau:
            raise StatregError(f'method="lad" fits the median. For tau={tau}, use method="quantile".')
        return self

    def describe_objective(self, estimate: Estimate) -> str:
        return "sum of absolute residuals"
