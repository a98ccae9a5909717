"""One pass over the rows, to learn their number, their levels and what is missing."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from statreg.data.levels import Tally
from statreg.data.text import check_spellings
from statreg.data.values import Columns, Factor, as_factor
from statreg.design.block import times
from statreg.design.design import Totals, row_totals
from statreg.design.parts import add
from statreg.errors import StatregError, listing
from statreg.model_frame.rows import (
    CLUSTERS,
    Rows,
    numeric_option,
    time_kind,
)


@dataclass
class Survey:
    length: int
    totals: Totals
    longest: int
    dropped: dict[str, int]
    invalid: dict[str, int]
    tallies: dict[Any, Tally] = field(default_factory=dict)  # by variable, "response" or "folds"
    bases: dict[int, tuple[str, ...]] = field(default_factory=dict)
    dated: dict[str, str] = field(default_factory=dict)


def survey_rows(rows: Rows) -> Survey:
    weights, freq = (numeric_option(rows, option) for option in ("weights", "freq"))
    if isinstance(rows.response, Columns) and len(rows.response.names) > 1:
        weights = times(rows.used(rows.response.matrix).sum(axis=1), weights)
    totals = Totals(*row_totals(rows.count, weights, freq))
    survey = Survey(rows.frame.length, totals, rows.count, rows.dropped, rows.invalid)
    survey.dated = {name: kind for name, value in rows.frame.known.items() if (kind := time_kind(value))}
    for name in CLUSTERS:
        if isinstance(labels := rows.options.get(name), Factor) and not labels.meant:
            check_spellings(labels.name, labels.levels)
    if not rows.count:
        return survey
    values: dict[Any, Any] = rows.variables | {"response": rows.response}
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
    )
