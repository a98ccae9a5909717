"""Likelihood ratios and profile intervals for generalised linear models, by refitting under linear constraints."""

import math
from contextlib import suppress

import numpy as np

from statreg.errors import ConvergenceError, StatregError, listing, warn
from statreg.inference.analysis import Analysis, critical_value
from statreg.linalg import Array, invert_symmetric
from statreg.losses.roots import fixed_point
from statreg.solvers.generalised import FirthObjective, condition_for
from statreg.solvers.newton import Newton, Objective, StalledError, SubspaceStep


class Likelihood:
    """A fit's objective, with theta and the dispersion held where they were estimated."""

    def __init__(self, fit: Analysis, all_rows: bool = True) -> None:
        """Without `all_rows`, separated rows are left out, which changes nothing for the finite coefficients."""
        solution = fit.solution
        self.fit, self.separated = fit, all_rows and solution.separation is not None
        if self.separated:
            problem = condition_for(fit.model.design, fit.loss)
            self.basis, design, self.centre, self.hessian = problem.basis, problem.design, problem.start, problem.gram
        else:
            self.basis, design, self.centre, self.hessian = (
                solution.basis,
                solution.design,
                solution.working,
                fit.information,
            )
        # On few rows Firth's objective has several local minima, so each refit takes several starts.
        self.rugged = fit.options.firth and fit.nobs < 25 * design.width
        self.metric = invert_symmetric(self.hessian)
        self.objective = (FirthObjective if fit.options.firth else Objective)(design.stored(), fit.loss)
        self.least = self.minimum(np.zeros((0, design.width)), np.zeros(0))

    def minimum(self, contrasts: Array, values: Array) -> float:
        """The objective's least value subject to contrasts @ working = values. Under separation, its infimum."""
        if not len(contrasts) and not self.separated:
            return self.objective(self.centre).value
        along = self.metric @ contrasts.T
        shrinks = (1, 0.5, 0, 2) if self.rugged else (1,)
        found = []
        for centre in (shrink * self.centre for shrink in shrinks):
            start = centre + along @ np.linalg.solve(contrasts @ along, values - contrasts @ centre)
            reuse = not self.objective.cheap_hessian and not self.separated and not self.rugged
            newton = Newton(start, self.hessian if reuse else None)
            try:
                if len(contrasts) < len(start):
                    newton.minimise(self.objective, SubspaceStep(np.linalg.qr(contrasts.T)[0].T), 1e-8)
            except StalledError:
                if not self.separated:  # else the Hessian has vanished on the way to the infimum
                    continue
            found.append(self.objective(newton.coef).value)
        if not found:
            raise ConvergenceError(
                "A fit under the hypothesis, or along a profile, did not converge. Use Wald's method."
            )
        return min(found)

    def ratio(self, contrasts: Array, values: Array) -> float:
        """Twice the log-likelihood lost to the constraints, in units of the dispersion."""
        return max(2 * (self.minimum(contrasts, values) - self.least), 0.0) / self.fit.dispersion


def profile_intervals(fit: Analysis, alpha: float) -> Array:
    if not fit.has_likelihood_tests:
        raise StatregError(
            'method="profile" needs a likelihood that is taken as true: least squares or a generalised linear model, '
            "without cov_type= or cluster=."
        )
    likelihood, params = Likelihood(fit, all_rows=False), fit.solution.params
    target, limits = critical_value(alpha, fit.covariance.df), np.full((len(params), 2), np.nan)
    for j, contrast in zip(fit.solution.basis.kept, fit.loadings):
        if fit.bse[j] > 0:
            limits[j] = [_limit(likelihood, contrast, params[j], sign * fit.bse[j], target) for sign in (-1, 1)]
    if lost := [fit.model.layout.names[j] for j in np.flatnonzero((fit.bse > 0) & np.isnan(limits).any(axis=1))]:
        warn(f"The profile of {listing(lost)} could not be followed to its limit, which is left as NaN.")
    return limits


def _limit(likelihood: Likelihood, contrast: Array, estimate: float, error: float, target: float) -> float:
    """Where the root of the likelihood ratio reaches `target`, on the side that the sign of `error` gives."""
    root = math.nan

    def stretched(distance: float) -> float:
        nonlocal root
        try:
            with np.errstate(all="ignore"):
                root = math.sqrt(likelihood.ratio(contrast[None], np.array([estimate + distance * error])))
        except ConvergenceError:
            root = math.inf  # so far out that the refit overflows
        return distance * target / min(max(root, target / 4), 4 * target)

    with suppress(ConvergenceError):
        distance = fixed_point(stretched, target, 1e-7, reach=2)
        if abs(root - target) < 1e-2:
            return estimate + distance * error
    return math.nan


def ratio_statistics(fit: Analysis) -> Array:
    """For each coefficient, the root of the likelihood ratio against its being zero."""
    likelihood, roots = Likelihood(fit, all_rows=False), np.full(len(fit.bse), np.nan)
    roots[fit.solution.basis.kept] = [math.sqrt(likelihood.ratio(row[None], np.zeros(1))) for row in fit.loadings]
    return roots
