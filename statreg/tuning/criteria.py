"""Information criteria, guarded against running off to the saturated model."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln


@dataclass(frozen=True)
class Criteria:
    nobs: float
    candidates: int  # columns other than the intercept
    sparse: bool

    @property
    def extended(self) -> bool:
        return self.sparse and self.candidates > self.nobs / 2

    @property
    def most_edf(self) -> float:
        return self.nobs / (max(math.log(self.nobs), 2) if self.candidates > self.nobs else 2)

    def charge(self, rule: str, edf: Any, selected: Any) -> Any:
        """What is added to -2 log-likelihood. The extended BIC is Chen and Chen's (2008), with gamma = 1."""
        if rule == "aic":
            return 2 * edf
        d, k = self.candidates, np.minimum(selected, self.candidates)
        return math.log(self.nobs) * edf + 2 * self.extended * (gammaln(d + 1) - gammaln(k + 1) - gammaln(d - k + 1))

    def describe(self, rule: str) -> str:
        name = "extended BIC" if rule == "bic" and self.extended else rule.upper()
        if self.candidates + 1 <= self.most_edf:
            return name
        cap = "n/log n" if self.candidates > self.nobs else "n/2"
        return f"{name}, among fits with edf <= {cap} = {self.most_edf:.1f}"


def describe_rule(rule: str, folds: int, criteria: Criteria) -> str:
    if rule in ("aic", "bic"):
        return criteria.describe(rule)
    named = {"loo": "exact leave-one-out error", "gcv": "generalised cross-validation"}
    return named.get(rule, f"{folds}-fold cross-validation" + (", one-standard-error rule" if rule == "cv1se" else ""))
