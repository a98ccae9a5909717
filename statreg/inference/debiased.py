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

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import as_dense
from statreg.errors import StatregError
from statreg.estimation import estimate
from statreg.estimation.subset import likely_support
from statreg.inference.analysis import Analysis, tidy_frame
from statreg.inference.leverage import inflated
from statreg.inference.meat import meat
from statreg.inference.notes import explain_gaps
from statreg.linalg import Array
from statreg.losses import GeneralisedLoss, Logistic, Squared
from statreg.losses.generalised import Binomial
from statreg.options import without_penalty
from statreg.parallel import parallel_map

CHUNK = 256
MOST_NEIGHBOURS = 20


def supports_debiasing(fit: Analysis) -> bool:
    return isinstance(fit.loss, Squared | GeneralisedLoss)


def has_rows_to_spare(fit: Analysis) -> bool:
    design = fit.model.design
    if isinstance(fit.loss, Squared):
        return design.totals.nobs - design.width >= min(max(design.width / 10, 5), 30)
    information = design.totals.nobs
    if isinstance(fit.loss, Binomial):
        events = design.reduce(lambda block: times(block.y, block.mass).sum())
        information = 2 * min(events, design.totals.weight - events)
    return information >= 8 * (design.width - 1)


def debiased(fit: Analysis) -> pd.DataFrame:
    if not supports_debiasing(fit):
        raise StatregError(f'infer("debiased") is not available for method={fit.options.method!r}. Use infer("split").')
    # Firth's penalty removes the logistic fit's own bias, and keeps it finite.
    options = replace(without_penalty(fit.options), firth=isinstance(fit.loss, Logistic))
    note = "Valid for each coefficient of the model with all the terms, one at a time, whatever was selected"
    if has_rows_to_spare(fit):
        full = Analysis(fit.model, options, estimate(fit.model, options))
        frame = tidy_frame(fit.model.layout.index, full.solution.params, full.bse, full.covariance.df)
        frame.attrs["note"] = f"{note}. Standard errors: {full.covariance.label}."
        return explain_gaps(frame, full, "In the model with all the terms", "the data do not determine it")
    block = fit.model.design.whole('infer("debiased") with so many columns')
    support = likely_support(fit.model, fit.options)
    model = fit.model.restrict(support)
    sparse = Analysis(model, options, estimate(model, options))
    frame = tidy_frame(fit.model.layout.index, *_corrected(sparse, block, support), sparse.covariance.df)
    frame.attrs["note"] = (
        f"{note}, provided that few coefficients are large. Standard errors: {sparse.covariance.label}."
    )
    return explain_gaps(frame, sparse, "In the sparse fit that is corrected", "other columns explain it completely")


def _corrected(sparse: Analysis, block: Block, support: Array) -> tuple[Array, Array]:
    solution, loss = sparse.solution, sparse.loss
    own = sparse.model.design.block
    eta = np.clip(solution.eta(own.X, own.offset), *((-30, 700) if solution.separation else (-np.inf, np.inf)))
    slope, root = loss.derivatives(block, eta)[1], np.sqrt(times(loss.information(block, eta), block.freq) + 1e-200)
    X, residuals = as_dense(block.X) * root[:, None], -times(slope, block.freq) / root
    support = support[solution.basis.kept]
    adjusted = inflated(sparse, own.replace(X=solution.basis.apply(own.X)), eta, slope)
    estimates, variances = np.zeros((2, X.shape[1]))
    estimates[support] = solution.coef[solution.basis.kept]

    basis, triangle = np.linalg.qr(X[:, support])
    left, sizes = X - basis @ (basis.T @ X), np.linalg.norm(X, axis=0)
    residuals -= basis @ (residuals @ basis)  # Firth's scores are not zero on the support, and must not be undone

    def correct(columns: Array, unit: Array, targets: Array) -> None:
        Z = _unexplained(columns, unit, targets, sparse.nobs - len(support))
        squares = np.einsum("ij,ij->j", Z, Z)
        squares[squares <= (1e-10 * sizes[targets]) ** 2] = np.nan
        estimates[targets] += residuals @ Z / squares
        variances[targets] = sparse.dispersion / squares
        if sparse.options.is_sandwich:
            scores = Design.of(block.replace(X=Z / root[:, None], y=adjusted))
            variances[targets] = np.abs(meat(scores, sparse.options, sparse.df_resid).matrix.diagonal()) / squares**2

    others, unit = np.setdiff1d(np.arange(X.shape[1]), support), _unit_columns(left, sizes)
    parallel_map(lambda start: correct(left, unit, others[start : start + CHUNK]), range(0, len(others), CHUNK))
    for j, alone in zip(support, np.linalg.solve(triangle, basis.T)):  # what column j alone adds to the support's span
        freed = left + np.outer(alone, alone @ X / (alone @ alone))
        correct(freed, _unit_columns(freed, sizes), np.array([j]))
    return estimates, np.sqrt(variances)


def _unit_columns(columns: Array, sizes: Array) -> Array:
    """In single precision, which is enough to rank correlations. What is only rounding error becomes zero."""
    norms = np.linalg.norm(columns, axis=0)
    return (columns / np.where(norms > 1e-10 * sizes, norms, np.inf)).astype(np.float32)


def _unexplained(columns: Array, unit: Array, targets: Array, df: float) -> Array:
    """Each target's residual on those other columns that forward selection finds to matter, for all targets at once."""
    Z, going = columns[:, targets].T.copy(), np.arange(len(targets))
    chosen: list[Array] = []
    threshold = (
        1.5 * math.log(columns.shape[1]) / df
    )  # on the squared correlation; chance alone gives about 2 log d / n
    for _ in range(int(min(MOST_NEIGHBOURS, df / 4))):
        sizes = np.linalg.norm(Z[going], axis=1, keepdims=True) + 1e-150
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
        new /= np.linalg.norm(new, axis=1, keepdims=True) + 1e-150
        Z[going] -= new * np.einsum("ij,ij->i", new, Z[going])[:, None]
        chosen.append(new)
    return Z.T
