"""Several fits from one call: for each group, formula, method and quantile."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from statreg.data.frames import Source
from statreg.data.groups import Group, Grouped
from statreg.data.values import Value, as_series, take
from statreg.errors import StatregError, listing, warn
from statreg.estimation.large_factor import large_factor
from statreg.fitting import prepared, solved
from statreg.formula.from_formulaic import as_text
from statreg.inference.cross_validation import Validated, cross_validate
from statreg.inference.regression import Regression
from statreg.model_frame import TrainingData
from statreg.model_frame.rows import CLUSTERS
from statreg.model_frame.training import Context
from statreg.parallel import serial_blas
from statreg.progress import progress_bar
from statreg.solvers.solution import Solution
from statreg.spec import Spec, resolve
from statreg.spec.keywords import applicable, look_up

Key = tuple[Any, ...]
_LISTS = (list, tuple, range, Iterator, np.ndarray, pd.Series, pd.Index)
MOST_WARNINGS = 3
TAU_DECIMALS = 12  # in a key, so that 0.3 finds the 0.30000000000000004 of np.arange


@dataclass(frozen=True, eq=False)
class Batch:
    names: tuple[str, ...]  # of the parts of each key: any groupings first, and then what else varies
    groupings: int
    fits: dict[Key, Regression]
    errors: dict[Key, str]

    @property
    def is_by_tau(self) -> bool:
        return self.names == ("tau",) and not self.groupings

    def cross_validate(self, folds: object) -> tuple[list[dict[str, float]], list[str]]:
        """A row of scores for each fit, which is empty if its group fails; and notes."""
        groups = [
            (group, [fit for _, fit in pairs])
            for group, pairs in itertools.groupby(self.fits.items(), lambda pair: pair[0][: self.groupings])
        ]
        scores: list[dict[str, float]] = []
        said: dict[str, list[str]] = {}
        errors = []
        progress = groups[0][1][0].spec.progress if self.groupings else False
        with progress_bar(progress, "Groups", len(groups), "group") as tick:
            for group, fits in groups:
                try:
                    found = cross_validate(fits, folds, quiet=self.groupings > 0)
                except StatregError as error:
                    errors.append(error)
                    found = Validated([{}] * len(fits), "", [str(error)])
                scores += found.scores
                for problem in found.problems:
                    said.setdefault(problem, []).append(self.heading(group))
                tick(1)
        if len(errors) == len(groups):
            raise errors[0]
        heading = "From folds within each group." if self.groupings else found.heading
        if len({len(row) for row in scores if row}) > 1:
            heading += " Each kind of response has scores of its own."
        return scores, [heading, *_say(said)]

    def heading(self, key: Key) -> str:
        varying = zip(self.names[self.groupings :], key[self.groupings :])
        rest = [f"tau {part:g}" if name == "tau" else part for name, part in varying if part is not None]
        return ", ".join(map(str, [*key[: self.groupings], *rest]))


class _Model(NamedTuple):
    key: Key
    formula: str
    spec: Spec


def _is_list(value: object) -> bool:
    return isinstance(value, _LISTS) and getattr(value, "ndim", 1) > 0


def asks_for_several(formula: object, data: object, keywords: Mapping[str, Any]) -> bool:
    return isinstance(data, DataFrameGroupBy) or any(map(_is_list, (formula, keywords["method"], keywords["tau"])))


def run_batch(formula: Any, data: object, keywords: Mapping[str, Any], context: Context) -> Batch:
    """A fit that fails costs only itself, unless all do."""
    varying, models = _models(formula, keywords)
    names: list[str] = []
    tables: list[tuple[Key, Source, list[_Model]]]
    if isinstance(data, DataFrameGroupBy):
        grouped = Grouped(data)
        names, context = grouped.names, replace(context, reserved=grouped.reserved)
        columns = {option: value for model in models for option, value in model.spec.rows.columns.items()}
        by_row = {
            name: grouped.read_option(name, value) for name, value in columns.items() if not isinstance(value, str)
        }
        tables = [(key, group, _for_group(models, by_row, group)) for key, group in grouped]
    else:
        tables = [((), Source(data), models)]
    batch = Batch((*names, *varying), len(names), {}, {})
    said: dict[str, list[str]] = {}
    first_error = None
    with progress_bar(models[0].spec.progress, "Fitting", len(tables) * len(models)) as tick:
        for group, source, its_models in tables:
            for model, outcome in zip(its_models, _fit_each(source, its_models, context)):
                key = (*group, *model.key)
                if isinstance(outcome, StatregError):
                    batch.errors[key], first_error = str(outcome), first_error or outcome
                else:
                    batch.fits[key] = outcome[0]
                    for message in outcome[1]:
                        said.setdefault(message, []).append(batch.heading(key))
                tick(1)
    if not batch.fits:
        raise first_error or StatregError("No row of the data is in any group.")
    _say(said)
    _warn_of_errors(batch)
    return batch


def _models(formula: Any, keywords: Mapping[str, Any]) -> tuple[list[str], list[_Model]]:
    """What varies, and each combination. With several methods, an option goes to those that take it."""
    keywords = {name: list(value) if isinstance(value, Iterator) else value for name, value in keywords.items()}
    given = {"formula": formula, "method": keywords["method"], "tau": keywords["tau"]}
    varying = [name for name, value in given.items() if _is_list(value)]
    values = {name: list(value) if name in varying else [value] for name, value in given.items()}
    values["formula"] = list(map(as_text, values["formula"]))
    values["method"] = [str(method) if isinstance(method, str) else method for method in values["method"]]
    for name in varying:
        distinct = {repr(value) for value in values[name] if value is not None}
        if not 0 < len(distinct) == len(values[name]):
            raise StatregError(f"The list for {name}= must have at least one value, none twice, and no None.")
    takes = []
    for method, kind in (look_up(method, keywords["penalty"]) for method in values["method"]):
        fixes_tau = "tau" in method.uninherited and len(values["method"]) > 1
        takes.append(set(applicable(method, kind)) - ({"tau"} if fixes_tau else set()))
    models: dict[Key, _Model] = {}
    for text, (method, own), tau in itertools.product(values["formula"], zip(values["method"], takes), values["tau"]):
        of_others = set().union(*takes) - own
        options = {**keywords, "method": method, "tau": tau} | dict.fromkeys(of_others)
        spec = resolve(options)
        own_tau = None if options["tau"] is None else round(float(tau), TAU_DECIMALS)
        parts = {"formula": text, "method": method, "tau": own_tau}
        key = tuple(parts[name] for name in varying)
        models[key] = _Model(key, text, spec)
    return varying, list(models.values())


def _for_group(models: list[_Model], by_row: dict[str, Value], group: Group) -> list[_Model]:
    """With the group's part of the options that were given as values `by_row` of the whole table."""
    if not by_row:
        return models
    columns = {**models[0].spec.rows.columns}
    columns |= {option: as_series(take(values, group.rows)).to_numpy() for option, values in by_row.items()}
    ways = [columns.pop(way) for way in CLUSTERS if way in columns]
    columns["cluster"] = ways
    changed = ({name: columns.get(name, value) for name, value in model.spec.given.items()} for model in models)
    return [model._replace(spec=resolve(given)) for model, given in zip(models, changed)]


def _fit_each(
    source: Source, models: list[_Model], context: Context
) -> Iterator[tuple[Regression, list[str]] | StatregError]:
    """Each fit with its warnings, or its error. Models that read the rows alike share one design."""
    designs: dict[tuple[Any, ...], TrainingData] = {}
    jobs: list[tuple[TrainingData, Spec] | StatregError] = []
    for _, formula, spec in models:
        try:
            jobs.append(prepared(formula, source, spec, context, designs))
        except StatregError as error:
            jobs.append(error)
    solutions = _solved_together([job for job in jobs if isinstance(job, tuple)])
    for job in jobs:
        try:
            yield job if isinstance(job, StatregError) else solved(*job, solutions.get(job[1]))
        except StatregError as error:
            yield error


def _solved_together(jobs: list[tuple[TrainingData, Spec]]) -> dict[Spec, Solution]:
    """For the fits of one method to one design that can share their work. If that fails, each is tried alone."""
    alike: dict[tuple[TrainingData, str], list[Spec]] = {}
    for data, spec in jobs:
        if spec.penalty is None and not data.design.levels and not large_factor(data, spec):
            alike.setdefault((data, spec.method.name), []).append(spec)
    solutions: dict[Spec, Solution] = {}
    for (data, _), specs in alike.items():
        if len(specs) > 1:
            with suppress(StatregError), serial_blas():
                found = specs[0].method.solve_together([spec.method for spec in specs], data.design)
                solutions.update(zip(specs, found or ()))
    return solutions


def _say(said: dict[str, list[str]]) -> list[str]:
    """Warn of the first few messages, each with the headings that it is about, and count the rest."""
    messages = [f"{listing(about)}: {message}" if any(about) else message for message, about in said.items()]
    if len(messages) > MOST_WARNINGS + 1:
        rest = dict.fromkeys(heading for about in list(said.values())[MOST_WARNINGS:] for heading in about)
        messages[MOST_WARNINGS:] = [
            f"{len(messages) - MOST_WARNINGS:,} more warnings concern {listing(rest)}; see the notes of each."
        ]
    for message in messages:
        warn(message)
    return messages


def _warn_of_errors(batch: Batch) -> None:
    if batch.errors:
        key, reason = next(iter(batch.errors.items()))
        warn(
            f"{len(batch.errors):,} of {len(batch.errors) + len(batch.fits):,} fits failed; `errors` has the reasons. "
            f"{batch.heading(key)}: {reason}"
        )
