"""Valid inference after a penalised fit, by whichever way suits it."""

import pandas as pd

from statreg.errors import StatregError, check_choice
from statreg.inference.debiased import debiased
from statreg.inference.regression import Regression
from statreg.inference.split import split


def infer(fit: Regression, method: str | None) -> pd.DataFrame:
    penalty = fit.spec.penalty
    if penalty is None:
        raise StatregError("infer() is for penalised and selected fits. This fit's own tidy() is already valid.")
    if method is None:
        design = fit.data.design
        suits = fit.method.full_model_method and (not design.equations or fit.method.has_rows_to_spare(design))
        method = "debiased" if suits and not penalty.kind.searches_subsets else "split"
    check_choice("method", method, ["debiased", "split"])
    return debiased(fit, penalty) if method == "debiased" else split(fit, penalty)
