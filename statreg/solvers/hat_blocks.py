"""With several equations, each row has a small block of the hat matrix where it would have one hat value."""

from typing import Any, NamedTuple

import numpy as np

from statreg.design.matrix import EquationMatrix
from statreg.linalg import Array
from statreg.tolerances import LEVERAGE_ONE, TINY


def residual_growth(values: Array, power: float) -> Array:
    """By (I - H)^-power, along eigenvectors of H, as a share of the residual. At leverage one it vanishes."""
    growth = np.expm1(-power * np.log1p(-np.minimum(values, LEVERAGE_ONE)))
    return np.where(values > LEVERAGE_ONE, -1, growth)


class HatBlocks(NamedTuple):
    roots: Array  # rows x roots x equations, of each row's curvature
    pulls: Array  # rows x roots x coefficients: the same as rows of a design, times the inverse information
    blocks: Array

    @staticmethod
    def of(X: EquationMatrix, curvatures: Any, inverse: Array) -> "HatBlocks":
        roots = list(curvatures.roots())
        rows = np.stack([X.rows(root) for root in roots], axis=1)
        pulls = rows @ inverse
        return HatBlocks(np.stack([root.T for root in roots], axis=1), pulls, pulls @ rows.mT)

    @property
    def largest(self) -> Array:
        """Eigenvalue, which stands as the row's leverage."""
        return np.linalg.eigvalsh(self.blocks)[:, -1]

    def inflated(self, X: EquationMatrix, slopes: Array, power: float) -> Array:
        """As a residual is by (1 - h)^-power."""
        values, vectors = np.linalg.eigh(self.blocks)
        values = np.maximum(values, TINY)
        growth = residual_growth(values, power)
        along = vectors.mT @ (self.pulls @ X.rows(slopes)[:, :, None])
        return slopes + (self.roots.mT @ (vectors @ (along * (growth / values)[:, :, None])))[:, :, 0].T
