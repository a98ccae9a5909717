"""Ordinary and weighted least squares."""

import math

from statreg.covariance import CovarianceEstimator, ModelBased
from statreg.covariance.base import Bread
from statreg.design import Design
from statreg.linalg import Array
from statreg.losses.location import Squared
from statreg.methods.base import ALL_PENALTIES, Labels, Method, Statistic
from statreg.methods.estimate import Estimate
from statreg.methods.location import LocationMethod
from statreg.solvers.conditioning import condition
from statreg.solvers.least_squares import solve_least_squares
from statreg.solvers.solution import Coefficients, Solution

_CLASSICAL = ModelBased("classical")


class LeastSquares(LocationMethod):
    name = "ols"
    loss = Squared()
    penalties = ALL_PENALTIES
    has_normal_errors = True
    labels = Labels(
        "Least squares",
        "ols",
        "ordinary",
        (Statistic("Residual SD", "sigma"), Statistic("R2", "rsquared"), Statistic("Adjusted R2", "rsquared_adj")),
        named_with_penalty=False,
    )

    def describe_objective(self, estimate: Estimate) -> str:
        return "sum of squared residuals"

    def _solve(self, design: Design, start: Array | None) -> Solution:
        problem = condition(design)
        working, coef, rss = solve_least_squares(problem)
        return Solution.of(problem, problem.design, Coefficients.of(problem, working, coef), self.loss, rss)

    def null_deviance(self, estimate: Estimate, constant: Design) -> float:
        return self.solve(constant).deviance if constant.width else super().null_deviance(estimate, constant)

    @property
    def full_model_method(self) -> Method:
        return self

    def has_rows_to_spare(self, design: Design) -> bool:
        return design.totals.nobs - design.coefficient_count >= min(max(design.width / 10, 5), 30)

    def sigma(self, estimate: Estimate) -> float:
        return math.sqrt(estimate.deviance / estimate.df_resid) if estimate.has_residual_df else math.nan

    def log_likelihood(self, estimate: Estimate) -> float:
        return self.loss.log_likelihood(estimate.solution.design, estimate.deviance)  # which needs no residuals

    def covariance(self, name: str | None = None) -> CovarianceEstimator:
        return _CLASSICAL

    def bread(self, estimate: Estimate) -> Bread:
        return Bread(estimate.hat_inverse)

    def notes(self, estimate: Estimate) -> list[str]:
        if estimate.has_residual_df and self.is_rounding(estimate, estimate.deviance):
            return ["The fit is exact, so its standard errors and tests reflect only rounding."]
        return []
