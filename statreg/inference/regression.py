"""A fit together with its training rows: what the functions of inference take."""

from dataclasses import dataclass

import numpy as np

from statreg.covariance import Covariance, CovarianceEstimator, estimate_covariance
from statreg.errors import StatregError
from statreg.estimation import Selection, solve
from statreg.formula.layout import Layout
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.methods import Estimate, Method
from statreg.model import FittedModel, Predictor
from statreg.model_frame import TrainingData
from statreg.solvers.conditioning import condition, null_space
from statreg.solvers.solution import Coefficients, Solution
from statreg.spec import Spec


@dataclass(frozen=True, eq=False)
class Regression:
    """It only holds the parts together. Those that cost a pass over the rows are made when first asked for."""

    spec: Spec
    data: TrainingData
    solution: Solution
    selection: Selection | None = None

    @staticmethod
    def of(data: TrainingData, spec: Spec) -> "Regression":
        return Regression(spec, data, *solve(data, spec))

    @property
    def method(self) -> Method:
        return self.spec.method

    @property
    def layout(self) -> Layout:
        return self.data.encoder.layout

    @property
    def coefficients(self) -> Coefficients:
        return self.solution.coefficients

    @lazy
    def estimate(self) -> Estimate:
        return Estimate(self.spec.method, self.data, self.solution)

    @lazy
    def estimator(self) -> CovarianceEstimator:
        return self.spec.covariance.settled(self.estimate)

    @lazy
    def covariance(self) -> Covariance:
        return estimate_covariance(self.estimator, self.estimate)

    @lazy
    def predictor(self) -> Predictor:
        return Predictor(self.data.encoder, self.coefficients, self.solution.loss.link, _aliased_directions(self))

    @lazy
    def model(self) -> FittedModel:
        normal = self.method.has_normal_errors and not self.spec.covariance.is_robust
        return FittedModel(self.predictor, self.covariance, self.estimate.dispersion if normal else None)


def _aliased_directions(fit: Regression) -> Array:
    solution, design, aliased = fit.solution, fit.data.design, fit.coefficients.aliased
    directions = np.zeros((design.width, len(aliased)))
    if len(aliased):
        in_model = fit.coefficients.basis.kept
        if solution.is_shrunk or fit.coefficients.separation:  # the basis may then lack some
            in_model = np.arange(design.width) if solution.active is None else solution.active
        columns = np.union1d(in_model, aliased)
        problem = condition(design.columns(columns))
        found = np.isin(np.delete(columns, problem.basis.kept), aliased)
        directions[columns, : found.sum()] = null_space(problem)[:, found]
    return directions


def require_unpenalised(fit: Regression, what: str) -> None:
    if penalty := fit.spec.penalty:
        raise StatregError(
            f"{what} would be wrong for a fit with penalty={penalty.kind.name!r}, which shrinks or selects. "
            "Use infer() for valid tests and intervals, or refit() to ignore the selection."
        )


def selected_columns(fit: Regression) -> Array:
    """The intercept, and every column of each term with a coefficient that is not zero."""
    layout, active = fit.layout, fit.solution.active
    if fit.spec.penalty is None or active is None:
        return np.arange(len(layout.names))
    return active if fit.spec.penalty.by_column else np.flatnonzero(np.isin(layout.term_of, layout.term_of[active]))
