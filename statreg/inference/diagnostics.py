"""Measures of each row's influence, and of each term's collinearity."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from statreg.design import Block
from statreg.design.block import times
from statreg.design.matrix import EquationMatrix, quadratic_forms
from statreg.errors import StatregError
from statreg.inference.regression import Regression, require_unpenalised
from statreg.lazy import remembered
from statreg.linalg import Array, invert_symmetric
from statreg.losses import Loss
from statreg.methods import Method
from statreg.solvers.absorbed.large_factor import LargeFactor
from statreg.solvers.conditioning import condition
from statreg.solvers.solution import Coefficients, Hat, leverages

DIAGNOSTICS = ["fitted", "resid", "std_resid", "leverage", "cooks_distance", "weight"]
LEAST_ROOM = 1e-10  # between a leverage and one; with less, the residual is rounding


@dataclass(frozen=True, eq=False)
class Diagnoser:
    """Gives the `DIAGNOSTICS` of any rows. It holds none, so that it can be sent to each partition."""

    method: Method
    loss: Loss
    coefficients: Coefficients
    hat: Hat
    dispersion: float
    fitted_df: float
    factor: LargeFactor | None  # that the rest was worked out by absorbing

    @staticmethod
    def of(fit: Regression) -> "Diagnoser":
        estimate, eliminated = fit.equations, fit.solution.eliminated
        sizes = estimate.dispersion, estimate.nobs - estimate.df_resid
        factor = eliminated.factor if eliminated else None
        return Diagnoser(fit.method, estimate.loss, estimate.solution.coefficients, estimate.hat, *sizes, factor)

    def __call__(self, block: Block) -> list[Array]:
        block = self.factor.absorbed(block) if self.factor else block
        loss, eta = self.loss, self.coefficients.eta(block.X, block.offset)
        if isinstance(block.X, EquationMatrix):
            return self._of_outcomes(block, eta)
        mean = loss.link.inverse(eta)
        with np.errstate(divide="ignore", invalid="ignore"):
            leverage = self._leverage(block, eta)
            weight = self.method.robustness(loss, block, eta, self.dispersion)
            room = np.where(leverage < 1 - LEAST_ROOM, 1 - leverage, np.nan)
            standardised = loss.diagnostic_residuals(block, eta) / np.sqrt(self.dispersion * room)
            left_out = weight * loss.pearson_residuals(block, eta) / room
            cook = left_out**2 * leverage / (self.dispersion * self.fitted_df)
        return [mean, block.y - mean, standardised, leverage, cook, weight]

    def _of_outcomes(self, block: Block, eta: Array) -> list[Array]:
        """The fitted value is the probability of the row's own outcome."""
        working, deviances = self.coefficients.in_working_columns(block), self.loss.deviances(block, eta)
        own = self.loss.link.inverse(eta)[block.y.astype(np.intp), np.arange(len(block))]
        leverage = leverages(working, eta, self.loss, self.hat)
        room = np.where(leverage < 1 - LEAST_ROOM, 1 - leverage, np.nan)
        scores = cast(EquationMatrix, working.X).rows(self.loss.derivatives(block, eta)[1])
        cook = times(quadratic_forms(scores, self.hat.inverse), block.sampling) / (room * room * self.fitted_df)
        return [own, 1 - own, np.sqrt(np.abs(deviances) / room), leverage, cook, np.ones(len(block))]

    def _leverage(self, block: Block, eta: Array) -> Array:
        working, finite = self.coefficients.in_working_columns(block), np.isfinite(eta)
        if finite.all():
            return leverages(working, eta, self.loss, self.hat)
        return leverages(working, np.where(finite, eta, 0), self.loss, self.hat) * finite  # a separated row has none


@remembered
def row_diagnostics(fit: Regression) -> dict[str, Array]:
    fit.data.design.whole("A plot of the rows")
    return dict(zip(DIAGNOSTICS, fit.data.design.columns_of(Diagnoser.of(fit))))


def variance_inflation(fit: Regression) -> pd.DataFrame:
    """Fox and Monette's (1992) generalised factors, from the model-based correlations of the coefficients."""
    require_unpenalised(fit, "Variance inflation")
    layout = fit.data.encoder.layout
    if not layout.plan.intercept and not layout.plan.absorbed:
        raise StatregError("Variance inflation compares terms after removing their means, so it needs an intercept.")
    columns, covariance, precision = _beside_a_large_factor(fit) if fit.solution.eliminated else _of_all_columns(fit)
    kept = fit.coefficients.basis.kept if fit.solution.eliminated else columns
    sizes, rows = np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal())), []
    correlation = covariance / sizes
    precision = invert_symmetric(correlation) if precision is None else precision * sizes
    for own in layout.terms.values():
        is_whole, places = np.isin(own, kept).all(), np.flatnonzero(np.isin(columns, own))
        # A term's factor is also that of all the others together, which serves for one that is eliminated.
        block = np.ix_(*[places if len(places) else np.arange(len(columns))] * 2)
        factor = np.exp(np.linalg.slogdet(correlation[block])[1] + np.linalg.slogdet(precision[block])[1])
        factor = factor if is_whole else np.inf
        rows.append((factor, len(own), factor ** (0.5 / len(own))))
    return pd.DataFrame(rows, pd.Index(map(layout.label, layout.terms), name="term"), ["vif", "df", "se_inflation"])


def _of_all_columns(fit: Regression) -> tuple[Array, Array, Array | None]:
    """The columns other than the intercept, and their coefficients' covariance, by least squares if in equations."""
    first, basis = int(fit.layout.plan.intercept), fit.coefficients.basis
    if fit.data.design.equations:
        problem = condition(fit.data.design.without_effects())
        basis, inverse = problem.basis, problem.inverse
    else:
        inverse = fit.estimate.hat_inverse
    back = basis.local().expand(np.eye(len(inverse)))
    return basis.kept[first:], (back @ inverse @ back.T)[first:, first:], None


def _beside_a_large_factor(fit: Regression) -> tuple[Array, Array, Array | None]:
    """The same for the other columns alone, with their block of the whole precision: their centred Gram matrix."""
    assert fit.solution.eliminated is not None
    factor, _, solution = fit.solution.eliminated
    (_, effects), inverse, back = solution.absorbed, fit.equations.hat_inverse, solution.coefficients.back_transform
    weights = effects.system.diagonal
    means = effects.projection - np.average(effects.projection, axis=0, weights=weights)
    centred, forward = invert_symmetric(inverse) + (means.T * weights) @ means, np.linalg.inv(back)
    return factor.others[solution.coefficients.basis.kept], back @ inverse @ back.T, forward.T @ centred @ forward
