"""Sandwiches for rows that depend on one another within clusters.

Two ways of clustering add, less their intersection (Cameron, Gelbach and Miller 2011).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from statreg.covariance.base import Dependence, EstimatingEquations, WorkingModel
from statreg.covariance.decomposition import decompose
from statreg.covariance.leverage import position_among
from statreg.covariance.meat import cluster_sums
from statreg.covariance.nesting import OfSlopes, beside_effects, effects_across_clusters
from statreg.covariance.sandwich import Meat, Sandwich, SmallSampleSandwich
from statreg.covariance.spectra import CHUNK_ROWS, Spectra
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import group_sums, row_products
from statreg.linalg import Array
from statreg.solvers.hat_blocks import residual_growth
from statreg.tolerances import TINY

SIGNS = (1, 1, -1)  # of the two ways and their intersection
FEW_CLUSTERS = 10
SERIES_TOLERANCE, MOST_TERMS = 1e-7, 5  # relative to a cluster's score


@dataclass(frozen=True)
class Clustered(Sandwich):
    """CR1: with the small-sample factor G / (G - 1) * (n - 1) / (n - p), and t on G - 1 degrees of freedom."""

    ways: tuple[str, ...]  # what to call each way of clustering

    @property
    def name(self) -> str:
        return "CR1"

    @property
    def dependence(self) -> Dependence:
        return Dependence(cluster_ways=len(self.ways))

    def residual_df(self, equations: EstimatingEquations) -> float:
        """Absorbed effects that are nested in the clusters do not count, as in fixest."""
        solution, df = equations.solution, super().residual_df(equations)
        if solution.absorption is None or solution.absorption.are_reported:
            return df
        return df + solution.rank - solution.design.width - effects_across_clusters(solution, len(self.ways))

    def meat(self, scores: Design, df_resid: float) -> Meat:
        sums = [totals for _, totals in self._sums(scores)]
        parts = [sign * len(totals) / (len(totals) - 1) * (totals.T @ totals) for sign, totals in zip(SIGNS, sums)]
        meat = self._described(np.sum(parts, axis=0) * (scores.totals.nobs - 1) / df_resid, sums)
        if (fewest := min(meat.clusters)) >= FEW_CLUSTERS:
            return meat
        warning = f"There are only {fewest} clusters, so CR1 standard errors may be far too small. CR2 allows for that."
        return meat._replace(warnings=(warning,))

    def _sums(self, scores: Design) -> list[tuple[Array, Array]]:
        return cluster_sums(scores, range(2 * len(self.ways) - 1))

    def _described(self, matrix: Array, sums: list[Array]) -> Meat:
        counts = tuple(map(len, sums[: len(self.ways)]))
        ways = " and ".join(f"{way} ({count:,})" for way, count in zip(self.ways, counts))
        return Meat(matrix, f"{self.name}, clustered by {ways}", counts, min(counts) - 1)


@dataclass(frozen=True)
class BiasReduced(Clustered, SmallSampleSandwich):
    """Each cluster's residuals are multiplied by a negative power of I - H, where H is its block of the hat matrix.

    The power 1/2 is CR2, which is unbiased under the working model (Bell and McCaffrey 2002), with a pseudo-inverse for
    dummies nested in the clusters (Pustejovsky and Tipton 2018). The power 1 is CR3, the jackknife.
    """

    power: float = 0.5

    why = "which allows for few or uneven clusters"

    @property
    def name(self) -> str:
        return "CR2" if self.power == 0.5 else "CR3"

    def meat(self, scores: Design, df_resid: float) -> Meat:
        """Of scores that are adjusted already."""
        return self._of_sums([totals for _, totals in self._sums(scores)])

    def _of_sums(self, sums: list[Array]) -> Meat:
        return self._described(np.sum([sign * (totals.T @ totals) for sign, totals in zip(SIGNS, sums)], axis=0), sums)

    def variation(self, equations: EstimatingEquations) -> Meat:
        width = equations.solution.design.width
        adjusted, directions, rules = [], [], []
        for grouping, (model, labels, sums) in enumerate(self._by_grouping(equations)):
            chosen, spectra, rule = decompose(model, grouping, labels, sums)
            light = np.delete(np.arange(len(labels)), chosen)
            totals = self._by_series(model, grouping, labels, sums, light) if len(light) else sums.copy()
            totals[chosen] = sums[chosen] + self._exact_change(spectra, sums[chosen] @ model.inverse)
            adjusted.append(totals[:, :width])
            if grouping < len(self.ways):
                directions.append(spectra.leverage_one(model.inverse)[:width])
                rules.append(rule if len(model.inverse) == width else OfSlopes(rule, len(model.inverse)))
        small_sample = tuple(rules) if self.name == "CR2" else ()
        return self._of_sums(adjusted)._replace(leverage_one=np.hstack(directions), small_sample=small_sample)

    def _by_grouping(self, equations: EstimatingEquations) -> Iterator[tuple[WorkingModel, Array, Array]]:
        """The working model, the clusters' labels and their summed scores in that model's columns."""
        model, scores = equations.working_model(), equations.scores(self.correction(equations))
        if equations.solution.absorption is None:
            yield from ((model, *sums) for sums in self._sums(scores))
            return
        for grouping in range(2 * len(self.ways) - 1):
            whole = beside_effects(equations.solution, model._replace(design=scores), grouping, self.power)
            yield whole, *cluster_sums(whole.design, [grouping])[0]

    def adjusted_residuals(self, orthonormal: Array, residuals: Array, clusters: Array) -> Array:
        """For a least-squares fit to `orthonormal` columns, in memory, where the residuals themselves are wanted."""
        adjusted = residuals.copy()
        for rows in np.split(np.argsort(clusters), np.cumsum(np.bincount(clusters))[:-1]):
            vectors, roots, _ = np.linalg.svd(orthonormal[rows], full_matrices=False)
            adjusted[rows] += vectors @ (residual_growth(roots * roots, self.power) * (residuals[rows] @ vectors))
        return adjusted

    def _exact_change(self, spectra: Spectra, moved: Array) -> Array:
        """In the clusters' summed scores, given their products with the model's inverse."""
        owners, rows, values = spectra
        along = row_products(rows, moved, owners)
        return group_sums(rows, owners, len(moved), along * residual_growth(values, self.power) / values)

    def _by_series(self, model: WorkingModel, grouping: int, labels: Array, sums: Array, light: Array) -> Array:
        """The binomial series for the adjusted sums, at one pass over the rows for each term. It holds for `light`."""
        (design, weights, inverse), positions = model, position_among(labels, grouping)

        def times_gram(block: Block, table: Array) -> Array:
            owners = positions(block)
            return group_sums(block.X, owners, len(table), times(row_products(block.X, table, owners), weights(block)))

        totals, moved = sums, sums @ inverse
        sizes = np.einsum("gj,gj->g", sums, moved) + TINY
        for order in range(1, MOST_TERMS + 1):
            term = design.reduce(partial(times_gram, table=moved), rows=max(CHUNK_ROWS, 4 * len(labels)))
            term *= (self.power + order - 1) / order
            totals, moved = totals + term, term @ inverse
            share = np.sqrt(np.abs(np.einsum("gj,gj->g", term, moved) / sizes)[light].max())
            if share ** (1 + 1 / order) < SERIES_TOLERANCE:  # the terms fall geometrically
                break
        return totals


CLUSTERED: dict[str, Callable[[tuple[str, ...]], Clustered]] = {
    "CR1": Clustered,
    "CR2": BiasReduced,
    "CR3": partial(BiasReduced, power=1.0),
    "cluster": Clustered,  # statsmodels' name for CR1
}
