"""The Gram matrix of some columns X beside absorbed factors D, and the step that eliminates the factors from it.

Coefficients are the slopes, followed by the effects. With P the regression of X on D, the slopes solve the Schur
complement X'WX - X'WD P, which is the Gram matrix of X - DP (Frisch and Waugh 1933; Lovell 1963).
"""

from dataclasses import dataclass

import numpy as np

from statreg.design.levels.indicators import LevelGram
from statreg.design.levels.system import LevelSystem
from statreg.lazy import lazy
from statreg.linalg import Array, invert_symmetric


@dataclass(frozen=True, eq=False)
class Elimination:
    """As a matrix, it is the inverse of the whole Gram matrix."""

    system: LevelSystem
    projection: Array  # P: levels x slopes
    schur: Array

    @lazy
    def inverse(self) -> Array:
        """Its block for the slopes."""
        return invert_symmetric(self.schur)

    def reduced(self, right: Array) -> Array:
        """The right side of the slopes' own system."""
        return right[: len(self.schur)] - self.projection.T @ right[len(self.schur) :]

    def completed(self, slopes: Array, right: Array) -> Array:
        """With the effects that go with them."""
        return np.concatenate([slopes, self.system.solve(right[len(slopes) :]) - self.projection @ slopes])

    def __matmul__(self, right: Array) -> Array:
        return self.completed(self.inverse @ self.reduced(right), right)


@dataclass(frozen=True, eq=False)
class BorderedGram:
    corner: Array  # X'WX
    border: Array  # D'WX
    levels: LevelGram

    __array_ufunc__ = None  # so that `number * gram` comes here

    def __add__(self, other: "BorderedGram") -> "BorderedGram":
        return BorderedGram(self.corner + other.corner, self.border + other.border, self.levels + other.levels)

    def __mul__(self, factor: float) -> "BorderedGram":
        return BorderedGram(self.corner * factor, self.border * factor, self.levels * factor)

    __rmul__ = __mul__

    def diagonal(self) -> Array:
        return np.append(self.corner.diagonal(), self.levels.diagonal)

    def dot(self, coef: Array) -> Array:
        slopes, effects = np.split(coef, [len(self.corner)])
        first = self.corner @ slopes + effects @ self.border
        return np.append(first, self.border @ slopes + self.eliminated.system.dot(effects))

    @lazy
    def eliminated(self) -> Elimination:
        system = LevelSystem(self.levels)
        projection = system.solve(self.border)
        schur = self.corner - self.border.T @ projection
        return Elimination(system, projection, (schur + schur.T) / 2)


def of_slopes(gram: "Array | BorderedGram") -> Array:
    """With any effects eliminated."""
    return gram.eliminated.schur if isinstance(gram, BorderedGram) else gram
