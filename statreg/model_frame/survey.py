"""One pass over the rows, to learn their number, their levels and what is missing."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from statreg.data.levels import Tally
from statreg.data.text import check_spellings
from statreg.data.values import Columns, Factor, as_factor
from statreg.design.block import times
from statreg.design.design import Totals, row_totals
from statreg.design.parts import add
from statreg.errors import StatregError, listing
from statreg.model_frame.rows import GROUPINGS, Rows, numeric_option, time_kind
from statreg.model_frame.sampling import count_units, merge_units


@dataclass
class Survey:
    length: int
    totals: Totals
    longest: int
    dropped: dict[str, int]
    invalid: dict[str, int]
    tallies: dict[Any, Tally] = field(default_factory=dict)  # by variable, "response", "folds" or ("absorbed", place)
    bases: dict[int, tuple[str, ...]] = field(default_factory=dict)
    dated: dict[str, str] = field(default_factory=dict)
    observations: float = 0  # the rows, counted by their frequencies but not by any sampling weights as in `totals`
    units: pd.Series | None = None  # as `count_units` gives

    @property
    def sampling_unit(self) -> float:
        return self.totals.nobs / self.observations

    @property
    def normalised_totals(self) -> Totals:
        """With sampling weights of mean one."""
        (rows, _, weight, log_weight), unit = self.totals, self.sampling_unit
        return Totals(rows, self.observations, weight / unit, log_weight / unit)


def survey_rows(rows: Rows, sample_columns: dict[str, str] | None) -> Survey:
    """With `sample_columns`, the column for each row-wise option, it also counts the units that were sampled."""
    weights, freq = numeric_option(rows, "weights"), numeric_option(rows, "freq")
    if isinstance(rows.response, Columns) and len(rows.response.names) > 1:
        weights = times(rows.used(rows.response.matrix).sum(axis=1), weights)
    sampling = numeric_option(rows, "sampling_weights")
    totals = Totals(*row_totals(rows.count, weights, freq if sampling is None else times(sampling, freq)))
    survey = Survey(rows.frame.length, totals, rows.count, rows.dropped, rows.invalid)
    survey.observations = rows.count if freq is None else float(freq.sum())
    survey.dated = {name: kind for name, value in rows.frame.known.items() if (kind := time_kind(value))}
    for option, labels in rows.options.items():
        if option.partition(":")[0] in GROUPINGS and isinstance(labels, Factor) and not labels.meant:
            check_spellings(labels.name, labels.levels)
    if sample_columns is not None:
        survey.units = count_units(rows, sample_columns)
    if not rows.count:
        return survey
    values: dict[Any, Any] = rows.variables | {"response": rows.response}
    for place, factor in enumerate(rows.absorbed):
        if not factor.meant and factor.levels and isinstance(factor.levels[0], str):
            check_spellings(factor.name, factor.levels)
        values["absorbed", place] = factor
    if "folds" in rows.options:
        values["folds"] = replace(as_factor(rows.options["folds"]), meant=True, logical=False)
    for key, value in values.items():
        if type(value) is Factor:
            survey.tallies[key] = Tally.of(value, rows.used(value.codes))
        elif type(value) is Columns and key != "response":
            survey.bases[key] = value.names
    return survey


def add_counts(counts: list[dict[str, int]]) -> dict[str, int]:
    """Largest first, without zeros."""
    return dict(sum(map(Counter, counts), Counter()).most_common()) if any(counts) else {}


def merge_surveys(surveys: list[Survey]) -> Survey:
    bases = {variable: names for survey in surveys for variable, names in survey.bases.items()}
    if clash := [names for survey in surveys for variable, names in survey.bases.items() if bases[variable] != names]:
        raise StatregError(
            f"A term has the columns {listing(clash[0])} in one partition and others in the next. Use factor()."
        )
    keys = dict.fromkeys(key for survey in surveys for key in survey.tallies)
    return Survey(
        sum(survey.length for survey in surveys),
        Totals(*add([survey.totals for survey in surveys])),
        max(survey.longest for survey in surveys),
        add_counts([survey.dropped for survey in surveys]),
        add_counts([survey.invalid for survey in surveys]),
        {key: Tally.merge([survey.tallies[key] for survey in surveys if key in survey.tallies]) for key in keys},
        bases,
        {name: kind for survey in surveys for name, kind in survey.dated.items()},
        sum(survey.observations for survey in surveys),
        None if surveys[0].units is None else merge_units([survey.units for survey in surveys]),
    )
