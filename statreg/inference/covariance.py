"""The sandwich H^-1 M H^-1. Methods differ only in the Hessian and the scores that they feed it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.design import residuals_of
from statreg.design.matrix import Matrix, as_dense, quadratic_forms, scale_rows
from statreg.errors import counted
from statreg.inference import density
from statreg.inference.leverage import blind_directions, decided_by_survivors, inflated, leverages
from statreg.inference.meat import meat
from statreg.inference.statistics import Statistics
from statreg.linalg import Array
from statreg.losses import Bisquare, Huber, Quantile, Squared
from statreg.losses.location import rounding_floor
from statreg.solvers.fast_s import BREAKDOWN_C

FEW_CLUSTERS = 10
_HESSIANS = {"iid": density.iid_hessian, "nid": density.nid_hessian}


@dataclass(eq=False)
class Covariance:
    """Of the working coefficients. `df` is that of the reference t distribution, infinite for the normal."""

    matrix: Array
    df: float
    label: str
    undefined: str | None = None  # why all of it is NaN
    warnings: tuple[str, ...] = ()
    clusters: tuple[int, ...] = ()
    blind: Array | None = None  # columns along which the scores say nothing, each of unit length in `reference`
    reference: Array | None = None  # a covariance of the right order, to tell a variance of zero from a small one

    def variances(self, contrasts: Matrix | None = None) -> Array:
        """Of each row of `contrasts`, or of each working coefficient. NaN where the data cannot tell."""
        variances = self.matrix.diagonal() if contrasts is None else quadratic_forms(contrasts, self.matrix)
        if self.reference is None:
            return np.abs(variances)
        typical = self.reference.diagonal() if contrasts is None else quadratic_forms(contrasts, self.reference)
        unknown = np.abs(variances) < 1e-16 * typical
        if self.blind is not None:
            along = self.blind if contrasts is None else contrasts @ self.blind
            unknown |= (along * along).sum(axis=1) > 1e-10 * typical
        return np.where(unknown | (variances < 0), np.nan, variances)


def covariance(fit: Statistics) -> Covariance:
    options, loss = fit.options, fit.loss
    df = fit.df_resid if options.preset.estimates_scale else math.inf

    def undefined(reason: str) -> Covariance:
        return Covariance(np.full((fit.solution.design.width,) * 2, np.nan), df, options.cov_type, reason)

    if not fit.has_residual_df and (df < math.inf or options.is_sandwich):
        return undefined("the fit has no residual degrees of freedom")
    if fit.zero_scale:
        return undefined("the scale of the residuals is zero")
    if isinstance(loss, Huber) and not options.is_sandwich:
        share, variance = _huber_moments(fit, loss)
        return Covariance(_model_based(fit, fit.gram, fit.gram, variance / share**2, share), df, "Huber's H1")
    hessian = _hessian(fit)
    if hessian is None:
        return undefined("too many residuals are tied to estimate their density")
    if options.is_sandwich or isinstance(loss, Bisquare):
        return _from_scores(fit, fit.invert(hessian), df)
    if isinstance(loss, Quantile):
        label = {"iid": "sparsity (iid)", "nid": "local sparsity sandwich (nid)"}.get(
            options.cov_type, "kernel sandwich"
        )
        df = min(df, np.ceil(density.density_df(options.cov_type, loss.tau, fit.nobs)))
        return Covariance(_model_based(fit, hessian, fit.gram, loss.tau * (1 - loss.tau)), df, label)
    label = "classical" if isinstance(loss, Squared) else "expected information"
    return Covariance(_model_based(fit, hessian, hessian, fit.dispersion), df, label)


def _model_based(fit: Statistics, hessian: Array, middle: Array, factor: float, curvature: float = 1.0) -> Array:
    """`curvature` is a constant that has been taken out of the loss's Hessian."""
    bread = fit.invert(hessian, curvature)
    return factor * (bread if middle is hessian and fit.solution.penalty_hessian is None else bread @ middle @ bread)


def _hessian(fit: Statistics) -> Array | None:
    if isinstance(fit.loss, Quantile):
        return _HESSIANS.get(fit.options.cov_type, density.kernel_hessian)(fit, fit.loss.tau)
    # A level with no row inside Huber's delta has no curvature, and so gets a huge error rather than none.
    return fit.information + 1e-10 * fit.gram if isinstance(fit.loss, Huber) else fit.information


def _huber_moments(fit: Statistics, loss: Huber) -> tuple[float, float]:
    """The share of rows inside delta, and the variance of psi with Huber's small-sample correction."""

    def summarise(block: Block) -> tuple[float, float]:
        size = np.abs(residuals_of(block))
        return block.total(size <= loss.delta), block.total(np.minimum(size, loss.delta) ** 2)

    inside, squares = fit.fitted.reduce(summarise)
    share = max(inside, 0.5) / fit.nobs
    correction = 1 + fit.edf / fit.nobs * (1 - share) / share
    return share, correction**2 * squares / fit.df_resid


def _slopes(fit: Statistics) -> Callable[[Block, Array], Array]:
    """Each row's term in the estimating equations, as a multiple of its x."""
    loss = fit.loss
    if isinstance(loss, Quantile):
        floor = 10 * rounding_floor(fit.solution.design)  # rows on the fit must not take their sign from rounding
        return lambda block, eta: times((block.residuals(eta) < -floor) - loss.tau, block.root_weights)
    if fit.options.firth:
        return lambda block, eta: loss.derivatives(block, eta)[1] + leverages(fit, block, eta) * (loss.mean(eta) - 0.5)
    return lambda block, eta: loss.derivatives(block, eta)[1]


def _from_scores(fit: Statistics, bread: Array, df: float) -> Covariance:
    options, design, working, slopes = fit.options, fit.solution.design, fit.solution.working, _slopes(fit)

    def scored(block: Block) -> Block:
        eta = block.eta(working)
        return block.replace(y=inflated(fit, block, eta, slopes(block, eta)))

    scores, removed = design.viewed(scored), np.zeros(())
    if isinstance(fit.loss, Bisquare):
        scores, removed = _with_scale_scores(fit, fit.loss, scored)
    nobs = design.totals.nobs
    middle, clusters = meat(scores, options, max(nobs - min(fit.nobs - fit.df_resid, design.width), 1e-6))
    label = {"HAC": f"HAC (Newey-West, {counted(options.lags, 'lag')})", "nonrobust": "robust sandwich"}
    result = Covariance(bread @ (middle - removed) @ bread, df, label.get(options.cov_type, options.cov_type))
    _guard(result, fit, clusters)
    if (result.matrix.diagonal() < 0).any() or (len(clusters) == 2 and _has_negative_variance(result, fit)):
        _clip_eigenvalues(result, fit.hat_inverse)
    return result


def _with_scale_scores(fit: Statistics, loss: Bisquare, scored: Callable[[Block], Block]) -> tuple[Design, Array]:
    """An MM fit also moves with its S-scale (Croux, Dhaene and Hoorelbeke 2003). Gives the scores as rows of X."""
    design, rough = fit.solution.design, Bisquare(loss.scale, BREAKDOWN_C)
    working, initial = fit.solution.working, np.asarray(fit.solution.initial)

    def sums(block: Block) -> tuple[Array, float]:
        r, first = block.residuals(block.eta(working)), block.residuals(block.eta(initial))
        moved = times(times(np.asarray(loss.shape(r, 0.0)[2]) * r, block.root_weights), block.freq) @ block.X
        return moved, block.total(rough.shape(first)[1] * first) * 6 / (BREAKDOWN_C * loss.scale) ** 2

    moved, steepness = design.reduce(sums)
    along, mean = moved / steepness, fit.df_resid / (2 * fit.nobs)

    def rows(block: Block) -> Block:
        excess = rough.bounded(block.residuals(block.eta(initial))) - mean
        X = scale_rows(as_dense(block.X), scored(block).y) + np.outer(excess, along)
        return block.replace(X=X, y=np.ones(len(block)))

    # lmrob centres the bounded loss at one half rather than at its mean.
    removed = (not fit.options.is_sandwich) * fit.nobs * (0.25 - mean * mean) * np.outer(along, along)
    return design.viewed(rows), removed


def _guard(result: Covariance, fit: Statistics, clusters: tuple[int, ...]) -> None:
    """Scores cannot measure a coefficient that one row or one cluster determines; say so rather than give zero."""
    spread, warnings = fit.dispersion or 1.0, []
    result.reference, blind = fit.hat_inverse * spread, blind_directions(fit, len(clusters))
    if isinstance(fit.loss, Bisquare):
        blind = np.hstack([blind, decided_by_survivors(fit, fit.loss)])
    if blind.shape[1]:
        result.blind = blind * math.sqrt(spread)
    if clusters:
        result.clusters, result.df = clusters, min(clusters) - 1
        names = [way if isinstance(way, str) else "the groups given" for way in fit.options.cluster]
        result.label = "clustered by " + " and ".join(f"{name} ({count:,})" for name, count in zip(names, clusters))
        if min(clusters) < FEW_CLUSTERS:
            warnings.append(
                f"There are only {min(clusters)} clusters, so clustered standard errors may be far too small."
            )
    result.warnings = tuple(warnings)


def _has_negative_variance(result: Covariance, fit: Statistics) -> bool:
    return bool((quadratic_forms(fit.solution.basis.expand(np.eye(len(result.matrix))), result.matrix) < 0).any())


def _clip_eigenvalues(result: Covariance, metric: Array) -> None:
    """A difference of sandwiches can be indefinite. Eigenvalues are taken against `metric`, so units do not matter."""
    from scipy.linalg import eigh

    values, vectors = eigh(result.matrix, metric)
    directions = metric @ vectors
    result.matrix = (directions * np.maximum(values, 0)) @ directions.T
    if values[0] < -1e-9 * abs(values[-1]):
        result.warnings += (
            "The covariance estimate had negative variances; its negative eigenvalues were set to zero.",
        )
