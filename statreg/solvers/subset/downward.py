"""Branch and bound downwards from a well-conditioned full model, for least squares.

A node's terms stand in falling order of the rise that dropping each would cause. Child i keeps the first i for good
and drops the next, which is Furnival and Wilson's (1974) tree; the summed bound of `frames.py` is our own. The
search runs on an explicit stack, so that it can stop and resume.
"""

import numpy as np

from statreg.linalg import Array, invert_upper
from statreg.solvers.compiled import dot, entry, kernel, subtract_multiple
from statreg.solvers.subset.frames import (
    COUNT,
    DROPPED,
    FACTORED,
    HIGHEST,
    KEPT,
    KEPT_COLUMNS,
    LOWEST,
    NEXT,
    ORDER,
    PLACE,
    RISES,
    Kept,
    Scratch,
    Stack,
    Terms,
    add_summed_bound,
    best_single_gain,
    drop_term,
    fill_frame,
    keep_column,
    sort_down,
)
from statreg.solvers.subset.goal import Clock, Goal, Incumbents, record

ARENA_CELLS = 2**26
WORK_PER_CALL = 2e7  # a few hundredths of a second, between looks at the clock and for Ctrl-C
TRUSTED_SLACK = 1e-11
NO_ORPHAN, ORPHAN_KEPT = -1, -2


def search_downward(
    root: Array, base: float, slack: float, widths: Array, free: Array, fixed: Array, goal: Goal, clock: Clock
) -> None:
    """`root` is the triangular factor of the free terms' columns and the response, given the fixed terms."""
    count, width = len(free), len(root)
    local = {term: place for place, term in enumerate(free.tolist())}
    edges = [
        (place, local[parent]) for term, place in local.items() for parent in goal.parents[term] if parent in local
    ]
    starts = np.append(0, np.cumsum(np.append(widths, 0)))
    costs, columns = np.append(goal.costs[free], 0), np.ascontiguousarray(root.T)
    products = columns @ root
    terms = Terms(free, costs, starts, np.array(edges, int).reshape(-1, 2), fixed, columns, products, base, slack)
    stack, most = _first_frame(terms, goal), int(widths.max())
    factor, squares, along = np.empty((3, width + 1, width))
    kept = Kept(factor, squares, along, np.full(width + 1, base + products[-1, -1]))
    kept.squares[0], kept.along[0] = products.diagonal()[:-1], products[-1, :-1]
    spare = np.empty((most, width)), np.empty((most, most + 1)), np.empty((7, width)), np.empty((3, width), int)
    scratch = Scratch(*spare, columns.copy())
    depth, blocked = 0, False
    while depth >= 0 and not blocked:
        depth, nodes, blocked = _run(terms, stack, kept, scratch, goal.incumbents, depth)
        clock.tick(nodes)
        blocked = blocked or clock.expired()
    for level in range(min(1, count), depth + 1):
        if stack.state[level, NEXT] >= 0:
            goal.leave_open(0, stack.bounds[level])


def _first_frame(terms: Terms, goal: Goal) -> Stack:
    count, width = len(terms.ids), terms.columns.shape[1]
    depths = count + 3
    cells = min(max(ARENA_CELLS, 3 * width * width), width * width * (count + 3))
    stack = Stack(
        np.zeros((depths, 9), int),
        np.full(depths, terms.base),
        np.empty((depths, count + 1), int),
        np.zeros((depths, count + 1)),
        np.empty((depths, count + 2), int),
        np.empty((depths, width)),
        np.empty((depths, goal.largest + 1)),
        np.empty(cells),
        np.zeros(count + 1, int),
    )
    inverse = invert_upper(terms.columns[:-1].T)
    stack.arena[: width * width] = (inverse @ inverse.T).ravel()
    stack.coef[0] = inverse @ terms.columns[-1]
    stack.terms[0], stack.starts[0] = np.append(count, np.arange(count)), np.append(0, terms.starts[:-1])
    root = stack.state[0]
    root[COUNT], root[KEPT] = count + 1, goal.costs[terms.fixed].sum()
    root[HIGHEST], root[DROPPED] = goal.largest, count
    return stack


@entry
def _run(
    terms: Terms, stack: Stack, factored: Kept, scratch: Scratch, incumbents: Incumbents, depth: int
) -> tuple[int, int, bool]:
    """Search on from `depth`. Gives the depth reached (-1 when done), the nodes seen and whether memory ran out."""
    state, limit, costs, listed, rises = stack.state, incumbents.limit, terms.costs, stack.terms, stack.rises
    work, nodes = 0.0, 0
    while depth >= 0 and work < WORK_PER_CALL:
        child = state[depth, NEXT]
        kept = state[depth, KEPT]
        for i in range(child):
            kept += costs[listed[depth, i]]
        while child >= 0:  # find the next child whose own value could still matter at some size
            bound = terms.base + (stack.rss[depth] + rises[depth, child] - terms.base) * (1 - terms.slack)
            size = max(kept, state[depth, LOWEST])
            while size <= state[depth, HIGHEST] and bound >= limit[size]:
                size += 1
            if size <= state[depth, HIGHEST]:
                break
            child -= 1
            kept -= costs[listed[depth, max(child, 0)]]
        if child < 0:
            stack.out[state[depth, DROPPED]] = 0
            depth -= 1
            continue
        width = stack.starts[depth, state[depth, COUNT]]
        place = state[depth, PLACE] + width * width
        remaining = width - stack.starts[depth, child + 1]
        if place + remaining * remaining > len(stack.arena):
            return depth, nodes, True
        state[depth, NEXT] = child - 1
        state[depth + 1, KEPT], state[depth + 1, PLACE], state[depth + 1, DROPPED] = kept, place, listed[depth, child]
        stack.out[listed[depth, child]] = 1
        if _pass_small_sizes(terms, stack, factored, limit, depth, child) and _open(
            terms, stack, scratch, incumbents, depth, child
        ):
            depth += 1
        else:
            stack.out[listed[depth, child]] = 0
        work += 100 + remaining * remaining
        nodes += 1
    return depth, nodes, False


@kernel
def _pass_small_sizes(terms: Terms, stack: Stack, factored: Kept, limit: Array, depth: int, child: int) -> bool:
    """Rule out the child's two smallest sizes by their exact values. False if no size is left."""
    state, new, listed = stack.state, depth + 1, stack.terms[depth]
    level = state[depth, KEPT_COLUMNS]
    if not state[depth, FACTORED]:  # children come last first, so the first one's columns serve them all
        for term in listed[:child]:
            for column in range(terms.starts[term], terms.starts[term + 1]):
                keep_column(terms.gram, factored, level, column)
                level += 1
    level = state[new, KEPT_COLUMNS] = state[depth, KEPT_COLUMNS] + stack.starts[depth, child]
    state[depth, FACTORED], state[new, FACTORED] = 1, 0
    size, lowest, highest = state[new, KEPT], state[depth, LOWEST], state[depth, HIGHEST]
    rss = factored.rss[level] - terms.slack * (factored.rss[0] - terms.base)
    lowest = max(lowest, size + (rss >= limit[size]))
    if lowest == size + 1 <= highest:
        lowest += (
            rss - best_single_gain(terms, factored, level, listed[child + 1 : state[depth, COUNT]]) >= limit[lowest]
        )
    state[new, LOWEST] = lowest
    return lowest <= highest


@kernel
def _open(terms: Terms, stack: Stack, scratch: Scratch, incumbents: Incumbents, depth: int, child: int) -> bool:
    """Build a child's frame above `depth`, cheapest checks first. False if nothing below it can matter."""
    state, new = stack.state, depth + 1
    count = state[new, COUNT] = state[depth, COUNT] - child - 1
    listed, order, rises = stack.terms[depth, child + 1 :], scratch.indices[ORDER], scratch.numbers[RISES]
    orphan = _orphan(terms.edges, stack.out, listed[:count])
    if orphan == ORPHAN_KEPT:
        return False
    rss = stack.rss[new] = stack.rss[depth] + stack.rises[depth, child]
    size = state[new, KEPT]
    for i in range(count):
        size += terms.costs[listed[i]]
    if (
        orphan == NO_ORPHAN
        and size < len(incumbents.limit)
        and rss - terms.slack * (rss - terms.base) < incumbents.limit[size]
    ):
        _offer(terms, scratch.columns, stack.out, incumbents, size, rss)
    state[new, HIGHEST] = min(size - 1, state[depth, HIGHEST])
    if state[new, LOWEST] > state[new, HIGHEST]:
        return False
    drop_term(stack, scratch, depth, child)
    sort_down(rises, order, count)
    bounds = stack.bounds[new]
    for other in range(len(bounds)):
        bounds[other] = np.inf
    reached = size
    for i in range(count - 1, -1, -1):
        for _ in range(terms.costs[listed[order[i]]]):
            reached -= 1
            if state[new, LOWEST] <= reached <= state[new, HIGHEST]:
                bounds[reached] = rss + rises[order[i]]
    if not _narrow(state[new], bounds, incumbents.limit, terms.base, terms.slack):
        return False
    if orphan >= 0:  # it has lost a parent, so it goes first, and the only child is the one that drops it
        for i in range(count - 1, 0, -1):
            if order[i] == orphan:
                order[i], order[i - 1] = order[i - 1], orphan
    fill_frame(stack, scratch, depth, child)
    add_summed_bound(terms.costs, stack, scratch, new, size)
    state[new, NEXT] = 0 if orphan >= 0 else count - 1
    return _narrow(state[new], bounds, incumbents.limit, terms.base, terms.slack)


@kernel
def _orphan(edges: Array, out: Array, free: Array) -> int:
    """The place in `free` of a term whose parent is out, unless there is none or it is kept for good."""
    found = NO_ORPHAN
    for edge in range(len(edges)):
        if out[edges[edge, 1]] and not out[edges[edge, 0]]:
            found = ORPHAN_KEPT
            for i in range(len(free)):
                if free[i] == edges[edge, 0]:
                    found = i
            if found == ORPHAN_KEPT:
                break
    return found


@kernel
def _offer(terms: Terms, rows: Array, out: Array, incumbents: Incumbents, size: int, rss: float) -> None:
    if terms.slack > TRUSTED_SLACK:  # V is not to be trusted with a winner: recompute by Gram-Schmidt
        for j in range(len(rows)):
            for k in range(rows.shape[1]):
                rows[j, k] = terms.columns[j, k]
        for term in range(len(terms.ids)):
            for j in range(terms.starts[term], terms.starts[term] if out[term] else terms.starts[term + 1]):
                square = dot(rows[j], rows[j])
                for k in range(j + 1, len(rows)):
                    subtract_multiple(rows[k], rows[j], dot(rows[k], rows[j]) / square)
        rss = terms.base + dot(rows[-1], rows[-1])
    if rss < incumbents.limit[size]:
        record(incumbents, size, rss)
        for term in range(len(terms.fixed)):
            incumbents.members[size, term] = terms.fixed[term]
        for term in range(len(terms.ids)):
            incumbents.members[size, terms.ids[term]] = not out[term]


@kernel
def _narrow(state: Array, bounds: Array, limit: Array, base: float, slack: float) -> bool:
    """Trim the sizes whose bounds rule them out from both ends of the range. False if none is left."""
    low, high = state[LOWEST], state[HIGHEST]
    while low <= high and base + (bounds[low] - base) * (1 - slack) >= limit[low]:
        low += 1
    while low <= high and base + (bounds[high] - base) * (1 - slack) >= limit[high]:
        high -= 1
    state[LOWEST], state[HIGHEST] = low, high
    return low <= high
