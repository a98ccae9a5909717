"""A quadratic plus a penalty: the whole of penalised least squares, and one Newton step for any other loss.

Each rule minimises w'Gw/2 - right'w + strength * penalty(w), where G is the Gram matrix or the Hessian.
"""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np
from scipy.linalg import lapack

from statreg.errors import ConvergenceError
from statreg.linalg import Array, cholesky, solve_positive
from statreg.penalties import GroupLasso, Penalty
from statreg.tolerances import TINY

P = TypeVar("P", bound=Penalty)
SHORT_STEP = 1e-8  # its square, relative to that of the coefficients
ROUNDING = 1e-14
MOST_ROUNDS, MOST_HALVINGS, MOST_RESTRICTIONS = 2000, 40, 100


class PenalisedRule(ABC, Generic[P]):
    """A `StepRule` for Newton's loop. A path changes `strength`, and appends columns to `penalty`, between solves."""

    def __init__(self, penalty: P, strength: float = 0.0) -> None:
        self.penalty, self.strength = penalty, strength

    def penalty_value(self, coef: Array) -> float:
        return self.strength * self.penalty.value(coef)

    def penalty_along(self, coef: Array, step: Array) -> tuple[float, float]:
        slope, curvature = (self.strength * self.penalty.along(coef, step)).tolist()
        return slope, curvature

    @abstractmethod
    def step(self, hessian: Array, gradient: Array, coef: Array) -> Array | None: ...


class PenalisedStep(PenalisedRule[P]):
    """A rule that works on the Gram matrix."""

    @abstractmethod
    def solve(self, gram: Array, right: Array, start: Array, resume: bool = False) -> Array:
        """`gram` may be larger than needed. `resume` says that it and `start` only extend those of the last call."""

    def step(self, hessian: Array, gradient: Array, coef: Array) -> Array | None:
        try:
            return self.solve(np.ascontiguousarray(hessian), hessian @ coef - gradient, coef) - coef
        except ConvergenceError:  # the model is flat along some direction, which more damping mends
            return None


def step_rule(penalty: Penalty, strength: float = 0.0) -> PenalisedStep:
    return GroupStep(penalty, strength) if isinstance(penalty, GroupLasso) else ActiveSetStep(penalty, strength)


class ActiveSetStep(PenalisedStep[Penalty]):
    """For ridge, the lasso and the elastic net. It keeps the Cholesky factor that `active_set.py` updates."""

    def __init__(self, penalty: Penalty, strength: float = 0.0) -> None:
        super().__init__(penalty, strength)
        self._root: Array = np.empty((0, 0))
        self._order, self._signs, self._count = np.empty(0, int), np.empty(0), 0

    def step(self, hessian: Array, gradient: Array, coef: Array) -> Array | None:
        if not self.penalty.l1_ratio:
            ridge = self.strength * self.penalty.l2_weights
            return solve_positive(hessian + np.diag(ridge), -gradient - ridge * coef)
        step = super().step(hessian, gradient, coef)
        if step is not None and self._count and step.dot(step) < SHORT_STEP * coef.dot(coef):
            self._refine(step, hessian, gradient, coef)
        return step

    def _refine(self, step: Array, hessian: Array, gradient: Array, coef: Array) -> None:
        """A short step, as the difference of two solutions, is mostly their rounding. Correct it in place."""
        active, signs, moved = self._order[: self._count], self._signs[: self._count], coef + step
        pull = self.penalty.l1_weights[active] * signs + (self.penalty.l2_weights * moved)[active]
        left = -(gradient + hessian @ step)[active] - self.strength * pull
        correction = lapack.dpotrs(self._root[: self._count, : self._count], left)[0]
        if (signs * (moved[active] + correction) >= 0).all():
            step[active] += correction

    def solve(self, gram: Array, right: Array, start: Array, resume: bool = False) -> Array:
        from statreg.solvers.active_set import solve_active_set

        coef = start.copy()
        if not len(coef):
            return coef
        l1, l2 = self.strength * self.penalty.l1_weights, self.strength * self.penalty.l2_weights
        if len(self._order) < len(gram):
            self._root, self._order, self._signs = np.empty(gram.shape), np.empty(len(gram), int), np.empty(len(gram))
            resume = False
        if not resume or self.penalty.l1_ratio < 1:
            self._factorise(gram, l2, coef)
        self._count = solve_active_set(gram, right, l1, l2, coef, self._root, self._order, self._signs, self._count)
        if self._count < 0:
            raise ConvergenceError("The lasso did not reach its optimum. Try a larger lam.")
        return coef

    def _factorise(self, gram: Array, l2: Array, coef: Array) -> None:
        active = coef.nonzero()[0]
        inner = gram.take(active, axis=0).take(active, axis=1)
        if self.penalty.l1_ratio < 1:
            inner.flat[:: len(active) + 1] += l2[active]
        root = cholesky(inner.T) if len(active) else None
        if root is None:
            coef[:], self._count = 0, 0
            return
        count = self._count = len(active)
        self._root[:count, :count], self._order[:count] = root, active
        self._signs[:count] = np.sign(coef[active]) * self.penalty.penalised[active]


class GroupStep(PenalisedStep[GroupLasso]):
    """For the group lasso, by our own combination of two methods.

    Proximal sweeps find the active groups, and Newton steps on those do what sweeps are slow at.
    """

    def __init__(self, penalty: GroupLasso, strength: float = 0.0) -> None:
        super().__init__(penalty, strength)
        self._restrictions: dict[bytes, GroupLasso] = {}  # `penalty` on the active columns of late

    def solve(self, gram: Array, right: Array, start: Array, resume: bool = False) -> Array:
        from statreg.solvers.active_set import sweep_groups

        coef = start.copy()
        if not len(coef):
            return coef
        inner, l1 = gram[: len(coef), : len(coef)], self.strength * self.penalty.l1_weights
        for _ in range(MOST_ROUNDS):
            slope = right - inner @ coef
            if not np.isfinite(slope @ coef):
                break
            if sweep_groups(gram, slope, coef, self.penalty.starts, l1, 20 + np.count_nonzero(coef) // 4):
                return coef
            blocked = True
            while blocked:
                active = self.penalty.active(coef)
                among = inner.take(active, axis=0).take(active, axis=1)
                slope = right[active] - among @ coef[active]
                coef[active], blocked = self._smooth_step(among, slope, coef[active], active)
        raise ConvergenceError("The group lasso did not reach its optimum. Try a larger lam.")

    def _restricted(self, active: Array) -> GroupLasso:
        """Columns are only ever appended to `penalty`, so a restriction stays true."""
        key = active.tobytes()
        if key not in self._restrictions:
            if len(self._restrictions) > MOST_RESTRICTIONS:
                self._restrictions.clear()
            self._restrictions[key] = self.penalty.on(active)
        return self._restrictions[key]

    def _smooth_step(self, gram: Array, slope: Array, coef: Array, active: Array) -> tuple[Array, bool]:
        """A Newton step, cut short where a group would pass through zero. True if that group is then left at zero."""
        penalty = self._restricted(active)
        norms = np.maximum(penalty.norms(coef), TINY)
        pull = (penalty.l1_weights / norms)[penalty.group_of] * coef
        step = solve_positive(gram + self.strength * penalty.hessian(coef), slope - self.strength * pull)
        if step is None or not len(coef):
            return coef, False
        before = penalty.value(coef)

        def descends(move: Array) -> bool:
            # Along aliased columns the curvature is rounding, which if negative would reward a move of any length.
            curvature = max(move @ gram @ move, ROUNDING * gram.diagonal() @ (move * move))
            saving = self.strength * (before * (1 + ROUNDING) - penalty.value(coef + move))
            return move @ slope - curvature / 2 + saving >= 0

        inward = -np.add.reduceat(coef * step, penalty.starts) / norms / norms * (penalty.l1_weights > 0)
        if inward.max() > 1:
            step /= inward.max()
            zeroing = np.where(penalty.group_of == inward.argmax(), -coef, step)
            if descends(zeroing):
                return coef + zeroing, True
        for _ in range(MOST_HALVINGS):
            if descends(step):
                return coef + step, False
            step /= 2
        return coef, False
