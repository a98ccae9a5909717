"""A fit's statistics together with its covariance: standard errors, p-values, and why any of them is undefined."""

import math

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from statreg.design.matrix import Matrix
from statreg.inference.covariance import Covariance, covariance
from statreg.inference.statistics import Statistics
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses import Bisquare, GeneralisedLoss
from statreg.options import check_fraction
from statreg.parallel import serial_blas
from statreg.solvers.separation import cancelled_product

PENALISED = "the fit is penalised or selected, which would make them wrong; infer() gives valid ones"


def critical_value(alpha: float, df: float) -> float:
    check_fraction("alpha", alpha)
    return -float(ndtri(alpha / 2) if df == math.inf else stdtrit(df, alpha / 2))


def two_sided(statistics: Array, df: float) -> Array:
    return 2 * (ndtr(-np.abs(statistics)) if df == math.inf else stdtr(df, -np.abs(statistics)))


def ratio(estimates: Array, errors: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return estimates / errors


def wald_columns(estimates: Array, errors: Array, df: float | None, alpha: float = 0.05) -> dict[str, Array]:
    """Wald inference in the columns that every tidy frame has. Without `df` there is none."""
    statistics = ratio(estimates, errors) if df is not None else np.full(len(estimates), np.nan)
    margin = critical_value(alpha, df or math.nan) * errors
    columns = {"estimate": estimates, "std_error": errors, "statistic": statistics}
    limits = {"conf_low": estimates - margin, "conf_high": estimates + margin}
    return columns | {"p_value": two_sided(statistics, df or math.nan)} | limits


def tidy_frame(terms: object, estimates: Array, errors: Array, df: float | None) -> pd.DataFrame:
    return pd.DataFrame({"term": terms, **wald_columns(estimates, errors, df)})


class Analysis(Statistics):
    @lazy
    def covariance(self) -> Covariance:
        design = self.solution.design
        with serial_blas(design.totals.rows * design.width):
            return covariance(self)

    @property
    def reference_df(self) -> float | None:
        """None for a fit that has no tests of its own."""
        return None if self.options.penalty else self.covariance.df

    @property
    def has_likelihood_tests(self) -> bool:
        """A likelihood ratio presumes the model, which a sandwich covariance was asked for in order not to."""
        return isinstance(self.loss, GeneralisedLoss) and not self.options.is_sandwich and not self.options.penalty

    @lazy
    def back_transform(self) -> Array:
        """The matrix that takes working coefficients to those of `basis.kept`."""
        return self.solution.basis.local().expand(np.eye(self.solution.design.width))

    @lazy
    def bse(self) -> Array:
        solution = self.solution
        if solution.basis.is_identity and solution.separation is None:
            return np.sqrt(self.covariance.variances())
        errors = np.full(solution.basis.width, np.nan)
        errors[solution.basis.kept] = np.sqrt(self.covariance.variances(self.back_transform))
        return np.where(np.isfinite(solution.params), errors, np.nan)

    def cov_params(self) -> Array:
        kept, known = self.solution.basis.kept, np.isfinite(self.bse)
        matrix = np.full((len(known), len(known)), np.nan)
        matrix[np.ix_(kept, kept)] = self.back_transform @ self.covariance.matrix @ self.back_transform.T
        return np.where(np.outer(known, known), (matrix + matrix.T) / 2, np.nan)

    def unseen(self, contrasts: Matrix, aliased: bool = True) -> Array:
        """Which linear functions of the coefficients the data does not determine."""
        directions = [self.aliased_directions[:, : None if aliased else 0]]
        directions += [self.solution.separation.null] if self.solution.separation else []
        return np.count_nonzero(cancelled_product(contrasts, np.hstack(directions)), axis=1) > 0

    def errors_of(self, contrasts: Matrix) -> Array:
        return np.sqrt(self.covariance.variances(self.solution.basis.apply(contrasts)))

    def why_undefined(self, name: str) -> str:
        """The reason that a statistic is NaN for this fit."""
        if name in ("lam", "bound"):
            return f"it does not apply to {self.options.penalty or 'a fit without a penalty'} as it was fitted here"
        if name in ("llf", "aic", "bic") and isinstance(self.loss, Bisquare):
            return "the bisquare loss is bounded, so it is not the logarithm of any density"
        if name == "sigma" and isinstance(self.loss, GeneralisedLoss):
            return "the response's spread depends on its mean; see dispersion"
        if name == "theta":
            return 'it belongs to method="negbin"'
        if name in ("tvalues", "pvalues", "conf_int") and self.options.penalty:
            return PENALISED
        if name.startswith("rsquared") and self.has_residual_df:
            return "the response does not vary, or the scale of the residuals is zero"
        return self.covariance.undefined or "no coefficient has a standard error"
