"""Branch and bound downwards from a well-conditioned full model, for least squares.

A node holds V = (X'X)^-1 and the coefficients w of the terms that may still be dropped. Dropping term j raises the
residual sum of squares by t_j = w_j' V_jj^-1 w_j. Dropping several raises it by at least the largest of their t, and
by at least the sum over their columns of t / g, where g is the column's absolute row sum in V's correlation matrix.
With the terms in falling order of t, child i keeps the first i for good and drops the next.
"""

from typing import NamedTuple

import numpy as np

from statreg.linalg import Array, invert_triangle
from statreg.solvers.active_set import compiled, dot, subtract_multiple
from statreg.solvers.subset.goal import Board, Clock, Goal, record

ARENA_CELLS = 2**26
WORK_PER_CALL = 2e7  # a few hundredths of a second, between looks at the clock and for Ctrl-C
COUNT, NEXT, KEPT, LOWEST, HIGHEST, PLACE, DROPPED = range(7)


class Terms(NamedTuple):
    """The last term is a stand-in with no columns, whose dropping opens the root."""

    ids: Array
    costs: Array
    starts: Array
    edges: Array  # rows of (term, parent)
    fixed: Array  # the members of every model here, among all the goal's terms
    columns: Array  # one in each row, then the response
    base: float  # the full model's residual sum of squares
    slack: float  # the relative error that rounding in V may cause


class Stack(NamedTuple):
    """One row for each depth."""

    state: Array
    rss: Array
    terms: Array
    rises: Array
    starts: Array
    coef: Array
    bounds: Array
    arena: Array  # the matrices V, end to end
    out: Array  # for each term, 1 if dropped


class Scratch(NamedTuple):
    pivots: Array
    block: Array
    numbers: Array
    places: Array


def search_downward(
    root: Array, base: float, slack: float, widths: Array, free: Array, fixed: Array, goal: Goal, clock: Clock
) -> None:  # noqa: E501
    """`root` is the triangular factor of the free terms' columns and the response, given the fixed terms."""
    count, width = len(free), len(root)
    local = {term: place for place, term in enumerate(free.tolist())}
    edges = [
        (place, local[parent]) for term, place in local.items() for parent in goal.parents[term] if parent in local
    ]
    starts = np.append(0, np.cumsum(np.append(widths, 0)))
    costs, columns = np.append(goal.costs[free], 0), np.ascontiguousarray(root.T)
    terms = Terms(free, costs, starts, np.array(edges, int).reshape(-1, 2), fixed, columns, base, slack)
    stack = _first_frame(terms, goal)
    most = int(widths.max())
    scratch = Scratch(
        np.empty((most, width)), np.empty((most, most + 1)), np.empty((8, width)), np.empty((4, width), int)
    )
    depth, blocked = 0, False
    while depth >= 0 and not blocked:
        depth, nodes, blocked = _run(terms, stack, scratch, goal.board, depth)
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
        np.zeros((depths, 7), int),
        np.full(depths, terms.base),
        np.empty((depths, count + 1), int),
        np.zeros((depths, count + 1)),
        np.empty((depths, count + 2), int),
        np.empty((depths, width)),
        np.empty((depths, goal.largest + 1)),
        np.empty(cells),
        np.zeros(count + 1, int),
    )
    inverse = invert_triangle(terms.columns[:-1].T)
    stack.arena[: width * width] = (inverse @ inverse.T).ravel()
    stack.coef[0] = inverse @ terms.columns[-1]
    stack.terms[0], stack.starts[0] = np.append(count, np.arange(count)), np.append(0, terms.starts[:-1])
    stack.state[0] = count + 1, 0, goal.costs[terms.fixed].sum(), 0, goal.largest, 0, count
    return stack


@compiled
def _run(terms: Terms, stack: Stack, scratch: Scratch, board: Board, depth: int) -> tuple[int, int, bool]:
    """Search on from `depth`. Gives the depth reached (-1 when done), the nodes seen and whether memory ran out."""
    state, limit, costs, listed, rises = stack.state, board.limit, terms.costs, stack.terms, stack.rises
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
        if _open(terms, stack, scratch, board, depth, child):
            depth += 1
        else:
            stack.out[listed[depth, child]] = 0
        work += 100 + remaining * remaining
        nodes += 1
    return depth, nodes, False


@compiled
def _open(terms: Terms, stack: Stack, scratch: Scratch, board: Board, depth: int, child: int) -> bool:
    """Build a child's frame above `depth`, cheapest checks first. False if nothing below it can matter."""
    state, new = stack.state, depth + 1
    count = state[new, COUNT] = state[depth, COUNT] - child - 1
    listed, order, rises = stack.terms[depth, child + 1 :], scratch.places[0], scratch.numbers[2]
    orphan = _orphan(terms.edges, stack.out, listed[:count])
    if orphan == -2:
        return False
    rss = stack.rss[new] = stack.rss[depth] + stack.rises[depth, child]
    size = state[new, KEPT]
    for i in range(count):
        size += terms.costs[listed[i]]
    if orphan == -1 and size < len(board.limit) and rss - terms.slack * (rss - terms.base) < board.limit[size]:
        _offer(terms, stack.out, board, size, rss)
    state[new, LOWEST] = max(state[new, KEPT], state[depth, LOWEST])
    state[new, HIGHEST] = min(size - 1, state[depth, HIGHEST])
    if state[new, LOWEST] > state[new, HIGHEST]:
        return False
    _drop_term(stack, scratch, depth, child)
    _sort_down(rises, order, count)
    bounds = stack.bounds[new]
    bounds[:] = np.inf
    reached = size
    for i in range(count - 1, -1, -1):
        for _ in range(terms.costs[listed[order[i]]]):
            reached -= 1
            if state[new, LOWEST] <= reached <= state[new, HIGHEST]:
                bounds[reached] = rss + rises[order[i]]
    if not _narrow(state[new], bounds, board.limit, terms.base, terms.slack):
        return False
    if orphan >= 0:  # it has lost a parent, so it goes first, and the only child is the one that drops it
        for i in range(count - 1, 0, -1):
            if order[i] == orphan:
                order[i], order[i - 1] = order[i - 1], orphan
    _fill_frame(stack, scratch, depth, child)
    _add_summed_bound(terms.costs, stack, scratch, new, size)
    state[new, NEXT] = 0 if orphan >= 0 else count - 1
    return _narrow(state[new], bounds, board.limit, terms.base, terms.slack)


@compiled
def _orphan(edges: Array, out: Array, free: Array) -> int:
    """The place in `free` of a term whose parent is out; -1 if there is none, -2 if such a term is kept for good."""
    found = -1
    for edge in range(len(edges)):
        if out[edges[edge, 1]] and not out[edges[edge, 0]]:
            found = -2
            for i in range(len(free)):
                if free[i] == edges[edge, 0]:
                    found = i
            if found == -2:
                break
    return found


@compiled
def _offer(terms: Terms, out: Array, board: Board, size: int, rss: float) -> None:
    if terms.slack > 1e-11:  # V is not to be trusted with a winner: recompute by Gram-Schmidt
        rows = terms.columns.copy()
        for term in range(len(terms.ids)):
            for j in range(terms.starts[term], terms.starts[term] if out[term] else terms.starts[term + 1]):
                square = dot(rows[j], rows[j])
                for k in range(j + 1, len(rows)):
                    subtract_multiple(rows[k], rows[j], dot(rows[k], rows[j]) / square)
        rss = terms.base + dot(rows[-1], rows[-1])
    if rss < board.limit[size]:
        record(board, size, rss)
        for term in range(len(terms.fixed)):
            board.members[size, term] = terms.fixed[term]
        for term in range(len(terms.ids)):
            board.members[size, terms.ids[term]] = not out[term]


@compiled
def _narrow(state: Array, bounds: Array, limit: Array, base: float, slack: float) -> bool:
    """Trim the sizes whose bounds rule them out from both ends of the range. False if none is left."""
    low, high = state[LOWEST], state[HIGHEST]
    while low <= high and base + (bounds[low] - base) * (1 - slack) >= limit[low]:
        low += 1
    while low <= high and base + (bounds[high] - base) * (1 - slack) >= limit[high]:
        high -= 1
    state[LOWEST], state[HIGHEST] = low, high
    return low <= high


@compiled
def _sort_down(values: Array, order: Array, count: int) -> None:
    """Insertion sort, since a child's order is close to its parent's."""
    for i in range(count):
        place, value = i, values[i]
        while place and values[order[place - 1]] < value:
            order[place] = order[place - 1]
            place -= 1
        order[place] = i


@compiled
def _drop_term(stack: Stack, scratch: Scratch, depth: int, child: int) -> None:
    """Eliminate a term from w and V's diagonal, and find the later terms' new t. V's update is left in `pivots`."""
    starts, count = stack.starts[depth], stack.state[depth, COUNT]
    width, first, rest = starts[count], starts[child], starts[child + 1]
    V, pivots, block = stack.arena[stack.state[depth, PLACE] :], scratch.pivots, scratch.block
    coef, diagonal, rises = scratch.numbers[0], scratch.numbers[1], scratch.numbers[2]
    for j in range(first, width):
        coef[j], diagonal[j] = stack.coef[depth, j], V[j * width + j]
    for a in range(rest - first):
        at = first + a
        scale = 1 / np.sqrt(diagonal[at])
        step = coef[at] * scale
        for j in range(at + 1, width):
            entry = V[at * width + j]
            for b in range(a):
                entry -= pivots[b, at] * pivots[b, j]
            entry = pivots[a, j] = entry * scale
            coef[j] -= entry * step
            diagonal[j] -= entry * entry
    for i in range(count - child - 1):
        start, size = starts[child + 1 + i], starts[child + 2 + i] - starts[child + 1 + i]
        rises[i] = coef[start] ** 2 / diagonal[start]
        if size == 1:
            continue
        for a in range(size):
            block[a, size] = coef[start + a]
            for b in range(size):
                block[a, b] = V[(start + a) * width + start + b]
                for c in range(rest - first):
                    block[a, b] -= pivots[c, start + a] * pivots[c, start + b]
        for a in range(1, size):
            for b in range(a, size):
                subtract_multiple(
                    block[b, a : size + 1], block[a - 1, a : size + 1], block[b, a - 1] / block[a - 1, a - 1]
                )
            rises[i] += block[a, size] ** 2 / block[a, a]


@compiled
def _fill_frame(stack: Stack, scratch: Scratch, depth: int, child: int) -> None:
    """Write the child's terms, w and V in their new order."""
    state, starts, new = stack.state, stack.starts[depth], depth + 1
    order, source, row = scratch.places[0], scratch.places[1], scratch.numbers[3]
    width, parent_width = 0, starts[state[depth, COUNT]]
    for i in range(state[new, COUNT]):
        old = child + 1 + order[i]
        stack.terms[new, i], stack.rises[new, i] = stack.terms[depth, old], scratch.numbers[2, order[i]]
        stack.starts[new, i] = width
        for j in range(starts[old], starts[old + 1]):
            source[width], stack.coef[new, width] = j, scratch.numbers[0, j]
            width += 1
    stack.starts[new, state[new, COUNT]] = width
    parent, V = stack.arena[state[depth, PLACE] :], stack.arena[state[new, PLACE] :]
    for a in range(width):
        for b in range(width):
            V[np.uint64(a * width + b)] = parent[np.uint64(source[a] * parent_width + source[np.uint64(b)])]
    for c in range(starts[child + 1] - starts[child]):
        for b in range(width):
            row[b] = scratch.pivots[c, source[b]]
        for a in range(width):
            subtract_multiple(V[a * width : (a + 1) * width], row, row[a])


@compiled
def _add_summed_bound(costs: Array, stack: Stack, scratch: Scratch, new: int, size: int) -> None:
    state, starts = stack.state[new], stack.starts[new]
    count = state[COUNT]
    width, V = starts[count], stack.arena[state[PLACE] :]
    scales, shares, order = scratch.numbers[4], scratch.numbers[5], scratch.places[2]
    for j in range(width):
        scales[j] = 1 / np.sqrt(V[j * width + j])
    for i in range(count):
        shares[i] = 0.0
        for j in range(starts[i], starts[i + 1]):
            row, total = V[j * width : (j + 1) * width], 0.0
            for k in range(width):
                total += abs(row[k]) * scales[k]
            shares[i] += stack.coef[new, j] ** 2 * scales[j] / total
        shares[i] /= costs[stack.terms[new, i]]
    _sort_down(shares, order, count)
    bound = stack.rss[new]
    for i in range(count - 1, -1, -1):
        for _ in range(costs[stack.terms[new, order[i]]]):
            size -= 1
            bound += shares[order[i]]
            if state[LOWEST] <= size <= state[HIGHEST]:
                stack.bounds[new, size] = max(stack.bounds[new, size], bound)
