"""What reporting is told about a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.linalg import Array
from statreg.parameters import ParameterIndex

Columns = Mapping[str, Array]  # a frame, without the cost of building one in pandas


@dataclass(frozen=True, eq=False)
class CoefficientTable:
    parameters: ParameterIndex
    columns: Columns  # those of the tidy frame, exponentiated if that was asked for
    params: Array  # never exponentiated
    penalised: bool  # and so without tests or intervals
    uses_t: bool  # rather than the normal
    ratio: str | None  # what an exponentiated coefficient is

    def named(self, names: Sequence[str]) -> dict[str, list[float]]:
        """The columns for these coefficients, with NaN for any that this fit lacks."""
        indices = {name: j for j, name in enumerate(self.parameters.names)}
        rows = [indices.get(name, -1) for name in names]
        return {key: np.append(column, np.nan)[rows].tolist() for key, column in self.columns.items()}


class Measure(NamedTuple):
    label: str
    name: str  # the statistic's, which decides how it is rounded
    value: float


@dataclass(frozen=True, eq=False)
class Summary:
    title: str
    formula: str
    estimates: CoefficientTable
    facts: Sequence[tuple[str, str]]
    measures: Sequence[Measure]
    notes: Sequence[str]
    unfinished_profiles: Mapping[str, str]  # why, for each coefficient that has one


@dataclass(frozen=True, eq=False)
class Compared:
    """One column of a comparison."""

    estimates: CoefficientTable
    response: str
    method: str
    statistics: Mapping[str, float]  # nobs, lam, edf, rsquared, aic and bic
    no_aic: str  # why it is NaN, if it is
    rsquared_kind: str
    errors: str
    references: Sequence[tuple[str, str]]  # factors, each with its reference level
    event: str | None
    notes: Sequence[str]


@dataclass(frozen=True, eq=False)
class Residuals:
    columns: Columns  # those that `augment` adds
    names: pd.Index
    label: str  # of the standardised residual
    has_constant_variance: bool  # so that raw residuals are worth plotting
    downweighted: bool
    edf: float


class Outcomes(NamedTuple):
    """Each distinct fitted probability of a binary fit, rising, with its events and its trials."""

    probabilities: Array
    events: Array
    trials: Array


@dataclass(frozen=True, eq=False)
class EffectCurve:
    """The fit along one variable, over the data. A factor's levels stand at 0, 1, 2 and so on."""

    variable: str
    response: str
    x: Array
    y: Array
    grid: Array
    curve: Array
    band: Sequence[Array]  # lower and upper limits, or nothing
    levels: Sequence[Any] | None
    is_date: bool
    holds_others: bool


@dataclass(frozen=True, eq=False)
class PathTable:
    """The fits among which a penalty's strength was chosen."""

    table: Columns  # as in `Fit.path`
    chosen: float  # its lam or size
    criterion: str | None  # the column that chose it, unless that is cv_error
    has_spread: bool  # whether cv_se is known


class CoefficientPath(NamedTuple):
    candidates: PathTable
    names: Sequence[str]
    scaled: Array  # candidates x coefficients, each times its column's standard deviation
    chosen: Array  # the same for the fit itself


class Memberships(NamedTuple):
    candidates: PathTable
    names: Sequence[str]
    members: Array  # names x candidates
