"""The sandwich H^-1 M H^-1 (Huber 1967; White 1980). Its kinds differ in the meat M, the scores' variance."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from statreg.covariance.base import (
    Bread,
    Correction,
    Covariance,
    CovarianceEstimator,
    DegreesOfFreedom,
    Dependence,
    EstimatingEquations,
    combined_df,
)
from statreg.covariance.effects import EffectsCovariance
from statreg.covariance.leverage import leverage_one_directions
from statreg.covariance.meat import autocorrelated_meat, independent_meat
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import EquationMatrix, quadratic_forms
from statreg.errors import StatregError, counted
from statreg.linalg import Array
from statreg.solvers.hat_blocks import HatBlocks
from statreg.solvers.solution import leverages
from statreg.tolerances import LEAST_DF, LEVERAGE_ONE

NEGATIVE = 1e-9  # an eigenvalue further below zero than this share of the largest is more than rounding


class Meat(NamedTuple):
    matrix: Array
    label: str
    clusters: tuple[int, ...] = ()
    df: float | None = None  # if not that for independent rows
    small_sample: tuple[DegreesOfFreedom, ...] = ()
    leverage_one: Array | None = None  # as `leverage_one_directions` gives, where they are already known
    warnings: tuple[str, ...] = ()


class Sandwich(CovarianceEstimator):
    is_robust = uses_scores = True
    why = ""  # as in `Covariance`

    @abstractmethod
    def meat(self, scores: Design, df_resid: float) -> Meat: ...

    def correction(self, equations: EstimatingEquations) -> Correction:
        """For the fit's having been drawn towards each row. It is sent to each partition, so it holds no rows."""
        return lambda block, eta, scores: scores

    def bread(self, equations: EstimatingEquations) -> Bread:
        return equations.bread()

    def row_factor(self, equations: EstimatingEquations) -> float | None:
        """If the meat is just a sum over rows of their scores' products: the factor for that sum."""
        return None

    def residual_df(self, equations: EstimatingEquations) -> float:
        """Separated rows and columns are set aside."""
        solution = equations.solution
        fitted_df: float = solution.rank
        if solution.is_shrunk or not solution.absorption:
            fitted_df = min(equations.nobs - equations.df_resid, fitted_df)
        return max(solution.design.totals.nobs - fitted_df, LEAST_DF)

    def variation(self, equations: EstimatingEquations) -> Meat:
        """The meat of the fit's own scores."""
        return self.meat(equations.scores(self.correction(equations)), self.residual_df(equations))

    def of_effects(self, equations: EstimatingEquations) -> EffectsCovariance:
        bread, factor = self.bread(equations), self.row_factor(equations)
        scores = equations.for_bread(bread).scores(self.correction(equations))
        inflation = factor or scores.totals.nobs / Sandwich.residual_df(self, equations)

        def variances(block: Block) -> Array:
            return times(inflation * np.asarray(block.score) ** 2, block.freq)

        return EffectsCovariance.sandwiched(
            equations.solution, bread.matrix, bread.within, scores, variances, bool(factor)
        )

    def estimate(self, equations: EstimatingEquations) -> Covariance:
        """Scores cannot measure a coefficient that one row or one cluster determines; it gets NaN rather than zero."""
        bread, spread = self.bread(equations), equations.dispersion or 1.0
        meat = self.variation(equations.for_bread(bread))
        alone = meat.leverage_one
        if alone is None:
            alone = leverage_one_directions(equations, len(meat.clusters))
        directions = np.hstack([alone, equations.undetermined_directions()])
        covariance = Covariance(
            bread.matrix @ meat.matrix @ bread.matrix,
            combined_df(equations.reference_df if meat.df is None else meat.df, bread.df),
            meat.label,
            warnings=bread.warnings + meat.warnings,
            clusters=meat.clusters,
            leverage_one=directions * math.sqrt(spread) if directions.shape[1] else None,
            reference=equations.hat_inverse * spread,
            small_sample=meat.small_sample,
            bread_df=bread.df,
            why=self.why,
        )
        if _has_negative_variance(covariance, equations):
            return _without_negative_eigenvalues(covariance, equations.hat_inverse)
        return covariance


class SmallSampleSandwich(Sandwich):
    """One that owes nothing to the textbook's numbers, and so takes a method's better bread and scores."""

    def bread(self, equations: EstimatingEquations) -> Bread:
        return equations.small_sample_bread()

    def correction(self, equations: EstimatingEquations) -> Correction:
        return equations.small_sample_correction()


@dataclass(frozen=True)
class Heteroskedastic(Sandwich):
    """HC0 to HC3 (MacKinnon and White 1985)."""

    label: str
    counts_df: bool = False
    leverage_power: float = 0.0

    @property
    def name(self) -> str:
        return self.label

    def correction(self, equations: EstimatingEquations) -> Correction:
        if not self.leverage_power:
            return super().correction(equations)
        loss, hat = equations.solution.loss, equations.hat

        def inflated(block: Block, eta: Array, scores: Array) -> Array:
            """A row of leverage one has no score to give."""
            if isinstance(block.X, EquationMatrix):
                curvatures = times(loss.information(block, eta), block.sampling)
                return HatBlocks.of(block.X, curvatures, hat.inverse).inflated(block.X, scores, self.leverage_power)
            leverage = leverages(block, eta, loss, hat)
            room = 1 - np.minimum(leverage, LEVERAGE_ONE)
            return np.where(leverage < LEVERAGE_ONE, scores / room**self.leverage_power, 0)

        return inflated

    def row_factor(self, equations: EstimatingEquations) -> float:
        return equations.solution.design.totals.nobs / self.residual_df(equations) if self.counts_df else 1.0

    def meat(self, scores: Design, df_resid: float) -> Meat:
        return Meat(independent_meat(scores) * (scores.totals.nobs / df_resid if self.counts_df else 1), self.label)


HETEROSKEDASTIC = {
    "HC0": Heteroskedastic("HC0"),
    "HC1": Heteroskedastic("HC1", counts_df=True),
    "HC2": Heteroskedastic("HC2", leverage_power=0.5),
    "HC3": Heteroskedastic("HC3", leverage_power=1.0),
}


@dataclass(frozen=True)
class Autocorrelated(Sandwich):
    lags: int
    name = "HAC"

    @property
    def dependence(self) -> Dependence:
        return Dependence(lags=self.lags)

    def meat(self, scores: Design, df_resid: float) -> Meat:
        if self.lags >= scores.totals.nobs:
            raise StatregError(f"lags={self.lags} must be less than the number of rows, {scores.totals.nobs:,.0f}.")
        return Meat(autocorrelated_meat(scores, self.lags), f"HAC (Newey-West, {counted(self.lags, 'lag')})")


def _has_negative_variance(covariance: Covariance, equations: EstimatingEquations) -> bool:
    """A meat that is a difference, as for two ways of clustering, can be indefinite."""
    if (covariance.matrix.diagonal() < 0).any():
        return True
    if len(covariance.clusters) < 2:
        return False
    return bool((quadratic_forms(equations.solution.coefficients.back_transform, covariance.matrix) < 0).any())


def _without_negative_eigenvalues(covariance: Covariance, metric: Array) -> Covariance:
    """The eigenvalues are taken against `metric`, so that units do not matter."""
    values, vectors = eigh(covariance.matrix, metric)
    directions, warnings = metric @ vectors, covariance.warnings
    if values[0] < -NEGATIVE * abs(values[-1]):
        warnings += ("The covariance estimate had negative variances; its negative eigenvalues were set to zero.",)
    return replace(covariance, matrix=(directions * np.maximum(values, 0)) @ directions.T, warnings=warnings)
