"""Links between several linear predictors and the probabilities of a categorical response's outcomes.

Linear predictors are equations x rows, and probabilities are outcomes x rows. There is one equation fewer.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statreg.linalg import Array
from statreg.losses.links import PROBABILITIES, Link, ProbabilityLink


class OutcomesLink(Link):
    means = PROBABILITIES

    def derivatives(self, eta: Array) -> tuple[Array, Array]:
        raise NotImplementedError("Only one outcome's probability has them: see `OneOutcome`.")

    def probability_of(self, eta: Array, outcome: int) -> Array:
        return self.inverse(eta)[outcome]

    @abstractmethod
    def gradient_of(self, eta: Array, outcome: int) -> Array:
        """Of its probability."""

    @abstractmethod
    def gradient_change(self, eta: Array, outcome: int, rate: Array) -> Array:
        """As eta moves at this rate."""

    @abstractmethod
    def shifts(self, push: Array, rounding: Array) -> Array:
        """The sides to which eta is `sent_far`, in the limit in which it has moved without end by `push`."""

    @abstractmethod
    def is_open(self, shifts: Array, push: Array, rounding: Array) -> Array:
        """For each row: whether a further `push` would still change its probabilities after those `shifts`."""

    def reported(self, eta: Array) -> Array:
        """On the link's scale, as users know it."""
        return eta


class OneOutcome(NamedTuple):
    """It answers for that outcome's probability as a `Link` does for a mean."""

    link: OutcomesLink
    outcome: int

    def inverse(self, eta: Array) -> Array:
        return self.link.probability_of(eta, self.outcome)

    def gradient(self, eta: Array) -> Array:
        return self.link.gradient_of(eta, self.outcome)

    def along(self, eta: Array, rate: Array) -> tuple[Array, Array]:
        return (self.gradient(eta) * rate).sum(axis=0), self.link.gradient_change(eta, self.outcome, rate)


def with_reference(eta: Array) -> Array:
    return np.vstack([np.zeros(eta.shape[1]), eta])


class BaselineLogit(OutcomesLink):
    """Each equation is the log odds of an outcome against the first."""

    name, exponentiates = "logit", True

    def __call__(self, mean: Array) -> Array:
        return np.log(mean[1:] / mean[0])

    def inverse(self, eta: Array) -> Array:
        odds = with_reference(eta)
        odds -= odds.max(axis=0)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=0)
        return odds

    def gradient_of(self, eta: Array, outcome: int) -> Array:
        p = self.inverse(eta)
        return p[outcome] * ((np.arange(len(p)) == outcome)[:, None] - p)[1:]

    def gradient_change(self, eta: Array, outcome: int, rate: Array) -> Array:
        p, rates = self.inverse(eta), with_reference(rate)
        rates -= (p * rates).sum(axis=0)  # which leaves those of the probabilities' logarithms
        return self.gradient_of(eta, outcome) * rates[outcome] - p[outcome] * (p * rates)[1:]

    def shifts(self, push: Array, rounding: Array) -> Array:
        pushes, roundings = with_reference(push), with_reference(rounding)
        remains = 1.0 * (pushes + roundings >= (pushes - roundings).max(axis=0))
        return remains[1:] - remains[0]

    def is_open(self, shifts: Array, push: Array, rounding: Array) -> Array:
        sides, pushes, roundings = map(with_reference, (shifts, push, rounding))
        remains = sides == sides.max(axis=0)
        highest = (pushes - roundings).max(axis=0, where=remains, initial=-np.inf)
        return highest > (pushes + roundings).min(axis=0, where=remains, initial=np.inf)

    def ratio_name(self, mean_name: str) -> str:
        return "Relative risk ratio"


def _cuts_round(outcome: int) -> slice:
    return slice(max(outcome - 1, 0), outcome + 1)


def sides_of(count: int, outcome: int) -> Array:
    """A column with one at the cut below an ordered outcome, and minus one at that above it."""
    cuts = np.arange(count)[:, None]
    return 1.0 * (cuts == outcome - 1) - (cuts == outcome)


@dataclass(frozen=True)
class Cumulative(OutcomesLink):
    """P(y <= k) = F(-eta_k), where eta_k is the slopes' part less cut k (McCullagh 1980)."""

    binary: ProbabilityLink

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.binary.name

    @property
    def exponentiates(self) -> bool:  # type: ignore[override]
        return self.binary.exponentiates

    def __call__(self, mean: Array) -> Array:
        return -self.binary(np.cumsum(mean, axis=0)[:-1])

    def inverse(self, eta: Array) -> Array:
        """From the tail that is the thinner, so that a small probability keeps its digits."""
        below, above = (np.exp(-side.value) for side in self.binary.outcome_losses(-eta))
        from_below = np.diff(below, axis=0, prepend=0, append=1)
        from_above = -np.diff(above, axis=0, prepend=1, append=0)
        return np.maximum(np.where(with_reference(below) > 0.5, from_above, from_below), 0)

    def gradient_of(self, eta: Array, outcome: int) -> Array:
        gradient, cuts = np.zeros(eta.shape), _cuts_round(outcome)
        gradient[cuts] = sides_of(len(eta), outcome)[cuts] * self.binary.derivatives(-eta[cuts])[0]
        return gradient

    def gradient_change(self, eta: Array, outcome: int, rate: Array) -> Array:
        return -sides_of(len(eta), outcome) * self.binary.derivatives(-eta)[1] * rate

    def probability_of(self, eta: Array, outcome: int) -> Array:
        return self.inverse(eta[_cuts_round(outcome)])[min(outcome, 1)]

    def shifts(self, push: Array, rounding: Array) -> Array:
        return np.sign(push) * (np.abs(push) > rounding)

    def is_open(self, shifts: Array, push: Array, rounding: Array) -> Array:
        return ((shifts == 0) & (np.abs(push) > rounding)).any(axis=0)

    def reported(self, eta: Array) -> Array:
        return -eta

    def ratio_name(self, mean_name: str) -> str | None:
        """The slopes push towards later outcomes, and so against the hazard of stopping at an earlier one."""
        name = self.binary.ratio_name(mean_name)
        return "Inverse hazard ratio" if name == "Hazard ratio" else name
