"""Covariances of quantile fits. They rest on the errors' density at the fit, the curvature that the loss lacks.

Koenker (2005, section 3.4) describes all three estimates of it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.special import ndtri

from statreg.covariance import Covariance, CovarianceEstimator, EstimatingEquations, NoCovariance
from statreg.covariance.base import Bread
from statreg.covariance.effects import EffectsCovariance, within_effects
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.design import residuals_of
from statreg.design.levels import of_slopes
from statreg.lazy import remembered
from statreg.linalg import Array
from statreg.losses.location import Quantile, rounding_floor
from statreg.solvers.quantile import solve_quantile
from statreg.solvers.solution import Solution

ROOT_TWO_PI = math.sqrt(2 * math.pi)
NORMAL_IQR = 1.34
NO_SPREAD = 1e-10  # the share of the residuals' root mean square
KERNEL_REACH = 30  # bandwidths; further out the kernel would underflow


@remembered
def on_fit_floor(solution: Solution) -> float:
    """The residual up to which a row lies on the fit."""
    return 10 * rounding_floor(solution.design)


@remembered
def rows_on_fit(solution: Solution) -> float:
    floor = on_fit_floor(solution)
    return solution.fitted.total(lambda block, eta: np.abs(block.residuals(eta)) <= floor)


def score_mass(block: Block) -> Array | None:
    """Each row's weight in the products of the scaled rows, on which the weighted fit is an unweighted one."""
    return block.freq if block.scales is None else times(block.scales**2, block.freq)


def score_gram(solution: Solution, bread: Bread | None = None) -> Array:
    """With absorbed effects it depends on the `bread`, under whose weights they are taken out."""
    if bread and bread.within:
        return within_effects(solution.design, bread.within.projection).gram(score_mass)
    return solution.gram if _is_unweighted(solution.design) else solution.design.gram(score_mass)


def density_sandwich(solution: Solution, bread: Bread) -> Array:
    tau = cast(Quantile, solution.loss).tau
    return tau * (1 - tau) * (bread.matrix @ score_gram(solution, bread) @ bread.matrix)


def density_effects(solution: Solution, bread: Bread) -> EffectsCovariance:
    """The same for absorbed effects."""
    tau = cast(Quantile, solution.loss).tau
    rows = within_effects(solution.design, bread.within.projection if bread.within else None)
    return EffectsCovariance.sandwiched(
        solution,
        bread.matrix,
        bread.within,
        rows,
        lambda block: times(np.full(len(block), tau * (1 - tau)), score_mass(block)),
    )


def _is_unweighted(design: Design) -> bool:
    """Weights whose arithmetic and geometric means are both one are all one."""
    return design.totals.weight == design.totals.nobs and design.totals.log_weight == 0


def hall_sheather(tau: float, nobs: float) -> float:
    """A bandwidth on the scale of tau, for 95% intervals."""
    z = float(ndtri(tau))
    return (1.5 * float(ndtri(0.975)) ** 2 * math.exp(-z * z) / (2 * math.pi) / (2 * z * z + 1) / nobs) ** (1 / 3)


def _inner_bandwidth(tau: float, nobs: float) -> float:
    width = hall_sheather(tau, nobs)
    while not width < tau < 1 - width:
        width /= 2
    return width


def _kernel_hessian(solution: Solution, tau: float) -> Array | None:
    """Powell's estimate with a Gaussian kernel. None if the middle half of the residuals are tied."""
    n = solution.design.totals.nobs
    low, high = solution.fitted.quantiles(residuals_of, [0.25, 0.75])

    def moments(block: Block) -> tuple[float, float]:
        r = residuals_of(block)
        return block.total(r), block.total(r * r)

    total, squares = solution.fitted.reduce(moments)
    spread = min(math.sqrt(max(squares - total * total / n, 0) / (n - 1)), (high - low) / NORMAL_IQR)
    if spread <= NO_SPREAD * math.sqrt(squares / n) and spread <= on_fit_floor(solution):
        return None
    width, working = _inner_bandwidth(tau, n), solution.working
    bandwidth = float(ndtri(tau + width) - ndtri(tau - width)) * spread

    def weights(block: Block) -> Array:
        u = np.minimum(np.abs(block.residuals(block.eta(working))) / bandwidth, KERNEL_REACH)
        return times(np.exp(-0.5 * u * u), score_mass(block))

    return solution.hessian(weights) * (1 / (bandwidth * ROOT_TWO_PI))


def _iid_hessian(solution: Solution, tau: float) -> Array | None:
    """One density for all rows, from the slope of the sorted residuals nearest zero."""
    fitted, floor = solution.fitted, on_fit_floor(solution)
    n, width = solution.design.totals.nobs, solution.rank

    def sizes(block: Block) -> Array:
        return np.abs(residuals_of(block))

    zeros = int(rows_on_fit(solution))
    count = min(max(width + 1, math.ceil(n * hall_sheather(tau, n))) + 1, int(n) - zeros)
    if count < 2:
        return None
    reach = fitted.quantiles(sizes, [min((zeros + count) / (n - 1), 1)])[0]
    near = fitted.gather(lambda block: (sizes(block) > floor) & (sizes(block) <= reach))
    r = np.repeat(residuals_of(near), near.counts.astype(int))
    ordered = np.sort(r[np.argsort(np.abs(r), kind="stable")[:count]])
    line = Design.of(Block(np.vander(np.linspace(-1, 1, len(ordered)), 2, increasing=True), ordered), True)
    sparsity = solve_quantile(line, 0.5, np.zeros(2), line.gram())[1] * 2 / (len(ordered) - 1) * (n - width)
    if not sparsity > floor * n:
        return None
    return (solution.hessian(score_mass) if solution.absorption else score_gram(solution)) * (1 / sparsity)


def _nid_hessian(solution: Solution, tau: float) -> Array | None:
    """Hendricks and Koenker's: a density for each row, from the fits at two neighbouring quantiles."""
    (design, start), width = solution.with_effects, _inner_bandwidth(tau, solution.design.totals.nobs)
    upper, lower = (solve_quantile(design, tau + side, start, solution.gram) for side in (width, -width))
    floor = 1000 * on_fit_floor(solution)

    def weights(block: Block) -> Array:
        rise = times(block.X @ (upper - lower), block.residual_scales)
        return times((rise > floor) * 2 * width / np.maximum(rise, floor), score_mass(block))

    hessian = design.gram(weights)
    if design.width and np.linalg.matrix_rank(solution.gram_inverse @ of_slopes(hessian)) < design.width:
        return None
    return hessian


@dataclass(frozen=True)
class DensitySandwich(CovarianceEstimator):
    """tau (1 - tau) H^-1 X'X H^-1, where H weighs each row by its density."""

    kind: str
    label: str
    hessian: Callable[[Solution, float], Array | None]
    spanned: Callable[[float, float], float]  # from tau and n, the share of the order statistics that it rests on
    needs_neighbours: bool = False  # fits at other quantiles

    @property
    def name(self) -> str:
        return self.kind

    @property
    def refits(self) -> bool:
        return self.needs_neighbours

    def bread(self, solution: Solution) -> Bread:
        hessian = self.hessian(solution, cast(Quantile, solution.loss).tau)
        if hessian is None:
            raise NoCovariance("too many residuals are tied to estimate their density")
        return Bread.of(solution, hessian)

    def estimate(self, equations: EstimatingEquations) -> Covariance:
        solution, n = equations.solution, equations.nobs
        tau, bread = cast(Quantile, solution.loss).tau, self.bread(solution)
        # A spacing over m order statistics has a relative variance of 1 / m, as a standard deviation has on m / 2 df.
        df = min(equations.reference_df, np.ceil(max(self.spanned(tau, n) * n / 2, 1.0)))
        return Covariance(density_sandwich(solution, bread), df, self.label)

    def of_effects(self, equations: EstimatingEquations) -> EffectsCovariance:
        return density_effects(equations.solution, self.bread(equations.solution))


KERNEL = DensitySandwich("ker", "kernel sandwich", _kernel_hessian, lambda tau, n: math.inf)
ESTIMATORS = {
    "ker": KERNEL,
    "iid": DensitySandwich("iid", "sparsity (iid)", _iid_hessian, hall_sheather),
    "nid": DensitySandwich(
        "nid", "local sparsity sandwich (nid)", _nid_hessian, lambda tau, n: 2 * _inner_bandwidth(tau, n), True
    ),
}
