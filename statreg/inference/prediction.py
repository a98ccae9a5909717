"""Fitted values, and predictions for new rows, with their intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from statreg.checks import check_fraction
from statreg.data.frames import Frame
from statreg.data.values import as_number
from statreg.design.matrix import Matrix
from statreg.errors import StatregError, check_choice, warn
from statreg.inference.outcomes import Outcomes
from statreg.inference.regression import Regression, require_unpenalised
from statreg.inference.wald import critical_value
from statreg.linalg import Array
from statreg.model import FittedModel, Predictor


@dataclass(frozen=True, eq=False)
class Interval:
    model: FittedModel
    alpha: float
    error_variance: float = 0.0  # for an interval of a new response, rather than of its mean

    def margins(self, X: Matrix, eta: Array, weights: Array | None) -> Array:
        """Half its width, on the link's scale."""
        model = self.model
        variances, df = model.prediction_variances(X)
        if np.isinf(eta).any():
            warn("Some limits are NaN: separation makes those predictions certain, which leaves no Wald interval.")
        if np.isnan(variances[np.isfinite(eta)]).any():
            reason = model.covariance.undefined or "a single row or cluster determines those predictions"
            if model.effects and not model.effects.is_exact:
                reason = f"absorbed effects have no errors of this kind ({model.covariance.label})"
            warn(f"Some limits are NaN: {reason}.")
        variances = variances + (self.error_variance if weights is None else self.error_variance / weights)
        return np.where(np.isfinite(eta), critical_value(self.alpha, df) * np.sqrt(variances), np.nan)


@dataclass(frozen=True, eq=False)
class Prediction:
    """What was asked of `predict`. It holds no rows, so that it can be sent to each partition."""

    predictor: Predictor
    on_link: bool = False
    interval: Interval | None = None
    weights: object = None  # the fit's weights= option, where new rows need theirs
    drop_unseen: bool = False  # whether a new level gives NaN rather than an error

    @staticmethod
    def of(fit: Regression, interval: str | None, alpha: float = 0.05, scale: str = "response") -> "Prediction":
        check_choice("scale", scale, ["response", "link"])
        check_fraction("alpha", alpha)
        if interval is None:
            return Prediction(fit.predictor, scale == "link")
        check_choice("interval", interval, ["confidence", "prediction"])
        require_unpenalised(fit, "An interval")
        if interval == "confidence":
            return Prediction(fit.predictor, scale == "link", Interval(fit.model, alpha))
        if fit.model.error_variance is None:
            raise StatregError(
                'interval="prediction" presumes normal errors of constant variance, so it is only for least squares '
                'with classical standard errors. Use interval="confidence", or fit two quantiles.'
            )
        weights = fit.spec.rows.columns.get("weights")
        return Prediction(fit.predictor, scale == "link", Interval(fit.model, alpha, fit.model.error_variance), weights)

    @property
    def names(self) -> list[Any]:
        parts = ["fit", "lower", "upper"] if self.interval else ["fit"]
        if (outcomes := Outcomes.of(self.predictor)) is None:
            return parts
        names = outcomes.names(self.on_link)
        return [(name, part) for name in names for part in parts] if self.interval else names

    def needs(self) -> list[str]:
        """The columns that new data must have."""
        inputs = self.predictor.encoder.layout.inputs
        if self.weights is None:
            return inputs
        if not isinstance(self.weights, str):
            raise StatregError("A prediction interval needs each new row's weight. Give weights= as a column's name.")
        return [*inputs, self.weights]

    def for_rows(self, X: Matrix, offset: Array | None, weights: Array | None) -> list[Array]:
        eta = self.predictor.eta(X, offset)
        if outcomes := Outcomes.of(self.predictor):
            return self._of_outcomes(outcomes, X, eta)
        if self.interval is None:
            return [self._scaled(eta)]
        margins = self.interval.margins(X, eta, weights)
        limits = eta - margins, eta + margins
        return [self._scaled(eta), *(limits if self.on_link else self.predictor.limits(eta, *limits))]

    def _of_outcomes(self, outcomes: Outcomes, X: Matrix, eta: Array) -> list[Array]:
        values = outcomes.values(eta, self.on_link)
        if self.interval is None:
            return list(values)
        columns = []
        for value, (centre, gradients) in zip(values, outcomes.linearised(X, eta, self.on_link)):
            ends = centre + np.outer([-1, 1], self.interval.margins(gradients, centre, None))
            columns += [value, *(ends if self.on_link else expit(ends))]
        return columns

    def _scaled(self, eta: Array) -> Array:
        return eta if self.on_link else self.predictor.link.inverse(eta)

    def for_frame(self, frame: Frame) -> list[Array]:
        """A value for every row, NaN where an input is missing."""
        (X, offset, kept), weights = self.predictor.design(frame, self.drop_unseen), None
        if isinstance(self.weights, str):
            given = as_number(frame[self.weights])
            weights = np.where(given > 0, given, np.nan)[slice(None) if kept is None else kept]
        return [spread_out(values, kept, frame.length) for values in self.for_rows(X, offset, weights)]


def spread_out(values: Array, kept: Array | None, length: int) -> Array:
    if kept is None:
        return values
    full = np.full(length, np.nan)
    full[kept] = values
    return full
