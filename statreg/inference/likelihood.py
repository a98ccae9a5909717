"""Likelihood ratios and profile intervals for generalised linear models, by refitting under linear constraints."""

import copy
import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from statreg.design.levels import of_slopes
from statreg.design.matrix import quadratic_forms
from statreg.errors import ConvergenceError, StatregError, listing, warn
from statreg.inference.regression import Regression
from statreg.inference.wald import critical_value, standard_errors, t_df
from statreg.linalg import Array, invert_symmetric
from statreg.losses.roots import fixed_point
from statreg.solvers.absorbed.perfect import informative_rows
from statreg.solvers.generalised import condition_for
from statreg.solvers.newton import Newton, StalledError
from statreg.solvers.objective import SubspaceStep

CLOSE_OUTSIDE = 1.05  # a fit this little past a limit is still a good start for the next
REFIT_TOLERANCE = 1e-8  # on Newton's decrement; the value's own error is then far smaller
LIMIT_TOLERANCE = 1e-4  # relative, before a last secant step
ROOT_TOLERANCE, LOWER_VALLEY = 1e-2, 1e-3  # differences in the root of the likelihood ratio
MOST_VALLEYS = 8
TOO_FAR = "the refit puts some fitted values beyond what floating point can resolve"
MOST_DOUBLINGS, SEPARATED_TOLERANCE = 30, 1e-7  # in the search for a separated coefficient's limit


def has_likelihood_tests(fit: Regression) -> bool:
    """A likelihood ratio presumes the model, which a robust covariance was asked for in order not to."""
    has_maximum = not fit.spec.penalty and not is_corrected(fit)
    return fit.method.likelihood_test is not None and has_maximum and not fit.estimator.is_robust


def is_corrected(fit: Regression) -> bool:
    """For having few rows to each absorbed effect, and so not at the maximum of the likelihood with those."""
    return bool(fit.solution.absorption and fit.solution.absorption.correction)


class Likelihood:
    """A fit's objective, with theta and the dispersion held where they were estimated."""

    def __init__(self, fit: Regression, all_rows: bool = True) -> None:
        """Without `all_rows`, separated rows are left out, which changes nothing for the finite coefficients."""
        solution = fit.solution
        self.dispersion, self.separated = fit.estimate.dispersion, all_rows and fit.coefficients.separation is not None
        if self.separated:
            problem = condition_for(informative_rows(fit.data.design, solution.loss).design, solution.loss)
            self.basis, design = problem.basis, problem.design
            self.centre, self.hessian = problem.start, of_slopes(problem.gram)
        else:
            self.basis, (design, self.centre) = fit.coefficients.basis, solution.with_effects
            self.hessian = solution.information
        self.metric = invert_symmetric(self.hessian)
        self.objective = fit.method.objective(design.stored(), solution.loss)
        self.least = self.minimum(np.zeros((0, design.width)), np.zeros(0))[0]

    def minimum(self, contrasts: Array, values: Array, near: Newton | None = None) -> tuple[float, Newton]:
        """The objective's least value subject to contrasts @ working = values, and the search that ended there.

        Under separation it is the infimum. With `near`, the valley that holds that search's point comes first.
        """
        if not len(contrasts) and not self.separated:
            return self.objective(self.centre).value, Newton(self.centre)
        along, units = self.metric @ contrasts.T, np.sqrt(self.metric.diagonal())[:, None]
        rule = SubspaceStep(units * np.linalg.qr(units * contrasts.T, mode="complete")[0][:, len(contrasts) :])
        reuse = not self.objective.cheap_hessian and not self.separated
        origins = [Newton(self.centre, self.hessian) if near is None else near, Newton(0 * self.centre)]
        if every_start := self.objective.rugged and near is None:
            origins += [Newton(shrink * self.centre, self.hessian) for shrink in (0.5, 2)]
        found: list[tuple[float, Newton]] = []
        for origin in origins:  # zero is there for a hypothesis so far off that the estimate is a hopeless start
            if found and not every_start:
                break
            start = origin.coef.copy()
            slopes = start[: len(along)]  # any absorbed effects follow them
            slopes += along @ np.linalg.solve(contrasts @ along, values - contrasts @ slopes)
            newton = Newton(start, origin.hessian if reuse else None)
            try:
                with np.errstate(all="ignore"):
                    newton.minimise(self.objective, rule, REFIT_TOLERANCE)
            except StalledError:
                if not self.separated:  # else the Hessian has vanished on the way to the infimum
                    continue
            found.append((self.objective(newton.coef).value, newton))
        if not found:
            raise ConvergenceError('The fit under the hypothesis did not converge. Try test(..., method="wald").')
        return min(found, key=lambda pair: pair[0])

    def flattened(self, factor: float) -> "Likelihood":
        """As if the dispersion were so many times as large."""
        flat = copy.copy(self)
        flat.dispersion *= factor
        return flat

    def lost(self, value: float) -> float:
        """Twice the log-likelihood lost at this value of the objective, in units of the dispersion."""
        return max(2 * (value - self.least), 0.0) / self.dispersion

    def ratio(self, contrasts: Array, values: Array) -> float:
        return self.lost(self.minimum(contrasts, values)[0])


def profile_intervals(fit: Regression, alpha: float) -> Array:
    if fit.method.likelihood_test is None:
        raise StatregError('method="profile" needs a likelihood: least squares or a generalised linear model.')
    if is_corrected(fit):
        raise StatregError('method="profile" is not available for a fit that is corrected for few rows to each effect.')
    likelihood, params = Likelihood(fit, all_rows=False), fit.coefficients.params
    errors, inflation, limits = standard_errors(fit), _inflation(fit), np.full((len(params), 2), np.nan)
    df = np.where(errors > 0, t_df(fit), fit.covariance.denominator_df)
    targets = np.broadcast_to(critical_value(alpha, df if fit.covariance.small_sample else t_df(fit)), len(params))
    for j, contrast in zip(fit.coefficients.basis.kept, fit.coefficients.back_transform):
        if errors[j] > 0:
            flat = likelihood.flattened(inflation[j])
            limits[j] = [_limit(flat, contrast, params[j], sign * errors[j], targets[j]) for sign in (-1, 1)]
    separated = np.zeros(len(params), bool)
    if fit.coefficients.separation:
        separated, whole = fit.coefficients.separation.limits != 0, Likelihood(fit)
        for j in np.flatnonzero(separated).tolist():
            limits[j] = _separated_limits(whole.flattened(inflation[j]), j, params[j], targets[j])
    wanted = (errors > 0) | separated
    if lost := [fit.layout.names[j] for j in np.flatnonzero(wanted & np.isnan(limits).any(axis=1))]:
        warn(f"The profile of {listing(lost)} could not be followed to its limit, which is NaN: {TOO_FAR}.")
    return limits


def _inflation(fit: Regression) -> Array:
    """Each coefficient's variance over the model's, by which a sandwich flattens its profile (Royall and Tsou 2003).

    A separated coefficient has neither, and gets the largest.
    """
    coefficients, ratios = fit.coefficients, np.full(fit.data.design.width, np.nan)
    if fit.estimator.is_robust:
        modelled = quadratic_forms(coefficients.back_transform, fit.estimate.hat_inverse) * fit.estimate.dispersion
        ratios[coefficients.basis.kept] = standard_errors(fit)[coefficients.basis.kept] ** 2 / modelled
    known = ratios > 0
    return np.where(known, ratios, ratios[known].max() if known.any() else 1)


def _limit(likelihood: Likelihood, contrast: Array, estimate: float, error: float, target: float) -> float:
    """Where the root of the likelihood ratio reaches `target`, on the side that the sign of `error` gives."""
    # The last fit inside the interval, and each distance tried, in standard errors, with the root found there.
    inside, reached, tried = Newton(likelihood.centre, likelihood.hessian), 0.0, [(0.0, 0.0)]

    def follow(distance: float, near: Newton | None) -> float:
        nonlocal inside, reached
        try:
            value, search = likelihood.minimum(contrast[None], np.array([estimate + distance * error]), near)
        except ConvergenceError:
            return math.inf  # so far out that the refit overflows
        if likelihood.lost(value) < (CLOSE_OUTSIDE * target) ** 2:
            inside, reached = search, distance
        return math.sqrt(likelihood.lost(value))

    def stretched(distance: float) -> float:
        onward = likelihood.centre + (inside.coef - likelihood.centre) * (distance / reached if reached else 0)
        root = follow(distance, Newton(onward, inside.hessian))
        tried.append((distance, root))
        return distance * target / min(max(root, target / 4), 4 * target)

    distance = target
    if likelihood.objective.loss.has_walls:
        return estimate + error * _bracketed(lambda distance: follow(distance, inside), target)
    with suppress(ConvergenceError):
        for _ in range(MOST_VALLEYS):  # again whenever another valley turns out to lie lower at the limit
            distance = fixed_point(stretched, distance, LIMIT_TOLERANCE, reach=1.5)
            (earlier, before), (_, root) = tried[-2:]
            if not abs(root - target) < ROOT_TOLERANCE:
                continue
            if likelihood.objective.rugged and follow(distance, None) < target - LOWER_VALLEY:
                continue
            last_secant = (target - root) * (distance - earlier) / (root - before or math.inf)
            most = 10 * LIMIT_TOLERANCE * distance
            return estimate + (distance + np.clip(last_secant, -most, most)) * error
    return math.nan


def _bracketed(root: Callable[[float], float], target: float) -> float:
    """The distance at which it reaches the target. At the edge of what a link allows, it leaps past that."""
    from scipy.optimize import brentq

    near = 0.0
    for far in target * 2.0 ** np.arange(MOST_DOUBLINGS):
        if root(far) >= target:
            return brentq(lambda at: min(root(at), 2 * target) - target, near, far, xtol=SEPARATED_TOLERANCE)
        near = far
    return math.nan


def _separated_limits(likelihood: Likelihood, column: int, estimate: float, target: float) -> list[float]:
    """An infinite coefficient has one finite limit, and one whose sign is open has none."""
    from scipy.optimize import brentq

    if math.isnan(estimate):
        return [-math.inf, math.inf]
    contrast = likelihood.basis.apply(np.eye(1, likelihood.basis.width, column))
    variance = (contrast @ likelihood.metric @ contrast.T).item() * likelihood.dispersion
    unit = math.copysign(math.sqrt(variance), estimate)

    def excess(steps: float) -> float:
        return math.sqrt(likelihood.ratio(contrast, np.array([steps * unit]))) - target

    way, near, limit = math.copysign(1, excess(0.0)), 0.0, math.nan
    for far in way * 2.0 ** np.arange(MOST_DOUBLINGS):
        if way * excess(far) <= 0:
            limit = unit * brentq(excess, near, far, xtol=SEPARATED_TOLERANCE)
            break
        near = far
    return [limit, estimate] if estimate > 0 else [estimate, limit]


def ratio_statistics(fit: Regression) -> Array:
    """For each coefficient, the root of the likelihood ratio against its being zero."""
    likelihood, roots = Likelihood(fit, all_rows=False), np.full(fit.data.design.width, np.nan)
    for j, contrast in zip(fit.coefficients.basis.kept, fit.coefficients.back_transform):
        with suppress(ConvergenceError):
            roots[j] = math.sqrt(likelihood.ratio(contrast[None], np.zeros(1)))
    if lost := [fit.layout.names[j] for j in fit.coefficients.basis.kept if np.isnan(roots[j])]:
        warn(f"No p-value for {listing(lost)}: at zero, {TOO_FAR}.")
    return roots
