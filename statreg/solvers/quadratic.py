"""A quadratic plus a penalty: the whole of penalised least squares, and one Newton step for any other loss."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack

from statreg.errors import ConvergenceError
from statreg.linalg import Array, cholesky, solve_positive
from statreg.penalties import Penalty


@dataclass(eq=False)
class PenalisedStep:
    """Minimises w'Gw/2 - right'w + strength * penalty(w). Also a `StepRule` for Newton's loop."""

    kind: Penalty
    strength: float = 0.0
    _root: Array = field(default_factory=lambda: np.empty((0, 0)))
    _order: Array = field(default_factory=lambda: np.empty(0, int))
    _signs: Array = field(default_factory=lambda: np.empty(0))
    _count: int = 0
    _restrictions: dict[bytes, Penalty] = field(default_factory=dict)  # `kind` on the active columns of late

    def penalty(self, coef: Array) -> float:
        return self.strength * self.kind.value(coef)

    def penalty_along(self, coef: Array, step: Array) -> Array:
        return self.strength * self.kind.along(coef, step)

    def step(self, hessian: Array, gradient: Array, coef: Array) -> Array | None:
        if not self.kind.l1_ratio:
            ridge = self.strength * self.kind.l2_weights
            return solve_positive(hessian + np.diag(ridge), -gradient - ridge * coef)
        try:
            step = self.solve(np.ascontiguousarray(hessian), hessian @ coef - gradient, coef) - coef
        except ConvergenceError:  # the model is flat along some direction, which more damping mends
            return None
        if self._count and step.dot(step) < 1e-8 * coef.dot(coef):
            self._refine(step, hessian, gradient, coef)
        return step

    def _refine(self, step: Array, hessian: Array, gradient: Array, coef: Array) -> None:
        """A short step, as the difference of two solutions, is mostly their rounding. Correct it in place."""
        active, signs, moved = self._order[: self._count], self._signs[: self._count], coef + step
        pull = self.kind.l1_weights[active] * signs + (self.kind.l2_weights * moved)[active]
        left = -(gradient + hessian @ step)[active] - self.strength * pull
        correction = lapack.dpotrs(self._root[: self._count, : self._count], left)[0]
        if (signs * (moved[active] + correction) >= 0).all():
            step[active] += correction

    def solve(self, gram: Array, right: Array, start: Array, resume: bool = False) -> Array:
        """`gram` may be larger than needed. `resume` says that it and `start` only extend those of the last call."""
        from statreg.solvers.active_set import solve_active_set

        coef = start.copy()
        if not len(coef):
            return coef
        if self.kind.groups is not None:
            return self._solve_groups(gram, right, coef)
        l1, l2 = self.strength * self.kind.l1_weights, self.strength * self.kind.l2_weights
        if len(self._order) < len(gram):
            self._root, self._order, self._signs = np.empty(gram.shape), np.empty(len(gram), int), np.empty(len(gram))
            resume = False
        if not resume or self.kind.l1_ratio < 1:
            self._factorise(gram, l2, coef)
        self._count = solve_active_set(gram, right, l1, l2, coef, self._root, self._order, self._signs, self._count)
        if self._count < 0:
            raise ConvergenceError("The lasso did not reach its optimum. Try a larger lam.")
        return coef

    def _factorise(self, gram: Array, l2: Array, coef: Array) -> None:
        active = coef.nonzero()[0]
        inner = gram.take(active, axis=0).take(active, axis=1)
        if self.kind.l1_ratio < 1:
            inner.flat[:: len(active) + 1] += l2[active]
        root = cholesky(inner.T) if len(active) else None
        if root is None:
            coef[:], self._count = 0, 0
            return
        count = self._count = len(active)
        self._root[:count, :count], self._order[:count] = root, active
        self._signs[:count] = np.sign(coef[active]) * self.kind.penalised[active]

    def _solve_groups(self, gram: Array, right: Array, coef: Array) -> Array:
        """Sweeps find the active groups; Newton steps on those do what sweeps are slow at."""
        from statreg.solvers.active_set import sweep_groups

        inner, l1 = gram[: len(coef), : len(coef)], self.strength * self.kind.l1_weights
        for _ in range(2000):
            slope = right - inner @ coef
            if not np.isfinite(slope @ coef):
                break
            if sweep_groups(gram, slope, coef, self.kind.starts, l1, 20 + np.count_nonzero(coef) // 4):
                return coef
            blocked = True
            while blocked:
                active = self.kind.active(coef)
                own = inner.take(active, axis=0).take(active, axis=1)
                coef[active], blocked = self._smooth_step(own, right[active] - own @ coef[active], coef[active], active)
        raise ConvergenceError("The group lasso did not reach its optimum. Try a larger lam.")

    def _restricted(self, active: Array) -> Penalty:
        """Columns are only ever appended to `kind`, so a restriction stays true."""
        key = active.tobytes()
        if key not in self._restrictions:
            if len(self._restrictions) > 100:
                self._restrictions.clear()
            self._restrictions[key] = self.kind.on(active)
        return self._restrictions[key]

    def _smooth_step(self, gram: Array, slope: Array, coef: Array, active: Array) -> tuple[Array, bool]:
        """A Newton step, cut short where a group would pass through zero. True if that group is then left at zero."""
        kind = self._restricted(active)
        norms = np.maximum(kind.norms(coef), 1e-300)
        pull = (kind.l1_weights / norms)[kind.group_of] * coef
        step = solve_positive(gram + self.strength * kind.hessian(coef), slope - self.strength * pull)
        if step is None or not len(coef):
            return coef, False
        before = kind.value(coef)

        def descends(move: Array) -> bool:
            # Along aliased columns the curvature is rounding, which if negative would reward a move of any length.
            curvature = max(move @ gram @ move, 1e-14 * gram.diagonal() @ (move * move))
            return move @ slope - curvature / 2 + self.strength * (before * (1 + 1e-14) - kind.value(coef + move)) >= 0

        inward = -np.add.reduceat(coef * step, kind.starts) / norms / norms * (kind.l1_weights > 0)
        if inward.max() > 1:
            step /= inward.max()
            zeroing = np.where(kind.group_of == inward.argmax(), -coef, step)
            if descends(zeroing):
                return coef + zeroing, True
        for _ in range(40):
            if descends(step):
                return coef + step, False
            step /= 2
        return coef, False
