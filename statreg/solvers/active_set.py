"""The lasso and elastic net on a Gram matrix, solved exactly by an active-set method (Osborne and others 2000).

A Cholesky factor is updated as columns enter and leave, each at the cost of one sweep of coordinate descent. Unlike
coordinate descent it does not slow down on correlated columns, and it ends at the optimum rather than near it.
"""

import numpy as np

from statreg.linalg import Array
from statreg.solvers.compiled import compiled, dot, kernel, subtract_multiple
from statreg.tolerances import TINY

LEAST_CURVATURE = 1e-280  # below this, a column's pivot could underflow to zero
PAST_THRESHOLD = 1 + 1e-11  # how far a slope must exceed its penalty, so that rounding admits nothing
SLOPE_ROUNDING = 1e-14  # relative to the fit's size
LEAST_PIVOT, DEPENDENT_PIVOT = 1e-13, 1e-9  # as shares of a column's own curvature
SETTLED = 1e-25  # a sweep's squared change, relative to the fit's


@kernel
def _solve_transposed(root: Array, count: int, values: Array) -> None:
    for a in range(count):
        values[a] /= root[a, a]
        subtract_multiple(values[a + 1 : count], root[a, a + 1 : count], values[a])


@kernel
def _remove(root: Array, order: Array, signs: Array, count: int, index: int) -> None:
    """Delete a column, and rotate the rows below it back to a triangle."""
    for a in range(count):
        row = root[a, max(index, a - 1) : count]
        for b in range(len(row) - 1):
            row[b] = row[b + 1]
    for a in range(index, count - 1):
        order[a], signs[a] = order[a + 1], signs[a + 1]
        upper, lower = root[a, a : count - 1], root[a + 1, a : count - 1]
        length = np.hypot(upper[0], lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for b in range(len(upper)):
            upper[b], lower[b] = cos * upper[b] + sin * lower[b], cos * lower[b] - sin * upper[b]


@kernel
def _descend(
    right: Array, l1: Array, coef: Array, root: Array, order: Array, signs: Array, count: int, target: Array
) -> int:
    """Move to the minimum over the active columns, dropping each that would change sign on the way."""
    while True:
        for a in range(count):
            target[a] = right[order[a]] - l1[order[a]] * signs[a]
        _solve_transposed(root, count, target)
        for a in range(count - 1, -1, -1):
            target[a] = (target[a] - dot(root[a, a + 1 : count], target[a + 1 : count])) / root[a, a]
        length, leaving = 1.0, -1
        for a in range(count):
            now = coef[order[a]]
            if signs[a] * target[a] < 0 and now / (now - target[a]) <= length:
                length, leaving = max(now / (now - target[a]), 0.0), a
        for a in range(count):
            coef[order[a]] += length * (target[a] - coef[order[a]])
        if leaving < 0:
            return count
        coef[order[leaving]] = 0.0
        _remove(root, order, signs, count, leaving)
        count -= 1


@compiled
def solve_active_set(
    gram: Array, right: Array, l1: Array, l2: Array, coef: Array, root: Array, order: Array, signs: Array, count: int
) -> int:
    """Minimise w'Gw/2 - right'w + l1'|w| + l2'w^2/2 in place.

    `root` is the Cholesky factor of G + diag(l2) on the first `count` columns of `order`. Gives the number of active
    columns, or -1 if no minimum was found, as when a column has a slope but no curvature.
    """
    width = len(coef)
    slope, excess, work = np.empty(width), np.empty(width), np.empty(width)
    entered, stalls = -1, 0
    for _ in range(100 + 20 * width):
        count = _descend(right, l1, coef, root, order, signs, count, work)
        stalls = stalls + 1 if entered >= 0 and coef[entered] == 0 else 0
        size = 0.0
        for j in range(width):
            slope[j] = right[j]
        for a in range(count):
            j = order[a]
            subtract_multiple(slope, gram[j, :width], coef[j])
            size += gram[j, j] * coef[j] ** 2
        if not np.isfinite(size):
            return -1
        for j in range(width):
            excess[j] = (abs(slope[j]) - l1[j] * PAST_THRESHOLD) / np.sqrt(gram[j, j] + TINY)
        for a in range(count):
            excess[order[a]] = 0.0  # with the test below, no column enters twice, so `count` stays within `width`
        entered = -1
        for _ in range(1 if stalls else 4 + count // 8):
            j = int(np.argmax(excess))
            if excess[j] <= SLOPE_ROUNDING * np.sqrt(size) or stalls > 2:  # what is left is rounding
                break
            if not np.isfinite(excess[j]) or not gram[j, j] + l2[j] > LEAST_CURVATURE:
                return -1
            excess[j] = 0.0
            for a in range(count):
                work[a] = gram[j, order[a]]
            _solve_transposed(root, count, work)
            pivot = gram[j, j] + l2[j] - dot(work[:count], work[:count])
            if entered >= 0 and pivot < DEPENDENT_PIVOT * gram[j, j]:
                continue  # a dependent column enters only alone, and then pushes another out
            for a in range(count):
                root[a, count] = work[a]
            root[count, count] = np.sqrt(max(pivot, LEAST_PIVOT * gram[j, j]))
            order[count], signs[count] = j, np.sign(slope[j]) * (l1[j] > 0)
            count += 1
            if entered < 0:
                entered = j
        if entered < 0:
            return count
    return -1


@compiled
def sweep_groups(gram: Array, slope: Array, coef: Array, starts: Array, l1: Array, sweeps: int) -> bool:
    """Proximal steps for the group lasso, one group at a time. `slope` is right - Gw. True once nothing moves."""
    width = len(coef)
    moved = np.empty(width)
    for _ in range(sweeps):
        change = size = 0.0
        for group in range(len(starts)):
            start, stop = starts[group], starts[group + 1] if group + 1 < len(starts) else width
            curvature, norm = TINY, 0.0
            for j in range(start, stop):
                row = 0.0
                for k in range(start, stop):
                    row += abs(gram[j, k])
                curvature = max(curvature, row)
            for j in range(start, stop):
                moved[j] = coef[j] * curvature + slope[j]
                norm += moved[j] ** 2
            shrink = (1 - l1[group] / np.sqrt(norm)) / curvature if norm > (l1[group] * PAST_THRESHOLD) ** 2 else 0.0
            for j in range(start, stop):
                step = shrink * moved[j] - coef[j]
                if step != 0:
                    subtract_multiple(slope, gram[j, :width], step)
                    coef[j] = shrink * moved[j]
                change += curvature * step * step
                size += curvature * coef[j] ** 2
        if change <= SETTLED * size:
            return True
    return False
