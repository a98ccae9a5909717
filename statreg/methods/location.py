"""What the methods whose loss is a function of the residual share."""

from dataclasses import replace
from typing import cast

import numpy as np

from statreg.covariance import HETEROSKEDASTIC, CovarianceEstimator
from statreg.covariance.base import WorkingModel
from statreg.design import Block, Design
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.losses.location import LocationLoss, mad_scale, rounding_floor
from statreg.methods.base import Method
from statreg.methods.estimate import Estimate
from statreg.solvers.conditioning import Conditioned, condition
from statreg.solvers.newton import Newton
from statreg.solvers.objective import Objective
from statreg.solvers.solution import Coefficients, Solution
from statreg.tolerances import TINY

ON_THE_FIT = 1e-10  # a residual's share of the fitted value


class LocationMethod(Method):
    """By default it is solved by Newton's loop, its errors are a sandwich's, and its scale is the residuals' MAD."""

    def _solve(self, design: Design, start: Array | None) -> Solution:
        problem, stored = conditioned(design, start)
        working = Newton(problem.start).minimise(Objective(stored, self.loss))
        return Solution.of(problem, stored, Coefficients.of(problem, working), self.loss)

    def covariance(self, name: str | None = None) -> CovarianceEstimator:
        return HETEROSKEDASTIC["HC1"]

    def null_deviance(self, estimate: Estimate, constant: Design) -> float:
        coef = self._null_coef(estimate.loss, constant) if constant.width else np.zeros(0)
        return estimate.loss.deviance(constant.at(coef))

    def _null_coef(self, loss: Loss, constant: Design) -> Array:
        median = constant.quantiles(lambda block: block.target, [0.5])
        return Newton(median, damping=1.0).minimise(Objective(constant, loss))

    def sigma(self, estimate: Estimate) -> float:
        return mad_scale(estimate.solution.fitted)

    def dispersion(self, estimate: Estimate) -> float:
        return estimate.sigma**2

    def is_rounding(self, estimate: Estimate, deviance: float) -> bool:
        residual = np.full(1, rounding_floor(estimate.data.design) / 10)
        loss = cast(LocationLoss, estimate.loss).rho(residual)[0].item()
        return not deviance or deviance <= 2 * estimate.nobs * loss

    def working_model(self, estimate: Estimate) -> WorkingModel:
        return WorkingModel(estimate.solution.design, lambda block: block.mass, estimate.hat_inverse)

    def hat_inverse(self, solution: Solution) -> Array:
        return solution.inverse_hessian(solution.gram) if solution.is_shrunk else solution.gram_inverse


class DownweightingMethod(LocationMethod):
    """An M-estimator, whose loss gives less say to rows that are far out by its scale. That scale may be zero."""

    downweights = True
    default_plots = ("residuals", "qq", "weights", "leverage")

    def null_deviance(self, estimate: Estimate, constant: Design) -> float:
        return 0.0 if estimate.zero_scale else super().null_deviance(estimate, constant)

    def robustness(self, loss: Loss, block: Block, eta: Array, dispersion: float) -> Array:
        if not dispersion:  # in the limit, only the rows on the fit count
            return 1.0 * np.isclose(block.y, eta, rtol=ON_THE_FIT, atol=TINY)
        return cast(LocationLoss, loss).robustness(block.residuals(eta))


def conditioned(design: Design, start: Array | None) -> tuple[Conditioned, Design]:
    """The problem in working coordinates, from `start` if that is in them too, and its rows ready for many passes."""
    problem = condition(design)
    if start is not None and problem.basis.is_identity:
        problem = replace(problem, start=start)
    return problem, problem.design.stored()
