"""The matrix D of some factors' dummies, held as each row's levels."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from statreg.linalg import Array

DENSE_CELLS = 2**18  # up to so many, a cross-tabulation is an array from the start
SHORT_ROWS = 16  # entries
LOOSE_ENTRIES = 2**23  # beyond so many, those of one cell are added up, so that memory does not grow with the rows


@dataclass(frozen=True, eq=False)
class Indicators:
    """D has a column for every level of each factor in turn. Its entries are ones, or else each row's `scales`."""

    codes: tuple[Array, ...]
    sizes: tuple[int, ...]
    scales: Array | None = None

    def __len__(self) -> int:
        return len(self.codes[0])

    def __getitem__(self, rows: Array | slice) -> "Indicators":
        scales = None if self.scales is None else self.scales[rows]
        return Indicators(tuple(codes[rows] for codes in self.codes), self.sizes, scales)

    @staticmethod
    def stacked(pieces: list["Indicators"]) -> "Indicators":
        codes = tuple(map(np.concatenate, zip(*(piece.codes for piece in pieces))))
        scales = [np.ones(len(piece)) if piece.scales is None else piece.scales for piece in pieces]
        is_scaled = any(piece.scales is not None for piece in pieces)
        return Indicators(codes, pieces[0].sizes, np.concatenate(scales) if is_scaled else None)

    def __matmul__(self, effects: Array) -> Array:
        """Each row's sum of its levels' effects, which may have several columns."""
        parts = (effects[span].take(codes, axis=0) for span, codes in zip(spans(self.sizes), self.codes))
        total = next(parts)
        for part in parts:
            total += part
        return total if self.scales is None else (total.T * self.scales).T

    def sums(self, values: Array | None) -> Array:
        """D'v: the total at each level. None stands for ones."""
        if self.scales is not None:
            values = self.scales if values is None else values * self.scales
        totals = [np.bincount(codes, values, size) for codes, size in zip(self.codes, self.sizes)]
        return np.concatenate(totals, dtype=float)

    def gram(self, weights: Array | None) -> "LevelGram":
        if self.scales is not None:
            squares = self.scales * self.scales
            return Indicators(self.codes, self.sizes).gram(squares if weights is None else weights * squares)
        crossings = {
            (j, k): Crossing.of(self.codes[j], self.codes[k], weights, (self.sizes[j], self.sizes[k]))
            for j, k in itertools.combinations(largest_first(self.sizes), 2)
        }
        return LevelGram(self.sizes, self.sums(weights), crossings)

    def as_sparse(self) -> sparse.csr_array:
        count = len(self.sizes)
        columns = np.column_stack([span.start + codes for span, codes in zip(spans(self.sizes), self.codes)]).ravel()
        entries = np.ones(len(columns)) if self.scales is None else np.repeat(self.scales, count)
        return sparse.csr_array((entries, columns, count * np.arange(len(self) + 1)), (len(self), sum(self.sizes)))


def spans(sizes: tuple[int, ...]) -> list[slice]:
    """Each factor's columns of D."""
    return [slice(end - size, end) for size, end in zip(sizes, itertools.accumulate(sizes))]


def largest_first(sizes: tuple[int, ...]) -> list[int]:
    return sorted(range(len(sizes)), key=lambda k: -sizes[k])


Entries = tuple[Array, Array, Array]  # rows, columns and weights


@dataclass(frozen=True, eq=False)
class Crossing:
    """The weight in each cell of two factors: an array, or a list of entries in which a cell may stand many times."""

    shape: tuple[int, int]
    cells: Array | list[Entries]

    @staticmethod
    def of(rows: Array, columns: Array, weights: Array | None, shape: tuple[int, int]) -> "Crossing":
        if shape[0] * shape[1] > DENSE_CELLS:
            return Crossing(shape, [(rows, columns, np.ones(len(rows)) if weights is None else weights)])
        cells = np.bincount(rows * shape[1] + columns, weights, shape[0] * shape[1])
        return Crossing(shape, cells.astype(float, copy=False).reshape(shape))

    def __add__(self, other: "Crossing") -> "Crossing":
        total = Crossing(self.shape, self.cells + other.cells)
        if isinstance(total.cells, list):
            first, *later = (len(rows) for rows, _, _ in total.cells)
            if sum(later) > first + LOOSE_ENTRIES:
                summed = sparse.coo_array(total.matrix())
                summed.sum_duplicates()
                return Crossing(self.shape, [(summed.row, summed.col, summed.data)])
        return total

    def __mul__(self, factor: float) -> "Crossing":
        if isinstance(self.cells, list):
            return Crossing(self.shape, [(rows, columns, weights * factor) for rows, columns, weights in self.cells])
        return Crossing(self.shape, self.cells * factor)

    def matrix(self) -> Array | sparse.csr_array:
        if not isinstance(self.cells, list):
            return self.cells
        rows, columns, weights = zip(*self.cells)
        places = np.concatenate(rows, dtype=np.int32), np.concatenate(columns, dtype=np.int32)
        entries = sparse.coo_array((np.concatenate(weights), places), self.shape)
        if self.shape[0] * self.shape[1] <= 4 * entries.nnz:
            return entries.toarray()
        # Products do not need a cell's entries added up, and for short rows that costs more than it saves.
        entries.has_canonical_format = entries.nnz < SHORT_ROWS * self.shape[0]
        return entries.tocsr()


@dataclass(frozen=True, eq=False)
class LevelGram:
    """D'WD. Each pair of factors has a crossing, with the larger one's levels as its rows."""

    sizes: tuple[int, ...]
    diagonal: Array
    crossings: dict[tuple[int, int], Crossing]

    def __add__(self, other: "LevelGram") -> "LevelGram":
        crossings = {pair: crossing + other.crossings[pair] for pair, crossing in self.crossings.items()}
        return LevelGram(self.sizes, self.diagonal + other.diagonal, crossings)

    def __mul__(self, factor: float) -> "LevelGram":
        crossings = {pair: crossing * factor for pair, crossing in self.crossings.items()}
        return LevelGram(self.sizes, self.diagonal * factor, crossings)
