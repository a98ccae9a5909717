"""The statistics of a method's fit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from statreg.covariance.base import Bread, Correction, WorkingModel
from statreg.covariance.effects import within_effects
from statreg.design import Block, Design
from statreg.lazy import lazy, remembered
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.methods.base import Method
from statreg.model_frame import TrainingData
from statreg.solvers.absorbed.perfect import informative_rows
from statreg.solvers.absorbed.within import fitted_by
from statreg.solvers.solution import NO_COLUMNS, Hat, Solution
from statreg.tolerances import LEAST_DF


@dataclass(frozen=True, eq=False)
class Estimate:
    """A method's fit to some data. Most statistics cost a pass over the rows, so each waits until it is asked for.

    It is also the `EstimatingEquations` that a covariance reads.
    """

    method: Method
    data: TrainingData
    solution: Solution
    projection: Array | None = None  # of the columns on any effects, under the weights of a sandwich's bread

    @property
    def loss(self) -> Loss:
        return self.solution.loss

    @property
    def is_penalised(self) -> bool:
        return self.solution.active is not None

    @property
    def nobs(self) -> float:
        return self.data.design.totals.nobs

    @property
    def has_counts(self) -> bool:
        return not self.data.encoder.response.levels

    @property
    def stratum_sizes(self) -> Array:
        assert self.data.encoder.sample is not None
        return self.data.encoder.sample.sizes

    @property
    def edf(self) -> float:
        return self.solution.edf

    @lazy
    def df_resid(self) -> float:
        return self.nobs - self.edf + self.loss.extra_parameters

    @property
    def has_residual_df(self) -> bool:
        return self.df_resid > LEAST_DF

    @property
    def df_model(self) -> float:
        """Absorbed effects do not count."""
        absorption, equations = self.solution.absorption, self.data.design.equations
        constants = self.data.has_constant * (equations.count if equations else 1)
        return max(self.nobs - self.df_resid - (absorption.rank if absorption else constants), 0)

    @property
    def reference_df(self) -> float:
        return self.df_resid if self.method.estimates_scale else math.inf

    @lazy
    def sigma(self) -> float:
        return self.method.sigma(self)

    @lazy
    def dispersion(self) -> float:
        return self.method.dispersion(self)

    @property
    def theta(self) -> float:
        return self.method.theta(self)

    @lazy
    def theta_se(self) -> float:
        return self.method.theta_se(self)

    @lazy
    def zero_scale(self) -> bool:
        return self.method.zero_scale(self)

    @property
    def deviance(self) -> float:
        return self.solution.deviance

    @lazy
    def null_deviance(self) -> float:
        """Of the constant alone, or of nothing if the model has none."""
        if self.conditional_null is not None:
            return self.conditional_null
        design, count = self.data.design, int(self.data.has_constant)
        parts = design.parts.map(lambda block: block.replace(X=np.ones((len(block), count))))
        return self.method.null_deviance(self, Design(parts, design.totals, count, bool(count)))

    @property
    def conditional_null(self) -> float | None:
        """For a conditional likelihood, its deviance without the slopes."""
        return self.solution.absorption and self.solution.absorption.conditional_null

    @lazy
    def rsquared_within(self) -> float:
        """The share that the slopes explain of the deviance that absorbed effects alone would leave."""
        if not self.solution.absorption or self.zero_scale:
            return math.nan
        if (null := self.conditional_null) is None:
            rows = informative_rows(self.data.design, self.loss).design.columns(NO_COLUMNS)
            null = self.loss.deviance(fitted_by(rows, np.zeros(0), self.loss))
        return math.nan if self.method.is_rounding(self, null) else 1 - self.deviance / null

    @lazy
    def llf(self) -> float:
        if self.conditional_null is not None:
            return -self.deviance / 2
        return math.nan if self.data.is_sampled else float(self.method.log_likelihood(self))

    @property
    def aic(self) -> float:
        return -2 * self.llf + 2 * self.edf

    @property
    def bic(self) -> float:
        return -2 * self.llf + math.log(self.nobs) * self.edf

    @lazy
    def rsquared(self) -> float:
        return self.method.rsquared(self)

    @property
    def rsquared_adj(self) -> float:
        if not self.has_residual_df:
            return math.nan
        return 1 - (1 - self.rsquared) * (self.nobs - self.data.has_constant) / self.df_resid

    @lazy
    def hat_inverse(self) -> Array:
        return self.method.hat_inverse(self.solution)

    @property
    def hat(self) -> Hat:
        return self.solution.hat(self.hat_inverse)

    def bread(self) -> Bread:
        return self.method.bread(self)

    @remembered
    def small_sample_bread(self) -> Bread:
        return self.method.small_sample_bread(self)

    def for_bread(self, bread: Bread) -> "Estimate":
        return self if bread.within is None else replace(self, projection=bread.within.projection)

    def small_sample_correction(self) -> Correction:
        return self.method.small_sample_correction(self)

    def working_model(self) -> WorkingModel:
        return self.method.working_model(self)

    def scores(self, correct: Correction) -> Design:
        scores = within_effects(self.method.scores(self, correct), self.projection)
        return scores.viewed(Block.as_observations) if self.data.is_sampled else scores

    def undetermined_directions(self) -> Array:
        return self.method.undetermined_directions(self)
