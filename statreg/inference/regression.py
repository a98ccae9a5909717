"""A fit together with its training rows: what the functions of inference take."""

from dataclasses import dataclass, replace

import numpy as np

from statreg.covariance import Covariance, CovarianceEstimator, estimate_covariance
from statreg.covariance.large_factor import LevelsCovariance
from statreg.design import Design
from statreg.design.equations import Equations
from statreg.errors import StatregError
from statreg.estimation import Selection, solve
from statreg.formula.layout import Layout
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses.links import REAL
from statreg.methods import Estimate, Method
from statreg.model import FittedModel, Predictor
from statreg.model_frame import TrainingData
from statreg.solvers.absorbed.perfect import informative_rows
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
        return self.data.layout

    @property
    def coefficients(self) -> Coefficients:
        return self.solution.coefficients

    @lazy
    def estimate(self) -> Estimate:
        return Estimate(self.spec.method, self.data, self.solution)

    @lazy
    def equations(self) -> Estimate:
        """What errors and notes are worked out from: for a large plain factor, the fit that absorbs it."""
        if (eliminated := self.solution.eliminated) is None:
            return self.estimate
        return Estimate(self.spec.method, replace(self.data, design=eliminated.design), eliminated.solution)

    @lazy
    def estimator(self) -> CovarianceEstimator:
        return self.spec.covariance.settled(self.equations)

    @lazy
    def covariance(self) -> Covariance:
        covariance = estimate_covariance(self.estimator, self.equations)
        if (eliminated := self.solution.eliminated) is None:
            return covariance
        effects = None if covariance.undefined or covariance.clusters else self.estimator.of_effects(self.equations)
        return LevelsCovariance.of(covariance, effects, eliminated, self.coefficients.basis.kept)

    @lazy
    def predictor(self) -> Predictor:
        loss, directions = self.solution.loss, _aliased_directions(self)
        return Predictor(
            self.data.encoder, self.coefficients, loss.link, directions, loss.means if loss.has_walls else REAL
        )

    @lazy
    def model(self) -> FittedModel:
        normal = self.method.has_normal_errors and not self.spec.covariance.is_robust
        effects = None
        if self.solution.absorption and not self.covariance.undefined:
            effects = self.estimator.of_effects(self.estimate)
        return FittedModel(self.predictor, self.covariance, self.estimate.dispersion if normal else None, effects)


def _aliased_directions(fit: Regression) -> Array:
    """With absorbed factors, each ends in its part in their effects."""
    solution, design, eliminated = fit.equations.solution, fit.equations.data.design, fit.solution.eliminated
    coefficients, count = solution.coefficients, design.coefficient_count
    directions = np.zeros((count, len(aliased := coefficients.aliased)))
    if len(aliased) and (equations := design.equations):
        return _of_equations(design, equations, aliased, solution.active)
    if len(aliased):
        in_model = coefficients.basis.kept
        if solution.is_shrunk or coefficients.separation:  # the basis may then lack some
            in_model = np.arange(design.width) if solution.active is None else solution.active
        columns = np.union1d(in_model, aliased)
        found = _null_directions(informative_rows(design, solution.loss).design, columns, aliased)
        directions[np.append(columns, np.arange(design.width, count)), : found.shape[1]] = found
    return directions if eliminated is None else eliminated.factor.coefficients(directions)


def _of_equations(design: Design, equations: Equations, aliased: Array, active: Array | None) -> Array:
    in_model = equations.column_of if active is None else equations.column_of[np.append(active, aliased)]
    columns = np.unique(in_model)
    found = _null_directions(design.without_effects(), columns, equations.column_of[aliased])
    directions = np.zeros((equations.width, found.shape[1]))
    directions[columns] = found
    return equations.lifted(directions).toarray()


def _null_directions(design: Design, columns: Array, aliased: Array) -> Array:
    """One for each of the `aliased` that depends on the rest of `columns`."""
    problem = condition(design.columns(columns))
    return null_space(problem)[:, np.isin(np.delete(columns, problem.basis.kept), aliased)]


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
