"""The search as a whole: decide terms one at a time until a space can settle what is left.

It is branch and bound (Furnival and Wilson 1974): a model's deviance bounds that of every model inside it, so a
branch that cannot beat the incumbents at any size is cut off.
"""

import math

import numpy as np

from statreg.solvers.subset.goal import Clock, Goal, Subset
from statreg.solvers.subset.local import LocalSearch
from statreg.solvers.subset.spaces import Space


def search(space: Space, goal: Goal, clock: Clock, seconds: float, seed: int) -> None:
    """Fill in `goal`. Sizes that `seconds` could not prove are left open rather than searched in vain."""
    goal.offer(frozenset(), space.value(frozenset()))
    count = len(space.widths)
    if not count or not goal.largest:
        return
    largest = goal.largest
    if space.is_saturated(space.design.width):  # no full model to bound with, so the search would be an enumeration
        affordable = space.models_per_second * seconds
        if math.comb(count, min(largest, count // 2)) > affordable:
            quick = min(affordable, space.models_per_second)  # still prove the sizes that take under a second
            largest = next(size for size in range(count) if math.comb(count, size + 1) > quick)
    if count > space.local_search_from or largest < goal.largest:
        local = LocalSearch(space, goal, clock)
        local.sweep(min(goal.largest + 5, max(goal.largest, space.design.totals.rows // 2)))
        if largest < goal.largest:
            local.restart(seed)
            goal.leave_open(largest + 1, 0.0)
    _branch_and_bound(space, goal, clock, largest)


def _branch_and_bound(space: Space, goal: Goal, clock: Clock, largest: int) -> None:
    children: dict[int, list[int]] = {}
    for term in goal.dependants:
        for parent in goal.parents[term]:
            children.setdefault(parent, []).append(term)
    nothing: Subset = frozenset()
    waiting = [(nothing, np.arange(len(space.widths)), 0.0)]
    started = False
    while waiting:
        fixed, free, bound = waiting.pop()
        size = goal.size(fixed)
        room = goal.room(size, bound, largest)
        if room < 0:
            continue
        if started and clock.expired():
            goal.leave_open(size, bound)
            continue
        started, free = True, free[goal.costs[free] <= room]
        for term in np.intersect1d(free, goal.dependants) if goal.dependants else ():
            if not goal.parents[term] <= fixed.union(free.tolist()):
                free = free[free != term]
        clock.tick(1)
        if not len(free):
            goal.offer(fixed, space.value(fixed))
        elif branch := space.explore(fixed, free, room, goal, clock):
            term, bound = int(branch[0]), max(bound, branch[1])
            with_parents = goal.parents[term] | {term}
            waiting.append((fixed, np.setdiff1d(free, [term, *children.get(term, [])], assume_unique=True), bound))
            waiting.append((fixed | with_parents, np.setdiff1d(free, list(with_parents), assume_unique=True), bound))
