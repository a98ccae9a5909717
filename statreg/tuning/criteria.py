"""Information criteria, guarded against running off to the saturated model."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from statreg.errors import StatregError
from statreg.linalg import Array
from statreg.tuning.rules import Rule


@dataclass(frozen=True)
class Criteria:
    nobs: float
    candidates: int  # columns other than the intercept
    sparse: bool
    effects: int = 0  # the number that are absorbed

    @property
    def extended(self) -> bool:
        return self.sparse and self.candidates > self.nobs / 2

    @property
    def most_edf(self) -> float:
        room = self.nobs - self.effects
        return self.effects + room / (max(math.log(self.nobs), 2) if self.candidates > room else 2)

    def charge(self, rule: Rule, edf: Array, selected: Array) -> Array:
        """What is added to -2 log-likelihood. The extended BIC is Chen and Chen's (2008), with gamma = 1."""
        if rule is Rule.AIC:
            return 2.0 * edf
        if not self.extended:
            return math.log(self.nobs) * edf
        d, k = self.candidates, np.minimum(selected, self.candidates)
        return math.log(self.nobs) * edf + 2 * (gammaln(d + 1) - gammaln(k + 1) - gammaln(d - k + 1))

    def scores(self, table: dict[str, Array], rule: Rule) -> Array:
        """The criterion for each row of a path's table; infinite for the fits that are too large to be judged by it."""
        if np.isnan(table[rule.value]).all():
            raise StatregError(f'{rule.name} is undefined for every candidate. Use "cv".')
        return np.where(table["edf"] <= max(self.most_edf, table["edf"].min()), table[rule.value], np.inf)

    def describe(self, rule: Rule) -> str:
        name = "extended BIC" if rule is Rule.BIC and self.extended else rule.name
        if self.candidates + max(self.effects, 1) <= self.most_edf:
            return name
        cap = "n/log n" if self.candidates > self.nobs else "n/2"
        return f"{name}, among fits with edf <= {cap} = {self.most_edf:.1f}"


def describe_rule(rule: Rule, folds: int, criteria: Criteria) -> str:
    if rule.is_criterion:
        return criteria.describe(rule)
    return {
        Rule.LOO: "exact leave-one-out error",
        Rule.GCV: "generalised cross-validation",
        Rule.CV: f"{folds}-fold cross-validation",
        Rule.CV1SE: f"{folds}-fold cross-validation, one-standard-error rule",
    }[rule]
