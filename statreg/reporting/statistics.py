"""The statistics of a fit, as a table names and rounds them."""

from collections.abc import Mapping

from statreg.errors import check_choice
from statreg.reporting import cells
from statreg.reporting.cells import Cell
from statreg.reporting.style import Style, as_list

LABELS = {
    "nobs": "Rows",
    "clusters": "Clusters",
    "edf": "Parameters",
    "df_model": "Model df",
    "df_resid": "Residual df",
    "rsquared": "R2",
    "rsquared_adj": "Adjusted R2",
    "rsquared_within": "Within R2",
    "sigma": "Residual scale",
    "dispersion": "Dispersion",
    "deviance": "Deviance",
    "null_deviance": "Null deviance",
    "llf": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "fvalue": "F",
    "f_pvalue": "p (all terms)",
    "lam": "lam",
    "bound": "Bound",
    "tau": "tau",
    "theta": "theta",
}
COUNTS = {"nobs", "clusters", "edf", "df_model", "df_resid", "df"}
CRITERIA = {"aic", "bic", "llf"}


def asked_for(style: Style, own_labels: Mapping[str, str] | None = None) -> dict[str, str] | None:
    """The statistics that stats= names, each with its label."""
    if style.stats is None:
        return None
    names, labels = as_list(style.stats), LABELS | dict(own_labels or {})
    for name in names:
        check_choice("stats", name, LABELS)
    return {name: str((style.stats if isinstance(style.stats, Mapping) else labels)[name]) for name in names}


def statistic_cell(name: str, value: float, style: Style, brief: bool = False) -> Cell:
    if name in COUNTS:
        return cells.count(value)
    if name in ("p_value", "f_pvalue"):
        return style.p_value(value)
    if name in (*CRITERIA, "deviance", "null_deviance") and abs(value) >= 1:
        return cells.decimal(value, 1 if brief else 2)  # it is their differences that matter
    if name.startswith("rsquared"):
        usual = 3 if brief else style.digits
        return cells.decimal(value, usual if style.decimals is None else max(style.decimals, 2))
    return cells.number(value, style.digits) if name in ("lam", "tau") else style.number(value)
