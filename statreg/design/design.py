"""The one way that solvers reach rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from statreg.design.basis import Basis, EquationsBasis
from statreg.design.block import Block, stack_blocks, times
from statreg.design.equations import Equations
from statreg.design.matrix import (
    AbsorbedMatrix,
    EquationMatrix,
    SplitMatrix,
    as_dense,
    gram,
    take_columns,
    without_effects,
)
from statreg.design.parts import Parts, Whole, add
from statreg.design.quantiles import Counted, quantiles
from statreg.errors import StatregError
from statreg.linalg import Array
from statreg.parallel import parallel_map

U = TypeVar("U")
WHOLE_PARTS = 2**62  # as `rows` for `reduce`, so that no part is cut into chunks


class Totals(NamedTuple):
    rows: int
    nobs: float  # rows counted by their frequencies
    weight: float  # the sum of weights times frequencies: the n of the penalised objectives
    log_weight: float  # the sum of the weights' logarithms, which likelihoods need


def row_totals(rows: int, weights: Array | None, freq: Array | None) -> tuple[int, float, float, float]:
    nobs = rows if freq is None else float(freq.sum())
    if weights is None:
        return rows, nobs, nobs, 0.0
    return rows, nobs, float(times(weights, freq).sum()), float(times(np.log(weights), freq).sum())


def block_totals(block: Block) -> tuple[int, float, float, float]:
    return row_totals(len(block), block.weights, block.freq)


@dataclass(eq=False, slots=True)
class Design:
    """Blocks of rows, in memory or in partitions, never changed. With `intercept`, column 0 is the constant.

    Of columns that depend on one another, the last is aliased, or that with the highest `precedence` number.
    `view` is a change that is applied chunk by chunk as the rows are read, so that no copy is held.
    With `levels`, each block's X is an `AbsorbedMatrix`, and `width` does not count the effects. With `equations`
    it is an `EquationMatrix`, `width` counts the coefficients, and `intercept` is said of the columns.
    """

    parts: Parts[Block]
    totals: Totals
    width: int
    intercept: bool = False
    is_coded: Array | None = None
    precedence: Array | None = None
    view: Callable[[Block], Block] | None = None
    levels: tuple[int, ...] = ()  # their number, for each absorbed factor
    equations: Equations | None = None

    @staticmethod
    def of(block: Block, intercept: bool = False) -> "Design":
        if isinstance(block.X, EquationMatrix):
            totals = Totals(*block_totals(block))
            return Design(Whole(block), totals, block.X.shape[1], intercept, equations=block.X.equations)
        X, levels = without_effects(block.X), block.X.levels.sizes if isinstance(block.X, AbsorbedMatrix) else ()
        is_coded = X.is_coded if isinstance(X, SplitMatrix) else None
        return Design(Whole(block), Totals(*block_totals(block)), X.shape[1], intercept, is_coded, levels=levels)

    def on(self, block: Block) -> "Design":
        """Other rows of the same columns."""
        return replace(Design.of(block, self.intercept), precedence=self.precedence)

    @property
    def in_memory(self) -> bool:
        return isinstance(self.parts, Whole)

    @property
    def block(self) -> Block:
        """All the rows, where they are known to be in memory."""
        return self.whole("This")

    def whole(self, purpose: str) -> Block:
        """All the rows at once, for work that cannot be done in parts."""
        if not isinstance(self.parts, Whole):
            raise StatregError(f"{purpose} is not supported on a Dask DataFrame. Use a sample that fits in memory.")
        return self.parts.value if self.view is None else self.view(self.parts.value)

    def reduce(self, summarise: Callable[[Block], U], combine: Callable[[list[U]], U] = add, rows: int = 0) -> U:
        """One pass over the rows, in chunks that suit the cache unless `rows` gives their size."""
        view, parts = self.view, self.parts
        if view is None and type(parts) is Whole:
            return _over_chunks(parts.value, summarise, combine, rows)
        work = summarise if view is None else lambda chunk: summarise(view(chunk))
        return self.parts.reduce(lambda block: _over_chunks(block, work, combine, rows), combine)

    def gram(self, weights: Callable[[Block], Array | None] = lambda block: block.mass) -> Any:
        return self.reduce(lambda block: gram(block.X, weights(block)))

    def columns_of(self, per_row: Callable[[Block], list[Array]]) -> list[Array]:
        """Several values for each row, for a design in memory."""
        return self.reduce(per_row, lambda pieces: [np.concatenate(column) for column in zip(*pieces)])

    def values(self, per_row: Callable[[Block], Array]) -> Parts[Counted]:
        """A value for each row, with its frequency."""
        view = self.view
        work = per_row if view is None else lambda chunk: per_row(view(chunk))
        return self.parts.map(lambda block: (_over_chunks(block, work, np.concatenate), block.freq))

    def quantiles(self, per_row: Callable[[Block], Array], probabilities: Sequence[float]) -> Array:
        return quantiles(self.values(per_row), probabilities)

    def gather(self, choose: Callable[[Block], Array]) -> Block:
        """The chosen rows, which must be few, in memory."""
        return self.reduce(lambda block: block.take(choose(block)), stack_blocks)

    def sample(self, size: int) -> Block:
        """About `size` rows, the same ones each time."""
        share = min(1.0, size / self.totals.rows)
        if share == 1 and self.in_memory:
            return self.block

        def draw(block: Block) -> Block:
            count = min(len(block), int(np.ceil(share * len(block))))
            if count == len(block):
                return block
            return block.take(np.sort(np.random.default_rng(block.part).choice(len(block), count, replace=False)))

        drawn = self.parts.reduce(draw, stack_blocks)
        return drawn if self.view is None else self.view(drawn)

    def spreads(self, coefficients: Array) -> Array:
        """The standard deviations, in a sample of the rows, of the columns that these multiply."""
        columns = self.equations.column_of[coefficients] if self.equations else coefficients
        return as_dense(take_columns(without_effects(self.sample(5000).X), columns)).std(axis=0)

    def changed(self, change: Callable[[Block], Block]) -> "Design":
        """The same rows and columns with other values beside them. `change` sees each part whole."""
        columns = self.width, self.intercept, self.is_coded, self.precedence
        return Design(self.parts.map(change), self.totals, *columns, self.view, self.levels, self.equations)

    def filtered(self, choose: Callable[[Block], Array]) -> "Design":
        return self.stored().changed(lambda block: block.take(choose(block))).recounted()

    def recounted(self) -> "Design":
        """After a change to the rows."""
        return replace(self, totals=Totals(*self.parts.reduce(block_totals)))

    def viewed(self, change: Callable[[Block], Block]) -> "Design":
        """With a row-by-row change that keeps the width, made as each chunk is read."""
        earlier = self.view
        view = change if earlier is None else lambda block: change(earlier(block))
        return replace(self, view=view)

    def in_basis(self, basis: Basis) -> "Design":
        """The working columns of `basis`, as a view."""
        if basis.is_identity:
            return self
        view = self.viewed(lambda block: block.replace(X=basis.apply(block.X))).view
        if self.equations:
            equations, chosen = self.equations, basis.columns
            if isinstance(basis, EquationsBasis):
                equations, chosen = basis.equations, basis.chosen
            equations = equations if chosen is None else equations.narrowed(chosen)[1]
            return replace(self, width=equations.size, view=view, equations=equations)
        rotated = basis.transform is not None and basis.transform.ndim == 2
        width = basis.transform.shape[1] if rotated else len(basis.kept)
        is_coded = self.is_coded[basis.kept] if self.is_coded is not None and width == len(basis.kept) else None
        intercept = self.intercept and width > 0 and basis.kept[0] == 0
        precedence = self.precedence[basis.kept] if self.precedence is not None and not rotated else None
        return Design(self.parts, self.totals, width, intercept, is_coded, precedence, view, self.levels)

    @property
    def coefficient_count(self) -> int:
        """With one for each absorbed level."""
        return self.width + sum(self.levels)

    def without_effects(self) -> "Design":
        """The columns alone, as for one equation."""
        if not self.levels and not self.equations:
            return self
        alone = replace(self.viewed(lambda block: block.replace(X=without_effects(block.X))), levels=(), equations=None)
        if (of := self.equations) is None:
            return alone
        return replace(alone, width=of.width, is_coded=of.is_coded, precedence=of.precedence)

    def in_equations(self, equations: Equations) -> "Design":
        """The same columns in each."""
        view = self.viewed(lambda block: block.replace(X=EquationMatrix(without_effects(block.X), equations))).view
        return Design(self.parts, self.totals, equations.size, self.intercept, view=view, equations=equations)

    def columns(self, columns: Array) -> "Design":
        return self.in_basis(Basis(self.width, columns))

    def stored(self) -> "Design":
        """With the view applied once and for all, for solvers that make many passes."""
        view = self.view
        if view is None:
            return self
        return replace(self, parts=self.parts.map(view), view=None)

    def at(self, coef: Array) -> "Design":
        """The rows with their linear predictor in place of their columns, for statistics that need nothing else."""
        view = self.view or (lambda block: block)

        def predict(block: Block) -> Block:
            eta = _over_chunks(block, lambda chunk: view(chunk).eta(coef).T, np.concatenate)
            return block.replace(X=np.empty((len(eta), 0)), offset=None, predictor=eta)

        return Design(self.parts.map(predict), self.totals, 0)

    def total(self, per_row: Callable[[Block, Array], Array]) -> Any:
        """For a design made by `at`: the sum of a function of the rows and their linear predictor."""
        return self.reduce(lambda block: block.total(per_row(block, predictor(block))))


def predictor(block: Block) -> Array:
    """The linear predictor of a block of `Design.at`."""
    assert block.predictor is not None
    return block.predictor.T


def residuals_of(block: Block) -> Array:
    """The scaled residuals of a block of `Design.at`."""
    return block.residuals(predictor(block))


def _over_chunks(block: Block, work: Callable[[Block], U], combine: Callable[[list[U]], Any], rows: int = 0) -> U:
    chunks = block.split(rows) if rows else block.chunks
    return combine(parallel_map(work, chunks)) if chunks else work(block)
