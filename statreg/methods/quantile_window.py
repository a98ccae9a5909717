"""The default covariance of quantile fits, whose density comes from the residuals in a window of ranks around tau.

A window of ranks (Siddiqui 1960) follows a skewed or heavy tail, where a kernel sized for normal errors does not. The
residuals are first divided by a linear model of their spread, so that one density can serve all the rows. Where many
rows are alike, those that fall in the window speak for themselves instead, as in Powell's (1991) estimate.

The constants were chosen by simulation; docs/coverage.md gives the result on other data.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from statreg.covariance import Covariance, CovarianceEstimator, EstimatingEquations
from statreg.covariance.base import Bread
from statreg.covariance.effects import EffectsCovariance
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.design import predictor, residuals_of
from statreg.design.matrix import gram, take_rows
from statreg.linalg import Array
from statreg.losses.location import Quantile
from statreg.methods.quantile_density import (
    KERNEL,
    density_effects,
    density_sandwich,
    hall_sheather,
    on_fit_floor,
    rows_on_fit,
)
from statreg.solvers.solution import Solution
from statreg.tolerances import TINY

OF_HALL_SHEATHER, OF_THE_TAIL = 0.8, 0.7  # the window's half-width is the smaller of these two shares
WIDEST = 0.95  # the share of the thinner tail that it may cover once it is widened for the rows on the fit
CLIPPED = 4  # median absolute residuals; larger ones count as this much in the model of the spread
LEAST_SPREAD = 0.25  # of the mean spread
POOLED_ROWS = 2  # the common density counts as this many rows like a row's own in the window
COMMON = 0.02  # a row whose density would take less than this from the common one takes none
FEW_SLOPES = 20
DF_PER_ROW = 2  # in the window
TIED = (
    "Many responses are tied at this quantile, so there is no density for the standard errors to rest on. They come "
    "from a kernel, and cannot be trusted; bootstrap() shows how the estimates vary."
)


@dataclass(frozen=True)
class WindowSandwich(CovarianceEstimator):
    name = "window"

    def estimate(self, equations: EstimatingEquations) -> Covariance:
        bread = equations.small_sample_bread()
        label, why = "rank-window sandwich", "which suits few rows and far quantiles"
        if bread.warnings:
            label, why = KERNEL.label, "as responses are tied"
        matrix, df = density_sandwich(equations.solution, bread), min(bread.df, equations.reference_df)
        return Covariance(matrix, df, label, warnings=bread.warnings, why=why)

    def of_effects(self, equations: EstimatingEquations) -> EffectsCovariance:
        return density_effects(equations.solution, equations.small_sample_bread())


def window_bread(solution: Solution) -> Bread:
    """The kernel's, if tied responses leave no density to be seen in so narrow a window."""
    tau, width, totals = cast(Quantile, solution.loss).tau, solution.rank, solution.design.totals
    rows, unit = _standardised(solution), totals.weight / totals.nobs
    n, tail = _effective_rows(solution.design), min(tau, 1 - tau)
    half = min(OF_HALL_SHEATHER * hall_sheather(tau, n), OF_THE_TAIL * tail)
    # The fit draws one residual for each slope to zero. Taking half of them out of the count leaves little bias. Those
    # of a factor's many levels come from all over their own rows, so they are all taken out.
    many = max(width - 1 - FEW_SLOPES, 0)
    drawn = (max(width - 1, 0) + many) / (2 * n)
    half = min(half + drawn / 2, WIDEST * tail)
    share, centre = max(2 * half - drawn, 1 / n), _rank_of_the_fit(solution, rows) if many else tau
    low, high = rows.quantiles(residuals_of, [max(centre - half, 0), min(centre + half, 1)])
    floor, hat = on_fit_floor(solution) / unit, solution.hat(solution.gram_inverse)

    def in_window(block: Block) -> Array:
        """Those on the fit were put there, so they do not count."""
        residuals = block.y - predictor(block)
        scaled = residuals * block.scales
        return (scaled >= low) & (scaled <= high) & (np.abs(residuals) > floor)

    inside = rows.reduce(lambda block: block.total(in_window(block))) / totals.nobs
    if not inside or high <= low or rows_on_fit(solution) / totals.nobs > 2 * width / n + share / 2:
        return KERNEL.bread(solution)._replace(warnings=(TIED,))

    def densities(block: Block) -> Array:
        rarity = hat.forms(block) * (POOLED_ROWS * totals.weight / (share * n))
        rarity[rarity < COMMON] = 0
        weights = times((in_window(block) / inside + rarity) / (1 + rarity) * block.scales, block.freq)
        if np.count_nonzero(weights) > len(block) / 2:
            return gram(block.with_effects, weights)
        return gram(take_rows(block.with_effects, np.flatnonzero(weights)), weights[weights != 0])

    hessian = rows.reduce(densities) * (unit * share / (high - low))
    return Bread.of(solution, hessian)._replace(df=max(DF_PER_ROW * share * n, 1))


def _rank_of_the_fit(solution: Solution, rows: Design) -> float:
    """The middle of the rows that lie on it, as a share of all. Where they are many, it can be well off tau."""
    floor = on_fit_floor(solution)

    def below(block: Block) -> float:
        residuals = block.y - predictor(block)
        return block.total((residuals < -floor) * 0.5 + (residuals <= floor) * 0.5)

    return rows.reduce(below) / solution.design.totals.nobs


def _effective_rows(design: Design) -> float:
    """Kish's (1965): the rows of equal weight that would be as informative."""

    def squares(block: Block) -> float:
        if block.weights is None and block.freq is None:
            return len(block)
        return block.total(times(times(np.ones(len(block)), block.weights) ** 2, block.sampling))

    return design.totals.weight**2 / design.reduce(squares)


def _standardised(solution: Solution) -> Design:
    """The rows with their fit as the predictor, their weights as frequencies, and one over their spread as scales."""
    working, totals = solution.working, solution.design.totals

    def unweighted(block: Block) -> Block:
        freq = block.freq if block.weights is None else times(block.weights * (totals.nobs / totals.weight), block.freq)
        return block.replace(predictor=block.eta(working), freq=freq, scales=None, weights=None)

    rows = solution.design.stored().changed(unweighted)
    most = CLIPPED * rows.quantiles(lambda block: np.abs(residuals_of(block)), [0.5])[0]

    def sums(block: Block) -> tuple[float, float, Array]:
        sizes = np.minimum(np.abs(residuals_of(block)), most)
        weighted = times(sizes, block.freq)
        return weighted.sum(), weighted @ sizes, weighted @ block.with_effects

    total, squares, products = rows.reduce(sums)
    mean, slopes = total / totals.nobs + TINY, max(solution.rank - 1, 1)
    coef = solution.hat(solution.gram_inverse).solve(products) * (totals.weight / totals.nobs)
    explained = float(coef @ products - mean * total)
    by_chance = slopes * float(squares - coef @ products) / max(totals.nobs - slopes - 1, 1)
    kept = 1 - by_chance / explained if explained > max(by_chance, 0) else 0.0  # as James and Stein shrink
    coef *= kept / mean
    return rows.changed(
        lambda block: block.replace(scales=1 / np.maximum(block.with_effects @ coef + 1 - kept, LEAST_SPREAD))
    )
