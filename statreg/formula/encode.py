"""Filling the model matrix."""

import numpy as np
from scipy import sparse

from statreg.design.matrix import Matrix, SplitMatrix, take_columns
from statreg.errors import StatregError
from statreg.formula.layout import Coding, Layout, Piece
from statreg.formula.levels import recode
from statreg.formula.rows import Rows
from statreg.formula.values import Columns, Labels, as_labels, as_number
from statreg.linalg import Array
from statreg.parallel import parallel_map

ROWS_PER_TASK = 2**16


def encode(layout: Layout, levels: dict[int, list[object]], rows: Rows) -> Matrix:
    """The matrix for the rows that are kept."""
    values = _Values(layout, levels, rows)
    dense = [piece for piece in layout.pieces if not piece.coded]
    columns = np.empty((sum([piece.width for piece in dense]), rows.count))

    def fill(start: int) -> None:
        span = slice(start, start + ROWS_PER_TASK)
        target, place = columns[:, span], 0
        for piece in dense:
            values.fill(target[place : place + piece.width], piece, span)
            place += piece.width

    if rows.count:
        parallel_map(fill, range(0, rows.count, ROWS_PER_TASK))
    X: Matrix = columns.T
    if layout.is_coded is not None:
        coded = sparse.hstack([values.coded(piece) for piece in layout.pieces if piece.coded], format="csr")
        X = SplitMatrix(columns.T, sparse.csr_array(coded), layout.is_coded)
    return X if layout.chosen is None else take_columns(X, layout.chosen)


class _Values:
    """Factors as places among the fitted levels, for the kept rows; numbers as they are, for all rows."""

    def __init__(self, layout: Layout, levels: dict[int, list[object]], rows: Rows) -> None:
        self.kept, self.count = rows.kept, rows.count
        self.codes: dict[int, Array] = {}
        self.numbers: dict[int, Array] = {}
        for atom, value in rows.atoms.items():
            if atom in levels:
                labels = as_labels(value)
                self.codes[atom] = recode(labels, rows.used(labels.codes), levels[atom], layout.plan.atoms[atom].label)
            elif isinstance(value, Labels):
                try:
                    self.numbers[atom] = as_number(value)
                except StatregError as error:
                    raise StatregError(f"{layout.plan.atoms[atom].label} was numeric in the fit. {error}") from None
            else:
                self.numbers[atom] = value.matrix.T if isinstance(value, Columns) else value

    def columns(self, coding: Coding, span: slice) -> Array:
        """One column in each row of the result, which is a vector for a single numeric column."""
        if coding.indicated is not None:
            codes = self.codes[coding.atom][span]
            return codes == coding.indicated.astype(np.promote_types(codes.dtype, np.int16))[:, None]
        if coding.matrix is not None:
            return coding.matrix[self.codes[coding.atom][span]].T
        return self.numbers[coding.atom][..., span if self.kept is None else self.kept[span]]

    def fill(self, target: Array, piece: Piece, span: slice) -> None:
        if len(piece.codings) < 2:
            target[:] = self.columns(piece.codings[0], span) if piece.codings else 1
            return
        product = np.ones((1, target.shape[1]))
        for coding in piece.codings:
            product = (np.atleast_2d(self.columns(coding, span))[:, None] * product).reshape(-1, target.shape[1])
        target[:] = product

    def coded(self, piece: Piece) -> sparse.csr_array:
        column, entries, stride = np.zeros(self.count, np.int32), np.ones(self.count), 1
        for coding in piece.codings:
            if coding.indicated is None:
                entries = entries * self.columns(coding, slice(None)).ravel()
                continue
            lookup = np.full(len(coding.indicated) + 1, -1, np.int32)
            lookup[coding.indicated] = np.arange(len(coding.indicated))
            own = lookup[self.codes[coding.atom]]
            column, entries, stride = column + stride * own, entries * (own >= 0), stride * len(coding.indicated)
        present = entries != 0
        ends = np.append(0, np.cumsum(present)).astype(np.int32)
        return sparse.csr_array((entries[present], column[present], ends), shape=(self.count, piece.width))
