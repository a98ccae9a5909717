"""Adjusted means, and the differences between them."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statreg.design.matrix import EquationMatrix
from statreg.errors import StatregError, check_choice, listing, suggestion
from statreg.inference.coefficients import check_exponentiates
from statreg.inference.estimands import Estimands, delta_method, findings_frame
from statreg.inference.largest_t import LargestT, against_one, all_pairs
from statreg.inference.multiplicity import GENERAL_ADJUSTMENTS, adjusted
from statreg.inference.outcomes import Outcomes
from statreg.inference.reference_grid import ReferenceGrid
from statreg.inference.regression import Regression
from statreg.inference.wald import Columns, exponentiated
from statreg.limits import check_memory
from statreg.linalg import Array
from statreg.losses.links import Logit
from statreg.model import Predictor

Names = str | Iterable[str]
At = Mapping[str, Any] | None


def means(
    fit: Regression, variable: Names, by: Names | None, at: At, weights: str, scale: str, alpha: float
) -> pd.DataFrame:
    check_choice("scale", scale, ["response", "link"])
    grid, link = ReferenceGrid.of(fit, variable, by, at, weights), fit.predictor.link
    keys = grid.keys
    names = [_spelt(cell) for cell in zip(*(values for _, values in keys))] or ["the mean"]
    if outcomes := Outcomes.of(fit.predictor):
        return _of_outcomes(fit, outcomes, grid, names, scale == "link", alpha)
    estimates = grid.X @ fit.coefficients.finite + (np.nan if grid.effect.obstacle else grid.offset)
    estimands = Estimands(names, estimates, grid.X, [grid.effect.obstacle] * len(names), grid.effect.gradient)
    found = delta_method(fit, estimands, "mean")
    columns, heading = found.columns(alpha), "Adjusted means."
    fit.predictor.warn_of_impossible(found.estimates)
    if link.name != "identity" and scale == "link":
        heading = f"Adjusted means on the {link.name} scale."
    elif link.name != "identity":
        heading = f"Adjusted means, averaged and tested on the {link.name} scale, and transformed back."
    if scale == "response":
        columns = _transformed_back(columns, fit.predictor)
    return findings_frame(keys, columns, [heading, grid.note, *found.remarks])


def _transformed_back(columns: Columns, predictor: Predictor) -> Columns:
    """The test stays on the link's scale."""
    link, eta = predictor.link, columns["estimate"]
    with np.errstate(all="ignore"):
        low, high = predictor.limits(eta, columns["conf_low"], columns["conf_high"])
        errors = columns["std_error"] * np.abs(link.gradient(eta))
        return columns | {"estimate": link.inverse(eta), "std_error": errors, "conf_low": low, "conf_high": high}


def _of_outcomes(
    fit: Regression, outcomes: Outcomes, grid: ReferenceGrid, names: list[str], on_link: bool, alpha: float
) -> pd.DataFrame:
    """A row for each outcome, or each equation, within each row of the grid."""
    X, labels = EquationMatrix(grid.X, outcomes.layout.equations), outcomes.names(on_link)
    pieces = outcomes.linearised(X, fit.coefficients.eta(X, grid.offset), on_link)
    estimates, gradients = (np.concatenate(np.stack(part, axis=1)) for part in zip(*pieces))
    spelt = [f"{name} ({label})" for name in names for label in labels]
    found = delta_method(fit, Estimands(spelt, estimates, gradients), "mean")
    columns, heading = found.columns(alpha), f"Adjusted means on the {outcomes.link.name} scale."
    if not on_link:
        columns = _transformed_back(columns, replace(fit.predictor, link=Logit()))
        heading = f"Adjusted probabilities, from averages on the {outcomes.link.name} scale. Tests are of even odds."
    keys = [(name, [value for value in values for _ in labels]) for name, values in grid.keys]
    return findings_frame(keys, {"outcome": labels * len(names), **columns}, [heading, grid.note, *found.remarks])


def contrasts(
    fit: Regression,
    variable: Names,
    by: Names | None,
    against: object,
    adjust: str | None,
    exponentiate: bool,
    at: At,
    weights: str,
    alpha: float,
) -> pd.DataFrame:
    adjust = _adjustment(adjust, against)
    if exponentiate:
        check_exponentiates(fit)
    grid = ReferenceGrid.of(fit, variable, by, at, weights)
    cells = list(itertools.product(*grid.chosen.values()))
    earlier, later = _pairs(cells, against, listing(grid.chosen))
    starts = np.arange(0, len(grid.X), grid.group_size)[:, None]
    check_memory(
        len(starts) * len(later), max(grid.X.shape[1], 200), "The contrasts", "Compare fewer, or use against=."
    )
    first, second = (starts + earlier).ravel(), (starts + later).ravel()
    sign, spelt = " / " if exponentiate else " - ", [_spelt(cell, bracketed=True) for cell in cells]
    labels = [spelt[b] + sign + spelt[a] for a, b in zip(earlier.tolist(), later.tolist())] * len(starts)
    gradients, by_outcome, outcomes = grid.X[second] - grid.X[first], {}, Outcomes.of(fit.predictor)
    if outcomes:  # each equation with slopes of its own makes a family of contrasts
        in_each = outcomes.layout.equations.in_each(gradients)
        if not outcomes.layout.equations.shares_slopes:
            by_outcome = {"outcome": [name for name in outcomes.layout.equation_names for _ in labels]}
        gradients, labels = np.vstack(in_each), labels * len(in_each)
        first, second = np.tile(first, len(in_each)), np.tile(second, len(in_each))
    estimates = gradients @ fit.coefficients.finite + grid.offset[second] - grid.offset[first]
    found = delta_method(fit, Estimands(labels, estimates, gradients), "contrast")

    def largest_of(rows: Array) -> LargestT:
        if adjust == "tukey":
            return all_pairs(len(np.union1d(first[rows], second[rows])))
        working = (
            fit.coefficients.basis.apply(gradients[rows])
            / np.where(found.errors[rows] > 0, found.errors[rows], np.inf)[:, None]
        )
        return against_one(working @ fit.covariance.matrix @ working.T)

    columns, adjustment = adjusted(
        found, alpha, adjust, list(np.arange(len(labels)).reshape(-1, len(later))), largest_of
    )
    link, ratio = fit.predictor.link.name, fit.method.labels.ratio or "Ratio"
    heading = "Differences of adjusted means" + ("." if link == "identity" else f", on the {link} scale.")
    if exponentiate:
        columns = exponentiated(columns)
        heading = f"{ratio}s, from adjusted means. The errors and tests are not exponentiated."
    keys = [(name, [values[row] for row in first.tolist()]) for name, values in grid.keys[: len(grid.by)]]
    frame = findings_frame(
        keys, {**by_outcome, "contrast": labels, **columns}, [heading, grid.note, adjustment, *found.remarks]
    )
    frame.attrs |= {"variables": list(grid.chosen), "estimate": ratio if exponentiate else "Difference"}
    return frame


def _spelt(cell: tuple[Any, ...], bracketed: bool = False) -> str:
    text = ", ".join(f"{value:.6g}" if isinstance(value, float) else str(value) for value in cell)
    return f"({text})" if bracketed and (len(cell) > 1 or "-" in text or "/" in text) else text


def _adjustment(adjust: str | None, against: object) -> str | None:
    if adjust is not None:
        check_choice("adjust", adjust, ["tukey", "dunnett", *GENERAL_ADJUSTMENTS])
    if adjust == "dunnett" and against is None:
        raise StatregError('adjust="dunnett" compares each level with a control. Name that with against=.')
    return "dunnett" if adjust == "tukey" and against is not None else adjust


def _pairs(cells: list[tuple[Any, ...]], against: object, variables: str) -> tuple[Array, Array]:
    """The places of the two cells in each contrast."""
    if len(cells) < 2:
        raise StatregError(f"There is only one value of {variables} to compare. Give several with at=.")
    if against is None:
        check_memory(len(cells), len(cells), "The pairs", "Compare fewer, or use against=.")
        earlier, later = np.triu_indices(len(cells), 1)
        return earlier, later
    wanted = tuple(against) if isinstance(against, tuple | list) else (against,)
    places = [place for place, cell in enumerate(cells) if cell == wanted or _spelt(cell) == _spelt(wanted)]
    if not places:
        known = list(map(_spelt, cells))
        raise StatregError(
            f"against={against!r} is not a level of {variables}.{suggestion(_spelt(wanted), known)} "
            f"The levels are {listing(map(repr, known), 12)}."
        )
    return np.full(len(cells) - 1, places[0]), np.delete(np.arange(len(cells)), places[0])
