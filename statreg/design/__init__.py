"""The rows of a regression, behind the few operations that solvers need."""

from statreg.design.basis import Basis, EquationsBasis, WithinBasis
from statreg.design.block import Block
from statreg.design.design import Design
from statreg.design.parts import Parts, Whole

__all__ = ["Basis", "Block", "Design", "EquationsBasis", "Parts", "Whole", "WithinBasis"]
