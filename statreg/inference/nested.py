"""Comparing fits: whether they describe the same observations, and tests of nested ones."""

import numpy as np
import pandas as pd

from statreg.design import Block
from statreg.design.block import times
from statreg.design.matrix import as_dense
from statreg.errors import StatregError
from statreg.inference.analysis import Analysis
from statreg.inference.joint import Outcome, Tester, coordinates_of
from statreg.linalg import Array
from statreg.solvers.generalised import condition_for


def nested_test(small: Analysis, large: Analysis, tester: Tester) -> Outcome:
    """That the larger fit's coefficients lie where the smaller model confines them."""
    if small.model.design.in_memory and large.model.design.in_memory:
        own, other = (fit.model.design.block for fit in (small, large))
        X = condition_for(small.model.design, small.loss).design.block.X
        gap = own.eta(np.zeros(own.X.shape[1])) - other.eta(np.zeros(other.X.shape[1]))  # between the offsets
        coordinates, left = coordinates_of(large, tester, lambda _: np.column_stack([as_dense(X), gap]))
        nested = left.max() < 1e-8
        contrasts = np.linalg.qr(coordinates[:, :-1], mode="complete")[0][:, coordinates.shape[1] - 1 :].T
        values = contrasts @ coordinates[:, -1]
    else:
        names, offsets = (
            large.model.layout.names,
            [[o.label for o in f.model.layout.plan.offsets] for f in (small, large)],
        )
        nested = set(small.model.layout.names) <= set(names) and offsets[0] == offsets[1]
        extra = np.eye(len(names))[~np.isin(names, small.model.layout.names)]
        contrasts, values = tester.working(extra, np.zeros(len(extra)))
    if not nested or not len(contrasts):
        formulas = [fit.model.formula for fit in (small, large)]
        raise StatregError(f"{formulas[0]!r} is not nested in, and smaller than, {formulas[1]!r}. Compare them by AIC.")
    if tester.likelihood and large.loss.extra_parameters:  # each model has its own theta
        return tester.outcome(max(2 * (large.llf - small.llf), 0.0), len(contrasts))
    return tester.test(contrasts, values)


def difference(first: Analysis, second: Analysis, weights: bool = True) -> str | None:
    """What keeps two fits from describing the same observations, if anything. Partitions are compared by sums."""
    a, b = first.model, second.model
    in_memory = a.design.in_memory and b.design.in_memory
    if a.design.totals.rows != b.design.totals.rows or (in_memory and not a.index.equals(b.index)):
        return "rows"
    for field in ("freq", "y", *["weights"] * weights):
        own, other = (_column(fit, field, in_memory) for fit in (first, second))
        if not np.allclose(own, other, rtol=1e-10, atol=0):
            return "responses" if field == "y" else "weights"
    return None


def _column(fit: Analysis, field: str, whole: bool) -> Array:
    def summarise(block: Block) -> Array:
        values = times(np.ones(len(block)), getattr(block, field))
        return values if whole else np.array([np.abs(values), np.abs(values - 0.3), values * values]).sum(axis=1)

    return fit.model.design.parts.reduce(summarise)


def nested_tests(fits: list[Analysis]) -> pd.DataFrame:
    """Each fit against the next smaller one."""
    fits = sorted(fits, key=lambda fit: fit.edf)
    outcomes = []
    for small, large in zip(fits, fits[1:]):
        for fit in (small, large):
            fit.require_unpenalised("A test")
        if cause := difference(small, large):
            counts = f" ({small.model.design.totals.rows:,} and {large.model.design.totals.rows:,} used)"
            cure = (
                " Drop the rows with missing values first, and fit both to the same frame." if cause == "rows" else ""
            )
            raise StatregError(f"The fits have different {cause}{counts if cause == 'rows' else ''}.{cure}")
        settings = [
            (fit.options.loss, fit.options.firth, fit.options.cov_type, fit.covariance.clusters)
            for fit in (small, large)
        ]
        if settings[0] != settings[1]:
            raise StatregError(
                "The fits differ in method, its options or the covariance, so neither is nested in the other."
            )
        tester = Tester(large)
        outcomes.append(nested_test(small, large, tester))
    return tester.frame(outcomes, [fit.model.formula for fit in fits[1:]], "model")
