"""The columns that a fit used, out of reach of the caller, who may still write to the arrays behind the table."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from statreg.data.frames import Frame
from statreg.data.values import Factor, Value
from statreg.design.matrix import Matrix, SplitMatrix, without_effects
from statreg.formula.layout import Layout
from statreg.linalg import Array


class Snapshot(Mapping[str, Value]):
    """A float column that the design holds as it is, is read back from there, so a tall fit needs no second copy."""

    def __init__(self, frame: Frame, inputs: Iterable[str], layout: Layout, X: Matrix, kept: Array | None) -> None:
        X = without_effects(X)
        self.dense, self.kept, self.length = X.dense if isinstance(X, SplitMatrix) else X, kept, frame.length
        self.indices: dict[str, int] = {}
        self.copies: dict[str, Value] = {}
        self.rest: dict[str, Array] = {}  # of the columns in `indices`, the rows that were dropped
        dropped, bare = self._dropped(), layout.bare_columns
        for name in inputs:
            value = frame[name]
            if isinstance(value, Factor):
                self.copies[name] = value.with_codes(value.codes.copy())
            elif name in bare and isinstance(value, np.ndarray) and value.dtype.kind == "f":
                self.indices[name] = bare[name]
                if dropped is not None:
                    self.rest[name] = value[dropped]
            else:
                self.copies[name] = np.array(value)

    def _dropped(self) -> Array | None:
        return None if self.kept is None else np.delete(np.arange(self.length), self.kept)

    def __getitem__(self, name: str) -> Value:
        if name not in self.indices:
            return self.copies[name]
        if self.kept is None:
            return self.dense[:, self.indices[name]]
        values = np.empty(self.length)
        values[self.kept], values[self._dropped()] = self.dense[:, self.indices[name]], self.rest[name]
        return values

    def __contains__(self, name: object) -> bool:
        return name in self.indices or name in self.copies

    def __iter__(self) -> Iterator[str]:
        return iter([*self.indices, *self.copies])

    def __len__(self) -> int:
        return len(self.indices) + len(self.copies)
