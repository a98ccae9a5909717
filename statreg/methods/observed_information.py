"""Errors for a likelihood whose expected information overstates the observed, as many coefficients make it do.

Unless the link is canonical, a row's curvature depends on its response. A coefficient that rests on few rows then leans
on those with the most, which leaves the others less to go by: on average 1 - hv times the expected information, where
h is the leverage and v the relative variance of the curvature. Pearson's dispersion falls short by about as much.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from statreg.covariance import CovarianceEstimator, EstimatingEquations, ModelBased
from statreg.covariance.base import Bread, Correction
from statreg.covariance.meat import independent_meat
from statreg.covariance.sandwich import Meat, Sandwich
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.lazy import remembered
from statreg.linalg import Array
from statreg.losses.glm import GLMLoss
from statreg.methods.overdispersion import rows_for_each_of_many
from statreg.solvers.solution import Hat, Solution
from statreg.tolerances import LEVERAGE_ONE

NOTABLE_SHORTFALL = 0.06  # hv, which is also the share by which the model's standard errors are too small
AMPLE_ROWS = 200  # for each coefficient


def is_overstated(solution: Solution) -> bool:
    loss, rows_each = cast(GLMLoss, solution.loss), rows_for_each_of_many(solution)
    if not 1 < rows_each < AMPLE_ROWS:
        return False

    def moments(block: Block, eta: Array) -> Array:
        expected = loss.information(block, eta)
        return np.array([(loss.observed_information(block, eta) - expected) ** 2 / expected, expected])

    squares, total = solution.fitted.total(moments)
    return bool(squares / total / (rows_each - 1) > NOTABLE_SHORTFALL)


@remembered
def observed_bread(solution: Solution) -> Bread:
    loss, working = cast(GLMLoss, solution.loss), solution.working
    return Bread.weighted(
        solution, lambda block: times(loss.observed_information(block, block.eta(working)), block.freq)
    )


class ObservedSandwich(Sandwich):
    """HC2, with the observed information as its bread and in its hat matrix."""

    name = "robust"
    why = "as there are few rows for each coefficient"
    note = (
        "With so few rows for each coefficient or effect, and so much spread, the model's standard errors would be too "
        'small. These are a sandwich on the observed information. cov_type="nonrobust" gives the model\'s.'
    )

    def bread(self, equations: EstimatingEquations) -> Bread:
        return observed_bread(equations.solution)

    def correction(self, equations: EstimatingEquations) -> Correction:
        loss, (inverse, _, _, within) = cast(GLMLoss, equations.solution.loss), self.bread(equations)
        hat = Hat(inverse, within.system if within else None)

        def inflated(block: Block, eta: Array, scores: Array) -> Array:
            columns = block.within(within.projection) if within else block
            leverage = times(hat.forms(columns) * loss.observed_information(block, eta), block.sampling)
            room = np.abs(1 - leverage)  # beside a row of negative curvature, a leverage can pass one
            return np.divide(scores, np.sqrt(room), out=np.zeros(len(room)), where=room > 1 - LEVERAGE_ONE)

        return inflated

    def row_factor(self, equations: EstimatingEquations) -> float:
        return 1.0

    def meat(self, scores: Design, df_resid: float) -> Meat:
        return Meat(independent_meat(scores), "robust sandwich")


OBSERVED_SANDWICH = ObservedSandwich()


@dataclass(frozen=True)
class UnlessOverstated(ModelBased):
    def settled(self, equations: EstimatingEquations) -> CovarianceEstimator:
        return OBSERVED_SANDWICH if is_overstated(equations.solution) else self
