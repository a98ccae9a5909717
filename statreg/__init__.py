"""Least squares, robust, penalised and generalised linear regression in R's formula idiom."""

from statreg import datasets
from statreg.api import anova, compare, fit, plot, report, table
from statreg.collection import Fits
from statreg.errors import ConvergenceError, SeparationError, StatregError, StatregWarning
from statreg.reporting.table import Table
from statreg.result import Fit

__version__ = "0.1.0"
__all__ = [
    "ConvergenceError",
    "Fit",
    "Fits",
    "SeparationError",
    "StatregError",
    "StatregWarning",
    "Table",
    "anova",
    "compare",
    "datasets",
    "fit",
    "plot",
    "report",
    "table",
]
