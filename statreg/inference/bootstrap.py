"""The bootstrap, by row or by cluster. A resample is the same design with other counts, so no formula is re-read."""

from dataclasses import replace

import numpy as np
import pandas as pd

from statreg.checks import check_count, check_whole
from statreg.covariance.base import rests_on
from statreg.covariance.leverage import leverage_one_directions
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import quadratic_forms
from statreg.errors import SeparationError, StatregError, listing, warn
from statreg.estimation import solve
from statreg.inference.likelihood import is_corrected
from statreg.inference.regression import Regression
from statreg.inference.wald import tidy_frame
from statreg.linalg import Array
from statreg.parallel import parallel_map, serial_blas
from statreg.progress import progress_bar
from statreg.solvers.conditioning import condition, null_space
from statreg.solvers.solution import Solution
from statreg.spec import PenaltySpec, Spec

ONE_TAIL = 40  # one resample in so many lies beyond each limit of a 95% interval


def bootstrap(fit: Regression, n: int, seed: int | None) -> pd.DataFrame:
    n, data, spec = check_count("n", n), fit.data, _with_tuning_settled(fit)
    block, dependence = data.design.whole("bootstrap()"), spec.covariance.dependence
    if dependence.lags is not None or dependence.cluster_ways > 1:
        raise StatregError(
            'bootstrap() resamples independent rows or clusters, so not with cov_type="HAC" or two clusterings.'
        )
    if is_corrected(fit):
        raise StatregError("bootstrap() is not available for a fit that is corrected for few rows to each effect.")
    seed = spec.seed if seed is None else check_whole("seed", seed)
    groups = None if block.clusters is None else pd.factorize(block.clusters[:, 0])[0]
    start = None if fit.coefficients.separation else fit.coefficients.finite
    separated: list[int] = []

    def replicate(number: int) -> Array:
        rng = np.random.default_rng([seed, number])
        if block.strata is None:
            counts = _draw(block, groups, rng)
        else:
            counts = _draw_within_strata(block, groups, fit.estimate.stratum_sizes.astype(int), rng)
        design = data.design.on(block.replace(freq=counts).take(counts > 0))
        try:
            if spec.penalty:
                solution, _ = solve(replace(data, design=design), spec)
            else:
                solution = spec.method.solve(design, start)
            return comparable_params(solution, design, fit.coefficients.aliased)
        except StatregError as error:
            if isinstance(error, SeparationError):
                separated.append(number)
            return np.full(design.width, np.nan)
        finally:
            tick(1)

    with progress_bar(fit.spec.progress, "Bootstrap", n) as tick, serial_blas():
        draws = np.array(parallel_map(replicate, range(n), len(block) * data.design.width))
    frame = _percentiles(fit, draws, len(separated))
    units = ("rows" if groups is None else "clusters") + ("" if block.strata is None else " within strata")
    frame.attrs["note"] = f"Percentile intervals from {n} resamples of {units}."
    if spec.penalty:
        return _with_selection_shares(frame, fit, spec.penalty, draws)
    frame["p_value"] = _p_values(draws, len(separated))
    if (lost := _determined_by_one(fit)).size:
        warn(
            f"A single row or cluster determines {listing(fit.layout.names[j] for j in lost)}, "
            "so resampling says nothing of its error."
        )
        frame.loc[lost, "std_error":] = np.nan
    return frame


def _with_tuning_settled(fit: Regression) -> Spec:
    spec = replace(fit.spec, progress=False)
    if not (spec.penalty and fit.selection):
        return spec
    if fit.selection.settled is None:
        raise StatregError(
            "bootstrap() holds lam fixed, and at a scale of zero none was chosen. Fit with a number as lam=."
        )
    return replace(spec, penalty=replace(spec.penalty, tuning=fit.selection.settled))


def _draw(block: Block, groups: Array | None, rng: np.random.Generator) -> Array:
    """Each row's frequency in one resample."""
    if groups is not None:
        count = groups.max() + 1
        return times(np.bincount(rng.integers(count, size=count), minlength=count)[groups] * 1.0, block.freq)
    if (copies := block.copies) is None:
        return times(np.bincount(rng.integers(len(block), size=len(block)), minlength=len(block)) * 1.0, block.sampling)
    return times(rng.multinomial(int(copies.sum()), copies / copies.sum()) * 1.0, block.sampling)


def _draw_within_strata(block: Block, groups: Array | None, sizes: Array, rng: np.random.Generator) -> Array:
    """One unit fewer than each stratum has, weighted up, or small strata would vary too little (Rao and Wu 1988).

    `sizes` includes the units that have no row in use. A stratum's only unit is doubled or left out, by a coin.
    """
    if groups is None:
        owners = rows = np.repeat(np.arange(len(block)), block.observations.astype(int))
    else:
        owners, rows = np.unique(groups, return_index=True)
    strata, sizes = np.asarray(block.strata)[rows], np.maximum(sizes, 2)
    order, used = np.argsort(strata, kind="stable"), np.bincount(strata, minlength=len(sizes))
    source = np.repeat(np.arange(len(sizes)), sizes - 1)
    places = rng.integers(sizes[source])
    source, places = source[places < used[source]], places[places < used[source]]
    drawn = order[(np.cumsum(used) - used)[source] + places]
    counts = np.bincount(owners[drawn], sizes[source] / (sizes[source] - 1), owners.max() + 1)
    return times(counts, block.sampling) if groups is None else times(counts[groups], block.freq)


def comparable_params(solution: Solution, design: Design, known: Array) -> Array:
    """NaN for each coefficient that changes its meaning because these rows lack a level that the whole data has.

    `known` are the columns that are aliased in the whole data too.
    """
    params = solution.coefficients.params
    if len(np.setdiff1d(solution.coefficients.aliased, known)) and solution.active is None:
        others = np.setdiff1d(np.arange(design.width), known)
        rows = design.columns(others)
        null = null_space(condition(rows.without_effects() if rows.equations else rows))
        null = rows.equations.lifted(null).toarray() if rows.equations else null
        params[others[null[: len(others)].any(axis=1)]] = np.nan
    return params


def _percentiles(fit: Regression, draws: Array, separated: int) -> pd.DataFrame:
    """`separated` resamples had no estimate at all. They could lie in either tail, so they count in both."""
    params = fit.coefficients.params
    finite = pd.DataFrame(np.where(np.isfinite(draws), draws, np.nan))
    if lost := np.count_nonzero(~np.isfinite(draws[:, np.isfinite(params)]).all(axis=1)):
        warn(
            f"In {lost} of {len(draws)} resamples a coefficient was undetermined or infinite (as for a rare level). "
            "Standard errors leave those values out; intervals keep the infinite ones."
        )
    frame = tidy_frame(fit.layout.index, params, finite.std().to_numpy(), None if fit.spec.penalty else np.inf)
    ordered, counts, every = np.sort(draws, axis=0), (~np.isnan(draws)).sum(axis=0), np.arange(len(params))
    rank = np.maximum((counts + separated + 1) // ONE_TAIL, 1) - separated
    inside = np.maximum(rank, 1)
    frame["conf_low"] = np.where(rank > 0, ordered[inside - 1, every], -np.inf)
    frame["conf_high"] = np.where(rank > 0, ordered[counts - inside, every], np.inf)
    return frame


def _p_values(draws: Array, separated: int) -> Array:
    """Twice the share of resamples on the far side of zero."""
    counts = (~np.isnan(draws)).sum(axis=0)
    beyond = np.minimum((draws <= 0).sum(axis=0), (draws >= 0).sum(axis=0))
    return np.where(counts > 0, np.minimum(2 * (beyond + separated + 1) / (counts + separated + 1), 1), np.nan)


def _with_selection_shares(frame: pd.DataFrame, fit: Regression, penalty: PenaltySpec, draws: Array) -> pd.DataFrame:
    chosen = (draws != 0)[~np.isnan(draws).all(axis=1)]
    if not penalty.by_column:
        for columns in fit.layout.terms.values():
            chosen[:, columns] = chosen[:, columns].any(axis=1, keepdims=True)
    frame["selected"] = chosen.sum(axis=0) / max(len(chosen), 1)
    frame.attrs["note"] += (
        " They show how the penalised estimates vary, with the tuning held fixed, and are not confidence intervals for"
        " the true coefficients: see infer(). 'selected' is the share of resamples that keep the term."
    )
    return frame


def _determined_by_one(fit: Regression) -> Array:
    directions = leverage_one_directions(fit.estimate, fit.spec.covariance.dependence.cluster_ways)
    if fit.data.design.equations:
        directions = np.hstack([directions, fit.estimate.undetermined_directions()])
    contrasts = fit.coefficients.back_transform
    typical = quadratic_forms(contrasts, fit.estimate.hat_inverse)
    return fit.coefficients.basis.kept[rests_on(directions, contrasts, typical)]
