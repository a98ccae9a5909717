"""How a penalty's strength was set, and what it left in the model."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from statreg.formula.layout import Layout
from statreg.linalg import Array
from statreg.naming import find
from statreg.parameters import INTERCEPT
from statreg.tuning.rules import Tuning


class Candidates(Protocol):
    """The fits among which a penalty's strength was chosen."""

    @property
    def table(self) -> dict[str, Array]: ...

    def coefficients(self) -> tuple[Array, Array]:
        """Some columns of the design, and their coefficients with a column for each fit."""


@dataclass(frozen=True, eq=False)
class Selection:
    candidates: Candidates
    facts: tuple[tuple[str, str], ...]  # for a summary
    settled: Tuning  # what a resample is fitted with, so as not to tune again
    lam: float = math.nan
    bound: float = math.nan
    size: int | None = None
    gap: float = 0.0
    warnings: tuple[str, ...] = ()
    column_shift: int = 0  # of the candidates' column numbers, when a constant was put before the model's own

    def path_params(self, width: int) -> Array:
        """A row of coefficients for each candidate."""
        columns, coefs = self.candidates.coefficients()
        params = np.zeros((coefs.shape[1], width))
        params[:, columns - self.column_shift] = coefs.T
        return params


def kept_columns(layout: Layout, keep: tuple[str, ...]) -> Array:
    """A mask of the intercept and the terms, or single coefficients, that `keep` names."""
    kept = layout.term_of == INTERCEPT
    if keep:
        names = list(layout.parameters.groups)
        for index in find("keep=", keep, names):
            kept[layout.parameters.groups[names[index]]] = True
    return kept
