"""Which columns each term gets, and their names."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.parser.types import Factor, Term
from formulaic.transforms.contrasts import CustomContrasts, TreatmentContrasts

from statreg import limits
from statreg.errors import StatregError
from statreg.formula.terms import Plan
from statreg.lazy import lazy
from statreg.linalg import Array

CODED_FROM = 32  # columns of indicators


@dataclass(frozen=True)
class Shape:
    """A factor or a basis. Shapes are equal if they give the same columns."""

    atom: int
    fields: tuple[str, ...]
    levels: list[Any] | None = field(default=None, compare=False)
    contrasts: Any = field(default=None, compare=False)
    contrasts_token: object = None  # unique where there are contrasts, which cannot be compared, to miss the cache


class Coding(NamedTuple):
    """A variable within a term. A factor has either the level that each column indicates, or a matrix by level."""

    atom: int
    names: tuple[str, ...]
    indicated: Array | None = None
    matrix: Array | None = None

    @property
    def is_factor(self) -> bool:
        return self.indicated is not None or self.matrix is not None


class Piece(NamedTuple):
    """The products of some variables' columns, with the first variable's varying fastest."""

    term: int
    width: int
    codings: tuple[Coding, ...]
    coded: bool = False  # kept as a sparse matrix


@dataclass(frozen=True, eq=False)
class Layout:
    """`chosen` picks among the pieces' columns, for a model cut down to some of them."""

    plan: Plan
    pieces: tuple[Piece, ...]
    names: tuple[str, ...]
    term_of: Array  # for each column, its place in `plan.terms`, or -1 for the intercept
    references: tuple[tuple[str, str], ...]
    chosen: Array | None = None

    @lazy
    def index(self) -> pd.Index:
        return pd.Index(self.names)

    @lazy
    def atoms(self) -> list[int]:
        return list(dict.fromkeys(coding.atom for piece in self.pieces for coding in piece.codings))

    @lazy
    def variables(self) -> list[str]:
        """Those that prediction needs."""
        expressions = [self.plan.atoms[atom] for atom in self.atoms] + list(self.plan.offsets)
        return list(dict.fromkeys(name for expression in expressions for name in expression.variables))

    @lazy
    def terms(self) -> dict[int, Array]:
        """The columns of each term that has any."""
        starts = np.flatnonzero(np.diff(self.term_of, prepend=-1))
        return dict(zip(self.term_of[starts].tolist(), np.split(np.arange(len(self.names)), starts)[1:]))

    @lazy
    def is_coded(self) -> Array | None:
        """For each of the pieces' columns, whether it is kept sparse; None if none is."""
        coded = [piece.coded for piece in self.pieces]
        return np.repeat(coded, [piece.width for piece in self.pieces]) if any(coded) else None

    @lazy
    def groups(self) -> dict[str, Array]:
        """The columns that each name of a coefficient or of a term stands for."""
        single = {name: np.array([j]) for j, name in enumerate(self.names)}
        return {self.label(term): columns for term, columns in self.terms.items()} | single

    @lazy
    def column_pieces(self) -> list[Piece]:
        """The piece that each column comes from."""
        pieces = [piece for piece in self.pieces for _ in range(piece.width)]
        return pieces if self.chosen is None else [pieces[j] for j in self.chosen]

    @lazy
    def bare_columns(self) -> dict[str, int]:
        """The numeric variables that are columns just as they are, with their places among the dense ones."""
        places = {}
        for place, piece in enumerate(piece for piece in self.column_pieces if not piece.coded):
            if len(piece.codings) == 1 and not piece.codings[0].is_factor:
                atom = self.plan.atoms[piece.codings[0].atom]
                if atom.tree is None:
                    places[atom.label] = place
        return places

    @lazy
    def precedence(self) -> Array | None:
        """Of columns that depend on one another, the one with the highest number here is aliased; None for the last.

        A term that a factor explains should be NaN, rather than one of the factor's levels. So factors come first, the
        finest first; then their cells; then their slopes, with what those contain; and then the rest. A lone two-level
        factor is one column like any other.
        """

        def atoms(piece: Piece) -> frozenset[int]:
            return frozenset(coding.atom for coding in piece.codings)

        factors = {coding.atom for piece in self.pieces for coding in piece.codings if coding.is_factor}
        fine = [atoms(p) for p in self.pieces if atoms(p) & factors and (p.width > 1 or len(atoms(p) & factors) > 1)]
        within = {
            frozenset(some) for own in fine for k in range(len(own) + 1) for some in itertools.combinations(own, k)
        }

        def rank(piece: Piece) -> tuple[int, int]:
            own = atoms(piece)
            if own and own not in within:
                return 4, 0
            if not own <= factors:
                return 3, 0
            return min(len(own), 2), -piece.width if len(own) == 1 else 0

        ranks = list(map(rank, self.column_pieces))
        order = sorted(range(len(ranks)), key=ranks.__getitem__)
        return None if order == sorted(order) else np.argsort(order)

    @property
    def piece_names(self) -> tuple[str, ...]:
        """Those of the pieces' columns, chosen or not."""
        return _names(self.plan, self.pieces)

    @lazy
    def unordered_names(self) -> list[frozenset[str]]:
        """For each column, a key that ignores the order in which an interaction was typed."""
        keys = [frozenset(parts) for piece in self.pieces for parts in _products(piece)]
        keys = keys if self.chosen is None else [keys[j] for j in self.chosen]
        return [key if len(key) > 1 else frozenset([name]) for key, name in zip(keys, self.names)]

    def label(self, term: int) -> str:
        return ":".join(self.plan.atoms[atom].label for atom in self.plan.terms[term])

    def restrict(self, columns: Array) -> "Layout":
        widths = np.array([piece.width for piece in self.pieces], int)
        owner = np.repeat(np.arange(len(widths)), widths)
        own = columns if self.chosen is None else self.chosen[columns]
        needed = np.unique(owner[own])
        chosen = np.searchsorted(np.flatnonzero(np.isin(owner, needed)), own)
        names, pieces = tuple(self.names[j] for j in columns), tuple(self.pieces[k] for k in needed)
        labels = {self.plan.atoms[coding.atom].label for piece in pieces for coding in piece.codings}
        references = tuple(pair for pair in self.references if pair[0] in labels)
        return Layout(self.plan, pieces, names, self.term_of[columns], references, chosen)


def lay_out(plan: Plan, shapes: tuple[Shape, ...], rows: int) -> Layout:
    """Variables without a shape are single numeric columns."""
    coded_from = CODED_FROM if rows >= 2000 else limits.COLUMNS
    layout, stored = _lay_out(plan, shapes, coded_from)
    limits.check_memory(rows, stored, "The design", "Drop terms, merge levels, or pass a Dask DataFrame.")
    return layout


@lru_cache(64)
def _lay_out(plan: Plan, shapes: tuple[Shape, ...], coded_from: int) -> tuple[Layout, int]:
    by_atom = {shape.atom: shape for shape in shapes}
    scoped = _scope_terms(plan, {shape.atom for shape in shapes if shape.levels is not None})
    sizes = [
        (term, math.prod(len(by_atom[a].fields) - r for a, r in factors if a in by_atom)) for term, factors in scoped
    ]
    if (total := sum(size for _, size in sizes)) > limits.COLUMNS:
        widest = ":".join(plan.atoms[atom].label for atom in plan.terms[max(sizes, key=lambda pair: pair[1])[0]])
        raise StatregError(
            f"The design would have {total:,} columns, past the limit of {limits.COLUMNS:,}; most are from {widest}."
        )
    coding = lru_cache(None)(lambda atom, reduced: _coding(plan, by_atom.get(atom) or Shape(atom, ("",)), reduced))
    pieces = []
    for term, factors in scoped:
        codings = tuple([coding(*factor) for factor in factors])
        width = math.prod([len(one.names) for one in codings])
        sparse = width >= coded_from and all(one.indicated is not None or len(one.names) == 1 for one in codings)
        pieces.append(Piece(term, width, codings, sparse and all(one.matrix is None for one in codings)))
    references = []
    for atom in dict.fromkeys(atom for _, factors in scoped for atom, reduced in factors if reduced):
        if (indicated := coding(atom, True).indicated) is not None and len(by_atom[atom].fields) > 1:
            references.append((plan.atoms[atom].label, str(np.delete(by_atom[atom].fields, indicated)[0])))
    term_of = np.repeat([piece.term for piece in pieces], np.array([piece.width for piece in pieces], int)).astype(int)
    layout = Layout(plan, tuple(pieces), _names(plan, pieces), term_of, tuple(references))
    return layout, sum(2 if piece.coded else piece.width for piece in pieces)


def _coding(plan: Plan, shape: Shape, reduced: bool) -> Coding:
    label, levels = plan.atoms[shape.atom].label, shape.levels
    if levels is None:
        return Coding(shape.atom, tuple([f"{label}[{name}]" if name else label for name in shape.fields]))
    # One level is a constant, and is aliased as any other is. As in R, a matrix serves only as a reduced coding.
    reduced = reduced and len(levels) > 1
    contrasts = shape.contrasts
    if contrasts is None or len(levels) == 1 or (isinstance(contrasts, CustomContrasts) and not reduced):
        contrasts = TreatmentContrasts()
    try:
        fields = contrasts.get_coding_column_names(levels, reduced)
        form = contrasts.get_factor_format(levels, reduced)
        names = tuple(form.format(name=label, field=name) for name in fields)
        if isinstance(contrasts, TreatmentContrasts):
            places = dict(zip(levels, range(len(levels))))
            return Coding(shape.atom, names, np.array([places[name] for name in fields]))
        limits.check_memory(len(levels), len(levels), "Its contrast matrix", "Use treatment coding.")
        return Coding(shape.atom, names, matrix=np.asarray(contrasts.get_coding_matrix(levels, reduced), float))
    except ValueError as error:
        raise plan.atoms[shape.atom].error(f"The contrasts of {label} do not suit its levels. {error}") from None


def _products(piece: Piece) -> list[tuple[str, ...]]:
    """For each column, the names of the columns that are multiplied."""
    return [parts[::-1] for parts in itertools.product(*[one.names for one in reversed(piece.codings)])]


def _names(plan: Plan, pieces: Sequence[Piece]) -> tuple[str, ...]:
    """A column that is named like another's coefficient, such as `Intercept`, is told apart by backticks."""
    names, bare = [], []
    for piece in pieces:
        names += [":".join(parts) or "Intercept" for parts in _products(piece)]
        atom = plan.atoms[piece.codings[0].atom] if len(piece.codings) == 1 else None
        bare += [atom is not None and atom.tree is None and atom.label == names[-1]] * piece.width
    counts = Counter(names)
    return tuple(f"`{name}`" if own and counts[name] > 1 else name for name, own in zip(names, bare))


Scoped = list[tuple[int, tuple[tuple[int, bool], ...]]]


def _scope_terms(plan: Plan, factors: set[int]) -> Scoped:
    """Each term as one or more products of variables, with each factor's coding reduced or full.

    Only terms with the same numeric variables can overlap, so formulaic sees just the pattern of factors in each set.
    """
    terms = list(enumerate([(), *plan.terms], -1))[0 if plan.intercept else 1 :]
    families: dict[frozenset[int], list[tuple[int, tuple[int, ...]]]] = {}
    for number, term in terms:
        families.setdefault(frozenset(term) - factors, []).append((number, term))
    scoped: Scoped = []
    for family in families.values():
        local = {atom: k for k, atom in enumerate(dict.fromkeys(a for _, term in family for a in term if a in factors))}
        pattern = tuple([tuple([local[atom] for atom in term if atom in local]) for _, term in family])
        for (number, term), products in zip(family, _scope_pattern(pattern)):
            for product in products:
                present = [atom for atom in term if atom not in local or local[atom] in product]
                scoped.append((number, tuple([(atom, product.get(local.get(atom, -1), False)) for atom in present])))
    return sorted(scoped, key=lambda entry: entry[0])


@lru_cache(256)
def _scope_pattern(pattern: tuple[tuple[int, ...], ...]) -> list[list[dict[int, bool]]]:
    if all(len(term) < 2 for term in pattern):  # main effects: all but the first are reduced
        return [[dict.fromkeys(term, place > 0)] for place, term in enumerate(pattern)]
    for term in pattern:
        if (
            len(term) > 7
            and 2 ** len(term) - sum(set(other) <= set(term) for other in pattern) > limits.MISSING_MARGINS
        ):
            raise StatregError(
                f"An interaction of {len(term)} factors lacks most of its margins. Write interaction(a, b, ...)."
            )
    terms = [Term([Factor(f"f{k}") for k in term] or [Factor("1", eval_method="literal")]) for term in pattern]
    frame = pd.DataFrame({f"f{k}": pd.Categorical([0, 1]) for term in pattern for k in term})
    structure = Formula(terms, _ordering="none").get_model_matrix(frame, output="numpy").model_spec.structure
    return [
        [{int(one.factor.expr[1:]): one.reduced for one in product.factors} for product in entry.scoped_terms]
        for entry in structure
    ]
