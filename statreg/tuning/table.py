"""The table of a path: a row for each candidate."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from statreg.design import Design
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.solvers.absorbed.within import fitted_by
from statreg.tuning.criteria import Criteria
from statreg.tuning.rules import Rule
from statreg.tuning.validation import Errors

COLUMNS = ("edf", "deviance", "aic", "bic", "cv_error", "cv_se")


class Goodness(NamedTuple):
    deviance: Array
    llf: Array


def goodness(design: Design, fits: Iterable[tuple[Array, Loss]]) -> Goodness:
    """Of each set of coefficients, by the loss that goes with it."""
    rows = []
    for coef, loss in fits:
        fitted = fitted_by(design, coef, loss)
        deviance = loss.deviance(fitted)
        rows.append((deviance, loss.log_likelihood(fitted, deviance)))
    return Goodness(*np.array(rows).T)


def path_table(
    steps: dict[str, Array], criteria: Criteria, edf: Array, selected: Array, fit: Goodness, errors: Errors | None
) -> dict[str, Array]:
    """`steps` is the column that names the candidates. `selected` counts each one's penalised columns."""
    aic, bic = (-2 * fit.llf + criteria.charge(rule, edf, selected) for rule in (Rule.AIC, Rule.BIC))
    unknown = np.full(len(edf), np.nan)
    return steps | dict(zip(COLUMNS, (edf, fit.deviance, aic, bic, *(errors or Errors(unknown, unknown)))))
