"""Losses of the residual: least squares and its robust relatives."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.design import residuals_of
from statreg.linalg import Array
from statreg.losses.base import Derivatives, Loss
from statreg.losses.links import Identity
from statreg.losses.roots import fixed_point
from statreg.tolerances import TINY_ROOT

NORMAL_QUARTILE = float(ndtri(0.75))
RESPONSE_ROUNDING = 1e-13  # relative to the median size of the responses that are not zero


def mad_scale(fitted: Design, exact_share: float = 0.0) -> float:
    """The median absolute residual, scaled to estimate a normal standard deviation. It skips a share that is zero."""
    n = fitted.totals.nobs
    middle = min(0.5 + exact_share * n / max(n - 1, 1) / 2, 1)
    return float(fitted.quantiles(lambda block: np.abs(residuals_of(block)), [middle])[0]) / NORMAL_QUARTILE


def rounding_floor(design: Design) -> float:
    """The size below which a residual is rounding error in the response."""
    sample = design.sample(1000)
    sizes = np.abs(times(sample.y, sample.residual_scales))
    sizes.sort()
    return RESPONSE_ROUNDING * float(sizes[-(np.count_nonzero(sizes) // 2) - 1]) or TINY_ROOT


class LocationLoss(Loss):
    """A function rho of the residual, scaled by the root of its weight unless the block has scales of its own."""

    link = Identity()

    @abstractmethod
    def rho(self, r: Array, damping: float | None = None) -> Derivatives:
        """rho(r), its slope psi(r) and, unless `damping` is None, (1 - damping) psi'(r) + damping psi(r) / r."""

    def derivatives(self, block: Block, eta: Array, damping: float | None = None) -> Derivatives:
        value, psi, curvature = self.rho(block.residuals(eta), damping)
        if (scales := block.residual_scales) is None:
            return value, -psi, curvature
        return value, -psi * scales, None if curvature is None else curvature * (scales * scales)

    def unit(self, mean_loss: float, mean_weight: float) -> float:
        return mean_loss

    def robustness(self, r: Array) -> Array:
        """psi(r)/r: 1 for a row that counts in full."""
        return np.divide(self.rho(r)[1], r, out=np.ones_like(r), where=r != 0)

    def log_likelihood(self, fitted: Design, deviance: float) -> float:
        if deviance == 0 and self.likelihood:
            return math.inf
        return self.log_density(fitted, deviance) + fitted.totals.log_weight / 2

    def log_density(self, fitted: Design, deviance: float) -> float:
        """The log-likelihood of the scaled residuals."""
        return math.nan


@dataclass(frozen=True)
class Squared(LocationLoss):
    likelihood = "Gaussian"
    is_quadratic = True

    def rho(self, r: Array, damping: float | None = None) -> Derivatives:
        return r * r / 2, r, None if damping is None else np.ones_like(r)

    def log_density(self, fitted: Design, deviance: float) -> float:
        n = fitted.totals.nobs
        return -n / 2 * (math.log(2 * math.pi * deviance / n) + 1)


@dataclass(frozen=True)
class Quantile(LocationLoss):
    tau: float

    @property
    def likelihood(self) -> str:
        return "Laplace" if self.tau == 0.5 else "asymmetric Laplace"

    def rho(self, r: Array, damping: float | None = None) -> Derivatives:
        psi = self.tau - (r < 0)
        return r * psi, psi, None if damping is None else np.ones_like(r)  # inference estimates a density instead

    def log_density(self, fitted: Design, deviance: float) -> float:
        n = fitted.totals.nobs
        # A residual is scaled by its weight itself, so the weights count twice what they do for the other losses.
        return n * (math.log(self.tau * (1 - self.tau) * 2 * n / deviance) - 1) + fitted.totals.log_weight / 2


def _huber(r: Array, delta: float, damping: float | None) -> Derivatives:
    psi = np.minimum(np.maximum(r, -delta), delta)
    if damping is None:
        return psi * (r - 0.5 * psi), psi, None
    size = np.abs(r)
    return psi * (r - 0.5 * psi), psi, np.maximum(size <= delta, damping * delta / np.maximum(size, delta))


@dataclass(frozen=True)
class SmoothQuantile(LocationLoss):
    """The check loss with its corner rounded over (-width, width). Its minimiser starts the exact solver."""

    tau: float
    width: float

    def rho(self, r: Array, damping: float | None = None) -> Derivatives:
        value, psi, curvature = _huber(r, self.width, damping)
        tilt = (2 * self.tau - 1) * self.width
        return value + tilt * r, psi + tilt, curvature

    def unit(self, mean_loss: float, mean_weight: float) -> float:
        return self.width**2


@dataclass(frozen=True)
class Huber(LocationLoss):
    """With `c`, delta is c times the estimated scale; without, it is fixed."""

    delta: float
    c: float | None = None
    exact_share: float = 0.0  # of the rows: those of leverage one, whose residuals say nothing of the errors
    likelihood = "Huber"
    piecewise_quadratic = True

    def rho(self, r: Array, damping: float | None = None) -> Derivatives:
        return _huber(r, self.delta, damping)

    def line_minimum(self, block: Block, eta: Array, move: Array, slope: float, curvature: float) -> float:
        """The slope is piecewise linear in t, and bends where a residual crosses delta (Madsen and Nielsen 1990)."""
        r, rate = block.residuals(eta), times(move, block.residual_scales)
        moving = rate != 0
        bends = times(rate * rate, block.freq)[moving]
        reach = np.copysign(self.delta, rate[moving])
        knots = np.clip(np.array([r[moving] - reach, r[moving] + reach]) / rate[moving], 0, 1).ravel()
        knots, changes = np.append(knots, [0, 1]), np.concatenate([bends, -bends, [curvature, 0]])
        order = np.argsort(knots)
        knots, curvatures = knots[order], np.maximum(np.cumsum(changes[order]), 0)
        slopes = slope + np.append(0, np.cumsum(curvatures[:-1] * np.diff(knots)))
        return float(np.interp(0, slopes, knots))

    def unit(self, mean_loss: float, mean_weight: float) -> float:
        return min(mean_loss, self.delta * self.delta)

    @property
    def free_scale(self) -> float | None:
        return None if self.c is None else self.delta / self.c

    @property
    def scale_follows_residuals(self) -> bool:
        return self.c is not None

    def with_fixed_scale(self) -> Self:
        return type(self)(self.delta, None, self.exact_share)

    def estimate_scale(self, fitted: Design) -> float:
        return mad_scale(fitted, self.exact_share)

    def at_scale(self, scale: float) -> Self:
        return type(self)(scale * (self.c or 1), self.c, self.exact_share)

    def log_likelihood(self, fitted: Design, deviance: float) -> float:
        # The deviance vanishes with delta, but the likelihood has a scale of its own.
        size = deviance or float(fitted.total(lambda block, eta: block.residuals(eta) ** 2))
        return super().log_likelihood(fitted, size)

    def log_density(self, fitted: Design, deviance: float) -> float:
        n, c = fitted.totals.nobs, self.c
        if c is None:
            # The score for s, with Z'(c) = -2 exp(-c^2/2) / c^2, gives s^2 = deviance / n / (1 + the tails' mass).
            spread = math.sqrt(deviance / n)
            s = fixed_point(lambda s: spread / math.sqrt(1 + _tail_mass(self.delta / s)), spread)
            return -deviance / (2 * s * s) - n * math.log(s * _normaliser(self.delta / s))

        def moments(s: float) -> Array:
            def per_row(block: Block, eta: Array) -> Array:
                u = block.residuals(eta) / s
                value, psi, _ = _huber(u, c, None)
                return np.array([value, psi * u])

            return fitted.total(per_row)

        s = fixed_point(lambda s: s * math.sqrt(moments(s)[1] / n), math.sqrt(deviance / n))
        return -moments(s)[0] - n * math.log(s * _normaliser(c))


def _normaliser(c: float) -> float:
    """The integral of exp(-rho) for Huber's loss with the threshold c."""
    return math.sqrt(2 * math.pi) * math.erf(c / math.sqrt(2)) + 2 / c * math.exp(-c * c / 2)


def _tail_mass(c: float) -> float:
    return 2 / c * math.exp(-c * c / 2) / _normaliser(c)


@dataclass(frozen=True)
class Bisquare(LocationLoss):
    """Tukey's loss, constant beyond c * scale."""

    scale: float
    c: float

    def rho(self, r: Array, damping: float | None = None) -> Derivatives:
        room = self._room(r)
        weight = room * room
        curvature = None if damping is None else weight - (1 - damping) * 4 * room * (1 - room)
        return (1 - weight * room) * self.ceiling, r * weight, curvature

    def robustness(self, r: Array) -> Array:
        return self._room(r) ** 2

    def _room(self, r: Array) -> Array:
        return np.maximum(1 - (r / (self.c * self.scale)) ** 2, 0)

    @property
    def ceiling(self) -> float:
        return (self.c * self.scale) ** 2 / 6

    def bounded(self, r: Array) -> Array:
        """The loss rescaled to run from 0 to 1."""
        room = self._room(r)
        return 1 - room * room * room

    def at_scale(self, scale: float) -> Self:
        return replace(self, scale=scale)
