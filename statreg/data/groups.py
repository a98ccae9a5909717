"""The groups of a pandas groupby, as tables that share the work of reading their columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from statreg.data.frames import Frame, Source
from statreg.errors import StatregError
from statreg.lazy import lazy
from statreg.linalg import Array


class Group(Source):
    """Some rows of a table. They are copied out of it only if they are wanted as a table themselves."""

    def __init__(self, whole: Source, columns: Frame, rows: Array) -> None:
        self.whole, self.columns, self.rows = whole, columns, rows
        self.is_pandas, self.partitioned, self.names, self.length = True, False, whole.names, len(rows)
        self.counter, self.snapshot, self.left_behind = whole.counter, {}, whole.left_behind

    @lazy
    def data(self) -> pd.DataFrame:
        return self.whole.data.take(self.rows)

    @property
    def index_names(self) -> list[str]:
        return self.whole.index_names

    def check_alignment(self) -> None:
        """That is for the whole table."""

    def _live_frame(self, part: int = 0) -> Frame:
        return self.columns.take(self.rows)


class Grouped:
    def __init__(self, grouped: DataFrameGroupBy) -> None:
        self.whole = Source(grouped.obj)
        self.whole.check_alignment()
        if not self.whole.length:
            raise StatregError("The data has no rows.")
        self.numbers = grouped.ngroup().to_numpy(float, na_value=np.nan)
        sizes = grouped.size()
        if isinstance(sizes, pd.DataFrame):  # as with as_index=False
            sizes = sizes.set_index(list(sizes.columns[:-1]))[sizes.columns[-1]]
        self.keys = sizes.index[sizes.to_numpy() > 0]
        self.names = [f"group_{place}" if name is None else str(name) for place, name in enumerate(self.keys.names, 1)]

    def __iter__(self) -> Iterator[tuple[tuple[Any, ...], Group]]:
        """Each group that has rows, with a value for each of `names`."""
        known = np.flatnonzero(~np.isnan(self.numbers))
        order = known[np.argsort(self.numbers[known], kind="stable")]
        columns, is_tuple = self.whole.frame(), isinstance(self.keys, pd.MultiIndex)
        for key, rows in zip(self.keys.tolist(), np.split(order, np.flatnonzero(np.diff(self.numbers[order])) + 1)):
            yield key if is_tuple else (key,), Group(self.whole, columns, rows)
