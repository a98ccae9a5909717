"""From the keywords of `fit` to the estimator of the covariance."""

from collections.abc import Mapping
from typing import Any

from statreg.covariance import CLUSTERED, HETEROSKEDASTIC, Autocorrelated, CovarianceEstimator, DesignBased
from statreg.errors import StatregError, listing
from statreg.methods import METHODS, Method
from statreg.spec.keywords import METHOD_COVARIANCES
from statreg.spec.types import WeightRole


def choose_covariance(method: Method, options: Mapping[str, Any], role: WeightRole) -> CovarianceEstimator:
    name, ways = options.get("cov_type"), tuple(map(_called, options.get("cluster", ())))
    if name is None and ("strata" in options or ("sampling_weights" in options and len(ways) < 2)):
        name = "survey"
    _check_together(name, ways, options)
    if name == "survey":
        return DesignBased(ways[0] if ways else None, _called(options["strata"]) if "strata" in options else None)
    if ways:
        return CLUSTERED[name or "CR2"](ways)
    if name == "HAC":
        return Autocorrelated(options["lags"])
    if name in HETEROSKEDASTIC:
        return HETEROSKEDASTIC[name]
    if name is None and "weights" in options and role is WeightRole.PRECISIONS:
        return method.weighted_covariance()
    if name in METHOD_COVARIANCES and name not in method.covariances:
        takers = listing((f'"{other.name}"' for other in METHODS.values() if name in other.covariances), len(METHODS))
        raise StatregError(f"cov_type={name!r} applies only to method={takers}.")
    estimator = method.covariance(name)
    if options["penalty"] and estimator.refits:
        raise StatregError(f'cov_type="{name}" is not available with penalty={options["penalty"]!r}.')
    return estimator


def _called(grouping: Any) -> str:
    return grouping if isinstance(grouping, str) else "the groups given"


def _check_together(name: str | None, ways: tuple[str, ...], options: Mapping[str, Any]) -> None:
    if "strata" in options and name != "survey":
        raise StatregError(f"cov_type={name!r} would ignore strata=. Leave out one of the two.")
    if name == "survey" and len(ways) > 1:
        raise StatregError('In a survey design cluster= names the primary units: one column, or cells as in "a:b".')
    if ways and name not in (None, "survey", *CLUSTERED):
        raise StatregError(f'cov_type={name!r} conflicts with cluster=, which takes "CR1", "CR2" or "CR3".')
    if name in CLUSTERED and not ways:
        raise StatregError(f'cov_type="{name}" needs cluster=, naming the column of groups.')
    if (name == "HAC") != ("lags" in options):
        raise StatregError('cov_type="HAC" and lags= go together: lags is how far apart rows may be correlated.')
    if "sampling_weights" in options and name in ("nonrobust", *METHOD_COVARIANCES):
        raise StatregError(
            f"cov_type={name!r} does not allow for sampling weights. Leave it out, for the errors of the survey design."
        )
