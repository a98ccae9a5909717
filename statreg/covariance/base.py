"""What goes into a covariance estimator, and what comes out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from statreg.covariance.effects import EffectsCovariance
from statreg.design import Block, Design
from statreg.design.levels import BorderedGram, Elimination, of_slopes
from statreg.design.matrix import Matrix, quadratic_forms
from statreg.errors import StatregError
from statreg.linalg import Array, invert_positive
from statreg.parallel import serial_blas
from statreg.solvers.solution import Hat, Solution

ZERO_VARIANCE = 1e-16  # relative to a variance of the usual size
OVERLAP = 1e-10  # the share of a contrast that may lie along directions of leverage one and still be rounding
MOST_INFLATION = 1e11  # of a joint test's covariance, past which it is taken for singular
LEAST_JOINT_DF = 0.1  # below this no statistic could reach significance

DF = TypeVar("DF", float, Array)
# From a block, its linear predictor and its rows' scores to corrected scores.
Correction = Callable[[Block, Array, Array], Array]


class Untestable(StatregError):
    """The data cannot speak to this hypothesis."""


class NoCovariance(Exception):
    """The message says why, as a clause."""


class WorkingModel(NamedTuple):
    """The weighted least-squares problem that a fit resembles, from which small-sample corrections are worked out."""

    design: Design
    weights: Callable[[Block], Array | None]  # of the rows, frequencies included. It holds no rows.
    inverse: Array  # of X'WX, with any penalty


class Bread(NamedTuple):
    matrix: Array
    df: float = math.inf  # that its own noise is worth
    warnings: tuple[str, ...] = ()
    within: Elimination | None = None  # of any absorbed effects, if its weights are not the hat matrix's

    @staticmethod
    def of(solution: Solution, hessian: Array | BorderedGram) -> "Bread":
        within = hessian.eliminated if isinstance(hessian, BorderedGram) else None
        return Bread(solution.inverse_hessian(of_slopes(hessian)), within=within)

    @staticmethod
    def weighted(solution: Solution, curvatures: Callable[[Block], Array]) -> "Bread":
        return Bread.of(solution, solution.hessian(curvatures))


class DegreesOfFreedom(Protocol):
    """A rule that gives each contrast its own."""

    def df(self, contrasts: Matrix) -> Array: ...

    def prediction_df(self, rows: Matrix) -> Array: ...

    def joint_df(self, contrasts: Array) -> float:
        """Of Hotelling's distribution."""


class EstimatingEquations(Protocol):
    """A fit as a covariance sees it: scores that sum to zero, and their derivative. All is in working coordinates."""

    @property
    def solution(self) -> Solution: ...

    @property
    def nobs(self) -> float: ...

    @property
    def has_counts(self) -> bool:
        """False for single binary outcomes, whose variance cannot differ from what their mean implies."""

    @property
    def stratum_sizes(self) -> Array:
        """For a survey: the primary units drawn from each stratum."""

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

    @property
    def hat(self) -> Hat: ...

    def bread(self) -> Bread:
        """The inverse of the scores' derivative. Raises `NoCovariance` if it cannot be estimated."""

    def for_bread(self, bread: Bread) -> "EstimatingEquations":
        """With scores that go with it, which matters only beside absorbed effects."""

    def small_sample_bread(self) -> Bread:
        """`bread`, or a better estimate where the textbook's is poor on few rows."""

    def small_sample_correction(self) -> Correction:
        """The same for the scores."""

    def working_model(self) -> WorkingModel: ...

    def scores(self, correct: Correction) -> Design:
        """Rows in which `score` times x is the row's term in the equations."""

    def undetermined_directions(self) -> Array:
        """As `leverage_one_directions` gives, for whatever else the method knows its scores to say nothing of."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """Of the working coefficients. It holds no rows."""

    matrix: Array
    denominator_df: float  # of an F test, unless `small_sample` lowers it; infinite for a chi-squared one
    label: str
    undefined: str | None = None  # why all of it is NaN
    warnings: tuple[str, ...] = ()
    clusters: tuple[int, ...] = ()  # their number, in each way of clustering
    leverage_one: Array | None = None  # columns along which the scores say nothing, of unit length in `reference`
    reference: Array | None = None  # a covariance of the right order, to tell a variance of zero from a small one
    small_sample: tuple[DegreesOfFreedom, ...] = ()  # the least of these holds
    bread_df: float = math.inf
    why: str = ""  # where it is not the textbook's: a clause for tables to put after the label

    def df(self, contrasts: Matrix | None = None) -> float | Array:
        """Of the t distribution for each contrast, as `variances` takes them; one number if all share it."""
        if not self.small_sample:
            return self.denominator_df
        rows = np.eye(len(self.matrix)) if contrasts is None else contrasts
        return combined_df(np.min([rule.df(rows) for rule in self.small_sample], axis=0), self.bread_df)

    def prediction_df(self, rows: Matrix) -> float | Array:
        """The same for the rows of a design, which may be very many."""
        if not self.small_sample:
            return self.denominator_df
        return combined_df(np.min([rule.prediction_df(rows) for rule in self.small_sample], axis=0), self.bread_df)

    def hotelling(self, contrasts: Array) -> tuple[float, float]:
        """With `small_sample`: the denominator's df in a joint test, and the factor for Wald's F."""
        wishart = combined_df(min(rule.joint_df(contrasts) for rule in self.small_sample), self.bread_df)
        if (df := wishart - len(contrasts) + 1) < LEAST_JOINT_DF:
            raise Untestable(
                f"Testing {len(contrasts)} restrictions at once needs more {'clusters' if self.clusters else 'rows'} "
                f"than the {wishart + 1:.1f} that, in effect, bear on them."
            )
        return df, df / wishart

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


def combined_df(df: DF, other: float) -> DF:
    """Of a product of two independent estimates, whose relative variances add."""
    return df if other == math.inf else 1 / (1 / df + 1 / other)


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
    def note(self) -> str:
        """Where the data led to it: what they showed."""
        return ""

    @property
    def dependence(self) -> Dependence:
        return Dependence()

    def pooled_dispersion(self, equations: EstimatingEquations) -> float | None:
        """Where it only allows for a dispersion: that, by which a likelihood ratio may be divided."""
        return None

    def settled(self, equations: EstimatingEquations) -> "CovarianceEstimator":
        """The estimator to use, for a default that lets the fit decide."""
        return self

    def estimate(self, equations: EstimatingEquations) -> Covariance: ...

    def of_effects(self, equations: EstimatingEquations) -> EffectsCovariance:
        """For a fit with absorbed effects, whose slopes have a covariance."""
        return EffectsCovariance.modelled(equations.solution, equations.dispersion)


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
        solution, matrix = equations.solution, equations.bread().matrix
        if solution.is_shrunk:  # the penalty is in the bread, but adds no variance
            matrix = matrix @ solution.information @ matrix
        return Covariance(equations.dispersion * matrix, equations.reference_df, self.label)
