"""From a solution with the effects among its coefficients to one in the slopes alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from statreg.design import Block, Design, WithinBasis
from statreg.design.block import times
from statreg.design.levels import LevelSystem
from statreg.design.matrix import AbsorbedMatrix, gram
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.losses.location import LocationLoss, Quantile
from statreg.solvers.absorbed.effects import Effects
from statreg.solvers.absorbed.perfect import informative_rows, levels_of
from statreg.solvers.generalised import condition_for
from statreg.solvers.newton import Newton
from statreg.solvers.objective import Objective
from statreg.solvers.quantile import solve_quantile
from statreg.solvers.solution import Absorption, Solution


def solve_absorbed(design: Design, loss: Loss, solve: Callable[[Design], Solution]) -> Solution:
    """`solve` gives the slopes and the effects together, for rows that no effect fits perfectly."""
    rows, push = informative_rows(design, loss)
    solution = within(solve(rows), push)
    absorption, _ = solution.absorbed
    lost = design.totals.rows - solution.design.totals.rows
    rank = rank_of(design) if lost else absorption.rank
    absorption = absorption._replace(rank=rank, rows_set_aside=design.totals.rows - rows.totals.rows)
    return replace(solution, absorption=absorption, known_edf=solution.edf + rank)


def rank_of(design: Design) -> int:
    """Of the absorbed factors' dummies."""
    return LevelSystem(design.reduce(lambda block: levels_of(block).gram(None))).rank


def within(solution: Solution, push: Array | None) -> Solution:
    """The columns lose their weighted fit by the effects, and the offset gains what keeps the fit as it is.

    The slopes are then orthogonal to the effects, so that their covariance needs only their own columns.
    """
    design, loss, coefficients, coef = solution.design, solution.loss, solution.coefficients, solution.working
    has_prior_weights = isinstance(loss, LocationLoss)
    if has_prior_weights:
        eliminated = solution.gram.eliminated  # type: ignore[attr-defined]
    else:
        eliminated = design.gram(lambda block: times(loss.information(block, block.eta(coef)), block.freq)).eliminated
    (slopes, effects), basis = np.split(coef, [design.width]), coefficients.basis
    projection = total = eliminated.projection
    shifted = effects + projection @ slopes
    if isinstance(basis, WithinBasis):
        total = projection + basis.projection @ basis.transform
        basis = basis.of_slopes

    def demeaned(block: Block) -> Block:
        assert isinstance(block.X, AbsorbedMatrix)
        offset = block.X.levels @ shifted
        offset = offset if block.offset is None else offset + block.offset
        return block.within(projection).replace(offset=offset)

    finite, fitted_effects = np.split(coefficients.finite, [basis.width])
    return replace(
        solution,
        design=replace(design.viewed(demeaned), levels=(), is_coded=None),
        coefficients=replace(
            coefficients,
            basis=basis,
            working=slopes,
            finite=finite,
            effects=Effects(fitted_effects, eliminated.system, total, push),
        ),
        known_gram=eliminated.schur if has_prior_weights else None,
        known_inverse=eliminated.inverse if has_prior_weights else None,
        known_information=None if has_prior_weights else eliminated.schur,
        absorption=Absorption(design, coef, eliminated.system.rank),
    )


def completed(design: Design, loss: Loss, slopes: Array) -> Array:
    """With the effects that fit best beside these slopes, if the design has any. None may be infinite."""
    if not design.levels:
        return slopes

    def fixed(block: Block) -> Block:
        assert isinstance(block.X, AbsorbedMatrix)
        offset = block.X.inner @ slopes
        offset = offset if block.offset is None else offset + block.offset
        return block.replace(X=AbsorbedMatrix(np.empty((len(block), 0)), block.X.levels), offset=offset)

    rows = replace(design.viewed(fixed).stored(), width=0, is_coded=None, precedence=None)
    problem = condition_for(rows, loss)
    if loss.is_quadratic:
        return np.append(slopes, problem.start)
    if isinstance(loss, Quantile):
        return np.append(slopes, solve_quantile(rows, loss.tau, problem.start, problem.gram))
    return np.append(slopes, Newton(problem.start).minimise(Objective(rows, loss)))


def fitted_by(design: Design, slopes: Array, loss: Loss) -> Design:
    """As `Design.at`, with any effects at their best."""
    return design.at(completed(design, loss, slopes))


def least_squares_within(design: Design) -> tuple[Design, LevelSystem]:
    """With the effects taken out of the response too, so that least squares can forget them."""

    def sums(block: Block) -> tuple[Any, Array]:
        return gram(block.X, block.mass), levels_of(block).sums(times(block.target, block.mass))

    products, right = design.reduce(sums)
    eliminated = products.eliminated
    of_response = eliminated.system.solve(right)

    def demeaned(block: Block) -> Block:
        assert isinstance(block.X, AbsorbedMatrix)
        y = block.target - block.X.levels @ of_response
        return block.within(eliminated.projection).replace(y=y, offset=None)

    return replace(design.viewed(demeaned), levels=(), is_coded=None, intercept=False), eliminated.system
