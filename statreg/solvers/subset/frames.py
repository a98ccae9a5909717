"""The nodes of the downward search, and the compiled arithmetic that gives their bounds.

A node holds V = (X'X)^-1 and the coefficients w of the terms that may still be dropped. Three bounds on the residual
sum of squares of the models below it are used:

- Dropping term j raises it by t_j = w_j' V_jj^-1 w_j, and dropping several by at least the largest of their t.
- Dropping the columns S raises it by at least 2 a'w - a'Va over S, for any a. Counting only the positive terms of
  a'Va, and all of each row of them, makes that a sum of one share for each column.
- The model of the terms kept for good, and the best with one term more, are computed exactly, upwards.
"""

from typing import NamedTuple

import numpy as np

from statreg.linalg import Array
from statreg.solvers.compiled import kernel, subtract_multiple

# A node's state: its terms' number, the next child, the size and columns kept for good, whether those are factored,
# the range of sizes still open, where its V starts in the arena, and the term whose dropping made it.
COUNT, NEXT, KEPT, KEPT_COLUMNS, FACTORED, LOWEST, HIGHEST, PLACE, DROPPED = range(9)
# The rows of `Scratch.numbers` and `Scratch.indices`. Few arrays keep the calls between kernels cheap.
COEF, DIAGONAL, RISES, ROW, SCALES, DUAL, SHARES = range(7)
ORDER, SOURCE, SHARE_ORDER = range(3)


class Terms(NamedTuple):
    """The last term is a stand-in with no columns, whose dropping opens the root."""

    ids: Array
    costs: Array
    starts: Array
    edges: Array  # rows of (term, parent)
    fixed: Array  # the members of every model here, among all the goal's terms
    columns: Array  # one in each row, then the response
    gram: Array
    base: float  # the full model's residual sum of squares
    slack: float  # the relative error that rounding may cause


class Stack(NamedTuple):
    """One row for each depth."""

    state: Array
    rss: Array
    terms: Array
    rises: Array
    starts: Array
    coef: Array
    bounds: Array  # by size
    arena: Array  # the matrices V, end to end
    out: Array  # for each term, 1 if dropped


class Kept(NamedTuple):
    """A Cholesky factorisation that follows the kept columns. Row k holds the state after the first k of them."""

    factor: Array
    squares: Array  # what is left of each column
    along: Array  # each column's product with the residuals
    rss: Array


class Scratch(NamedTuple):
    pivots: Array
    block: Array
    numbers: Array
    indices: Array
    columns: Array


@kernel
def keep_column(gram: Array, kept: Kept, level: int, column: int) -> None:
    row, scale = kept.factor[level], 1 / np.sqrt(kept.squares[level, column])
    for j in range(len(row)):
        row[j] = gram[column, j]
    for earlier in range(level):
        subtract_multiple(row, kept.factor[earlier], kept.factor[earlier, column])
    step = kept.along[level, column] * scale
    for j in range(len(row)):
        row[j] *= scale
        kept.squares[level + 1, j] = kept.squares[level, j] - row[j] * row[j]
        kept.along[level + 1, j] = kept.along[level, j] - row[j] * step
    kept.rss[level + 1] = kept.rss[level] - step * step


@kernel
def best_single_gain(terms: Terms, kept: Kept, level: int, free: Array) -> float:
    """The most that one term of cost one can add to the kept ones; infinite if such a term has several columns."""
    best = 0.0
    for term in free:
        column = terms.starts[term]
        if terms.costs[term] == 1:
            if terms.starts[term + 1] - column > 1:
                return np.inf
            best = max(best, kept.along[level, column] ** 2 / kept.squares[level, column])
    return best


@kernel
def sort_down(values: Array, order: Array, count: int) -> None:
    """Insertion sort, since a child's order is close to its parent's."""
    for i in range(count):
        index, value = i, values[i]
        while index and values[order[index - 1]] < value:
            order[index] = order[index - 1]
            index -= 1
        order[index] = i


@kernel
def drop_term(stack: Stack, scratch: Scratch, depth: int, child: int) -> None:
    """Eliminate a term from w and V's diagonal, and find the later terms' new t. V's update is left in `pivots`."""
    starts, count = stack.starts[depth], stack.state[depth, COUNT]
    width, first, rest = starts[count], starts[child], starts[child + 1]
    V, pivots, block = stack.arena[stack.state[depth, PLACE] :], scratch.pivots, scratch.block
    coef, diagonal, rises = scratch.numbers[COEF], scratch.numbers[DIAGONAL], scratch.numbers[RISES]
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


@kernel
def fill_frame(stack: Stack, scratch: Scratch, depth: int, child: int) -> None:
    """Write the child's terms, w and V in their new order."""
    state, starts, new = stack.state, stack.starts[depth], depth + 1
    order, source, row = scratch.indices[ORDER], scratch.indices[SOURCE], scratch.numbers[ROW]
    width, parent_width = 0, starts[state[depth, COUNT]]
    for i in range(state[new, COUNT]):
        old = child + 1 + order[i]
        stack.terms[new, i], stack.rises[new, i] = stack.terms[depth, old], scratch.numbers[RISES, order[i]]
        stack.starts[new, i] = width
        for j in range(starts[old], starts[old + 1]):
            source[width], stack.coef[new, width] = j, scratch.numbers[COEF, j]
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


@kernel
def add_summed_bound(costs: Array, stack: Stack, scratch: Scratch, new: int, size: int) -> None:
    state, starts, coef = stack.state[new], stack.starts[new], stack.coef[new]
    count = state[COUNT]
    width, V = starts[count], stack.arena[state[PLACE] :]
    scales, dual, shares = scratch.numbers[SCALES], scratch.numbers[DUAL], scratch.numbers[SHARES]
    order = scratch.indices[SHARE_ORDER]
    for j in range(width):
        scales[j] = np.copysign(1 / np.sqrt(V[j * width + j]), coef[j])
    for j in range(width):
        dual[j] = coef[j] * scales[j] ** 2 / _positive_sum(V[j * width : (j + 1) * width], scales, scales[j])
    for i in range(count):
        shares[i] = 0.0
        for j in range(starts[i], starts[i + 1]):
            shares[i] += 2 * dual[j] * coef[j] - _positive_sum(V[j * width : (j + 1) * width], dual, dual[j])
        shares[i] /= costs[stack.terms[new, i]]
    sort_down(shares, order, count)
    bound = stack.rss[new]
    for i in range(count - 1, -1, -1):
        for _ in range(costs[stack.terms[new, order[i]]]):
            size -= 1
            bound += shares[order[i]]
            if state[LOWEST] <= size <= state[HIGHEST]:
                stack.bounds[new, size] = max(stack.bounds[new, size], bound)


@kernel
def _positive_sum(row: Array, weights: Array, row_weight: float) -> float:
    total = 0.0
    for k in range(len(row)):
        total += max(row[k] * weights[k] * row_weight, 0.0)
    return total
