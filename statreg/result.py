"""The result of a fit."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, overload

import cloudpickle
import numpy as np
import pandas as pd
from formulaic import Formula, ModelMatrix

from statreg.data.frames import Source
from statreg.describe import figures, maketables, tables
from statreg.errors import StatregError, suggestion, warn
from statreg.fitting import run, run_prepared
from statreg.formula.from_formulaic import as_text
from statreg.inference import (
    after_selection,
    bootstrap,
    cross_validation,
    diagnostics,
    expressions,
    fixed_effects,
    joint,
    margins,
    means,
    notes,
    parallel,
    rowwise,
    scores,
)
from statreg.inference.coefficients import coefficient_columns, confidence_intervals, p_values, t_values
from statreg.inference.regression import Regression, selected_columns
from statreg.inference.statistics import glance_row, statistic, why_undefined
from statreg.inference.wald import covariance_matrix, naming_columns, standard_errors
from statreg.linalg import Array
from statreg.parameters import INTERCEPT
from statreg.reporting.noted import noted
from statreg.reporting.style import Names, Notes, Style
from statreg.reporting.table import Table
from statreg.spec import updated, without_penalty

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# What other packages call a fit's members.
_ELSEWHERE = {
    **dict.fromkeys(["coef", "coefficients", "coef_", "coefs", "intercept_"], "params"),
    **dict.fromkeys(["se", "std_errors", "stderr"], "bse"),
    **dict.fromkeys(["logLik", "loglik", "loglike"], "llf"),
    **dict.fromkeys(["r_squared", "r2", "prsquared"], "rsquared"),
    **dict.fromkeys(["hatvalues", "rstandard", "cooks_distance", "get_influence"], "augment()"),
    **dict.fromkeys(["t_test", "f_test", "wald_test"], "test()"),
    **{"vcov": "cov_params()", "confint": "conf_int()", "fitted": "fittedvalues", "residuals": "resid"},
    **{"AIC": "aic", "BIC": "bic", "df_residual": "df_resid", "scale": "dispersion or sigma", "drop1": "anova()"},
    **{"get_prediction": "predict(interval=...)", "get_margeff": "margins()", "ssr": "deviance"},
    "fixef": "fixed_effects()",
    **{"emmeans": "means()", "lsmeans": "means()", "pairs": "contrasts()", "lincom": "estimate()"},
}


class Fit:
    """The result of `fit`, for every method. It never changes; statistics are computed when first asked for.

    A statistic that is undefined for a fit is NaN, with a warning that says why. A pickled fit, which includes the
    columns that it used, can be read by another process that runs the same version of statreg.

    Examples
    --------
    >>> import statreg as sr
    >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
    >>> m
    <Fit: Least squares, foodexp ~ income, 235 rows>
    """

    __slots__ = ("_fit",)
    _fit: Regression

    def __init__(self, regression: Regression) -> None:
        object.__setattr__(self, "_fit", regression)

    if not TYPE_CHECKING:  # or a type checker would take any name for a member

        def __setattr__(self, name: str, value: object) -> NoReturn:
            raise AttributeError("A Fit cannot be changed. update() gives a new one.")

        def __delattr__(self, name: str) -> NoReturn:
            self.__setattr__(name, None)

        def __getattr__(self, name: str) -> object:
            if hasattr(Fit, name):  # the member is there, so let its own AttributeError show
                return object.__getattribute__(self, name)
            public = [known for known in dir(Fit) if not known.startswith("_")]
            hint = f" Use {_ELSEWHERE[name]}." if name in _ELSEWHERE else suggestion(name, public)
            raise AttributeError(f"A Fit has no attribute {name!r}.{hint}")

    def __reduce__(self) -> tuple[Callable[[bytes], "Fit"], tuple[bytes]]:
        # cloudpickle carries the caller's own functions to a process that has not defined them.
        fit = self._fit
        bare = replace(fit, data=fit.data.for_pickling(), solution=replace(fit.solution))  # with nothing cached
        return _unpickle, (cloudpickle.dumps(bare),)

    def __repr__(self) -> str:
        formula = self.formula if len(self.formula) < 60 else self.formula[:56] + " ..."
        return f"<Fit: {tables.title(self._fit)}, {formula}, {self.nobs:,} rows>"

    def _warn_undefined(self, name: str) -> None:
        warn(f"{name} is undefined here: {why_undefined(self._fit, name)}.")

    def _defined(self, name: str, values: Array) -> Array:
        if math.isnan(next(values.flat, 0.0)) and np.isnan(values).all():
            self._warn_undefined(name)
        return values

    def _statistic(self, name: str) -> float:
        value = statistic(self._fit, name)
        if math.isnan(value):
            self._warn_undefined(name)
        return value if isinstance(value, int) else float(value)

    def _series(self, values: Array) -> pd.Series:
        return pd.Series(values.copy(), self._fit.layout.index.view(), copy=False)

    def _noted(self, frame: pd.DataFrame, title: str, **attrs: Any) -> pd.DataFrame:
        return noted(frame, title, columns=tables.data_columns(self._fit), **attrs)

    # The call.

    @property
    def formula(self) -> str:
        """As it was typed; for a refit, with just the terms selected.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.formula
        'foodexp ~ income'
        """
        return self._fit.data.formula

    @property
    def method(self) -> str:
        """The loss: "ols" for ridge, lasso and the other shorthands.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "lasso", lam=1)
        >>> m.method
        'ols'
        """
        return self._fit.method.name

    @property
    def link(self) -> str:
        """The function of the mean that is linear in the terms: "identity", except in generalised linear models.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"), "gamma")
        >>> m.link
        'log'
        """
        return self._fit.solution.loss.link.name

    @property
    def penalty(self) -> str | None:
        """The penalty's name, or None.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "lasso", lam=1)
        >>> m.penalty
        'lasso'
        """
        penalty = self._fit.spec.penalty
        return None if penalty is None else penalty.kind.name

    @property
    def cov_type(self) -> str:
        """The kind of standard errors in use.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.cov_type
        'nonrobust'
        """
        return self._fit.estimator.name

    @property
    def endog_names(self) -> str:
        """The response, under the name by which maketables and statsmodels' users look for it.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.endog_names
        'foodexp'
        """
        maketables.prefer_the_protocol(Fit)  # it asks for this before any number, whenever it was imported
        return self._fit.data.encoder.response.label

    # Coefficients.

    @property
    def params(self) -> pd.Series:
        """The coefficients, in the data's units: NaN if aliased, and infinite if separated.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.params.round(3).to_dict()
        {'Intercept': 147.475, 'income': 0.485}
        """
        return self._series(self._fit.coefficients.params)

    @property
    def bse(self) -> pd.Series:
        """Standard errors.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.bse.round(3).to_dict()
        {'Intercept': 15.957, 'income': 0.014}
        """
        return self._series(self._defined("bse", standard_errors(self._fit)))

    @property
    def tvalues(self) -> pd.Series:
        """Coefficients divided by their standard errors.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.tvalues.round(3).to_dict()
        {'Intercept': 9.242, 'income': 33.772}
        """
        return self._series(self._defined("tvalues", t_values(self._fit)))

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> f"{m.pvalues['Intercept']:.1e}"
        '1.6e-17'
        """
        return self._series(self._defined("pvalues", p_values(self._fit)))

    def cov_params(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients.

        Returns
        -------
        DataFrame
            Labelled by the coefficients both ways, with NaN for those that have no standard error.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.cov_params().round(4)
                   Intercept  income
        Intercept   254.6283 -0.2028
        income       -0.2028  0.0002
        """
        index = self._fit.layout.index
        return pd.DataFrame(self._defined("cov_params", covariance_matrix(self._fit)), index.view(), index.view())

    def conf_int(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """Confidence intervals for the coefficients.

        Parameters
        ----------
        alpha
            One less the intervals' level.
        method
            "wald", or "profile" for the likelihood's. The default is "profile" for Firth's fits, and otherwise "wald".

        Returns
        -------
        DataFrame
            Lower and upper limits, in columns 0 and 1.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.conf_int().round(2)
                        0       1
        Intercept  116.04  178.91
        income       0.46    0.51
        """
        limits = self._defined("conf_int", confidence_intervals(self._fit, alpha, method))
        return pd.DataFrame(limits, self._fit.layout.index.view())

    # The model as a whole.

    @property
    def nobs(self) -> int:
        """The rows used, counted by their frequencies.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.nobs
        235
        """
        return round(self._fit.estimate.nobs)

    @property
    def llf(self) -> float:
        """The log-likelihood, with any scale maximised out.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> round(m.llf, 2)
        -1445.68
        """
        return self._statistic("llf")

    @property
    def aic(self) -> float:
        """Akaike's criterion: -2 llf + 2 edf.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> round(m.aic, 2)
        2895.35
        """
        return self._statistic("aic")

    @property
    def bic(self) -> float:
        """Schwarz's criterion: -2 llf + log(nobs) edf.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> round(m.bic, 2)
        2902.27
        """
        return self._statistic("bic")

    @property
    def edf(self) -> float:
        """Effective degrees of freedom, counting the intercept and a negative binomial's theta.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.edf
        2
        """
        return self._statistic("edf")

    @property
    def df_model(self) -> float:
        """Degrees of freedom of the terms.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.df_model
        1
        """
        return self._statistic("df_model")

    @property
    def df_resid(self) -> float:
        """Observations less the coefficients' degrees of freedom.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.df_resid
        233
        """
        return self._statistic("df_resid")

    @property
    def sigma(self) -> float:
        """The scale of the residuals, in the response's units.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> round(m.sigma, 2)
        114.11
        """
        return self._statistic("sigma")

    @property
    def dispersion(self) -> float:
        """sigma squared; Pearson's estimate for gamma and inverse Gaussian fits; 1 for other likelihoods.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> round(m.dispersion, 1)
        13020.6
        """
        return self._statistic("dispersion")

    @property
    def theta(self) -> float:
        """The negative binomial's shape: the variance is mean + mean^2 / theta.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("mdvis ~ disea", sr.datasets.load("randhie"), "negbin")
        >>> round(m.theta, 2)
        0.74
        """
        return self._statistic("theta")

    @property
    def theta_se(self) -> float:
        """The standard error of theta, under the likelihood.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("mdvis ~ disea", sr.datasets.load("randhie"), "negbin")
        >>> round(m.theta_se, 2)
        0.01
        """
        return self._statistic("theta_se")

    @property
    def tau(self) -> float:
        """The quantile that was fitted.

        Examples
        --------
        >>> import statreg as sr
        >>> sr.fit("foodexp ~ income", sr.datasets.load("engel"), "lad").tau
        0.5
        """
        return self._statistic("tau")

    @property
    def deviance(self) -> float:
        """Twice the loss: for least squares, the residual sum of squares.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"))
        >>> round(m.deviance, 1)
        178.8
        """
        return self._statistic("deviance")

    @property
    def null_deviance(self) -> float:
        """The deviance of the constant alone.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"))
        >>> round(m.null_deviance, 1)
        2069.2
        """
        return self._statistic("null_deviance")

    @property
    def rsquared(self) -> float:
        """The share of the null deviance explained; for MM, a weighted R-squared.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> round(m.rsquared, 3)
        0.83
        """
        return self._statistic("rsquared")

    @property
    def rsquared_adj(self) -> float:
        """rsquared adjusted for degrees of freedom.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> round(m.rsquared_adj, 3)
        0.83
        """
        return self._statistic("rsquared_adj")

    @property
    def rsquared_within(self) -> float:
        """The share that the terms explain of the deviance that absorbed effects alone would leave.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ airflow | acidconc", sr.datasets.load("stackloss"))
        >>> round(m.rsquared_within, 2)
        0.9
        """
        return self._statistic("rsquared_within")

    @property
    def fvalue(self) -> float:
        """The summary's test of all the terms: F, or a chi-squared divided by its degrees of freedom.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> round(m.fvalue, 1)
        1140.5
        """
        return self._statistic("fvalue")

    @property
    def f_pvalue(self) -> float:
        """The p-value of fvalue.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"))
        >>> round(m.f_pvalue, 10)
        3e-09
        """
        return self._statistic("f_pvalue")

    @property
    def notes(self) -> list[str]:
        """What a reader should know about this fit, including its warnings.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "lasso", lam=1)
        >>> m.notes
        ['A coefficient that the penalty sets to zero has no standard error.']
        """
        return notes.all_notes(self._fit)

    # Penalised fits.

    @property
    def lam(self) -> float:
        """The strength of the penalty.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "lasso", grid=[0.1, 1, 3])
        >>> round(m.lam, 2)
        0.1
        """
        return self._statistic("lam")

    @property
    def bound(self) -> float:
        """The norm of the penalised coefficients, or the bound given for it.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "lasso", lam=1)
        >>> round(m.bound, 2)
        8.88
        """
        return self._statistic("bound")

    @property
    def gap(self) -> float:
        """The share by which a subset not examined could do better; 0 once optimality is proven.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "subset", size=2)
        >>> m.gap
        0.0
        """
        return self._fit.selection.gap if self._fit.selection else 0.0

    @property
    def optimal(self) -> bool:
        """False only for a subset whose search ended without a proof.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "subset", size=2)
        >>> m.optimal
        True
        """
        return not self.gap

    @property
    def selected(self) -> list[str]:
        """The terms left in the model, or with `by="column"` the columns.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "subset", size=2)
        >>> m.selected
        ['airflow', 'watertemp']
        """
        layout, penalty = self._fit.layout, self._fit.spec.penalty
        columns = [j for j in selected_columns(self._fit) if layout.term_of[j] != INTERCEPT]
        if penalty and penalty.by_column:
            return [layout.names[j] for j in columns]
        return [layout.label(term) for term in np.unique(layout.term_of[columns])]

    @property
    def path(self) -> pd.DataFrame:
        """A row for each candidate lambda, largest first, or for the best subset of each size.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "subset", size=2)
        >>> m.path[["size", "deviance", "bic"]].round(1)
           size  deviance    bic
        0     0    2069.2  159.0
        1     1     319.1  122.8
        2     2     188.8  114.8
        """
        selection = self._fit.selection
        if selection is None:
            warn("path is empty here: the fit has no penalty.")
        return pd.DataFrame(selection.table if selection else {}, copy=True)

    @property
    def path_params(self) -> pd.DataFrame:
        """The coefficients for each row of `path`.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "subset", size=2)
        >>> m.path_params.round(2)
           Intercept  airflow  watertemp  acidconc
        0      17.52     0.00        0.0       0.0
        1     -44.13     1.02        0.0       0.0
        2     -50.36     0.67        1.3       0.0
        """
        selection, index = self._fit.selection, self._fit.layout.index
        if selection is None:
            warn("path_params is empty here: the fit has no penalty.")
        return pd.DataFrame(selection and selection.path_params(len(index)), columns=index.view())

    def infer(self, method: str | None = None) -> pd.DataFrame:
        """Valid tests and intervals after a penalised fit.

        Parameters
        ----------
        method
            "debiased" for the model with all the terms, or "split" for a selected one. The default is "split" for
            subsets and robust fits, and otherwise "debiased".

        Returns
        -------
        DataFrame
            With the columns of `tidy`, and a note beneath.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "lasso", lam=1)
        >>> m.infer()["p_value"].round(4).tolist()
        [0.0038, 0.0001, 0.0026, 0.344]
        """
        return self._noted(after_selection.infer(self._fit, method), "Inference after selection", alpha=0.05)

    def refit(self) -> "Fit":
        """The unpenalised fit of the selected terms to the same rows. Its tests ignore the selection.

        Returns
        -------
        Fit
            A later `update` of it keeps the selection.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"), "lasso", lam=1)
        >>> m.refit().formula
        'stackloss ~ airflow + watertemp'
        """
        fit = self._fit
        if not self.penalty:
            raise StatregError("refit() removes a penalty, and this fit has none. To fit again, use update().")
        data = replace(fit.data.selecting(selected_columns(fit)), warnings=())
        return Fit(run_prepared(data, without_penalty(fit.spec)))

    # Rows.

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted means of the rows used, on the data's index.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.fittedvalues.head(3).round(1).tolist()
        [351.3, 410.2, 584.7]
        """
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted values.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.resid.head(3).round(1).tolist()
        [-95.5, -99.2, -99.0]
        """
        return rowwise.residuals(self._fit)

    @overload
    def predict(
        self,
        newdata: object = None,
        interval: None = None,
        alpha: float = 0.05,
        scale: str = "response",
        unseen: str = "raise",
    ) -> pd.Series: ...

    @overload
    def predict(
        self, newdata: object, interval: str, alpha: float = 0.05, scale: str = "response", unseen: str = "raise"
    ) -> pd.DataFrame: ...

    @overload
    def predict(
        self, *, interval: str, alpha: float = 0.05, scale: str = "response", unseen: str = "raise"
    ) -> pd.DataFrame: ...

    def predict(
        self,
        newdata: object = None,
        interval: str | None = None,
        alpha: float = 0.05,
        scale: str = "response",
        unseen: str = "raise",
    ) -> pd.Series | pd.DataFrame:
        """Predictions on `newdata`'s index, NaN where an input is missing.

        Parameters
        ----------
        newdata
            A table of any kind that `fit` takes, with the formula's columns. By default, the rows used in the fit.
        interval
            "confidence" for the mean, or for least squares "prediction" for a new response.
        alpha
            One less the intervals' level.
        scale
            "response", or "link" for the linear predictor.
        unseen
            For a level that the fit has not seen: "raise" an error, or predict "nan".

        Returns
        -------
        Series or DataFrame
            With `interval`, a frame of fit, lower and upper. An ordinal or multinomial fit gives a column, or those
            three, for each outcome. For a Dask table, Dask's lazy kind of either.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.predict({"income": [500, 1000]}, interval="confidence").round(1)
             fit  lower  upper
        0  390.1  370.0  410.1
        1  632.7  618.0  647.3
        """
        return rowwise.predictions(self._fit, newdata, interval, alpha, scale, unseen)

    def score(self, newdata: object) -> pd.DataFrame:
        """How well the fit predicts other rows.

        Parameters
        ----------
        newdata
            A table with the formula's columns, the response's included. Any weights that it has, under the names that
            the fit used, are averaged with.

        Returns
        -------
        DataFrame
            One row: nobs, deviance (a row's mean), rmse and mae; for a binary response also log_loss, brier, auc and
            calibration_slope. A categorical one has log_loss, brier and accuracy in place of rmse and mae.

        Examples
        --------
        >>> import statreg as sr
        >>> engel = sr.datasets.load("engel")
        >>> sr.fit("foodexp ~ income", engel[:150]).score(engel[150:])[["nobs", "rmse"]].round()
           nobs  rmse
        0    85  90.0
        """
        return self._noted(scores.score(self._fit, newdata), "Scores")

    def validate(self, folds: object = None) -> pd.DataFrame:
        """The scores of held-out predictions, pooled. Each fold repeats the whole fit, tuning and selection included.

        Parameters
        ----------
        folds
            Their number, by default 10; or fold labels, as a column's name, a Series or an array. Random folds go by
            the fit's seed, keep clusters whole, and balance a binary response.

        Returns
        -------
        DataFrame
            One row, with the columns of `score`, and a note beneath.

        Examples
        --------
        >>> import statreg as sr
        >>> sr.fit("foodexp ~ income", sr.datasets.load("engel")).validate()[["nobs", "rmse"]].round()
           nobs   rmse
        0   235  122.0
        """
        return self._noted(cross_validation.validate(self._fit, folds), "Cross-validated scores")

    def model_matrix(self, newdata: object = None) -> ModelMatrix:
        """The design, as formulaic materialises it, with a column for each coefficient.

        Parameters
        ----------
        newdata
            A table of any kind that `fit` takes, with the formula's columns. By default, the rows used in the fit.

        Returns
        -------
        formulaic.ModelMatrix
            A pandas frame of the complete rows, on their index. Its `model_spec` applies to other tables too.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.model_matrix({"income": [500, 1000]})
           Intercept  income
        0        1.0   500.0
        1        1.0  1000.0
        """
        data, encoder = self._fit.data, self._fit.data.encoder
        return data.model_matrix() if newdata is None else encoder.model_matrix(encoder.evaluate(newdata))

    # Frames.

    def tidy(self, exponentiate: bool = False, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each coefficient.

        Parameters
        ----------
        exponentiate
            Whether to give the estimates and limits as ratios.
        alpha
            One less the intervals' level.

        Returns
        -------
        DataFrame
            term, estimate, std_error, statistic, p_value, conf_low and conf_high.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("I(mdvis > 0) ~ disea", sr.datasets.load("randhie"), "logistic")
        >>> m.tidy(exponentiate=True)[["term", "estimate", "conf_low", "conf_high"]].round(3)
                term  estimate  conf_low  conf_high
        0  Intercept     1.169     1.101      1.241
        1      disea     1.061     1.055      1.066
        """
        if not self._fit.spec.covariance.uses_scores:  # else the fit itself has warned
            for note in (*self._fit.covariance.warnings, *notes.error_notes(self._fit)):
                warn(note)
        columns = naming_columns(self._fit.layout.index) | coefficient_columns(self._fit, exponentiate, alpha)
        frame = pd.DataFrame({name: values.copy() for name, values in columns.items()}, copy=False)
        frame.attrs = tables.tidy_attributes([self._fit], exponentiate, alpha)
        return frame

    def fixed_effects(self) -> pd.DataFrame:
        """The effects of the factors that the formula absorbs.

        Returns
        -------
        DataFrame
            factor, level and estimate, with a note on how they are normalised. A row's effects add to its terms.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("mdvis ~ disea | idp", sr.datasets.load("randhie"), "poisson")
        >>> m.fixed_effects()["estimate"].round(2).tolist()
        [0.6, 0.4]
        """
        return self._noted(fixed_effects.fixed_effects(self._fit), "Absorbed effects")

    def glance(self) -> pd.DataFrame:
        """The fit's statistics.

        Returns
        -------
        DataFrame
            One row, with the same columns for every method.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.glance()[["method", "nobs", "rsquared", "aic"]].round(2)
          method  nobs  rsquared      aic
        0    ols   235      0.83  2895.35
        """
        return pd.DataFrame([glance_row(self._fit)])

    def augment(self) -> pd.DataFrame:
        """The data, with each row's diagnostics beside it.

        Returns
        -------
        DataFrame
            It adds fitted, resid, std_resid, leverage, cooks_distance and weight, which are NaN in rows not used.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.augment().nlargest(1, "cooks_distance")[["income", "leverage", "cooks_distance"]].round(2)
              income  leverage  cooks_distance
        137  4957.81      0.25            9.28
        """
        return rowwise.augmented(self._fit)

    # Inference.

    def test(self, hypothesis: str | Iterable[str], method: str | None = None) -> pd.DataFrame:
        """A joint test of linear equations in the coefficients.

        Parameters
        ----------
        hypothesis
            Such as "x = z, u = 0", or a list of equations. A term's name alone sets all its coefficients to zero.
        method
            "wald" replaces the likelihood ratio that generalised linear models otherwise use.

        Returns
        -------
        DataFrame
            One row of df, statistic and p_value, with the test named beneath.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"))
        >>> m.test("airflow = watertemp, acidconc = 0")["p_value"].round(3).item()
        0.288
        """
        return self._noted(joint.linear_test(self._fit, hypothesis, method), "Test")

    def anova(self, type: int | str = 2) -> pd.DataFrame:
        """A test of each term.

        Parameters
        ----------
        type
            Each is tested after the earlier terms (1), after those that do not contain it (2), or after all (3).
            For an ordinal fit, "parallel" tests instead whether its slopes are the same at every cut.

        Returns
        -------
        DataFrame
            For each term, df, statistic and p_value, with the test named beneath. Least squares with classical errors
            also gives sum_sq and df_resid.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"))
        >>> m.anova()["statistic"].round(1).to_dict()
        {'airflow': 28.2, 'watertemp': 12.4, 'acidconc': 0.9}
        """
        if type == "parallel":
            return self._noted(parallel.parallel_tests(self._fit), "Tests of parallel slopes")
        return self._noted(joint.term_tests(self._fit, type), "Tests of terms")

    def vif(self) -> pd.DataFrame:
        """Each term's collinearity with the others.

        Returns
        -------
        DataFrame
            The generalised variance inflation, its df, and the factor by which it widens a standard error.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"))
        >>> m.vif()["vif"].round(2).to_dict()
        {'airflow': 2.91, 'watertemp': 2.57, 'acidconc': 1.33}
        """
        return diagnostics.variance_inflation(self._fit)

    def estimate(
        self,
        expression: str | Iterable[str] | Mapping[str, str],
        exponentiate: bool = False,
        adjust: str | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Functions of the coefficients, with errors and intervals by the delta method.

        Parameters
        ----------
        expression
            Such as "x + x:g[T.b]" or "-Intercept / dose"; a list of such; or a dict from labels to such. It may use
            + - * / ^ and functions such as exp, log, sqrt and plogis.
        exponentiate
            Whether to give exp() of the estimates and limits, as for an odds ratio.
        adjust
            "holm", "bonferroni" or "fdr", to allow for there being several.
        alpha
            One less the intervals' level.

        Returns
        -------
        DataFrame
            With the columns of `tidy`, and a note beneath. Each test is against zero, before any exponentiating.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.estimate({"break-even": "Intercept / (1 - income)"})[["term", "estimate", "std_error"]].round(1)
                 term  estimate  std_error
        0  break-even     286.5       24.2
        """
        return self._noted(
            expressions.estimate(self._fit, expression, exponentiate, adjust, alpha),
            "Estimates",
            alpha=alpha,
            estimate="Ratio" if exponentiate else "Estimate",
        )

    def means(
        self,
        variable: str | Iterable[str],
        by: str | Iterable[str] | None = None,
        at: Mapping[str, object] | None = None,
        weights: str = "equal",
        scale: str = "response",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Adjusted means: predictions for each level, with other factors averaged over and numbers at their means.

        Parameters
        ----------
        variable
            One or more columns of the data that the model uses.
        by
            Further such columns, within whose levels the means are given.
        at
            Values, or lists of them, for any variables. A number needs it to get more than one mean, unless it takes
            just two values.
        weights
            Whether the other factors' levels count "equal", or as often as they are "observed".
        scale
            "response", or "link" to leave the means on the scale on which they are averaged.
        alpha
            One less the intervals' level.

        Returns
        -------
        DataFrame
            A column for each variable, then the numeric columns of `tidy`, and a note beneath.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("mdvis ~ idp + disea", sr.datasets.load("randhie"), "negbin")
        >>> m.means("idp")[["idp", "estimate", "conf_low", "conf_high"]].round(2)
           idp  estimate  conf_low  conf_high
        0    0      2.87      2.81       2.93
        1    1      2.36      2.27       2.44
        """
        frame = means.means(self._fit, variable, by, at, weights, scale, alpha)
        return self._noted(frame, "Adjusted means", alpha=alpha, estimate="Mean")

    def contrasts(
        self,
        variable: str | Iterable[str],
        by: str | Iterable[str] | None = None,
        against: object = None,
        adjust: str | None = "tukey",
        exponentiate: bool = False,
        at: Mapping[str, object] | None = None,
        weights: str = "equal",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Differences between adjusted means on the link's scale: each later level less each earlier one.

        Parameters
        ----------
        variable, by, at, weights
            As for `means`.
        against
            A control level, or for several variables a tuple of levels, with which alone the others are compared.
        adjust
            "tukey" (with `against`, Dunnett's), "holm", "bonferroni", "fdr" or None. It acts within each `by` group.
        exponentiate
            Whether to give odds or rate ratios.
        alpha
            One less the intervals' level.

        Returns
        -------
        DataFrame
            A column for each `by` variable, `contrast`, then the numeric columns of `tidy`, and a note beneath.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("mdvis ~ idp + disea", sr.datasets.load("randhie"), "negbin")
        >>> m.contrasts("idp", exponentiate=True)[["contrast", "estimate"]].round(2)
          contrast  estimate
        0    1 / 0      0.82
        """
        frame = means.contrasts(self._fit, variable, by, against, adjust, exponentiate, at, weights, alpha)
        return self._noted(frame, "Contrasts", alpha=alpha)

    def margins(
        self,
        variable: str | Iterable[str] | None = None,
        at: Mapping[str, object] | None = None,
        by: str | Iterable[str] | None = None,
        compare: str = "difference",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Average slopes, or contrasts for levels and steps, on the response's scale.

        Parameters
        ----------
        variable
            Columns of the data; by default all that the terms use.
        at
            Values, or lists of them, to set variables to in every row.
        by
            Columns of the data, within whose groups of rows the averages are taken.
        compare
            "difference", or "ratio" for ratios of average predictions, such as risk ratios. A number's is for one
            unit more.
        alpha
            One less the intervals' level.

        Returns
        -------
        DataFrame
            With the columns of `tidy`, and a note beneath.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("I(mdvis > 0) ~ disea", sr.datasets.load("randhie"), "logistic")
        >>> m.margins("disea")["estimate"].round(4).item()
        0.0123
        """
        return self._noted(
            margins.margins(self._fit, variable, at, by, compare, alpha), "Average marginal effects", alpha=alpha
        )

    def bootstrap(self, n: int = 999, seed: int | None = None) -> pd.DataFrame:
        """Standard errors and percentile intervals from resamples of the rows, or of the fit's clusters.

        Parameters
        ----------
        n
            The number of resamples.
        seed
            By default the fit's own.

        Returns
        -------
        DataFrame
            With the columns of `tidy`, and a note beneath. For a penalised fit, also the share of resamples that select
            each term.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.bootstrap(199)["std_error"].round(2).iloc[1].item()
        0.05
        """
        return self._noted(bootstrap.bootstrap(self._fit, n, seed), "Bootstrap", alpha=0.05)

    # Again, and on paper.

    def update(self, formula: str | Formula | None = None, data: object = None, **options: Any) -> "Fit":
        """Fit again with changes.

        Parameters
        ----------
        formula
            A dot stands for that side of the old formula.
        data
            Another table.
        **options
            Any keywords of `fit`. None resets one, and old ones that no longer apply are dropped.

        Returns
        -------
        Fit
            A new one.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("stackloss ~ .", sr.datasets.load("stackloss"))
        >>> m.update("~ . - acidconc", method="huber").params.round(2).to_dict()
        {'Intercept': -49.88, 'airflow': 0.8, 'watertemp': 0.92}
        """
        training = self._fit.data
        source = training.source if data is None else Source(data)
        text, context = training.inheritance(None if formula is None else as_text(formula), source)
        if "env" in options:
            context = context.with_env(options.pop("env"))
        return Fit(run(text, source, updated(self._fit.spec, options), context))

    def summary(
        self,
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
        """The coefficients, how they were obtained, and the fit's statistics.

        Parameters
        ----------
        show
            Standard errors ("se"), intervals ("ci"), "both" (the default) or just the tests ("p").
        layout
            "long" has a column for each number. "wide" has "1.92 (1.04, 3.55)" in one cell with p beside it, and a
            row for each level of a factor, the reference included.
        labels, digits, decimals, terms, indicate, stats, stars, exponentiate, alpha, title, notes
            As for `compare`.

        Returns
        -------
        Table
            It prints as text, and converts to other formats.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.summary(labels={"income": "Income"}, show="se").to_frame().round(3)
                   Estimate  Std. error       t    p
        Intercept   147.475      15.957   9.242  0.0
        Income        0.485       0.014  33.772  0.0
        """
        return tables.summarise(self._fit, Style.among(locals()))

    def plot(
        self,
        kind: str | None = None,
        variable: Names | None = None,
        *,
        by: str | None = None,
        at: Mapping[str, object] | None = None,
        labels: Mapping[str, str] | None = None,
        terms: Names | None = None,
        exponentiate: bool = False,
        ax: "Axes | Sequence[Axes] | None" = None,
    ) -> "Figure":
        """Diagnostic and other plots, by default those that suit the method.

        Parameters
        ----------
        kind
            "diagnostics", "residuals", "qq", "scale_location", "leverage", "weights", "calibration", "roc", "path",
            "cv", "subsets", "coefficients", "forest", "effect" or "event_study".
        variable
            The one whose effect is drawn, or the term of an event study.
        by
            A second variable of an effect plot, which gets a curve for each of its groups.
        at
            Values at which an effect plot holds other variables, in place of their medians and commonest levels; for
            the variable in `by`, a list.
        labels, terms, exponentiate
            As for `compare`. Ratios are drawn on a log axis.
        ax
            matplotlib axes to draw on, one for each panel.

        Returns
        -------
        matplotlib.figure.Figure
            Made by pyplot, unless `ax` is given.

        Examples
        --------
        >>> import statreg as sr
        >>> m = sr.fit("foodexp ~ income", sr.datasets.load("engel"))
        >>> m.plot("effect", "income").axes[0].get_xlabel()
        'income'
        """
        return figures.draw(self._fit, figures.Request(kind, variable, by, at, labels, terms, exponentiate, ax))

    # maketables' plug-in protocol.

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        return maketables.coefficient_table(self._fit)

    def __maketables_stat__(self, key: str) -> float | str | None:
        return maketables.statistic_by_key(self._fit, key)

    @property
    def __maketables_depvar__(self) -> str:
        return self.endog_names

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(self._fit.layout.plan.absorbed_labels) or None

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return ["N", next(iter(maketables.rsquared_keys(self._fit)))]


def _unpickle(payload: bytes) -> Fit:
    return Fit(cloudpickle.loads(payload))
