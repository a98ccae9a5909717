"""Generalised linear models (Nelder and Wedderburn 1972): any family with any link that suits it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np

from statreg.covariance import CovarianceEstimator, ModelBased
from statreg.covariance.base import Bread
from statreg.design import Design
from statreg.errors import check_choice, counted
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses.families import Family
from statreg.losses.glm import GLMLoss
from statreg.losses.kernels import glm_loss
from statreg.losses.links import LINKS, REAL, Link
from statreg.methods.base import ALL_PENALTIES, Labels, Method, Slopes, Statistic
from statreg.methods.deviance import DevianceMethod, deviance_labels
from statreg.methods.estimate import Estimate
from statreg.methods.observed_information import OBSERVED_SANDWICH, UnlessOverstated, is_overstated, observed_bread
from statreg.methods.overdispersion import PooledSandwich, UnlessOverdispersed, pearson_statistic, residual_df
from statreg.solvers.generalised import condition_for, solve_generalised
from statreg.solvers.newton import Newton
from statreg.solvers.objective import Objective
from statreg.solvers.solution import Solution
from statreg.tolerances import LEAST_DF

ROWS_PER_COEFFICIENT = 8  # from which maximum likelihood is nearly unbiased
PROFILED_ROWS, PROFILED_COEFFICIENTS = 2000, 12
INFORMATION = ModelBased("expected information")
_UNLESS_OVERDISPERSED = UnlessOverdispersed(INFORMATION.label)
_UNLESS_OVERSTATED = UnlessOverstated(INFORMATION.label)
_FOR_WEIGHTS = PooledSandwich(
    "as the rows are weighted",
    "The family fixes the dispersion, so the weights' size alone would set the size of the model's standard errors. "
    'These do not depend on it. cov_type="nonrobust" gives the model\'s.',
)


@dataclass(frozen=True)
class GLM(DevianceMethod):
    family: Family
    link: Link

    penalties: ClassVar[tuple[str, ...]] = ALL_PENALTIES
    uninherited = ("link",)
    may_be_overdispersed = False  # whether the family's variance is a claim that counts can contradict
    cure_for_complete_separation = 'penalty="ridge"'
    cure_for_separation = 'penalty="ridge" (or, for a logistic fit, firth=True)'

    @classmethod
    def of(cls, family: Family) -> Self:
        """With the family's default link."""
        return cls(family, next(iter(_links_for(family).values())))

    @property
    def name(self) -> str:
        return self.family.name

    @property
    def options(self) -> tuple[str, ...]:
        return ("link",)

    def configured(self, options: Mapping[str, Any]) -> Method:
        if "link" not in options:
            return self
        choices = _links_for(self.family)
        check_choice("link", options["link"], choices)
        return replace(self, link=choices[options["link"]])

    @lazy
    def loss(self) -> GLMLoss:
        return glm_loss(self.family, self.link)

    @property
    def labels(self) -> Labels:
        family, link = self.family, self.link
        dispersion = [Statistic("Dispersion", "dispersion")] if family.estimates_dispersion else []
        title, short_name = f"{family.label[0].upper()}{family.label[1:]} regression", family.name
        if link != GLM.of(family).link:
            title, short_name = f"{title} ({link.name} link)", f"{short_name} {link.name}"
        return deviance_labels(
            title,
            short_name,
            *dispersion,
            *self._family_statistics,
            why_no_sigma="the response's spread depends on its mean; see dispersion",
            ratio=link.ratio_name(family.mean_name),
            separation_cure=self.cure_for_separation,
        )

    @property
    def _family_statistics(self) -> tuple[Statistic, ...]:
        return ()

    def describe_objective(self, estimate: Estimate) -> str:
        return f"{self.family.label} deviance, {self.link.name} link"

    def _solve(self, design: Design, start: Array | None) -> Solution:
        cure = GLM.cure_for_complete_separation if design.levels else self.cure_for_complete_separation
        return solve_generalised(design, self.loss, start, cure)

    def null_deviance(self, estimate: Estimate, constant: Design) -> float:
        loss, coef = estimate.loss, np.zeros(0)
        if constant.width:
            coef = Newton(condition_for(constant, loss).start, damping=1.0).minimise(Objective(constant, loss))
        return loss.deviance(constant.at(coef))

    def has_rows_to_spare(self, design: Design) -> bool:
        return self._informative_rows(design) >= ROWS_PER_COEFFICIENT * (design.width - 1)

    def _informative_rows(self, design: Design) -> float:
        return design.totals.nobs

    @property
    def estimates_scale(self) -> bool:
        return self.family.estimates_dispersion

    def dispersion(self, estimate: Estimate) -> float:
        if not self.family.estimates_dispersion:
            return 1.0
        solution = estimate.solution
        is_whole = solution.design.totals.rows == estimate.data.design.totals.rows  # else separation has set some aside
        df = estimate.df_resid if is_whole else residual_df(solution)
        return pearson_statistic(solution) / df if df > LEAST_DF else math.nan

    def is_rounding(self, estimate: Estimate, deviance: float) -> bool:
        return self.family.is_rounding(estimate.data.design, deviance)

    @property
    def covariances(self) -> tuple[str, ...]:
        return (PooledSandwich.name,)

    def covariance(self, name: str | None = None) -> CovarianceEstimator:
        if name == PooledSandwich.name:
            return OBSERVED_SANDWICH if self.estimates_scale else PooledSandwich()
        if name is None and self.estimates_scale:
            return _UNLESS_OVERSTATED
        return _UNLESS_OVERDISPERSED if name is None and self.may_be_overdispersed else INFORMATION

    def weighted_covariance(self) -> CovarianceEstimator:
        return self.covariance() if self.estimates_scale else _FOR_WEIGHTS

    def slopes(self, estimate: Estimate) -> Slopes:
        """A wall's push is no part of a row's own score."""
        loss = cast(GLMLoss, estimate.loss)
        return lambda block, eta: loss.derivatives(block, loss.inside(block.y, eta))[1]

    def small_sample_bread(self, estimate: Estimate) -> Bread:
        if self.estimates_scale and is_overstated(estimate.solution):
            return observed_bread(estimate.solution)
        return self.bread(estimate)

    def _rows_on_the_boundary(self, estimate: Estimate) -> float:
        loss = estimate.loss
        return loss.has_walls and estimate.solution.fitted.total(lambda block, eta: 1.0 * loss.is_at_a_wall(block, eta))

    def prefers_profile(self, estimate: Estimate) -> bool:
        """On the boundary, where the profile is quick and sure."""
        solution = estimate.solution
        is_small = solution.design.totals.rows <= PROFILED_ROWS and solution.rank <= PROFILED_COEFFICIENTS
        is_plain = solution.loss.is_convex and solution.coefficients.separation is None
        return is_small and is_plain and self._rows_on_the_boundary(estimate) > 0

    def warnings(self, estimate: Estimate) -> list[str]:
        if not (rows := self._rows_on_the_boundary(estimate)):
            return []
        return [
            f"The maximum is on the boundary: with the {self.link.name} link, {counted(rows, 'row')} would have an "
            f"impossible {self.family.mean_name.lower()} beyond it. Standard errors are then only a guide."
        ]


def _links_for(family: Family) -> dict[str, Link]:
    free = {link.name: link for link in LINKS if link.means == family.means and link.domain == REAL}
    return free | {name: next(link for link in LINKS if link.name == name) for name in family.confining_links}
