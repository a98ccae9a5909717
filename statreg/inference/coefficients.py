"""Each coefficient's test and interval, by Wald's method or from the likelihood's profile."""

import numpy as np

from statreg.checks import check_fraction
from statreg.errors import StatregError, check_choice
from statreg.inference.likelihood import has_likelihood_tests, profile_intervals, ratio_statistics
from statreg.inference.regression import Regression, require_unpenalised
from statreg.inference.wald import Columns, exponentiated, standard_errors, t_df, two_sided, wald_columns
from statreg.lazy import remembered
from statreg.linalg import Array


@remembered
def profiles_by_default(fit: Regression) -> bool:
    return fit.method.prefers_profile(fit.equations) and has_likelihood_tests(fit)


def _wald(fit: Regression, alpha: float = 0.05) -> Columns:
    return wald_columns(fit.coefficients.params, standard_errors(fit), None if fit.spec.penalty else t_df(fit), alpha)


def t_values(fit: Regression) -> Array:
    return _wald(fit)["statistic"]


@remembered
def p_values(fit: Regression) -> Array:
    if profiles_by_default(fit):
        return two_sided(ratio_statistics(fit), fit.covariance.denominator_df)
    return _wald(fit)["p_value"]


@remembered
def _profiles(fit: Regression) -> dict[float, Array]:
    """Those worked out so far, by alpha."""
    return {}


def confidence_intervals(fit: Regression, alpha: float, method: str | None) -> Array:
    if method is None:
        method = "profile" if profiles_by_default(fit) else "wald"
    check_choice("method", method, ["wald", "profile"])
    check_fraction("alpha", alpha)
    if method == "profile":
        require_unpenalised(fit, "A profile interval")
    if method == "wald" or fit.method.has_normal_errors:  # whose profile is the Wald interval
        columns = _wald(fit, alpha)
        return np.column_stack([columns["conf_low"], columns["conf_high"]])
    profiles = _profiles(fit)
    if alpha not in profiles:
        profiles[alpha] = profile_intervals(fit, alpha)
    return profiles[alpha].copy()


def coefficient_columns(fit: Regression, exponentiate: bool = False, alpha: float = 0.05) -> Columns:
    """Those of the tidy frame."""
    if exponentiate:
        check_exponentiates(fit)
    columns = _wald(fit, alpha)
    if profiles_by_default(fit):
        columns["p_value"] = p_values(fit)
        columns["conf_low"], columns["conf_high"] = confidence_intervals(fit, alpha, None).T
    return exponentiated(columns) if exponentiate else columns


def check_exponentiates(fit: Regression) -> None:
    link = fit.solution.loss.link
    if not link.exponentiates:
        raise StatregError(
            f"exponentiate=True has no meaning with the {link.name} link. Use margins(), or a logit or log link."
        )
