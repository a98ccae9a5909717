"""Which clusters' blocks of the hat matrix are worth decomposing, and the degrees of freedom that they give."""

from typing import NamedTuple

import numpy as np

from statreg.covariance.base import WorkingModel
from statreg.covariance.leverage import cluster_traces, rows_of
from statreg.covariance.satterthwaite import Satterthwaite
from statreg.covariance.spectra import Spectra, spectra_of
from statreg.design.matrix import stack_rows
from statreg.linalg import Array
from statreg.tolerances import LEVERAGE_ONE

ALL_CLUSTERS, ALL_CELLS = 2000, 2**18  # up to this many clusters, or entries in their Gram matrices, each is decomposed
LIGHT = 0.02  # of more, one whose hat values add up to less than this is not


class Decomposed(NamedTuple):
    chosen: Array  # positions among the clusters
    spectra: Spectra  # of those
    satterthwaite: Satterthwaite


def decompose(model: WorkingModel, grouping: int, labels: Array, sums: Array) -> Decomposed:
    """Every cluster, or of very many just the heavy ones. A sample of the others is enough for the df."""
    inverse, chances, drawn = model.inverse, np.ones(len(labels)), np.zeros(0, int)
    if len(labels) > max(ALL_CLUSTERS, ALL_CELLS / max(model.design.width, 1) ** 2):
        chances = np.minimum(cluster_traces(model, grouping)[labels].to_numpy() / LIGHT, 1)
        drawn = _systematic_sample(chances, np.einsum("gj,gj->g", sums, sums @ inverse))
    chosen = np.flatnonzero(chances == 1)
    gathered = np.append(chosen, drawn)
    owned = rows_of(model, grouping, labels[gathered])
    heavy = owned.owners < len(chosen)
    spectra = spectra_of(owned.take(np.flatnonzero(heavy)) if len(drawn) else owned, inverse)
    known, stands_for = spectra.take(np.flatnonzero(spectra.values <= LEVERAGE_ONE)), None
    if len(chosen) < len(labels):
        # The light clusters' eigenvalues are too small to matter, so they are taken as zero.
        light = owned.take(np.flatnonzero(~heavy))
        owners, rows = np.append(known.owners, light.owners), stack_rows([known.rows, light.rows])
        known = Spectra(owners, rows, np.append(known.values, np.zeros(len(light.owners))))
        stands_for = 1 / chances[gathered][owners]
    return Decomposed(chosen, spectra, Satterthwaite(known, inverse, len(labels), model.design.totals.nobs, stands_for))


def _systematic_sample(chances: Array, keys: Array) -> Array:
    """Of those whose chance is below one. It goes by `keys`, so that neither labels nor the order of rows matter."""
    light = np.flatnonzero(chances < 1)
    light = light[np.argsort(keys[light])]
    return light[np.diff(np.round(np.cumsum(chances[light])), prepend=0) > 0]
