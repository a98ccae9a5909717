"""The factors after a formula's bar, from their values to their indicators."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.data.levels import recode
from statreg.data.values import Factor, Value, as_factor
from statreg.design.levels import Indicators
from statreg.linalg import Array


def cells_of(values: Sequence[Value]) -> Factor:
    """Numbers are taken as labels. Several variables make a level of each combination that occurs."""
    first, *others = (replace(as_factor(value), logical=False, shown=None, reference=None) for value in values)
    if not others:
        return first
    factors, cells = [first, *others], first.codes.astype(np.int64)
    known = np.flatnonzero(np.min([factor.codes for factor in factors], axis=0) >= 0)
    cells = cells[known]
    for factor in others:
        cells = pd.factorize(cells * len(factor.levels) + factor.codes[known])[0]
    codes, examples = np.full(len(first), -1), np.empty(cells.max(initial=-1) + 1, int)
    codes[known], examples[cells] = cells, known
    levels = zip(*([factor.levels[code] for code in factor.codes[examples].tolist()] for factor in factors))
    return Factor(codes, list(levels), meant=True)


def indicators_of(
    factors: Sequence[Factor], levels: Sequence[list[Any]], labels: Sequence[str], kept: Array | None
) -> Indicators:
    """Of the rows that are `kept`, among the `levels` of the fit."""
    codes = (
        recode(factor, factor.codes if kept is None else factor.codes[kept], known, label)
        for factor, known, label in zip(factors, levels, labels)
    )
    return Indicators(tuple(np.asarray(each, np.intp) for each in codes), tuple(map(len, levels)))
