"""The public functions."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ParamSpec

import pandas as pd

from statreg.data.frames import Source
from statreg.errors import StatregError
from statreg.inference.inference import Inference
from statreg.inference.nested import nested_tests
from statreg.model_frame.training import Context
from statreg.options import check_names, resolve
from statreg.reporting import plots
from statreg.reporting.comparison import comparison, short_name
from statreg.reporting.noted import noted
from statreg.reporting.page import page
from statreg.reporting.style import Style
from statreg.reporting.table import Destination, Table, save
from statreg.result import Fit, run

P = ParamSpec("P")
Fits = Fit | Mapping[Any, Fit] | Iterable[Fit]


def _naming_unknown_options(function: Callable[P, Fit]) -> Callable[P, Fit]:
    @functools.wraps(function)
    def checked(*args: P.args, **options: P.kwargs) -> Fit:
        check_names(options.keys() - {"formula", "data"})
        return function(*args, **options)

    return checked


@_naming_unknown_options
def fit(
    formula: str,
    data: Any,
    method: str = "ols",
    *,
    penalty: str | None = None,
    tau: float | None = None,
    c: float | None = None,
    delta: float | None = None,
    event: Any = None,
    firth: bool = False,
    lam: float | str | None = None,
    bound: float | None = None,
    size: int | str | None = None,
    l1_ratio: float | None = None,
    grid: Iterable[float] | None = None,
    folds: Any = None,
    keep: str | Sequence[str] | None = None,
    standardize: bool | None = None,
    by: str | None = None,
    time_limit: float | None = None,
    weights: Any = None,
    freq: Any = None,
    cluster: Any = None,
    cov_type: str | None = None,
    lags: int | None = None,
    missing: str = "drop",
    seed: int = 0,
    progress: bool | None = None,
) -> Fit:
    """Fit a regression: minimise L/n + lam * penalty, where L is half the method's deviance.

    An option that does not apply to the method is an error.

    Parameters
    ----------
    formula
        Such as "y ~ x + I(x**2) + g", in formulaic's or R's spelling. It is code: do not pass untrusted text.
    data
        A pandas, polars, Arrow or Dask table, or a dict of columns. It is never changed.
    method
        "ols", "lad", "quantile", "huber", "mm", "logistic", "probit", "poisson", "negbin" or "gamma"; or a penalty's
        name, for least squares with that penalty.
    penalty
        "ridge", "lasso", "elasticnet", "grouplasso" or "subset".
    tau
        The quantile; 0.5.
    c, delta
        Huber's threshold: c (1.345) times the estimated scale, or delta in the response's units.
    event
        The value of a binary response that is modelled; 1, True or the later level.
    firth
        Whether to add Firth's penalty to a logistic fit, which keeps it finite under separation.
    lam, bound, size
        The penalty's strength, the most that the coefficients' norm may be, or the most terms in a subset. lam and
        size also take a rule: "cv", "cv1se", "aic", "bic" and, for ridge, "loo" and "gcv".
    l1_ratio
        The lasso's share of the elastic net; 0.5.
    grid, folds
        The candidates for a rule, and the number of folds (10) or a column of fold labels.
    keep
        Terms that are never penalised or dropped.
    standardize
        Whether the penalty acts on columns scaled to unit variance; True.
    by, time_limit
        Whether subsets move a "term" or a "column" at a time, and the seconds allowed for the search; 60.
    weights, freq
        Precision weights and counts: a column's name, a Series aligned by index, or an array.
    cluster, cov_type, lags
        One or two groupings for clustered errors; or "HC0" to "HC3", or "HAC" with its number of lags. Quantile fits
        also take "iid" and "nid".
    missing
        "drop" rows with missing values, or "raise".
    seed
        For folds, resamples and random starts. Global random state is never touched.
    progress
        Whether to show a bar; by default only for long work in a terminal or notebook.

    Examples
    --------
    >>> import statreg as sr
    >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), method="huber")
    >>> m.params.round(2).tolist()
    [-41.03, 0.83, 0.93, -0.13]
    """
    given = dict(locals(), firth=firth or None)
    del given["formula"], given["data"]
    return run(formula, Source(data), resolve(given), Context())


def _named(fits: Fits) -> dict[str, Inference]:
    listed: Any = [fits] if isinstance(fits, Fit) else fits
    pairs = list(
        listed.items() if hasattr(listed, "items") else enumerate(listed if isinstance(listed, Iterable) else [])
    )
    if not pairs or not all(isinstance(one, Fit) for _, one in pairs):
        raise StatregError("Give a fit, a list of fits, or a dict from names to fits.")
    names = [str(key) if hasattr(listed, "items") else short_name(one._fit) for key, one in pairs]
    names = names if len(set(names)) == len(names) else [f"({number + 1})" for number in range(len(names))]
    return {name: one._fit for name, (_, one) in zip(names, pairs)}


def anova(*fits: Fit) -> pd.DataFrame:
    """Test nested fits to the same rows, each against the next smaller one.

    The test is F for least squares, the likelihood ratio for generalised linear models, and otherwise Wald's.

    Examples
    --------
    >>> import statreg as sr
    >>> small = sr.fit("stackloss ~ airflow", sr.datasets.load("stackloss"))
    >>> sr.anova(small, small.update("~ . + watertemp + acidconc"))["df"].tolist()
    [2]
    """
    if len(fits) < 2:
        raise StatregError("anova() compares two or more nested fits. For the terms of one, use its own anova().")
    return noted(nested_tests(list(_named(fits).values())))


def compare(
    fits: Fits,
    *,
    labels: Mapping[str, str] | None = None,
    digits: int = 4,
    terms: str | Iterable[str] | None = None,
    show: str = "se",
    stars: bool = False,
    exponentiate: bool = False,
    alpha: float = 0.05,
) -> Table:
    """A table of fits side by side, with their terms aligned. AIC is shown only where it can be compared.

    Parameters
    ----------
    fits
        A dict from column headings to fits, or a list.
    labels
        Text to show for coefficients or variables.
    digits
        Significant digits.
    terms
        The terms or coefficients to show, in order, or "all". By default a long table is cut short, and says so.
    show
        Standard errors ("se"), intervals ("ci") or "both".
    stars
        Whether to mark small p-values.
    exponentiate
        Whether to show odds or rate ratios.
    alpha
        One less the intervals' level.

    Examples
    --------
    >>> import statreg as sr
    >>> data = sr.datasets.load("engel")
    >>> table = sr.compare([sr.fit("foodexp ~ income", data, method=name) for name in ("ols", "lad")])
    >>> table.to_frame().loc["income"].round(3).tolist()
    [0.485, 0.56]
    """
    return comparison(_named(fits), Style(labels, digits, terms, show, stars, exponentiate, alpha))


def plot(fits: Fits, *, terms: str | Iterable[str] | None = None, ax: Any = None) -> Any:
    """A matplotlib figure of the coefficients of several fits, with their 95% intervals."""
    return plots.draw_across(_named(fits), ax, terms)


def report(fits: Fits, path: Destination, *, title: str = "Regression report") -> None:
    """Write one self-contained HTML page of tables and plots. The same fits always give the same bytes."""
    save(page(_named(fits), title), path)
