"""The Newton loop that every smooth loss shares, penalised or not.

It minimises a loss plus a penalty. Each round minimises the loss's quadratic model plus the penalty, and searches
along that step: the proximal Newton method (Lee, Sun and Saunders 2014), which without a penalty is iteratively
reweighted least squares. Three policies are our own:

- Stopping. A step is measured by Newton's decrement, in standard errors, so that units do not matter: see `Stride`.
- Damping. After a poor step the rows' curvatures are raised towards weights that are sure to descend, and after a
  good one they are lowered again, much as Levenberg and Marquardt do.
- The Hessian. A costly one is reused, with BFGS corrections, for as long as the steps shrink quickly.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.blas import dnrm2

from statreg.errors import ConvergenceError
from statreg.linalg import Array
from statreg.solvers.line_search import Landing, Line
from statreg.solvers.objective import FREE, EliminatingStep, Local, Objective, StepRule

# Squared lengths of a step, in standard errors.
TOLERANCE = 1e-14
CLOSE = 1e-6  # from here on, a lack of progress is put down to rounding
FAR = 1e-3  # beyond it, the Hessian changes enough to be worth renewing

SLOW = 0.1  # the ratio of a decrement to the one before
FORESIGHT = 1e5  # how far outside the tolerance a step may be, if the next is foreseen to be as far inside
COEFFICIENT_ROUNDING = 1e-28  # a squared relative change that a coefficient cannot resolve
VALUE_ROUNDING = 1e-9  # a relative change that a sum over many rows cannot be trusted with
SINGULAR = 1e8  # a step's squared length by the Hessian's diagonal over that by the Hessian, if that is singular
FIRM = 1e-8  # the softness of a wall that only polishes the last fit, and whose Hessian may be too stiff to solve
WILD_STEP = 1e140  # from a Hessian that has underflowed; its square would overflow
MOST_STEPS, MOST_CLOSE_STEPS, MOST_FIRM_STEPS = 1000, 50, 10
LEAST_DAMPING, SLIGHT_DAMPING, FIRST_DAMPING, HEAVY_DAMPING = 1e-8, 1e-4, 1e-3, 1e-2
EASING, RAISING = 4, 16  # the factors by which the damping falls and rises
PLAUSIBLE = 10  # the factor by which a Hessian may misjudge a step and still be corrected


class StalledError(ConvergenceError):
    """Carries the last iterate, for callers that look for the cause or need only a start."""

    def __init__(self, coef: Array) -> None:
        super().__init__("The fit did not converge. Look for extreme values, or terms that nearly repeat one another.")
        self.coef = coef


@dataclass(slots=True)
class Stride:
    """A proposed step, and what its length says of how near the minimum is."""

    step: Array
    modelled: float  # step' H step
    decrement: float  # its squared length: about twice the fall that it promises
    previous: float  # the decrement before, or infinite if the Hessian has been replaced since
    unit: float  # the decrement of a step of one standard error
    rounding: float  # the decrement of a step that the coefficients cannot resolve

    def negligible(self, tolerance: float) -> float:
        return tolerance * self.unit + self.rounding

    def converges(self, tolerance: float, convex: bool) -> bool:
        """Whether it is within the tolerance, or the steps shrink so fast that the next would be far inside it."""
        if self.decrement <= self.negligible(tolerance):
            return True
        if not convex:  # a long step may then follow a wild one, and seem to have shrunk
            return False
        if self.previous == math.inf or not self.decrement < FORESIGHT * tolerance * self.unit:
            return False
        foreseen = self.decrement * self.decrement / self.previous
        return foreseen < tolerance * self.unit / FORESIGHT

    @property
    def is_close(self) -> bool:
        return self.decrement < CLOSE * self.unit + self.rounding / CLOSE

    @property
    def is_slow(self) -> bool:
        return self.decrement > SLOW * self.previous

    def is_lost_in(self, value: float) -> bool:
        """Whether its fall would be hidden by the rounding in the objective's value."""
        return self.is_close or self.decrement < VALUE_ROUNDING * abs(value) + self.rounding / TOLERANCE


@dataclass(eq=False)
class Newton:
    """An iterate and its Hessian, kept from one problem to the next as a warm start."""

    coef: Array
    hessian: Array | None = None
    damping: float = LEAST_DAMPING
    least_damping: float = LEAST_DAMPING

    def minimise(self, objective: Objective, rule: StepRule = FREE, tolerance: float = TOLERANCE) -> Array:
        if objective.design.levels:
            rule = EliminatingStep(rule, objective.design.width)
        if not objective.loss.has_walls:
            return self._descend(objective, rule, tolerance)
        for softness, loss in objective.loss.softened():
            self.hessian, softer = None, replace(objective, loss=loss)
            try:
                self._descend(softer, rule, tolerance, MOST_STEPS if softness > FIRM else MOST_FIRM_STEPS)
            except StalledError:
                if softness > FIRM:
                    raise
            if softness < tolerance or not softer.rows_at_walls(self.coef):
                break
        return self.coef

    def _descend(self, objective: Objective, rule: StepRule, tolerance: float, most: int = MOST_STEPS) -> Array:
        here = objective(self.coef, self.damping if self.hessian is None else None)
        previous, close_steps, convex = math.inf, 0, objective.loss.is_convex and not objective.loss.has_walls
        for _ in range(most):
            fresh = here.hessian is not None  # as opposed to reused
            if fresh:
                self.hessian = here.hessian
            stride = self._propose(objective, rule, here, previous)
            if stride is None:
                here, previous = self._recover(objective, fresh), math.inf
                continue
            if stride.converges(tolerance, convex):
                return self._finish(stride, tolerance)

            at_floor = fresh and stride.is_close  # a failure to improve is then the rounding's doing
            if at_floor:
                close_steps += 1
                if self._stagnates(stride) or close_steps > MOST_CLOSE_STEPS:
                    return self.coef

            line = Line(objective, rule, self.coef, here, stride.step, stride.modelled, stride.is_lost_in(here.value))
            hessian_damping = self._eased if self._wants_hessian(objective, stride, fresh) else None
            if landing := line.search(hessian_damping):
                here, previous = self._move(line, landing, stride)
            elif at_floor:
                return self.coef
            else:
                here, previous = self._recover(objective, fresh), math.inf
        raise StalledError(self.coef)

    def _recover(self, objective: Objective, fresh: bool) -> Local:
        """When no step descends: renew a reused Hessian, or damp a fresh one."""
        if fresh:
            if self.damping >= 1:
                raise StalledError(self.coef)
            self.damping = self._raised
        return objective(self.coef, self.damping)

    def _propose(self, objective: Objective, rule: StepRule, here: Local, previous: float) -> Stride | None:
        """None if the quadratic model has no minimum to step to."""
        hessian, totals = self.hessian, objective.design.totals
        assert hessian is not None
        step = rule.step(hessian, here.gradient, self.coef)
        if step is None or (len(step) and not dnrm2(step) < WILD_STEP):
            return None
        modelled = float(step.dot(hessian.dot(step)))
        decrement = abs(modelled)  # rounding can make it negative, which is no sign of a short step
        if objective.loss.piecewise_quadratic:  # where it is straight, only a ridge shows that a step is long
            decrement += rule.penalty_along(self.coef, step)[1]
        unit = objective.loss.unit(abs(float(here.value)) / totals.nobs, totals.weight / totals.nobs)
        rounding = COEFFICIENT_ROUNDING * float(hessian.diagonal().dot(self.coef * self.coef))
        return Stride(step, modelled, decrement, previous, unit, rounding)

    def _finish(self, stride: Stride, tolerance: float) -> Array:
        """Take the last step unchecked, unless it is short only because the Hessian is singular."""
        assert self.hessian is not None
        step = stride.step
        if self.hessian.diagonal().dot(step * step) <= SINGULAR * max(stride.negligible(tolerance), stride.decrement):
            self.coef = self.coef + step
        return self.coef

    def _stagnates(self, stride: Stride) -> bool:
        """Undamped Newton steps shrink until they are rounding error."""
        return stride.decrement >= stride.previous and self.damping < SLIGHT_DAMPING

    def _wants_hessian(self, objective: Objective, stride: Stride, fresh: bool) -> bool:
        """Whether to compute a new one at the step's end."""
        if objective.loss.has_walls:
            return True  # one that held a wall which its row has left would make every step look short
        if stride.is_slow and fresh and self.damping > HEAVY_DAMPING:
            return True  # it is the damping that slows the steps, and a new Hessian has less
        return objective.cheap_hessian and (stride.is_slow or stride.decrement > FAR * stride.unit)

    def _move(self, line: Line, landing: Landing, stride: Stride) -> tuple[Local, float]:
        """Go to the landing. Gives the objective there, and the decrement to hold the next one against."""
        objective, there, self.coef = line.objective, landing.local, landing.coef
        if there is None:
            if landing.backtracked:
                self.damping = self._raised
            return objective(self.coef, self.damping), stride.decrement
        self.damping = self._eased
        if there.hessian is None and line.here.hessian is None and stride.is_slow:  # the reused one has gone stale
            return objective(self.coef, self.damping), math.inf
        if there.hessian is None and not objective.cheap_hessian:
            self._correct_hessian(stride.step, there.gradient - line.here.gradient)
        return there, stride.decrement

    def _correct_hessian(self, step: Array, change: Array) -> None:
        """BFGS's update, unless the gradient's `change` is off by so much that it is rounding or a corner."""
        assert self.hessian is not None
        expected = self.hessian @ step
        modelled, observed = step @ expected, step @ change
        if modelled / PLAUSIBLE < observed < PLAUSIBLE * modelled:
            pair = np.array([change, expected])
            self.hessian = self.hessian + (pair.T / [observed, -modelled]) @ pair

    @property
    def _eased(self) -> float:
        return max(self.damping / EASING, self.least_damping)

    @property
    def _raised(self) -> float:
        return min(1.0, max(FIRST_DAMPING, RAISING * self.damping))
