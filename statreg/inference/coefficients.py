"""All that a fit can say of itself: its statistics, with tests and intervals for the coefficients."""

import numpy as np
import pandas as pd

from statreg.errors import StatregError, check_choice
from statreg.inference.analysis import PENALISED, Analysis, critical_value, ratio, tidy_frame, two_sided
from statreg.inference.diagnostics import DIAGNOSTICS, Diagnoser
from statreg.inference.likelihood import profile_intervals, ratio_statistics
from statreg.inference.tests import Untestable, overall_test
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

    def tidy(self, exponentiate: bool = False, alpha: float = 0.05) -> pd.DataFrame:
        if exponentiate and self.options.method == "probit":
            raise StatregError("exponentiate=True has no meaning for a probit fit. Use margins(), or a logistic fit.")
        frame = tidy_frame(self.model.layout.index, self.solution.params, self.bse, self.reference_df, alpha)
        if self.profiles_by_default:
            frame["p_value"], frame[["conf_low", "conf_high"]] = self.pvalues, self.conf_int(alpha)
        if exponentiate:
            with np.errstate(over="ignore"):
                frame[["estimate", "conf_low", "conf_high"]] = np.exp(frame[["estimate", "conf_low", "conf_high"]])
        return frame
