"""The names of a model's coefficients, and the terms that they belong to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from statreg.lazy import lazy
from statreg.linalg import Array
from statreg.naming import find

INTERCEPT = -1  # in place of a term's number


class Part(NamedTuple):
    """One of the columns whose product a coefficient multiplies."""

    variable: str  # such as "g"
    name: str  # such as "g[T.b]"

    @staticmethod
    def of_level(variable: str, level: object) -> "Part":
        return Part(variable, f"{variable}[T.{level}]")

    @property
    def level(self) -> str:
        """Or a basis's number; nothing for a single numeric column."""
        return self.name[len(self.variable) + 1 : -1].removeprefix("T.")


@dataclass(frozen=True, eq=False)
class ParameterIndex:
    names: tuple[str, ...]
    term_of: Array  # for each coefficient, its term's number
    term_labels: Mapping[int, str]
    parts: tuple[tuple[Part, ...], ...]
    inputs: Mapping[str, str]  # for each variable that is made from one column of the data, that column
    levels: Mapping[str, tuple[str, ...]]  # of each factor whose columns indicate its levels
    references: tuple[Part, ...]  # the level that such a factor's columns leave out, named as if it had one
    across: Mapping[str, Array] = field(default_factory=dict)  # a column's coefficients in several equations

    @lazy
    def terms(self) -> dict[str, Array]:
        return {self.term_labels[term]: columns for term, columns in columns_by_term(self.term_of).items()}

    @lazy
    def groups(self) -> dict[str, Array]:
        """The coefficients that each name of a coefficient or of a term stands for."""
        return self.terms | dict(self.across) | {name: np.array([j]) for j, name in enumerate(self.names)}

    @lazy
    def baselines(self) -> dict[str, Part]:
        """By name, the reference levels from which a main effect's coefficients are differences."""
        singles = (parts[0] for parts in self.parts if len(parts) == 1)
        reduced = {part.variable for part in singles if part == Part.of_level(part.variable, part.level)}
        return {part.name: part for part in self.references if part.variable in reduced}

    @lazy
    def aliases(self) -> dict[str, Array]:
        """Further names, in which a column of the data stands for what is made of it: "race" for factor(race)."""
        found: dict[str, list[int]] = {}
        for j, parts in enumerate(self.parts):
            if parts:
                columns = [self.inputs.get(part.variable, part.variable) for part in parts]
                coefficient = ":".join(column + part.name[len(part.variable) :] for column, part in zip(columns, parts))
                for alias in {":".join(columns), coefficient}:
                    found.setdefault(alias, []).append(j)
        return {alias: np.array(columns) for alias, columns in found.items() if alias not in self.groups}

    def find(self, option: str, wanted: str | Iterable[str]) -> list[Array]:
        """The coefficients that each wanted name stands for."""
        known = [*self.groups.values(), *self.aliases.values()]
        return [known[k] for k in find(option, wanted, list(self.groups), list(self.aliases))]

    @lazy
    def unordered_names(self) -> list[frozenset[str]]:
        """For each coefficient, a key that ignores the order in which an interaction was typed."""
        return [
            frozenset(part.name for part in parts) or frozenset([name]) for name, parts in zip(self.names, self.parts)
        ]


def columns_by_term(term_of: Array) -> dict[int, Array]:
    order = np.argsort(term_of, kind="stable")
    starts = np.flatnonzero(np.diff(term_of[order], prepend=INTERCEPT))
    return dict(zip(term_of[order[starts]].tolist(), np.split(order, starts)[1:]))
