"""The columns of a design as plain data: what formulaic's `ModelSpec` decided, in a form that is quick to consult."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from statreg.formula.materializer import Categorical, Kind
from statreg.formula.terms import Plan
from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.parameters import ParameterIndex, Part, columns_by_term


class Coding(NamedTuple):
    """A variable within a term."""

    variable: int
    names: tuple[str, ...]
    is_factor: bool = False
    reduced: bool = False  # whether other terms span the constant, so that a factor needs one column less
    indicated: Array | None = None  # under treatment coding, the level that each column indicates

    @property
    def is_plain(self) -> bool:
        """Whether its columns are numbers as they are, or indicators."""
        return not self.is_factor or self.indicated is not None


class Piece(NamedTuple):
    """One of formulaic's scoped terms: the products of some variables' columns, with the first's varying fastest."""

    term: int
    names: tuple[str, ...]
    codings: tuple[Coding, ...]
    is_plain: bool = True  # all its codings are
    coded: bool = False  # kept as a sparse matrix

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def variables(self) -> frozenset[int]:
        return frozenset(coding.variable for coding in self.codings)

    @property
    def name_parts(self) -> list[tuple[str, ...]]:
        """For each column, the names of the columns that are multiplied."""
        return [parts[::-1] for parts in itertools.product(*[coding.names for coding in reversed(self.codings)])]


@dataclass(frozen=True, eq=False)
class Layout:
    """`chosen` picks among the pieces' columns, for a model cut down to some of them."""

    plan: Plan
    kinds: Mapping[int, Kind]  # of the variables that are more than one numeric column
    variable_names: tuple[str, ...]  # what formulaic calls each variable
    pieces: tuple[Piece, ...]
    chosen: Array | None = None

    @lazy
    def piece_names(self) -> tuple[str, ...]:
        """Those of the pieces' columns, chosen or not."""
        return tuple(name for piece in self.pieces for name in piece.names)

    @lazy
    def names(self) -> tuple[str, ...]:
        return self.piece_names if self.chosen is None else tuple(self.piece_names[j] for j in self.chosen)

    @lazy
    def term_of(self) -> Array:
        """For each column, its term's number in `plan.terms`, or `INTERCEPT`."""
        return np.array([piece.term for piece in self.column_pieces], int)

    @lazy
    def references(self) -> tuple[tuple[str, str], ...]:
        """Each factor that has a reference level, with that level."""
        found = {}
        for coding in (coding for piece in self.pieces for coding in piece.codings):
            kind = self.kinds.get(coding.variable)
            if isinstance(kind, Categorical) and coding.indicated is not None and len(coding.names) < len(kind.fields):
                found[coding.variable] = str(np.delete(kind.fields, coding.indicated)[0])
        return tuple((self.plan.variables[variable].label, level) for variable, level in found.items())

    @lazy
    def factors(self) -> frozenset[int]:
        """The variables that are categorical."""
        return frozenset(coding.variable for piece in self.pieces for coding in piece.codings if coding.is_factor)

    @lazy
    def contrast_coded(self) -> "Layout | None":
        """Just the pieces that are not plain, if there are any."""
        pieces = tuple(piece for piece in self.pieces if not piece.is_plain)
        return replace(self, pieces=pieces, chosen=None) if pieces else None

    @lazy
    def stored_width(self) -> int:
        """The numbers that a row of the design takes up. A sparse piece needs a value and its position."""
        return sum(2 if piece.coded else piece.width for piece in self.pieces)

    @lazy
    def parameters(self) -> ParameterIndex:
        parts = []
        for piece in self.pieces:
            labels = [self.plan.variables[coding.variable].label for coding in piece.codings]
            parts += [tuple(map(Part, labels, names)) for names in piece.name_parts]
        chosen = parts if self.chosen is None else [parts[j] for j in self.chosen]
        terms = {term: self.label(term) for term in self.terms}
        inputs = {one.label: one.inputs[0] for one in self.plan.variables if len(one.inputs) == 1}
        indicated = {one.variable for piece in self.pieces for one in piece.codings if one.indicated is not None}
        levels = {
            self.plan.variables[variable].label: kind.fields
            for variable, kind in self.kinds.items()
            if variable in indicated and isinstance(kind, Categorical)
        }
        references = tuple(Part.of_level(*pair) for pair in self.references)
        return ParameterIndex(self.names, self.term_of, terms, tuple(chosen), inputs, levels, references)

    @lazy
    def index(self) -> pd.Index:
        return pd.Index(self.names)

    @lazy
    def variables(self) -> list[int]:
        return list(dict.fromkeys(coding.variable for piece in self.pieces for coding in piece.codings))

    @lazy
    def inputs(self) -> list[str]:
        """Those that prediction needs."""
        expressions = [self.plan.variables[variable] for variable in self.variables] + list(self.plan.offsets)
        names = [name for expression in expressions for name in expression.inputs]
        return list(dict.fromkeys(names + self.plan.absorbed_inputs))

    @lazy
    def terms(self) -> dict[int, Array]:
        """The columns of each term that has any."""
        return columns_by_term(self.term_of)

    @lazy
    def is_coded(self) -> Array | None:
        """For each of the pieces' columns, whether it is kept sparse; None if none is."""
        coded = [piece.coded for piece in self.pieces]
        return np.repeat(coded, [piece.width for piece in self.pieces]) if any(coded) else None

    @lazy
    def column_pieces(self) -> list[Piece]:
        """The piece that each column comes from."""
        pieces = [piece for piece in self.pieces for _ in range(piece.width)]
        return pieces if self.chosen is None else [pieces[j] for j in self.chosen]

    @lazy
    def bare_columns(self) -> dict[str, int]:
        """The input columns that are in the design just as they are, with their indices among the dense ones."""
        indices = {}
        for index, piece in enumerate(piece for piece in self.column_pieces if not piece.coded):
            if len(piece.codings) == 1 and not piece.codings[0].is_factor:
                variable = self.plan.variables[piece.codings[0].variable]
                if variable.tree is None:
                    indices[variable.label] = index
        return indices

    @lazy
    def precedence(self) -> Array | None:
        """Of columns that depend on one another, the one with the highest number here is aliased; None for the last.

        A term that a factor explains should be NaN, rather than one of the factor's levels. So factors come first, the
        finest first; then their cells; then their slopes, with what those contain; and then the rest. A lone two-level
        factor is one column like any other. Where absorbed effects explain the sum of a term's columns, as in
        treated:factor(time) | unit, the reference level's column is the one to go.
        """

        factors = self.factors
        fine = [
            piece.variables
            for piece in self.pieces
            if piece.variables & factors and (piece.width > 1 or len(piece.variables & factors) > 1)
        ]
        contained = {
            frozenset(some)
            for variables in fine
            for count in range(len(variables) + 1)
            for some in itertools.combinations(variables, count)
        }

        intercept, main_effect, cells, slopes, other = range(5)

        def rank(piece: Piece) -> tuple[int, int]:
            variables = piece.variables
            if variables and variables not in contained:
                return other, 0
            if not variables <= factors:
                return slopes, 0
            if len(variables) == 1:
                return main_effect, -piece.width
            return (cells if variables else intercept), 0

        ranks = list(map(rank, self.column_pieces))
        places = np.arange(len(ranks), dtype=float)
        for columns in self._with_reference() if self.plan.absorbed_labels else []:
            places[columns[0]] = columns[-1] + 0.5
        order = sorted(range(len(ranks)), key=lambda j: (ranks[j], places[j]))
        return None if order == sorted(order) else np.argsort(order)

    def _with_reference(self) -> list[list[int]]:
        """The columns of each piece that has one for every level of a factor."""
        runs = itertools.groupby(range(len(self.names)), self.column_pieces.__getitem__)
        return [
            list(columns)
            for piece, columns in runs
            if any(one.is_factor and not one.reduced and len(one.names) == piece.width for one in piece.codings)
        ]

    def whole_columns(self, marked: Array) -> Array:
        """A mask of coefficients, widened to all that multiply the same columns."""
        return marked

    def label(self, term: int) -> str:
        return self.plan.label(term)

    def restrict(self, columns: Array) -> "Layout":
        """With only some of the columns, and only the pieces that those come from."""
        owner = np.repeat(np.arange(len(self.pieces)), np.array([piece.width for piece in self.pieces], int))
        among_pieces = columns if self.chosen is None else self.chosen[columns]
        needed = np.unique(owner[among_pieces])
        chosen = np.searchsorted(np.flatnonzero(np.isin(owner, needed)), among_pieces)
        return replace(self, pieces=tuple(self.pieces[k] for k in needed), chosen=chosen)
