"""How far to go along a Newton step: by Armijo's backtracking, or exactly where the loss is piecewise quadratic."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statreg.linalg import Array
from statreg.solvers.objective import Local, Objective, StepRule

SUFFICIENT_DECREASE = 1e-4  # the share of the promised fall that a step must deliver
SHORTENING, MOST_TRIES = 0.3, 30
PENALTY_ROUNDING = 1e-14
CORNER_CROSSED = 1.05  # the slope changed this much more than the Hessian said


class Landing(NamedTuple):
    coef: Array
    local: Local | None = None  # after a full step, the objective there
    backtracked: bool = False


@dataclass(slots=True)
class Line:
    objective: Objective
    rule: StepRule
    coef: Array
    here: Local
    step: Array
    modelled: float  # the change in the loss's slope over the step, by the Hessian

    def search(self, by_slopes: bool, damping: float | None) -> Landing | None:
        """A point that lowers the objective, or None. A step from a reused Hessian is given only one try.

        Close to the minimum the values differ by less than their rounding, and `by_slopes` takes the change from
        the slopes at the two ends instead. With `damping`, a full step's landing includes the Hessian.
        """
        rule, here, step = self.rule, self.here, self.step
        fresh = here.hessian is not None
        exact = fresh and self.objective.has_line_minimum
        before, slope, trial = rule.penalty(self.coef), here.gradient.dot(step), self.coef + step
        length, after = 1.0, rule.penalty(trial)
        promised = slope + after - before
        for _ in range(MOST_TRIES if fresh and not exact else 1):
            there = self.objective(trial, damping if length == 1 else None)
            end_slope = there.gradient.dot(step)
            if exact and by_slopes and end_slope - slope > CORNER_CROSSED * self.modelled:
                break  # the slopes at the ends then say little of the change
            change = length * (slope + end_slope) / 2 if by_slopes else there.value - here.value
            if change + after - before <= SUFFICIENT_DECREASE * length * promised + PENALTY_ROUNDING * before:
                return Landing(trial, there) if length == 1 else Landing(trial, backtracked=True)
            length *= SHORTENING
            trial = self.coef + length * step
            after = rule.penalty(trial)
        return self._minimum(slope) if exact else None

    def _minimum(self, slope: float) -> Landing | None:
        """A loss that is straight but for a narrow band curves only there, and backtracking would skip over it."""
        penalty_slope, curvature = self.rule.penalty_along(self.coef, self.step)
        length = self.objective.line_minimum(self.coef, self.step, slope + penalty_slope, curvature)
        trial = self.coef + length * self.step
        return None if np.array_equal(trial, self.coef) else Landing(trial)
