"""Exact detection of rows that the model can fit perfectly by sending coefficients to infinity (Konis 2007).

A direction d separates if x'd >= 0 in every row whose response is at the top of its range, x'd <= 0 in those at the
bottom, and x'd = 0 in the rest. A linear programme finds the d that makes the most of these strict. Our own shortcut
is to pose it only for the rows that Newton's loop has all but fitted, within the null space of the others.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from statreg.design import Block, Design
from statreg.design.matrix import EquationMatrix, Matrix, coefficient_count, magnitudes
from statreg.errors import ConvergenceError
from statreg.linalg import Array
from statreg.losses.glm import GLMLoss
from statreg.solvers.conditioning import Conditioned, condition, null_space

CANCELLED = 1e-8  # a sum's share of the size of its terms, below which it is rounding
SAME_DIRECTION = 1e-9
TO_THE_LIMIT = 1e100  # a multiple of a direction at which every row that it moves is fitted perfectly
SOLVED, INFEASIBLE = 0, 2  # linprog's statuses
COMPLETE = (
    "Complete separation: the terms predict the response perfectly in every row, so no finite estimate exists. "
    "Look for a term that restates the response; otherwise use {}."
)


@dataclass(frozen=True, eq=False)
class Separation:
    direction: Array  # along it the separated rows are fitted ever better, and the others stay as they are
    null: Array  # spans the changes that the other rows cannot see
    limits: Array  # for each coefficient: 0 if finite, an infinity, or NaN if it could go either way
    rows: int

    def limit(self, X: Matrix) -> Array:
        """What to add to each row's finite linear predictor."""
        push = cancelled_product(X, self.direction[: coefficient_count(X)])
        return np.select([push > 0, push < 0, self.moves(X)], [np.inf, -np.inf, np.nan], 0.0)

    def applied(self, X: Matrix, eta: Array) -> Array:
        """The rows' linear predictor in the limit, from its finite part."""
        return eta + self.limit(X)

    def moves(self, X: Matrix) -> Array:
        """Which rows, or contrasts, change along directions that the rows not separated cannot see."""
        return moves_along(X, self.null)

    def embedded(self, columns: Array, width: int) -> Self:
        """This, of some columns, among those of a wider design."""
        direction, null, limits = (
            widened(values, columns, width) for values in (self.direction, self.null, self.limits)
        )
        return replace(self, direction=direction, null=null, limits=limits)


def widened(values: Array, columns: Array, width: int) -> Array:
    """With zeros for the other columns. Any effects stay at the end."""
    wide = np.zeros((width, *values.shape[1:]))
    wide[columns] = values[: len(columns)]
    return np.concatenate([wide, values[len(columns) :]])


def cancelled_product(X: Matrix, directions: Array) -> Array:
    """X @ directions, with exact zeros where the terms cancel up to rounding."""
    product = X @ directions
    product[np.abs(product) <= CANCELLED * (magnitudes(X) @ np.abs(directions))] = 0
    return product


def moves_along(X: Matrix, directions: Array) -> Array:
    """Which rows change along any of the directions, which are its columns. X may lack their part in the effects."""
    if isinstance(X, EquationMatrix):
        return moves_along(X.inner, X.equations.table(directions.T).reshape(-1, X.equations.width).T)
    return np.count_nonzero(cancelled_product(X, directions[: coefficient_count(X)]), axis=1) > 0


def separating_direction(design: Design, loss: GLMLoss, coef: Array) -> Array | None:
    """A direction that separates as many rows as any can, given the coefficients at which Newton stopped.

    Every separated row is by then fitted almost perfectly, so the direction is one that the other rows cannot see.
    The design must have full rank.
    """

    def signs(block: Block) -> Array:
        return loss.escapes(block.y, block.eta(coef))

    def count_unseparated(block: Block) -> int:
        return int(np.count_nonzero(signs(block) * (block.X @ coef) <= 0))

    if not design.reduce(count_unseparated):
        return coef
    rest = condition(design.filtered(lambda block: signs(block) == 0))
    null = null_space(rest)
    if not null.shape[1]:
        return None
    rows = _cone(design, loss, coef, null)
    weights = np.delete(coef, rest.basis.kept)
    if not (cancelled_product(rows, weights) > 0).all():
        weights = _most_separating(rows)
    return cancelled_product(null, weights) if (cancelled_product(rows, weights) > 0).any() else None


def describe_separation(design: Design, loss: GLMLoss, direction: Array, rest: Conditioned) -> Separation:
    """Work out where each coefficient goes. `rest` holds the rows that `direction` leaves alone."""
    null = null_space(rest)
    if not null.shape[1]:  # columns so nearly equal that the direction cancels in rows that still tell them apart
        null = direction[:, None]
    rows = _cone(design, loss, TO_THE_LIMIT * direction, null)
    limits = np.zeros(design.width)
    moved = np.flatnonzero(null.any(axis=1))
    signs = np.sign(direction[moved])
    oriented = signs[:, None] * null[moved] / np.abs(null[moved]).max(axis=1, keepdims=True)
    distinct, which = np.unique(oriented.round(12), axis=0, return_inverse=True)
    forced = np.array([_is_forced(rows, function) for function in distinct])[which.ravel()]
    limits[moved] = np.where(forced, np.copysign(np.inf, signs), np.nan)
    return Separation(direction, null, limits, design.totals.rows - rest.raw.totals.rows)


def _cone(design: Design, loss: GLMLoss, coef: Array, null: Array) -> Array:
    """Distinct rows a such that moving by `null @ c` helps a perfectly fitted row when a @ c > 0."""

    def distinct(pieces: list[Array]) -> Array:
        return np.unique(np.vstack(pieces), axis=0)

    def summarise(block: Block) -> Array:
        signs = loss.escapes(block.y, block.eta(coef))
        rows = signs[signs != 0, None] * cancelled_product(block.take(signs != 0).X, null)
        rows = rows[rows.any(axis=1)]
        return distinct([rows / np.abs(rows).max(axis=1, keepdims=True)])

    return design.reduce(summarise, distinct)


def _linear_program(cost: Array, matrix: Any, limits: Array, bounds: Any) -> Any:
    from scipy.optimize import linprog

    result = linprog(cost, A_ub=matrix, b_ub=limits, bounds=bounds)
    if result.status not in (SOLVED, INFEASIBLE):
        raise ConvergenceError(f"The check for separation failed: {result.message}")
    return result


def _column_sizes(rows: Array) -> Array:
    sizes = np.abs(rows).max(axis=0)
    return np.where(sizes > 0, sizes, 1)


def _most_separating(rows: Array) -> Array:
    """Maximise the sum of t subject to rows @ c >= t, with each t between 0 and 1."""
    (count, width), sizes = rows.shape, _column_sizes(rows)
    matrix = sparse.hstack([sparse.csr_array(-rows / sizes), sparse.eye_array(count)])
    cost, bounds = np.append(np.zeros(width), -np.ones(count)), [(None, None)] * width + [(0, 1)] * count
    solution = _linear_program(cost, matrix, np.zeros(count), bounds).x
    return solution[:width] / sizes * (solution[width:].max() > 0.5)


def _is_forced(rows: Array, function: Array) -> bool:
    """Whether `function` is positive along every direction that separates all the rows."""
    if not function.any() or np.abs(rows - function).max(axis=1).min() < SAME_DIRECTION:
        return bool(function.any())
    matrix = np.vstack([-rows, function]) / _column_sizes(rows)
    return _linear_program(0 * function, matrix, np.append(-np.ones(len(rows)), 0), (None, None)).status == INFEASIBLE
