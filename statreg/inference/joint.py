"""Tests of several coefficients at once: linear hypotheses, terms and the whole model."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from statreg.covariance import Untestable
from statreg.covariance.large_factor import LevelsCovariance, too_many_restrictions
from statreg.design.matrix import ABSORB_INSTEAD
from statreg.errors import ConvergenceError, StatregError, check_choice, listing, warn
from statreg.formula.layout import Layout
from statreg.inference.hypothesis import parse_hypothesis
from statreg.inference.likelihood import has_likelihood_tests
from statreg.inference.regression import Regression, require_unpenalised
from statreg.inference.tester import ROUNDING, Outcome, Tester, add_sums_of_squares, say_untested, shown_df
from statreg.lazy import remembered
from statreg.limits import check_memory
from statreg.linalg import Array, independent_columns
from statreg.parameters import INTERCEPT
from statreg.tolerances import TINY


def linear_test(fit: Regression, hypothesis: str | Iterable[str], method: str | None) -> pd.DataFrame:
    require_unpenalised(fit, "A test")
    if method is not None:
        check_choice("method", method, ["wald"])
    contrasts, values = parse_hypothesis(hypothesis, fit.layout)
    touched = contrasts[:, fit.coefficients.aliased].any(axis=1)
    if (np.abs(contrasts[touched] @ fit.predictor.aliased_directions[: contrasts.shape[1]]) > ROUNDING).any():
        raise StatregError("The hypothesis names an aliased coefficient, which the data does not determine.")
    separation = fit.coefficients.separation
    is_finite = separation is None or not separation.moves(contrasts).any()
    tester = Tester(fit, wald=method == "wald" or (is_finite and fit.estimator.is_robust))
    constraints = tester.working(contrasts, values)
    if not len(constraints[0]):
        raise StatregError("The hypothesis restricts no coefficient.")
    label = hypothesis if isinstance(hypothesis, str) else ", ".join(hypothesis)
    frame = tester.frame([tester.test(*constraints)], [label], "hypothesis")
    if remark := _conditional_remark(fit.layout, contrasts):
        frame.attrs["note"] += f" {remark}"
        if "=" not in label:  # a bare name reads as a test of the whole variable
            warn(remark)
    return frame


def _conditional_remark(layout: Layout, contrasts: Array) -> str:
    """A term that is also part of an interaction is tested at one place only, unless that is in the hypothesis too."""
    variables = {term: set(layout.plan.terms[term]) for term in layout.terms}
    named = [term for term in np.unique(layout.term_of[contrasts.any(axis=0)]).tolist() if term != INTERCEPT]
    pairs = [
        (term, other)
        for term in named
        for other in variables
        if variables[other] > variables[term] and other not in named
    ]
    if not pairs:
        return ""
    partners = sorted({variable for term, other in pairs for variable in variables[other] - variables[term]})
    references, positions = dict(layout.references), []
    for variable in partners:
        label = layout.plan.variables[variable].label
        if label in references:
            positions.append(f"at the reference level {label} = {references[label]}")
        else:
            positions.append(
                f"where the contrasts of {label} are zero" if variable in layout.factors else f"at {label} = 0"
            )
    tested, higher = (listing(dict.fromkeys(map(layout.label, terms))) for terms in zip(*pairs))
    return (
        f"Because of {higher}, this tests {tested} only {' and '.join(positions)}. To test for any effect at all, name "
        f"{higher} too; anova() tests main effects."
    )


def _against_a_constant(fit: Regression) -> tuple[Outcome, bool, bool]:
    """The outcome, whether its statistic is an F, and whether it is a likelihood ratio."""
    if not round(fit.estimate.df_model):
        raise Untestable("The model has no terms to test.")
    design = fit.data.design
    if isinstance(fit.covariance, LevelsCovariance):
        return _over_many_levels(fit, fit.covariance)
    tester = Tester(fit)
    if design.intercept or design.levels or not fit.data.has_constant:
        if fit.coefficients.separation and not tester.likelihood:
            raise Untestable("A coefficient is infinite, through separation, so there is no Wald test.")
        kept = tester.basis.kept
        contrasts = np.eye(len(kept))[fit.layout.term_of[kept] != INTERCEPT]
    else:
        constant = tester.coordinates_of(lambda block: np.ones((len(block), 1)))[0]
        contrasts = tester.in_each_equation(np.linalg.qr(constant, mode="complete")[0][:, 1:].T)
    return tester.test(contrasts, np.zeros(len(contrasts))), tester.as_f, tester.likelihood is not None


def _over_many_levels(fit: Regression, covariance: LevelsCovariance) -> tuple[Outcome, bool, bool]:
    """The same without a matrix of the contrasts, for a factor that was eliminated."""
    estimate, count, df = fit.estimate, round(fit.estimate.df_model), covariance.denominator_df
    coefficients, by_likelihood = fit.equations.solution.coefficients, has_likelihood_tests(fit)
    if by_likelihood:
        chi_squared = max(estimate.null_deviance - estimate.deviance, 0) / estimate.dispersion
    elif covariance.undefined or covariance.small_sample or coefficients.effects is None:
        raise Untestable(too_many_restrictions(count))
    else:
        chi_squared = covariance.matrix.against_a_constant(coefficients.working, coefficients.effects.finite)
    p_value = chdtrc(count, chi_squared) if df == math.inf else fdtrc(count, df, chi_squared / count)
    return Outcome(count, chi_squared, float(p_value), df), False, by_likelihood


class OverallTest(NamedTuple):
    name: str = ""  # such as "LR chi2(3)"
    statistic: float = math.nan
    fvalue: float = math.nan  # the same, divided by its degrees of freedom if it is a chi-squared
    f_pvalue: float = math.nan
    undefined: str = ""  # a clause that says why they are NaN


@remembered
def overall_test(fit: Regression) -> OverallTest:
    """That the model is no better than a constant."""
    try:
        outcome, is_f, by_likelihood = _against_a_constant(fit)
    except (Untestable, ConvergenceError) as cause:
        sentence = str(cause)
        return OverallTest(undefined=sentence[0].lower() + sentence[1:].removesuffix("."))
    fvalue, df = outcome.statistic / (1 if is_f else outcome.df), outcome.denominator_df
    if df < math.inf:
        return OverallTest(f"F({outcome.df}, {shown_df(df)})", fvalue, fvalue, outcome.p_value)
    name = f"{'LR' if by_likelihood else 'Wald'} chi2({outcome.df})"
    return OverallTest(name, outcome.statistic, fvalue, outcome.p_value)


def term_tests(fit: Regression, kind: int | str) -> pd.DataFrame:
    """Type 1 adjusts each term for those before it, type 2 for those that do not contain it, and type 3 for all."""
    require_unpenalised(fit, "An analysis of variance")
    if isinstance(kind, bool) or kind not in (1, 2, 3):
        raise StatregError(f'type= must be 1, 2 or 3, or for an ordinal fit "parallel", not {kind!r}.')
    layout, tester = fit.layout, Tester(fit)
    variables = {term: set(layout.plan.terms[term]) for term in layout.terms}
    products = [term for term in variables if len(variables[term]) > 1]
    known: dict[frozenset[int], tuple[float, Array]] = {frozenset(): (0.0, np.zeros((0, 0)))}

    def without(terms: frozenset[int]) -> tuple[float, Array]:
        if terms not in known:
            rows = _estimable(fit, np.concatenate([layout.terms[term] for term in terms]))
            contrasts, values = tester.working(rows, np.zeros(len(rows)))
            known[terms] = tester.chi_squared(contrasts, values), contrasts
        return known[terms]

    outcomes = []
    untested: dict[str, list[str]] = {}
    for term, columns in layout.terms.items():
        others = []  # the terms that it is not adjusted for
        if kind == 1:
            others = [other for other in variables if other > term]
        elif kind == 2:
            others = [other for other in products if variables[other] > variables[term]]
        try:
            (base, before), (both, after) = without(frozenset(others)), without(frozenset([term, *others]))
            outcomes.append(tester.outcome(max(both - base, 0.0), tester.added(before, after)))
        except (Untestable, ConvergenceError) as cause:
            untested.setdefault(str(cause), []).append(layout.label(term))
            outcomes.append(Outcome(len(columns), math.nan, math.nan))
    frame = tester.frame(outcomes, [layout.label(term) for term in layout.terms], "term")
    add_sums_of_squares(frame, [fit] * len(frame))
    say_untested(frame, untested)
    if (spanned := frame.index[frame["df"] == 0]).size:
        frame.attrs["note"] += f" The other terms leave nothing of {listing(spanned)} to test."
    if kind == 3 and products and layout.references:
        frame.attrs["note"] += " Main effects are tested at the reference levels; C(g, Sum) averages over the levels."
    return frame


def _estimable(fit: Regression, columns: Array) -> Array:
    """The constraints that dropping these columns makes, given that aliased ones may take their place."""
    check_memory(4 * len(columns), fit.data.design.width, "The test's contrasts", ABSORB_INSTEAD)
    rows, aliasing = (
        1.0 * (columns[:, None] == np.arange(fit.data.design.width)),
        fit.predictor.aliased_directions[columns],
    )
    if not aliasing.any():
        return rows
    tied = np.flatnonzero(aliasing.any(axis=1))[::-1]  # aliased columns come last, and make the simplest pivots
    scaled = aliasing[tied] / np.maximum(np.abs(aliasing).max(axis=0), TINY)
    pivots = tied[independent_columns(scaled.T, np.linalg.norm(scaled, axis=1), ROUNDING)]
    others = np.delete(np.arange(len(columns)), pivots)
    return rows[others] - aliasing[others] @ np.linalg.pinv(aliasing[pivots], rcond=ROUNDING**2) @ rows[pivots]
