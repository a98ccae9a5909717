"""Firth's (1993) logistic regression, which is nearly unbiased, and finite even under separation."""

from dataclasses import dataclass, replace

import numpy as np

from statreg.design import Block, Design
from statreg.linalg import Array
from statreg.losses import Loss, links
from statreg.losses.families import Binomial, Family
from statreg.losses.links import Link
from statreg.methods.base import Labels, Slopes
from statreg.methods.binomial import BinaryGLM
from statreg.methods.estimate import Estimate
from statreg.solvers.firth import FirthObjective
from statreg.solvers.generalised import condition_for
from statreg.solvers.newton import Newton
from statreg.solvers.objective import Objective
from statreg.solvers.solution import Coefficients, Solution, unit_leverages


@dataclass(frozen=True)
class Firth(BinaryGLM):
    """Wald inference is poor just where it is needed, so it profiles (Heinze and Schemper 2002)."""

    family: Family = Binomial()
    link: Link = links.Logit()

    name = "logistic"
    options = ("event", "firth")
    penalties = ()
    absorbs = False
    likelihood_test = "penalised likelihood ratio"

    @property
    def labels(self) -> Labels:
        return replace(super().labels, title="Firth's logistic regression", short_name="firth")

    def describe_objective(self, estimate: Estimate) -> str:
        return "binomial deviance - log det(information), logit link"

    def _solve(self, design: Design, start: Array | None) -> Solution:
        problem = condition_for(design, self.loss)
        stored = problem.design.stored()
        working = Newton(np.zeros(stored.width)).minimise(self.objective(stored, self.loss))
        return Solution.of(problem, stored, Coefficients.of(problem, working), self.loss)

    def prefers_profile(self, estimate: Estimate) -> bool:
        return True

    def objective(self, design: Design, loss: Loss) -> Objective:
        return FirthObjective(design, loss)

    def slopes(self, estimate: Estimate) -> Slopes:
        loss, hat = estimate.loss, estimate.hat

        def adjusted(block: Block, eta: Array) -> Array:
            pull = unit_leverages(block, eta, loss, hat) * (loss.link.inverse(eta) - 0.5)
            return loss.derivatives(block, eta)[1] + pull

        return adjusted
