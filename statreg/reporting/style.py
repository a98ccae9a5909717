"""The options of a table, checked, and the numbers that they give."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from statreg.checks import check_fraction, number
from statreg.errors import StatregError, check_choice
from statreg.lazy import lazy
from statreg.reporting import cells
from statreg.reporting.cells import Cell

Names = str | Iterable[str]
Notes = str | Sequence[str] | Literal[False]
USUAL_STARS = (0.05, 0.01, 0.001)
MOST_STARS = 4

_check_digits = number("a whole number from 1 to 15", lambda x: 1 <= x <= 15, int)
_check_decimals = number("a whole number from 0 to 15", lambda x: 0 <= x <= 15, int)


def as_list(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


@dataclass(frozen=True)
class Style:
    labels: Mapping[str, str] | None = None
    digits: int = 4
    decimals: int | None = None
    terms: Names | None = None
    indicate: Mapping[str, Names] | None = None
    stats: Names | Mapping[str, str] | None = None
    show: Names | None = None
    stars: bool | Sequence[float] = False
    exponentiate: bool = False
    alpha: float = 0.05
    layout: str = "long"
    title: str | None = None
    notes: Notes = ()

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> "Style":
        """From those arguments of a public call that are a table's options."""
        return Style(**{field.name: arguments[field.name] for field in fields(Style) if field.name in arguments})

    def __post_init__(self) -> None:
        settled: dict[str, Any] = {"digits": _check_digits("digits", self.digits)}
        if self.decimals is not None:
            settled["decimals"] = _check_decimals("decimals", self.decimals)
        if self.terms is not None and not isinstance(self.terms, str):
            settled["terms"] = as_list(self.terms)
        if self.show is not None:
            settled["show"] = as_list(self.show)
        self.__dict__.update(settled)
        for part in self.show or []:
            check_choice("show", part, ["se", "ci", "both", "p"])
        check_choice("layout", self.layout, ["long", "wide"])
        check_fraction("alpha", self.alpha)
        if self.indicate is not None and not isinstance(self.indicate, Mapping):
            raise StatregError(
                'indicate= must be a dict from a row\'s text to terms, such as {"Year effects": "year"}.'
            )

    @property
    def is_wide(self) -> bool:
        return self.layout == "wide"

    @property
    def level(self) -> str:
        return f"{100 - 100 * self.alpha:g}%"

    def shows(self, *default: str) -> set[str]:
        """Which of "se", "ci" and "p" go with an estimate."""
        asked = default if self.show is None else self.show
        parts = {part for name in asked for part in (["se", "ci"] if name == "both" else [name])}
        return parts | {"ci"} if self.is_wide and "se" not in parts else parts

    @lazy
    def star_limits(self) -> list[float]:
        """The p-values that earn one star, two and so on."""
        if isinstance(self.stars, bool | np.bool_ | int | None):
            return list(USUAL_STARS) if self.stars else []
        limits = [check_fraction("stars", limit) for limit in as_list(self.stars)]
        if len(set(limits)) < len(limits) or len(limits) > MOST_STARS:
            raise StatregError(f"stars= takes up to {MOST_STARS} different p-values, such as (0.1, 0.05, 0.01).")
        return sorted(limits, reverse=True)

    def stars_for(self, p: float) -> str:
        return "*" * sum(p < limit for limit in self.star_limits)

    @property
    def stars_note(self) -> str:
        keys = ", ".join(f"{'*' * count} p < {limit:g}" for count, limit in enumerate(self.star_limits, 1))
        return keys and f"{keys}."

    def numbers(self, companions: Iterable[float], crowded: bool = False) -> Callable[[float], Cell]:
        """For numbers that are read together, in a row that may be `crowded` with them."""
        if (places := self.decimals) is not None:
            return lambda value: cells.decimal(value, places)
        return cells.in_one_notation(companions, self.digits, crowded)

    def number(self, value: float) -> Cell:
        return self.numbers([value])(value)

    def p_value(self, p: float) -> Cell:
        return cells.p_value(p, 4 if self.decimals is None and not self.is_wide else max(self.decimals or 0, 3))

    def titled(self, default: str) -> str:
        return default if self.title is None else str(self.title)

    def annotated(self, legend: Iterable[str], remarks: Iterable[str]) -> list[str]:
        """The notes beneath a table: how to read it, what to know of the fits, and the user's own."""
        own = [] if isinstance(self.notes, bool | None) else map(str, as_list(self.notes))
        notes = [" ".join(filter(None, legend)), *([] if self.notes is False else remarks), *own]
        return list(filter(None, dict.fromkeys(notes)))
