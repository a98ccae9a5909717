"""Filling the model matrix.

Numeric columns (bases too), treatment codes and their products are filled here, straight into one array, since
formulaic takes several times as long as a whole small fit to do it. It materialises the rest.
A property test holds the two equal.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from statreg.data.levels import recode
from statreg.data.values import Columns, Factor, as_factor, as_number
from statreg.design.matrix import SplitMatrix, take_columns
from statreg.errors import StatregError
from statreg.formula.layout import Coding, Layout, Piece
from statreg.formula.materializer import Evaluated
from statreg.formula.model_spec import evaluated, materialise
from statreg.linalg import Array
from statreg.model_frame.rows import Rows
from statreg.parallel import parallel_map

ROWS_PER_TASK = 2**16
NO_COLUMNS = np.empty((0, 0))


class Variables:
    """A model frame's variables: factors as codes among the fitted levels, and the rest as numbers."""

    def __init__(self, layout: Layout, levels: dict[int, list[object]], rows: Rows) -> None:
        self.layout, self.kept, self.count = layout, rows.kept, rows.count
        self.codes: dict[int, Array] = {}  # of the rows that are kept
        self.numbers: dict[int, Array] = {}  # of all the rows, to save a copy
        for variable, value in rows.variables.items():
            if variable in levels:
                factor, label = as_factor(value), layout.plan.variables[variable].label
                self.codes[variable] = recode(factor, rows.used(factor.codes), levels[variable], label)
            elif isinstance(value, Factor):
                self.numbers[variable] = _numbers_of(value, layout.plan.variables[variable].label)
            else:
                self.numbers[variable] = value.matrix.T if isinstance(value, Columns) else value

    def matrix(self) -> Array | SplitMatrix:
        """The design, for the rows that are kept."""
        layout = self.layout
        dense = [piece for piece in layout.pieces if not piece.coded]
        columns = np.empty((sum([len(piece.names) for piece in dense]), self.count))

        def fill(start: int) -> None:
            span = slice(start, start + ROWS_PER_TASK)
            target, first, taken = columns[:, span], 0, 0
            by_formulaic = self._by_formulaic(span)
            for piece in dense:
                width = len(piece.names)
                if piece.is_plain:
                    target[first : first + width] = self._product(piece, span)
                else:
                    target[first : first + width] = by_formulaic[taken : taken + width]
                    taken += width
                first += width

        if self.count:
            parallel_map(fill, range(0, self.count, ROWS_PER_TASK))
        X: Array | SplitMatrix = columns.T
        if layout.is_coded is not None:
            coded = sparse.hstack([self._sparse_product(piece) for piece in layout.pieces if piece.coded], format="csr")
            X = SplitMatrix(columns.T, sparse.csr_array(coded), layout.is_coded)
        return X if layout.chosen is None else take_columns(X, layout.chosen)

    def for_formulaic(self, layout: Layout, rows: pd.Index, span: slice = slice(None)) -> Evaluated:
        """Those that `layout`, which may be part of the whole, needs."""
        values = {
            variable: self.codes[variable][span] if variable in self.codes else as_number(self._numbers(variable, span))
            for variable in layout.variables
        }
        return evaluated(layout, values, rows)

    def _by_formulaic(self, span: slice) -> Array:
        """The columns of the pieces that are not plain, one in each row."""
        layout = self.layout.contrast_coded
        if layout is None:
            return NO_COLUMNS
        frame = self.for_formulaic(layout, pd.RangeIndex(self.count)[span], span)
        return np.asarray(materialise(layout, frame, "numpy")).T

    def _numbers(self, variable: int, span: slice) -> Array:
        return self.numbers[variable][..., span if self.kept is None else self.kept[span]]

    def _columns(self, coding: Coding, span: slice) -> Array:
        """One column in each row of the result, which is a vector for a single numeric column."""
        if coding.indicated is None:
            return self._numbers(coding.variable, span)
        codes = self.codes[coding.variable][span]
        return codes == coding.indicated.astype(np.promote_types(codes.dtype, np.int16))[:, None]

    def _product(self, piece: Piece, span: slice) -> Array | float:
        if len(piece.codings) < 2:
            return self._columns(piece.codings[0], span) if piece.codings else 1.0
        product = np.ones((1, 1))
        for coding in piece.codings:
            columns = np.atleast_2d(self._columns(coding, span))
            product = (columns[:, None] * product).reshape(-1, columns.shape[1])
        return product

    def _sparse_product(self, piece: Piece) -> sparse.csr_array:
        """Each row has at most one entry, in the column that its levels pick."""
        column, entries, stride = np.zeros(self.count, np.int32), np.ones(self.count), 1
        for coding in piece.codings:
            if coding.indicated is None:
                entries = entries * self._columns(coding, slice(None)).ravel()
                continue
            lookup = np.full(len(coding.indicated) + 1, -1, np.int32)
            lookup[coding.indicated] = np.arange(len(coding.indicated))
            picked = lookup[self.codes[coding.variable]]  # -1 at the reference level
            column, entries = column + stride * picked, entries * (picked >= 0)
            stride *= len(coding.indicated)
        present = entries != 0
        ends = np.append(0, np.cumsum(present)).astype(np.int32)
        return sparse.csr_array((entries[present], column[present], ends), shape=(self.count, piece.width))


def _numbers_of(factor: Factor, label: str) -> Array:
    try:
        return as_number(factor)
    except StatregError as error:
        raise StatregError(f"{label} was numeric in the fit. {error}") from None
