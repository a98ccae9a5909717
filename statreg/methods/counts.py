"""Poisson and negative binomial regression."""

import math

from statreg.covariance import CovarianceEstimator
from statreg.losses import Support
from statreg.methods.base import Statistic
from statreg.methods.estimate import Estimate
from statreg.methods.glm import GLM, pearson_dispersion

LEAST_DF = 5
NOTABLE_EXCESS = 1.25  # a dispersion worth a note, once three of its standard errors are allowed for


class PoissonRegression(GLM):
    def support(self, covariance: CovarianceEstimator) -> Support:
        """With a sandwich only the mean need be right, so amounts will do."""
        return Support.NON_NEGATIVE if covariance.is_robust else Support.COUNT

    def notes(self, estimate: Estimate, covariance: CovarianceEstimator) -> list[str]:
        if covariance.is_robust or estimate.df_resid <= LEAST_DF:
            return []
        excess, chance = pearson_dispersion(estimate), math.sqrt(2 / estimate.df_resid)
        if excess <= NOTABLE_EXCESS + 3 * chance:
            return []
        return [
            f"The counts vary {excess:.3g} times as much as Poisson counts would, so these standard errors are too "
            'small. Use method="negbin" or cov_type="HC1".'
        ]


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
