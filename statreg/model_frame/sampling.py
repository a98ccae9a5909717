"""The primary units that a survey drew from each stratum."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statreg.data.values import as_number, missing_rows
from statreg.linalg import Array
from statreg.model_frame.rows import CLUSTERS, STRATA, Rows, group_codes


@dataclass(frozen=True, eq=False)
class Sample:
    strata: Array  # their codes, in order
    sizes: Array  # the primary units in each

    @staticmethod
    def of(units: pd.Series, clustered: bool) -> "Sample":
        by_stratum = units.groupby(level="stratum")
        sizes = by_stratum.size() if clustered else by_stratum.sum()
        return Sample(sizes.index.to_numpy(), sizes.to_numpy(float))


def count_units(rows: Rows, names: dict[str, str]) -> pd.Series:
    """The observations, by stratum and cluster.

    Rows that the model drops count too. They were drawn like the others, so the number of those used is random.
    """
    length = rows.frame.length
    counts = as_number(rows.options["freq"]) if "freq" in rows.options else np.ones(length)
    drawn = counts > 0
    for option, value in rows.options.items():
        if option.partition(":")[0] in (STRATA, CLUSTERS[0]):
            drawn &= ~missing_rows(value)
    codes = (group_codes(rows, names, option, drawn) for option in (STRATA, CLUSTERS[0]))
    stratum, cluster = (np.zeros(drawn.sum(), np.uint64) if found is None else found for found in codes)
    return merge_units(
        [pd.Series(counts[drawn], pd.MultiIndex.from_arrays([stratum, cluster], names=["stratum", "unit"]))]
    )


def merge_units(pieces: list[pd.Series]) -> pd.Series:
    return pd.concat(pieces).groupby(level=["stratum", "unit"]).sum()
