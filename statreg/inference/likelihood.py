"""Likelihood ratios and profile intervals for generalised linear models, by refitting under linear constraints."""

import math

import numpy as np

from statreg.errors import StatregError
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
        self.metric = invert_symmetric(self.hessian)
        self.objective = (FirthObjective if fit.options.firth else Objective)(design.stored(), fit.loss)
        self.least = self.minimum(np.zeros((0, design.width)), np.zeros(0))

    def minimum(self, contrasts: Array, values: Array) -> float:
        """The objective's least value subject to contrasts @ working = values. Under separation, its infimum."""
        start = self.centre
        if len(contrasts):
            along = self.metric @ contrasts.T
            start = start + along @ np.linalg.solve(contrasts @ along, values - contrasts @ start)
        elif not self.separated:
            return self.objective(start).value
        reuse = not self.objective.cheap_hessian and not self.separated
        newton = Newton(start, self.hessian if reuse else None)
        if len(contrasts) < len(start):
            try:
                newton.minimise(self.objective, SubspaceStep(np.linalg.qr(contrasts.T)[0].T), 1e-8)
            except StalledError:
                if not self.separated:  # else the Hessian has vanished on the way to the infimum
                    raise
        return self.objective(newton.coef).value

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
        for side, sign in enumerate((-1, 1) if fit.bse[j] > 0 else ()):

            def stretched(distance: float, j: int = j, sign: int = sign, contrast: Array = contrast) -> float:
                lost = likelihood.ratio(contrast[None], np.array([params[j] + sign * distance]))
                return distance * target / max(math.sqrt(lost), target / 4)

            limits[j, side] = params[j] + sign * fixed_point(stretched, target * fit.bse[j], 1e-7)
    return limits


def ratio_statistics(fit: Analysis) -> Array:
    """For each coefficient, the root of the likelihood ratio against its being zero."""
    likelihood, roots = Likelihood(fit, all_rows=False), np.full(len(fit.bse), np.nan)
    roots[fit.solution.basis.kept] = [math.sqrt(likelihood.ratio(row[None], np.zeros(1))) for row in fit.loadings]
    return roots
