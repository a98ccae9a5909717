"""The MM-estimator (Yohai 1987): a high-breakdown S-estimate, then an efficient bisquare fit at its scale.

The S-estimate minimises the scale at which a bounded loss of the residuals sums to (n - p) / 2. `fast_s.py` finds its
valleys, and the lowest are refined here. The bisquare fit then descends from the best, with that scale held fixed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.design import residuals_of
from statreg.linalg import Array
from statreg.losses.location import Bisquare, mad_scale, rounding_floor
from statreg.losses.roots import fixed_point
from statreg.solvers.conditioning import Conditioned
from statreg.solvers.fast_s import BREAKDOWN_C, search
from statreg.solvers.newton import Newton
from statreg.solvers.objective import Objective
from statreg.solvers.scale import settle_scale

EFFICIENT_C = 4.685061  # 95% efficiency under normal errors
SCALE_TOLERANCE = 1e-12
VALLEY_TOLERANCE = 1e-5  # on Newton's decrement, at which reweighting hands over to Newton's steps
MOST_REFINED, NEARLY_BEST = 3, 1.02  # the search's finalists that are followed on all the rows
SOLVE_ROUNDING = 5e-12  # as a share of the response's spread


class MMEstimate(NamedTuple):
    coef: Array
    loss: Bisquare
    initial: Array  # the S-estimate


@dataclass(frozen=True)
class _ScaleLoss(Bisquare):
    """Its scale is the one at which the bounded loss sums to `total`."""

    total: float
    floor: float

    @property
    def free_scale(self) -> float:
        return self.scale

    def estimate_scale(self, fitted: Design) -> float:
        def count(block: Block) -> float:
            return block.total(np.abs(residuals_of(block)) > self.floor)

        def update(scale: float) -> float:
            loss = self.at_scale(scale)
            return scale * fitted.total(lambda block, eta: loss.bounded(block.residuals(eta))) / self.total

        if fitted.reduce(count) <= self.total:
            return 0.0
        return fixed_point(update, self.scale or mad_scale(fitted) or self.floor, SCALE_TOLERANCE)


def solve_mm(problem: Conditioned, design: Design, seed: int) -> MMEstimate:
    """`design` is the problem's, stored, and in memory. A scale of zero means that most rows lie exactly on the fit."""
    block = design.block
    rough = _ScaleLoss(0.0, BREAKDOWN_C, (design.totals.nobs - design.width) / 2, _zero_floor(design))
    if not design.width or not rough.total:
        return MMEstimate(problem.start, Bisquare(mad_scale(design.at(problem.start)), EFFICIENT_C), problem.start)
    finalists = search(problem, block, rough.total, rough.floor, seed)
    scales = np.array([rough.estimate_scale(design.at(coef)) for coef in finalists])
    order = np.argsort(scales)[:MOST_REFINED]
    refined = [
        _refine(design, rough.at_scale(scales[k]), finalists[k])
        for k in order
        if scales[k] <= NEARLY_BEST * min(scales)
    ]
    scale, initial = min(refined, key=lambda found: found[0])
    loss = Bisquare(scale, EFFICIENT_C)
    if not scale:
        return MMEstimate(initial, loss, initial)
    # Reweighted least squares stays in the start's valley, which a Newton step might leave.
    near = Newton(initial, damping=1.0, least_damping=1.0).minimise(Objective(design, loss), tolerance=VALLEY_TOLERANCE)
    return MMEstimate(Newton(near, damping=0.01).minimise(Objective(design, loss)), loss, initial)


def _refine(design: Design, loss: _ScaleLoss, coef: Array) -> tuple[float, Array]:
    if not loss.scale:
        return 0.0, coef
    newton = Newton(coef, damping=0.2)
    coef, settled = settle_scale(design, loss, newton, lambda scaled: newton.minimise(Objective(design, scaled)))
    return settled.free_scale or 0.0, coef


def _zero_floor(design: Design) -> float:
    """The residual that counts as zero. Solving for an exact fit magnifies the response's own rounding."""
    sample = design.sample(1000)
    deviations = np.abs(times(sample.target - np.median(sample.target), sample.residual_scales))
    spread = float(np.median(deviations[deviations > 0])) if deviations.any() else 0.0
    return max(rounding_floor(design), SOLVE_ROUNDING * spread)
