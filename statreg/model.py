"""A fitted model without its training rows: all that predictions and their intervals need."""

from dataclasses import dataclass

import numpy as np

from statreg.covariance import Covariance
from statreg.data.frames import Frame
from statreg.design.matrix import Matrix
from statreg.errors import counted, warn
from statreg.linalg import Array
from statreg.losses.links import Link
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

    def design(self, frame: Frame, drop_unseen: bool = False) -> tuple[Matrix, Array | None, Array | None]:
        """The matrix and offset of new data's complete rows, and their indices, or None if all are complete."""
        self.encoder.match_kinds(frame)
        X, offset, kept = self.encoder.predictors(frame, drop_unseen=drop_unseen)
        self.warn_of_aliasing(X)
        return X, offset, kept

    def warn_of_aliasing(self, X: Matrix) -> None:
        if self.aliased_directions.size and (count := moves_along(X, self.aliased_directions).sum()):
            warn(f"The prediction for {counted(count, 'row')} rests on an aliased coefficient, which is taken as zero.")

    def eta(self, X: Matrix, offset: Array | None) -> Array:
        eta = self.coefficients.eta(X, offset)
        if self.coefficients.separation and np.isnan(eta).any():
            warn("Some predictions are NaN: they rest on a coefficient whose sign separation leaves open.")
        return eta

    def non_estimable(self, contrasts: Matrix) -> Array:
        """Which linear functions of the coefficients the data does not determine."""
        aliased = moves_along(contrasts, self.aliased_directions)
        separation = self.coefficients.separation
        return aliased if separation is None else aliased | separation.moves(contrasts)


@dataclass(frozen=True, eq=False)
class FittedModel:
    predictor: Predictor
    covariance: Covariance
    error_variance: float | None  # of a new response of weight one, if the errors are taken to be normal

    def variances(self, contrasts: Matrix) -> tuple[Array, float | Array]:
        """Of linear functions of the coefficients, in the data's units, with their degrees of freedom."""
        working = self.predictor.coefficients.basis.apply(contrasts)
        return self.covariance.variances(working), self.covariance.df(working)

    def prediction_variances(self, X: Matrix) -> tuple[Array, float | Array]:
        """The same for the linear predictors of rows."""
        working = self.predictor.coefficients.basis.apply(X)
        return self.covariance.variances(working), self.covariance.prediction_df(working)
