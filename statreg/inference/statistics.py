"""A fit's statistics by name, and why any of them is undefined."""

import math

from statreg.inference.joint import overall_test
from statreg.inference.regression import Regression

PENALISED = "the fit is penalised or selected, which would make them wrong; infer() gives valid ones"
NO_TESTS = f"No p-values or intervals: {PENALISED}."
_OF_ESTIMATE = "nobs df_model df_resid edf sigma dispersion deviance null_deviance rsquared rsquared_adj llf aic bic"
GLANCE = (*_OF_ESTIMATE.split(), "fvalue", "f_pvalue", "lam", "bound", "tau", "theta", "rsquared_within")


def statistic(fit: Regression, name: str) -> float:
    match name:
        case "lam" | "bound":
            return getattr(fit.selection, name) if fit.selection else math.nan
        case "fvalue" | "f_pvalue":
            return math.nan if fit.spec.penalty else getattr(overall_test(fit), name)
        case "tau":
            return fit.method.quantile
        case "clusters":
            return min(fit.covariance.clusters, default=math.nan)
        case "theta_se" if fit.spec.covariance.is_robust:
            return math.nan
        case _:
            return getattr(fit.estimate, name)


def glance_row(fit: Regression) -> dict[str, object]:
    statistics = {name: float(statistic(fit, name)) for name in GLANCE} | {"nobs": round(fit.estimate.nobs)}
    return {"method": fit.method.name, "penalty": fit.spec.penalty and fit.spec.penalty.kind.name, **statistics}


def why_undefined(fit: Regression, name: str) -> str:
    """A clause that says why a statistic is NaN for this fit."""
    penalty = fit.spec.penalty
    if reason := fit.method.labels.undefined.get(name):
        return reason
    match name:
        case "lam" | "bound":
            subject = penalty.kind.name if penalty else "a fit without a penalty"
            return f"it does not apply to {subject} as it was fitted here"
        case "tau":
            return 'it belongs to method="quantile" and "lad"'
        case "rsquared_within" if not fit.solution.absorption:
            return "it belongs to fits with absorbed effects, as in y ~ x | g"
        case "clusters":
            return "the fit has no cluster="
        case "theta_se" if fit.solution.loss.extra_parameters:
            return "theta is infinite, or the errors do not take the likelihood as true"
        case "theta" | "theta_se":
            return 'it belongs to method="negbin"'
        case "llf" | "aic" | "bic" if fit.data.is_sampled:
            return "a fit with sampling weights has no likelihood"
        case "llf" | "aic" | "bic":
            return "the method has no likelihood"
        case "tvalues" | "pvalues" | "conf_int" | "fvalue" | "f_pvalue" if penalty:
            return PENALISED
        case "fvalue" | "f_pvalue":
            return overall_test(fit).undefined
        case "rsquared" | "rsquared_adj" | "rsquared_within" if fit.estimate.has_residual_df:
            return "the response does not vary, or the scale of the residuals is zero"
        case _:
            return fit.covariance.undefined or "no coefficient has a standard error"
