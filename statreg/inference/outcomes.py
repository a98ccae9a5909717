"""What a categorical response has in place of a mean: each outcome's probability, or each equation's value."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from statreg.design.equations import FAR
from statreg.design.matrix import EquationMatrix, Matrix
from statreg.formula.outcome_layout import OutcomeLayout
from statreg.linalg import Array
from statreg.losses.outcome_links import OutcomesLink
from statreg.model import Predictor


class Outcomes(NamedTuple):
    """It holds no rows."""

    layout: OutcomeLayout
    link: OutcomesLink
    far: float  # a linear predictor beyond it stands for an infinite one

    @staticmethod
    def of(predictor: Predictor) -> "Outcomes | None":
        layout, link = predictor.encoder.coefficient_layout, predictor.link
        if not isinstance(layout, OutcomeLayout) or not isinstance(link, OutcomesLink):
            return None
        return Outcomes(layout, link, FAR / 2 if predictor.coefficients.separation else np.inf)

    def names(self, on_link: bool) -> list[Any]:
        return self.layout.equation_names if on_link else list(self.layout.outcomes)

    def values(self, eta: Array, on_link: bool) -> Array:
        """A row for each of the `names`."""
        if on_link:
            return self.link.reported(np.where(np.abs(eta) > self.far, np.copysign(np.inf, eta), eta))
        return self.link.inverse(eta)

    def linearised(self, X: Matrix, eta: Array, on_link: bool) -> Iterator[tuple[Array, Array]]:
        """Each of the `values` with its gradient. A probability is taken as its logit, which is nearer normal."""
        assert isinstance(X, EquationMatrix)
        values = self.values(eta, on_link)
        for place, value in enumerate(values):
            if on_link:
                weights = self.link.reported(np.ones_like(eta) * (np.arange(len(eta)) == place)[:, None])
            else:
                rest = np.delete(values, place, axis=0).sum(axis=0)
                with np.errstate(all="ignore"):
                    weights = self.link.gradient_of(eta, place) / (value * rest)
                    value = np.log(value / rest)
            yield value, X.rows(np.where(np.isfinite(value), weights, 0))

    def observed(self, y: Array) -> Array:
        """Outcomes x rows: whether it is the row's."""
        return np.arange(len(self.layout.outcomes))[:, None] == y
