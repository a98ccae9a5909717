"""Rows held in memory."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from statreg.design.levels import Indicators
from statreg.design.matrix import AbsorbedMatrix, Matrix, SplitMatrix, stack_rows, take_rows
from statreg.lazy import lazy
from statreg.linalg import Array

CHUNK_CELLS, CHUNK_FROM_ROWS = 2**19, 3000


def times(values: Array, factors: Array | None) -> Array:
    """The product, where None stands for factors of one."""
    return values if factors is None else values * factors


def cell_codes(first: Array, second: Array) -> Array:
    """A code for each pair of cluster codes."""
    return pd.util.hash_array(first) * np.uint64(3) + pd.util.hash_array(~second)


@dataclass(eq=False)
class Block:
    """Never changed once built. For grouped binary data `y` is a proportion and `weights` includes the `trials`.

    Sampling weights, of mean one, are a factor of `freq`, so that solvers need not know of them.
    """

    X: Matrix
    y: Array
    weights: Array | None = None
    freq: Array | None = None
    offset: Array | None = None
    trials: Array | None = None
    clusters: Array | None = None
    folds: Array | None = None
    part: int = 0
    sampling: Array | None = None
    strata: Array | None = None  # numbered from zero
    scales: Array | None = None  # of the residuals, where they are not the roots of the weights
    sides: Array | None = None  # of the quantile solver's band: -1 below, 0 inside, 1 above
    predictor: Array | None = None  # the linear predictor, in a design made by `Design.at`
    score: Array | None = None  # each row's score as a multiple of its x, for a sandwich covariance
    levels: Indicators | None = None  # of the absorbed factors, once their effects are taken out of X

    def __len__(self) -> int:
        return len(self.y)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def replace(self, **changes: Any) -> "Block":
        values = self.__dict__ | changes
        values.pop("_chunks", None)
        return Block(**values)

    @property
    def mass(self) -> Array | None:
        """Precision weights times frequencies."""
        return self.freq if self.weights is None else times(self.weights, self.freq)

    @property
    def counts(self) -> Array:
        """The frequencies, written out even where all are one."""
        return np.ones(len(self.y)) if self.freq is None else self.freq

    @property
    def copies(self) -> Array | None:
        """The observations that each row stands for: its frequency, apart from any sampling weight."""
        if self.sampling is None:
            return self.freq
        copies = np.round(self.counts / self.sampling)
        return None if (copies == 1).all() else copies

    @property
    def observations(self) -> Array:
        """The `copies`, written out even where all are one."""
        return times(np.ones(len(self.y)), self.copies)

    def as_observations(self) -> "Block":
        """With any sampling weight moved from the frequency into the score."""
        if self.sampling is None:
            return self
        return self.replace(freq=self.copies, score=self.sampling * self.score, sampling=None)

    @property
    def residual_scales(self) -> Array | None:
        return self.scales if self.weights is None or self.scales is not None else np.sqrt(self.weights)

    @property
    def root_mass(self) -> Array | None:
        return None if self.mass is None else np.sqrt(self.mass)

    @property
    def target(self) -> Array:
        """The response less the offset."""
        return self.y if self.offset is None else self.y - self.offset

    @property
    def with_effects(self) -> Matrix:
        """X, with any factors that have been taken out of it beside it again."""
        if self.levels is None:
            return self.X
        assert isinstance(self.X, np.ndarray)
        return AbsorbedMatrix(self.X, self.levels)

    def within(self, projection: Array) -> "Block":
        """With the absorbed factors' effects taken out of the columns, or taken out anew if they already were."""
        X = self.with_effects
        assert isinstance(X, AbsorbedMatrix)
        return self.replace(X=X.within(projection), levels=X.levels)

    def eta(self, coef: Array) -> Array:
        """The linear predictor."""
        return self.X @ coef if self.offset is None else self.X @ coef + self.offset

    def residuals(self, eta: Array) -> Array:
        """Residuals scaled to a common variance."""
        return times(self.y - eta, self.residual_scales)

    def total(self, values: Array) -> Any:
        """The sum over rows, each counted as often as its frequency."""
        return np.add.reduce(values, -1) if self.freq is None else values @ self.freq

    def take(self, rows: Array | slice) -> "Block":
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = np.flatnonzero(rows)
        taken = {name: values[rows] for name in _BY_ROW if (values := getattr(self, name)) is not None}
        return Block(take_rows(self.X, rows), part=self.part, **taken)

    @property
    def chunks(self) -> list["Block"]:
        """Runs of rows that fit in the cache, yet outweigh the Gram matrix that each may return."""
        return self._chunks if len(self.y) > CHUNK_FROM_ROWS else []

    @lazy
    def _chunks(self) -> list["Block"]:
        width = self.X.shape[1]
        if (levels := self.X.levels if isinstance(self.X, AbsorbedMatrix) else self.levels) is not None:
            # Each chunk costs a pass over the levels. They come in pairs, so that two threads end together.
            pairs = max(len(self) // max(CHUNK_CELLS // 4, 6 * sum(levels.sizes)), 1)
            size = max(-(-len(self) // (2 * pairs)), CHUNK_CELLS // 16)
        elif isinstance(self.X, SplitMatrix):
            size = max(CHUNK_CELLS // 16, min(width * width // 8, CHUNK_CELLS // 2))
        else:
            size = max(CHUNK_CELLS // max(width, 8), 8 * width)
        return self.split(size)

    def split(self, size: int) -> list["Block"]:
        """Views of `size` rows each, or nothing if the block is not worth splitting."""
        if len(self) <= size * 1.5:
            return []
        return [self.take(slice(start, start + size)) for start in range(0, len(self), size)]


_BY_ROW = tuple(field.name for field in fields(Block) if field.name not in ("X", "part"))


def stack_blocks(blocks: list[Block]) -> Block:
    present = [name for name in _BY_ROW if getattr(blocks[0], name) is not None]
    joined: dict[str, Any] = {
        name: (Indicators.stacked if name == "levels" else np.concatenate)([getattr(block, name) for block in blocks])
        for name in present
    }
    return Block(stack_rows([block.X for block in blocks]), part=blocks[0].part, **joined)
