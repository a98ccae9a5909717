"""All that a fit can say of itself: its statistics, with tests and intervals for the coefficients."""

import numpy as np

from statreg.errors import StatregError, check_choice
from statreg.inference.analysis import PENALISED, Analysis, critical_value, ratio, two_sided, wald_columns
from statreg.inference.diagnostics import DIAGNOSTICS, Diagnoser
from statreg.inference.joint import Untestable, overall_test
from statreg.inference.likelihood import profile_intervals, ratio_statistics
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.losses import Logistic, Squared
from statreg.losses.generalised import LogLink


class Inference(Analysis):
    @property
    def profiles_by_default(self) -> bool:
        """Wald inference is poor just where Firth's penalty is needed."""
        return self.options.firth and self.has_likelihood_tests

    @property
    def tvalues(self) -> Array:
        return (
            np.full(len(self.solution.coef), np.nan) if self.options.penalty else ratio(self.solution.params, self.bse)
        )

    @lazy
    def pvalues(self) -> Array:
        statistics = ratio_statistics(self) if self.profiles_by_default else self.tvalues
        return statistics if self.options.penalty else two_sided(statistics, self.covariance.df)

    @lazy
    def _profiles(self) -> dict[float, Array]:
        return {}

    def conf_int(self, alpha: float = 0.05, method: str | None = None) -> Array:
        if method is not None:
            check_choice("method", method, ["wald", "profile"])
        margin = critical_value(alpha, self.reference_df or np.nan)
        exact = isinstance(self.loss, Squared) and not self.options.is_sandwich  # its profile is the Wald interval
        if method == "profile":
            self.require_unpenalised("A profile interval")
        if (method == "profile" and not exact) or (method is None and self.profiles_by_default):
            if alpha not in self._profiles:
                self._profiles[alpha] = profile_intervals(self, alpha)
            return self._profiles[alpha].copy()
        return self.solution.params[:, None] + np.outer(self.bse, [-margin, margin])

    @lazy
    def _overall(self) -> tuple[float, float, str]:
        """Wald's F for all the terms, its p-value, and why they are NaN if they are."""
        if self.options.penalty:
            return np.nan, np.nan, PENALISED
        try:
            outcome, tester = overall_test(self, wald=True)
        except Untestable as cause:
            return np.nan, np.nan, str(cause)[0].lower() + str(cause)[1:-1]
        return outcome.statistic / (1 if tester.as_f else outcome.df), outcome.p_value, ""

    @property
    def fvalue(self) -> float:
        return self._overall[0]

    @property
    def f_pvalue(self) -> float:
        return self._overall[1]

    def why_undefined(self, name: str) -> str:
        return self._overall[2] if name in ("fvalue", "f_pvalue") else super().why_undefined(name)

    @lazy
    def diagnostics(self) -> dict[str, Array]:
        self.model.design.whole("A plot of the rows")
        return dict(zip(DIAGNOSTICS, self.model.design.columns_of(Diagnoser(self))))

    @property
    def ratio_name(self) -> str | None:
        """What an exponentiated coefficient is."""
        if isinstance(self.loss, LogLink):
            return "Rate ratio" if self.options.preset.response == "count" else "Mean ratio"
        return "Odds ratio" if isinstance(self.loss, Logistic) else None

    def columns(self, exponentiate: bool = False, alpha: float = 0.05) -> dict[str, Array]:
        """Those of the tidy frame."""
        if exponentiate and self.options.method == "probit":
            raise StatregError("exponentiate=True has no meaning for a probit fit. Use margins(), or a logistic fit.")
        columns = wald_columns(self.solution.params, self.bse, self.reference_df, alpha)
        if self.profiles_by_default:
            columns["p_value"], (columns["conf_low"], columns["conf_high"]) = self.pvalues, self.conf_int(alpha).T
        if exponentiate:
            with np.errstate(over="ignore"):
                columns |= {name: np.exp(columns[name]) for name in ("estimate", "conf_low", "conf_high")}
        return columns

    def columns_for(self, names: list[str], exponentiate: bool = False, alpha: float = 0.05) -> dict[str, list[float]]:
        """For the coefficients named, with NaN for any that this fit lacks."""
        indices = dict(zip(self.model.layout.names, range(len(self.bse))))
        rows = [indices.get(name, -1) for name in names]
        return {key: np.append(own, np.nan)[rows].tolist() for key, own in self.columns(exponentiate, alpha).items()}
