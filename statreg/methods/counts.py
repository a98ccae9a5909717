"""Poisson and negative binomial regression."""

import math
from typing import cast

from scipy.special import polygamma

from statreg.covariance import CovarianceEstimator
from statreg.design import Block
from statreg.design.block import times
from statreg.linalg import Array
from statreg.losses import Support
from statreg.losses.glm import GLMLoss
from statreg.methods.base import Statistic
from statreg.methods.estimate import Estimate
from statreg.methods.glm import GLM, INFORMATION
from statreg.methods.overdispersion import UnlessOverfitted


class PoissonRegression(GLM):
    may_be_overdispersed = True

    def support(self, covariance: CovarianceEstimator) -> Support:
        """With a sandwich only the mean need be right, so amounts will do."""
        return Support.NON_NEGATIVE if covariance.is_robust else Support.COUNT


class NegativeBinomialRegression(GLM):
    """theta is estimated by maximum likelihood, in turn with the coefficients."""

    _family_statistics = (Statistic("Theta", "theta"), Statistic("Theta's std. error", "theta_se"))

    def covariance(self, name: str | None = None) -> CovarianceEstimator:
        return super().covariance(name) if name else UnlessOverfitted(INFORMATION.label)

    def theta(self, estimate: Estimate) -> float:
        alpha = estimate.loss.free_scale
        return 1 / alpha if alpha else math.inf

    def theta_se(self, estimate: Estimate) -> float:
        """From the observed information, with the coefficients held fixed, to which theta is orthogonal."""
        theta, loss = estimate.theta, cast(GLMLoss, estimate.loss)
        if theta == math.inf:
            return math.nan

        def curvatures(block: Block, eta: Array) -> Array:
            y, total = block.y, theta + loss.mean(eta)
            rational = 2 / total - 1 / theta - (theta + y) / (total * total)
            return times(polygamma(1, theta) - polygamma(1, theta + y) + rational, block.weights)

        information = float(estimate.solution.fitted.total(curvatures))
        return 1 / math.sqrt(information) if information > 0 else math.nan

    def warnings(self, estimate: Estimate) -> list[str]:
        poisson = "The counts are no more variable than Poisson counts, so theta is infinite and the fit is Poisson's."
        return super().warnings(estimate) + ([] if estimate.theta < math.inf else [poisson])
