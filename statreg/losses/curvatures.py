"""The second derivatives of a categorical response's loss: for each row, a small matrix W between its equations."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from statreg.design.equations import Equations
from statreg.design.matrix import Matrix, as_dense, gram, take_rows
from statreg.linalg import Array
from statreg.losses.outcome_links import sides_of
from statreg.tolerances import TINY

NEARLY_CERTAIN = 1 - 1e-5


class Curvatures(ABC):
    __array_ufunc__ = None

    @abstractmethod
    def __mul__(self, factors: Array) -> Self:
        """With one for each row."""

    @abstractmethod
    def entries(self) -> Iterator[tuple[int, int, Array]]:
        """Of W, on and above the diagonal, unless they are always zero."""

    @abstractmethod
    def roots(self) -> Iterator[Array]:
        """Arrays a, of equations x rows, for which each row's W is the sum of aa'."""

    def gram(self, columns: Matrix, equations: Equations) -> Array:
        """The Hessian in the natural coefficients."""
        total = np.zeros((equations.count, equations.width) * 2)
        for j, k, weights in self.entries():
            total[j, :, k] = total[k, :, j] = gram(columns, weights)
        return total.reshape((equations.count * equations.width,) * 2)


@dataclass(frozen=True, eq=False)
class SoftmaxCurvatures(Curvatures):
    """W is `scales` times diag(p) - pp', without the reference. `damping` adds the like for other weights than p."""

    p: Array
    scales: Array
    damping: Array | None = None

    def __mul__(self, factors: Array) -> Self:
        return type(self)(self.p, self.scales * factors, self.damping)

    def entries(self) -> Iterator[tuple[int, int, Array]]:
        total = None if self.damping is None else self.damping.sum(axis=0) + TINY
        for j, own in enumerate(self.p[1:], 1):
            scaled = own * self.scales
            for k in range(j, len(self.p)):
                entry = scaled * ((j == k) - self.p[k])
                if self.damping is not None:
                    entry += self.scales * self.damping[j] * ((j == k) - self.damping[k] / total)
                yield j - 1, k - 1, entry

    def gram(self, columns: Matrix, equations: Equations) -> Array:
        """As two large products, unless their difference would lose the digits of a nearly certain outcome."""
        if not isinstance(columns, np.ndarray) or self.damping is not None or self.p.max(initial=0) > NEARLY_CERTAIN:
            return super().gram(columns, equations)
        scaled = columns.T * np.sqrt(self.scales)
        stacked = (self.p[1:, None] * scaled).reshape(equations.count * equations.width, len(columns))
        return block_diag(*np.split(stacked @ scaled.T, equations.count)) - stacked @ stacked.T

    def roots(self) -> Iterator[Array]:
        for outcome, own in enumerate(self.p):
            yield ((np.arange(1, len(self.p)) == outcome)[:, None] - self.p[1:]) * np.sqrt(own * self.scales)


@dataclass(frozen=True, eq=False)
class IntervalCurvatures(Curvatures):
    """Only the equations of the two cuts round a row's `outcome` bear on it."""

    count: int
    outcome: Array
    lower: Array
    upper: Array
    between: Array

    def __mul__(self, factors: Array) -> Self:
        return type(self)(self.count, self.outcome, self.lower * factors, self.upper * factors, self.between * factors)

    def entries(self) -> Iterator[tuple[int, int, Array]]:
        diagonal = at_cuts(self.count, self.outcome, self.lower, self.upper)
        for j in range(self.count):
            yield j, j, diagonal[j]
            if j:
                yield j - 1, j, self.between * (self.outcome == j)

    def roots(self) -> Iterator[Array]:
        first = np.sqrt(np.maximum(self.lower, 0))
        shared = self.between / (first + TINY)
        yield at_cuts(self.count, self.outcome, first, shared)
        yield at_cuts(self.count, self.outcome, 0 * first, np.sqrt(np.maximum(self.upper - shared * shared, 0)))

    def gram(self, columns: Matrix, equations: Equations) -> Array:
        if not equations.shares_slopes:
            return super().gram(columns, equations)
        lower, upper = self.lower + self.between, self.upper + self.between
        constant = as_dense(take_rows(columns, slice(1)))[:, 0].sum()
        cross = -constant * (at_cuts(self.count, self.outcome, lower, upper) @ columns)[:, 1:]
        below, above, between = (
            np.bincount(self.outcome, one, self.count + 1) for one in (self.lower, self.upper, self.between)
        )
        cuts = np.diag(above[:-1] + below[1:]) + np.diag(between[1:-1], 1) + np.diag(between[1:-1], -1)
        return np.block([[gram(columns, lower + upper)[1:, 1:], cross.T], [cross, constant * constant * cuts]])


@dataclass(frozen=True, eq=False)
class ExpectedCurvatures(Curvatures):
    """Of ordered outcomes: the sum over them of the products of a probability's gradient, over that probability."""

    densities: Array  # at each cut
    reciprocals: Array  # of each outcome's probability, times the row's weight

    def __mul__(self, factors: Array) -> Self:
        return type(self)(self.densities, self.reciprocals * factors)

    def entries(self) -> Iterator[tuple[int, int, Array]]:
        for j, density in enumerate(self.densities):
            yield j, j, density * density * (self.reciprocals[j] + self.reciprocals[j + 1])
            if j:
                yield j - 1, j, -self.densities[j - 1] * density * self.reciprocals[j]

    def roots(self) -> Iterator[Array]:
        for outcome, reciprocal in enumerate(self.reciprocals):
            yield sides_of(len(self.densities), outcome) * self.densities * np.sqrt(reciprocal)


def at_cuts(count: int, outcome: Array, lower: Array, upper: Array) -> Array:
    """Equations x rows, with these values at the cuts below and above each row's outcome, where there are such."""
    spread, places = np.zeros((count + 2) * len(outcome)), outcome * len(outcome) + np.arange(len(outcome))
    spread[places], spread[places + len(outcome)] = lower, upper
    return spread.reshape(count + 2, len(outcome))[1:-1]
