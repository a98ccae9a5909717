"""How a penalty's strength was set, and what it left in the model."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from statreg.formula.layout import Layout
from statreg.linalg import Array
from statreg.parameters import INTERCEPT
from statreg.tuning.rules import Tuning
from statreg.tuning.table import COLUMNS
from statreg.tuning.validation import Trace


class Candidates(Protocol):
    """The fits among which a penalty's strength was chosen."""

    @property
    def table(self) -> dict[str, Array]: ...

    @property
    def trace(self) -> Trace: ...


@dataclass(frozen=True, eq=False)
class Selection:
    candidates: Candidates | None  # None where every strength gives the same fit
    facts: tuple[tuple[str, str], ...]  # for a summary
    settled: Tuning | None  # what a resample is fitted with, so as not to tune again; None if nothing was chosen
    lam: float = math.nan
    bound: float = math.nan
    size: int | None = None
    gap: float = 0.0
    warnings: tuple[str, ...] = ()
    column_shift: int = 0  # of the candidates' column numbers, when a constant was put before the model's own

    @property
    def table(self) -> dict[str, Array]:
        return dict.fromkeys(("lam", *COLUMNS), np.zeros(0)) if self.candidates is None else self.candidates.table

    def path_params(self, width: int) -> Array:
        """A row of coefficients for each candidate."""
        if self.candidates is None:
            return np.zeros((0, width))
        columns, coefs, _ = self.candidates.trace
        params = np.zeros((coefs.shape[1], width))
        params[:, columns - self.column_shift] = coefs.T
        return params


def kept_columns(layout: Layout, keep: tuple[str, ...]) -> Array:
    """A mask of the intercept and the terms, or single coefficients, that `keep` names."""
    kept = layout.term_of == INTERCEPT
    if keep:
        kept[np.concatenate(layout.parameters.find("keep=", keep))] = True
    return layout.whole_columns(kept)
