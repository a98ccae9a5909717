"""The statistics of a fit that need no covariance. Each is computed when first asked for.

`Analysis` adds the covariance to these, and `Inference` adds the tests and intervals that are built on an `Analysis`.
"""

import math
from dataclasses import dataclass

import numpy as np

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.errors import StatregError
from statreg.estimation import Solution
from statreg.estimation.unpenalised import estimate_unpenalised
from statreg.lazy import lazy
from statreg.linalg import Array, invert_symmetric
from statreg.losses import (
    Bisquare,
    Gamma,
    GeneralisedLoss,
    Huber,
    LocationLoss,
    Loss,
    NegativeBinomial,
    Quantile,
    Squared,
)
from statreg.losses.location import mad_scale, rounding_floor
from statreg.model_frame import TrainingData
from statreg.options import Options
from statreg.solvers.conditioning import condition, null_space
from statreg.solvers.generalised import condition_for
from statreg.solvers.least_squares import solve_least_squares
from statreg.solvers.newton import Newton, Objective
from statreg.tuning.problem import information_matrix

BISQUARE_CORRECTION = 1.207617  # E[psi(Z)/Z] / E[psi'(Z)] at 95% efficiency
MOST_COLUMNS_SEARCHED = 3000  # for a constant among them


@dataclass(eq=False)
class Statistics:
    model: TrainingData
    options: Options
    solution: Solution

    @property
    def loss(self) -> Loss:
        return self.solution.loss

    @property
    def nobs(self) -> float:
        return self.model.design.totals.nobs

    @lazy
    def fitted(self) -> Design:
        """The rows that inference rests on, with their linear predictor."""
        return self.solution.design.at(self.solution.working)

    @property
    def edf(self) -> float:
        edf = self.solution.edf
        return self.solution.design.width + self.loss.extra_parameters if edf is None else edf

    @property
    def df_resid(self) -> float:
        return self.nobs - self.edf + self.loss.extra_parameters

    @property
    def has_residual_df(self) -> bool:
        return self.df_resid > 1e-6

    @lazy
    def has_constant(self) -> bool:
        """An intercept, or columns that add up to one, as those of a factor with all its levels do."""
        design = self.model.design
        if design.intercept or not design.width:
            return design.intercept
        if design.width >= min(design.totals.rows, MOST_COLUMNS_SEARCHED):  # so many might span anything
            pieces = self.model.layout.pieces
            return any(all(coding.indicated is not None for coding in piece.codings) for piece in pieces)
        ones = design.viewed(lambda block: block.replace(y=np.ones(len(block)), offset=None))
        return solve_least_squares(condition(ones))[2] < 1e-20 * design.totals.weight

    @property
    def df_model(self) -> float:
        return max(self.nobs - self.df_resid - self.has_constant, 0)

    @lazy
    def gram(self) -> Array:
        return self.solution.design.gram() if self.solution.gram is None else self.solution.gram

    @lazy
    def gram_inverse(self) -> Array:
        return invert_symmetric(self.gram) if self.solution.inverse is None else self.solution.inverse

    @lazy
    def information(self) -> Array:
        """The weighted Gram matrix whose weights are the loss's curvature, or for a likelihood its expectation."""
        if isinstance(self.loss, Squared):
            return self.gram
        return information_matrix(self.solution.design, self.loss, self.solution.working)

    def invert(self, information: Array, curvature: float = 1.0) -> Array:
        """The inverse Hessian of the objective, given that of the loss, with both divided by `curvature`."""
        penalty = self.solution.penalty_hessian
        if penalty is None and information is self.solution.gram:
            return self.gram_inverse
        return invert_symmetric(information if penalty is None else information + penalty / curvature)

    @lazy
    def hat_inverse(self) -> Array:
        """Robust fits take their leverages from the design alone, so that a downweighted row still shows its own."""
        return self.invert(self.information if isinstance(self.loss, GeneralisedLoss) else self.gram)

    @lazy
    def deviance(self) -> float:
        if self.solution.deviance is not None:
            return self.solution.deviance
        return 0.0 if self._scale_of_loss == 0 else self.loss.deviance(self.fitted)

    @lazy
    def llf(self) -> float:
        fitted = self.solution.design if isinstance(self.loss, Squared) else self.fitted
        return float(self.loss.log_likelihood(fitted, self.deviance))

    @property
    def aic(self) -> float:
        return -2 * self.llf + 2 * self.edf

    @property
    def bic(self) -> float:
        return -2 * self.llf + math.log(self.nobs) * self.edf

    @property
    def _scale_of_loss(self) -> float | None:
        loss = self.loss
        return loss.scale if isinstance(loss, Bisquare) else loss.free_scale if isinstance(loss, Huber) else None

    @lazy
    def sigma(self) -> float:
        if isinstance(self.loss, GeneralisedLoss):
            return math.nan
        if isinstance(self.loss, Squared):
            return math.sqrt(self.deviance / self.df_resid) if self.has_residual_df else math.nan
        return mad_scale(self.fitted) if self._scale_of_loss is None else self._scale_of_loss

    @lazy
    def zero_scale(self) -> bool:
        """Whether a robust fit passes exactly through most rows, which leaves nothing to measure its errors by."""
        if isinstance(self.loss, Quantile):
            floor = 10 * rounding_floor(self.solution.design)
            exact = self.fitted.total(lambda block, eta: np.abs(block.residuals(eta)) <= floor)
            return bool(2 * exact > self.nobs + self.solution.design.width or exact == self.nobs)
        return self._scale_of_loss == 0

    @lazy
    def dispersion(self) -> float:
        if not isinstance(self.loss, GeneralisedLoss):
            return self.sigma**2
        if not isinstance(self.loss, Gamma):
            return 1.0
        pearson = self.fitted.total(lambda block, eta: times((block.y / self.loss.mean(eta) - 1) ** 2, block.weights))
        return float(pearson) / self.df_resid if self.has_residual_df else math.nan

    @property
    def theta(self) -> float:
        if not isinstance(self.loss, NegativeBinomial):
            return math.nan
        return 1 / self.loss.alpha if self.loss.alpha else math.inf

    @property
    def lam(self) -> float:
        return self.solution.selection.lam if self.solution.selection else math.nan

    @property
    def bound(self) -> float:
        return self.solution.selection.bound if self.solution.selection else math.nan

    @property
    def gap(self) -> float:
        return self.solution.selection.gap if self.solution.selection else 0.0

    @lazy
    def null_deviance(self) -> float:
        """Of the constant alone, or of nothing if the model has none, at this fit's delta, scale or theta."""
        if self._scale_of_loss == 0:
            return 0.0
        count, loss = int(self.has_constant), self.loss
        parts = self.model.design.parts.map(lambda block: block.replace(X=np.ones((len(block), count))))
        design = Design(parts, self.model.design.totals, count, bool(count))
        if not count:
            return loss.deviance(design.at(np.zeros(0)))
        if isinstance(loss, Squared | Quantile):
            null = estimate_unpenalised(design, loss, self.options)
            return loss.deviance(design.at(null.coef)) if null.deviance is None else null.deviance
        if isinstance(loss, GeneralisedLoss):
            start = condition_for(design, loss).start
        else:
            start = design.quantiles(lambda block: block.target, [0.5])
        return loss.deviance(design.at(Newton(start, damping=1.0).minimise(Objective(design, loss))))

    @lazy
    def rsquared(self) -> float:
        if isinstance(self.loss, Bisquare) and self.loss.scale:
            return self._robust_rsquared(self.loss)
        return math.nan if self.is_rounding(self.null_deviance) else 1 - self.deviance / self.null_deviance

    def is_rounding(self, deviance: float) -> bool:
        """Whether a deviance is no more than rounding in the response would give."""
        if isinstance(self.loss, GeneralisedLoss):
            return deviance <= 1e-13 * self.model.design.totals.weight
        assert isinstance(self.loss, LocationLoss)
        floor = np.full(1, rounding_floor(self.model.design) / 10)
        return not deviance or deviance <= 2 * self.nobs * float(self.loss.shape(floor)[0][0])

    def _robust_rsquared(self, loss: Bisquare) -> float:
        """Renaud and Victoria-Feser (2010)."""

        def sums(block: Block, eta: Array, centre: float) -> Array:
            weights = times(loss.robustness(block.residuals(eta)), block.weights)
            own = eta - centre
            return weights * np.array([np.ones(len(eta)), own, own * own, (block.y - eta) ** 2])

        weight, total, _, _ = self.fitted.total(lambda block, eta: sums(block, eta, 0.0))
        _, _, explained, left = self.fitted.total(
            lambda block, eta: sums(block, eta, self.has_constant * total / weight)
        )
        return float(explained / (explained + BISQUARE_CORRECTION * left))

    @property
    def rsquared_adj(self) -> float:
        if not self.has_residual_df:
            return math.nan
        return 1 - (1 - self.rsquared) * (self.nobs - self.has_constant) / self.df_resid

    @lazy
    def aliased_directions(self) -> Array:
        """Changes of the coefficients that no row can see: one column for each aliased one."""
        solution, design = self.solution, self.model.design
        directions = np.zeros((design.width, len(solution.aliased)))
        if len(solution.aliased):
            unpenalised = solution.basis.kept
            if solution.penalty_hessian is not None or solution.separation:
                unpenalised = np.arange(design.width) if solution.selection is None else solution.selection.active
            columns = np.union1d(unpenalised, solution.aliased)
            problem = condition(design.columns(columns))
            found = np.isin(np.delete(columns, problem.basis.kept), solution.aliased)
            directions[columns, : found.sum()] = null_space(problem)[:, found]
        return directions

    def require_unpenalised(self, what: str) -> None:
        if self.options.penalty:
            raise StatregError(
                f"{what} would be wrong for a fit with penalty={self.options.penalty!r}, which shrinks or selects. "
                "Use infer() for valid tests and intervals, or refit() to ignore the selection."
            )
