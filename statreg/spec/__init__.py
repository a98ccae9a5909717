"""What a fit was asked to be: the keywords of `fit`, checked and turned into typed objects."""

from statreg.spec.resolve import resolve
from statreg.spec.types import BestSubset, PenaltySpec, Shrinkage, Spec
from statreg.spec.update import updated, without_penalty

__all__ = ["BestSubset", "PenaltySpec", "Shrinkage", "Spec", "resolve", "updated", "without_penalty"]
