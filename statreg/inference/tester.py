"""The test of linear constraints on a fit's coefficients, by likelihood ratio or by Wald's method."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from statreg.covariance import Untestable
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.design import WHOLE_PARTS
from statreg.errors import StatregError, listing, warn
from statreg.inference.likelihood import Likelihood, has_likelihood_tests
from statreg.inference.notes import errors_label
from statreg.inference.regression import Regression
from statreg.lazy import lazy
from statreg.linalg import Array, independent_columns
from statreg.solvers.standardise import column_squares
from statreg.tolerances import TINY

REPEATED = 1e-13  # what is left of a constraint that only repeats others
ROUNDING = 1e-9  # relative, in the values that a hypothesis gives and in the directions that aliasing leaves
SEPARATED = "A coefficient in it is infinite, through separation, so there is no Wald test."


class Outcome(NamedTuple):
    df: int
    statistic: float
    p_value: float
    denominator_df: float = math.nan


def shown_df(df: float) -> str:
    return f"{df:.1f}".removesuffix(".0") if df < 100 else f"{df:.0f}"


class Tester:
    def __init__(self, fit: Regression, wald: bool = False) -> None:
        self.fit = fit
        # An infinite coefficient has no Wald test, so overdispersed counts then get the quasi-likelihood's.
        needs_likelihood = fit.coefficients.separation is not None and not wald
        self.pooled = fit.estimator.pooled_dispersion(fit.estimate) if needs_likelihood else None
        self.likelihood = Likelihood(fit) if (has_likelihood_tests(fit) and not wald) or self.pooled else None
        self.small_sample = self.likelihood is None and bool(fit.covariance.small_sample)
        self.basis = self.likelihood.basis if self.likelihood else fit.coefficients.basis
        self.as_f = self.likelihood is None and fit.covariance.denominator_df < math.inf

    @property
    def name(self) -> str:
        method = self.fit.method
        if self.likelihood:
            if self.pooled:
                return f"{method.likelihood_test} over the dispersion"
            return f"{method.likelihood_test}{' over the dispersion, with p from F' * method.estimates_scale}"
        if not self.as_f:
            return "Wald chi-squared"
        if self.small_sample:
            return "Wald F with Hotelling's small-sample correction"
        return "F" if method.has_normal_errors else "Wald F"

    @lazy
    def _units(self) -> Array:
        """The sizes of the working coefficients' errors, up to a factor."""
        solution = self.fit.solution
        if self.likelihood:
            return np.sqrt(self.likelihood.metric.diagonal())
        if solution.eliminated:
            return 1 / np.sqrt(solution.design.reduce(column_squares))
        return np.sqrt(solution.gram_inverse.diagonal())

    def working(self, contrasts: Array, values: Array) -> tuple[Array, Array]:
        """The constraints in working coordinates, orthonormal and without repeats."""
        separation = self.fit.coefficients.separation
        if not self.likelihood and separation and separation.moves(contrasts).any():
            raise Untestable(SEPARATED)
        units = self._units
        rows = self.basis.apply(contrasts) * units
        kept = np.flatnonzero(rows.any(axis=1))
        if len(rows) > 1:
            kept = independent_columns(rows.T, np.linalg.norm(rows, axis=1), REPEATED)
        q, r = np.linalg.qr(rows[kept].T)
        targets = np.linalg.solve(r.T, values[kept])
        if len(kept) < len(rows) and not np.allclose(rows @ q @ targets, values, atol=ROUNDING * np.abs(values).max()):
            raise StatregError("The hypothesis contradicts itself.")
        return q.T / units, targets

    def chi_squared(self, contrasts: Array, values: Array) -> float:
        if not len(contrasts):
            return 0.0
        if self.likelihood:
            return self.likelihood.ratio(contrasts, values) / (self.pooled or 1)
        return self.fit.covariance.wald(contrasts, contrasts @ self.fit.solution.working - values)

    def outcome(self, chi_squared: float, contrasts: Array) -> Outcome:
        if not (count := len(contrasts)):
            return Outcome(0, math.nan, math.nan)
        covariance = self.fit.covariance
        df, factor = covariance.hotelling(contrasts) if self.small_sample else (covariance.denominator_df, 1.0)
        f_value = factor * chi_squared / count
        p_value = chdtrc(count, chi_squared) if df == math.inf else fdtrc(count, df, f_value)
        return Outcome(count, f_value if self.as_f else chi_squared, float(p_value), df)

    def test(self, contrasts: Array, values: Array) -> Outcome:
        """Of constraints that are already in working coordinates."""
        return self.outcome(self.chi_squared(contrasts, values), contrasts)

    def added(self, earlier: Array, both: Array) -> Array:
        """The contrasts whose Wald statistic is that of `both` less that of `earlier`, which it contains."""
        if not len(earlier) or not self.small_sample:  # else only their number matters
            return both[len(earlier) :]
        overlap = both @ self.fit.covariance.matrix @ earlier.T
        return np.linalg.qr(overlap, mode="complete")[0][:, len(earlier) :].T @ both

    def frame(self, outcomes: list[Outcome], index: list[str], name: str) -> pd.DataFrame:
        frame = pd.DataFrame([outcome[:3] for outcome in outcomes], pd.Index(index, name=name), Outcome._fields[:3])
        frame.attrs["note"] = f"Test: {self.name}."
        if self.fit.estimator.is_robust and not self.likelihood:
            frame.attrs["note"] += f" Standard errors: {errors_label(self.fit)}."
        if self.small_sample:
            frame.attrs["note"] += f" Denominator df: {listing(shown_df(one.denominator_df) for one in outcomes)}."
        return frame

    @lazy
    def _design(self) -> Design:
        return self.fit.data.design.in_basis(self.basis)

    def in_each_equation(self, contrasts: Array) -> Array:
        """From contrasts of the working columns, which leave out the constant, to those of the coefficients."""
        return np.vstack(self._design.equations.in_each(contrasts)) if self._design.equations else contrasts

    def coordinates_of(self, columns: Callable[[Block], Array]) -> tuple[Array, Array]:
        """Other columns, regressed on the fit's working ones and any effects: the slopes, and the share left over."""
        design = self._design.without_effects() if self._design.equations else self._design
        products = design.gram()

        def sums(block: Block) -> tuple[Array, Array]:
            other = columns(block)
            weighted = times(other.T, block.mass)
            return (weighted @ block.X).T, np.einsum("ji,ij->j", weighted, other)

        cross, squares = design.reduce(sums, rows=WHOLE_PARTS)
        coordinates = products.eliminated @ cross if design.levels else np.linalg.solve(products, cross)
        explained = np.einsum("jk,jk->k", coordinates, cross) / np.maximum(squares, TINY)
        return coordinates[: design.width], np.where(squares == 0, 0, 1 - explained)


def say_untested(frame: pd.DataFrame, untested: dict[str, list[str]]) -> None:
    """In a warning and beneath the frame. `untested` has the terms for each reason."""
    for reason, labels in untested.items():
        remark = f"{listing(labels)} cannot be tested. {reason}"
        warn(remark)
        frame.attrs["note"] += f" {remark}"


def add_sums_of_squares(frame: pd.DataFrame, fits: list[Regression]) -> None:
    """For least squares with classical errors. Each row of the frame is a test within one of the `fits`."""
    if fits and fits[0].method.has_normal_errors and not fits[0].estimator.is_robust:
        df, statistics = frame["df"].to_numpy(), frame["statistic"].to_numpy()
        frame["sum_sq"] = np.where(df > 0, df * statistics * [fit.estimate.dispersion for fit in fits], 0)
        frame["df_resid"] = np.array([round(fit.estimate.df_resid) for fit in fits])
        frame.attrs["note"] += f" The residual sum of squares is {fits[-1].estimate.deviance:.6g}."
