"""The covariance of a model with a large plain factor, from that of the fit which absorbs it.

The whole matrix is never formed: it is a diagonal, for the levels, plus terms whose rank is the number of slopes.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from statreg.covariance.base import Covariance, Untestable
from statreg.covariance.effects import EffectsCovariance
from statreg.design import Basis
from statreg.design.matrix import Matrix, SplitMatrix
from statreg.linalg import Array, invert_positive
from statreg.solvers.absorbed.perfect import levels_of
from statreg.solvers.solution import Eliminated
from statreg.tolerances import TINY

MOST_RESTRICTIONS = 20  # on levels, each of whose variances is noisy. A test of hundreds rejects twice too often.


def too_many_restrictions(count: int) -> str:
    return f"These standard errors cannot test {count:,} restrictions at once."


@dataclass(frozen=True, eq=False)
class LevelsMatrix:
    """The covariance matrix, for products with contrasts of the model's kept columns."""

    slopes: Covariance
    effects: EffectsCovariance
    basis: Basis  # of the slopes
    others: Array  # the place of each slope's column among the kept ones, or past them if it is not kept
    coding: sparse.csr_array  # kept columns x levels
    rows: Array  # at each level

    __array_ufunc__ = None

    def __len__(self) -> int:
        return self.coding.shape[0]

    def parts(self, contrasts: Matrix | None) -> tuple[Array, Any]:
        """In the slopes and in the effects, as `EffectsCovariance` takes them. None stands for each coefficient."""
        given = sparse.eye_array(len(self), format="csr") if contrasts is None else _as_sparse(contrasts)
        effects = sparse.csr_array(given @ self.coding)
        own = np.zeros((given.shape[0], self.basis.width), order="F")
        own[:, self.basis.kept] = given[:, self.others[self.basis.kept]].toarray()
        return self.effects.apart(self.basis.apply(own), effects), effects

    def variances(self, contrasts: Matrix | None) -> Array:
        slopes, effects = self.parts(contrasts)
        return self.slopes.variances(slopes) + self.effects.variances(slopes, effects)

    def __rmatmul__(self, contrasts: Array) -> Array:
        (slopes, effects), (own, cross) = self.parts(contrasts), self._known
        with_slopes = slopes @ self.slopes.matrix + effects @ cross
        with_effects = effects.toarray() * own + slopes @ cross.T - with_slopes @ self.effects.projection.T
        product = (self.coding @ with_effects.T).T
        product[:, self.others[self.basis.kept]] = self.basis.expand(with_slopes.T)[self.basis.kept].T
        return product

    @property
    def _known(self) -> tuple[Array, Array]:
        """The levels' variances, and their covariances with the slopes."""
        effects = self.effects
        cross = np.zeros(effects.projection.shape) if effects.cross is None else effects.cross
        return np.nan_to_num(np.asarray(effects.own)), cross

    def against_a_constant(self, slopes: Array, effects: Array) -> float:
        """Wald's statistic for the working slopes' being zero and the effects' being equal."""
        own, cross = self._known
        is_known = own.all() and not np.isnan(self.slopes.variances()).any()
        inverse = invert_positive(self.slopes.matrix - (cross.T / own) @ cross) if is_known else None
        if inverse is None:
            raise Untestable("Some level's variance cannot be estimated: one row or cluster determines it.")
        sides = np.column_stack([effects + self.effects.projection @ slopes, np.ones(len(own))])
        sides[:, 0] -= np.average(sides[:, 0], weights=1 / own)  # which changes only the rounding
        rest = np.column_stack([slopes, 0 * slopes]) - cross.T @ (sides / own[:, None])
        (whole, mixed), (_, constant) = sides.T @ (sides / own[:, None]) + rest.T @ inverse @ rest
        return float(whole - mixed * mixed / constant)

    # As a rule for degrees of freedom: Welch's, with each level's variance worth its number of rows.

    def df(self, contrasts: Matrix | None) -> Array:
        slopes, effects = self.parts(contrasts)
        of_slopes, (own, _) = np.nan_to_num(self.slopes.variances(slopes)), self._known
        spread = of_slopes**2 / self.slopes.prediction_df(slopes) + effects.power(4) @ (
            own * own / np.maximum(self.rows, 1)
        )
        return np.clip((of_slopes + effects.power(2) @ own) ** 2 / (spread + TINY), 1, self.slopes.denominator_df)

    prediction_df = df

    def joint_df(self, contrasts: Array) -> float:
        slopes, effects = self.parts(contrasts)
        if abs(effects).max() < 1e-9 * np.abs(slopes).max(initial=0):
            return min(rule.joint_df(slopes) for rule in self.slopes.small_sample)
        if (count := len(contrasts)) > MOST_RESTRICTIONS:
            raise Untestable(too_many_restrictions(count))
        return min(count * (count + 1) / (2 * (1 / self.df(contrasts)).sum()), self.slopes.denominator_df)


def _as_sparse(X: Matrix) -> sparse.csr_array:
    if not isinstance(X, SplitMatrix):
        return sparse.csr_array(X)
    order = np.argsort(np.argsort(X.is_coded, kind="stable"))
    return sparse.csr_array(sparse.hstack([sparse.csr_array(X.dense), X.coded], format="csr")[:, order])


@dataclass(frozen=True, eq=False)
class LevelsCovariance(Covariance):
    matrix: LevelsMatrix  # type: ignore[assignment]

    @staticmethod
    def of(slopes: Covariance, effects: EffectsCovariance | None, eliminated: Eliminated, kept: Array) -> Covariance:
        """`effects` is None if the fit has no covariance."""
        factor, design, solution = eliminated
        if effects is None or not effects.is_exact:  # as each level then lies within one cluster
            effects = EffectsCovariance.modelled(solution, math.nan)
        base, rows = int((effects.system.diagonal > 0).argmax()), levels_of(design.block).sums(design.block.copies)
        places = np.searchsorted(kept, factor.others)
        matrix = LevelsMatrix(slopes, effects, solution.coefficients.basis, places, factor.coding(base)[kept], rows)
        alone = None if slopes.reference is None else np.zeros((len(kept), 0))
        small_sample = (matrix,) if slopes.small_sample else ()
        changes: dict[str, Any] = {"matrix": matrix, "small_sample": small_sample, "leverage_one": alone}
        return LevelsCovariance(**vars(slopes) | changes)

    def variances(self, contrasts: Matrix | None = None) -> Array:
        return self.matrix.variances(contrasts)

    def df(self, contrasts: Matrix | None = None) -> float | Array:
        return self.matrix.df(contrasts) if self.small_sample else self.denominator_df
