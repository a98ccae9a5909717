"""What a method answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from statreg.covariance import CovarianceEstimator
from statreg.covariance.base import Bread, Correction, WorkingModel
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.errors import StatregError
from statreg.linalg import Array
from statreg.losses import Loss, Support
from statreg.solvers.absorbed.within import solve_absorbed
from statreg.solvers.objective import Objective
from statreg.solvers.solution import Solution

if TYPE_CHECKING:
    from statreg.methods.estimate import Estimate

CONVEX_PENALTIES = ("ridge", "lasso", "elasticnet", "grouplasso")
ALL_PENALTIES = (*CONVEX_PENALTIES, "subset")
DIAGNOSTIC_PLOTS = ("residuals", "qq", "scale_location", "leverage")
Slopes = Callable[[Block, Array], Array]  # from a block and its linear predictor


class Statistic(NamedTuple):
    label: str
    name: str  # of the member of `Estimate`


@dataclass(frozen=True)
class Labels:
    """What tables, plots and messages call a method and its parts."""

    title: str
    short_name: str
    rsquared_kind: str  # as in "R2: deviance"
    statistics: tuple[Statistic, ...]  # for a summary, before the likelihood and the criteria
    undefined: Mapping[str, str] = field(default_factory=dict)  # why a statistic is always NaN
    ratio: str | None = None  # what an exponentiated coefficient is
    residual: str = "Standardised residual"
    plots_raw_residuals: bool = True  # as suits a variance that does not depend on the mean
    named_with_penalty: bool = True  # whether a penalised fit is "huber lasso" rather than just "lasso"
    separation_cure: str = ""
    zero_scale_cure: str = ""
    leverage_one_example: str = "a level with a single row"


@dataclass(frozen=True)
class Method(ABC):
    """A loss, and all that follows from choosing it. Its fields are its options."""

    uninherited: ClassVar[tuple[str, ...]] = ()  # those of its options that `update` does not bring from another method
    penalties: ClassVar[tuple[str, ...]] = ()

    absorbs: ClassVar[bool] = True  # whether its solver takes absorbed factors
    has_normal_errors: ClassVar[bool] = False  # so that F tests and prediction intervals are exact
    weights_scale_residuals: ClassVar[bool] = False  # so that they multiply a loss that grows like |r|
    downweights: ClassVar[bool] = False  # whether `robustness` varies
    likelihood_test: ClassVar[str | None] = None  # the name of its likelihood ratio test, if it has one

    # What it is.

    @property
    @abstractmethod
    def name(self) -> str:
        """As in method=."""

    @property
    @abstractmethod
    def loss(self) -> Loss:
        """Before any scale is estimated."""

    @property
    @abstractmethod
    def labels(self) -> Labels: ...

    @abstractmethod
    def describe_objective(self, estimate: "Estimate") -> str: ...

    @property
    def options(self) -> tuple[str, ...]:
        """The keywords of `fit` that belong to it."""
        return ()

    def configured(self, options: Mapping[str, Any]) -> "Method":
        """With those of the checked `options` that are its own."""
        changes = {name: options[name] for name in self.options if name in options}
        return replace(self, **changes) if changes else self

    @property
    def quantile(self) -> float:
        """The one that it fits, if it does."""
        return math.nan

    def support(self, covariance: CovarianceEstimator) -> Support:
        """The responses that it takes."""
        return self.loss.support

    @property
    def default_plots(self) -> tuple[str, ...]:
        return DIAGNOSTIC_PLOTS

    # Fitting.

    def solve(self, design: Design, start: Array | None = None) -> Solution:
        """The fit without a penalty."""
        if design.width > design.totals.nobs:
            raise StatregError(
                f"The model has more columns ({design.width:,}) than rows ({design.totals.nobs:,.0f}), so its "
                'coefficients are not determined. Use a penalty: "ridge", "lasso" or "subset".'
            )
        if not design.levels:
            return self._solve(design, start)
        return solve_absorbed(design, self.loss, lambda rows: self._solve(rows, None))

    def check_absorbs(self, design: Design) -> None:
        """Refuse absorbed factors, if it cannot take these."""
        if not self.absorbs:
            raise StatregError(f"{self.labels.title} cannot absorb effects. Enter each as a term, factor(g).")

    def unbiased(self, solution: Solution) -> Solution:
        """Without any bias that it has from having few rows for each absorbed effect."""
        return solution

    def solve_together(self, methods: Sequence[Self], design: Design) -> list[Solution] | None:
        """What `solve` gives for each of these variants of it, where that is quicker than one by one."""
        return None

    @abstractmethod
    def _solve(self, design: Design, start: Array | None) -> Solution: ...

    @abstractmethod
    def null_deviance(self, estimate: "Estimate", constant: Design) -> float:
        """Of the model that has only `constant`, which is one column or none, at the estimate's own scale."""

    def objective(self, design: Design, loss: Loss) -> Objective:
        """What a likelihood ratio compares."""
        return Objective(design, loss)

    def prefers_profile(self, estimate: "Estimate") -> bool:
        """Over Wald's p-values and intervals."""
        return False

    @property
    def full_model_method(self) -> "Method | None":
        """What `infer("debiased")` fits all the terms by; None if it does not apply."""
        return None

    def has_rows_to_spare(self, design: Design) -> bool:
        """Whether the fit of all the terms can be trusted, so that inference after a penalty may rest on it."""
        return False

    # Scale and goodness of fit.

    @property
    def estimates_scale(self) -> bool:
        """So that tests refer to t rather than the normal."""
        return True

    @abstractmethod
    def sigma(self, estimate: "Estimate") -> float: ...

    @abstractmethod
    def dispersion(self, estimate: "Estimate") -> float: ...

    def theta(self, estimate: "Estimate") -> float:
        return math.nan

    def theta_se(self, estimate: "Estimate") -> float:
        return math.nan

    def zero_scale(self, estimate: "Estimate") -> bool:
        """Whether the fit passes exactly through most rows, which leaves nothing to measure its errors by."""
        return False

    @abstractmethod
    def is_rounding(self, estimate: "Estimate", deviance: float) -> bool:
        """Whether a deviance is no more than rounding in the response would give."""

    def log_likelihood(self, estimate: "Estimate") -> float:
        return estimate.loss.log_likelihood(estimate.solution.fitted, estimate.deviance)

    def rsquared(self, estimate: "Estimate") -> float:
        if self.is_rounding(estimate, estimate.null_deviance):
            return math.nan
        return 1 - estimate.deviance / estimate.null_deviance

    # Standard errors.

    @property
    def covariances(self) -> tuple[str, ...]:
        """The values of cov_type= that are its own."""
        return ()

    @abstractmethod
    def covariance(self, name: str | None = None) -> CovarianceEstimator:
        """Its default, the textbook's for "nonrobust", or one of `covariances`."""

    def weighted_covariance(self) -> CovarianceEstimator:
        """Its default with precision weights."""
        return self.covariance()

    @abstractmethod
    def hat_inverse(self, solution: Solution) -> Array:
        """The inverse of X'WX with the loss's working weights, and with any penalty."""

    def bread(self, estimate: "Estimate") -> Bread:
        loss, working = estimate.loss, estimate.solution.working
        return Bread.weighted(
            estimate.solution, lambda block: times(loss.information(block, block.eta(working)), block.freq)
        )

    def small_sample_bread(self, estimate: "Estimate") -> Bread:
        """For the covariances that are not the textbook's, and so are free to use a better one."""
        return self.bread(estimate)

    def small_sample_correction(self, estimate: "Estimate") -> Correction:
        return lambda block, eta, scores: scores

    def working_model(self, estimate: "Estimate") -> WorkingModel:
        loss, working = estimate.loss, estimate.solution.working

        def weights(block: Block) -> Array | None:
            each = loss.working_weights(block, block.eta(working))
            return block.freq if each is None else times(each, block.freq)

        return WorkingModel(estimate.solution.design, weights, estimate.hat_inverse)

    def slopes(self, estimate: "Estimate") -> Slopes:
        """Each row's term in the estimating equations, as a multiple of its x."""
        loss = estimate.loss
        return lambda block, eta: loss.derivatives(block, eta)[1]

    def scores(self, estimate: "Estimate", correct: Correction) -> Design:
        working, slopes = estimate.solution.working, self.slopes(estimate)

        def scored(block: Block) -> Block:
            eta = block.eta(working)
            return block.replace(score=correct(block, eta, slopes(block, eta)))

        return estimate.solution.design.viewed(scored)

    def undetermined_directions(self, estimate: "Estimate") -> Array:
        return np.zeros((estimate.solution.design.width, 0))

    # What a reader must be told.

    def robustness(self, loss: Loss, block: Block, eta: Array, dispersion: float) -> Array:
        """How much each row counts, from 0 to 1."""
        return np.ones(len(block))

    def warnings(self, estimate: "Estimate") -> list[str]:
        """Said when the model is fitted."""
        return []

    def notes(self, estimate: "Estimate") -> list[str]:
        """Worked out only when asked for."""
        return []
