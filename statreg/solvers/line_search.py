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
    by_slopes: bool  # close to the minimum the values differ by less than their rounding, but the slopes still tell

    def search(self, hessian_damping: float | None) -> Landing | None:
        """A point that lowers the objective, or None. With `hessian_damping`, a full step's landing has a Hessian."""
        fresh = self.here.hessian is not None
        exact = fresh and self.objective.has_line_minimum
        slope, end = self.here.gradient.dot(self.step), self.coef + self.step
        before = self.rule.penalty_value(self.coef)
        penalty_change = self.rule.penalty_value(end) - before
        promised, allowance = slope + penalty_change, PENALTY_ROUNDING * before

        def suffices(there: Local, length: float, penalty_change: float) -> bool:
            """Armijo's condition."""
            change = there.value - self.here.value
            if self.by_slopes:
                change = length * (slope + there.gradient.dot(self.step)) / 2
            return change + penalty_change <= SUFFICIENT_DECREASE * length * promised + allowance

        there = self.objective(end, hessian_damping)
        if suffices(there, 1.0, penalty_change) and not (exact and self._misleads(there, slope)):
            return Landing(end, there)
        if not fresh:  # a new Hessian is a better cure than a shorter step
            return None
        if exact:
            return self._minimum(slope)
        lengths = SHORTENING ** np.arange(1, MOST_TRIES)
        if self.objective.loss.has_walls and (wall := self.objective.first_wall(self.coef, self.step)) < 1:
            lengths = np.sort(np.append(lengths, wall))[::-1]  # short of it, the next step would be just as blind
        for length in lengths.tolist():
            trial = self.coef + length * self.step
            if suffices(self.objective(trial), length, self.rule.penalty_value(trial) - before):
                return Landing(trial, backtracked=True)
        return None

    def _misleads(self, there: Local, slope: float) -> bool:
        """Whether the step crossed a corner, so that the slopes at its ends say little of the change."""
        return self.by_slopes and there.gradient.dot(self.step) - slope > CORNER_CROSSED * self.modelled

    def _minimum(self, slope: float) -> Landing | None:
        """A loss that is straight but for a narrow band curves only there, and backtracking would skip over it."""
        penalty_slope, curvature = self.rule.penalty_along(self.coef, self.step)
        length = self.objective.line_minimum(self.coef, self.step, slope + penalty_slope, curvature)
        trial = self.coef + length * self.step
        return None if np.array_equal(trial, self.coef) else Landing(trial)
