"""Intervals for every coefficient of the full model, after a penalised fit.

The estimate is a sparse fit's coefficient plus z'r / z'x, where r holds its residuals and z is the part of the column x
that the other columns cannot explain (Zhang and Zhang 2014). With rows to spare z is exact, and the result is the
unpenalised fit. Otherwise z is x's residual on the sparse fit's columns and on x's own closest neighbours, which makes
the estimate that of double selection (Belloni, Chernozhukov and Hansen 2014).
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from statreg.covariance import BiasReduced, Sandwich
from statreg.covariance.meat import sum_by_label
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import as_dense
from statreg.errors import StatregError
from statreg.estimation.subset_units import Subsets
from statreg.inference.notes import errors_label, explain_gaps
from statreg.inference.regression import Regression
from statreg.inference.wald import standard_errors, t_df, tidy_frame
from statreg.linalg import Array
from statreg.parallel import parallel_map
from statreg.spec import BestSubset, PenaltySpec, without_penalty
from statreg.spec.types import PENALTIES
from statreg.tolerances import TINY_ROOT, TINY_SQUARE
from statreg.tuning.rules import Rule, Tuning

CHUNK = 256
MOST_NEIGHBOURS = 20
ROUNDING = 1e-10  # the share of a column that may be left when others explain it completely
SEPARATED_ETA = (-30, 700)  # stand-ins for the infinite linear predictors of separated rows
_VALID = "Valid for each coefficient of the model with all the terms, one at a time, whatever was selected"


def debiased(fit: Regression, penalty: PenaltySpec) -> pd.DataFrame:
    method = fit.method.full_model_method
    if method is None:
        raise StatregError(f'infer("debiased") is not available for method={fit.method.name!r}. Use infer("split").')
    spec = replace(without_penalty(fit.spec), method=method)
    if fit.method.has_rows_to_spare(fit.data.design):
        full = Regression.of(fit.data, spec)
        frame = tidy_frame(fit.layout.index, full.coefficients.params, standard_errors(full), t_df(full))
        frame.attrs["note"] = f"{_VALID}. Standard errors: {errors_label(full)}."
        return explain_gaps(frame, full, "In the model with all the terms", "the data do not determine it")
    if fit.data.design.levels or fit.data.design.equations:
        where = "beside absorbed effects" if fit.data.design.levels else "in several equations"
        raise StatregError(f'With so many columns {where}, infer() needs method="split".')
    block = fit.data.design.whole('infer("debiased") with so many columns')
    by_bic = BestSubset(PENALTIES["subset"], Tuning(Rule.BIC), penalty.keep, by_column=True, time_limit=math.inf)
    support = Subsets.of(fit.data, fit.spec, by_bic).search_locally(fit.data.design)
    sparse = Regression.of(fit.data.restrict(support), spec)
    frame = tidy_frame(fit.layout.index, *_corrected(sparse, block, support))
    frame.attrs["note"] = (
        f"{_VALID}, provided that few coefficients are large. Standard errors: {errors_label(sparse)}."
    )
    return explain_gaps(frame, sparse, "In the sparse fit that is corrected", "other columns explain it completely")


def _corrected(sparse: Regression, block: Block, support: Array) -> tuple[Array, Array, Array]:
    """Estimates, errors and degrees of freedom for all of `block`'s columns, from the fit to those in `support`.

    A likelihood is first made a least-squares problem by its working weights.
    """
    coefficients, estimate, estimator = sparse.coefficients, sparse.estimate, sparse.estimator
    rows, loss = sparse.data.design.block, estimate.loss
    eta = coefficients.eta(rows.X, rows.offset)
    if coefficients.separation:
        eta = np.clip(eta, *SEPARATED_ETA)
    slopes = loss.derivatives(block, eta)[1]
    root = np.sqrt(times(loss.information(block, eta), block.freq) + TINY_SQUARE)
    X, residuals = as_dense(block.X) * root[:, None], -times(slopes, block.freq) / root
    if isinstance(estimator, Sandwich):
        slopes = estimator.correction(estimate)(rows.replace(X=coefficients.basis.apply(rows.X)), eta, slopes)

    support = support[coefficients.basis.kept]
    estimates, variances = np.zeros((2, X.shape[1]))
    estimates[support] = coefficients.finite[coefficients.basis.kept]
    q, r = np.linalg.qr(X[:, support])
    left, sizes = X - q @ (q.T @ X), np.linalg.norm(X, axis=0)
    residuals -= q @ (residuals @ q)  # Firth's scores are not zero on the support, and must not be undone
    df = np.full(X.shape[1], sparse.covariance.denominator_df)
    if isinstance(estimator, BiasReduced):
        clusters = pd.factorize(np.asarray(block.clusters)[:, 0])[0]
        slopes = estimator.adjusted_residuals(q, slopes * block.counts / root, clusters) * root / block.counts

    def correct(columns: Array, unit: Array, targets: Array) -> None:
        Z = _unexplained(columns, unit, targets, estimate.nobs - len(support))
        squares = np.einsum("ij,ij->j", Z, Z)
        squares[squares <= (ROUNDING * sizes[targets]) ** 2] = np.nan
        estimates[targets] += residuals @ Z / squares
        if isinstance(estimator, Sandwich):
            scores = block.replace(X=Z / root[:, None], score=slopes).as_observations()
            meat = estimator.meat(Design.of(scores), estimate.df_resid)
            variances[targets] = np.abs(meat.matrix.diagonal()) / squares**2
            if sparse.covariance.small_sample:
                df[targets] = np.minimum(df[targets], _effective_units(Z, block) - 1)
        else:
            variances[targets] = estimate.dispersion / squares

    others, unit = np.setdiff1d(np.arange(X.shape[1]), support), _unit_columns(left, sizes)
    parallel_map(lambda start: correct(left, unit, others[start : start + CHUNK]), range(0, len(others), CHUNK))
    for j, alone in zip(support, np.linalg.solve(r, q.T)):  # what column j alone adds to the support's span
        freed = left + np.outer(alone, alone @ X / (alone @ alone))
        correct(freed, _unit_columns(freed, sizes), np.array([j]))
    return estimates, np.sqrt(variances), np.maximum(df, 1)


def _effective_units(Z: Array, block: Block) -> Array:
    """How many equal clusters, or rows, would bear on each column's estimate as these do (Carter and others 2017)."""
    shares = Z * Z / (np.einsum("ij,ij->j", Z, Z) + TINY_SQUARE)
    if block.clusters is None:
        return 1 / ((1 / block.observations) @ (shares * shares) + TINY_SQUARE)
    by_way = (sum_by_label(shares, way, np.ones(len(block)))[1] for way in block.clusters.T)
    return 1 / (np.max([(sums * sums).sum(axis=0) for sums in by_way], axis=0) + TINY_SQUARE)


def _unit_columns(columns: Array, sizes: Array) -> Array:
    """In single precision, which is enough to rank correlations. What is only rounding error becomes zero."""
    norms = np.linalg.norm(columns, axis=0)
    return (columns / np.where(norms > ROUNDING * sizes, norms, np.inf)).astype(np.float32)


def _unexplained(columns: Array, unit: Array, targets: Array, df: float) -> Array:
    """Each target's residual on those other columns that forward selection finds to matter, for all targets at once."""
    Z, going = columns[:, targets].T.copy(), np.arange(len(targets))
    chosen: list[Array] = []
    # On the squared correlation; chance alone gives about 2 log d / n.
    threshold = 1.5 * math.log(columns.shape[1]) / df
    for _ in range(int(min(MOST_NEIGHBOURS, df / 4))):
        sizes = np.linalg.norm(Z[going], axis=1, keepdims=True) + TINY_ROOT
        overlap = np.abs((Z[going] / sizes).astype(np.float32) @ unit)
        overlap[np.arange(len(going)), targets[going]] = 0
        best = overlap.argmax(axis=1)
        matters = overlap.max(axis=1) ** 2 > threshold
        going, new = going[matters], columns[:, best[matters]].T.copy()
        if not len(going):
            break
        chosen = [earlier[matters] for earlier in chosen]
        for earlier in chosen:
            new -= earlier * np.einsum("ij,ij->i", earlier, new)[:, None]
        new /= np.linalg.norm(new, axis=1, keepdims=True) + TINY_ROOT
        Z[going] -= new * np.einsum("ij,ij->i", new, Z[going])[:, None]
        chosen.append(new)
    return Z.T
