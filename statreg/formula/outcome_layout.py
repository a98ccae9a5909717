"""The coefficients of a categorical response's equations, named and grouped as a `Layout`'s are."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.design.equations import Equations
from statreg.formula.layout import Layout
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.parameters import ParameterIndex


@dataclass(frozen=True, eq=False, kw_only=True)
class OutcomeLayout(Layout):
    """What concerns coefficients is over all the equations. What concerns pieces and variables is as in `columns`."""

    columns: Layout
    outcomes: tuple[Any, ...]
    equations: Equations

    @staticmethod
    def of(columns: Layout, outcomes: tuple[Any, ...], equations: Equations) -> "OutcomeLayout":
        shared = columns.plan, columns.kinds, columns.variable_names, columns.pieces, columns.chosen
        return OutcomeLayout(*shared, columns=columns, outcomes=outcomes, equations=equations)

    @lazy
    def equation_names(self) -> list[Any]:
        """The cuts, or each outcome but the reference."""
        if self.equations.shares_slopes:
            return [f"{lower}|{upper}" for lower, upper in itertools.pairwise(self.outcomes)]
        return list(self.outcomes[1:])

    @lazy
    def names(self) -> tuple[str, ...]:
        if self.equations.shares_slopes:
            return (*self.columns.names[1:], *self.equation_names)
        return tuple(f"{outcome}:{name}" for outcome, name in self.index)

    @lazy
    def index(self) -> pd.Index:
        if self.equations.shares_slopes:
            return pd.Index(self.names)
        codes = np.divmod(np.arange(self.equations.size), max(self.equations.width, 1))
        return pd.MultiIndex([self.equation_names, self.columns.names], codes, names=["outcome", "term"])

    @lazy
    def term_of(self) -> Array:
        return self.columns.term_of[self.equations.column_of]

    @lazy
    def parameters(self) -> ParameterIndex:
        of_columns, column_of = self.columns.parameters, self.equations.column_of
        parts = tuple(of_columns.parts[j] for j in column_of)
        across = {} if self.equations.shares_slopes else self._across_equations
        return replace(of_columns, names=self.names, term_of=self.term_of, parts=parts, across=across)

    @property
    def _across_equations(self) -> dict[str, Array]:
        return {name: np.flatnonzero(self.equations.column_of == j) for j, name in enumerate(self.columns.names)}

    def whole_columns(self, marked: Array) -> Array:
        return np.isin(self.equations.column_of, self.equations.column_of[marked])
