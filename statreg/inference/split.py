"""Inference after selection, by selecting on one part of the information and inferring on the rest."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from statreg.design import Block
from statreg.design.matrix import quadratic_forms
from statreg.errors import StatregError
from statreg.estimation.selection import kept_columns
from statreg.inference.bootstrap import comparable_params
from statreg.inference.notes import explain_gaps
from statreg.inference.regression import Regression, selected_columns
from statreg.inference.wald import standard_errors, t_df, tidy_frame
from statreg.linalg import Array
from statreg.losses import Support
from statreg.parameters import INTERCEPT
from statreg.solvers.solution import NO_COLUMNS
from statreg.spec import PenaltySpec, without_penalty
from statreg.tuning.folds import assign_folds

NOISE_STREAM = 2**31  # apart from the streams of the bootstrap's resamples


def split(fit: Regression, penalty: PenaltySpec) -> pd.DataFrame:
    if not penalty.selects:
        raise StatregError(
            'Ridge keeps every term, so infer("split") has nothing to allow for, and infer("debiased") needs least '
            "squares or a likelihood, and for a categorical response many rows. bootstrap() shows how the "
            "estimates vary."
        )
    block, covariance = fit.data.design.whole('infer("split")'), fit.spec.covariance
    normal = fit.method.has_normal_errors and not covariance.is_robust and block.freq is None
    if normal and fit.method.has_rows_to_spare(fit.data.design):
        (frame, rest), selected_on = _by_noise(fit, penalty), "the response plus noise"
    else:
        (frame, rest), selected_on = _by_rows(fit, penalty), "one part of the rows"
    frame = frame[rest.layout.term_of != INTERCEPT].reset_index(drop=True)
    frame.attrs["note"] = (
        f"Valid for the coefficients of the model with just these terms, which were selected on {selected_on}, and so "
        "may differ from the fit's own."
    )
    if covariance.dependence.lags is not None:
        frame.attrs["note"] += " Like any HAC errors, these are too small if dependence lasts well beyond lags=."
    return explain_gaps(frame, rest, "In the part held out for inference", "it lacks a level of the factor")


def _by_noise(fit: Regression, penalty: PenaltySpec) -> tuple[pd.DataFrame, Regression]:
    """y + e and y - e are independent when e has the errors' variance (Rasines and Young 2023)."""
    block, full = fit.data.design.block, Regression.of(fit.data, without_penalty(fit.spec)).estimate
    noise = full.sigma * np.random.default_rng([fit.spec.seed, NOISE_STREAM]).standard_normal(len(block))
    if block.weights is not None:
        noise /= np.sqrt(block.weights)
    rest = _select_and_refit(fit, penalty, block.replace(y=block.y + noise), block.replace(y=block.y - noise), math.inf)
    coefficients, errors = rest.coefficients, np.full(rest.data.design.width, np.nan)
    unscaled = quadratic_forms(coefficients.back_transform, rest.solution.gram_inverse)
    errors[coefficients.basis.kept] = full.sigma * np.sqrt(2 * unscaled)
    return tidy_frame(rest.layout.index, coefficients.params, errors, full.df_resid), rest


def _by_rows(fit: Regression, penalty: PenaltySpec) -> tuple[pd.DataFrame, Regression]:
    first, second = _halves(fit)
    wanted = len(fit.data.encoder.fold_levels) if penalty.tuning.labelled_folds else penalty.tuning.folds
    if wanted is not None:  # the half may lack some of the user's folds, so it is folded anew
        units = len(first) if first.clusters is None else len(np.unique(first.clusters[:, 0]))
        tuning = replace(penalty.tuning, folds=min(wanted, max(units, 2)), labelled_folds=False)
        penalty = replace(penalty, tuning=tuning)
    rows_per_column = 5 if fit.data.encoder.response.levels or fit.method.loss.support is Support.BINARY else 2
    rest = _select_and_refit(fit, penalty, first, second, second.counts.sum() / rows_per_column)
    params, df = comparable_params(rest.solution, rest.data.design, NO_COLUMNS), t_df(rest)
    if (lags := fit.spec.covariance.dependence.lags) is not None:
        df = np.minimum(df, 1.5 * rest.estimate.nobs / (lags + 1))  # on half a series, Bartlett's estimate is noisy
    return tidy_frame(rest.layout.index, params, np.where(np.isnan(params), np.nan, standard_errors(rest)), df), rest


def _select_and_refit(fit: Regression, penalty: PenaltySpec, first: Block, second: Block, room: float) -> Regression:
    """The fit to `second`, without a penalty, of at most about `room` columns that are selected on `first`."""
    chooser, held_out = (replace(fit.data, design=fit.data.design.on(part)) for part in (first, second))
    columns = _strongest(Regression.of(chooser, replace(fit.spec, penalty=penalty)), penalty, room)
    return Regression.of(held_out.restrict(columns), without_penalty(fit.spec))


def _halves(fit: Regression) -> tuple[Block, Block]:
    """Two parts of the rows that are independent by the covariance's own assumptions."""
    design, (cluster_ways, lags) = fit.data.design, fit.spec.covariance.dependence
    if lags is not None:  # the earlier and the later rows, with a gap as long as their dependence
        block = design.block
        reached = np.cumsum(block.counts)
        gap = min(lags, reached[-1] / 5)
        if reached[-1] - gap <= 2 * lags + 2:
            raise StatregError(f'infer("split") infers on half of the rows, which are too few for lags={lags}.')
        return block.take(reached <= (reached[-1] - gap) / 2), block.take(reached > (reached[-1] + gap) / 2)
    stratify, seed = fit.method.loss.support is Support.BINARY, fit.spec.seed + 1
    block = assign_folds(design, 2, seed, stratify, cluster_ways > 0)[0].block
    sides = np.asarray(block.folds)
    if cluster_ways == 2:  # the parts may share a cluster of neither kind
        swapped = design.changed(lambda rows: rows.replace(clusters=np.asarray(rows.clusters)[:, ::-1]))
        other = assign_folds(swapped, 2, seed, stratify, True)[0].block.folds
        sides = np.where(sides == other, sides, -1)
    return block.take(sides == 0), block.take(sides == 1)


def _strongest(fit: Regression, penalty: PenaltySpec, room: float) -> Array:
    """The selected columns, less the weakest terms if there are more than the other half can estimate."""
    columns = selected_columns(fit)
    if len(columns) <= room:
        return columns
    spreads = fit.data.design.spreads(columns)
    sizes = np.abs(fit.coefficients.finite[columns]) * spreads
    sizes[kept_columns(fit.layout, penalty.keep)[columns]] = np.inf
    units = np.unique(columns if penalty.by_column else fit.layout.term_of[columns], return_inverse=True)[1]
    order = np.argsort(-np.bincount(units, sizes), kind="stable")
    affordable = np.searchsorted(np.cumsum(np.bincount(units)[order]), room, "right")
    return columns[np.isin(units, order[: max(affordable, 2)])]
