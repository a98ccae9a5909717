"""The public functions."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, Unpack, overload

import pandas as pd
from formulaic import Formula

from statreg.batch import asks_for_several, run_batch
from statreg.collection import Fits
from statreg.data.frames import Source
from statreg.describe import figures, tables
from statreg.describe.report import sections
from statreg.errors import StatregError
from statreg.fitting import run
from statreg.formula.from_formulaic import as_text
from statreg.inference.nested import nested_tests
from statreg.inference.regression import Regression
from statreg.model_frame.training import Context
from statreg.reporting.frames import frames_table
from statreg.reporting.noted import noted
from statreg.reporting.page import page
from statreg.reporting.style import Names, Notes, Style
from statreg.reporting.table import Destination, Table, save
from statreg.result import Fit
from statreg.spec import resolve
from statreg.spec.keywords import check_names
from statreg.spec.types import Keywords

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

P = ParamSpec("P")
R = TypeVar("R")
SomeFits = Fit | Mapping[Any, Fit] | Iterable[Fit]


def _naming_unknown_options(function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def checked(*args: P.args, **options: P.kwargs) -> R:
        check_names(options.keys() - {"formula", "data"})
        return function(*args, **options)

    return checked


@overload
def fit(
    formula: str | Formula, data: object, method: str = "ols", *, tau: float | None = None, **options: Unpack[Keywords]
) -> Fit: ...


@overload
def fit(
    formula: str | Formula | Sequence[str | Formula],
    data: object,
    method: str | Sequence[str] = "ols",
    *,
    tau: float | Iterable[float] | None = None,
    **options: Unpack[Keywords],
) -> Fits: ...


@_naming_unknown_options
def fit(
    formula: str | Formula | Sequence[str | Formula],
    data: object,
    method: str | Sequence[str] = "ols",
    *,
    penalty: str | None = None,
    link: str | None = None,
    power: float | None = None,
    tau: float | Iterable[float] | None = None,
    c: float | None = None,
    delta: float | None = None,
    event: object = None,
    firth: bool = False,
    lam: float | str | None = None,
    bound: float | None = None,
    size: int | str | None = None,
    l1_ratio: float | None = None,
    grid: Iterable[float] | None = None,
    folds: object = None,
    keep: str | Sequence[str] | None = None,
    standardize: bool | None = None,
    by: str | None = None,
    time_limit: float | None = None,
    weights: object = None,
    freq: object = None,
    sampling_weights: object = None,
    strata: object = None,
    cluster: object = None,
    cov_type: str | None = None,
    lags: int | None = None,
    missing: str = "drop",
    seed: int = 0,
    progress: bool | None = None,
    env: Mapping[str, object] | None = None,
) -> Fit | Fits:
    """Fit a regression: minimise L/n + lam * penalty, where L is half the method's deviance.

    An option that does not apply to the method is an error. A list for formula, method or tau, or a pandas groupby as
    data, gives a fit for each combination. With several methods, an option goes to those that take it.

    Parameters
    ----------
    formula
        Such as "y ~ x + I(x**2) + g", in formulaic's or R's spelling, or a `formulaic.Formula`. Factors after a
        bar, as in "y ~ x | firm + year", are absorbed. It is code: do not pass untrusted text.
    data
        A pandas, polars, Arrow or Dask table, or a dict of columns. It is never changed.
    method
        "ols", "lad", "quantile", "huber", "mm", "logistic", "probit", "binomial", "quasibinomial", "poisson",
        "quasipoisson", "negbin", "gamma", "inverse_gaussian", "tweedie", "ordinal" or "multinomial"; or a penalty's
        name, for least squares with that penalty.
    penalty
        "ridge", "lasso", "elasticnet", "grouplasso" or "subset".
    link
        The first is the default. Binomial families: "logit", "probit", "cloglog", "log" or "identity". Counts: "log",
        "identity" or "sqrt". Gamma and inverse Gaussian: "log", "inverse" or "identity". Ordinal: "logit", "probit"
        or "cloglog".
    power
        Of the mean, in Tweedie's variance: between 1 and 2; 1.5.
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
    weights, freq, sampling_weights
        Precisions (or a proportion's trials), counts of repeated rows, and a survey's weights. Each is a column's
        name, a Series aligned by index, or an array.
    cluster, strata
        One or two groupings of dependent rows, which in a survey are its primary units, and a survey's strata. Each
        is given like the weights, by the name of an index level, or as "a:b" for the cells of two columns.
    cov_type, lags
        "nonrobust" for the textbook's errors, "HC0" to "HC3", "HAC" with its number of lags, or with clusters "CR1",
        "CR2" (the default) or "CR3". Generalised linear models also take "robust", and quantile fits "ker", "iid"
        and "nid".
    missing
        "drop" rows with missing values, or "raise".
    seed
        For folds, resamples and random starts. Global random state is never touched.
    progress
        Whether to show a bar; by default only for long work in a terminal or notebook.
    env
        The formula's own functions and constants, by name. By default they are looked up where `fit` is called.

    Returns
    -------
    Fit or Fits
        The same type for every method, or for several fits a mapping to it.

    Examples
    --------
    >>> import statreg as sr
    >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), method="huber")
    >>> m.params.round(2).tolist()
    [-41.03, 0.83, 0.93, -0.13]
    """
    given = dict(locals(), firth=firth or None)
    del given["formula"], given["data"], given["env"]
    context = Context() if env is None else Context().with_env(env)
    if asks_for_several(formula, data, given):
        return Fits(run_batch(formula, data, given, context))
    return Fit(run(as_text(formula), Source(data), resolve(given), context))


def _named(fits: SomeFits) -> dict[str, Regression]:
    """Under the keys of a dict or a Series, or else under their methods' names, numbered if those repeat."""
    if isinstance(fits, Fits):
        return fits._headed()
    keyed = hasattr(fits, "items")
    if hasattr(fits, "items"):
        pairs = list(fits.items())
    else:
        pairs = list(enumerate(fits if isinstance(fits, Iterable) else [fits]))
    if not pairs or not all(isinstance(one, Fit) for _, one in pairs):
        raise StatregError("Give a fit, a list of fits, or a dict from names to fits.")
    names = [str(key) if keyed else tables.short_name(one._fit) for key, one in pairs]
    if len(set(names)) < len(names):
        names = [f"({number + 1})" for number in range(len(names))]
    return {name: one._fit for name, (_, one) in zip(names, pairs)}


def anova(*fits: Fit) -> pd.DataFrame:
    """Test nested fits to the same rows, each against the next smaller one.

    The test is F for least squares, the likelihood ratio for generalised linear models, and otherwise Wald's.

    Parameters
    ----------
    *fits
        Two or more, in any order.

    Returns
    -------
    DataFrame
        For each fit but the smallest: df, statistic and p_value, with the test named beneath.

    Examples
    --------
    >>> import statreg as sr
    >>> small = sr.fit("stackloss ~ airflow", sr.datasets.load("stackloss"))
    >>> sr.anova(small, small.update("~ . + watertemp + acidconc"))["df"].tolist()
    [2]
    """
    if len(fits) < 2:
        raise StatregError("anova() compares two or more nested fits. For the terms of one, use its own anova().")
    return noted(nested_tests(list(_named(fits).values())), "Tests of nested models")


def compare(
    fits: SomeFits,
    *,
    labels: Mapping[str, str] | None = None,
    digits: int = 4,
    decimals: int | None = None,
    terms: Names | None = None,
    indicate: Mapping[str, Names] | None = None,
    stats: Names | Mapping[str, str] | None = None,
    show: Names | None = None,
    stars: bool | Sequence[float] = False,
    exponentiate: bool = False,
    alpha: float = 0.05,
    layout: str = "long",
    title: str | None = None,
    notes: Notes = (),
) -> Table:
    """A table of fits side by side, with their terms aligned. AIC is shown only where it can be compared.

    Parameters
    ----------
    fits
        A dict from column headings to fits, or a list.
    labels
        Text to show for columns of the data, terms, coefficients, or levels such as "race[2]".
    digits, decimals
        Significant digits, or instead a fixed number of decimal places.
    terms
        The terms or coefficients to show, in order, or "all". By default a long table is cut short, and says so.
    indicate
        Such as {"Region effects": "region"}: a row that says which fits have those terms, in place of their own rows.
    stats
        The statistics at the foot, by their names in `glance` or "clusters"; or a dict from those to their labels.
    show
        Standard errors ("se"), intervals ("ci"), "both" or p-values ("p"), or a list of these. The default is "se",
        but "ci" for ratios and in the wide layout.
    stars
        Whether to mark p-values under 0.05, 0.01 and 0.001; or other limits, such as (0.1, 0.05, 0.01).
    exponentiate
        Whether to show odds or rate ratios.
    alpha
        One less the intervals' level.
    layout
        "long" puts errors under the estimates. "wide" has "1.92 (1.04, 3.55)" in one cell, and a row for each level
        of a factor, the reference included.
    title
        In place of the table's own.
    notes
        Text to add beneath the table's own notes; or False for none but its legend.

    Returns
    -------
    Table
        It prints as text, and converts to other formats.

    Examples
    --------
    >>> import statreg as sr
    >>> data = sr.datasets.load("engel")
    >>> table = sr.compare([sr.fit("foodexp ~ income", data, method=name) for name in ("ols", "lad")])
    >>> table.to_frame().loc["income"].round(3).tolist()
    [0.485, 0.56]
    """
    return tables.compare(_named(fits), Style.among(locals()))


def table(
    frame: pd.DataFrame | Mapping[str, pd.DataFrame],
    *,
    labels: Mapping[str, str] | None = None,
    digits: int = 4,
    decimals: int | None = None,
    show: Names | None = None,
    stars: bool | Sequence[float] = False,
    layout: str = "long",
    title: str | None = None,
    notes: Notes = (),
) -> Table:
    """A table of a frame of findings, tests or scores, with its note.

    Parameters
    ----------
    frame
        As from `means`, `contrasts`, `margins`, `estimate`, `anova` or `validate`, whole or with rows or columns
        dropped. A dict from headings to frames stacks them.
    labels, digits, decimals, show, stars, layout, title, notes
        As for `Fit.summary`.

    Returns
    -------
    Table
        It prints as text, and converts to other formats.

    Examples
    --------
    >>> import statreg as sr
    >>> m = sr.fit("mdvis ~ idp + disea", sr.datasets.load("randhie"), "negbin")
    >>> table = sr.table(m.means("idp"), layout="wide", decimals=2, labels={"idp[1]": "Deductible"})
    >>> "| Deductible | 2.36 (2.27, 2.44) |" in table.to_markdown()
    True
    """
    style, frames = Style.among(locals()), frame if isinstance(frame, Mapping) else {"": frame}
    if not frames or not all(isinstance(one, pd.DataFrame) for one in frames.values()):
        raise StatregError("table() takes a frame, or a dict from headings to frames. For fits, use compare().")
    return frames_table({str(heading): one for heading, one in frames.items()}, style)


def plot(
    fits: SomeFits,
    kind: str | None = None,
    variable: Names | None = None,
    *,
    at: Mapping[str, object] | None = None,
    labels: Mapping[str, str] | None = None,
    terms: Names | None = None,
    exponentiate: bool = False,
    ax: "Axes | Sequence[Axes] | None" = None,
) -> "Figure":
    """Several fits in one figure: by default their coefficients, with 95% intervals.

    Parameters
    ----------
    fits
        A fit, a dict from names to fits, or a list.
    kind
        "coefficients", "forest" (the same as ratios, where the fits have those), "event_study", or "effect" for each
        fit's curve over the data.
    variable, at
        As for `Fit.plot`.
    labels, exponentiate
        As for `compare`. Ratios are drawn on a log axis.
    terms
        The terms or coefficients to show, in order; by default up to 30, without the intercept.
    ax
        matplotlib axes to draw on, one for each panel.

    Returns
    -------
    matplotlib.figure.Figure
        Made by pyplot, unless `ax` is given.

    Examples
    --------
    >>> import statreg as sr
    >>> data = sr.datasets.load("engel")
    >>> fits = [sr.fit("foodexp ~ income", data, method=name) for name in ("ols", "lad")]
    >>> sr.plot(fits).axes[0].get_legend_handles_labels()[1]
    ['ols', 'lad']
    """
    request = figures.Request(kind, variable, None, at, labels, terms, exponentiate, ax)
    return figures.draw_across(_named(fits), request, isinstance(fits, Fits) and fits._batch.is_by_tau)


def report(
    fits: SomeFits,
    path: Destination,
    *,
    title: str = "Regression report",
    labels: Mapping[str, str] | None = None,
    terms: Names | None = None,
    exponentiate: bool = False,
) -> None:
    """Write one self-contained HTML page of tables and plots. The same fits always give the same bytes.

    Parameters
    ----------
    fits
        A fit, a dict from names to fits, or a list.
    path
        The file to write.
    title
        The page's heading.
    labels, terms, exponentiate
        As for `compare`, in every table and plot.

    Examples
    --------
    >>> import statreg as sr
    >>> data = sr.datasets.load("engel")
    >>> fits = [sr.fit("foodexp ~ income", data, method=name) for name in ("ols", "lad")]
    >>> sr.report(fits, "engel.html", title="Food and income")
    """
    style = Style(labels=labels, terms=terms, exponentiate=exponentiate)
    save(page(sections(_named(fits), style), title), path)
