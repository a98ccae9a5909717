"""What reporting is told about a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from statreg.linalg import Array
from statreg.parameters import ParameterIndex

Columns = Mapping[str, Array]  # a frame, without the cost of building one in pandas


class Naming(NamedTuple):
    """All that a user can give a label to."""

    parameters: ParameterIndex
    response: str
    data_columns: Sequence[str]  # used or not


@dataclass(frozen=True, eq=False)
class CoefficientTable:
    parameters: ParameterIndex
    columns: Columns  # those of the tidy frame, exponentiated if that was asked for
    params: Array  # never exponentiated
    penalised: bool  # and so without tests or intervals
    uses_t: bool  # rather than the normal
    ratio: str | None  # what an exponentiated coefficient is
    exponentiated: bool
    absorbed: Sequence[str]  # the factors

    @property
    def heading(self) -> str:
        return (self.ratio or "exp(Estimate)") if self.exponentiated else "Estimate"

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
    estimates: Mapping[str, CoefficientTable]  # under a heading each, if they are several
    data_facts: Sequence[tuple[str, str]]  # what was fitted to what
    inference_facts: Sequence[tuple[str, str]]
    measures: Sequence[Measure]
    notes: Sequence[str]
    unfinished_profiles: Mapping[str, str]  # why, for each coefficient that has one


@dataclass(frozen=True, eq=False)
class Compared:
    """One column of a comparison."""

    estimates: CoefficientTable
    response: str
    method: str
    statistics: Mapping[str, float]
    no_aic: str  # why it is NaN, if it is
    rsquared_kind: str
    errors: str
    event: object  # the level of the response that is modelled, if it has two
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
    area: float  # under the ROC curve


class Curve(NamedTuple):
    label: str
    grid: Array
    values: Array
    band: Sequence[Array]  # lower and upper limits, or nothing


class Cloud(NamedTuple):
    x: Array
    y: Array
    curves: Array | None  # the one that each point belongs to, unless all share them


@dataclass(frozen=True, eq=False)
class Effect:
    """The fit along one variable, over the data. A factor's levels stand at 0, 1, 2 and so on."""

    variable: str
    response: str
    levels: Sequence[str]
    scale: str  # "linear", "log", "symlog" or "date"
    curves: Sequence[Curve]
    legend: str  # what tells the curves apart
    is_ordered: bool  # whether that is a number
    cloud: Cloud
    note: str


class ByLevel(NamedTuple):
    estimates: Array
    low: Array
    high: Array
    is_reference: Array


@dataclass(frozen=True, eq=False)
class LevelEffects:
    """A term's coefficients along the levels of its factor."""

    term: str
    factor: str
    levels: Sequence[str]
    places: Array  # rising
    fits: Mapping[str, ByLevel]
    heading: str
    exponentiated: bool
    note: str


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
