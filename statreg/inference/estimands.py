"""The delta method: from functions of the coefficients, and their gradients, to errors, tests and intervals.

`estimate`, `means`, `contrasts` and `margins` differ only in the functions that they ask about.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.errors import listing, warn
from statreg.inference.notes import errors_label
from statreg.inference.regression import Regression
from statreg.inference.statistics import NO_TESTS
from statreg.inference.wald import DF, Columns, wald_columns
from statreg.linalg import Array
from statreg.tolerances import TINY

UNDETERMINED = "it rests on an aliased or separated coefficient, as for a combination of levels that no row has"


class Estimands(NamedTuple):
    names: Sequence[str]  # for messages
    estimates: Array
    gradients: Array  # a row for each, in the coefficients
    obstacles: Sequence[str] | None = None  # for each, why the delta method does not apply, if it does not
    of_effects: Array | None = None  # their gradients in any absorbed effects, or one that they share


@dataclass(frozen=True, eq=False)
class Estimated:
    estimates: Array
    errors: Array
    df: DF | None  # None after a penalty, which leaves no valid tests
    remarks: list[str]

    def columns(self, alpha: float) -> Columns:
        return wald_columns(self.estimates, self.errors, self.df, alpha)


def delta_method(fit: Regression, estimands: Estimands, noun: str) -> Estimated:
    """What the data does not determine is NaN, with a warning that calls it a `noun`."""
    names, estimates, gradients, obstacles, of_effects = estimands
    finite = np.isfinite(gradients).all(axis=1) & np.isfinite(estimates)
    gradients = np.where(finite[:, None], gradients, 0)
    sizes = np.abs(gradients).max(axis=1, initial=TINY)  # divided out, as the square of an exponential may overflow
    if of_effects is not None:
        sizes, of_effects = np.ones(len(names)), np.nan_to_num(of_effects, posinf=0, neginf=0)
    gradients = gradients / sizes[:, None]
    undetermined = fit.predictor.non_estimable(gradients, of_effects) | ~finite
    variances, df = fit.model.variances(gradients, of_effects)
    with np.errstate(over="ignore"):
        estimates, errors = np.where(undetermined, np.nan, estimates), np.sqrt(variances) * sizes
    unexplained = np.isnan(errors) & gradients[:, fit.coefficients.basis.kept].any(axis=1)
    obstructed = np.zeros(len(names), bool) if obstacles is None else np.array(list(map(bool, obstacles)), bool)
    gaps: dict[tuple[str, str], list[str]] = {}
    for index in np.flatnonzero(undetermined | unexplained | obstructed).tolist():
        reason = obstacles[index] if obstacles is not None else ""
        if undetermined[index] and not (reason and np.isnan(estimands.estimates[index])):
            reason = UNDETERMINED
        reason = reason or fit.covariance.undefined or "a single row or cluster determines it"
        gaps.setdefault((noun if undetermined[index] else "standard error", reason), []).append(names[index])
        errors[index] = np.nan
    remarks = [f"No {what} for {listing(dict.fromkeys(which))}: {why}." for (what, why), which in gaps.items()]
    for remark in remarks:
        warn(remark)
    if np.isnan(errors).sum() > sum(map(len, gaps.values())):
        remarks.append("An effect whose coefficients are all zero has no standard error.")
    if fit.spec.penalty:
        remarks.append(NO_TESTS)
    elif fit.estimator.is_robust and not fit.covariance.undefined:
        remarks.append(f"Standard errors: {errors_label(fit)}.")
    if of_effects is not None and of_effects.any() and fit.model.effects and not fit.model.effects.is_exact:
        remarks.append("The absorbed effects' own part in the errors takes the rows as independent.")
    return Estimated(estimates, errors, None if fit.spec.penalty else df, [*remarks, *fit.covariance.warnings])


def findings_frame(keys: Sequence[tuple[str, Any]], columns: Mapping[str, Any], notes: Sequence[str]) -> pd.DataFrame:
    """`keys` are the leading columns, named after the user's variables, which give way to those of `columns`."""
    leading = {f"by_{name}" if name in columns else name: values for name, values in keys}
    frame = pd.DataFrame(leading | dict(columns))
    frame.attrs["note"] = " ".join(filter(None, notes))
    return frame
