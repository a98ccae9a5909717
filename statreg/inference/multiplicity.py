"""p-values and intervals that allow for several comparisons."""

from collections.abc import Callable, Sequence

import numpy as np

from statreg.inference.estimands import Estimated
from statreg.inference.largest_t import LargestT
from statreg.inference.wald import Columns, critical_value
from statreg.linalg import Array

GENERAL_ADJUSTMENTS = ("holm", "bonferroni", "fdr")
LARGEST_T = 1e100  # stands in for an infinite statistic, as of an exact fit
_NOTES = {
    "tukey": "p-values and intervals are adjusted by Tukey's method",
    "dunnett": "p-values and intervals are adjusted by Dunnett's method",
    "bonferroni": "p-values and intervals are adjusted by Bonferroni's method",
    "holm": "p-values, but not intervals, are adjusted by Holm's method",
    "fdr": "p-values, but not intervals, are adjusted for the false discovery rate, by Benjamini and Hochberg's method",
}


def adjusted(
    found: Estimated,
    alpha: float,
    adjust: str | None,
    families: Sequence[Array] | None = None,
    largest_of: Callable[[Array], LargestT] | None = None,
) -> tuple[Columns, str]:
    """The tidy columns, and a sentence on how they were adjusted, within each of the `families` of rows.

    Rows without a test do not count. For Tukey's and Dunnett's methods, `largest_of` gives the others' distribution.
    """
    columns = found.columns(alpha)
    if adjust is None or found.df is None:
        return columns, ""
    df, p_values = np.broadcast_to(found.df, len(found.errors)), columns["p_value"]
    families = [np.arange(len(df))] if families is None else families
    tested = [rows for family in families if len(rows := family[~np.isnan(p_values[family])]) > 1]
    for rows in tested:
        if adjust in ("holm", "fdr"):
            p_values[rows] = _stepwise(p_values[rows], adjust)
            continue
        if adjust == "bonferroni" or largest_of is None:
            p_values[rows] = np.minimum(p_values[rows] * len(rows), 1)
            critical = critical_value(alpha / len(rows), df[rows])
        else:
            largest = largest_of(rows)
            p_values[rows] = largest.tail(np.minimum(np.abs(columns["statistic"][rows]), LARGEST_T), df[rows])
            critical = largest.critical_values(alpha, df[rows])
        margins = critical * found.errors[rows]
        columns["conf_low"][rows], columns["conf_high"][rows] = found.estimates[rows] + [-margins, margins]
    return columns, f"The {_NOTES[adjust]}{', within each group' * (len(families) > 1)}." if tested else ""


def _stepwise(p_values: Array, adjust: str) -> Array:
    order, count = np.argsort(p_values), len(p_values)
    if adjust == "holm":
        ordered = np.maximum.accumulate(p_values[order] * np.arange(count, 0, -1))
    else:
        ordered = np.minimum.accumulate((p_values[order] * count / np.arange(1, count + 1))[::-1])[::-1]
    return np.minimum(ordered, 1)[np.argsort(order)]
