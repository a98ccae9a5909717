"""Mehrotra's predictor and corrector on the dual of quantile regression, as in Portnoy and Koenker (1997).

It minimises the sum of |r| + tilt * r over a change of the coefficients. The dual's variables are the rows' slopes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from statreg.design.matrix import AbsorbedMatrix, coefficient_count, gram
from statreg.linalg import Array, cholesky

DUALITY_GAP = 1e-9  # as a share of a typical residual
TO_THE_BOUNDARY = 0.9995  # the share of the way that a step may go
MOST_STEPS, MOST_ABSORBED_STEPS = 60, 200  # the simplex method finishes what the first leave
UNBOUNDED = 1e8  # typical residuals


class Interior(NamedTuple):
    change: Array  # in the coefficients
    residuals: Array
    gap: float  # or, if it is larger, the share of `pull` that the slopes do not balance


def interior_point(
    X: Array | AbsorbedMatrix, r: Array, tilt: Array, size: float, aim: float = DUALITY_GAP, pull: Array | None = None
) -> Interior:
    """`size` is that of a typical residual. `pull` is the sum of slope times x over rows that are left out."""
    room = np.array([1 + tilt, 1 - tilt])  # from each slope up to +1 and down to -1
    parts = np.array([np.maximum(r, 0), np.maximum(-r, 0)]) + size / 2  # r is their difference
    sides, change, unmet = np.array([[-1.0], [1.0]]), np.zeros(coefficient_count(X)), float(pull is not None)
    for _ in range(MOST_STEPS if isinstance(X, np.ndarray) else MOST_ABSORBED_STEPS):
        gap = np.vdot(room, parts) / room.size
        if max(gap / size, unmet) < aim or not gap < UNBOUNDED * size:
            break
        ratios = parts / room
        weights = 1 / (ratios[0] + ratios[1])
        if (solve := _factorised(X, weights)) is None:
            break
        target = -parts
        for corrected in (False, True):
            excess = target[1] - target[0]
            right = (weights * excess) @ X
            step = solve(right if pull is None else right + unmet * pull)
            move = X @ step
            room_step = sides * (weights * (excess - move))
            parts_step = target - ratios * room_step
            dual, primal = _step_length(room, room_step), _step_length(parts, parts_step)
            if not corrected:
                reached = np.vdot(room + dual * room_step, parts + primal * parts_step) / room.size
                target = (gap * (reached / gap) ** 3 - room_step * parts_step) / room - parts
        room, parts, r = room + dual * room_step, parts + primal * parts_step, r - primal * move
        change, unmet = change + primal * step, unmet * (1 - dual)
    return Interior(change, r, max(gap / size, unmet))


def _factorised(X: Array | AbsorbedMatrix, weights: Array) -> Callable[[Array], Array] | None:
    if isinstance(X, AbsorbedMatrix):
        return gram(X, weights).eliminated.__matmul__
    scaled = X * np.sqrt(weights)[:, None]
    root = cholesky(scaled.T @ scaled)
    return None if root is None else lambda right: lapack.dpotrs(root, right)[0]


def _step_length(values: Array, step: Array) -> float:
    """At most one, and short enough for the values to stay positive."""
    return TO_THE_BOUNDARY / max(TO_THE_BOUNDARY, -(step / values).min())
