"""Ordinal and multinomial regression: several equations, one likelihood."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np

from statreg.covariance import CovarianceEstimator, ModelBased
from statreg.covariance.base import Correction, WorkingModel
from statreg.covariance.spectra import Owned, spectra_of
from statreg.design import Block, Design
from statreg.design.block import stack_blocks, times
from statreg.design.matrix import EquationMatrix, quadratic_forms, scale_rows
from statreg.errors import check_choice, listing
from statreg.limits import check_memory
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.losses.categorical import CategoricalLoss, MultinomialLoss, OrdinalLoss
from statreg.losses.curvatures import Curvatures
from statreg.losses.links import LINKS, Logit, ProbabilityLink
from statreg.losses.outcome_links import Cumulative
from statreg.methods.base import Labels, Method
from statreg.methods.deviance import DevianceMethod, deviance_labels
from statreg.methods.estimate import Estimate
from statreg.solvers.equations import marginal_start, solve_equations
from statreg.solvers.newton import Newton
from statreg.solvers.objective import Objective
from statreg.solvers.solution import Solution
from statreg.tolerances import LEVERAGE_ONE

CURE = 'penalty="ridge"'
ROWS_PER_COEFFICIENT = 10  # from which maximum likelihood is nearly unbiased
WORK_SPACE = 6  # copies of the rows that a decomposition holds at once
NO_SPREAD = "a categorical response has no scale"
INFORMATION = ModelBased("observed information")


class CategoricalRegression(DevianceMethod):
    penalties = ("ridge", "lasso", "elasticnet")
    estimates_scale = False
    default_plots = ("coefficients",)
    title: ClassVar[str]

    @property
    @abstractmethod
    def loss(self) -> CategoricalLoss: ...

    @property
    def labels(self) -> Labels:
        link = self.loss.link
        suffix = "" if link.name == Logit.name else f" {link.name}"
        return deviance_labels(
            self.title + (suffix and f" ({link.name} link)"),
            self.name + suffix,
            why_no_sigma=NO_SPREAD,
            ratio=link.ratio_name("Probability"),
            separation_cure=CURE,
        )

    def _solve(self, design: Design, start: Array | None) -> Solution:
        return solve_equations(design, self.loss, CURE)

    def null_deviance(self, estimate: Estimate, constant: Design) -> float:
        assert estimate.data.design.equations is not None
        rows = constant.in_equations(estimate.data.design.equations.on(constant.width))
        return self.loss.deviance(rows.at(Newton(marginal_start(rows, self.loss)).minimise(Objective(rows, self.loss))))

    def has_rows_to_spare(self, design: Design) -> bool:
        return design.totals.nobs >= ROWS_PER_COEFFICIENT * design.width

    def dispersion(self, estimate: Estimate) -> float:
        return 1.0

    def is_rounding(self, estimate: Estimate, deviance: float) -> bool:
        return not deviance

    def covariance(self, name: str | None = None) -> CovarianceEstimator:
        return INFORMATION

    def scores(self, estimate: Estimate, correct: Correction) -> Design:
        """A row's score is no multiple of its x, so it stands in the place of that."""
        loss, working, design = estimate.loss, estimate.solution.working, estimate.solution.design

        def scored(block: Block) -> Block:
            eta = block.eta(working)
            slopes = correct(block, eta, loss.derivatives(block, eta)[1])
            return block.replace(X=cast(EquationMatrix, block.X).rows(slopes), score=np.ones(len(block)))

        return replace(design.viewed(scored), equations=None)

    def working_model(self, estimate: Estimate) -> WorkingModel:
        """Each row becomes several, whose Gram matrix is its information."""
        loss, working, design = estimate.loss, estimate.solution.working, estimate.solution.design
        rows = replace(design.viewed(lambda block: _as_several(block, loss, working)), equations=None)
        return WorkingModel(rows, lambda block: block.freq, estimate.hat_inverse)

    def warnings(self, estimate: Estimate) -> list[str]:
        response, count = estimate.data.encoder.response, len(estimate.data.encoder.response.levels)
        rows = estimate.data.design.reduce(lambda block: np.bincount(block.y.astype(int), block.observations, count))
        if not (single := [level for level, count in zip(response.levels, rows) if count == 1]):
            return []
        return [
            f"Only one row has {response.label} = {listing(map(repr, single))}, so what the fit says of that outcome "
            "cannot be trusted. Consider merging it with another."
        ]


def _as_several(block: Block, loss: Loss, coef: Array) -> Block:
    X, curvatures = cast(EquationMatrix, block.X), cast(Curvatures, loss.information(block, block.eta(coef)))
    roots = list(curvatures.roots())
    cure = "Use fewer outcomes or columns, or errors without clusters or a survey design."
    check_memory(WORK_SPACE * len(roots) * len(block), X.shape[1], "The rows' information", cure)
    return stack_blocks([block.replace(X=X.rows(root)) for root in roots])


@dataclass(frozen=True)
class Multinomial(CategoricalRegression):
    name, title, loss = "multinomial", "Multinomial regression", MultinomialLoss()
    options = uninherited = ("link",)

    def configured(self, options: Mapping[str, Any]) -> Method:
        check_choice("link", options.get("link", Logit.name), [Logit.name])
        return self

    def describe_objective(self, estimate: Estimate) -> str:
        return "multinomial deviance, logit link"


@dataclass(frozen=True)
class Ordinal(CategoricalRegression):
    link: ProbabilityLink = Logit()

    name, title = "ordinal", "Ordinal regression"
    options = uninherited = ("link",)

    @property
    def loss(self) -> OrdinalLoss:
        return OrdinalLoss(Cumulative(self.link))

    def configured(self, options: Mapping[str, Any]) -> Method:
        links = {link.name: link for link in LINKS if isinstance(link, ProbabilityLink)}
        check_choice("link", name := options.get("link", self.link.name), links)
        return replace(self, link=links[name])

    def describe_objective(self, estimate: Estimate) -> str:
        return f"multinomial deviance, cumulative {self.link.name} link"

    def undetermined_directions(self, estimate: Estimate) -> Array:
        """A level's only row has no score along its coefficient, which is finite if its outcome lies between others."""
        loss, working, inverse = estimate.loss, estimate.solution.working, estimate.hat_inverse

        def suspects(block: Block) -> Array:
            """By the trace of each row's block of the hat matrix."""
            traces = quadratic_forms(_as_several(block, loss, working).X, inverse)
            traces = np.bincount(np.arange(len(traces)) % max(len(block), 1), traces, len(block))
            return times(traces, block.sampling) > LEVERAGE_ONE

        found = estimate.solution.design.gather(suspects)
        several = _as_several(found, loss, working)
        rows = scale_rows(several.X, None if several.sampling is None else np.sqrt(several.sampling))
        return spectra_of(Owned(np.resize(np.arange(len(found)), len(several)), rows), inverse).leverage_one(inverse)
