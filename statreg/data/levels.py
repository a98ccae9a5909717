"""Learning a factor's levels from the rows used, and coding any rows by them."""

import heapq
import itertools
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from statreg.data.text import check_text
from statreg.data.values import Factor
from statreg.errors import StatregError, listing, suggestion
from statreg.linalg import Array


@dataclass(eq=False)
class Tally:
    """The rows at each level. `factor` has the levels and settings, but no codes."""

    factor: Factor
    counts: Array
    orders: list[list[Any]]  # the different orders that the parts declare

    @staticmethod
    def of(factor: Factor, codes: Array) -> "Tally":
        counts = np.bincount(codes, minlength=len(factor.levels))
        return Tally(factor.with_codes(codes[:0].copy()), counts, [factor.levels] if factor.ordered else [])

    @staticmethod
    def merge(tallies: list["Tally"]) -> "Tally":
        totals: dict[Any, int] = {}
        keys: dict[Any, Any] = {}
        for tally in tallies:
            keys |= tally.factor.sort_keys or {}
            for level, count in zip(tally.factor.levels, tally.counts):
                totals[level] = totals.get(level, 0) + count
        orders = dict.fromkeys(tuple(order) for tally in tallies for order in tally.orders)
        factor = replace(tallies[0].factor, levels=list(totals), sort_keys=keys or None)
        return Tally(factor, np.array(list(totals.values()), int), list(map(list, orders)))

    def in_order(self, unused: bool = False) -> list[Any]:
        """The levels that occur, or with `unused` all of them."""
        factor = self.factor
        wanted = list(factor.levels if unused else itertools.compress(factor.levels, self.counts.tolist()))
        if not self.orders:
            return sorted(wanted, key=factor.sort_keys and factor.sort_keys.__getitem__)  # type: ignore[arg-type]
        if self.orders == [factor.levels]:
            return wanted
        present = set(wanted)
        return [level for level in _combined_order(self.orders) if level in present]

    def learn(self, name: str, unused: bool = False) -> list[Any]:
        """The levels, checked, with the reference first."""
        factor = self.factor
        levels = self.in_order(unused or factor.logical)
        if not factor.meant and levels and isinstance(levels[0], str):
            occurring = [level for level, count in zip(factor.levels, self.counts.tolist()) if count]
            check_text(name, occurring, self.counts[self.counts > 0], factor.had_blanks)
        if factor.shown is not None and len(set(factor.shown)) != len(levels):
            raise StatregError(f"{name} needs one label for each of its {len(levels)} levels.")
        if factor.reference is None:
            return levels
        first = _reference(name, factor.reference, levels)
        return [first, *(level for level in levels if level is not first)]


def _combined_order(orders: list[list[Any]]) -> list[Any]:
    """An order that agrees with each partition's, sorted where they leave it open, or wholly if they conflict."""
    sorter: TopologicalSorter[Any] = TopologicalSorter({level: () for order in orders for level in order})
    for order in orders:
        for earlier, later in itertools.pairwise(order):
            sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError:
        return sorted({level for order in orders for level in order})
    combined: list[Any] = []
    ready: list[Any] = []
    while sorter.is_active():
        for level in sorter.get_ready():
            heapq.heappush(ready, level)
        combined.append(heapq.heappop(ready))
        sorter.done(combined[-1])
    return combined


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


def _lookup(factor: Factor, levels: list[Any]) -> list[int]:
    indices = dict(zip(levels, range(len(levels))))
    return [indices.get(level, -1) for level in factor.levels]


def places_among(factor: Factor, levels: list[Any]) -> Array:
    """Each row's index in `levels`, or -1 if it is missing or has another level."""
    return factor.spread(_lookup(factor, levels), -1)


def recode(factor: Factor, codes: Array, levels: list[Any], name: str) -> Array:
    """`codes`, which are some of `factor`'s, as indices in `levels`."""
    if factor.levels == levels:
        return codes
    recoded = np.array(_lookup(factor, levels), np.int32)[codes]
    if recoded.min(initial=0) < 0:
        unseen = [factor.levels[code] for code in np.unique(codes[recoded < 0])]
        hint = suggestion(unseen[0], map(str, levels)) if isinstance(unseen[0], str) else ""
        hint = " Text and numbers are different levels." if str(unseen[0]) in map(str, levels) else hint
        raise StatregError(
            f"{name} has the level {listing(map(repr, unseen))}, which the fit has not seen."
            f"{hint} Its levels are {listing(map(repr, levels), 12)}."
        )
    return recoded
