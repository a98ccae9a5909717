"""Factors whose effects are absorbed: their indicators D, and the algebra of D'WD, which never forms it whole."""

from statreg.design.levels.bordered import BorderedGram, Elimination, of_slopes
from statreg.design.levels.indicators import Indicators
from statreg.design.levels.system import LevelSystem

__all__ = ["BorderedGram", "Elimination", "Indicators", "LevelSystem", "of_slopes"]
