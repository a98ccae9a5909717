"""The result of a fit."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import cloudpickle
import numpy as np
import pandas as pd

from statreg.data.frames import Source
from statreg.errors import StatregError, check_choice, suggestion, warn
from statreg.estimation import estimate
from statreg.inference import bootstrap, debiased, diagnostics, joint, margins, notes, rowwise, split
from statreg.inference.inference import Inference
from statreg.linalg import Array
from statreg.model_frame import TrainingData, prepare_data
from statreg.model_frame.training import Context, blame_missing
from statreg.options import Options, inherit, without_penalty
from statreg.progress import progress_bar, silent
from statreg.reporting import plots
from statreg.reporting.noted import noted
from statreg.reporting.style import Style
from statreg.reporting.summary import method_title, summarise
from statreg.reporting.table import Table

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
}
_GLANCE = "nobs df_model df_resid edf sigma dispersion deviance null_deviance rsquared rsquared_adj llf aic bic"


def run(formula: str, source: Source, options: Options, inherited: Context) -> "Fit":
    if not source.partitioned:
        return _finish(prepare_data(formula, source, options.row_options(), inherited), options)
    with progress_bar(options.progress, "Reading partitions", None, "pass") as source.counter.tick:
        try:
            return _finish(prepare_data(formula, source, options.row_options(), inherited), options)
        finally:
            source.counter.tick = silent


def _finish(model: TrainingData, options: Options) -> "Fit":
    try:
        inference = Inference(model, options, estimate(model, options))
        warnings = notes.fit_warnings(inference)
    except StatregError as error:
        blame_missing(error, model.length, model.design.totals.rows, model.dropped)
        raise
    for warning in warnings:
        warn(warning)
    return Fit(inference)


def _statistic(name: str, meaning: str) -> Any:
    return property(lambda self: self._defined(name, getattr(self._fit, name)), doc=meaning)


def _by_coefficient(name: str, meaning: str) -> Any:
    return property(lambda self: self._series(self._defined(name, getattr(self._fit, name))), doc=meaning)


class Fit:
    """The result of `fit`, for every method. It never changes; statistics are computed when first asked for.

    A statistic that is undefined for a fit is NaN, with a warning that says why. A pickled fit, which includes the
    columns that it used, can be read by another process that runs the same version of statreg.
    """

    __slots__ = ("_fit",)
    _fit: Inference

    def __init__(self, inference: Inference) -> None:
        object.__setattr__(self, "_fit", inference)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A Fit cannot be changed. update() gives a new one.")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __getattr__(self, name: str) -> NoReturn:
        public = [known for known in dir(Fit) if not known.startswith("_")]
        hint = f" Use {_ELSEWHERE[name]}." if name in _ELSEWHERE else suggestion(name, public)
        raise AttributeError(f"A Fit has no attribute {name!r}.{hint}")

    def __reduce__(self) -> tuple[Any, ...]:
        # cloudpickle carries the caller's own functions to a process that has not defined them.
        fit, model = self._fit, self._fit.model
        source = model.source.narrowed([*model.layout.plan.inputs, *model.encoder.options.values()])
        return _unpickle, (cloudpickle.dumps(Inference(replace(model, source=source), fit.options, fit.solution)),)

    def __repr__(self) -> str:
        formula = self.formula if len(self.formula) < 60 else self.formula[:56] + " ..."
        return f"<Fit: {method_title(self._fit)}, {formula}, {self.nobs:,} rows>"

    def _defined(self, name: str, value: Any) -> Any:
        first = next(value.flat, 0.0) if isinstance(value, np.ndarray) else value
        if math.isnan(first) and np.isnan(value).all():
            warn(f"{name} is undefined here: {self._fit.why_undefined(name)}.")
        return value if isinstance(value, np.ndarray | int) else float(value)

    def _series(self, values: Array) -> pd.Series:
        return pd.Series(values.copy(), self._fit.model.layout.index.view(), copy=False)

    @property
    def formula(self) -> str:
        return self._fit.model.formula

    @property
    def method(self) -> str:
        """The loss: "ols" for ridge, lasso and the other shorthands."""
        return self._fit.options.method

    @property
    def penalty(self) -> str | None:
        return self._fit.options.penalty

    @property
    def cov_type(self) -> str:
        return self._fit.options.cov_type

    @property
    def endog_names(self) -> str:
        """The response, under the name by which maketables and statsmodels' users look for it."""
        return self._fit.model.encoder.response.label

    @property
    def params(self) -> pd.Series:
        """The coefficients, in the data's units: NaN if aliased, and infinite if separated."""
        return self._series(self._fit.solution.params)

    bse = _by_coefficient("bse", "Standard errors.")
    tvalues = _by_coefficient("tvalues", "Coefficients divided by their standard errors.")
    pvalues = _by_coefficient("pvalues", "Two-sided p-values.")
    llf = _statistic("llf", "The log-likelihood, with any scale maximised out.")
    aic = _statistic("aic", "-2 llf + 2 edf.")
    bic = _statistic("bic", "-2 llf + log(nobs) edf.")
    edf = _statistic("edf", "Effective degrees of freedom, counting the intercept and a negative binomial's theta.")
    df_model = _statistic("df_model", "Degrees of freedom of the terms.")
    df_resid = _statistic("df_resid", "Observations less the coefficients' degrees of freedom.")
    sigma = _statistic("sigma", "The scale of the residuals, in the response's units.")
    dispersion = _statistic("dispersion", "sigma squared; for gamma Pearson's estimate; for other likelihoods 1.")
    theta = _statistic("theta", "The negative binomial's shape: the variance is mean + mean^2 / theta.")
    deviance = _statistic("deviance", "Twice the loss: for least squares, the residual sum of squares.")
    null_deviance = _statistic("null_deviance", "The deviance of the constant alone.")
    rsquared = _statistic("rsquared", "The share of the null deviance explained; for MM, a weighted R-squared.")
    rsquared_adj = _statistic("rsquared_adj", "rsquared adjusted for degrees of freedom.")
    fvalue = _statistic("fvalue", "Wald's test of all the terms, divided by its degrees of freedom.")
    f_pvalue = _statistic("f_pvalue", "The p-value of fvalue.")
    lam = _statistic("lam", "The strength of the penalty.")
    bound = _statistic("bound", "The norm of the penalised coefficients, or the bound given for it.")
    gap = _statistic("gap", "The share by which a subset not examined could do better; 0 once optimality is proven.")

    @property
    def nobs(self) -> int:
        """The rows used, counted by their frequencies."""
        return round(self._fit.nobs)

    @property
    def notes(self) -> list[str]:
        """What a reader should know about this fit, including its warnings."""
        return notes.all_notes(self._fit)

    @property
    def fittedvalues(self) -> pd.Series:
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted values."""
        return rowwise.residuals(self._fit)

    @property
    def optimal(self) -> bool:
        """False only for a subset whose search ended without a proof."""
        return not self._fit.gap

    @property
    def selected(self) -> list[str]:
        """The terms left in the model, or with `by="column"` the columns."""
        fit, layout = self._fit, self._fit.model.layout
        columns = [j for j in split.selected_columns(layout, fit.options, fit.solution) if layout.term_of[j] >= 0]
        if fit.options.by == "column":
            return [layout.names[j] for j in columns]
        return [layout.label(term) for term in np.unique(layout.term_of[columns])]

    @property
    def path(self) -> pd.DataFrame:
        """A row for each candidate lambda, largest first, or for the best subset of each size."""
        selection = self._fit.solution.selection
        if selection is None:
            warn("path is empty here: the fit has no penalty.")
        return pd.DataFrame(selection.candidates.table if selection else {}, copy=True)

    @property
    def path_params(self) -> pd.DataFrame:
        """The coefficients for each row of `path`."""
        selection, index = self._fit.solution.selection, self._fit.model.layout.index
        if selection is None:
            warn("path_params is empty here: the fit has no penalty.")
        return pd.DataFrame(selection and selection.path_params(len(index)), columns=index.view())

    def cov_params(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients."""
        index = self._fit.model.layout.index
        return pd.DataFrame(self._defined("cov_params", self._fit.cov_params()), index.view(), index.view())

    def conf_int(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """Lower and upper limits, in columns 0 and 1. `method` is "wald" or "profile"; Firth's default is "profile"."""
        limits = self._defined("conf_int", self._fit.conf_int(alpha, method))
        return pd.DataFrame(limits, self._fit.model.layout.index.view())

    def tidy(self, exponentiate: bool = False, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each coefficient. `exponentiate` applies to the estimates and the limits."""
        for note in notes.error_notes(self._fit) if not notes.warns_of_errors(self._fit) else ():
            warn(note)
        return pd.DataFrame({"term": self._fit.model.layout.index, **self._fit.columns(exponentiate, alpha)})

    def glance(self) -> pd.DataFrame:
        """The fit's statistics in one row, with the same columns for every method."""
        names = [*_GLANCE.split(), "fvalue", "f_pvalue", "lam", "bound"]
        row = {"method": self.method, "penalty": self.penalty} | {
            name: float(getattr(self._fit, name)) for name in names
        }
        return pd.DataFrame([row | {"nobs": self.nobs}])

    def augment(self) -> pd.DataFrame:
        """The data with fitted, resid, std_resid, leverage, cooks_distance and weight; NaN in rows not used."""
        return rowwise.augmented(self._fit)

    def predict(
        self, newdata: Any = None, interval: str | None = None, alpha: float = 0.05, scale: str = "response"
    ) -> Any:
        """Predictions on `newdata`'s index, NaN where an input is missing.

        With `interval="confidence"` or `"prediction"`, a frame of fit, lower and upper. `scale="link"` gives the
        linear predictor.
        """
        return rowwise.predictions(self._fit, newdata, interval, alpha, scale)

    def model_matrix(self, newdata: Any = None) -> Any:
        encoder = self._fit.model.encoder
        return self._fit.model.model_matrix() if newdata is None else encoder.model_matrix(encoder.evaluate(newdata))

    def test(self, hypothesis: str | Iterable[str], method: str | None = None) -> pd.DataFrame:
        """A joint test of linear equations such as "x = z, u = 0". `method="wald"` replaces a likelihood ratio."""
        return noted(joint.linear_test(self._fit, hypothesis, method))

    def anova(self, type: int = 2) -> pd.DataFrame:
        """A test of each term: after earlier ones (1), after those that do not contain it (2), or after all (3)."""
        return noted(joint.term_tests(self._fit, type))

    def vif(self) -> pd.DataFrame:
        """For each term, the generalised variance inflation and the factor by which it widens a standard error."""
        return diagnostics.variance_inflation(self._fit)

    def margins(self, variable: str | Iterable[str] | None = None, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Average slopes, or contrasts for levels and steps, on the response's scale; `at` sets variables' values."""
        return noted(margins.margins(self._fit, variable, at))

    def bootstrap(self, n: int = 999, seed: int | None = None) -> pd.DataFrame:
        """Standard errors and percentile intervals from `n` resamples of the rows, or of the fit's clusters."""
        return noted(bootstrap.bootstrap(self._fit, n, seed))

    def infer(self, method: str | None = None) -> pd.DataFrame:
        """Valid inference after a penalised fit: "debiased" for the full model, "split" for a selected one."""
        fit = self._fit
        if not self.penalty:
            raise StatregError("infer() is for penalised and selected fits. This fit's own tidy() is already valid.")
        if method is None:
            method = "debiased" if self.penalty != "subset" and debiased.supports_debiasing(fit) else "split"
        check_choice("method", method, ["debiased", "split"])
        return noted(debiased.debiased(fit) if method == "debiased" else split.split(fit))

    def update(self, formula: str | None = None, data: Any = None, **options: Any) -> "Fit":
        """Fit again with changes. A dot stands for that side of the old formula, and None resets an option."""
        model = self._fit.model
        source = model.source if data is None else Source(data)
        text, inherited = model.inheritance(formula, source)
        return run(text, source, inherit(self._fit.options, options), inherited)

    def refit(self) -> "Fit":
        """The unpenalised fit of the selected terms to the same rows. Its tests ignore the selection."""
        fit = self._fit
        if not self.penalty:
            raise StatregError("refit() removes a penalty, and this fit has none. To fit again, use update().")
        model = fit.model.selecting(split.selected_columns(fit.model.layout, fit.options, fit.solution))
        return _finish(replace(model, warnings=()), without_penalty(fit.options))

    def summary(
        self,
        *,
        labels: Mapping[str, str] | None = None,
        digits: int = 4,
        terms: str | Iterable[str] | None = None,
        show: str = "both",
        stars: bool = False,
        exponentiate: bool = False,
        alpha: float = 0.05,
    ) -> Table:
        """The coefficients, how they were obtained, and the fit's statistics. See `compare` for the options."""
        return summarise(self._fit, Style(labels, digits, terms, show, stars, exponentiate, alpha))

    def plot(self, kind: str | None = None, variable: str | None = None, *, ax: Any = None) -> Any:
        """A matplotlib figure, by default of the plots that suit the method. `ax` takes one axes for each panel."""
        return plots.draw(self._fit, kind, ax, variable)


def _unpickle(payload: bytes) -> Fit:
    return Fit(cloudpickle.loads(payload))
