"""What a fit was asked to be: the keywords of `fit`, checked and turned into typed objects."""

from statreg.spec.resolve import resolve
from statreg.spec.types import BestSubset, PenaltySpec, Shrinkage, Spec
from statreg.spec.update import updated, without_penalty
from statreg.spec.weights import with_weights_settled

__all__ = [
    "BestSubset",
    "PenaltySpec",
    "Shrinkage",
    "Spec",
    "resolve",
    "updated",
    "with_weights_settled",
    "without_penalty",
]
