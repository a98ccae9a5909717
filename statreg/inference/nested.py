"""Comparing fits: whether they describe the same observations, and tests of nested ones."""

import itertools
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from statreg.covariance import Untestable
from statreg.design import Block
from statreg.design.block import times
from statreg.design.matrix import as_dense, without_effects
from statreg.errors import StatregError
from statreg.inference.likelihood import is_corrected
from statreg.inference.regression import Regression, require_unpenalised
from statreg.inference.tester import SEPARATED, Outcome, Tester, add_sums_of_squares
from statreg.linalg import Array
from statreg.losses import Support
from statreg.solvers.generalised import condition_for

SPANNED = 1e-8  # the share of a column's sum of squares that a model which holds it may leave
SAME_VALUES = 1e-10
Constraints = tuple[Array, Array]


def nested_tests(fits: list[Regression]) -> pd.DataFrame:
    """Each fit against the next smaller one."""
    fits, outcomes = sorted(fits, key=lambda fit: fit.estimate.edf), []
    for small, large in itertools.pairwise(fits):
        _check_comparable(small, large)
        tester = Tester(large)
        outcomes.append(_nested_test(small, large, tester))
    frame = tester.frame(outcomes, [fit.data.formula for fit in fits[1:]], "model")
    add_sums_of_squares(frame, fits[1:])
    return frame


def _check_comparable(small: Regression, large: Regression) -> None:
    def settings(fit: Regression) -> tuple[object, ...]:
        return fit.method.loss, fit.method.likelihood_test, fit.spec.covariance.name, fit.covariance.clusters

    for fit in (small, large):
        require_unpenalised(fit, "A test")
    cause = _difference(small, large)
    if cause == "rows":
        raise StatregError(
            f"The fits have different rows ({small.data.design.totals.rows:,} and {large.data.design.totals.rows:,} "
            "used). Drop the rows with missing values first, and fit both to the same frame."
        )
    if cause:
        raise StatregError(f"The fits have different {cause}.")
    if any(map(is_corrected, (small, large))) and _absorbed(small) != _absorbed(large):
        raise StatregError(
            "A conditional likelihood, or a fit that is corrected for few rows to each effect, cannot test the effects."
        )
    if settings(small) != settings(large):
        raise StatregError(
            "The fits differ in method, its options or the covariance, so neither is nested in the other."
        )


def _nested_test(small: Regression, large: Regression, tester: Tester) -> Outcome:
    """That the larger fit's coefficients lie where the smaller model confines them."""
    sets_more_aside = large.solution.design.totals.rows < small.solution.design.totals.rows
    if not tester.likelihood and large.coefficients.separation and sets_more_aside:
        raise Untestable(SEPARATED)
    if _absorbed(small) != _absorbed(large):
        return _of_effects(small, large, tester)
    constraints = (_by_span if _in_memory(small, large) else _by_name)(small, large, tester)
    if constraints is None or not len(constraints[0]):
        raise _not_nested(small, large)
    if tester.likelihood and not tester.pooled and large.solution.loss.extra_parameters:  # each model has its own theta
        return tester.outcome(max(2 * (large.estimate.llf - small.estimate.llf), 0.0), constraints[0])
    return tester.test(*constraints)


def _not_nested(small: Regression, large: Regression) -> StatregError:
    return StatregError(
        f"{small.data.formula!r} is not nested in, and smaller than, {large.data.formula!r}. Compare them by AIC."
    )


def _absorbed(fit: Regression) -> set[frozenset[str]]:
    return {frozenset(label.split(":")) for label in fit.layout.plan.absorbed_labels}


def _in_memory(*fits: Regression) -> bool:
    return all(fit.data.design.in_memory for fit in fits)


def _of_effects(small: Regression, large: Regression, tester: Tester) -> Outcome:
    """For fits that absorb different factors, by their deviances."""
    count = round(large.estimate.edf - small.estimate.edf)
    if _in_memory(small, large):  # what spans a random combination of columns spans them all
        problem = condition_for(small.data.design, small.solution.loss)
        mixed = problem.design.block.X @ np.random.default_rng(0).normal(size=problem.design.coefficient_count)
        is_nested = tester.coordinates_of(lambda _: _with_offsets(mixed, small, large))[1].max() < SPANNED
    else:
        is_nested = _absorbed(small) < _absorbed(large) and _has_columns_of(large, small, but_for={"Intercept"})
    if not is_nested or not count:
        raise _not_nested(small, large)
    if not (tester.likelihood or (large.method.has_normal_errors and not large.estimator.is_robust)):
        raise StatregError(
            "Absorbed effects are tested by least squares or a likelihood, with the model's own standard errors."
        )
    statistic = (small.estimate.deviance - large.estimate.deviance) / large.estimate.dispersion
    if large.solution.loss.extra_parameters:
        statistic = 2 * (large.estimate.llf - small.estimate.llf)
    return tester.outcome(max(statistic, 0.0), np.zeros((count, 0)))


def _has_columns_of(large: Regression, small: Regression, but_for: Collection[str] = ()) -> bool:
    offsets = [[offset.label for offset in fit.layout.plan.offsets] for fit in (small, large)]
    return set(small.layout.names) <= {*large.layout.names, *but_for} and offsets[0] == offsets[1]


def _by_span(small: Regression, large: Regression, tester: Tester) -> Constraints | None:
    """None unless the larger model's columns span the smaller one's, and the difference of their offsets."""
    X = as_dense(without_effects(condition_for(small.data.design, small.solution.loss).design.block.X))
    coordinates, left = tester.coordinates_of(lambda _: _with_offsets(X, small, large))
    if not left.max() < SPANNED:
        return None
    contrasts = np.linalg.qr(coordinates[:, :-1], mode="complete")[0][:, X.shape[1] :].T
    constraints = tester.in_each_equation(contrasts)
    return constraints, np.resize(contrasts @ coordinates[:, -1], len(constraints))


def _with_offsets(columns: Array, small: Regression, large: Regression) -> Array:
    """With the difference of the two fits' offsets as one more column."""
    blocks = (fit.data.design.block for fit in (small, large))
    first, second = (np.zeros(len(block)) if block.offset is None else block.offset for block in blocks)
    return np.column_stack([columns, first - second])


def _by_name(small: Regression, large: Regression, tester: Tester) -> Constraints | None:
    """For partitions, whose rows cannot be set side by side."""
    if not _has_columns_of(large, small):
        return None
    names = large.layout.names
    extra = np.eye(len(names))[~np.isin(names, small.layout.names)]
    return tester.working(extra, np.zeros(len(extra)))


def incomparable(fits: list[Regression]) -> str | None:
    """Why the fits' likelihoods cannot be set against one another, if they cannot."""
    fits = [fit for fit in fits if fit.solution.loss.likelihood and not fit.data.is_sampled]
    supports = [fit.solution.loss.support for fit in fits]
    for fit, support in zip(fits[1:], supports[1:]):
        # A density allows for its weights. Those of counts multiply the log-likelihood.
        if cause := _difference(fits[0], fit, weights=not support.is_continuous):
            return f"the fits have different {cause}"
    if len({fit.estimate.conditional_null is None for fit in fits}) > 1:
        return "a conditional likelihood does not compare with a full one"
    kinds = {None if one.is_continuous else Support.BINARY if one.is_categorical else one for one in supports}
    if len(kinds) > 1:
        return "the fits have different kinds of likelihood (densities, counts or binary outcomes)"
    return None


def _difference(first: Regression, second: Regression, weights: bool = True) -> str | None:
    """What keeps two fits from describing the same observations, if anything. Partitions are compared by sums."""
    a, b = first.data, second.data
    in_memory = a.design.in_memory and b.design.in_memory

    def differ(per_row: Callable[[Block], Array]) -> bool:
        def summarise(block: Block) -> Array:
            values = per_row(block)
            if in_memory:
                return values
            # Three sums, one about an arbitrary point, are unlikely all to agree by chance.
            return np.array([np.abs(values), np.abs(values - 0.3), values * values]).sum(axis=1)

        return not np.allclose(a.design.parts.reduce(summarise), b.design.parts.reduce(summarise), SAME_VALUES, 0)

    if a.design.totals.rows != b.design.totals.rows or (in_memory and not a.index.equals(b.index)):
        return "rows"
    if differ(lambda block: block.counts):
        return "weights"
    if differ(lambda block: block.y):
        return "responses"
    if weights and differ(lambda block: times(np.ones(len(block)), block.weights)):
        return "weights"
    return None
