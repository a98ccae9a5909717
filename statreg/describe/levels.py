"""A factor's levels along an axis, and a term's coefficients along them, as in an event study."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from statreg.errors import StatregError, listing
from statreg.inference.predictors import own_levels, used_rows
from statreg.inference.regression import Regression
from statreg.linalg import Array
from statreg.naming import matches
from statreg.parameters import ParameterIndex, Part
from statreg.reporting.description import ByLevel, CoefficientTable, LevelEffects
from statreg.reporting.labels import Labels


def as_numbers(levels: Sequence[Any]) -> list[float] | None:
    """If they all spell different ones."""
    try:
        numbers = [float(str(level).replace("−", "-")) for level in levels]
    except ValueError:
        return None
    return numbers if all(map(math.isfinite, numbers)) and len(set(numbers)) == len(numbers) else None


def in_axis_order(levels: Sequence[Any]) -> list[Any]:
    """Numbers go by size, even if they are stored as text."""
    numbers = as_numbers(levels)
    return list(levels) if numbers is None else [levels[k] for k in np.argsort(numbers)]


def level_effects(
    fits: Mapping[str, Regression], tables: Sequence[CoefficientTable], wanted: object, labels: Labels
) -> LevelEffects:
    terms = [_term(table.parameters, wanted) for table in tables]
    parts = [_parts_along(table.parameters, term) for table, term in zip(tables, terms)]
    factors = [next(iter(own.values())).variable for own in parts]
    found = (level for fit, factor in zip(fits.values(), factors) for level in _levels(fit, factor))
    levels = in_axis_order(list(dict.fromkeys(found)))
    series = {name: _by_level(fits[name], table, own, levels) for name, table, own in zip(fits, tables, parts)}
    texts, numbers = [labels.level(factors[0], level) for level in levels], as_numbers(levels)
    references = [text for k, text in enumerate(texts) if any(one.is_reference[k] for one in series.values())]
    gaps = [text for k, text in enumerate(texts) if not all(np.isfinite(one.estimates[k]) for one in series.values())]
    notes = {"Reference (hollow)": references, "No estimate": gaps}
    return LevelEffects(
        labels.term(terms[0]),
        labels.variable(tables[0].parameters.inputs.get(factors[0], factors[0])),
        texts,
        np.arange(len(levels)) * 1.0 if numbers is None else np.array(numbers),
        series,
        tables[0].heading,
        tables[0].exponentiated,
        " ".join(f"{lead}: {listing(some)}." for lead, some in notes.items() if some),
    )


def _term(parameters: ParameterIndex, wanted: object) -> str:
    """The term that is named. Among those of a variable, or among all, an interaction goes before main effects."""
    variables = {term: [part.variable for part in parameters.parts[j]] for term, (j, *_) in parameters.terms.items()}
    terms = [term for term, own in variables.items() if not parameters.levels.keys().isdisjoint(own)]
    if not terms:
        raise StatregError("An event study needs a factor with a coefficient for each level, such as factor(time).")

    def spellings(term: str) -> list[str]:
        columns = [parameters.inputs.get(variable, variable) for variable in variables[term]]
        return [*variables[term], *columns, ":".join(columns)]

    named = [] if wanted is None else [terms[k] for k in matches(str(wanted), terms)]
    having = [term for term in terms if wanted is None or matches(str(wanted), spellings(term))]
    candidates = named or [term for term in having if len(variables[term]) > 1] or having
    if len(candidates) != 1:
        raise StatregError(f"An event study is of one term with a factor. Give variable= one of {listing(terms, 12)}.")
    return candidates[0]


def _parts_along(parameters: ParameterIndex, term: str) -> dict[int, Part]:
    """For each of the term's coefficients, the level that it belongs to."""
    columns = parameters.terms[term].tolist()
    by_variable: dict[str, dict[int, Part]] = {}
    for j in columns:
        for part in parameters.parts[j]:
            by_variable.setdefault(part.variable, {})[j] = part
    for variable, parts in by_variable.items():
        if variable in parameters.levels and len({part.level for part in parts.values()}) == len(columns):
            return parts
    raise StatregError(
        f"{term} has several coefficients for a level of its factor, so they form no single line. Code the treatment "
        "as a column of 0 and 1, or add the main effects."
    )


def _levels(fit: Regression, factor: str) -> Sequence[str]:
    """In the data's order, since the model may have moved its reference to the front."""
    parameters = fit.layout.parameters
    levels, column = parameters.levels[factor], parameters.inputs.get(factor)
    if column is None or not fit.data.design.in_memory:
        return levels
    own = list(map(str, own_levels(fit, used_rows(fit, "This plot"), column) or []))
    return own if set(own) == set(levels) else levels


def _by_level(fit: Regression, table: CoefficientTable, parts: Mapping[int, Part], levels: Sequence[str]) -> ByLevel:
    """A level is a reference too if its coefficient is aliased with the others', which are then differences from it."""
    columns = {part.level: j for j, part in parts.items()}
    factor = next(iter(parts.values())).variable
    left_out = {part.level for part in table.parameters.references if part.variable == factor} - columns.keys()
    places = np.array([columns.get(level, -1) for level in levels])
    is_shared = np.count_nonzero(fit.predictor.aliased_directions[list(parts)], axis=0) > 1
    is_reference = np.isin(levels, list(left_out)) | np.isin(places, fit.coefficients.aliased[is_shared])

    def along(name: str) -> Array:
        return np.append(table.columns[name], np.nan)[places]

    estimates = np.where(is_reference, float(table.exponentiated), along("estimate"))
    return ByLevel(estimates, along("conf_low"), along("conf_high"), is_reference)
