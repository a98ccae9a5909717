"""The test that quantile fits of one model have the same slopes (Koenker and Bassett 1982)."""

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import fdtrc

from statreg.covariance import Untestable
from statreg.covariance.base import MOST_INFLATION
from statreg.errors import StatregError, listing
from statreg.inference.notes import errors_label
from statreg.inference.regression import Regression, require_unpenalised
from statreg.inference.wald import standard_errors
from statreg.linalg import Array, invert_positive
from statreg.methods.quantile_process import joint_covariance
from statreg.parameters import INTERCEPT


def equal_slopes(fits: list[Regression], by_term: bool) -> pd.DataFrame:
    first = fits[0]
    require_unpenalised(first, "A test")
    if first.data.design.levels:
        raise StatregError("The test of equal slopes is not available with absorbed effects. Enter them as factor(g).")
    layout, kept, back_transform = first.layout, first.coefficients.basis.kept, first.coefficients.back_transform
    slopes = np.flatnonzero(layout.term_of[kept] != INTERCEPT)
    if not layout.plan.intercept or not len(slopes):
        raise StatregError("The test of equal slopes needs a model with an intercept and at least one slope.")
    errors = np.array([standard_errors(fit)[kept][slopes] for fit in fits])
    if np.isnan(errors).any():
        unknown = (layout.names[j] for j in kept[slopes][np.isnan(errors).any(axis=0)])
        raise Untestable(f"At some quantile there is no standard error for {listing(unknown)}; see the fits' notes.")
    to_slopes = block_diag(*[back_transform[slopes]] * len(fits))
    joint = to_slopes @ joint_covariance([fit.estimate for fit in fits], first.estimator) @ to_slopes.T
    corrections = errors.ravel() / np.sqrt(joint.diagonal())  # so that each slope has the error that its fit reports
    joint *= np.outer(corrections, corrections)
    params = np.concatenate([fit.coefficients.finite[kept][slopes] for fit in fits])
    terms, sets = layout.term_of[kept][slopes], {"all slopes": np.arange(len(slopes))}
    if by_term:
        sets = {layout.label(term): np.flatnonzero(terms == term) for term in np.unique(terms).tolist()}
    outcomes = []
    for chosen in sets.values():
        contrasts = np.kron(np.diff(np.eye(len(fits)), axis=0), np.eye(len(slopes))[chosen])
        outcomes.append(_test(fits, contrasts @ params, contrasts @ joint @ contrasts.T))
    frame = pd.DataFrame(outcomes, pd.Index(list(sets), name="term"), ["df", "statistic", "p_value"])
    frame.attrs["note"] = (
        f"Test: Wald F, that the slopes are the same at all {len(fits)} quantiles. Standard errors: "
        f"{errors_label(first)}."
    )
    return frame


def _test(fits: list[Regression], differences: Array, covariance: Array) -> tuple[int, float, float]:
    """With clusters, which leave the covariance few df, the reference is Hotelling's."""
    count, clusters = len(differences), fits[0].covariance.clusters
    inverse = invert_positive(covariance, MOST_INFLATION)
    if inverse is None or (clusters and count >= min(clusters)):
        raise Untestable(f"There are too few rows or clusters to test {count} restrictions. Use fewer quantiles.")
    statistic, df = differences @ inverse @ differences / count, fits[0].estimate.nobs * len(fits) - count
    if clusters:
        df = min(clusters) - count
        statistic *= df / (min(clusters) - 1)
    return count, statistic, float(fdtrc(count, df, statistic))
