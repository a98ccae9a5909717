"""Tests of several coefficients at once: linear hypotheses, terms and the whole model."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from statreg.design import Block
from statreg.design.block import times
from statreg.errors import ConvergenceError, StatregError, check_choice, listing, warn
from statreg.formula.layout import Layout
from statreg.inference.analysis import Analysis
from statreg.inference.hypothesis import parse_hypothesis
from statreg.inference.likelihood import Likelihood
from statreg.linalg import Array, independent_columns, invert_positive


class Untestable(StatregError):
    """The data cannot speak to this hypothesis."""


class Outcome(NamedTuple):
    df: int
    statistic: float
    p_value: float


class Tester:
    """Chi-squared statistics for constraints on the coefficients, by likelihood ratio or by Wald's method."""

    def __init__(self, fit: Analysis, wald: bool = False) -> None:
        self.fit = fit
        self.likelihood = Likelihood(fit) if fit.has_likelihood_tests and not wald else None
        self.basis = self.likelihood.basis if self.likelihood else fit.solution.basis
        self.as_f = self.likelihood is None and fit.covariance.df < math.inf

    @property
    def name(self) -> str:
        if self.likelihood:
            return "penalised likelihood ratio" if self.fit.options.firth else "likelihood ratio"
        return ("F" if self.fit.options.method == "ols" else "Wald F") if self.as_f else "Wald chi-squared"

    def working(self, contrasts: Array, values: Array) -> tuple[Array, Array]:
        """The constraints in working coordinates, orthonormal and without repeats."""
        if not self.likelihood and self.fit.unseen(contrasts, aliased=False).any():
            raise Untestable("A coefficient in it is infinite, through separation, so there is no Wald test.")
        units = np.sqrt(np.diag(self.likelihood.metric if self.likelihood else self.fit.gram_inverse))
        rows = self.basis.apply(contrasts) * units
        kept = (
            independent_columns(rows.T, np.linalg.norm(rows, axis=1), 1e-13)
            if len(rows) > 1
            else np.flatnonzero(rows.any(axis=1))
        )
        q, r = np.linalg.qr(rows[kept].T)
        targets = np.linalg.solve(r.T, values[kept])
        if len(kept) < len(rows) and not np.allclose(rows @ q @ targets, values, atol=1e-9 * np.abs(values).max()):
            raise StatregError("The hypothesis contradicts itself.")
        return q.T / units, targets

    def chi_squared(self, contrasts: Array, values: Array) -> float:
        if not len(contrasts):
            return 0.0
        if self.likelihood:
            return self.likelihood.ratio(contrasts, values)
        covariance = self.fit.covariance
        if covariance.undefined:
            raise Untestable(f"There are no standard errors, as {covariance.undefined}.")
        if covariance.clusters and len(contrasts) >= min(covariance.clusters):
            raise Untestable(
                f"Testing {len(contrasts)} restrictions needs more than {min(covariance.clusters)} clusters."
            )
        inverse = invert_positive(contrasts @ covariance.matrix @ contrasts.T, 1e11)
        if inverse is None or np.isnan(covariance.variances(contrasts)).any():
            raise Untestable("Its variance cannot be estimated: an exact fit, a leverage of one, or too few clusters.")
        distance = contrasts @ self.fit.solution.working - values
        return float(distance @ inverse @ distance)

    def outcome(self, chi_squared: float, count: int) -> Outcome:
        df = self.fit.covariance.df
        if not count:
            return Outcome(0, math.nan, math.nan)
        p_value = chdtrc(count, chi_squared) if df == math.inf else fdtrc(count, df, chi_squared / count)
        return Outcome(count, chi_squared / (count if self.as_f else 1), float(p_value))

    def test(self, contrasts: Array, values: Array) -> Outcome:
        """Of constraints that are already in working coordinates."""
        return self.outcome(self.chi_squared(contrasts, values), len(contrasts))

    def frame(self, outcomes: list[Outcome], index: list[str], name: str) -> pd.DataFrame:
        frame = pd.DataFrame(outcomes, pd.Index(index, name=name), Outcome._fields)
        frame.attrs["note"] = f"Test: {self.name}."
        return frame


def linear_test(fit: Analysis, hypothesis: str | Iterable[str], method: str | None) -> pd.DataFrame:
    fit.require_unpenalised("A test")
    if method is not None:
        check_choice("method", method, ["wald"])
    contrasts, values = parse_hypothesis(hypothesis, fit.model.layout)
    touched = contrasts[:, fit.solution.aliased].any(axis=1)
    if (contrasts[touched] @ fit.aliased_directions).round(9).any():
        raise StatregError("The hypothesis names an aliased coefficient, which the data does not determine.")
    tester = Tester(fit, wald=method == "wald")
    constraints = tester.working(contrasts, values)
    if not len(constraints[0]):
        raise StatregError("The hypothesis restricts no coefficient.")
    label = hypothesis if isinstance(hypothesis, str) else ", ".join(hypothesis)
    frame = tester.frame([tester.test(*constraints)], [label], "hypothesis")
    if remark := _conditional_remark(fit.model.layout, contrasts):
        frame.attrs["note"] += f" {remark}"
        if "=" not in label:  # a bare name reads as a test of the whole variable
            warn(remark)
    return frame


def _conditional_remark(layout: Layout, contrasts: Array) -> str:
    """A term that is also part of an interaction is tested at one place only, unless that is in the hypothesis too."""
    variables = {term: set(layout.plan.terms[term]) for term in layout.terms}
    named = [term for term in np.unique(layout.term_of[contrasts.any(axis=0)]).tolist() if term >= 0]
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
    factors = {coding.variable for piece in layout.pieces for coding in piece.codings if coding.is_factor}
    for variable in partners:
        label = layout.plan.variables[variable].label
        if label in references:
            positions.append(f"at the reference level {label} = {references[label]}")
        else:
            positions.append(f"where the contrasts of {label} are zero" if variable in factors else f"at {label} = 0")
    tested, higher = (listing(dict.fromkeys(map(layout.label, terms))) for terms in zip(*pairs))
    return (
        f"Because of {higher}, this tests {tested} only {' and '.join(positions)}. To test for any effect at all, name "
        f"{higher} too; anova() tests main effects."
    )


def overall_test(fit: Analysis, wald: bool) -> tuple[Outcome, Tester]:
    """That the model is no better than a constant."""
    if not round(fit.df_model):
        raise Untestable("The model has no terms to test.")
    tester = Tester(fit, wald)
    if fit.model.design.intercept or not fit.has_constant:
        if fit.solution.separation and not tester.likelihood:
            raise Untestable("A coefficient is infinite, through separation, so there is no Wald test.")
        contrasts = np.eye(len(tester.basis.kept))[int(fit.has_constant) :]
    else:
        constant = coordinates_of(fit, tester, lambda block: np.ones((len(block), 1)))[0]
        contrasts = np.linalg.qr(constant, mode="complete")[0][:, 1:].T
    return tester.test(contrasts, np.zeros(len(contrasts))), tester


def term_tests(fit: Analysis, kind: int) -> pd.DataFrame:
    """Type 1 adjusts each term for those before it, type 2 for those that do not contain it, and type 3 for all."""
    fit.require_unpenalised("An analysis of variance")
    if isinstance(kind, bool) or kind not in (1, 2, 3):
        raise StatregError(f"type= must be 1, 2 or 3, not {kind!r}.")
    layout, tester = fit.model.layout, Tester(fit)
    variables = {term: set(layout.plan.terms[term]) for term in layout.terms}
    products = [term for term in variables if len(variables[term]) > 1]
    known: dict[frozenset[int], tuple[float, int]] = {frozenset(): (0.0, 0)}

    def without(terms: frozenset[int]) -> tuple[float, int]:
        if terms not in known:
            rows = _estimable(fit, np.concatenate([layout.terms[term] for term in terms]))
            contrasts, values = tester.working(rows, np.zeros(len(rows)))
            known[terms] = tester.chi_squared(contrasts, values), len(contrasts)
        return known[terms]

    outcomes = []
    untested: dict[str, list[str]] = {}
    for term, columns in layout.terms.items():
        others = [other for other in variables if other > term] if kind == 1 else []
        others = [other for other in products if variables[other] > variables[term]] if kind == 2 else others
        try:
            (base, before), (both, after) = without(frozenset(others)), without(frozenset([term, *others]))
            outcomes.append(tester.outcome(max(both - base, 0.0), after - before))
        except (Untestable, ConvergenceError) as cause:
            untested.setdefault(str(cause), []).append(layout.label(term))
            outcomes.append(Outcome(len(columns), math.nan, math.nan))
    frame = tester.frame(outcomes, [layout.label(term) for term in layout.terms], "term")
    for reason, labels in untested.items():
        remark = f"{listing(labels)} cannot be tested. {reason}"
        warn(remark)
        frame.attrs["note"] += f" {remark}"
    if (spanned := frame.index[frame["df"] == 0]).size:
        frame.attrs["note"] += f" The other terms leave nothing of {listing(spanned)} to test."
    if kind == 3 and products and layout.references:
        frame.attrs["note"] += " Main effects are tested at the reference levels; C(g, Sum) averages over the levels."
    return frame


def _estimable(fit: Analysis, columns: Array) -> Array:
    """The constraints that dropping these columns makes, given that aliased ones may take their place."""
    rows, unseen = 1.0 * (columns[:, None] == np.arange(fit.model.design.width)), fit.aliased_directions[columns]
    if not unseen.any():
        return rows
    tied = np.flatnonzero(unseen.any(axis=1))[::-1]  # aliased columns come last, and make the simplest pivots
    scaled = unseen[tied] / np.maximum(np.abs(unseen).max(axis=0), 1e-300)
    pivots = tied[independent_columns(scaled.T, np.linalg.norm(scaled, axis=1), 1e-9)]
    others = np.delete(np.arange(len(columns)), pivots)
    return rows[others] - unseen[others] @ np.linalg.pinv(unseen[pivots], 1e-18) @ rows[pivots]


def coordinates_of(fit: Analysis, tester: Tester, columns: Callable[[Block], Array]) -> tuple[Array, Array]:
    """Other columns, regressed on the fit's working ones: the coefficients, and the share that is left over."""
    design = fit.model.design.in_basis(tester.basis)
    products = design.gram()

    def sums(block: Block) -> tuple[Array, Array]:
        other = columns(block)
        weighted = times(other.T, block.mass)
        return (weighted @ block.X).T, np.einsum("ji,ij->j", weighted, other)

    cross, squares = design.reduce(sums, rows=2**62)
    coordinates = np.linalg.solve(products, cross)
    return coordinates, 1 - np.einsum("jk,jk->k", coordinates, cross) / np.maximum(squares, 1e-300) - (squares == 0)
