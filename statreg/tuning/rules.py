"""How a penalty's strength is set."""

from dataclasses import dataclass
from enum import Enum

from statreg.linalg import Array


class Rule(Enum):
    CV = "cv"
    CV1SE = "cv1se"
    AIC = "aic"
    BIC = "bic"
    LOO = "loo"
    GCV = "gcv"

    @property
    def uses_folds(self) -> bool:
        return self in (Rule.CV, Rule.CV1SE)

    @property
    def is_criterion(self) -> bool:
        return self in (Rule.AIC, Rule.BIC)

    @property
    def is_closed_form(self) -> bool:
        """Whether it needs ridge regression's formula for leaving out a row."""
        return self in (Rule.LOO, Rule.GCV)


@dataclass(frozen=True, eq=False)
class Tuning:
    """Exactly one of the first four is set."""

    rule: Rule | None = None
    lam: float | None = None
    bound: float | None = None
    size: int | None = None
    grid: Array | None = None  # the rule's candidates, largest first
    folds: int | None = None  # their number; None for the default
    labelled_folds: bool = False  # whether the rows bring their own

    @property
    def uses_folds(self) -> bool:
        return self.rule is not None and self.rule.uses_folds
