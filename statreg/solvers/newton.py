"""The Newton loop that every smooth loss shares, penalised or not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.blas import dnrm2

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import gram
from statreg.errors import ConvergenceError
from statreg.linalg import Array, solve_positive
from statreg.losses import Loss
from statreg.losses.roots import fixed_point

TOLERANCE = 1e-14  # on the squared length of the last step, in standard errors
LEAST_DAMPING = 1e-8
MOST_STEPS = 1000
WILD_STEP = 1e140  # from a Hessian that has underflowed; its square would overflow


class Local(NamedTuple):
    value: float
    gradient: Array
    hessian: Array | None


class StalledError(ConvergenceError):
    """Carries the last iterate, for callers that look for the cause or need only a start."""

    def __init__(self, coef: Array) -> None:
        super().__init__("The fit did not converge. Look for extreme values, or terms that nearly repeat one another.")
        self.coef = coef


@dataclass(eq=False)
class Objective:
    design: Design
    loss: Loss

    @property
    def cheap_hessian(self) -> bool:
        """Whether a Hessian costs little beyond the pass that finds the gradient."""
        return not self.design.in_memory or self.design.totals.rows * self.design.width**2 < 1e6

    def __call__(self, coef: Array, damping: float | None = None) -> Local:
        def summarise(block: Block) -> tuple[float, Array, Array | None]:
            value, slope, curvature = self.loss.derivatives(block, block.eta(coef), damping)
            hessian = None if curvature is None else gram(block.X, times(curvature, block.freq))
            return block.total(value), times(slope, block.freq) @ block.X, hessian

        return Local(*self.design.reduce(summarise))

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

    def penalty(self, coef: Array) -> float: ...

    def penalty_along(self, coef: Array, step: Array) -> Array:
        """The slope and curvature of a parabola that bounds the penalty over the step."""


class FreeStep:
    def step(self, hessian: Array, gradient: Array, coef: Array) -> Array | None:
        return solve_positive(hessian, -gradient)

    def penalty(self, coef: Array) -> float:
        return 0.0

    def penalty_along(self, coef: Array, step: Array) -> Array:
        return np.zeros(2)


@dataclass(eq=False)
class SubspaceStep(FreeStep):
    """Steps within the span of some directions."""

    directions: Array

    def step(self, hessian: Array, gradient: Array, coef: Array) -> Array | None:
        solved = solve_positive(self.directions.T @ hessian @ self.directions, -gradient @ self.directions)
        return None if solved is None else self.directions @ solved


FREE = FreeStep()


@dataclass(eq=False)
class Newton:
    """An iterate and its Hessian, kept from one problem to the next as a warm start.

    A costly Hessian is reused, with BFGS corrections, for as long as the steps shrink quickly.
    """

    coef: Array
    hessian: Array | None = None
    damping: float = LEAST_DAMPING
    least_damping: float = LEAST_DAMPING

    def minimise(self, objective: Objective, rule: StepRule = FREE, tolerance: float = TOLERANCE) -> Array:
        totals, cheap = objective.design.totals, objective.cheap_hessian
        here = objective(self.coef, self.damping if self.hessian is None else None)
        earlier, close_steps = np.inf, 0
        for _ in range(MOST_STEPS):
            fresh = here.hessian is not None
            hessian = self.hessian = here.hessian if fresh else self.hessian
            assert hessian is not None
            step = rule.step(hessian, here.gradient, self.coef)
            if step is not None and (not len(step) or dnrm2(step) < WILD_STEP):
                decrement = modelled = float(step.dot(hessian.dot(step)))
                if objective.loss.piecewise_quadratic:  # where it is straight, only a ridge shows that a step is long
                    decrement += rule.penalty_along(self.coef, step)[1]
                unit = objective.loss.unit(abs(here.value) / totals.nobs, totals.weight / totals.nobs)
                rounding = 1e-28 * hessian.diagonal().dot(self.coef * self.coef)
                # When the steps shrink this fast, the next would be far inside the tolerance.
                foreseen = (
                    decrement < 1e5 * tolerance * unit
                    and decrement * decrement < 1e-5 * tolerance * unit * earlier < np.inf
                )
                if decrement <= tolerance * unit + rounding or foreseen:
                    return self._finish(step, max(tolerance * unit + rounding, decrement))
                close = decrement < 1e-6 * unit + 1e6 * rounding
                close_steps += close and fresh
                if close and fresh and ((decrement >= earlier and self.damping < 1e-4) or close_steps > 50):
                    return self.coef  # the steps are rounding error
                slow, earlier = decrement > 0.1 * earlier, decrement
                renew = (cheap and (slow or decrement > 1e-3 * unit)) or (slow and fresh and self.damping > 0.01)
                near = close or decrement < 1e-9 * abs(here.value) + 1e14 * rounding
                there = self._advance(objective, rule, here, step, modelled, renew, near)
                if there is not None:
                    stale = slow and not fresh and there.hessian is None
                    here, earlier = (objective(self.coef, self.damping), np.inf) if stale else (there, earlier)
                    continue
                if close and fresh:
                    return self.coef
            if fresh and self.damping >= 1:
                break
            self.damping = _raised(self.damping) if fresh else self.damping
            here, earlier = objective(self.coef, self.damping), np.inf
        raise StalledError(self.coef)

    def _finish(self, step: Array, tolerance: float) -> Array:
        """Take the last step unchecked, unless it is short only because the Hessian is singular."""
        assert self.hessian is not None
        if self.hessian.diagonal().dot(step * step) <= 1e8 * tolerance:
            self.coef = self.coef + step
        return self.coef

    def _advance(
        self, objective: Objective, rule: StepRule, here: Local, step: Array, modelled: float, renew: bool, near: bool
    ) -> Local | None:
        """Move along `step` until the objective falls. A stale Hessian's step is given one try.

        `modelled` is the change in the loss's slope over the step, by the Hessian.
        """
        before = rule.penalty(self.coef)
        slope, trial = here.gradient.dot(step), self.coef + step
        promised = slope + rule.penalty(trial) - before
        length, damping = 1.0, max(self.damping / 4, self.least_damping)
        searchable = here.hessian is not None and objective.has_line_minimum
        for _ in range(30 if here.hessian is not None else 1):
            there = objective(trial, damping if renew and length == 1 else None)
            end_slope = there.gradient.dot(step)
            if searchable and near and end_slope - slope > 1.05 * modelled:
                break  # the step crossed a corner, so the slopes at its ends say little of the change
            # Close to the minimum the values differ by less than their rounding; the slopes still tell.
            change = length * (slope + end_slope) / 2 if near else there.value - here.value
            if change + rule.penalty(trial) - before <= 1e-4 * length * promised + 1e-14 * before:
                self.coef = trial
                if length < 1:
                    self.damping = _raised(self.damping)
                    return objective(trial, self.damping)
                self.damping = damping
                if there.hessian is None and not objective.cheap_hessian:
                    self._correct_hessian(step, there.gradient - here.gradient)
                return there
            if searchable:
                break
            length *= 0.3
            trial = self.coef + length * step
        return self._land_on_line_minimum(objective, rule, step, slope) if searchable else None

    def _land_on_line_minimum(self, objective: Objective, rule: StepRule, step: Array, slope: float) -> Local | None:
        """A loss that is straight but for a narrow band curves only there, and backtracking would skip over it."""
        penalty_slope, curvature = rule.penalty_along(self.coef, step)
        length = objective.line_minimum(self.coef, step, slope + penalty_slope, curvature)
        trial = self.coef + length * step
        if np.array_equal(trial, self.coef):
            return None
        self.coef = trial
        return objective(trial, self.damping)

    def _correct_hessian(self, step: Array, change: Array) -> None:
        assert self.hessian is not None
        expected = self.hessian @ step
        modelled, observed = step @ expected, step @ change
        if 0.1 * modelled < observed < 10 * modelled:
            pair = np.array([change, expected])
            self.hessian = self.hessian + (pair.T / [observed, -modelled]) @ pair


def _raised(damping: float) -> float:
    return min(1.0, max(1e-3, 16 * damping))


def settle_scale(
    design: Design,
    loss: Loss,
    newton: Newton,
    solve: Callable[[Loss], Array],
    tolerance: float = 1e-10,
    floor: float = 0.0,
) -> tuple[Array, Loss]:
    """The coefficients and the loss at which `solve`, which runs `newton`, and the loss's own scale agree.

    A scale that falls below `floor` is taken for zero.
    """
    scale = loss.free_scale
    if not scale:
        solve(loss)
        scale = None if scale is None else loss.estimate_scale(design.at(newton.coef))
        if not scale:
            return newton.coef, loss
    solved: list[tuple[float, Array]] = []

    def update(scale: float) -> float:
        if len(solved) > 1:  # Huber's fit is piecewise linear in the scale, so this start is often the answer
            (first, before), (second, last) = solved[-2:]
            ahead = (scale - second) / (second - first)
            newton.coef = last + ahead * (last - before) if abs(ahead) < 2 else last
        scaled = loss.at_scale(scale)
        solved.append((scale, solve(scaled)))
        estimate = scaled.estimate_scale(design.at(newton.coef))
        return estimate if estimate >= floor else 0.0

    scale = fixed_point(update, scale, tolerance)
    return newton.coef, loss.at_scale(scale)
