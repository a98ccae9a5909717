"""The rows that marginal effects are averaged over."""

import numpy as np

from statreg.data.frames import Frame
from statreg.data.values import Value
from statreg.design.block import times
from statreg.design.equations import FAR
from statreg.design.matrix import Matrix, without_effects
from statreg.errors import StatregError
from statreg.inference.groups import Groups
from statreg.inference.regression import Regression
from statreg.linalg import Array
from statreg.losses.links import Link
from statreg.losses.outcome_links import OneOutcome
from statreg.model_frame.encoder import Encoder


class Scenario:
    """The rows used, with any `at` values set. Of a categorical response it follows one outcome's probability."""

    def __init__(
        self, fit: Regression, data: Frame, setting: dict[str, Value], groups: Groups, as_ratios: bool
    ) -> None:
        block = fit.data.design.block
        self.fit, self.data, self.frame = fit, data, data.assign(setting)
        self.groups, self.as_ratios = groups, as_ratios
        self.X, self.offset = encode(fit.data.encoder, self.frame) if setting else (block.X, block.offset)
        self.eta = fit.coefficients.eta(self.X, self.offset)
        fit.predictor.warn_of_impossible(self.eta)
        self.shares = groups.shares(times(block.counts, block.trials))
        self.link: Link | OneOutcome = fit.predictor.link
        self.equations = fit.data.design.equations
        self.table = self.equations.table(fit.coefficients.finite) if self.equations else fit.coefficients.finite

    def sums(self, X: Matrix, weights: Array) -> Array:
        """Of each group's weighted columns: with several equations, a table of them."""
        if self.equations is None:
            return self.groups.sums(X, weights)
        columns, sums = without_effects(X), np.zeros((self.groups.count, len(weights), without_effects(X).shape[1]))
        for equation in np.flatnonzero(weights.any(axis=1)):
            sums[:, equation] = self.groups.sums(columns, weights[equation])
        return sums

    def gradients(self, sums: Array) -> Array:
        return self.equations.gradient(sums) if self.equations else sums

    def are_decided(self, eta: Array) -> Array:
        """The rows whose mean separation has sent to the end of its range."""
        if self.equations is None:
            return np.isinf(eta)
        if self.fit.coefficients.separation is None:
            return np.zeros(eta.shape[1], bool)
        return (np.abs(eta) > FAR / 2).any(axis=0) & np.isin(self.link.inverse(eta), (0, 1))


def encode(encoder: Encoder, frame: Frame) -> tuple[Matrix, Array | None]:
    X, offset, kept = encoder.predictors(frame, warning=False)
    if kept is not None:
        raise StatregError("A term has no value at some of the values at which margins are taken.")
    return X, offset
