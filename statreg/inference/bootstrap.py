"""The bootstrap, by row or by cluster. A resample is the same design with other counts, so no formula is re-read."""

from dataclasses import replace

import numpy as np
import pandas as pd

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import quadratic_forms
from statreg.errors import SeparationError, StatregError, listing, warn
from statreg.estimation import Solution, estimate
from statreg.estimation.unpenalised import estimate_unpenalised
from statreg.inference.analysis import Analysis, tidy_frame
from statreg.inference.leverage import blind_directions
from statreg.linalg import Array
from statreg.options import Options, check_count, check_whole
from statreg.parallel import parallel_map, serial_blas
from statreg.progress import progress_bar
from statreg.solvers.conditioning import condition, null_space


def _draw(block: Block, groups: Array | None, rng: np.random.Generator) -> Array:
    if groups is not None:
        count = groups.max() + 1
        return times(np.bincount(rng.integers(count, size=count), minlength=count)[groups] * 1.0, block.freq)
    if block.freq is None:
        return np.bincount(rng.integers(len(block), size=len(block)), minlength=len(block)) * 1.0
    return rng.multinomial(int(block.freq.sum()), block.freq / block.freq.sum()) * 1.0


def comparable_params(solution: Solution, design: Design, known: Array) -> Array:
    """NaN for each coefficient that changes its meaning because these rows lack a level that the whole data has."""
    params = solution.params
    if len(np.setdiff1d(solution.aliased, known)) and solution.selection is None:
        own = np.setdiff1d(np.arange(design.width), known)
        params[own[null_space(condition(design.columns(own))).any(axis=1)]] = np.nan
    return params


def _held_fixed(fit: Analysis) -> Options:
    """The tuning is not repeated: lambda, or the size that cross-validation chose, stays as it is."""
    options, selection = replace(fit.options, progress=False), fit.solution.selection
    if selection is None or not options.rule:
        return options
    if options.penalty != "subset":
        return replace(options, lam=selection.lam, grid=None)
    return options if options.rule in ("aic", "bic") else replace(options, lam=None, size=selection.size, grid=None)


def bootstrap(fit: Analysis, n: int, seed: int | None) -> pd.DataFrame:
    n, model, options = check_count("n", n), fit.model, _held_fixed(fit)
    block = model.design.whole("bootstrap()")
    if options.cov_type == "HAC" or len(options.cluster) > 1:
        raise StatregError(
            'bootstrap() resamples independent rows or clusters, so not with cov_type="HAC" or two clusterings.'
        )
    seed = options.seed if seed is None else check_whole("seed", seed)
    groups = None if block.clusters is None else pd.factorize(block.clusters[:, 0])[0]
    start = None if fit.solution.separation else fit.solution.coef

    diverged: list[bool] = []

    def replicate(number: int) -> Array:
        counts = _draw(block, groups, np.random.default_rng([seed, number]))
        design = model.design.on(block.replace(freq=counts).take(counts > 0))
        try:
            if options.penalty:
                solution = estimate(replace(model, design=design), options)
            else:
                solution = estimate_unpenalised(design, options.loss, options, start)
            return comparable_params(solution, design, fit.solution.aliased)
        except StatregError as error:
            diverged.append(isinstance(error, SeparationError))
            return np.full(design.width, np.nan)
        finally:
            tick(1)

    with progress_bar(fit.options.progress, "Bootstrap", n) as tick, serial_blas():
        draws = np.array(parallel_map(replicate, range(n), len(block) * model.design.width))
    frame = _summarise(fit, draws, sum(diverged), "clusters" if groups is not None else "rows")
    if not options.penalty and (lost := _determined_by_one(fit)).size:
        warn(
            f"A single row or cluster determines {listing(model.layout.names[j] for j in lost)}, "
            "so resampling says nothing of its error."
        )
        frame.iloc[lost, 2:] = np.nan
    return frame


def _determined_by_one(fit: Analysis) -> Array:
    along = fit.back_transform @ blind_directions(fit, len(fit.options.cluster))
    return fit.solution.basis.kept[
        (along * along).sum(axis=1) > 1e-10 * quadratic_forms(fit.back_transform, fit.hat_inverse)
    ]


def _summarise(fit: Analysis, draws: Array, diverged: int, unit: str) -> pd.DataFrame:
    """`diverged` resamples were completely separated. They could lie in either tail, so they count in both."""
    params, layout = fit.solution.params, fit.model.layout
    finite = pd.DataFrame(np.where(np.isfinite(draws), draws, np.nan))
    if lost := np.count_nonzero(~np.isfinite(draws[:, np.isfinite(params)]).all(axis=1)):
        warn(
            f"In {lost} of {len(draws)} resamples a coefficient was undetermined or infinite (as for a rare level). "
            "Standard errors leave those values out; intervals keep the infinite ones."
        )
    frame = tidy_frame(layout.index, params, finite.std().to_numpy(), None if fit.options.penalty else np.inf)
    ordered, counts, every = np.sort(draws, axis=0), (~np.isnan(draws)).sum(axis=0), np.arange(len(params))
    low = np.maximum(np.floor((counts + diverged + 1) * 0.025 + 1e-9).astype(int), 1) - diverged
    inside = np.maximum(low, 1)
    frame["conf_low"] = np.where(low > 0, ordered[inside - 1, every], -np.inf)
    frame["conf_high"] = np.where(low > 0, ordered[counts - inside, every], np.inf)
    frame.attrs["note"] = f"Percentile intervals from {len(draws)} resamples of {unit}."
    if not fit.options.penalty:
        beyond = np.minimum((draws <= 0).sum(axis=0), (draws >= 0).sum(axis=0))
        frame["p_value"] = np.where(
            counts > 0, np.minimum(2 * (beyond + diverged + 1) / (counts + diverged + 1), 1), np.nan
        )
        return frame
    chosen = (draws != 0)[~np.isnan(draws).all(axis=1)]
    for columns in layout.terms.values() if fit.options.by == "term" else ():
        chosen[:, columns] = chosen[:, columns].any(axis=1, keepdims=True)
    frame["selected"] = chosen.sum(axis=0) / max(len(chosen), 1)
    frame.attrs["note"] += (
        " They show how the penalised estimates vary, with the tuning held fixed, and are not confidence intervals for"
        " the true coefficients: see infer(). 'selected' is the share of resamples that keep the term."
    )
    return frame
