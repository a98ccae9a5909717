"""Poisson and negative binomial regression."""

import math

from statreg.covariance import CovarianceEstimator
from statreg.losses import Support
from statreg.methods.base import Statistic
from statreg.methods.estimate import Estimate
from statreg.methods.glm import GLM


class PoissonRegression(GLM):
    may_be_overdispersed = True

    def support(self, covariance: CovarianceEstimator) -> Support:
        """With a sandwich only the mean need be right, so amounts will do."""
        return Support.NON_NEGATIVE if covariance.is_robust else Support.COUNT


class NegativeBinomialRegression(GLM):
    """theta is estimated by maximum likelihood, in turn with the coefficients."""

    _family_statistics = (Statistic("Theta", "theta"),)

    def theta(self, estimate: Estimate) -> float:
        alpha = estimate.loss.free_scale
        return 1 / alpha if alpha else math.inf

    def warnings(self, estimate: Estimate) -> list[str]:
        if estimate.theta < math.inf:
            return []
        return ["The counts are no more variable than Poisson counts, so theta is infinite and the fit is Poisson's."]
