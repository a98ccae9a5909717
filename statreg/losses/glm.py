"""The loss of a generalised linear model, from any family and link by the chain rule (McCullagh and Nelder 1989)."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.design import block_totals
from statreg.linalg import Array
from statreg.losses.base import Derivatives, Loss, Support
from statreg.losses.families import Family
from statreg.losses.links import Link

DAMPED_FROM = 1e-6
PERFECT_FIT = 1e-7  # the distance from the end of the means' range within which a row may be separated


@dataclass(frozen=True)
class GLMLoss(Loss):
    """`kernels.py` overrides some of it for the pairs where speed or the tails matter."""

    family: Family
    link: Link
    typical: float = 1.0  # the mean response, where its units matter

    can_separate = True

    def for_rows(self, design: Design) -> Self:
        return replace(self, typical=self._mean_response(design)) if self._has_units else self

    @property
    def _has_units(self) -> bool:
        """Whether the response has both zeros and units, so that what is near zero depends on those."""
        return self.family.support is Support.NON_NEGATIVE

    def _mean_response(self, design: Design) -> float:
        total, weight = design.reduce(lambda block: (times(block.y, block.mass).sum(), block_totals(block)[2]))
        mean, (low, high) = total / (weight or 1), self.means
        return float(mean if low < mean < high else self.family.start(np.array(mean)))

    def held(self, eta: Array) -> Array:
        """To where the variance of its mean can be computed."""
        return self.link.bounded(eta)

    def inside(self, y: Array, eta: Array) -> Array:
        """Held within any walls."""
        return eta

    def mean(self, eta: Array) -> Array:
        return self.link.inverse(self.held(eta))

    @property
    def means(self) -> tuple[float, float]:
        return self.family.means

    @property
    def limits(self) -> tuple[float, float]:
        """The least and greatest response, each if a row can have it and only an infinite eta fits it; else NaN."""
        low, high = self.means
        return math.nan if self.support.is_continuous else low, high if high < math.inf else math.nan

    def kernel(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        """For a row of weight one: half the deviance plus `saturated`, and its derivatives in eta.

        Where the loss bends down the curvature is given as zero, so that Newton's model of it stays convex.
        """
        eta = self.held(eta)
        mean, (first, second) = self.link.inverse(eta), self.link.derivatives(eta)
        variance = self.family.variance(mean)
        value, slope = self.family.half_deviance(y, mean), (mean - y) * (first / variance)
        if not curved:
            return value, slope, None
        return value, slope, np.maximum(self._curvature(y, mean, first, second), 0)

    def _curvature(self, y: Array, mean: Array, first: Array, second: Array) -> Array:
        """`first` and `second` are the mean's derivatives in eta."""
        variance = self.family.variance(mean)
        expected = first * (first / variance)
        return expected + (mean - y) * (second / variance - expected * (self.family.variance_slope(mean) / variance))

    def observed_information(self, block: Block, eta: Array) -> Array:
        """The curvature itself, which may be negative in some rows."""
        eta = self.held(eta)
        return times(self._curvature(block.y, self.link.inverse(eta), *self.link.derivatives(eta)), block.weights)

    def saturated(self, y: Array) -> Array | float:
        """The least value that the kernel can take."""
        return 0.0

    def information(self, block: Block, eta: Array) -> Array:
        """Fisher's: the expected curvature."""
        eta = self.held(eta)
        first = self.link.derivatives(eta)[0]
        return times(first * (first / self.family.variance(self.link.inverse(eta))), block.weights)

    @property
    def is_convex(self) -> bool:
        return self.family.convex_relative is None

    @property
    def support(self) -> Support:
        return self.family.support

    @property
    def likelihood(self) -> str | None:
        return self.family.label if self.family.has_likelihood else None

    @property
    def extra_parameters(self) -> int:
        return self.family.extra_parameters

    def derivatives(self, block: Block, eta: Array, damping: float | None = None) -> Derivatives:
        value, slope, curvature = self.kernel(block.y, eta, damping is not None)
        if curvature is not None and damping:
            curvature = self._damped(curvature, slope, damping)
        w = block.weights
        if w is None:
            return value, slope, curvature
        return value * w, slope * w, None if curvature is None else curvature * w

    def _damped(self, curvature: Array, slope: Array, damping: float) -> Array:
        """Where the loss is nearly straight, an undamped step would be wild."""
        return np.maximum(curvature, damping * np.abs(slope)) if damping > DAMPED_FROM else curvature

    def unit(self, mean_loss: float, mean_weight: float) -> float:
        if self._has_units:
            return mean_weight * self.typical * float(self.typical / self.family.variance(np.array(self.typical)))
        return mean_loss if self.family.estimates_dispersion else mean_weight

    def working_weights(self, block: Block, eta: Array) -> Array:
        return self.information(block, eta)

    def deviances(self, block: Block, eta: Array) -> Array:
        return times(2 * (self.kernel(block.y, eta, False)[0] - self.saturated(block.y)), block.weights)

    def log_likelihood(self, fitted: Design, deviance: float) -> float:
        return self.family.log_likelihood(fitted, deviance)

    def pearson_residuals(self, block: Block, eta: Array) -> Array:
        mean = self.mean(eta)
        return block.residuals(mean) / np.sqrt(self.family.variance(mean))

    def diagnostic_residuals(self, block: Block, eta: Array) -> Array:
        """Deviance residuals, which are nearer normal than Pearson's. They are zero in separated rows."""
        deviances = self.deviances(block, np.where(np.isfinite(eta), eta, 0))
        return np.sign(block.y - self.link.inverse(eta)) * np.sqrt(np.maximum(deviances, 0))

    def start(self, block: Block) -> Array:
        unit = self.typical if self._has_units else 1.0
        return self.link(self.family.start(block.y / unit) * unit)

    def escapes(self, y: Array, eta: Array) -> Array:
        """+1 or -1 for rows fitted so closely that eta may be on its way to that infinity, else 0."""
        (low, high), mean = self.limits, self.link.inverse(eta)
        near = PERFECT_FIT * (self.typical if self._has_units else 1.0)
        return ((y == high) & (mean > high - near)) * 1.0 - ((y == low) & (mean < low + near))

    @property
    def free_scale(self) -> float | None:
        return self.family.free_scale

    def estimate_scale(self, fitted: Design) -> float:
        return self.family.estimate_scale(fitted, self.mean)

    def at_scale(self, scale: float) -> Self:
        return replace(self, family=self.family.at_scale(scale))
