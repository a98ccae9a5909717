"""What Newton's loop minimises: a loss summed over a design, and a rule that adds a penalty or a constraint."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import AbsorbedMatrix, gram
from statreg.linalg import Array, solve_positive
from statreg.losses import Loss

CHEAP_HESSIAN_WORK = 1e6  # multiplications
FLAT = 0.01  # a level's curvature, as a share of the weight that is sure to descend


class Local(NamedTuple):
    """The objective at one point. The Hessian is there only if it was asked for."""

    value: float
    gradient: Array
    hessian: Array | None


@dataclass(eq=False)
class Objective:
    design: Design
    loss: Loss

    @property
    def rugged(self) -> bool:
        """Whether to look for other local minima."""
        return False

    @property
    def cheap_hessian(self) -> bool:
        """Whether a Hessian costs little beyond the pass that finds the gradient."""
        design = self.design
        return not design.in_memory or bool(design.levels) or design.totals.rows * design.width**2 < CHEAP_HESSIAN_WORK

    def __call__(self, coef: Array, damping: float | None = None) -> Local:
        """With a Hessian, damped by that much, unless `damping` is None."""

        def summarise(block: Block) -> tuple[float, Array, Array | None]:
            value, slope, curvature = self.loss.derivatives(block, block.eta(coef), damping)
            hessian = None if curvature is None else gram(block.X, times(curvature, block.freq))
            return block.total(value), times(slope, block.freq) @ block.X, hessian

        local = Local(*self.design.reduce(summarise))
        if self.design.levels and damping is not None and self.loss.piecewise_quadratic:
            return local._replace(hessian=self._with_flat_levels_damped(local.hessian, coef))
        return local

    def _with_flat_levels_damped(self, hessian: Any, coef: Array) -> Any:
        """A level with no row where the loss curves would take a wild step, and cut short those of all the others."""

        def step_weights(block: Block) -> Array:
            assert isinstance(block.X, AbsorbedMatrix)
            weights = np.asarray(self.loss.derivatives(block, block.eta(coef), 1.0)[2])
            return block.X.levels.sums(times(weights, block.freq))

        diagonal, safe = hessian.levels.diagonal, self.design.reduce(step_weights)
        damped = np.where(diagonal < FLAT * safe, safe, diagonal)
        return replace(hessian, levels=replace(hessian.levels, diagonal=damped))

    def rows_at_walls(self, coef: Array) -> int:
        return self.design.reduce(lambda block: int(self.loss.is_at_a_wall(block, block.eta(coef)).sum()))

    def first_wall(self, coef: Array, step: Array) -> float:
        return min(self.design.reduce(lambda block: [self.loss.first_wall(block, block.eta(coef), block.X @ step)]))

    @property
    def has_line_minimum(self) -> bool:
        return self.loss.piecewise_quadratic and self.design.in_memory

    def line_minimum(self, coef: Array, step: Array, slope: float, curvature: float) -> float:
        block = self.design.block
        return self.loss.line_minimum(block, block.eta(coef), block.X @ step, slope, curvature)


class StepRule(Protocol):
    """Minimises the local quadratic model plus a penalty."""

    def step(self, hessian: Array, gradient: Array, coef: Array) -> Array | None:
        """None if the Hessian is indefinite."""

    def penalty_value(self, coef: Array) -> float: ...

    def penalty_along(self, coef: Array, step: Array) -> tuple[float, float]:
        """The slope and curvature of a parabola that bounds the penalty over the step."""


class FreeStep:
    def step(self, hessian: Array, gradient: Array, coef: Array) -> Array | None:
        return solve_positive(hessian, -gradient)

    def penalty_value(self, coef: Array) -> float:
        return 0.0

    def penalty_along(self, coef: Array, step: Array) -> tuple[float, float]:
        return 0.0, 0.0


@dataclass(eq=False)
class SubspaceStep(FreeStep):
    """Steps within the span of some directions."""

    directions: Array

    def step(self, hessian: Array, gradient: Array, coef: Array) -> Array | None:
        solved = solve_positive(self.directions.T @ hessian @ self.directions, -gradient @ self.directions)
        return None if solved is None else self.directions @ solved


@dataclass(eq=False)
class EliminatingStep:
    """For absorbed effects: another rule takes the slopes' step, with the effects at their best for each."""

    rule: StepRule
    slopes: int  # their number

    def step(self, hessian: Any, gradient: Array, coef: Array) -> Array | None:
        if not np.isfinite(hessian.diagonal()).all():
            return None
        eliminated = hessian.eliminated
        step = self.rule.step(eliminated.schur, eliminated.reduced(gradient), coef[: self.slopes])
        return None if step is None else eliminated.completed(step, -gradient)

    def penalty_value(self, coef: Array) -> float:
        return self.rule.penalty_value(coef[: self.slopes])

    def penalty_along(self, coef: Array, step: Array) -> tuple[float, float]:
        return self.rule.penalty_along(coef[: self.slopes], step[: self.slopes])


FREE = FreeStep()
