"""A fitted model without its training rows: all that predictions and their intervals need."""

import math
from dataclasses import dataclass

import numpy as np

from statreg.covariance import Covariance
from statreg.covariance.effects import EffectsCovariance
from statreg.data.frames import Frame
from statreg.design.levels import Indicators
from statreg.design.matrix import AbsorbedMatrix, Matrix, as_dense, without_effects
from statreg.errors import counted, warn
from statreg.linalg import Array
from statreg.losses.links import REAL, Link
from statreg.model_frame.encoder import Encoder
from statreg.solvers.separation import moves_along
from statreg.solvers.solution import Coefficients


@dataclass(frozen=True, eq=False)
class Predictor:
    """The part that point predictions need, so that they do not wait for a covariance."""

    encoder: Encoder
    coefficients: Coefficients
    link: Link
    aliased_directions: Array  # changes of the coefficients that no training row can see, one in each column
    means: tuple[float, float] = REAL  # those that make sense, where the link can give others

    def design(self, frame: Frame, drop_unseen: bool = False) -> tuple[Matrix, Array | None, Array | None]:
        """The matrix and offset of new data's complete rows, and their indices, or None if all are complete."""
        self.encoder.match_kinds(frame)
        X, offset, kept = self.encoder.predictors(frame, drop_unseen=drop_unseen)
        self.warn_of_aliasing(X)
        return X, offset, kept

    def warn_of_aliasing(self, X: Matrix) -> None:
        if self.aliased_directions.size and (count := moves_along(X, self.aliased_directions).sum()):
            warn(f"The prediction for {counted(count, 'row')} rests on an aliased coefficient, which is taken as zero.")
        effects = self.coefficients.effects
        if effects and isinstance(X, AbsorbedMatrix) and (count := effects.are_unconnected(X.levels).sum()):
            warn(f"The prediction for {counted(count, 'row')} is arbitrary: no fitted rows link its absorbed levels.")

    def eta(self, X: Matrix, offset: Array | None) -> Array:
        eta = self.coefficients.eta(X, offset)
        if (self.coefficients.separation or self.coefficients.effects) and np.isnan(eta).any():
            warn("Some predictions are NaN: they rest on a coefficient whose sign separation leaves open.")
        self.warn_of_impossible(eta)
        return eta

    def are_impossible(self, eta: Array) -> Array:
        """Which linear predictors lie past the boundary of a link that has one."""
        with np.errstate(divide="ignore"):
            low, high = np.sort(self.link(np.array(self.means)))
        return (eta < low) | (eta > high)

    def warn_of_impossible(self, eta: Array) -> None:
        if self.means != REAL and (count := self.are_impossible(eta).sum()):
            warn(
                f"The {self.link.name} link gives no possible mean for {counted(count, 'row')}: the model does not "
                "hold that far from the data."
            )

    def limits(self, eta: Array, low: Array, high: Array) -> tuple[Array, Array]:
        """Of the means, from those of `eta`. They are cut to the means' range, unless the mean itself lies outside."""
        ends = np.array([self.link.inverse(low), self.link.inverse(high)])
        if self.means != REAL:
            ends = np.where(self.are_impossible(eta), ends, np.clip(ends, *self.means))
        return np.minimum(*ends), np.maximum(*ends)  # a link may be decreasing

    def non_estimable(self, contrasts: Array, of_effects: Array | None = None) -> Array:
        """Which linear functions of the coefficients, and of any absorbed effects, the data does not determine."""
        separation, effects = self.coefficients.separation, self.coefficients.effects
        found = np.zeros(len(contrasts), bool)
        if effects and of_effects is not None:
            found |= of_effects[:, ~effects.is_known].any(axis=1)
            if self.aliased_directions.size or separation:
                contrasts = np.hstack([contrasts, np.broadcast_to(of_effects, (len(contrasts), of_effects.shape[1]))])
        found |= moves_along(contrasts, self.aliased_directions)
        return found if separation is None else found | separation.moves(contrasts)


@dataclass(frozen=True, eq=False)
class FittedModel:
    predictor: Predictor
    covariance: Covariance
    error_variance: float | None  # of a new response of weight one, if the errors are taken to be normal
    effects: EffectsCovariance | None = None

    def variances(self, contrasts: Matrix, of_effects: Array | None = None) -> tuple[Array, float | Array]:
        """Of linear functions of the coefficients, in the data's units, with their degrees of freedom.

        `of_effects` is their part in any absorbed effects: a row for each, or one that they share.
        """
        working, more = self._working(contrasts, of_effects)
        return self.covariance.variances(working) + more, self.covariance.df(working)

    def prediction_variances(self, X: Matrix) -> tuple[Array, float | Array]:
        """The same for the linear predictors of rows. A row's effects weigh too much for a stand-in to do."""
        working, more = self._working(without_effects(X), X.levels if isinstance(X, AbsorbedMatrix) else None)
        more = math.nan if self.effects and not self.effects.is_exact else more
        return self.covariance.variances(working) + more, self.covariance.prediction_df(working)

    def _working(self, contrasts: Matrix, of_effects: Array | Indicators | None) -> tuple[Matrix, float | Array]:
        """The contrasts of the working coefficients, and the variance that the effects add."""
        working = self.predictor.coefficients.basis.apply(contrasts)
        if self.effects is None or of_effects is None:
            return working, 0.0
        working = self.effects.apart(as_dense(working), of_effects)
        return working, self.effects.variances(working, of_effects)
