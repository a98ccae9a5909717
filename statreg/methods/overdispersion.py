"""Errors for counts that vary more than their family allows, and the test that decides whether they do."""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.special import chdtrc

from statreg.covariance import Covariance, CovarianceEstimator, EstimatingEquations, ModelBased, Sandwich
from statreg.covariance.base import Correction
from statreg.covariance.leverage import row_satterthwaite
from statreg.covariance.meat import independent_meat
from statreg.covariance.sandwich import Meat
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.linalg import Array
from statreg.losses.glm import GLMLoss
from statreg.solvers.solution import Solution, leverages
from statreg.tolerances import LEAST_DF, TINY_ROOT

FALSE_ALARMS = 0.075  # the test's level. It is high because to miss an excess costs more than to allow for none.
NOTABLE_LEVERAGE = 0.02  # below this mean, the test takes each row to have it, which saves most of its work
MANY_COEFFICIENTS, FEW_ROWS_EACH = 30, 15


@dataclass(frozen=True)
class UnlessOverdispersed(ModelBased):
    """The model's own errors, unless the counts show that they would be too small."""

    def settled(self, equations: EstimatingEquations) -> CovarianceEstimator:
        if not equations.has_counts or excess_p_value(equations) >= FALSE_ALARMS:
            return self
        excess = pearson_dispersion(equations.solution)
        return PooledSandwich(
            "as the counts are overdispersed",
            f"The counts vary more than the model allows (Pearson's dispersion is {excess:.3g}), so the standard "
            'errors and tests allow for that. cov_type="nonrobust" gives those that do not.',
        )


def rows_for_each_of_many(solution: Solution) -> float:
    """The rows for each coefficient or effect. Infinite where those are too few to overfit, or are shrunk."""
    if solution.is_shrunk or solution.rank < MANY_COEFFICIENTS:
        return math.inf
    return solution.design.totals.nobs / solution.rank


@dataclass(frozen=True)
class UnlessOverfitted(ModelBased):
    """The negative binomial's own errors, unless the coefficients have taken up the variation that theta measures."""

    def settled(self, equations: EstimatingEquations) -> CovarianceEstimator:
        if (rows_each := rows_for_each_of_many(equations.solution)) >= FEW_ROWS_EACH:
            return self
        return PooledSandwich(
            "as theta is overstated",
            f"With {rows_each:.1f} rows for each coefficient or effect, theta comes out too large, so the standard "
            'errors and tests do not rely on it. cov_type="nonrobust" gives those that do.',
        )


@dataclass(frozen=True)
class PooledSandwich(Sandwich):
    """A sandwich in which the pooled dispersion makes up for what a row's own residual cannot show.

    With leverage h, a squared Pearson residual has (1 - h) times the row's dispersion as its mean. So r^2 (1 + h) +
    h^2 times the pooled dispersion would be unbiased. h stands in for h^2, since skewed counts need the slack.
    """

    why: str = ""
    note: str = ""

    name = "robust"

    def pooled_dispersion(self, equations: EstimatingEquations) -> float:
        return pearson_dispersion(equations.solution)

    def correction(self, equations: EstimatingEquations) -> Correction:
        loss, hat, pooled = equations.solution.loss, equations.hat, pearson_dispersion(equations.solution)

        def blended(block: Block, eta: Array, scores: Array) -> Array:
            leverage = leverages(block, eta, loss, hat)
            return np.sqrt(scores * scores * (1 + leverage) + leverage * pooled * loss.information(block, eta))

        return blended

    def row_factor(self, equations: EstimatingEquations) -> float:
        return 1.0

    def meat(self, scores: Design, df_resid: float) -> Meat:
        return Meat(independent_meat(scores), "robust sandwich", df=df_resid)

    def variation(self, equations: EstimatingEquations) -> Meat:
        meat, model = super().variation(equations), equations.working_model()
        rule = row_satterthwaite(model, cast(float, meat.df), equations.hat)
        h = rule.spectra.values
        own = (1 - h * h) / (1 + h - h * h)  # the share of a row's term that is its own residual's, and so is noisy
        rule = replace(rule, stands_for=times(own * own, rule.stands_for))
        return meat._replace(small_sample=(rule,), leverage_one=model.inverse[:, :0])

    def estimate(self, equations: EstimatingEquations) -> Covariance:
        return replace(super().estimate(equations), reference=None)


def residual_df(solution: Solution) -> float:
    """Of the rows that separation has not set aside."""
    return solution.design.totals.nobs - min(solution.edf, solution.rank)


def pearson_statistic(solution: Solution) -> float:
    loss = solution.loss
    return float(solution.fitted.total(lambda block, eta: loss.pearson_residuals(block, eta) ** 2))


def pearson_dispersion(solution: Solution) -> float:
    return pearson_statistic(solution) / max(residual_df(solution), LEAST_DF)


def excess_p_value(equations: EstimatingEquations) -> float:
    """A score test for extra variation (Dean 1992), referred to the chi-squared that has its skewness.

    Its weights lie between those for an excess in proportion to the family's variance and to that variance's square.
    """
    solution, totals = equations.solution, equations.solution.design.totals
    if residual_df(solution) < 1:
        return 1.0
    loss, working = cast(GLMLoss, solution.loss), solution.working
    mean_leverage = 1 - residual_df(solution) / totals.nobs
    hat = equations.hat if mean_leverage > NOTABLE_LEVERAGE else None

    def cumulants(block: Block) -> Array:
        eta = block.eta(working) if block.predictor is None else block.predictor
        mean = loss.mean(eta)
        variance, error = loss.family.variance(mean) + TINY_ROOT, block.y - mean
        excess = (times(error, block.trials) - loss.family.variance_slope(mean)) * error / variance - 1
        leverage = mean_leverage if hat is None else leverages(block, eta, loss, hat)
        size, spread = times(variance, block.trials), 2 if block.trials is None else 2 - 2 / block.trials
        weight, noise = np.sqrt(size), spread * (1 - leverage)
        terms = weight * (excess + leverage * spread / 2), size * noise, weight * noise * (4 * size + 2)
        return np.array([block.total(term) for term in terms])

    rows = solution.fitted if solution.absorption and hat is None else solution.design  # which is slow to demean
    statistic, second, third = rows.reduce(cumulants)
    if second <= TINY_ROOT:  # every group has one trial
        return 1.0
    df = 8 * second * (second / third) ** 2
    return float(chdtrc(df, max(df + statistic * math.sqrt(2 * df / second), 0)))
