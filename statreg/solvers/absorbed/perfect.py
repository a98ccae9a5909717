"""Rows that a likelihood with absorbed effects fits perfectly, by sending coefficients to infinity."""

from typing import NamedTuple

import numpy as np

from statreg.design import Block, Design
from statreg.design.levels import Indicators
from statreg.design.matrix import AbsorbedMatrix
from statreg.errors import SeparationError
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.losses.glm import GLMLoss
from statreg.solvers.conditioning import Conditioned, condition, null_space
from statreg.solvers.separation import Separation, cancelled_product

NO_MOVE = 1e-6  # a coefficient's part in the linear predictor, which separation takes past 15
MOST_TRIES = 10


class Informative(NamedTuple):
    design: Design  # the rows that remain
    push: Array | None = None  # as in `Effects`


def levels_of(block: Block) -> Indicators:
    assert isinstance(block.X, AbsorbedMatrix)
    return block.X.levels


def informative_rows(design: Design, loss: Loss) -> Informative:
    """Without the levels whose responses all lie at one end of their range. Each removal may expose more."""
    if not design.levels or not isinstance(loss, GLMLoss) or np.isnan(loss.limits).all():
        return Informative(design)
    (low, high), push = loss.limits, np.zeros(sum(design.levels))

    def inside(block: Block) -> tuple[Array, Array]:
        return levels_of(block).sums(block.y != low), levels_of(block).sums(None if np.isnan(high) else block.y != high)

    while design.totals.rows:
        above, below = design.reduce(inside)
        signs = (above > 0) * 1.0 - (below > 0)
        if not signs.any():
            return Informative(design, push if push.any() else None)
        push = push * (len(design.levels) + 1) + signs  # so that an earlier removal outweighs all the later ones
        design = design.filtered(lambda block, signs=signs: levels_of(block) @ signs == 0)  # type: ignore[misc]
    raise SeparationError(
        "The absorbed effects alone fit every row perfectly: the response does not vary within their levels."
    )


def absorbed_direction(design: Design, loss: GLMLoss, coef: Array) -> Array | None:
    """A direction that separates some rows, given the coefficients at which Newton stopped.

    It is the part of those coefficients that the other rows cannot see. Any row that it moves the wrong way only
    happens to be fitted closely, and joins the others. A linear programme over all the levels would be too large.
    """
    refuted: list[Array] = []

    def signs(block: Block) -> Array:
        found = loss.escapes(block.y, block.eta(coef))
        for direction in refuted:
            found[found * cancelled_product(block.X, direction) < 0] = 0
        return found

    for _ in range(MOST_TRIES):
        others, direction = design.filtered(lambda block: signs(block) == 0), coef
        if others.totals.rows:
            rest = condition(others.changed(lambda block: block.replace(y=block.X @ coef, offset=None)))
            direction = coef - rest.basis.expand(rest.start)
        direction = np.where(np.abs(direction) * _reach(design) > NO_MOVE, direction, 0)

        def moves(block: Block, direction: Array = direction) -> Array:
            helped = signs(block) * cancelled_product(block.X, direction)
            return np.array([np.count_nonzero(helped > 0), np.count_nonzero(helped < 0)])

        right, wrong = design.reduce(moves)
        if not wrong:
            return direction if right else None
        refuted.append(direction)
    return None


def _reach(design: Design) -> Array:
    """How far a unit of each coefficient moves the linear predictor."""
    squares = design.without_effects().gram(lambda block: None).diagonal()
    return np.append(np.sqrt(squares), np.ones(sum(design.levels)))


def absorbed_separation(design: Design, direction: Array, rest: Conditioned) -> Separation:
    """A slope that the `rest` of the rows cannot determine, and that `direction` leaves alone, could go either way."""
    null, slopes = np.column_stack([null_space(rest), direction]), direction[: design.width]
    limits = np.where(slopes == 0, np.nan, np.copysign(np.inf, slopes))
    limits[~null[: design.width].any(axis=1)] = 0
    return Separation(direction, null, limits, design.totals.rows - rest.raw.totals.rows)
