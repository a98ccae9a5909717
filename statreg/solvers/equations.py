"""Maximum likelihood for a categorical response, by Newton's loop over all its equations at once.

The columns are conditioned as for one equation. Separation is that of the binary comparisons which each row implies
(Albert and Anderson 1984), so the same linear programme finds it.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.linalg import qr

from statreg.design import Basis, Block, Design, EquationsBasis
from statreg.design.block import times
from statreg.design.design import Totals, block_totals
from statreg.design.equations import Equations, sent_far
from statreg.design.matrix import EquationMatrix, Matrix, as_dense, magnitudes, take_rows
from statreg.errors import SeparationError, StatregError
from statreg.limits import check_memory
from statreg.linalg import Array, cholesky
from statreg.losses.categorical import CategoricalLoss, outcome_totals
from statreg.losses.families import Binomial
from statreg.losses.kernels import glm_loss
from statreg.solvers.conditioning import Conditioned, condition
from statreg.solvers.newton import Newton, StalledError
from statreg.solvers.objective import Objective
from statreg.solvers.separation import (
    CANCELLED,
    COMPLETE,
    Separation,
    cancelled_product,
    describe_separation,
    separating_direction,
)
from statreg.solvers.solution import Coefficients, Solution

FLAT = 1e-6  # the least share of its first curvature that a direction can keep without being checked for separation
SAMPLE_ROWS_EACH, WELL_SAMPLED = 100, 0.05  # for each coefficient; the same share for a sample to be trusted
AHEAD = 4.0  # where Newton has stalled, some separated rows may have got only a part of the way


@dataclass(frozen=True, eq=False)
class OutcomeSeparation(Separation):
    """Along its direction, each row that it moves loses all chance of some outcomes."""

    loss: Any = None

    def shifts(self, X: EquationMatrix) -> Array:
        return self.loss.link.shifts(*_pushes(X, self.direction))

    def applied(self, X: Matrix, eta: Array) -> Array:
        """NaN where the outcomes that remain depend on coefficients that the data leaves open."""
        assert isinstance(X, EquationMatrix)
        shifts, link = self.shifts(X), self.loss.link
        mixed = self.null @ np.random.default_rng(0).uniform(1, 2, self.null.shape[1])
        return np.where(link.is_open(shifts, *_pushes(X, mixed)), np.nan, sent_far(eta, shifts))


def _pushes(X: EquationMatrix, direction: Array) -> tuple[Array, Array]:
    """How each linear predictor moves along it, and how much of that may be rounding."""
    return X @ direction, CANCELLED * (magnitudes(X.inner) @ np.abs(X.equations.table(direction)).T).T


def marginal_start(design: Design, loss: CategoricalLoss) -> Array:
    """The intercepts that give each outcome its share of the rows, and nothing else."""
    equations, totals = design.equations, outcome_totals(design)
    assert equations is not None
    if not totals.all():
        raise StatregError("These rows lack one of the response's outcomes.")
    table = np.zeros((equations.count, equations.width))
    if design.intercept and equations.width:

        def sums(block: Block) -> tuple[float, Array]:
            assert isinstance(block.X, EquationMatrix)
            offset = 0.0 if block.offset is None else times(block.offset, block.mass).sum()
            first = as_dense(take_rows(block.X.inner, slice(1)))[:, 0]
            return offset, np.array([first.sum(), len(first)])

        offset, (constants, count) = design.reduce(sums)
        table[:, 0] = (loss.link(totals / totals.sum()) - offset / totals.sum()) * (count / constants)
    natural = replace(equations, coding=None).gradient(table)
    return natural if equations.coding is None else equations.coded(natural)


def condition_equations(design: Design, loss: CategoricalLoss) -> Conditioned:
    """Its `gram` is the information at the start, as if there were no offset."""
    raw = design.equations
    assert raw is not None
    check_memory(4 * raw.size, raw.size, "The covariance matrices", "Use fewer outcomes or columns, or a lasso.")
    columns = condition(design.without_effects())
    basis = EquationsBasis.of(raw, columns.basis, raw.on(columns.design.width))
    working = design.in_basis(basis).stored()
    start = marginal_start(working, loss)
    assert working.equations is not None
    information = _marginal_information(working.equations, loss, outcome_totals(working), columns.gram)
    return Conditioned(design, basis, working, information, None, start, columns.norms)


def _marginal_information(equations: Equations, loss: CategoricalLoss, totals: Array, gram: Array) -> Array:
    """Where every row has the outcomes' overall shares, so that it needs only the columns' Gram matrix."""
    shares = totals / totals.sum()
    outcomes = Block(np.zeros((len(shares), 0)), np.arange(len(shares)), shares)
    roots = loss.information(outcomes, np.tile(loss.link(shares)[:, None], len(shares))).roots()
    mean = sum(root @ root.T for root in roots)
    if not equations.shares_slopes:
        return np.kron(mean, gram)
    cross = -np.outer(np.sum(mean, axis=0), gram[0, 1:])
    return np.block([[np.sum(mean) * gram[1:, 1:], cross.T], [cross, gram[0, 0] * mean]])


def _from_a_sample(problem: Conditioned, loss: CategoricalLoss) -> Newton | None:
    """Its fit and Hessian save most of the work on many rows, unless it lacks what some coefficient rests on."""
    design, size = problem.design, max(SAMPLE_ROWS_EACH * problem.design.width, 10_000)
    if design.totals.rows < 4 * size:
        return None
    sample = Design.of(design.sample(size))
    objective, growth = Objective(sample, loss), design.totals.weight / sample.totals.weight
    with suppress(StalledError):
        coef = Newton(problem.start, problem.gram / growth).minimise(objective, tolerance=1.0)
        hessian = growth * np.asarray(objective(coef, 0.0).hessian)
        if cholesky(hessian - WELL_SAMPLED * problem.gram) is not None:
            return Newton(coef, hessian)
    return None


def solve_equations(design: Design, loss: CategoricalLoss, cure: str) -> Solution:
    """`cure` is what to suggest under complete separation."""
    problem = condition_equations(design, loss)
    newton, stalled = _from_a_sample(problem, loss) or Newton(problem.start, problem.gram), None
    try:
        newton.minimise(Objective(problem.design, loss))
    except StalledError as error:
        stalled = error
    value, _, information = Objective(problem.design, loss)(newton.coef, 0.0)
    coefficients = Coefficients.of(problem, newton.coef)
    is_flat = stalled or cholesky(information - FLAT * problem.gram) is None
    if is_flat and (separated := _if_separated(problem, loss, coefficients, AHEAD if stalled else 1.0, cure)):
        return separated
    if stalled:
        raise stalled
    return Solution(problem.design, coefficients, loss, known_deviance=2 * value, known_information=information)


def _if_separated(
    problem: Conditioned, loss: CategoricalLoss, reached: Coefficients, ahead: float, cure: str
) -> Solution | None:
    """The fit in the limit, if the coefficients `reached` are on their way to infinity.

    The rows that `ahead` times those would fit all but perfectly are the suspects.
    """
    if loss.separates(problem.design.at(reached.working)):
        raise SeparationError(COMPLETE.format(cure))
    kept, binary = problem.basis.kept, glm_loss(Binomial(), loss.binary_link)
    raw = problem.raw.columns(kept).stored()
    parts = raw.parts.map(loss.comparisons)
    pairs = Design(parts, Totals(*parts.reduce(block_totals)), raw.width)
    if (direction := separating_direction(pairs, binary, ahead * reached.finite[kept])) is None:
        return None
    others = pairs.filtered(lambda block: cancelled_product(block.X, direction) == 0)
    if not others.totals.rows:
        raise SeparationError(COMPLETE.format(cure))
    found = describe_separation(pairs, binary, direction, condition(others))
    separation = OutcomeSeparation(**vars(found), loss=loss).embedded(kept, problem.raw.width)

    # The working coefficients that the other comparisons cannot determine are held at zero.
    null = np.linalg.solve(reached.back_transform, found.null)
    pinned = qr((null * np.sqrt(problem.gram.diagonal())[:, None]).T, mode="r", pivoting=True)[1][: null.shape[1]]
    chosen = np.delete(np.arange(len(null)), pinned)
    basis = problem.basis.restrict(chosen) if isinstance(problem.basis, EquationsBasis) else Basis(len(null), chosen)

    def in_the_limit(block: Block) -> Block:
        assert isinstance(block.X, EquationMatrix)
        return block.replace(X=replace(basis.apply(block.X), shifts=separation.shifts(block.X).T))

    design = replace(problem.raw.in_basis(basis), view=problem.raw.viewed(in_the_limit).view).stored()
    start = reached.working - null @ np.linalg.solve(null[pinned], reached.working[pinned])
    working = Newton(start[chosen]).minimise(Objective(design, loss))
    rows = design.reduce(lambda block: int(np.any(cast(EquationMatrix, block.X).shifts, axis=1).sum()))
    coefficients = Coefficients(basis, working, basis.expand(working), reached.aliased, replace(separation, rows=rows))
    return Solution(design, coefficients, loss, known_edf=len(kept))
