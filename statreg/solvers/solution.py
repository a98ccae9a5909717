"""What a solver found: the coefficients, and the rows and coordinates in which it found them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from statreg.design import Basis, Block, Design
from statreg.design.block import times
from statreg.design.levels import LevelSystem
from statreg.design.matrix import AbsorbedMatrix, EquationMatrix, Matrix, gram, quadratic_forms
from statreg.lazy import lazy
from statreg.linalg import Array, invert_symmetric
from statreg.losses import Loss
from statreg.solvers.absorbed.effects import Effects
from statreg.solvers.absorbed.large_factor import LargeFactor
from statreg.solvers.conditioning import Conditioned
from statreg.solvers.hat_blocks import HatBlocks
from statreg.solvers.separation import Separation, widened

NO_COLUMNS = np.zeros(0, int)


@dataclass(frozen=True, eq=False)
class Coefficients:
    """They hold no rows, so they are cheap to send to each partition."""

    basis: Basis
    working: Array  # in the coordinates of `basis`
    finite: Array  # in the data's units, with zero for a column that is aliased or left out
    aliased: Array
    separation: Separation | None = None
    effects: Effects | None = None

    @staticmethod
    def of(problem: Conditioned, working: Array, finite: Array | None = None) -> "Coefficients":
        basis = problem.basis
        aliased = NO_COLUMNS if basis.columns is None else np.setdiff1d(np.arange(basis.width), basis.columns)
        return Coefficients(basis, working, basis.expand(working) if finite is None else finite, aliased)

    @property
    def params(self) -> Array:
        """As reported: NaN if aliased, and infinite if separated."""
        params = self.finite.copy() if self.separation is None else self.finite + self.separation.limits
        params[self.aliased] = np.nan
        return params

    @lazy
    def back_transform(self) -> Array:
        """The matrix that takes working coefficients to those of `basis.kept`."""
        return self.basis.local().expand(np.eye(len(self.working)))

    def eta(self, X: Matrix, offset: Array | None) -> Array:
        """The linear predictor of any rows, infinite for those that separation decides."""
        if self.effects and isinstance(X, AbsorbedMatrix):
            limit, moved = self.effects.limit(X.levels), self.separation.limit(X) if self.separation else 0
            eta = X @ np.append(self.finite, self.effects.finite)
            eta += np.where(np.isinf(limit) | (moved == 0), limit, moved)
        else:
            eta = X @ self.finite if self.separation is None else self.separation.applied(X, X @ self.finite)
        return eta if offset is None else eta + offset

    def in_working_columns(self, block: Block) -> Block:
        """Rows of the design, with any effects taken out of their columns."""
        block = block.replace(X=self.basis.apply(block.X))
        return block if self.effects is None else block.within(self.effects.projection)

    def embedded(self, columns: Array, width: int) -> "Coefficients":
        """These, for some columns, among those of a wider design. Any effects stay at the end."""
        separation = self.separation and self.separation.embedded(columns, width)
        basis = replace(self.basis, width=width, columns=columns[self.basis.kept])
        return Coefficients(
            basis, self.working, widened(self.finite, columns, width), columns[self.aliased], separation, self.effects
        )


class Absorption(NamedTuple):
    """How a solution came by its effects."""

    design: Design  # with the factors still beside the working columns
    coef: Array  # for that
    rank: int  # the number of effects that the likelihood has
    rows_set_aside: int = 0  # as their level's responses are all at one end of their range
    are_reported: bool = False  # as the coefficients of a plain factor
    correction: str = ""  # a note on how the bias of short panels was removed, if it was
    conditional_null: float | None = None  # for a conditional likelihood, its deviance without the slopes


class Hat(NamedTuple):
    """The inverse of X'WX in the hat matrix, for working columns and for any effects that they are orthogonal to."""

    inverse: Array
    system: LevelSystem | None = None

    def forms(self, block: Block) -> Array:
        forms = quadratic_forms(block.X, self.inverse)
        return forms if self.system is None or block.levels is None else forms + self.system.forms(block.levels)

    def solve(self, right: Array) -> Array:
        slopes = self.inverse @ right[: len(self.inverse)]
        return slopes if self.system is None else np.append(slopes, self.system.solve(right[len(slopes) :]))


@dataclass(frozen=True, eq=False)
class Solution:
    """`design` holds the rows and working columns that inference rests on. `loss` is at its estimated scale."""

    design: Design
    coefficients: Coefficients
    loss: Loss
    # Where the solver has one of the next four, it replaces the property of that name.
    known_gram: Array | None = None
    known_inverse: Array | None = None
    known_deviance: float | None = None
    known_edf: float | None = None
    penalty_hessian: Array | None = None
    active: Array | None = None  # the columns that a penalty has left in the model
    initial: Array | None = None  # the working coefficients of a first stage that the errors must allow for
    known_information: Array | None = None
    absorption: Absorption | None = None
    eliminated: "Eliminated | None" = None  # where a large plain factor was solved for by absorbing it

    @staticmethod
    def of(
        problem: Conditioned,
        design: Design,
        coefficients: Coefficients,
        loss: Loss,
        deviance: float | None = None,
        initial: Array | None = None,
    ) -> "Solution":
        """`design` is the problem's, stored or not."""
        if problem.sampled:
            return Solution(design, coefficients, loss, known_deviance=deviance, initial=initial)
        return Solution(design, coefficients, loss, problem.gram, problem.inverse, deviance, initial=initial)

    @property
    def working(self) -> Array:
        return self.coefficients.working

    @property
    def is_shrunk(self) -> bool:
        """Whether a penalty pulls on the coefficients. A best subset's does not."""
        return self.penalty_hessian is not None

    @property
    def edf(self) -> float:
        return self.design.width + self.loss.extra_parameters if self.known_edf is None else self.known_edf

    @property
    def rank(self) -> int:
        """The number of coefficients, effects included, that `design`'s rows were fitted with."""
        return self.design.width + (self.coefficients.effects.system.rank if self.coefficients.effects else 0)

    @property
    def absorbed(self) -> tuple[Absorption, Effects]:
        """For a solution that is known to have effects."""
        assert self.absorption is not None
        assert self.coefficients.effects is not None
        return self.absorption, self.coefficients.effects

    def hat(self, inverse: Array) -> Hat:
        return Hat(inverse, self.coefficients.effects.system if self.coefficients.effects else None)

    @property
    def with_effects(self) -> tuple[Design, Array]:
        """For fitting again: the design with any absorbed factors beside it, and the coefficients for that."""
        if self.absorption is None:
            return self.design, self.working
        levels = self.absorption.design.levels
        design = self.design.viewed(lambda block: block.replace(X=block.with_effects, levels=None))
        return replace(design, levels=levels), np.append(self.working, np.zeros(sum(levels)))

    def hessian(self, weights: Callable[[Block], Array | None]) -> Any:
        """X'WX with other weights, under which the columns are no longer orthogonal to any effects."""
        return self.design.reduce(lambda block: gram(block.with_effects, weights(block)))

    @lazy
    def fitted(self) -> Design:
        """The rows with their linear predictor."""
        return self.absorption.design.at(self.absorption.coef) if self.absorption else self.design.at(self.working)

    @lazy
    def deviance(self) -> float:
        return self.loss.deviance(self.fitted) if self.known_deviance is None else self.known_deviance

    @lazy
    def gram(self) -> Array:
        """X'WX with the prior weights."""
        if self.design.equations:  # whose rows have no weights but the loss's
            return self.information
        return self.design.gram() if self.known_gram is None else self.known_gram

    @lazy
    def gram_inverse(self) -> Array:
        return invert_symmetric(self.gram) if self.known_inverse is None else self.known_inverse

    @lazy
    def information(self) -> Array:
        """X'WX with the loss's curvature, or for a likelihood its expectation, as the weights."""
        if self.known_information is not None:
            return self.known_information
        return self.gram if self.loss.is_quadratic else information_matrix(self.design, self.loss, self.working)

    def inverse_hessian(self, information: Array) -> Array:
        """Of the whole objective, penalty included, given the loss's Hessian."""
        return invert_symmetric(information if self.penalty_hessian is None else information + self.penalty_hessian)

    def residuals(self, block: Block) -> Array:
        """Of a block of `design`, scaled to a common variance."""
        return block.residuals(block.eta(self.working))

    def embedded(self, columns: Array, width: int) -> "Solution":
        """This fit of some columns, as a fit of a wider design."""
        return replace(self, coefficients=self.coefficients.embedded(columns, width))


class Eliminated(NamedTuple):
    factor: LargeFactor
    design: Design  # the model's, with that factor absorbed
    solution: Solution  # of that


def information_matrix(design: Design, loss: Loss, coef: Array) -> Any:
    return design.reduce(lambda block: gram(block.X, times(loss.information(block, block.eta(coef)), block.freq)))


def unit_leverages(block: Block, eta: Array, loss: Loss, hat: Hat) -> Array:
    """The hat matrix's diagonal for each unit of a row's frequency, for a block in working coordinates."""
    if isinstance(block.X, EquationMatrix):
        return HatBlocks.of(block.X, loss.information(block, eta), hat.inverse).largest
    return times(hat.forms(block), loss.working_weights(block, eta))


def leverages(block: Block, eta: Array, loss: Loss, hat: Hat) -> Array:
    """The same for one observation, which carries its sampling weight."""
    return times(unit_leverages(block, eta, loss, hat), block.sampling)
