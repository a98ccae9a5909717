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
NUDGE, MARGIN, WIDEST_GAP = 1e-13, 1e-8, 1e-2
FIRST_WALL, STIFFENING = 10, 100  # its curvature over a typical row's, and the factor between one wall and the next


@dataclass(frozen=True)
class ConfinedLoss(GLMLoss):
    """A wall gives way by about `softness` if all the rows press on it."""

    nobs: float = 1e3
    softness: float = MARGIN / 10

    has_walls = True

    def for_rows(self, design: Design) -> Self:
        return replace(self, typical=self._mean_response(design), nobs=design.totals.nobs)

    def softened(self) -> Iterator[tuple[float, Self]]:
        softness = self.nobs / FIRST_WALL
        while softness > self.softness:
            yield softness, replace(self, softness=softness)
            softness /= STIFFENING
        yield self.softness, self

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

    @lazy
    def _repels(self) -> bool:
        """Whether a row's loss rises without limit towards the boundary, unless its response lies there."""
        with np.errstate(all="ignore"):
            ends = np.array(self.means)[np.isfinite(self._boundaries)]
            return not np.isfinite(self.family.half_deviance(np.array(self.typical), ends)).any()

    @lazy
    def _reach(self) -> float:
        return float(np.abs(self._centre - self._boundaries).min())

    @property
    def limits(self) -> tuple[float, float]:
        low, high = np.where(np.isinf(self._boundaries), super().limits, math.nan)
        return low, high

    def _edges(self, y: Array | None = None) -> list[Array]:
        """The lower and the upper. Without `y`, those of a row whose response is on the boundary.

        Where the boundary repels a row, a soft wall takes over from its loss well before.
        """
        edges, gap = [], min(max(self.softness, MARGIN), WIDEST_GAP)
        for boundary in sorted(self._boundaries.tolist()):
            if math.isinf(boundary):
                edges.append(np.array(boundary))
                continue
            reach, shares = self._centre - boundary, np.array(MARGIN)
            if y is not None and self._repels:
                with np.errstate(divide="ignore"):
                    own = np.minimum((self.link(y) - boundary) / reach, 1)
                shares = np.where(own > 0, gap * (np.maximum(own, MARGIN) if boundary else own), MARGIN)
            edges.append(boundary + reach * shares)
        return edges

    def inside(self, y: Array, eta: Array) -> Array:
        low, high = self._edges(y)
        return np.minimum(np.maximum(eta, low), high)

    def is_at_a_wall(self, block: Block, eta: Array) -> Array:
        return self.inside(block.y, eta) != eta

    def first_wall(self, block: Block, eta: Array, move: Array) -> float:
        low, high = self._edges(block.y)
        nudge = self._reach * max(self.softness / self.nobs / 10, NUDGE)  # so that the row is then surely on it
        is_free = (eta >= low) & (eta <= high) & (move != 0)
        distances = np.where(move > 0, high - eta, eta - low)[is_free] + nudge
        return float((distances / np.abs(move[is_free])).min(initial=math.inf))

    def mean(self, eta: Array) -> Array:
        low, high = np.sort(self._boundaries)
        return super().mean(np.where((eta > low) & (eta < high), eta, np.clip(eta, *self._edges())))

    def kernel(self, y: Array, eta: Array, curved: bool) -> Derivatives:
        inside = self.inside(y, eta)
        beyond = eta - inside
        if not beyond.any():
            return super().kernel(y, eta, curved)
        value, slope, curvature = super().kernel(y, inside, True)
        pressing = self._typical_curvature + np.abs(slope) / self._reach
        curvature = curvature + (beyond != 0) * pressing * (self.nobs / self.softness)
        rise = curvature * beyond
        return value + beyond * (slope + rise / 2), slope + rise, curvature if curved else None

    def _damped(self, curvature: Array, slope: Array, damping: float) -> Array:
        return np.maximum(curvature, damping * self._typical_curvature)

    def deviances(self, block: Block, eta: Array) -> Array:
        return super().deviances(block, self.inside(block.y, eta))

    def information(self, block: Block, eta: Array) -> Array:
        """On the boundary Fisher's is infinite, which would leave no error. Such a row counts as a typical one."""
        inside = self.inside(block.y, eta)
        typical = times(np.full(len(block), self._typical_curvature), block.weights)
        return np.where(inside == eta, super().information(block, inside), typical)
