"""Links between the linear predictor and the mean.

A link suits every family whose means are just those that its inverse gives, and any other that lists it.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, exprel, log_ndtr, logit, ndtr, ndtri

from statreg.linalg import Array

PROBABILITIES, POSITIVE, REAL = (0.0, 1.0), (0.0, math.inf), (-math.inf, math.inf)
LARGEST_ETA = 300  # a trial step may overshoot; it must look bad without overflowing
CUBABLE_ETA = 200  # within it, the cube of exp(eta) neither overflows nor underflows
LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Link(ABC):
    """It is monotone, and every eta in its `domain` gives a mean inside `means`."""

    name: ClassVar[str]
    means: ClassVar[tuple[float, float]]  # the range of its inverse
    domain: ClassVar[tuple[float, float]] = REAL
    exponentiates: ClassVar[bool] = False  # whether the exponential of a coefficient means anything

    @abstractmethod
    def __call__(self, mean: Array) -> Array: ...

    @abstractmethod
    def inverse(self, eta: Array) -> Array:
        """The mean. Separation can make `eta` infinite."""

    @abstractmethod
    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        """The first and second of `inverse`."""

    def gradient(self, eta: Array) -> Array:
        return self.derivatives(eta)[0]

    def along(self, eta: Array, rate: Array) -> tuple[Array, Array]:
        """How fast the mean changes as eta moves at this rate, and how fast its `gradient` does."""
        first, second = self.derivatives(eta)
        return first * rate, second * rate

    def bounded(self, eta: Array) -> Array:
        """Held to where the variance of its mean can be computed."""
        return eta

    def ratio_name(self, mean_name: str) -> str | None:
        """What an exponentiated coefficient is, where the family calls its mean `mean_name`."""
        return None


class Identity(Link):
    name, means = "identity", REAL
    exponentiates = True  # the response may be a logarithm

    def __call__(self, mean: Array) -> Array:
        return mean

    def inverse(self, eta: Array) -> Array:
        return eta

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        return np.ones_like(eta), np.zeros_like(eta)


class Additive(Identity):
    """The identity as a family's link, whose coefficients are differences of the mean itself."""

    exponentiates = False


class SquareRoot(Link):
    name, means, domain = "sqrt", POSITIVE, POSITIVE

    def __call__(self, mean: Array) -> Array:
        return np.sqrt(mean)

    def inverse(self, eta: Array) -> Array:
        return np.maximum(eta, 0) ** 2

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        return 2 * np.maximum(eta, 0), 2.0 * (eta > 0)


class Reciprocal(Link):
    name, means, domain = "inverse", POSITIVE, POSITIVE

    def __call__(self, mean: Array) -> Array:
        return self.inverse(mean)

    def inverse(self, eta: Array) -> Array:
        with np.errstate(divide="ignore"):
            return 1 / (np.maximum(eta, 0) + 0.0)

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        mean = self.inverse(eta)
        return -mean * mean, 2 * mean**3


class Log(Link):
    name, means, exponentiates = "log", POSITIVE, True

    def __call__(self, mean: Array) -> Array:
        return np.log(mean)

    def inverse(self, eta: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        mean = self.inverse(eta)
        return mean, mean

    def bounded(self, eta: Array) -> Array:
        return np.clip(eta, -CUBABLE_ETA, CUBABLE_ETA)

    def ratio_name(self, mean_name: str) -> str:
        return f"{mean_name} ratio"


class OutcomeLoss(NamedTuple):
    """Minus the logarithm of an outcome's probability, with its derivatives in eta."""

    value: Array
    slope: Array
    curvature: Array


class ProbabilityLink(Link):
    means = PROBABILITIES
    is_symmetric: ClassVar[bool] = False  # whether the two outcomes change places with the sign of eta

    @abstractmethod
    def outcome_losses(self, eta: Array) -> tuple[OutcomeLoss, OutcomeLoss]:
        """Of the event and of its absence, accurate far into the tails, where one less the mean would round to 0."""


class Logit(ProbabilityLink):
    name, exponentiates, is_symmetric = "logit", True, True

    def __call__(self, mean: Array) -> Array:
        return logit(mean)

    def inverse(self, eta: Array) -> Array:
        return expit(eta)

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        odds = np.exp(-np.abs(eta))  # of the less likely outcome, so that nothing overflows
        total = 1 + odds
        density = odds / (total * total)
        return density, np.copysign(density * (odds - 1) / total, -eta)

    def outcome_losses(self, eta: Array) -> tuple[OutcomeLoss, OutcomeLoss]:
        odds, is_likely = np.exp(-np.abs(eta)), eta > 0
        common, least = 1 / (1 + odds), np.log1p(odds)
        rare = odds * common
        p, q, curvature = np.where(is_likely, common, rare), np.where(is_likely, rare, common), rare * common
        event = OutcomeLoss(least - np.minimum(eta, 0), -q, curvature)
        return event, OutcomeLoss(least + np.maximum(eta, 0), p, curvature)

    def ratio_name(self, mean_name: str) -> str:
        return "Odds ratio"


class Probit(ProbabilityLink):
    name, is_symmetric = "probit", True

    def __call__(self, mean: Array) -> Array:
        return ndtri(mean)

    def inverse(self, eta: Array) -> Array:
        return ndtr(eta)

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        eta = np.clip(eta, -50, 50)  # the density is zero by then, and infinity times zero would be NaN
        density = np.exp(-eta * eta / 2 - LOG_ROOT_TWO_PI)
        return density, -eta * density

    def outcome_losses(self, eta: Array) -> tuple[OutcomeLoss, OutcomeLoss]:
        eta = np.clip(eta, -1e6, 1e6)  # so that its square keeps some digits of the ratios below
        log_tail, positive = log_ndtr(-np.abs(eta)), eta > 0
        log_rest = np.log1p(-np.exp(log_tail))
        log_p, log_q = np.where(positive, log_rest, log_tail), np.where(positive, log_tail, log_rest)
        log_density = -eta * eta / 2 - LOG_ROOT_TWO_PI
        up, down = np.exp(log_density - log_p), np.exp(log_density - log_q)  # inverse Mills ratios
        return OutcomeLoss(-log_p, -up, up * (up + eta)), OutcomeLoss(-log_q, down, down * (down - eta))


class ComplementaryLogLog(ProbabilityLink):
    """exp(eta) is the cumulative hazard, so the event's probability is 1 - exp(-exp(eta))."""

    name, exponentiates = "cloglog", True

    def __call__(self, mean: Array) -> Array:
        return np.log(-np.log1p(-mean))

    def inverse(self, eta: Array) -> Array:
        return -np.expm1(-bounded_exp(eta))

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        hazard = bounded_exp(eta)
        density = hazard * np.exp(-hazard)
        return density, density * (1 - hazard)

    def outcome_losses(self, eta: Array) -> tuple[OutcomeLoss, OutcomeLoss]:
        eta = np.minimum(eta, LARGEST_ETA)
        hazard = np.exp(eta)
        log_p, up = eta + np.log(exprel(-hazard)), 1 / exprel(hazard)  # exprel(x) is (exp(x) - 1) / x, and 1 at zero
        return OutcomeLoss(-log_p, -up, np.maximum(up * (up + hazard - 1), 0)), OutcomeLoss(hazard, hazard, hazard)

    def ratio_name(self, mean_name: str) -> str:
        return "Hazard ratio"


def bounded_exp(eta: Array) -> Array:
    return np.exp(np.minimum(eta, LARGEST_ETA))


# The first that suits a family is its default.
LINKS: tuple[Link, ...] = (Additive(), Log(), Logit(), Probit(), ComplementaryLogLog(), SquareRoot(), Reciprocal())
