"""A fit as maketables' plug-in protocol asks for it."""

import math
import sys

import pandas as pd

from statreg.inference.coefficients import coefficient_columns
from statreg.inference.regression import Regression
from statreg.inference.statistics import GLANCE, statistic

_COLUMNS = {"b": "estimate", "se": "std_error", "t": "statistic", "p": "p_value"}
_STATISTICS = {name: name for name in GLANCE} | {"N": "nobs", "n_clusters": "clusters", "ll": "llf"}


def coefficient_table(fit: Regression) -> pd.DataFrame:
    usual, narrow = coefficient_columns(fit), coefficient_columns(fit, alpha=0.1)
    columns = {key: usual[name] for key, name in _COLUMNS.items()}
    for level, limits in ((95, usual), (90, narrow)):
        columns |= {f"ci{level}l": limits["conf_low"], f"ci{level}u": limits["conf_high"]}
    return pd.DataFrame(columns, pd.Index(fit.layout.names, name="Coefficient"), copy=True)


def rsquared_keys(fit: Regression) -> dict[str, str]:
    """Only least squares has the R2 that readers take that name for."""
    if fit.method.labels.rsquared_kind != "ordinary":
        return {"pseudo_r2": "rsquared"}
    return {"r2": "rsquared", "adj_r2": "rsquared_adj", "r2_within": "rsquared_within"}


def statistic_by_key(fit: Regression, key: str) -> float | str | None:
    if key == "se_type":
        return fit.covariance.label
    name = (_STATISTICS | rsquared_keys(fit)).get(key)
    if name is None or math.isnan(value := statistic(fit, name)):
        return None
    return round(value) if name == "nobs" else value


def prefer_the_protocol(kind: type) -> None:
    """maketables 0.2 reads anything with params, bse and pvalues as statsmodels', before it looks for a plug-in.

    Its public `register_extractor` can only add to the end of its list, so this one goes in by the private name.
    """
    extractors = sys.modules.get("maketables.extractors")
    registry = getattr(extractors, "_EXTRACTOR_REGISTRY", None)
    if extractors and registry is not None and not any(getattr(one, "kind", None) is kind for one in registry):
        reader = extractors.PluginExtractor()
        reader.kind, reader.can_handle = kind, lambda model: isinstance(model, kind)
        registry.insert(0, reader)
