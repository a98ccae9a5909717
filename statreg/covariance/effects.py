"""The covariance of absorbed effects, for predictions and other contrasts that involve them.

Each effect is taken together with its level's part in the slopes' columns, a + Pb. Under the model those sums are
independent of the slopes b, and have the covariance (D'WD)^-. For one factor a sandwich's is diagonal too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from statreg.design import Block, Design
from statreg.design.levels import Elimination, Indicators, LevelSystem
from statreg.design.matrix import gram
from statreg.linalg import Array
from statreg.solvers.solution import Solution
from statreg.tolerances import TINY

NO_VARIATION = 1e-14  # of a level's scores, as a share of the others'
ROUNDING = 1e-18  # a contrast's squared part in a level, as a share of its whole


def within_effects(rows: Design, projection: Array | None) -> Design:
    """With any effects taken out of the columns anew, as under other weights."""
    return rows if projection is None else rows.viewed(lambda block: block.within(projection))


@dataclass(frozen=True, eq=False)
class EffectsCovariance:
    """It holds no rows. The effects' contrasts are rows of indicators, or a dense or sparse matrix."""

    projection: Array  # P: levels x working slopes
    system: LevelSystem
    scale: float  # of the system's inverse
    own: Array | None = None  # in its place for one factor: each level's variance, or NaN if the data cannot tell
    cross: Array | None = None  # the covariances with the slopes, unless they are zero
    is_exact: bool = True  # rather than the model's stand-in for a sandwich

    @staticmethod
    def modelled(solution: Solution, scale: float) -> "EffectsCovariance":
        _, effects = solution.absorbed
        own = None if effects.system.others else scale / np.where(effects.is_known, effects.system.diagonal, np.nan)
        return EffectsCovariance(effects.projection, effects.system, scale, own)

    @staticmethod
    def sandwiched(
        solution: Solution,
        bread: Array,
        within: Elimination | None,
        rows: Design,
        variances: Callable[[Block], Array],
        are_independent: bool = True,
    ) -> "EffectsCovariance":
        """`variances` are those of the `rows`' scores, as multiples of their columns' products."""
        _, effects = solution.absorbed
        system = within.system if within else effects.system
        projection = effects.projection + within.projection if within else effects.projection
        total = rows.reduce(lambda block: variances(block).sum())
        scale = total * len(system.sizes) / system.diagonal.sum()
        if system.others or not are_independent:
            return EffectsCovariance(projection, system, scale, is_exact=False)
        meat, weights = rows.reduce(lambda block: gram(block.with_effects, variances(block))), system.diagonal
        sums, weights = meat.levels.diagonal, np.maximum(weights, TINY)
        own = np.where((sums > NO_VARIATION * scale * weights) & (weights > TINY), sums / weights / weights, np.nan)
        return EffectsCovariance(projection, system, scale, own, meat.border @ bread / weights[:, None])

    def apart(self, working: Array, effects: Any) -> Array:
        """A contrast's part in the slopes, once the effects are taken with their part in the columns."""
        return working - effects @ self.projection

    def variances(self, slopes: Array, effects: Any) -> Array:
        """What a contrast's variance gains from the effects. `slopes` is as `apart` gives it."""
        if self.own is None:
            if isinstance(effects, Indicators):
                return self.scale * self.system.forms(effects)
            return self.scale * np.einsum("ml,lm->m", effects, self.system.solve(effects.T))
        squares = _squares(effects)
        size = squares @ np.ones(len(self.own)) + (slopes * slopes).sum(axis=1)
        unknown = squares @ (1.0 * np.isnan(self.own)) > ROUNDING * size
        shared = 0 if self.cross is None else 2 * (slopes * (effects @ self.cross)).sum(axis=1)
        return np.where(unknown, np.nan, squares @ np.nan_to_num(self.own) + shared)


def _squares(effects: Any) -> Any:
    if isinstance(effects, Indicators):
        return effects
    return effects.power(2) if sparse.issparse(effects) else effects**2
