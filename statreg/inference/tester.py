"""The test of linear constraints on a fit's coefficients, by likelihood ratio or by Wald's method."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from statreg.covariance import Untestable
from statreg.design import Block
from statreg.design.block import times
from statreg.design.design import WHOLE_PARTS
from statreg.errors import StatregError
from statreg.inference.likelihood import Likelihood, has_likelihood_tests
from statreg.inference.regression import Regression
from statreg.linalg import Array, independent_columns
from statreg.tolerances import TINY

REPEATED = 1e-13  # what is left of a constraint that only repeats others
ROUNDING = 1e-9  # relative, in the values that a hypothesis gives and in the directions that aliasing leaves


class Outcome(NamedTuple):
    df: int
    statistic: float
    p_value: float


class Tester:
    def __init__(self, fit: Regression, wald: bool = False) -> None:
        self.fit = fit
        self.likelihood = Likelihood(fit) if has_likelihood_tests(fit) and not wald else None
        self.basis = self.likelihood.basis if self.likelihood else fit.coefficients.basis
        self.as_f = self.likelihood is None and fit.covariance.denominator_df < math.inf

    @property
    def name(self) -> str:
        method = self.fit.method
        if self.likelihood:
            return str(method.likelihood_test)
        if not self.as_f:
            return "Wald chi-squared"
        return "F" if method.has_normal_errors else "Wald F"

    def statistic_name(self, count: int) -> str:
        if self.as_f:
            return f"F({count}, {self.fit.covariance.denominator_df:.0f})"
        return f"{'LR' if self.likelihood else 'Wald'} chi2({count})"

    def working(self, contrasts: Array, values: Array) -> tuple[Array, Array]:
        """The constraints in working coordinates, orthonormal and without repeats."""
        separation = self.fit.coefficients.separation
        if not self.likelihood and separation and separation.moves(contrasts).any():
            raise Untestable("A coefficient in it is infinite, through separation, so there is no Wald test.")
        units = np.sqrt(np.diag(self.likelihood.metric if self.likelihood else self.fit.solution.gram_inverse))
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
            return self.likelihood.ratio(contrasts, values)
        return self.fit.covariance.wald(contrasts, contrasts @ self.fit.solution.working - values)

    def outcome(self, chi_squared: float, count: int) -> Outcome:
        df = self.fit.covariance.denominator_df
        if not count:
            return Outcome(0, math.nan, math.nan)
        p_value = chdtrc(count, chi_squared) if df == math.inf else fdtrc(count, df, chi_squared / count)
        return Outcome(count, chi_squared / (count if self.as_f else 1), float(p_value))

    def test(self, contrasts: Array, values: Array) -> Outcome:
        """Of constraints that are already in working coordinates."""
        return self.outcome(self.chi_squared(contrasts, values), len(contrasts))

    def frame(self, outcomes: list[Outcome], index: list[str], name: str) -> pd.DataFrame:
        frame = pd.DataFrame(outcomes, pd.Index(index, name=name), Outcome._fields)
        frame.attrs["note"] = f"Test: {self.name}."
        return frame

    def coordinates_of(self, columns: Callable[[Block], Array]) -> tuple[Array, Array]:
        """Other columns, regressed on the fit's working ones: the coefficients, and the share that is left over."""
        design = self.fit.data.design.in_basis(self.basis)
        products = design.gram()

        def sums(block: Block) -> tuple[Array, Array]:
            other = columns(block)
            weighted = times(other.T, block.mass)
            return (weighted @ block.X).T, np.einsum("ji,ij->j", weighted, other)

        cross, squares = design.reduce(sums, rows=WHOLE_PARTS)
        coordinates = np.linalg.solve(products, cross)
        explained = np.einsum("jk,jk->k", coordinates, cross) / np.maximum(squares, TINY)
        return coordinates, np.where(squares == 0, 0, 1 - explained)
