"""The loss of a family whose link confines the linear predictor, as the log does a risk's to below zero.

Beyond an edge just inside the boundary, each row's loss goes on as a steep parabola: a wall. So every eta has a loss,
any start will do, and a maximum on the boundary is an ordinary minimum. Newton's loop comes to it through softer walls,
which is the quadratic penalty method (Nocedal and Wright 2006, 17.1), and stops at the first that no row touches.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses.base import Derivatives
from statreg.losses.glm import GLMLoss

# Distances from the boundary, as shares of the typical mean's.
MARGIN, WIDEST_GAP = 1e-8, 1e-2
FIRST_WALL, STIFFENING = 10, 100  # its curvature over a typical row's, and the factor between one wall and the next


@dataclass(frozen=True)
class ConfinedLoss(GLMLoss):
    """A wall gives way by about `softness` if all the rows press on it."""

    nobs: float = 1e3
    softness: float = MARGIN / 2

    has_walls = True

    def for_rows(self, design: Design) -> Self:
        return replace(self, typical=self._mean_response(design), nobs=design.totals.nobs)

    def softened(self) -> Iterator[Self]:
        softness = self.nobs / FIRST_WALL
        while softness > self.softness:
            yield replace(self, softness=softness)
            softness /= STIFFENING
        yield self

    @property
    def is_convex(self) -> bool:
        """The deviances that grow more slowly than the mean bend down, unless the link makes up for it."""
        is_linear_at_most = self.family.variance_slope(np.array(2.0)) <= 1 and not self.family.extra_parameters
        return bool(is_linear_at_most) or self._slope < 0

    @lazy
    def _boundaries(self) -> Array:
        """In eta, of the least and the greatest mean."""
        with np.errstate(divide="ignore"):
            return self.link(np.array(self.means))

    @lazy
    def _centre(self) -> Array:
        return self.link(np.array(self.typical))

    @property
    def _slope(self) -> float:
        return float(self.link.derivatives(self._centre)[0])

    @lazy
    def _typical_curvature(self) -> float:
        return self._slope * (self._slope / float(self.family.variance(np.array(self.typical))))

    @property
    def limits(self) -> tuple[float, float]:
        low, high = np.where(np.isinf(self._boundaries), super().limits, math.nan)
        return low, high

    def _edges(self, y: Array | None = None) -> list[Array]:
        """The lower and the upper. Without `y`, those of a row whose response is on the boundary.

        Any other row's loss mostly rises without limit there, so a soft wall takes over from it well before.
        """
        edges, gap = [], min(max(self.softness, MARGIN), WIDEST_GAP)
        for boundary in np.sort(self._boundaries):
            if np.isinf(boundary):
                edges.append(boundary)
                continue
            reach, shares = self._centre - boundary, np.array(MARGIN)
            if y is not None:
                with np.errstate(divide="ignore"):
                    own = np.minimum((self.link(y) - boundary) / reach, 1)
                shares = np.where(own > 0, gap * np.maximum(own, MARGIN * (boundary != 0)), MARGIN)
            edges.append(boundary + reach * shares)
        return edges

    def _inside(self, y: Array, eta: Array) -> Array:
        return np.clip(eta, *self._edges(y))

    def is_at_a_wall(self, block: Block, eta: Array) -> Array:
        return self._inside(block.y, eta) != eta

    def mean(self, eta: Array) -> Array:
        low, high = np.sort(self._boundaries)
        return super().mean(np.where((eta > low) & (eta < high), eta, np.clip(eta, *self._edges())))

    def kernel(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        inside = self._inside(y, eta)
        beyond = eta - inside
        if not beyond.any():
            return super().kernel(y, eta, curved)
        value, slope, curvature = super().kernel(y, inside, True)
        curvature = curvature + (beyond != 0) * (self._typical_curvature * self.nobs / self.softness)
        rise = curvature * beyond
        return value + beyond * (slope + rise / 2), slope + rise, curvature if curved else None

    def _damped(self, curvature: Array, slope: Array, damping: float) -> Array:
        return np.maximum(curvature, damping * self._typical_curvature)

    def deviances(self, block: Block, eta: Array) -> Array:
        return super().deviances(block, self._inside(block.y, eta))

    def information(self, block: Block, eta: Array) -> Array:
        """On the boundary Fisher's is infinite, which would leave no error. Such a row counts as a typical one."""
        inside = self._inside(block.y, eta)
        typical = times(np.full(len(block), self._typical_curvature), block.weights)
        return np.where(inside == eta, super().information(block, inside), typical)
