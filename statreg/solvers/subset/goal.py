"""What a search looks for, and the best models found so far."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statreg.linalg import Array
from statreg.progress import Tick
from statreg.solvers.compiled import entry

MARGIN = 1 - 1e-10  # a model must win by more than rounding
Subset = frozenset[int]


class Incumbents(NamedTuple):
    """Arrays by size. A model's score is value * factor[size] + charge[size], where its value is its deviance."""

    factor: Array
    charge: Array
    limit: Array  # a model of this size matters only if its value is lower
    value: Array
    members: Array
    each: bool  # whether the best of every size is wanted, or only the best score


@entry
def record(incumbents: Incumbents, size: int, value: float) -> None:
    incumbents.value[size] = value
    score = value * incumbents.factor[size] + incumbents.charge[size]
    for other in range(size if incumbents.each else 0, len(incumbents.limit)):
        incumbents.limit[other] = min(
            incumbents.limit[other], MARGIN * (score - incumbents.charge[other]) / incumbents.factor[other]
        )


@dataclass(eq=False)
class Clock:
    deadline: float
    tick: Tick

    def expired(self) -> bool:
        return time.monotonic() > self.deadline


class Goal:
    """`parents[t]` are the terms that must be in any model that has term t."""

    def __init__(self, costs: Array, parents: list[Subset], factor: Array, charge: Array, each: bool) -> None:
        self.costs, self.parents, self.largest = costs, parents, len(factor) - 1
        unknown = np.full(len(factor), np.inf)
        self.incumbents = Incumbents(
            factor, charge, unknown.copy(), unknown.copy(), np.zeros((len(factor), len(costs)), bool), each
        )
        self.lower = unknown  # on the values of the models left unexplored
        self.dependants = [term for term, needed in enumerate(parents) if needed]

    def size(self, terms: Iterable[int]) -> int:
        return int(self.costs[list(terms)].sum())

    def allows(self, terms: Subset) -> bool:
        return all(self.parents[term] <= terms for term in terms)

    def offer(self, terms: Subset, value: float) -> None:
        size = self.size(terms)
        if size <= self.largest and value < self.incumbents.limit[size] and self.allows(terms):
            record(self.incumbents, size, value)
            self.incumbents.members[size] = False
            self.incumbents.members[size, list(terms)] = True

    def room(self, size: int, bound: float, largest: int) -> int:
        """How much a model of `size` may grow and still matter, if its value cannot go below `bound`; else -1."""
        open_sizes = np.flatnonzero(self.incumbents.limit[size : largest + 1] > bound)
        return int(open_sizes[-1]) if len(open_sizes) else -1

    def leave_open(self, size: int, bounds: Array | float) -> None:
        self.lower[size:] = np.minimum(self.lower[size:], bounds)

    def best(self, largest: int | None = None) -> Subset:
        scores = (self.incumbents.value * self.incumbents.factor + self.incumbents.charge)[
            : None if largest is None else largest + 1
        ]
        return frozenset(np.flatnonzero(self.incumbents.members[scores.argmin()]).tolist())

    @property
    def gap(self) -> float:
        """The largest share by which an unexplored model could undercut the value that it needs to win."""
        limit = self.incumbents.limit
        possible = self.lower < limit
        return float(np.max(1 - self.lower[possible] / limit[possible], initial=0.0))
