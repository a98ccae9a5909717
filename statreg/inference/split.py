"""Inference after selection, by selecting on one part of the information and inferring on the rest."""

from dataclasses import replace

import numpy as np
import pandas as pd

from statreg.design import Design
from statreg.design.matrix import quadratic_forms
from statreg.errors import StatregError
from statreg.estimation import Solution, estimate
from statreg.formula import Model
from statreg.formula.layout import Layout
from statreg.inference.analysis import Analysis, tidy_frame
from statreg.inference.bootstrap import comparable_params
from statreg.inference.debiased import has_rows_to_spare
from statreg.linalg import Array
from statreg.losses import Squared
from statreg.losses.generalised import Binomial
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
        stratify, clustered = isinstance(fit.loss, Binomial), bool(options.cluster)
        both = assign_folds(model.design, 2, options.seed + 1, stratify, clustered)[0].block
        first, second = (both.take(np.asarray(both.folds) == half) for half in (0, 1))
        units = len(first) if first.clusters is None else len(np.unique(first.clusters[:, 0]))
        if options.folds is not None:  # the half may lack some of the user's folds, so it is folded anew
            wanted = options.folds if isinstance(options.folds, int) else len(model.encoder.fold_levels)
            options = replace(options, folds=min(wanted, max(units, 2)))
    columns = selected_columns(
        model.layout, options, estimate(_on(model, Design.of(first, model.design.intercept)), options)
    )
    held_out = _on(model, Design.of(second, model.design.intercept)).restrict(columns)
    if len(columns) >= held_out.design.totals.nobs:
        raise StatregError(
            f"Half of the rows are too few to estimate the {len(columns)} columns that the other half selects."
        )
    rest = Analysis(held_out, plain, estimate(held_out, plain))
    if randomised:
        errors = np.full(len(columns), np.nan)
        errors[rest.solution.basis.kept] = full.sigma * np.sqrt(2 * quadratic_forms(rest.loadings, rest.gram_inverse))
        frame = tidy_frame(held_out.layout.index, rest.solution.params, errors, full.df_resid)
    else:
        params = comparable_params(rest.solution, held_out.design, np.zeros(0, int))
        frame = tidy_frame(
            held_out.layout.index, params, np.where(np.isnan(params), np.nan, rest.bse), rest.covariance.df
        )
    frame = frame[held_out.layout.term_of >= 0].reset_index(drop=True)
    frame.attrs["note"] = (
        f"Valid for the coefficients of the model with just these terms, which were selected on "
        f"{'the response plus noise' if randomised else 'half of the rows'}, and so may differ from the fit's own."
    )
    return frame


def _on(model: Model, design: Design) -> Model:
    return replace(model, design=design)
