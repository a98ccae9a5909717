"""What the methods share whose loss is a deviance: generalised linear, ordinal and multinomial models."""

import math

from statreg.covariance.base import Bread
from statreg.linalg import Array
from statreg.methods.base import Labels, Method, Statistic
from statreg.methods.estimate import Estimate
from statreg.solvers.solution import Solution


class DevianceMethod(Method):
    likelihood_test = "likelihood ratio"

    @property
    def full_model_method(self) -> Method:
        return self

    def sigma(self, estimate: Estimate) -> float:
        return math.nan

    def hat_inverse(self, solution: Solution) -> Array:
        return solution.inverse_hessian(solution.information)

    def bread(self, estimate: Estimate) -> Bread:
        return Bread(estimate.hat_inverse)


def deviance_labels(
    title: str, short_name: str, *own: Statistic, why_no_sigma: str, ratio: str | None, separation_cure: str
) -> Labels:
    """A method's `own` statistics follow the two deviances."""
    deviances = Statistic("Deviance", "deviance"), Statistic("Null deviance", "null_deviance")
    return Labels(
        title,
        short_name,
        "deviance",
        (*deviances, *own, Statistic("Deviance R2", "rsquared")),
        undefined={"sigma": why_no_sigma},
        ratio=ratio,
        residual="Std. deviance residual",
        plots_raw_residuals=False,
        separation_cure=separation_cure,
    )
