"""Scores of held-out predictions. Each fold repeats the whole fit, from learning the levels and knots to tuning."""

import numbers
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statreg.checks import check_count
from statreg.data.frames import Source
from statreg.data.groups import Group
from statreg.data.values import Value, as_factor, as_number
from statreg.design import Design
from statreg.design.block import times
from statreg.errors import StatregError, counted, listing, warn
from statreg.inference.estimands import findings_frame
from statreg.inference.regression import Regression
from statreg.inference.scores import Predicted, statistics
from statreg.linalg import Array
from statreg.model_frame import prepare_data
from statreg.model_frame.rows import WEIGHTS
from statreg.progress import progress_bar
from statreg.tuning.folds import assign_folds

UNSEEN = "Each has a level that the other folds lack. Give folds= a column of labels that cuts across the levels."
REFIT = "A refit keeps its terms in every fold, so these scores are too good; validate the penalised fit instead."
_Outcome = tuple[Array, Predicted] | StatregError  # of one fit in one fold


class Validated(NamedTuple):
    scores: list[dict[str, float]]  # for each fit
    heading: str
    problems: list[str]


def validate(fit: Regression, folds: object) -> pd.DataFrame:
    scores, heading, problems = cross_validate([fit], folds)
    for problem in problems:
        warn(problem)
    return findings_frame([], pd.DataFrame(scores), [heading, *problems])


def cross_validate(fits: list[Regression], folds: object, quiet: bool = False) -> Validated:
    """For fits to one table, on the same folds and the same held-out rows. If `quiet`, it shows no progress."""
    first = fits[0]
    first.data.design.whole("validate()")
    counts = times(np.ones(len(first.data.source)), _frequencies(first))
    common = reduce(np.intersect1d, map(_rows_used, fits))
    if not len(common):
        raise StatregError("The fits have no row in common to be scored on.")
    held_out, count = _folds(first, common, counts, folds)
    outcomes: list[list[_Outcome]] = [[] for _ in fits]
    sizes = []
    with progress_bar(False if quiet else first.spec.progress, "Validation", count) as tick:
        for held in held_out:
            for fit, own in zip(fits, outcomes):
                try:
                    own.append(_held_out_predictions(fit, counts - held, held))
                except StatregError as error:
                    own.append(error)
            sizes.append(held[common].sum())
            tick(1)
    pooled, problems = _pooled(outcomes, common, sizes)
    scores = []
    for fit, predicted in zip(fits, pooled):
        scored, notes = ({}, []) if predicted is None else statistics(predicted, fit.data.encoder.response.is_binary)
        scores.append(scored)
        problems += [note for note in notes if note not in problems]
    if any(fit.data.left_out is not None for fit in fits):
        problems.append(REFIT)
    if len(responses := dict.fromkeys(fit.data.encoder.response.label for fit in fits)) > 1:
        problems.append(f"The responses differ ({listing(responses)}), so the scores cannot be compared.")
    units = "clusters" if first.spec.is_clustered and _is_count(folds) else "rows"
    return Validated(scores, f"From {count} folds of the {units}, each predicted by a fit to the others.", problems)


def _pooled(
    outcomes: list[list[_Outcome]], common: Array, sizes: list[float]
) -> tuple[list[Predicted | None], list[str]]:
    """Each fit's predictions of the rows that all could predict, or None if it failed in every fold; and what was lost.

    `outcomes` go by fit and then by fold. `sizes` are the observations that each fold holds out of the `common` rows.
    """
    by_fit = [{fold: one for fold, one in enumerate(own) if not isinstance(one, StatregError)} for own in outcomes]
    errors = [str(one).partition("\n")[0] for own in outcomes for one in own if isinstance(one, StatregError)]
    working = [found for found in by_fit if found]
    folds = [fold for fold in range(len(sizes)) if working and all(fold in found for found in working)]
    rows = {fold: reduce(np.intersect1d, [found[fold][0] for found in working], common) for fold in folds}
    if not sum(map(len, rows.values())):
        raise StatregError(f"No held-out row could be predicted. {errors[0] if errors else UNSEEN}")

    def joined(found: dict[int, tuple[Array, Predicted]]) -> Predicted:
        pieces = (found[fold][1].take(np.isin(found[fold][0], rows[fold])) for fold in folds)
        return Predicted(*map(np.concatenate, zip(*pieces)))

    pooled, problems = [joined(found) if found else None for found in by_fit], []
    if len(working) < len(by_fit):
        problems.append(f"No scores for {counted(len(by_fit) - len(working), 'fit')}, failing in every fold.")
    if len(folds) < len(sizes):
        problems.append(f"Left out: {len(sizes) - len(folds)} of the {len(sizes)} folds, without which a fit fails.")
    if errors:
        problems[-1] += f" {errors[0]}"
    if lost := sum(sizes[fold] for fold in folds) - next(filter(None, pooled)).copies.sum():
        problems.append(f"Left out: {counted(lost, 'row')} with no prediction, as for a level that other folds lack.")
    return pooled, problems


def _rows_used(fit: Regression) -> Array:
    return np.arange(fit.data.length) if fit.data.kept is None else fit.data.kept


def _values(source: Source, option: str, given: Any) -> Value:
    if not isinstance(given, str):
        return source.read_option(option, given)
    source.require_option(option, [given])
    return source.frame()[given]


def _frequencies(fit: Regression) -> Array | None:
    given = fit.spec.rows.columns.get("freq")
    return None if given is None else np.nan_to_num(as_number(_values(fit.data.source, "freq", given)))


def _is_count(folds: object) -> bool:
    return folds is None or isinstance(folds, numbers.Real)


def _folds(fit: Regression, common: Array, counts: Array, folds: object) -> tuple[Iterator[Array], int]:
    """For each fold, the observations that it holds out of each row of the table; and the number of folds."""
    if not _is_count(folds):
        labels = as_factor(_values(fit.data.source, "folds", folds)).codes
        if (labels[common] < 0).any():
            raise StatregError(f"folds= is missing in {counted((labels[common] < 0).sum(), 'row')} that the fit uses.")
        if len(present := np.unique(labels[common])) < 2:
            raise StatregError("folds= must have at least two different labels.")
        return (counts * (labels == label) for label in present), len(present)
    used = _rows_used(fit)
    numbered = fit.data.design.block.replace(X=used[:, None]).take(np.isin(used, common))
    wanted = None if folds is None else check_count("folds", folds)
    stratify = fit.data.encoder.response.is_binary
    design, count = assign_folds(Design.of(numbered), wanted, fit.spec.seed, stratify, fit.spec.is_clustered)
    block = design.block
    rows, copies = np.asarray(block.X)[:, 0], block.observations
    return (np.bincount(rows, copies * (block.folds == fold), len(counts)) for fold in range(count)), count


def _held_out_predictions(fit: Regression, training: Array, held: Array) -> tuple[Array, Predicted]:
    """The rows that could be predicted, and their predictions."""
    source, columns = fit.data.source, dict(fit.spec.rows.columns)
    in_place = bool(fit.data.encoder.state.tied_to_rows)  # a term such as lag(x) needs the held-out rows where they are
    if in_place or "freq" in columns:
        columns["freq"] = training
    given = {
        f"{option}=": _values(source, option, value) for option, value in columns.items() if not isinstance(value, str)
    }
    columns = {option: value if isinstance(value, str) else f"{option}=" for option, value in columns.items()}
    frame, (formula, context) = source.frame().assign(given), fit.data.inheritance(None, source)
    others = Group(source, frame, np.arange(len(held)) if in_place else np.flatnonzero(training), tuple(given))
    data = prepare_data(formula, others, replace(fit.spec.rows, columns=columns, counts_units=False), context)
    refitted = Regression.of(data, replace(fit.spec, progress=False))
    weights = {option: name for option, name in columns.items() if option in WEIGHTS} | {"freq": "freq="}
    block, kept = data.encoder.observations(frame.assign({"freq=": held}), weights, held_out=True)
    predicted = Predicted.of(refitted, block)
    known = ~np.isnan(predicted.mean)
    return (np.arange(len(held)) if kept is None else kept)[known], predicted.take(known)
