"""Standard errors, and the tests and intervals that follow from them alone."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from statreg.checks import check_fraction
from statreg.design.matrix import ABSORB_INSTEAD
from statreg.inference.regression import Regression
from statreg.lazy import remembered
from statreg.limits import check_memory
from statreg.linalg import Array

DF = float | Array  # of a t distribution, for all estimates or for each; infinite for the normal
Columns = dict[str, Array]


def _is_normal(df: DF) -> bool:
    return not isinstance(df, np.ndarray) and df == math.inf


def critical_value(alpha: float, df: DF) -> DF:
    check_fraction("alpha", alpha)
    return -(ndtri(alpha / 2) if _is_normal(df) else stdtrit(df, alpha / 2))


def two_sided(statistics: Array, df: DF) -> Array:
    return 2 * (ndtr(-np.abs(statistics)) if _is_normal(df) else stdtr(df, -np.abs(statistics)))


def ratio(estimates: Array, errors: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return estimates / errors


def wald_columns(estimates: Array, errors: Array, df: DF | None, alpha: float = 0.05) -> Columns:
    """The columns that every tidy frame has. Without `df` there are no tests or intervals."""
    statistics = np.full(len(estimates), np.nan) if df is None else ratio(estimates, errors)
    df = math.nan if df is None else df
    margin = critical_value(alpha, df) * errors
    return {
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistics,
        "p_value": two_sided(statistics, df),
        "conf_low": estimates - margin,
        "conf_high": estimates + margin,
    }


def exponentiated(columns: Columns) -> Columns:
    """The error and the test stay on the log scale."""
    with np.errstate(over="ignore"):
        return columns | {name: np.exp(columns[name]) for name in ("estimate", "conf_low", "conf_high")}


def naming_columns(index: pd.Index) -> dict[str, Any]:
    """Those that lead a tidy frame: the term, after the outcome if the coefficients have one."""
    return {name or "term": index.get_level_values(level).array for level, name in enumerate(index.names)}


def tidy_frame(index: pd.Index, estimates: Array, errors: Array, df: DF | None) -> pd.DataFrame:
    return pd.DataFrame(naming_columns(index) | wald_columns(estimates, errors, df))


def _contrasts(fit: Regression) -> Array | None:
    """Those that give the kept coefficients, or None if those are the working ones."""
    return None if fit.coefficients.basis.local().is_identity else fit.coefficients.back_transform


@remembered
def standard_errors(fit: Regression) -> Array:
    coefficients, basis = fit.coefficients, fit.coefficients.basis
    if basis.is_identity and coefficients.separation is None:
        return np.sqrt(fit.covariance.variances())
    errors = np.full(basis.width, np.nan)
    errors[basis.kept] = np.sqrt(fit.covariance.variances(_contrasts(fit)))
    return np.where(np.isfinite(coefficients.params), errors, np.nan)


@remembered
def t_df(fit: Regression) -> DF:
    """Of the coefficients' t distributions."""
    covariance, basis = fit.covariance, fit.coefficients.basis
    of_kept = covariance.df(_contrasts(fit))
    if not isinstance(of_kept, np.ndarray):
        return of_kept
    df = np.full(basis.width, np.nan)
    df[basis.kept] = of_kept
    return df


def covariance_matrix(fit: Regression) -> Array:
    """In the data's units."""
    check_memory(4 * fit.data.design.width, fit.data.design.width, "The covariance matrices", ABSORB_INSTEAD)
    kept, back_transform = fit.coefficients.basis.kept, fit.coefficients.back_transform
    known = np.isfinite(standard_errors(fit))
    matrix = np.full((len(known), len(known)), np.nan)
    matrix[np.ix_(kept, kept)] = back_transform @ fit.covariance.matrix @ back_transform.T
    return np.where(np.outer(known, known), (matrix + matrix.T) / 2, np.nan)
