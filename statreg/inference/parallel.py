"""Whether a term of an ordinal fit has the same slopes at every cut: for the logit link, proportional odds.

It is the score test (Peterson and Harrell 1990), which needs no fit of a model whose cuts could cross. One scoring step
towards that model is held against its covariance, of the fit's own kind.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from statreg.covariance import Untestable
from statreg.design import Basis
from statreg.design.equations import Equations
from statreg.errors import StatregError
from statreg.inference.regression import Regression, require_unpenalised
from statreg.inference.tester import Outcome, Tester, say_untested
from statreg.linalg import Array, invert_positive
from statreg.solvers.objective import Objective
from statreg.solvers.solution import NO_COLUMNS, Coefficients, Solution

MOST_INFLATION = 1e10
SPARSE = "Its rows say next to nothing of some cut. Merge levels or outcomes."


def parallel_tests(fit: Regression) -> pd.DataFrame:
    equations = fit.solution.design.equations
    if equations is None or not equations.shares_slopes:
        raise StatregError('type="parallel" tests whether the slopes of an ordinal fit are the same at every cut.')
    require_unpenalised(fit, "A test")
    if equations.count < 2:
        raise StatregError("With two outcomes there is one cut, and so no slopes to compare.")
    if fit.coefficients.separation:
        raise StatregError("A coefficient is infinite, through separation, so parallel slopes cannot be tested.")
    kept, outcomes, layout = fit.coefficients.basis.kept, [], fit.layout
    untested: dict[str, list[str]] = {}
    as_working = np.linalg.inv(fit.coefficients.back_transform)
    for term, columns in layout.terms.items():
        slopes = equations.table(as_working[:, np.isin(kept, columns)].T)[:, 0]
        slopes[:, 0] = 0  # the cuts differ already
        try:
            outcomes.append(_score_test(fit, equations, slopes))
        except Untestable as cause:
            untested.setdefault(str(cause), []).append(layout.label(term))
            outcomes.append(Outcome(len(slopes) * (equations.count - 1), math.nan, math.nan))
    frame = Tester(fit, wald=True).frame(outcomes, list(map(layout.label, layout.terms)), "term")
    frame.attrs["note"] = (
        frame.attrs["note"].replace("Wald", "score") + " A small p-value speaks against parallel slopes."
    )
    say_untested(frame, untested)
    return frame


def _score_test(fit: Regression, shared: Equations, slopes: Array) -> Outcome:
    """`slopes` has a row for each of the term's columns, as a combination of the working ones."""
    further = np.kron(np.eye(shared.count)[1:], slopes)
    coding = np.vstack([shared.table(np.eye(shared.size)).reshape(shared.size, -1), further]).T
    design = fit.solution.design.in_equations(Equations(shared.count, shared.width, False, sparse.csr_array(coding)))
    null = np.append(fit.solution.working, np.zeros(len(further)))
    loss = fit.solution.loss.linearised(null)
    _, gradient, information = Objective(design, loss)(null, 0.0)
    if (inverse := invert_positive(np.asarray(information), MOST_INFLATION)) is None:
        raise Untestable(SPARSE)
    coef = null - inverse @ gradient
    coefficients = Coefficients(Basis(len(coef)), coef, coef, NO_COLUMNS)
    tester = Tester(
        replace(fit, solution=Solution(design, coefficients, loss, known_information=information)), wald=True
    )
    return tester.test(np.eye(len(coef))[shared.size :], np.zeros(len(further)))
