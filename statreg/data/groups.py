"""The groups of a pandas groupby, as tables that share the work of reading their columns."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from statreg.data.frames import Frame, Source
from statreg.data.values import Value
from statreg.errors import StatregError
from statreg.lazy import lazy
from statreg.linalg import Array


class Group(Source):
    """Some rows of a table. They are copied out of it only if they are wanted as a table themselves."""

    def __init__(self, whole: Source, columns: Frame, rows: Array, added: tuple[str, ...] = ()) -> None:
        """`columns` reads those of `whole`, and any that are `added`."""
        self.whole, self.columns, self.rows = whole, columns, rows
        self.is_pandas, self.partitioned = whole.is_pandas, False
        self.names, self.length = whole.names + added, len(rows)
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
        indexed = copy.copy(grouped)
        indexed.as_index = True  # or size() would give the keys as columns, and fail where their names clash
        sizes = indexed.size()
        self.keys = sizes.index[sizes.to_numpy() > 0]
        given = [f"group_{place}" if name is None else str(name) for place, name in enumerate(self.keys.names, 1)]
        self.names = [name if given.count(name) == 1 else f"{name}_{place}" for place, name in enumerate(given, 1)]
        # A dot stands neither for these nor for the columns that a selection, as in grouped[["y", "x"]], leaves out.
        self.reserved = frozenset(given).union(set(self.whole.names).difference(map(str, grouped.head(0).columns)))
        ways = grouped.keys if isinstance(grouped.keys, list) else [grouped.keys]
        self.may_be_sorted = any(isinstance(way, pd.Grouper) for way in ways)

    def read_option(self, option: str, values: Any) -> Value:
        if self.may_be_sorted and not isinstance(values, pd.Series):
            raise StatregError(f"A pd.Grouper may sort the rows, so give {option}= as a column's name or a Series.")
        return self.whole.read_option(option, values)

    def __iter__(self) -> Iterator[tuple[tuple[Any, ...], Group]]:
        """Each group that has rows, with a value for each of `names`."""
        known = np.flatnonzero(~np.isnan(self.numbers))
        order = known[np.argsort(self.numbers[known], kind="stable")]
        columns, is_tuple = self.whole.frame(), isinstance(self.keys, pd.MultiIndex)
        for key, rows in zip(self.keys.tolist(), np.split(order, np.flatnonzero(np.diff(self.numbers[order])) + 1)):
            yield one_nan(key if is_tuple else (key,)), Group(self.whole, columns, rows)


def one_nan(key: tuple[Any, ...]) -> tuple[Any, ...]:
    """NaN is not equal to itself, so a key is found only if it holds the very same object."""
    return tuple(np.nan if isinstance(part, float) and np.isnan(part) else part for part in key)
