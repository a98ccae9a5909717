"""Each cluster's share of the fit, and the parts that a single row or cluster determines.

The residuals say nothing of the error of such a part.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from statreg.covariance.base import EstimatingEquations, WorkingModel
from statreg.covariance.meat import cluster_labels, merge_sums, position_of, sum_by_label
from statreg.covariance.nesting import beside_effects
from statreg.covariance.satterthwaite import Satterthwaite
from statreg.covariance.spectra import Owned, Spectra, cluster_rows, spectra_of
from statreg.design import Block
from statreg.design.block import stack_blocks, times
from statreg.design.matrix import as_dense, quadratic_forms, scale_rows, take_rows
from statreg.linalg import Array
from statreg.solvers.solution import Hat, Solution, leverages
from statreg.tolerances import LEVERAGE_ONE

FITTED_EXACTLY = 1e-6  # a residual's share of the largest fitted value
HEAVY, SUSPECT = 0.01, 0.3


def leverage_one_directions(equations: EstimatingEquations, cluster_ways: int) -> Array:
    """A column, of unit length in `hat_inverse`, for each such part."""
    if not cluster_ways and equations.solution.design.equations:  # whose rows are not fitted exactly, even then
        return equations.hat_inverse[:, :0]
    if not cluster_ways:
        return _of_rows(equations.solution, equations.hat)
    model, solution = equations.working_model(), equations.solution
    found = [model.inverse[:, :0]]
    for way in range(cluster_ways):
        # A cluster's block of the hat matrix can have an eigenvalue of one only if its trace reaches one. Absorbed
        # effects may make up part of that.
        traces = cluster_traces(model, way)
        if len(candidates := traces.index[traces > (SUSPECT if solution.absorption else LEVERAGE_ONE)].to_numpy()):
            whole = beside_effects(solution, model, way)
            directions = spectra_of(rows_of(whole, way, candidates), whole.inverse).leverage_one(whole.inverse)
            found.append(directions[: len(model.inverse)])
    return np.hstack(found)


def _of_rows(solution: Solution, hat: Hat) -> Array:
    working, loss, inverse = solution.working, solution.loss, hat.inverse  # so that the rows are not sent with `alone`

    def alone(block: Block) -> Array:
        """Such a row is fitted exactly, which is quicker to see than its leverage."""
        eta = block.eta(working)
        mean = loss.link.inverse(eta)
        exact = np.flatnonzero(np.abs(block.y - mean) <= FITTED_EXACTLY * np.abs(mean).max(initial=0))
        rows = block.take(exact)
        is_alone = leverages(rows, eta[exact], loss, hat) > LEVERAGE_ONE
        if hat.system:  # a level's only row determines nothing but its effect
            is_alone &= leverages(rows, eta[exact], loss, Hat(inverse)) > 1 - LEVERAGE_ONE
        return exact[is_alone]

    rows = as_dense(solution.design.gather(alone).X)
    return inverse @ rows.T / np.sqrt(quadratic_forms(rows, inverse))


def cluster_traces(model: WorkingModel, grouping: int) -> pd.Series:
    """Each cluster's sum of hat values, by its label."""
    design, weights, inverse = model

    def traces(block: Block) -> list[tuple[Array, Array]]:
        leverage = times(quadratic_forms(block.X, inverse), weights(block))
        return [sum_by_label(np.ones((len(block), 1)), cluster_labels(block, grouping), leverage)]

    [(labels, sums)] = design.reduce(traces, merge_sums)
    return pd.Series(sums[:, 0], labels)


def row_satterthwaite(model: WorkingModel, most: float, hat: Hat | None = None) -> Satterthwaite:
    """For independent rows. Those of little leverage are left out, as they could not bring a df below 1 / `HEAVY`."""
    design, weights, inverse = model
    forms = (hat or Hat(inverse)).forms

    def heavy(block: Block) -> Block:
        copies = block.observations
        each = times(np.ones(len(block)), weights(block)) / copies
        leverage = forms(block) * each
        chosen = np.flatnonzero((leverage > HEAVY) & (leverage <= LEVERAGE_ONE))
        rows = scale_rows(take_rows(block.X, chosen), np.sqrt(each[chosen]))
        return Block(rows, leverage[chosen], freq=copies[chosen])

    found = design.reduce(heavy, stack_blocks)
    return Satterthwaite(
        Spectra(np.arange(len(found)), found.X, found.y), inverse, most, design.totals.nobs, found.freq
    )


def position_among(labels: Array, grouping: int) -> Callable[[Block], Array]:
    """Where each row's cluster stands among `labels`, or -1."""
    position = position_of(labels)
    return lambda block: position(cluster_labels(block, grouping))


def rows_of(model: WorkingModel, grouping: int, labels: Array) -> Owned:
    """As `cluster_rows` gives. Their owners are positions among `labels`."""
    return cluster_rows(model, position_among(labels, grouping), len(labels))
