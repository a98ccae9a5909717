"""Losses of particular families and links, fused for speed and for accuracy in the tails.

Each gives the same deviances, derivatives and residuals as `GLMLoss`, which serves every other pair.
"""

import numpy as np
from scipy.special import xlogy

from statreg.design import Block
from statreg.design.block import times
from statreg.linalg import Array
from statreg.losses.base import Derivatives
from statreg.losses.confined import ConfinedLoss
from statreg.losses.families import (
    Binomial,
    Family,
    Gamma,
    NegativeBinomial,
    Poisson,
    QuasiBinomial,
    QuasiPoisson,
    Tweedie,
)
from statreg.losses.glm import GLMLoss
from statreg.losses.links import LARGEST_ETA, Link, Log, Logit, ProbabilityLink, bounded_exp


class BinomialLoss(GLMLoss):
    link: ProbabilityLink

    def kernel(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        (event, other), rest = self.link.outcome_losses(eta), 1 - y
        curvature = y * event.curvature + rest * other.curvature if curved else None
        return y * event.value + rest * other.value, y * event.slope + rest * other.slope, curvature

    def is_on_its_side(self, block: Block, eta: Array) -> Array:
        return block.y == (eta > self.link(np.array(0.5)))

    def saturated(self, y: Array) -> Array:
        return Binomial.entropy(y)

    def information(self, block: Block, eta: Array) -> Array:
        event, other = self.link.outcome_losses(eta)
        return times(-event.slope * other.slope, block.weights)

    def pearson_residuals(self, block: Block, eta: Array) -> Array:
        """(y - p) / sqrt(p q) from the odds, since q = 1 - p may round to zero. A separated row gets next to zero."""
        event, other = self.link.outcome_losses(np.clip(eta, -LARGEST_ETA, LARGEST_ETA))
        half_log_odds = (other.value - event.value) / 2
        residuals = block.y * bounded_exp(-half_log_odds) - (1 - block.y) * bounded_exp(half_log_odds)
        return times(residuals, block.residual_scales)


class LogisticLoss(BinomialLoss):
    def kernel(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        odds = np.exp(-np.abs(eta))  # of the less likely outcome, so that nothing overflows
        total = 1 + odds
        rare = odds / total
        excess: Array = (eta >= 0) - y
        value = np.log(total) + excess * eta
        return value, excess - np.copysign(rare, eta + 0.0), rare / total if curved else None

    def information(self, block: Block, eta: Array) -> Array:
        odds = np.exp(-np.abs(eta))
        return times(odds / (1 + odds) ** 2, block.weights)


class PoissonLogLoss(GLMLoss):
    def kernel(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        mean = bounded_exp(eta)
        return mean - y * eta, mean - y, mean if curved else None

    def saturated(self, y: Array) -> Array:
        return y - xlogy(y, y)

    def information(self, block: Block, eta: Array) -> Array:
        return times(bounded_exp(eta), block.weights)


class NegativeBinomialLogLoss(PoissonLogLoss):
    family: NegativeBinomial

    def kernel(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        alpha = self.family.alpha
        if not alpha:
            return super().kernel(y, eta, curved)
        mean = bounded_exp(eta)
        spread = 1 + alpha * mean
        value = (y + 1 / alpha) * np.log1p(alpha * mean) - y * np.minimum(eta, LARGEST_ETA)
        return value, (mean - y) / spread, mean / spread * (1 + alpha * y) / spread if curved else None

    def saturated(self, y: Array) -> Array:
        alpha = self.family.alpha
        return (y + 1 / alpha) * np.log1p(alpha * y) - xlogy(y, y) if alpha else super().saturated(y)

    def information(self, block: Block, eta: Array) -> Array:
        mean = bounded_exp(eta)
        return times(mean / (1 + self.family.alpha * mean), block.weights)


class GammaLogLoss(GLMLoss):
    def kernel(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        ratio = y * bounded_exp(-eta)
        return ratio + eta, 1 - ratio, ratio if curved else None

    def saturated(self, y: Array) -> Array:
        return 1 + np.log(y)

    def information(self, block: Block, eta: Array) -> Array:
        return times(np.ones(len(eta)), block.weights)

    def pearson_residuals(self, block: Block, eta: Array) -> Array:
        return times(block.y / self.link.inverse(eta) - 1, block.residual_scales)

    def unit(self, mean_loss: float, mean_weight: float) -> float:
        return mean_weight  # the kernel holds log y, so its mean says nothing of the dispersion


class TweedieLogLoss(GLMLoss):
    family: Tweedie

    def kernel(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        falling, rising = self.family.power - 1, 2 - self.family.power
        observed, expected = y * bounded_exp(-falling * eta), bounded_exp(rising * eta)
        value = observed / falling + expected / rising
        return value, expected - observed, falling * observed + rising * expected if curved else None

    def saturated(self, y: Array) -> Array:
        return self.family.least(y)

    def information(self, block: Block, eta: Array) -> Array:
        return times(bounded_exp((2 - self.family.power) * eta), block.weights)


_FUSED: dict[tuple[type[Family], type[Link]], type[GLMLoss]] = {
    (Binomial, Logit): LogisticLoss,
    (QuasiBinomial, Logit): LogisticLoss,
    (Poisson, Log): PoissonLogLoss,
    (QuasiPoisson, Log): PoissonLogLoss,
    (Tweedie, Log): TweedieLogLoss,
    (NegativeBinomial, Log): NegativeBinomialLogLoss,
    (Gamma, Log): GammaLogLoss,
}


def glm_loss(family: Family, link: Link) -> GLMLoss:
    if link.name in family.confining_links:
        return ConfinedLoss(family, link, typical=0.5)
    binary = isinstance(family, Binomial) and isinstance(link, ProbabilityLink)
    return _FUSED.get((type(family), type(link)), BinomialLoss if binary else GLMLoss)(family, link)
