"""The deviances of generalised linear models."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaln, digamma, expit, gammaln, log_ndtr, ndtr, xlogy

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.linalg import Array
from statreg.losses.base import Derivatives, Loss
from statreg.losses.roots import fixed_point

PERFECT_FIT = 1e-7
LARGEST_ETA = 300
LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class GeneralisedLoss(Loss):
    @abstractmethod
    def shape(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        """For a row of weight one: minus the log-likelihood's kernel, and its derivatives in eta."""

    @abstractmethod
    def saturated(self, y: Array) -> Array:
        """The least value that the kernel can take."""

    @abstractmethod
    def variance(self, mean: Array) -> Array: ...

    def constant(self, block: Block) -> Array:
        """The part of each row's log-likelihood that does not depend on eta."""
        raise NotImplementedError

    def escapes(self, y: Array, eta: Array) -> Array:
        """+1 or -1 for rows fitted so closely that eta may be on its way to that infinity, else 0."""
        return np.zeros(len(y))

    def derivatives(self, block: Block, eta: Array, damping: float | None = None) -> Derivatives:
        value, slope, curvature = self.shape(block.y, eta, damping is not None)
        if curvature is not None and (damping or 0) > 1e-6:  # far out the loss is straight, and would give a wild step
            curvature = np.maximum(curvature, damping * np.abs(slope))
        w = block.weights
        if w is None:
            return value, slope, curvature
        return value * w, slope * w, None if curvature is None else curvature * w

    def unit(self, mean_loss: float, mean_weight: float) -> float:
        return mean_weight

    def deviances(self, block: Block, eta: Array) -> Array:
        return times(2 * (self.shape(block.y, eta, False)[0] - self.saturated(block.y)), block.weights)

    def log_likelihood(self, fitted: Design, deviance: float) -> float:
        return float(fitted.total(lambda block, eta: self.constant(block) - self.derivatives(block, eta)[0]))


class Binomial(GeneralisedLoss):
    likelihood = "binomial"

    def saturated(self, y: Array) -> Array:
        return -xlogy(y, y) - xlogy(1 - y, 1 - y)

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def constant(self, block: Block) -> Array:
        if block.trials is None:
            return np.zeros(len(block))
        n, successes = block.trials, block.y * block.trials
        return (gammaln(n + 1) - gammaln(successes + 1) - gammaln(n - successes + 1)) * block.weights / n

    def escapes(self, y: Array, eta: Array) -> Array:
        mean = self.mean(eta)
        return ((y == 1) & (mean > 1 - PERFECT_FIT)) * 1.0 - ((y == 0) & (mean < PERFECT_FIT))


@dataclass(frozen=True)
class Logistic(Binomial):
    def shape(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        odds = np.exp(-np.abs(eta))  # of the less likely outcome, so that nothing overflows
        total = 1 + odds
        rare = odds / total
        excess: Array = (eta >= 0) - y
        value = np.log(total) + excess * eta
        return value, excess - np.copysign(rare, eta + 0.0), rare / total if curved else None

    def start(self, block: Block) -> Array:
        return 5 * block.y - 2.5

    def mean(self, eta: Array) -> Array:
        return expit(eta)

    def mean_derivatives(self, eta: Array) -> tuple[Array, Array]:
        p, q = expit(eta), expit(-eta)
        return p * q, p * q * (q - p)


@dataclass(frozen=True)
class Probit(Binomial):
    def shape(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        log_p, log_q, up, down = _probit_parts(eta)
        curvature = y * up * (up + eta) + (1 - y) * down * (down - eta) if curved else None
        return -y * log_p - (1 - y) * log_q, (1 - y) * down - y * up, curvature

    def information(self, block: Block, eta: Array) -> Array:
        _, _, up, down = _probit_parts(eta)
        return times(up * down, block.weights)

    def start(self, block: Block) -> Array:
        return 3 * block.y - 1.5

    def mean(self, eta: Array) -> Array:
        return ndtr(eta)

    def mean_derivatives(self, eta: Array) -> tuple[Array, Array]:
        eta = np.clip(eta, -50, 50)
        density = np.exp(-eta * eta / 2 - LOG_ROOT_TWO_PI)
        return density, -eta * density


def _probit_parts(eta: Array) -> tuple[Array, Array, Array, Array]:
    """log Phi(eta), log Phi(-eta), and the normal density divided by each probability."""
    eta = np.clip(eta, -1e6, 1e6)
    log_tail, positive = log_ndtr(-np.abs(eta)), eta > 0
    log_rest = np.log1p(-np.exp(log_tail))
    log_p, log_q = np.where(positive, log_rest, log_tail), np.where(positive, log_tail, log_rest)
    log_density = -eta * eta / 2 - LOG_ROOT_TWO_PI
    return log_p, log_q, np.exp(log_density - log_p), np.exp(log_density - log_q)


def _exp(eta: Array) -> Array:
    """A trial step may overshoot; it must look bad without overflowing."""
    return np.exp(np.minimum(eta, LARGEST_ETA))


class LogLink(GeneralisedLoss):
    def mean(self, eta: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def mean_derivatives(self, eta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        return mean, mean


@dataclass(frozen=True)
class Poisson(LogLink):
    likelihood = "Poisson"

    def shape(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        mean = _exp(eta)
        return mean - y * eta, mean - y, mean if curved else None

    def saturated(self, y: Array) -> Array:
        return y - xlogy(y, y)

    def variance(self, mean: Array) -> Array:
        return mean

    def constant(self, block: Block) -> Array:
        return times(-gammaln(block.y + 1), block.weights)

    def start(self, block: Block) -> Array:
        return np.log(block.y + 0.5)

    def escapes(self, y: Array, eta: Array) -> Array:
        return ((y == 0) & (eta < math.log(PERFECT_FIT))) * -1.0


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Variance mean + alpha mean^2, with alpha = 1 / theta. At alpha = 0 it is the Poisson."""

    alpha: float = 0.0
    likelihood = "negative binomial"
    extra_parameters = 1

    def shape(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        if not self.alpha:
            return super().shape(y, eta, curved)
        mean = _exp(eta)
        spread = 1 + self.alpha * mean
        value = (y + 1 / self.alpha) * np.log1p(self.alpha * mean) - y * np.minimum(eta, LARGEST_ETA)
        return value, (mean - y) / spread, mean / spread * (1 + self.alpha * y) / spread if curved else None

    def information(self, block: Block, eta: Array) -> Array:
        mean = _exp(eta)
        return times(mean / (1 + self.alpha * mean), block.weights)

    def saturated(self, y: Array) -> Array:
        return (y + 1 / self.alpha) * np.log1p(self.alpha * y) - xlogy(y, y) if self.alpha else super().saturated(y)

    def variance(self, mean: Array) -> Array:
        return mean + self.alpha * mean * mean

    def constant(self, block: Block) -> Array:
        if not self.alpha:
            return super().constant(block)
        y, theta = block.y, 1 / self.alpha
        return times(-betaln(theta, y + 1) - np.log(theta + y) - y * math.log(theta), block.weights)

    @property
    def free_scale(self) -> float:
        return self.alpha

    def at_scale(self, scale: float) -> Self:
        return type(self)(scale)

    def estimate_scale(self, fitted: Design) -> float:
        """From the Poisson, a start; otherwise one scoring step in log alpha."""
        if not self.alpha:
            return self._first_scale(fitted)
        theta = 1 / self.alpha

        def scores(block: Block, eta: Array) -> Array:
            y, mean = block.y, _exp(eta)
            score = theta * (digamma(theta + y) - digamma(theta) - np.log1p(mean / theta) + (mean - y) / (theta + mean))
            return times(np.array([score, score * score]), block.weights)

        score, information = fitted.total(scores)
        alpha = self.alpha * math.exp(-min(max(score / (information + 1e-300), -2), 2))
        return alpha if alpha > 1e-9 else 0.0

    def _first_scale(self, fitted: Design) -> float:
        """The likelihood can have a maximum at or near zero and a higher one further out, so several are tried."""

        def moments(block: Block, eta: Array) -> Array:
            mean = _exp(eta)
            return times(np.array([(block.y - mean) ** 2 - block.y, mean * mean, block.y]), block.weights)

        excess, squares, total = fitted.total(moments)
        if not total:
            return 0.0
        sample, starts = Design.of(fitted.sample(5000)), [max(float(excess / squares), 0.0), 0.03, 0.3, 3.0]
        return max(starts, key=lambda alpha: self.at_scale(alpha).log_likelihood(sample, 0.0))


@dataclass(frozen=True)
class Gamma(LogLink):
    likelihood = "gamma"

    def shape(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        ratio = y * _exp(-eta)
        return ratio + eta, 1 - ratio, ratio if curved else None

    def information(self, block: Block, eta: Array) -> Array:
        return times(np.ones(len(eta)), block.weights)

    def saturated(self, y: Array) -> Array:
        return 1 + np.log(y)

    def variance(self, mean: Array) -> Array:
        return mean * mean

    def start(self, block: Block) -> Array:
        return np.log(block.y)

    def log_likelihood(self, fitted: Design, deviance: float) -> float:
        """A row of weight w has shape w * nu."""
        if deviance < 1e-12 * fitted.totals.weight:
            return math.inf

        def over_shapes(nu: float, part: int) -> float:
            def per_row(block: Block, eta: Array) -> Array:
                shape = np.full(1, nu) if block.weights is None else nu * block.weights
                if part:
                    return shape * (np.log(shape) - 1) - gammaln(shape) - np.log(block.y)
                return np.broadcast_to(shape * (np.log(shape) - digamma(shape)), eta.shape)

            return float(fitted.total(per_row))

        nu = fixed_point(lambda nu: 2 * over_shapes(nu, 0) / deviance, fitted.totals.nobs / deviance, 1e-7)
        return over_shapes(nu, 1) - nu * deviance / 2
