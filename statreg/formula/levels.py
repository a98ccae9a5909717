"""Learning a factor's levels from the rows used, and coding any rows by them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statreg.errors import StatregError, listing, suggestion
from statreg.formula.text import check_text
from statreg.formula.values import Labels
from statreg.linalg import Array


@dataclass(eq=False)
class Tally:
    """The rows at each level. `labels` has the levels and settings, but no codes."""

    labels: Labels
    counts: Array

    @staticmethod
    def of(labels: Labels, codes: Array) -> "Tally":
        return Tally(labels.with_codes(codes[:0].copy()), np.bincount(codes, minlength=len(labels.levels)))

    @staticmethod
    def merge(tallies: list["Tally"]) -> "Tally":
        totals: dict[Any, int] = {}
        for tally in tallies:
            for level, count in zip(tally.labels.levels, tally.counts):
                totals[level] = totals.get(level, 0) + count
        first = tallies[0].labels
        agreed = first.ordered and all(
            tally.labels.ordered and tally.labels.levels == first.levels for tally in tallies
        )
        return Tally(replace(first, levels=list(totals), ordered=agreed), np.array(list(totals.values()), int))

    def learn(self, name: str) -> list[Any]:
        """The levels that occur, the reference first."""
        labels = self.labels
        if labels.logical:
            levels = labels.levels
        else:
            levels = [level for level, count in zip(labels.levels, self.counts.tolist()) if count]
            if not labels.meant and isinstance(levels[0], str):
                check_text(name, levels, self.counts[self.counts > 0], labels.had_blanks)
            levels = levels if labels.ordered else sorted(levels)
        if labels.shown is not None and len(set(labels.shown)) != len(levels):
            raise StatregError(f"{name} needs one label for each of its {len(levels)} levels. ")
        if labels.reference is None:
            return levels
        first = _reference(name, labels.reference, levels)
        return [first, *(level for level in levels if level is not first)]


def _reference(name: str, reference: Any, levels: list[Any]) -> Any:
    """R names a level by its text, whatever its type, and takes a bare number as a place in the order."""
    named = [level for level in levels if level == reference or str(level) == str(reference)]
    placed = levels[reference - 1 : reference] if type(reference) is int and reference > 0 else []
    if named and placed and named != placed:
        raise StatregError(
            f"In {name}, {reference} could be the level or its place. Write ref='{named[0]}' or ref='{placed[0]}'."
        )
    if not named + placed:
        known = list(map(str, levels))
        raise StatregError(
            f"{name} has no level {reference!r}.{suggestion(reference, known)} Its levels are {listing(known, 12)}."
        )
    return (named + placed)[0]


def recode(labels: Labels, codes: Array, levels: list[Any], name: str) -> Array:
    """`codes`, which are some of `labels`' own, as places in `levels`."""
    if labels.levels == levels:
        return codes
    places = dict(zip(levels, range(len(levels))))
    lookup = np.array([places.get(level, -1) for level in labels.levels], np.int32)
    recoded = lookup[codes]
    if recoded.min(initial=0) < 0:
        unseen = [labels.levels[code] for code in np.unique(codes[recoded < 0])]
        hint = suggestion(unseen[0], map(str, levels))
        hint = " Text and numbers are different levels." if str(unseen[0]) in map(str, levels) else hint
        raise StatregError(
            f"{name} has the level {listing(map(repr, unseen))}, which the fit has not seen."
            f"{hint} Its levels are {listing(map(repr, levels), 12)}."
        )
    return recoded
