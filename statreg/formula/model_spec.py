"""formulaic decides each term's coding, columns and names, and materialises them.

`lay_out` has it build a `ModelSpec` from a model frame with no rows, and keeps the decisions as a `Layout`.
`materialise` hands them back to it with the rows.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelMatrix, ModelSpec, SimpleFormula
from formulaic.materializers import FactorValues
from formulaic.materializers.base import EncodedTermStructure
from formulaic.materializers.types import EvaluatedFactor, ScopedFactor, ScopedTerm
from formulaic.parser.types import Factor, Term
from formulaic.transforms.contrasts import TreatmentContrasts
from formulaic.utils.variables import Variable

from statreg import limits
from statreg.errors import StatregError
from statreg.formula.layout import Coding, Layout, Piece
from statreg.formula.materializer import Categorical, Evaluated, Kind, ModelFrameMaterializer, Multicolumn
from statreg.formula.terms import Plan
from statreg.linalg import Array
from statreg.parameters import INTERCEPT

SPARSE_FROM_COLUMNS, SPARSE_FROM_ROWS = 32, 2000  # of indicators


def lay_out(plan: Plan, kinds: Mapping[int, Kind], rows: int) -> Layout:
    """Variables without a kind are single numeric columns."""
    layout = _lay_out(plan, tuple(kinds.items()), rows >= SPARSE_FROM_ROWS)
    limits.check_memory(rows, layout.stored_width, "The design", "Drop terms, merge levels, or pass a Dask DataFrame.")
    return layout


@lru_cache(64)
def _lay_out(plan: Plan, pairs: tuple[tuple[int, Kind], ...], may_be_sparse: bool) -> Layout:
    kinds = dict(pairs)
    _check_size(plan, kinds)
    labels = tuple(variable.label for variable in plan.variables)
    names = _backticked(plan, labels, Counter(labels))
    layout = Layout(plan, kinds, names, _pieces(plan, kinds, names, may_be_sparse))
    # A clash with a coefficient's name, as of a column called Intercept, shows only once those are known.
    distinct = _backticked(plan, names, Counter(layout.names))
    return layout if distinct == names else Layout(plan, kinds, distinct, _pieces(plan, kinds, distinct, may_be_sparse))


def _backticked(plan: Plan, names: tuple[str, ...], uses: Counter[str]) -> tuple[str, ...]:
    """The variables' names, with backticks round each bare column whose name has more than one use."""
    return tuple(
        f"`{name}`" if variable.tree is None and uses[name] > 1 else name
        for variable, name in zip(plan.variables, names)
    )


def _factors(kinds: Mapping[int, Kind]) -> set[int]:
    return {variable for variable, kind in kinds.items() if isinstance(kind, Categorical)}


def _check_size(plan: Plan, kinds: Mapping[int, Kind]) -> None:
    """Refuse what formulaic would take minutes to lay out."""
    factors = _factors(kinds)
    least_widths = [
        math.prod(len(kinds[variable].fields) - (variable in factors) for variable in term if variable in kinds)
        for term in plan.terms
    ]
    if (total := sum(least_widths)) > limits.COLUMNS:
        widest = plan.label(int(np.argmax(least_widths)))
        raise StatregError(
            f"The design would have at least {total:,} columns, past the limit of {limits.COLUMNS:,}; most are from "
            f"{widest}."
        )
    present = {frozenset(term) for term in plan.terms}
    for term in plan.terms:
        crossed, numeric = factors.intersection(term), frozenset(term) - factors
        if 2 ** len(crossed) <= limits.MISSING_MARGINS:
            continue
        margins = (numeric.union(some) for k in range(len(crossed)) for some in itertools.combinations(crossed, k))
        if sum(margin not in present for margin in margins) > limits.MISSING_MARGINS:
            raise StatregError(
                f"An interaction of {len(crossed)} factors lacks most of its margins. Write interaction(a, b, ...)."
            )


def _pieces(plan: Plan, kinds: Mapping[int, Kind], names: tuple[str, ...], may_be_sparse: bool) -> tuple[Piece, ...]:
    @cache
    def coding(variable: int, reduced: bool) -> Coding:
        return _coding(plan, variable, kinds.get(variable), names[variable], reduced)

    def piece(number: int, columns: Iterable[str], codings: tuple[Coding, ...]) -> Piece:
        width = math.prod(len(coding.names) for coding in codings)
        plain = all(coding.is_plain for coding in codings)
        one_per_row = plain and all(coding.is_factor or len(coding.names) == 1 for coding in codings)
        coded = may_be_sparse and one_per_row and width >= SPARSE_FROM_COLUMNS
        found = Piece(number, tuple(itertools.islice(columns, width)), codings, plain, coded)
        if found.width < width:
            raise StatregError(f"Columns of {plan.label(number)} share a name. Rename its levels or columns.")
        return found

    for variable, kind in kinds.items():  # so that contrasts that do not suit their factor get a message of ours
        if isinstance(kind, Categorical) and kind.contrasts is not None:
            coding(variable, True)
    terms = dict(enumerate(plan.terms))
    undecided = _undecided_terms(plan, kinds)
    pieces = [
        piece(number, [":".join(names[v] for v in term)], tuple(coding(v, False) for v in term))
        for number, term in terms.items()
        if number not in undecided
    ]
    numbers = {name: variable for variable, name in enumerate(names)}
    for number, row in zip(undecided, _decide(undecided.values(), kinds, names).structure):
        columns = iter(row.columns)
        for scoped in row.scoped_terms:
            codings = tuple(coding(numbers[part.factor.expr], part.reduced) for part in scoped.factors)
            pieces.append(piece(number, columns, codings))
        assert next(columns, None) is None
    # Absorbed factors hold the constant, so the other terms are coded as if beside an intercept.
    return tuple(sorted((one for one in pieces if one.term != INTERCEPT or plan.intercept), key=lambda one: one.term))


def _undecided_terms(plan: Plan, kinds: Mapping[int, Kind]) -> dict[int, tuple[int, ...]]:
    """The terms whose columns formulaic must decide, and those that bear on their coding.

    Any other is a product of single numeric columns, which gives one column of its own name. formulaic would take
    seconds to say so for the thousands of terms of a wide table.
    """
    factors = _factors(kinds)
    crossed = {frozenset(term) - factors for term in plan.terms if not kinds.keys().isdisjoint(term)}
    terms: dict[int, tuple[int, ...]] = {INTERCEPT: ()} if plan.intercept or plan.absorbed else {}
    return terms | {number: term for number, term in enumerate(plan.terms) if frozenset(term) - factors in crossed}


def _decide(terms: Iterable[tuple[int, ...]], kinds: Mapping[int, Kind], names: tuple[str, ...]) -> ModelSpec:
    def no_rows(kind: Kind | None) -> Array:
        return np.zeros((len(kind.fields), 0)) if isinstance(kind, Multicolumn) else np.zeros(0)

    terms = list(terms)
    values = {variable: no_rows(kinds.get(variable)) for term in terms for variable in term}
    spec = _spec([_term(term, names) for term in terms], output="numpy")
    return spec.get_model_matrix(_evaluated(kinds, names, values, pd.RangeIndex(0))).model_spec


def _coding(plan: Plan, variable: int, kind: Kind | None, name: str, reduced: bool) -> Coding:
    if kind is None:
        return Coding(variable, (name,))
    if isinstance(kind, Multicolumn):
        return Coding(variable, tuple(f"{name}[{field}]" for field in kind.fields))
    levels, (contrasts, rank_reduced) = kind.levels, kind.coding(reduced)
    try:
        fields = contrasts.get_coding_column_names(levels, rank_reduced)
        form = contrasts.get_factor_format(levels, rank_reduced)
        names = tuple(form.format(name=name, field=field) for field in fields)
        if isinstance(contrasts, TreatmentContrasts):
            indices = dict(zip(levels, range(len(levels))))
            indicated = np.array([indices[field] for field in fields])
            return Coding(variable, names, is_factor=True, reduced=reduced, indicated=indicated)
        limits.check_memory(len(levels), len(levels), "Its contrast matrix", "Use treatment coding.")
        contrasts.get_coding_matrix(levels, rank_reduced)  # which checks its shape
    except ValueError as error:
        raise plan.variables[variable].error(f"The contrasts of {name} do not suit its levels. {error}") from None
    return Coding(variable, names, is_factor=True, reduced=reduced)


def _term(variables: Iterable[int], names: tuple[str, ...]) -> Term:
    if factors := [Factor(names[variable]) for variable in variables]:
        return Term(factors)
    one = "1"
    while one in names:  # formulaic would take the intercept for a column of that name
        one = f"({one})"
    return Term([Factor(one, eval_method="literal")])


def _spec(terms: list[Term], **settings: Any) -> ModelSpec:
    formula = SimpleFormula(terms, _ordering="none")
    return ModelSpec(formula, ModelFrameMaterializer.REGISTER_NAME, na_action="ignore", **settings)


def _evaluated(
    kinds: Mapping[int, Kind], names: tuple[str, ...], values: Mapping[int, Array], rows: pd.Index
) -> Evaluated:
    def for_formulaic(variable: int) -> FactorValues:
        if variable in kinds:
            return kinds[variable].for_formulaic(values[variable])
        return FactorValues(values[variable], kind="numerical")

    return Evaluated(rows, {names[variable]: for_formulaic(variable) for variable in values})


def evaluated(layout: Layout, values: Mapping[int, Array], rows: pd.Index) -> Evaluated:
    """`values` holds each factor's codes, and each numeric variable with one row for each of its columns."""
    return _evaluated(layout.kinds, layout.variable_names, values, rows)


def materialise(
    layout: Layout, frame: Evaluated, output: str, evaluate: Callable[[Any], Evaluated] | None = None
) -> ModelMatrix:
    """The layout's columns, as formulaic builds them. With `evaluate`, their `model_spec` takes other tables too."""
    names, chosen, structure = layout.variable_names, set(layout.names), []
    for _, group in itertools.groupby(layout.pieces, lambda piece: piece.term):
        pieces = list(group)
        term = _term(dict.fromkeys(coding.variable for piece in pieces[::-1] for coding in piece.codings), names)
        columns = [name for piece in pieces for name in piece.names if name in chosen]
        structure.append(EncodedTermStructure(term, [_scoped_term(piece, layout) for piece in pieces], columns))
    terms = [row.term for row in structure]
    spec = _spec(terms, materializer_params={"evaluate": evaluate}, output=output, structure=structure)
    return spec.get_model_matrix(frame)


def _scoped_term(piece: Piece, layout: Layout) -> ScopedTerm:
    def factor(variable: int) -> EvaluatedFactor:
        inputs = {Variable(name, roles=["value"], source="data") for name in layout.plan.variables[variable].inputs}
        return EvaluatedFactor(Factor(layout.variable_names[variable]), None, inputs)

    return ScopedTerm(ScopedFactor(factor(coding.variable), coding.reduced) for coding in piece.codings)
