"""The statistics of a method's fit."""

import math
from dataclasses import dataclass

import numpy as np

from statreg.covariance.base import Bread, Correction, WorkingModel
from statreg.design import Block, Design
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.methods.base import Method
from statreg.model_frame import TrainingData
from statreg.solvers.solution import Solution
from statreg.tolerances import LEAST_DF


@dataclass(frozen=True, eq=False)
class Estimate:
    """A method's fit to some data. Most statistics cost a pass over the rows, so each waits until it is asked for.

    It is also the `EstimatingEquations` that a covariance reads.
    """

    method: Method
    data: TrainingData
    solution: Solution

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
        return max(self.nobs - self.df_resid - self.data.has_constant, 0)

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
        design, count = self.data.design, int(self.data.has_constant)
        parts = design.parts.map(lambda block: block.replace(X=np.ones((len(block), count))))
        return self.method.null_deviance(self, Design(parts, design.totals, count, bool(count)))

    @lazy
    def llf(self) -> float:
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

    def bread(self) -> Array:
        return self.method.bread(self)

    def small_sample_bread(self) -> Bread:
        return self.method.small_sample_bread(self)

    def small_sample_correction(self) -> Correction:
        return self.method.small_sample_correction(self)

    def working_model(self) -> WorkingModel:
        return self.method.working_model(self)

    def scores(self, correct: Correction) -> Design:
        scores = self.method.scores(self, correct)
        return scores.viewed(Block.as_observations) if self.data.is_sampled else scores

    def undetermined_directions(self) -> Array:
        return self.method.undetermined_directions(self)
