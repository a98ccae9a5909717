"""The outcomes of a categorical response, and their order."""

import re
from typing import Any

from statreg import limits
from statreg.data.levels import Tally
from statreg.data.text import check_spellings
from statreg.errors import StatregError, listing

_NUMBERED = re.compile(r"\s*\(?([-+]?\d+(?:\.\d+)?)(?![\d,])(.*)", re.DOTALL)
_AFTER_A_RANK = re.compile(r"$|[_:)=]|\.\D|\s+[-–=:]\s|\s*[-–]\s*[^\W\d]")  # as in "2", "2_mid" and "2 - fair"
_NO_UNIT = re.compile(r"^(?:st|nd|rd|th)\b|s\b|[\d\s.+–-]|\b(?:to|or more)\b")


def learn_outcomes(label: str, tally: Tally | None, ordered: bool) -> tuple[list[Any], tuple[str, ...]]:
    """Those that occur, and what to warn of."""
    if tally is None:
        raise StatregError(
            f"The response {label} must be one column of outcomes. For counts of each, give a row for each outcome, "
            "and its count as freq=."
        )
    factor, levels = tally.factor, tally.in_order()
    warnings: list[str] = []
    if len(levels) < 2:
        raise StatregError(f"The response {label} is {levels[0]!r} in every row used, and needs at least two outcomes.")
    if len(levels) > limits.OUTCOMES:
        raise StatregError(
            f"The response {label} has {len(levels):,} different values, past the limit of {limits.OUTCOMES}. Merge "
            'them, or for a measurement use method="ols" or "quantile".'
        )
    is_text = isinstance(levels[0], str)
    if is_text and not factor.meant:
        check_spellings(label, levels)
    if ordered and is_text and not factor.ranked:
        levels, warnings = _ranked(label, levels, is_declared=bool(tally.orders))
    elif not ordered and factor.reference is not None:
        levels = tally.learn(label)
    counts = dict(zip(factor.levels, tally.counts.tolist()))
    if unused := [level for level in (tally.in_order(unused=True) if tally.orders else []) if not counts[level]]:
        warnings.append(
            f"No row used has {label} = {listing(map(repr, unused))}, so the model leaves that outcome out."
        )
    return levels, tuple(warnings)


def _ranked(label: str, levels: list[str], is_declared: bool) -> tuple[list[str], list[str]]:
    """An order that is only the alphabet's may be an accident, as from astype("category")."""
    if is_declared and levels != sorted(levels):
        return levels, []
    if numbers := _leading_numbers(levels):
        return [level for _, level in sorted(zip(numbers, levels))], []
    cure = f"ordered({label}, levels=c(...)), or pd.Categorical(..., categories=[...], ordered=True)"
    if not is_declared:
        raise StatregError(
            f"The response {label} is text ({listing(map(repr, levels))}), whose order is unknown. Give it with "
            f'{cure}; if it has none, use method="multinomial".'
        )
    warning = f"{label} is taken in its categories' alphabetical order, {' < '.join(levels)}. To change it, use {cure}."
    return levels, [warning] * (len(levels) > 2)


def _leading_numbers(labels: list[str]) -> list[float]:
    """If they are ranks, or amounts of one unit. Those of "30 minutes" and "1 hour" are neither."""
    matches = list(filter(None, map(_NUMBERED.fullmatch, labels)))
    numbers, rests = [float(match[1]) for match in matches], [match[2] for match in matches]
    if len(set(numbers)) < len(labels):
        return []
    are_ranks = all(map(_AFTER_A_RANK.match, rests)) or sorted(numbers) == list(range(1, len(labels) + 1))
    return numbers if are_ranks or len({_NO_UNIT.sub("", rest) for rest in rests}) == 1 else []
