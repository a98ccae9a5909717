"""A factor among the terms, beside an intercept, as the absorbed factor that it amounts to."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from statreg.design import Block
from statreg.design.levels import Indicators
from statreg.design.matrix import AbsorbedMatrix, take_columns
from statreg.lazy import lazy
from statreg.linalg import Array


@dataclass(frozen=True, eq=False)
class LargeFactor:
    """Level 0 is the reference, and the others have a dummy each. Column 0 is the intercept."""

    width: int  # of the model's own design
    dummies: Array

    @lazy
    def others(self) -> Array:
        """The columns that remain as slopes."""
        return np.delete(np.arange(self.width), np.append(0, self.dummies))

    def absorbed(self, block: Block) -> Block:
        numbers = np.zeros(self.width)
        numbers[self.dummies] = np.arange(1, len(self.dummies) + 1)
        levels = Indicators(((block.X @ numbers).astype(np.intp),), (len(self.dummies) + 1,))
        return block.replace(X=AbsorbedMatrix(take_columns(block.X, self.others), levels))

    def coding(self, base: int = 0) -> sparse.csr_array:
        """The matrix that takes effects to the model's coefficients, with the intercept at level `base`."""
        count = len(self.dummies)
        rows = np.concatenate([[0], self.dummies, self.dummies])
        columns = np.concatenate([[base], np.arange(1, count + 1), np.full(count, base)])
        return sparse.csr_array((np.repeat([1.0, 1, -1], [1, count, count]), (rows, columns)), (self.width, count + 1))

    def coefficients(self, coef: Array, base: int = 0) -> Array:
        """From slopes followed by effects, a vector or one in each column."""
        own = self.coding(base) @ coef[len(self.others) :]
        own[self.others] = coef[: len(self.others)]
        return own
