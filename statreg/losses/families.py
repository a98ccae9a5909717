"""The families of generalised linear models. Each in `FAMILIES` is also a `method=`, with every link that suits it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import betaln, digamma, gammaln, xlogy

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.linalg import Array
from statreg.losses.base import Support
from statreg.losses.links import POSITIVE, PROBABILITIES
from statreg.losses.roots import fixed_point
from statreg.tolerances import TINY, TINY_ROOT

ROUNDING, DISPERSION_ROUNDING = 1e-13, 2.5e-12  # relative; below the second a dispersion cannot be resolved
InverseLink = Callable[[Array], Array]


@dataclass(frozen=True)
class Family(ABC):
    """A row of weight w has the variance dispersion * V(mean) / w."""

    name: ClassVar[str]  # as in method=
    label: ClassVar[str]  # as in the middle of a sentence
    support: ClassVar[Support]
    means: ClassVar[tuple[float, float]]
    mean_name: ClassVar[str] = "Mean"
    confining_links: ClassVar[tuple[str, ...]] = ()  # those that it also takes, though not every eta gives a mean
    extra_parameters: ClassVar[int] = 0
    has_likelihood: ClassVar[bool] = True  # if not, `log_likelihood` gives NaN

    @property
    @abstractmethod
    def estimates_dispersion(self) -> bool:
        """By Pearson's statistic, with t and F tests. Otherwise the dispersion is one."""

    @abstractmethod
    def variance(self, mean: Array) -> Array: ...

    @abstractmethod
    def variance_slope(self, mean: Array) -> Array: ...

    @abstractmethod
    def half_deviance(self, y: Array, mean: Array) -> Array:
        """Of a row of weight one. Its slope in the mean is (mean - y) / V(mean)."""

    @abstractmethod
    def log_likelihood(self, rows: Design, deviance: float) -> float:
        """Of a fit to `rows` that has this deviance, with any dispersion maximised out."""

    def start(self, y: Array) -> Array:
        """A guess at each row's mean, strictly inside their range."""
        if self.means == PROBABILITIES:
            return 0.075 + 0.85 * y
        return y if self.support.is_continuous else y + 0.5

    def is_rounding(self, rows: Design, deviance: float) -> bool:
        """Whether a deviance is no more than rounding in the response would give."""
        if not self.estimates_dispersion:
            return deviance <= ROUNDING * rows.totals.weight

        def of_a_halving(block: Block) -> Array:
            """The deviance may have units, so it is held against one that has the same."""
            mean = block.y + TINY_ROOT if self.support is Support.NON_NEGATIVE else self.start(block.y)
            return times(2 * self.half_deviance(mean / 2, mean), block.weights)

        return deviance <= DISPERSION_ROUNDING * _total(rows, of_a_halving)

    @property
    def convex_relative(self) -> "Family | None":
        """If the deviance can have several minima: a family whose fit is a good second start."""
        return None

    @property
    def free_scale(self) -> float | None:
        """As for a loss: a parameter of the variance function that is estimated beside the coefficients."""
        return None

    def estimate_scale(self, fitted: Design, inverse_link: InverseLink) -> float:
        raise NotImplementedError

    def at_scale(self, scale: float) -> Self:
        raise NotImplementedError


def _total(rows: Design, per_row: Callable[[Block], Array]) -> float:
    return float(rows.reduce(lambda block: block.total(per_row(block))))


class Binomial(Family):
    """`y` is a proportion, and the weights include the trials."""

    name = label = "binomial"
    mean_name, confining_links = "Risk", ("log", "identity")
    support, means, estimates_dispersion = Support.BINARY, PROBABILITIES, False

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def variance_slope(self, mean: Array) -> Array:
        return 1 - 2 * mean

    def half_deviance(self, y: Array, mean: Array) -> Array:
        return xlogy(y, y / mean) + xlogy(1 - y, (1 - y) / (1 - mean))

    @staticmethod
    def entropy(y: Array) -> Array:
        return -xlogy(y, y) - xlogy(1 - y, 1 - y)

    def log_likelihood(self, rows: Design, deviance: float) -> float:
        def saturated(block: Block) -> Array:
            if block.trials is None:
                return np.zeros(len(block))
            n, successes = block.trials, block.y * block.trials
            arrangements = gammaln(n + 1) - gammaln(successes + 1) - gammaln(n - successes + 1)
            return times(arrangements / n - self.entropy(block.y), block.weights)

        return _total(rows, saturated) - deviance / 2


class Poisson(Family):
    name, label, mean_name = "poisson", "Poisson", "Rate"
    confining_links = ("identity", "sqrt")
    support, means, estimates_dispersion = Support.COUNT, POSITIVE, False

    def variance(self, mean: Array) -> Array:
        return mean

    def variance_slope(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def half_deviance(self, y: Array, mean: Array) -> Array:
        return xlogy(y, y / mean) - (y - mean)

    def log_likelihood(self, rows: Design, deviance: float) -> float:
        return _total(rows, lambda block: times(self._saturated(block.y), block.weights)) - deviance / 2

    def _saturated(self, y: Array) -> Array:
        """The log-probability of `y` where it is the mean."""
        return xlogy(y, y) - y - gammaln(y + 1)


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Variance mean + alpha mean^2, with alpha = 1 / theta. At alpha = 0 it is the Poisson."""

    alpha: float = 0.0

    name, label, extra_parameters = "negbin", "negative binomial", 1
    LEAST_ALPHA = 1e-9  # below it the counts are taken for Poisson
    OTHER_STARTS = (0.03, 0.3, 3.0)

    def variance(self, mean: Array) -> Array:
        return mean + self.alpha * mean * mean

    def variance_slope(self, mean: Array) -> Array:
        return 1 + 2 * self.alpha * mean

    def half_deviance(self, y: Array, mean: Array) -> Array:
        if not self.alpha:
            return super().half_deviance(y, mean)
        return xlogy(y, y / mean) - (y + 1 / self.alpha) * (np.log1p(self.alpha * y) - np.log1p(self.alpha * mean))

    def _saturated(self, y: Array) -> Array:
        if not self.alpha:
            return super()._saturated(y)
        theta = 1 / self.alpha
        return xlogy(y, y / theta) - (y + theta) * np.log1p(y / theta) - betaln(theta, y + 1) - np.log(theta + y)

    @property
    def free_scale(self) -> float:
        return self.alpha

    def at_scale(self, scale: float) -> Self:
        return type(self)(scale)

    def estimate_scale(self, fitted: Design, inverse_link: InverseLink) -> float:
        """From the Poisson, a start; otherwise one scoring step in log alpha, of at most 2."""
        if not self.alpha:
            return self._first_scale(fitted, inverse_link)
        theta = 1 / self.alpha

        def scores(block: Block, eta: Array) -> Array:
            y, mean = block.y, inverse_link(eta)
            score = theta * (digamma(theta + y) - digamma(theta) - np.log1p(mean / theta) + (mean - y) / (theta + mean))
            return times(np.array([score, score * score]), block.weights)

        score, information = fitted.total(scores)
        alpha = self.alpha * math.exp(-min(max(score / (information + TINY), -2), 2))
        return alpha if alpha > self.LEAST_ALPHA else 0.0

    def _first_scale(self, fitted: Design, inverse_link: InverseLink) -> float:
        """The likelihood can have a maximum at or near zero and a higher one further out, so several are tried."""

        def moments(block: Block, eta: Array) -> Array:
            mean = inverse_link(eta)
            return times(np.array([(block.y - mean) ** 2 - block.y, mean * mean, block.y]), block.weights)

        def log_likelihood(alpha: float) -> float:
            family = self.at_scale(alpha)

            def deviances(block: Block, eta: Array) -> Array:
                return times(2 * family.half_deviance(block.y, inverse_link(eta)), block.weights)

            return family.log_likelihood(sample, sample.total(deviances))

        excess, squares, total = fitted.total(moments)
        if not total:
            return 0.0
        sample, by_moments = Design.of(fitted.sample(5000)), max(float(excess / squares), 0.0)
        return max([by_moments, *self.OTHER_STARTS], key=log_likelihood)


class Gamma(Family):
    name = label = "gamma"
    confining_links = ("inverse", "identity")
    support, means, estimates_dispersion = Support.POSITIVE, POSITIVE, True

    def variance(self, mean: Array) -> Array:
        return mean * mean

    def variance_slope(self, mean: Array) -> Array:
        return 2 * mean

    def half_deviance(self, y: Array, mean: Array) -> Array:
        return y / mean - 1 - np.log(y / mean)

    def log_likelihood(self, rows: Design, deviance: float) -> float:
        """A row of weight w has the shape w * nu."""
        if self.is_rounding(rows, deviance):
            return math.inf

        def shapes(block: Block, nu: float) -> Array:
            return times(np.full(1, nu), block.weights)

        def next_nu(nu: float) -> float:
            def expected_half_deviance(block: Block) -> Array:
                shape = shapes(block, nu)
                return np.broadcast_to(shape * (np.log(shape) - digamma(shape)), block.y.shape)

            return 2 * _total(rows, expected_half_deviance) / deviance

        def saturated(block: Block) -> Array:
            shape = shapes(block, nu)
            return shape * (np.log(shape) - 1) - gammaln(shape) - np.log(block.y)

        nu = fixed_point(next_nu, rows.totals.nobs / deviance, tolerance=1e-7)
        return _total(rows, saturated) - nu * deviance / 2


class InverseGaussian(Family):
    """Its deviance levels off as the mean grows, so it is not convex."""

    name, label = "inverse_gaussian", "inverse Gaussian"
    support, means, estimates_dispersion = Support.POSITIVE, POSITIVE, True
    convex_relative, confining_links = Gamma(), Gamma.confining_links

    def variance(self, mean: Array) -> Array:
        return mean**3

    def variance_slope(self, mean: Array) -> Array:
        return 3 * mean**2

    def half_deviance(self, y: Array, mean: Array) -> Array:
        return (y / mean - 1) ** 2 / (2 * y)

    def log_likelihood(self, rows: Design, deviance: float) -> float:
        """The dispersion that maximises it is the mean deviance."""
        if self.is_rounding(rows, deviance):
            return math.inf
        n, logs = rows.totals.nobs, _total(rows, lambda block: np.log(block.y))
        return (rows.totals.log_weight - 3 * logs - n * (math.log(2 * math.pi * deviance / n) + 1)) / 2


class Quasi(Family):
    """Only the mean and the form of the variance are taken as known (Wedderburn 1974)."""

    estimates_dispersion, has_likelihood = True, False

    def log_likelihood(self, rows: Design, deviance: float) -> float:
        return math.nan


class QuasiBinomial(Quasi, Binomial):
    name, label, mean_name, support = "quasibinomial", "quasi-binomial", "Mean", Support.FRACTION


class QuasiPoisson(Quasi, Poisson):
    name, label, support = "quasipoisson", "quasi-Poisson", Support.NON_NEGATIVE


@dataclass(frozen=True)
class Tweedie(Quasi):
    """Variance mean^power. Between 1 and 2 that is a Poisson sum of gamma amounts, which may be zero."""

    power: float = 1.5

    name, label, support, means = "tweedie", "Tweedie", Support.NON_NEGATIVE, POSITIVE

    def variance(self, mean: Array) -> Array:
        return mean**self.power

    def variance_slope(self, mean: Array) -> Array:
        return self.power * mean ** (self.power - 1)

    def half_deviance(self, y: Array, mean: Array) -> Array:
        falling, rising = self.power - 1, 2 - self.power
        return y * mean**-falling / falling + mean**rising / rising - self.least(y)

    def least(self, y: Array) -> Array:
        """Of the terms of `half_deviance` that hold the mean."""
        return y ** (2 - self.power) / ((self.power - 1) * (2 - self.power))


FAMILIES: tuple[Family, ...] = (
    Binomial(),
    QuasiBinomial(),
    Poisson(),
    QuasiPoisson(),
    NegativeBinomial(),
    Gamma(),
    InverseGaussian(),
    Tweedie(),
)
