"""Huber's (1964) M-estimator."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from statreg.covariance import Covariance, CovarianceEstimator, EstimatingEquations
from statreg.covariance.base import Bread
from statreg.covariance.effects import EffectsCovariance
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.design import residuals_of
from statreg.digits import significant
from statreg.linalg import Array
from statreg.losses.location import Huber
from statreg.methods.base import CONVEX_PENALTIES, Labels, Statistic
from statreg.methods.estimate import Estimate
from statreg.methods.high_leverage import high_leverage_notes
from statreg.methods.location import DownweightingMethod, conditioned
from statreg.solvers.huber import solve_huber
from statreg.solvers.solution import Coefficients, Solution

LEAST_CURVATURE = 1e-10  # so that a level with no row inside delta gets a huge error rather than none


@dataclass(frozen=True)
class HuberRegression(DownweightingMethod):
    c: float = 1.345  # 95% efficiency under normal errors
    delta: float | None = None

    name = "huber"
    options = ("c", "delta")
    penalties = CONVEX_PENALTIES
    labels = Labels(
        "Huber regression",
        "huber",
        "Huber-loss",
        (Statistic("Scale (MAD)", "sigma"), Statistic("Huber-loss R2", "rsquared")),
        zero_scale_cure="To fix the threshold instead, give delta=.",
    )

    @property
    def loss(self) -> Huber:
        return Huber(self.delta) if self.delta else Huber(1.0, self.c)

    def describe_objective(self, estimate: Estimate) -> str:
        how = "fixed" if self.delta else f"{self.c:g} x scale"
        return f"Huber loss, delta = {significant(cast(Huber, estimate.loss).delta)} ({how})"

    def _solve(self, design: Design, start: Array | None) -> Solution:
        problem, stored = conditioned(design, start)
        working, loss = solve_huber(problem, stored, self.loss)
        deviance = 0.0 if loss.free_scale == 0 else None
        return Solution.of(problem, stored, Coefficients.of(problem, working), loss, deviance)

    def sigma(self, estimate: Estimate) -> float:
        scale = estimate.loss.free_scale
        return estimate.loss.estimate_scale(estimate.solution.fitted) if scale is None else scale

    def zero_scale(self, estimate: Estimate) -> bool:
        return estimate.loss.free_scale == 0

    def covariance(self, name: str | None = None) -> CovarianceEstimator:
        return HuberH1()

    def bread(self, estimate: Estimate) -> Bread:
        loss, working = estimate.loss, estimate.solution.working

        def curvatures(block: Block) -> Array:
            least = times(np.full(len(block), LEAST_CURVATURE), block.weights)
            return times(loss.information(block, block.eta(working)) + least, block.freq)

        return Bread.weighted(estimate.solution, curvatures)

    def notes(self, estimate: Estimate) -> list[str]:
        return high_leverage_notes(estimate)


class HuberH1(CovarianceEstimator):
    """The variance of psi over the squared mean of psi', with a small-sample correction (Huber 1981, 7.6)."""

    name = "nonrobust"

    def estimate(self, equations: EstimatingEquations) -> Covariance:
        solution, (variance, share) = equations.solution, _variance_and_share(equations)
        if not solution.is_shrunk:
            matrix = solution.gram_inverse / share**2
        else:
            bread = solution.inverse_hessian(share * solution.gram)
            matrix = bread @ solution.gram @ bread
        return Covariance(variance * matrix, equations.reference_df, "Huber's H1")

    def of_effects(self, equations: EstimatingEquations) -> EffectsCovariance:
        variance, share = _variance_and_share(equations)
        return EffectsCovariance.modelled(equations.solution, variance / share**2)


def _variance_and_share(equations: EstimatingEquations) -> tuple[float, float]:
    """Of psi, corrected; and the mean of psi'."""
    solution, loss = equations.solution, cast(Huber, equations.solution.loss)
    delta, exact = loss.delta, loss.exact_share * equations.nobs
    nobs = equations.nobs - exact

    def summarise(block: Block) -> tuple[float, float]:
        size = np.abs(residuals_of(block))
        return block.total(size <= delta), block.total(np.minimum(size, delta) ** 2)

    inside, squares = solution.fitted.reduce(summarise)
    share = max(inside - exact, 0.5) / nobs
    correction = 1 + (solution.edf - exact) / nobs * (1 - share) / share
    return correction**2 * squares / equations.df_resid, share
