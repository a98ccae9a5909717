"""The fitted effects of absorbed factors."""

from dataclasses import dataclass

import numpy as np

from statreg.design.levels import Indicators, LevelSystem
from statreg.design.levels.indicators import spans
from statreg.linalg import Array


@dataclass(frozen=True, eq=False)
class Effects:
    """They hold no rows. `system` and `projection` have the weights of the hat matrix."""

    finite: Array
    system: LevelSystem
    projection: Array  # of the working columns: levels x slopes
    push: Array | None = None  # for the levels that are set aside: the sign of a row's sum is that of its infinity

    @property
    def is_known(self) -> Array:
        """Whether each level has rows that bear on its effect."""
        return self.system.diagonal > 0

    @property
    def values(self) -> Array:
        """As reported."""
        values = np.where(self.is_known, self.finite, np.nan)
        return values if self.push is None else np.where(self.push == 0, values, np.copysign(np.inf, self.push))

    def limit(self, rows: Indicators) -> Array:
        """What to add to each row's finite linear predictor."""
        if self.is_known.all():
            return np.zeros(len(rows))
        limit = rows @ np.where(self.is_known, 0, np.nan)
        if self.push is None:
            return limit
        push = rows @ self.push
        return np.where(push == 0, limit, np.copysign(np.inf, push))

    def are_unconnected(self, rows: Indicators) -> Array:
        """Which rows pair levels that no chain of fitted rows links, so that the sum of their effects is arbitrary."""
        apart = np.zeros(len(rows), bool)
        for (j, k), (first, second) in self.system.connections:
            apart |= first[rows.codes[j]] != second[rows.codes[k]]
        return apart & (self.limit(rows) == 0)

    def is_arbitrary(self, shares: Array) -> bool:
        """Whether a weighted sum of the effects changes as a constant moves from one factor's to another's."""
        by_factor = [shares[span] for span in spans(self.system.sizes)]
        for (j, k), (first, second) in self.system.connections:
            count = max(first.max(), second.max()) + 1
            if not np.allclose(np.bincount(first, by_factor[j], count), np.bincount(second, by_factor[k], count)):
                return True
        return False
