"""Amounts that may be zero, with a variance that is a power of the mean (Jorgensen 1987)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from statreg.losses.families import Tweedie
from statreg.methods.base import Method
from statreg.methods.estimate import Estimate
from statreg.methods.glm import GLM


@dataclass(frozen=True)
class TweedieRegression(GLM):
    family: Tweedie

    options = ("link", "power")

    def configured(self, options: Mapping[str, Any]) -> Method:
        return GLM.configured(replace(self, family=Tweedie(options.get("power", self.family.power))), options)

    def describe_objective(self, estimate: Estimate) -> str:
        return f"{super().describe_objective(estimate)}, variance power {self.family.power:g}"
