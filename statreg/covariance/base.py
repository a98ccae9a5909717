"""What goes into a covariance estimator, and what comes out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from statreg.design import Block, Design
from statreg.design.matrix import Matrix, quadratic_forms
from statreg.errors import StatregError
from statreg.linalg import Array, invert_positive
from statreg.parallel import serial_blas
from statreg.solvers.solution import Solution

ZERO_VARIANCE = 1e-16  # relative to a variance of the usual size
OVERLAP = 1e-10  # the share of a contrast that may lie along directions of leverage one and still be rounding
MOST_INFLATION = 1e11  # of a joint test's covariance, past which it is taken for singular

# From a block, its linear predictor and its rows' scores to corrected scores.
Correction = Callable[[Block, Array, Array], Array]


class Untestable(StatregError):
    """The data cannot speak to this hypothesis."""


class NoCovariance(Exception):
    """The message says why, as a clause."""


class EstimatingEquations(Protocol):
    """A fit as a covariance sees it: scores that sum to zero, and their derivative. All is in working coordinates."""

    @property
    def solution(self) -> Solution: ...

    @property
    def nobs(self) -> float: ...

    @property
    def df_resid(self) -> float: ...

    @property
    def has_residual_df(self) -> bool: ...

    @property
    def reference_df(self) -> float:
        """Of the t distribution for independent rows; infinite, for the normal, if no scale is estimated."""

    @property
    def dispersion(self) -> float: ...

    @property
    def zero_scale(self) -> bool: ...

    @property
    def hat_inverse(self) -> Array:
        """The inverse of X'WX in the hat matrix."""

    def bread(self) -> Array:
        """The inverse of the scores' derivative. Raises `NoCovariance` if it cannot be estimated."""

    def scores(self, correct: Correction) -> Design:
        """Rows in which `score` times x is the row's term in the equations."""

    def undetermined_directions(self) -> Array:
        """As `leverage_one_directions` gives, for whatever else the method knows its scores to say nothing of."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """Of the working coefficients. It holds no rows."""

    matrix: Array
    denominator_df: float  # of an F test; infinite for a chi-squared one
    label: str
    undefined: str | None = None  # why all of it is NaN
    warnings: tuple[str, ...] = ()
    clusters: tuple[int, ...] = ()  # their number, in each way of clustering
    leverage_one: Array | None = None  # columns along which the scores say nothing, of unit length in `reference`
    reference: Array | None = None  # a covariance of the right order, to tell a variance of zero from a small one

    def df(self, contrasts: Matrix | None = None) -> float | Array:
        """Of the t distribution for each contrast, as `variances` takes them; one number if all share it."""
        return self.denominator_df

    def variances(self, contrasts: Matrix | None = None) -> Array:
        """Of each row of `contrasts`, or of each working coefficient. NaN where the data cannot tell."""
        variances = self.matrix.diagonal() if contrasts is None else quadratic_forms(contrasts, self.matrix)
        if self.reference is None:
            return np.abs(variances)
        typical = self.reference.diagonal() if contrasts is None else quadratic_forms(contrasts, self.reference)
        unknown = np.abs(variances) < ZERO_VARIANCE * typical
        if self.leverage_one is not None:
            unknown |= rests_on(self.leverage_one, contrasts, typical)
        return np.where(unknown | (variances < 0), np.nan, variances)

    def wald(self, contrasts: Array, distance: Array) -> float:
        """The chi-squared statistic for independent `contrasts` that are `distance` from their hypothesised values."""
        if self.undefined:
            raise Untestable(f"There are no standard errors, as {self.undefined}.")
        if self.clusters and len(contrasts) >= min(self.clusters):
            raise Untestable(f"Testing {len(contrasts)} restrictions needs more than {min(self.clusters)} clusters.")
        inverse = invert_positive(contrasts @ self.matrix @ contrasts.T, MOST_INFLATION)
        if inverse is None or np.isnan(self.variances(contrasts)).any():
            raise Untestable("Its variance cannot be estimated: an exact fit, a leverage of one, or too few clusters.")
        return float(distance @ inverse @ distance)


def rests_on(directions: Array, contrasts: Matrix | None, typical: Array) -> Array:
    """Which contrasts move along `directions`. These have unit length in the metric that gives `typical` variances."""
    along = directions if contrasts is None else contrasts @ directions
    return (along * along).sum(axis=1) > OVERLAP * typical


class Dependence(NamedTuple):
    """How an estimator lets rows depend on one another. Resampling and splitting must respect it too."""

    cluster_ways: int = 0
    lags: int | None = None


class CovarianceEstimator(Protocol):
    @property
    def name(self) -> str:
        """As in cov_type=."""

    @property
    def is_robust(self) -> bool:
        """Whether it was chosen so as not to presume the model, which a likelihood ratio would."""
        return False

    @property
    def uses_scores(self) -> bool:
        """If so the data may defeat it, so it is computed with the fit, and its warnings come at once."""
        return False

    @property
    def refits(self) -> bool:
        """Whether it fits the model again without a penalty, and so cannot serve a penalised fit."""
        return False

    @property
    def dependence(self) -> Dependence:
        return Dependence()

    def estimate(self, equations: EstimatingEquations) -> Covariance: ...


def estimate_covariance(estimator: CovarianceEstimator, equations: EstimatingEquations) -> Covariance:
    """A matrix of NaN, with the reason, where there is none."""
    design = equations.solution.design
    try:
        with serial_blas(design.totals.rows * design.width):
            if not equations.has_residual_df and (equations.reference_df < math.inf or estimator.is_robust):
                raise NoCovariance("the fit has no residual degrees of freedom")
            if equations.zero_scale:
                raise NoCovariance("the scale of the residuals is zero")
            return estimator.estimate(equations)
    except NoCovariance as reason:
        return Covariance(np.full((design.width,) * 2, np.nan), equations.reference_df, estimator.name, str(reason))


@dataclass(frozen=True)
class ModelBased(CovarianceEstimator):
    """The dispersion times the inverse information, for a likelihood that is taken as true."""

    label: str
    name = "nonrobust"

    def estimate(self, equations: EstimatingEquations) -> Covariance:
        solution, matrix = equations.solution, equations.bread()
        if solution.is_shrunk:  # the penalty is in the bread, but adds no variance
            matrix = matrix @ solution.information @ matrix
        return Covariance(equations.dispersion * matrix, equations.reference_df, self.label)
