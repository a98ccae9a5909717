"""Solving D'WD a = b for the effects a of several factors.

The largest factor's block is diagonal, so it is eliminated exactly. That leaves a system S in the other factors'
levels, on the cross-tabulation rather than the rows, which `remainder.py` solves. D has dependent columns: within each
connected group of two factors' levels, a constant can move from one to the other (Abowd, Creecy and Kramarz 2002). So
the first level of the smaller factor in each such group is held at zero.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from statreg.design.levels.indicators import Indicators, LevelGram, largest_first, spans
from statreg.design.levels.remainder import DenseRemainder, IterativeRemainder, Remainder, through_first
from statreg.lazy import lazy
from statreg.linalg import Array

MOST_DENSE = 3000  # levels, of all but the largest factor
CHUNK_CELLS = 2**21


class Connection(NamedTuple):
    """The connected group of each level of two factors."""

    factors: tuple[int, int]
    groups: tuple[Array, Array]


class LevelSystem:
    """A level without weight gets an effect of zero."""

    def __init__(self, gram: LevelGram) -> None:
        self.sizes, self.diagonal = gram.sizes, gram.diagonal
        self.first, *self.others = largest_first(self.sizes)
        self._spans = spans(self.sizes)
        self._own = self._spans[self.first]
        self._inverse = _reciprocal(self.diagonal[self._own])
        self._tables = {pair: crossing.matrix() for pair, crossing in gram.crossings.items()}
        self.free = self.diagonal > 0  # the levels whose effects are solved for
        self._remainder: Remainder | None = None
        if self.others:
            self._rest = np.concatenate([np.arange(self._spans[k].start, self._spans[k].stop) for k in self.others])
            self._cross = _side_by_side([self._tables[self.first, k] for k in self.others])
            self._remainder = self._reduced()
            self.free[self._rest] = self._remainder.free

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.free))

    def dot(self, effects: Array) -> Array:
        product = self.diagonal * effects
        for (j, k), table in self._tables.items():
            product[self._spans[j]] += table @ effects[self._spans[k]]
            product[self._spans[k]] += table.T @ effects[self._spans[j]]
        return product

    def solve(self, right: Array) -> Array:
        """For a vector, or for each column of a matrix."""
        inverse = self._inverse if right.ndim == 1 else self._inverse[:, None]
        alone = right[self._own] * inverse
        if self._remainder is None:
            return alone
        effects, given = np.empty(right.shape), right[self._rest]
        effects[self._rest] = rest = self._remainder.solve(given - self._cross.T @ alone, given)
        effects[self._own] = alone - (self._cross @ rest) * inverse
        return effects

    def forms(self, rows: Indicators) -> Array:
        """d'(D'WD)^- d for each row d: the effects' share of its leverage, for each unit of its weight.

        Where the remainder is too large to invert, its diagonal stands in for it.
        """
        own = rows.codes[self.first]
        if self._remainder is None:
            return self._inverse[own]
        places = [span.start + rows.codes[k] for k, span in zip(self.others, self._rest_spans)]
        forms = self._inverse[own]
        if isinstance(self._remainder, IterativeRemainder):
            table, spreads = sparse.csr_array(self._cross), self._remainder.inverse_diagonal
            shares = [table[own, place] * forms for place in places]
            return forms + sum((1 - share) ** 2 * spreads[place] for share, place in zip(shares, places))
        assert isinstance(self._remainder, DenseRemainder)
        inverse = self._remainder.inverse
        forms += sum(inverse[a, b] for a in places for b in places)
        order = np.argsort(own, kind="stable")
        levels, starts, which = np.unique(own[order], return_index=True, return_inverse=True)
        size = max(CHUNK_CELLS // len(inverse), 1)
        for start, members in zip(range(0, len(levels), size), np.split(np.arange(len(own)), starts[size::size])):
            some = levels[start : start + size]
            means = self._cross[some] * self._inverse[some, None]  # of the other factors' dummies, at each level
            moved, local, chosen = means @ inverse, which[members] - start, order[members]
            shared = np.asarray((means * moved).sum(axis=1)).ravel()
            forms[chosen] += shared[local] - 2 * sum(moved[local, place[chosen]] for place in places)
        return forms

    @lazy
    def connections(self) -> list[Connection]:
        """For the pairs of factors whose levels fall into more than one connected group."""
        found = (Connection(pair, _bipartite_groups(table)) for pair, table in self._tables.items())
        return [one for one in found if np.ptp(one.groups[1][self.diagonal[self._spans[one.factors[1]]] > 0])]

    @lazy
    def _rest_spans(self) -> list[slice]:
        return spans(tuple(self.sizes[k] for k in self.others))

    def _reduced(self) -> Remainder:
        among = sparse.diags_array(self.diagonal[self._rest], format="csr")
        if len(self.others) > 1:
            blocks = [[self._block(j, k) for k in self.others] for j in self.others]
            among = among + sparse.block_array(blocks, format="csr")
        if len(self._rest) > MOST_DENSE:
            linked = [_bipartite_groups(self._tables[self.first, k])[1] for k in self.others]
            return IterativeRemainder(among, sparse.csr_array(self._cross), self._inverse, self._unpinned(linked))
        shared = through_first(self._cross, self._inverse)
        linked = [_groups(shared[span, span]) for span in self._rest_spans]
        reduced = among.toarray() - (shared.toarray() if sparse.issparse(shared) else shared)
        return DenseRemainder(reduced, among.diagonal(), self._unpinned(linked), may_be_singular=len(self.others) > 1)

    def _block(self, j: int, k: int) -> Any:
        if j == k:
            return sparse.csr_array((self.sizes[j],) * 2)
        return sparse.csr_array(self._tables[j, k] if (j, k) in self._tables else self._tables[k, j].T)

    def _unpinned(self, linked: list[Array]) -> Array:
        """`linked` has the groups that the largest factor makes of each other one's levels; another may make more."""
        free = self.free[self._rest]
        for place, (k, span) in enumerate(zip(self.others, self._rest_spans)):
            present = np.flatnonzero(free[span])
            rivals = [linked[place], *(_bipartite_groups(self._tables[j, k])[1] for j in self.others[:place])]
            firsts = max((np.unique(groups[present], return_index=True)[1] for groups in rivals), key=len)
            free[span.start + present[firsts]] = False
        return free


def _reciprocal(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros(len(values)), where=values > 1e-300)


def _side_by_side(tables: list[Any]) -> Any:
    if len(tables) == 1:
        return tables[0]
    if any(map(sparse.issparse, tables)):
        return sparse.csr_array(sparse.hstack(list(map(sparse.csr_array, tables)), format="csr"))
    return np.hstack(tables)


def _groups(links: Any) -> Array:
    from scipy.sparse.csgraph import connected_components

    if not sparse.issparse(links) and links[0].all():
        return np.zeros(len(links), int)
    return connected_components(sparse.csr_array(links), directed=False)[1]


def _bipartite_groups(table: Any) -> tuple[Array, Array]:
    """Of its rows, and of its columns."""
    table, (rows, columns) = sparse.csr_array(table), table.shape
    ends = np.append(table.indptr, np.full(columns, table.nnz, table.indptr.dtype))
    groups = _groups(sparse.csr_array((table.data, table.indices + rows, ends), (rows + columns,) * 2))
    return groups[:rows], groups[rows:]
