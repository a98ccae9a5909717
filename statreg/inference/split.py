"""Inference after selection, by selecting on one part of the information and inferring on the rest."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from statreg.design import Block
from statreg.design.block import times
from statreg.design.matrix import as_dense, quadratic_forms, take_columns
from statreg.errors import StatregError
from statreg.estimation import Solution, estimate
from statreg.estimation.penalised import kept_columns
from statreg.formula.layout import Layout
from statreg.inference.analysis import Analysis, tidy_frame
from statreg.inference.bootstrap import comparable_params
from statreg.inference.debiased import has_rows_to_spare
from statreg.inference.notes import explain_gaps
from statreg.linalg import Array
from statreg.losses import Squared
from statreg.losses.generalised import Binomial
from statreg.model_frame import TrainingData
from statreg.options import Options, without_penalty
from statreg.tuning.folds import assign_folds


def selected_columns(layout: Layout, options: Options, solution: Solution) -> Array:
    """The intercept, and every column of each term with a coefficient that is not zero."""
    if solution.selection is None:
        return np.arange(len(layout.names))
    active = solution.selection.active
    return active if options.by == "column" else np.flatnonzero(np.isin(layout.term_of, layout.term_of[active]))


def split(fit: Analysis) -> pd.DataFrame:
    model, options, plain = fit.model, fit.options, without_penalty(fit.options)
    if options.penalty != "subset" and not options.l1_ratio:
        raise StatregError(
            'Ridge keeps every term, so infer("split") has nothing to allow for, and infer("debiased") needs least '
            "squares or a likelihood. bootstrap() shows how the estimates vary."
        )
    block = model.design.whole('infer("split")')
    randomised = (
        isinstance(fit.loss, Squared) and not options.is_sandwich and block.freq is None and has_rows_to_spare(fit)
    )
    if randomised:
        # y + e and y - e are independent when e has the errors' variance (Rasines and Young 2023).
        full = Analysis(model, plain, estimate(model, plain))
        noise = full.sigma * np.random.default_rng([options.seed, 2**31]).standard_normal(len(block))
        noise = noise if block.weights is None else noise / np.sqrt(block.weights)
        first, second = (block.replace(y=block.y + sign * noise) for sign in (1, -1))
    else:
        first, second = _halves(fit)
        units = len(first) if first.clusters is None else len(np.unique(first.clusters[:, 0]))
        if options.folds is not None:  # the half may lack some of the user's folds, so it is folded anew
            wanted = options.folds if isinstance(options.folds, int) else len(model.encoder.fold_levels)
            options = replace(options, folds=min(wanted, max(units, 2)))
    chooser, held_out = (replace(model, design=model.design.on(part)) for part in (first, second))
    room = held_out.design.totals.nobs / (5 if isinstance(fit.loss, Binomial) else 2)
    columns = _strongest(chooser, options, estimate(chooser, options), math.inf if randomised else room)
    held_out = held_out.restrict(columns)
    rest = Analysis(held_out, plain, estimate(held_out, plain))
    if randomised:
        errors = np.full(len(columns), np.nan)
        errors[rest.solution.basis.kept] = full.sigma * np.sqrt(
            2 * quadratic_forms(rest.back_transform, rest.gram_inverse)
        )
        frame = tidy_frame(held_out.layout.index, rest.solution.params, errors, full.df_resid)
    else:
        params = comparable_params(rest.solution, held_out.design, np.zeros(0, int))
        df = rest.covariance.df
        if options.cov_type == "HAC":  # on half a series, allow for the noise in Bartlett's estimate by its own df
            df = min(df, 1.5 * rest.nobs / (options.lags + 1))
        frame = tidy_frame(held_out.layout.index, params, np.where(np.isnan(params), np.nan, rest.bse), df)
    frame = frame[held_out.layout.term_of >= 0].reset_index(drop=True)
    frame.attrs["note"] = (
        f"Valid for the coefficients of the model with just these terms, which were selected on "
        f"{'the response plus noise' if randomised else 'one part of the rows'}, and so may differ from the fit's own."
    )
    if options.cov_type == "HAC":
        frame.attrs["note"] += " Like any HAC errors, these are too small if dependence lasts well beyond lags=."
    return explain_gaps(frame, rest, "In the part held out for inference", "it lacks a level of the factor")


def _halves(fit: Analysis) -> tuple[Block, Block]:
    """Two parts of the rows that are independent by the covariance's own assumptions."""
    design, options = fit.model.design, fit.options
    if options.cov_type == "HAC":  # the earlier and the later rows, with a gap as long as their dependence
        block = design.block
        reached = np.cumsum(times(np.ones(len(block)), block.freq))
        gap = min(options.lags, reached[-1] / 5)
        if reached[-1] - gap <= 2 * options.lags + 2:
            raise StatregError(f'infer("split") infers on half of the rows, which are too few for lags={options.lags}.')
        return block.take(reached <= (reached[-1] - gap) / 2), block.take(reached > (reached[-1] + gap) / 2)
    stratify, seed = isinstance(fit.loss, Binomial), options.seed + 1
    block = assign_folds(design, 2, seed, stratify, bool(options.cluster))[0].block
    sides = np.asarray(block.folds)
    if len(options.cluster) == 2:  # the parts may share a cluster of neither kind
        swapped = design.changed(lambda rows: rows.replace(clusters=np.asarray(rows.clusters)[:, ::-1]))
        other = assign_folds(swapped, 2, seed, stratify, True)[0].block.folds
        sides = np.where(sides == other, sides, -1)
    return block.take(sides == 0), block.take(sides == 1)


def _strongest(model: TrainingData, options: Options, solution: Solution, room: float) -> Array:
    """The selected columns, less the weakest terms if there are more than the other half can estimate."""
    columns = selected_columns(model.layout, options, solution)
    if len(columns) <= room:
        return columns
    sizes = np.abs(solution.coef[columns]) * as_dense(take_columns(model.design.block.X, columns)).std(axis=0)
    sizes[kept_columns(model.layout, options.keep)[columns]] = np.inf
    units = np.unique(columns if options.by == "column" else model.layout.term_of[columns], return_inverse=True)[1]
    order = np.argsort(-np.bincount(units, sizes), kind="stable")
    return columns[
        np.isin(units, order[: max(np.searchsorted(np.cumsum(np.bincount(units)[order]), room, "right"), 2)])
    ]
