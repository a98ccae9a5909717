"""The effects of absorbed factors, one by one and on average."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from statreg.design.block import times
from statreg.design.levels.indicators import spans
from statreg.errors import StatregError, listing
from statreg.inference.regression import Regression
from statreg.linalg import Array
from statreg.solvers.absorbed.perfect import levels_of

NORMALISED = (
    "The largest factor's effects hold the constant. Each other factor's are differences from its first level, within "
    "each connected group of levels."
)
INFINITE = "some absorbed effects are infinite, and so is their average; contrasts() and margins() do not need it"
UNCONNECTED = 'the absorbed levels fall into unconnected groups, so only weights="observed" can average over them'


def fixed_effects(fit: Regression) -> pd.DataFrame:
    if (effects := fit.coefficients.effects) is None:
        raise StatregError("fixed_effects() is for a formula with absorbed factors, such as y ~ x | firm + year.")
    levels = [level for own in fit.data.encoder.absorbed_levels for level in own]
    factors = np.repeat(fit.layout.plan.absorbed_labels, effects.system.sizes)
    frame = pd.DataFrame({"factor": factors, "level": pd.Series(levels, dtype=object), "estimate": effects.values})
    frame.attrs["note"] = NORMALISED if effects.system.others else "The effects hold the constant."
    return frame


class AverageEffect(NamedTuple):
    value: float
    gradient: Array | None  # one row, in the effects
    obstacle: str = ""  # why it is not determined, if it is not


def average_effect(fit: Regression, observed: bool, finite_only: bool = False) -> AverageEffect:
    """The sum of each factor's mean effect, over its levels equally or as often as they are `observed`."""
    if (effects := fit.coefficients.effects) is None:
        return AverageEffect(0.0, None)
    weights = np.ones(len(effects.finite))
    if observed:
        weights = fit.data.design.reduce(lambda block: levels_of(block).sums(times(block.counts, block.trials)))
    weights = weights * effects.is_known if finite_only else weights
    shares = np.concatenate([weights[span] / weights[span].sum() for span in spans(effects.system.sizes)])
    obstacle = INFINITE if shares[~effects.is_known].any() else UNCONNECTED if effects.is_arbitrary(shares) else ""
    return AverageEffect(float(shares @ effects.finite), shares[None], obstacle)


def require_not_absorbed(fit: Regression, names: Iterable[str]) -> None:
    if absorbed := [name for name in names if name in fit.layout.plan.absorbed_inputs]:
        raise StatregError(
            f"{listing(absorbed)} is absorbed, so it cannot be varied or held here. Enter it as factor(g)."
        )
