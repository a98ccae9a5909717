"""Yohai's (1987) MM-estimator, which resists outliers in the predictors as well as in the response."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.linalg import eigh

from statreg.covariance import CovarianceEstimator, EstimatingEquations, Sandwich
from statreg.covariance.base import Correction, WorkingModel
from statreg.covariance.meat import independent_meat
from statreg.covariance.sandwich import Meat
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import as_dense, gram, quadratic_forms, scale_rows
from statreg.errors import counted
from statreg.linalg import Array, invert_symmetric
from statreg.losses.location import Bisquare
from statreg.methods.base import Labels, Method, Statistic
from statreg.methods.estimate import Estimate
from statreg.methods.location import DownweightingMethod, conditioned
from statreg.solvers.fast_s import BREAKDOWN_C
from statreg.solvers.mm import EFFICIENT_C, solve_mm
from statreg.solvers.solution import Coefficients, Solution
from statreg.tolerances import LEVERAGE_ONE

RSQUARED_CORRECTION = 1.207617  # E[psi(Z)/Z] / E[psi'(Z)] at 95% efficiency
REJECTED = 0.1  # a robustness weight below this leaves a row next to no say
ON_THE_FIT = 1e-6  # a residual's share of the scale
RIDGE, NO_INFORMATION = 1e-12, 1e-9  # as shares of the whole design's Gram matrix


@dataclass(frozen=True)
class MMRegression(DownweightingMethod):
    seed: int = 0

    name = "mm"
    absorbs = False
    loss = Bisquare(1.0, EFFICIENT_C)
    labels = Labels(
        "MM regression",
        "mm",
        "robust",
        (Statistic("Scale (S)", "sigma"), Statistic("Robust R2", "rsquared")),
        undefined=dict.fromkeys(
            ["llf", "aic", "bic"], "the bisquare loss is bounded, so it is not the logarithm of any density"
        ),
        leverage_one_example="a level whose other rows are rejected; which row is kept can then depend on the seed",
    )

    def configured(self, options: Mapping[str, Any]) -> Method:
        return replace(self, seed=options.get("seed", self.seed))

    def describe_objective(self, estimate: Estimate) -> str:
        return "bisquare loss from an S start (50% breakdown, 95% efficiency)"

    def _solve(self, design: Design, start: Array | None) -> Solution:
        design.whole('method="mm"')
        problem, stored = conditioned(design, start)
        working, loss, initial = solve_mm(problem, stored, self.seed)
        deviance = None if loss.scale else 0.0
        return Solution.of(problem, stored, Coefficients.of(problem, working), loss, deviance, initial)

    def sigma(self, estimate: Estimate) -> float:
        return _bisquare(estimate.solution).scale

    def zero_scale(self, estimate: Estimate) -> bool:
        return estimate.sigma == 0

    def rsquared(self, estimate: Estimate) -> float:
        """Renaud and Victoria-Feser's (2010), which weighs each row by its robustness."""
        if estimate.zero_scale:
            return math.nan
        loss, fitted = _bisquare(estimate.solution), estimate.solution.fitted

        def weights(block: Block, eta: Array) -> Array:
            return times(loss.robustness(block.residuals(eta)), block.weights)

        weight, total = fitted.total(lambda block, eta: weights(block, eta) * np.array([np.ones(len(eta)), eta]))
        centre = total / weight if estimate.data.has_constant else 0.0
        explained, left = fitted.total(
            lambda block, eta: weights(block, eta) * np.array([eta - centre, block.y - eta]) ** 2
        )
        return float(explained / (explained + RSQUARED_CORRECTION * left))

    def notes(self, estimate: Estimate) -> list[str]:
        def counts(block: Block, eta: Array) -> Array:
            weights = self.robustness(estimate.loss, block, eta, estimate.dispersion)
            return np.array([weights == 0, weights < REJECTED]) * block.observations / block.counts

        rejected, slight = estimate.solution.fitted.total(counts)
        if not slight:
            return []
        more = f"; {slight - rejected:,.0f} more with a weight under {REJECTED}" if slight > rejected else ""
        return [f"Rejected as outliers, with a weight of zero: {counted(rejected, 'row')}{more}."]

    def covariance(self, name: str | None = None) -> CovarianceEstimator:
        return MMSandwich()

    def working_model(self, estimate: Estimate) -> WorkingModel:
        """A row that is rejected has no leverage, however far out it lies."""
        design, loss, working = estimate.solution.design, _bisquare(estimate.solution), estimate.solution.working

        def weights(block: Block) -> Array:
            return times(loss.robustness(block.residuals(block.eta(working))), block.mass)

        return WorkingModel(design, weights, invert_symmetric(design.gram(weights)))

    def scores(self, estimate: Estimate, correct: Correction) -> Design:
        """The fit also moves with its S-scale (Croux, Dhaene and Hoorelbeke 2003), so a score is no multiple of x."""
        solution, along, mean = estimate.solution, _scale_effect(estimate.solution), _mean_bounded_loss(estimate)
        rough, initial = _s_loss(solution), np.asarray(solution.initial)

        def with_scale(block: Block) -> Block:
            excess = rough.bounded(block.residuals(block.eta(initial))) - mean
            X = scale_rows(as_dense(block.X), block.score) + np.outer(excess, along)
            return block.replace(X=X, score=np.ones(len(block)))

        return super().scores(estimate, correct).viewed(with_scale)

    def undetermined_directions(self, estimate: Estimate) -> Array:
        """The parts of the fit where no row that it keeps has a residual to show."""
        solution, loss = estimate.solution, _bisquare(estimate.solution)

        def kept(block: Block) -> Array:
            return times(1.0 * (loss.robustness(solution.residuals(block)) > REJECTED), block.mass)

        def uninformative(block: Block) -> Array:
            weights = kept(block)
            exact = (weights > 0) & (np.abs(solution.residuals(block)) < ON_THE_FIT * loss.scale)
            return exact | (weights * quadratic_forms(block.X, inverse) > LEVERAGE_ONE)

        survivors = solution.design.gram(kept)
        inverse = invert_symmetric(survivors + RIDGE * solution.gram)
        silent = solution.design.gather(uninformative)
        if not len(silent):
            return inverse[:, :0]
        values, vectors = eigh(survivors - gram(silent.X, kept(silent)), solution.gram)
        return vectors[:, values < NO_INFORMATION]


class MMSandwich(Sandwich):
    """As robustbase's `lmrob` gives it, which centres the S-estimate's loss at one half rather than at its mean."""

    name = "nonrobust"
    is_robust = False

    def meat(self, scores: Design, df_resid: float) -> Meat:
        return Meat(independent_meat(scores), "robust sandwich")

    def variation(self, equations: EstimatingEquations) -> Meat:
        meat = super().variation(equations)
        along, mean = _scale_effect(equations.solution), _mean_bounded_loss(equations)
        return meat._replace(matrix=meat.matrix - equations.nobs * (0.25 - mean * mean) * np.outer(along, along))


def _bisquare(solution: Solution) -> Bisquare:
    return cast(Bisquare, solution.loss)


def _s_loss(solution: Solution) -> Bisquare:
    return Bisquare(_bisquare(solution).scale, BREAKDOWN_C)


def _mean_bounded_loss(equations: EstimatingEquations) -> float:
    """The value that defines the S-scale."""
    return equations.df_resid / (2 * equations.nobs)


def _scale_effect(solution: Solution) -> Array:
    """How far the summed scores move, through the scale, for each unit of the S-estimate's bounded loss."""
    loss, rough, initial = _bisquare(solution), _s_loss(solution), np.asarray(solution.initial)

    def sums(block: Block) -> tuple[Array, float]:
        r, first = solution.residuals(block), block.residuals(block.eta(initial))
        moved = times(times(np.asarray(loss.rho(r, 0.0)[2]) * r, block.residual_scales), block.freq) @ block.X
        return moved, block.total(rough.rho(first)[1] * first) / rough.ceiling

    moved, steepness = solution.design.reduce(sums)
    return moved / steepness
