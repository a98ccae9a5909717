"""Fitted values, and predictions for new rows."""

import numpy as np

from statreg.data.frames import Frame
from statreg.data.values import as_number
from statreg.design.matrix import Matrix
from statreg.errors import StatregError, check_choice, counted, warn
from statreg.inference.analysis import Analysis, critical_value
from statreg.linalg import Array
from statreg.losses import Squared
from statreg.options import check_fraction
from statreg.solvers.separation import cancelled_product


class Predictor:
    """Holds no rows, so that it can be sent to each partition."""

    def __init__(self, fit: Analysis, interval: str | None, alpha: float, scale: str) -> None:
        check_choice("scale", scale, ["response", "link"])
        self.interval, self.on_link, self.weights = interval, scale == "link", fit.options.weights
        self.encoder, self.solution, self.aliased = (
            fit.model.encoder,
            fit.solution.without_rows(),
            fit.aliased_directions,
        )
        check_fraction("alpha", alpha)
        if interval is None:
            return
        check_choice("interval", interval, ["confidence", "prediction"])
        fit.require_unpenalised("An interval")
        if interval == "prediction" and (not isinstance(fit.loss, Squared) or fit.options.is_sandwich):
            raise StatregError(
                'interval="prediction" presumes normal errors of constant variance, so it is only for least squares '
                'with classical standard errors. Use interval="confidence", or fit two quantiles.'
            )
        self.quantile = critical_value(alpha, fit.covariance.df)
        self.covariance, self.noise = fit.covariance, fit.dispersion if interval == "prediction" else 0.0

    @property
    def names(self) -> list[str]:
        return ["fit", "lower", "upper"][: 3 if self.interval else 1]

    def for_rows(self, X: Matrix, offset: Array | None, weights: Array | None) -> list[Array]:
        eta = self.solution.eta(X, offset)
        values = [eta]
        if self.solution.separation and np.isnan(eta).any():
            warn("Some predictions are NaN: they rest on a coefficient whose sign separation leaves open.")
        if self.interval:
            variances = self.covariance.variances(self.solution.basis.apply(X))
            if self.solution.separation and np.isinf(eta).any():
                warn("Some limits are NaN: separation makes those predictions certain, which leaves no Wald interval.")
            if np.isnan(variances).any():
                reason = self.covariance.undefined or "a single row or cluster determines those predictions"
                warn(f"Some limits are NaN: {reason}.")
            margin = self.quantile * np.sqrt(variances + (self.noise if weights is None else self.noise / weights))
            margin[~np.isfinite(eta)] = np.nan
            values += [eta - margin, eta + margin]
        return values if self.on_link else [self.solution.loss.mean(value) for value in values]

    def for_frame(self, frame: Frame) -> list[Array]:
        """A value for every row, NaN where an input is missing."""
        self.encoder.match_kinds(frame)
        X, offset, kept = self.encoder.predictors(frame)
        if self.aliased.size and (count := cancelled_product(X, self.aliased).any(axis=1).sum()):
            warn(f"The prediction for {counted(count, 'row')} rests on an aliased coefficient, which is taken as zero.")
        weights = None
        if self.interval == "prediction" and self.weights is not None:
            weights = np.where((given := as_number(frame[self.weights])) > 0, given, np.nan)[
                slice(None) if kept is None else kept
            ]
        return [spread_out(values, kept, frame.length) for values in self.for_rows(X, offset, weights)]

    def needs(self) -> list[str]:
        """The columns that new data must have."""
        if self.interval != "prediction" or self.weights is None:
            return self.encoder.layout.inputs
        if not isinstance(self.weights, str):
            raise StatregError("A prediction interval needs each new row's weight. Give weights= as a column's name.")
        return [*self.encoder.layout.inputs, self.weights]


def spread_out(values: Array, kept: Array | None, length: int) -> Array:
    if kept is None:
        return values
    full = np.full(length, np.nan)
    full[kept] = values
    return full
