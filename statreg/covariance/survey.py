"""Design-based errors for a stratified, clustered sample, drawn with replacement (Binder 1983)."""

from dataclasses import dataclass, replace

import numpy as np

from statreg.covariance.base import Dependence, EstimatingEquations, NoCovariance, WorkingModel
from statreg.covariance.decomposition import decompose
from statreg.covariance.leverage import row_satterthwaite
from statreg.covariance.meat import cluster_sums, independent_meat
from statreg.covariance.sandwich import Meat, SmallSampleSandwich
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.design.matrix import group_sums
from statreg.errors import counted
from statreg.limits import check_memory
from statreg.linalg import Array, invert_symmetric


@dataclass(frozen=True, eq=False)
class DesignBased(SmallSampleSandwich):
    """The variance of the primary units' scores about their stratum's mean."""

    units: str | None = None  # what to call the primary units, unless they are the rows
    strata: str | None = None
    sizes: Array | None = None  # the units drawn from each stratum, known once the data is read

    name = "survey"
    why = "which allows for how the rows were sampled"

    @property
    def dependence(self) -> Dependence:
        return Dependence(cluster_ways=int(self.units is not None))

    def settled(self, equations: EstimatingEquations) -> "DesignBased":
        return replace(self, sizes=equations.stratum_sizes)

    def meat(self, scores: Design, df_resid: float) -> Meat:
        """A stratum with one unit is centred at zero, the mean of all the scores, which errs on the large side."""
        sizes = np.asarray(self.sizes)
        factors = np.sqrt(sizes / np.maximum(sizes - 1, 1))
        scaled = scores.viewed(lambda block: block.replace(score=block.score * factors[_strata(block)]))
        check_memory(len(sizes), scores.width, "The strata's scores", "Use fewer columns or larger strata.")

        def by_stratum(block: Block) -> tuple[Array, Array]:
            strata, weights = _strata(block), times(np.asarray(block.score), block.freq)
            return group_sums(block.X, strata, len(sizes), weights), np.bincount(strata, minlength=len(sizes))

        sums, rows = scaled.reduce(by_stratum)
        label, units = "survey design", scores.totals.nobs
        if self.strata is not None:
            label += f", stratified by {self.strata} ({np.count_nonzero(rows):,})"
        if self.units is None:
            matrix = independent_meat(scaled)
        else:
            [(_, totals)] = cluster_sums(scaled, [0])
            matrix, units = totals.T @ totals, len(totals)
            label += f", clustered by {self.units} ({units:,})"
        if (df := units - np.count_nonzero(rows)) < 1:
            raise NoCovariance("no stratum has more than one primary unit")
        warnings: tuple[str, ...] = ()
        if lonely := int(np.count_nonzero((sizes == 1) & (rows > 0))):
            warnings = (
                f"strata= has {counted(lonely, 'level')} with a single primary unit, which is compared with the whole "
                "sample's mean instead. That errs on the large side; merge such strata with their neighbours.",
            )
        matrix = matrix - (sums.T * (sizes > 1) / sizes) @ sums
        return Meat(matrix, label, () if self.units is None else (int(units),), min(df, df_resid), warnings=warnings)

    def variation(self, equations: EstimatingEquations) -> Meat:
        """The df are at most the design's, and fewer for a coefficient that rests on a few heavily weighted units."""
        meat, model = super().variation(equations), _variance_model(equations.working_model())
        assert meat.df is not None
        if self.units is None:
            rule, units = row_satterthwaite(model, meat.df), equations.nobs
        else:
            [(labels, sums)] = cluster_sums(equations.scores(self.correction(equations)), [0])
            rule, units = decompose(model, 0, labels, sums).satterthwaite, len(labels)
        # The units of a small stratum are drawn towards its mean, which the regression's leverages do not show.
        counts = times(np.full(len(rule.spectra.values), units / meat.df), rule.stands_for)
        centred = replace(rule, spectra=rule.spectra._replace(values=0 * counts), stands_for=counts, most=meat.df)
        return meat._replace(small_sample=(rule, centred))


def _variance_model(model: WorkingModel) -> WorkingModel:
    """A row's share of the variance goes by the square of its sampling weight."""
    design, weights, _ = model

    def squared(block: Block) -> Array | None:
        return weights(block) if block.sampling is None else block.sampling * weights(block)

    return WorkingModel(design, squared, invert_symmetric(design.gram(squared)))


def _strata(block: Block) -> Array:
    return np.zeros(len(block), int) if block.strata is None else block.strata
