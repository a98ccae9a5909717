"""Binary responses: the binomial family with any link, and logistic and probit regression, which fix it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from statreg.errors import StatregError
from statreg.losses import links
from statreg.losses.families import Binomial, Family
from statreg.losses.links import Link
from statreg.methods.base import Labels, Method
from statreg.methods.binomial import BinaryGLM
from statreg.methods.firth import Firth


class BinomialRegression(BinaryGLM):
    @property
    def full_model_method(self) -> Method:
        """Firth's penalty removes the logistic fit's own bias, and keeps it finite."""
        return Firth() if self.link == Firth.link else self


@dataclass(frozen=True)
class Logistic(BinomialRegression):
    family: Family = Binomial()
    link: Link = links.Logit()

    name = "logistic"
    options = ("event", "firth")
    cure_for_complete_separation = 'firth=True or penalty="ridge"'
    cure_for_separation = "firth=True"

    def configured(self, options: Mapping[str, Any]) -> Method:
        if not options.get("firth"):
            return self
        if penalty := options.get("penalty"):
            raise StatregError(f"firth=True cannot be combined with penalty={penalty!r}.")
        return Firth()

    @property
    def labels(self) -> Labels:
        return replace(super().labels, title="Logistic regression", short_name=self.name)


@dataclass(frozen=True)
class Probit(BinomialRegression):
    family: Family = Binomial()
    link: Link = links.Probit()

    name = "probit"
    options = ("event",)

    @property
    def labels(self) -> Labels:
        return replace(super().labels, title="Probit regression", short_name=self.name)
