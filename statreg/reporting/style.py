"""The options that `summary()` and `compare()` share: which terms to show, and how."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from statreg.checks import check_fraction
from statreg.errors import StatregError, check_choice, counted
from statreg.linalg import Array
from statreg.naming import find, matches
from statreg.parameters import INTERCEPT, Part
from statreg.reporting.description import CoefficientTable

MOST_ROWS, ZEROS_SHOWN_UP_TO = 60, 25
FEW_COLUMNS = 12  # of a term whose coefficients are shown before those of larger ones
LARGEST_T = 1e6
ZEROED = -1.0  # the claim to a row of a coefficient that a penalty has set to zero


@dataclass(frozen=True)
class Style:
    labels: Mapping[str, str] | None = None
    digits: int = 4
    terms: str | Iterable[str] | None = None
    show: str = "both"
    stars: bool = False
    exponentiate: bool = False
    alpha: float = 0.05

    def __post_init__(self) -> None:
        check_choice("show", self.show, ["se", "ci", "both"])
        check_fraction("alpha", self.alpha)
        if not isinstance(self.digits, numbers.Integral) or not 1 <= self.digits <= 15:
            raise StatregError(f"digits= must be a whole number from 1 to 15, not {self.digits!r}.")
        if self.labels is not None and not isinstance(self.labels, Mapping):
            raise StatregError("labels= must be a dict from terms or coefficients to the text to show.")

    @property
    def shows_errors(self) -> bool:
        return self.show != "ci"

    @property
    def shows_intervals(self) -> bool:
        return self.show != "se"

    def rows(self, fits: Sequence[CoefficientTable], most: int = MOST_ROWS) -> tuple[list[str], list[str]]:
        """The coefficients to show, and notes on those left out."""
        first = _first_spellings(fits)
        names = list(dict.fromkeys(first.values()))
        if isinstance(self.terms, str) and self.terms == "all" and "all" not in names:
            return names, []
        if self.terms is not None:
            return _asked_for(fits, self.terms, first), []
        if len(names) <= ZEROS_SHOWN_UP_TO:
            return names, []
        claims = dict.fromkeys(names, ZEROED)
        for fit in fits:
            for name, claim in zip(fit.parameters.names, _claims(fit).tolist()):
                claims[first[name]] = max(claims[first[name]], claim)
        shown, notes = [name for name in names if claims[name] > ZEROED], []
        if len(shown) < len(names):
            notes.append(f"Not shown: {counted(len(names) - len(shown), 'coefficient')} of zero.")
        if len(shown) > most:
            notes.append(f'Shown: the clearest {most} of {len(shown):,} coefficients; terms="all" shows them all.')
            chosen = set(sorted(shown, key=lambda name: -claims[name])[:most])
            shown = [name for name in shown if name in chosen]
        return shown, notes

    def relabel(self, fits: Sequence[CoefficientTable], names: list[str]) -> list[str]:
        """A label for a coefficient replaces its name; one for a variable replaces that part of every name."""
        if not self.labels:
            return names
        parts = {name: parts for fit in fits for name, parts in zip(fit.parameters.names, fit.parameters.parts)}
        of_coefficient = _matched(self.labels, parts)
        of_variable = _matched(self.labels, (part.variable for product in parts.values() for part in product))

        def part_label(part: Part) -> str:
            variable = of_variable.get(part.variable, part.variable)
            return of_coefficient.get(part.name) or (f"{variable}: {part.level}" if part.level else variable)

        def label(name: str) -> str:
            if name in of_coefficient:
                return of_coefficient[name]
            if any(part.variable in of_variable for part in parts[name]):
                return " × ".join(map(part_label, parts[name]))
            return name

        return list(map(label, names))


def _matched(labels: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    """The labels, under the exact names that their keys stand for."""
    known = list(dict.fromkeys(names))
    return {known[k]: str(text) for key, text in labels.items() for k in matches(str(key), known)}


def _asked_for(fits: Sequence[CoefficientTable], terms: str | Iterable[str], first: dict[str, str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    aliases: dict[str, list[str]] = {}
    for fit in fits:
        for rows, named in ((groups, fit.parameters.groups), (aliases, fit.parameters.aliases)):
            for name, columns in named.items():
                rows.setdefault(name, []).extend(first[fit.parameters.names[j]] for j in columns)
    # One fit may have the column itself where another has a spline of it.
    listed = [rows + aliases.get(name, []) for name, rows in groups.items()] + list(aliases.values())
    return list(dict.fromkeys(name for k in find("terms=", terms, list(groups), list(aliases)) for name in listed[k]))


def _first_spellings(fits: Sequence[CoefficientTable]) -> dict[str, str]:
    """Each coefficient's name as the first fit that has it spells it, so that x:z and z:x share a row."""
    if len(fits) == 1:
        return {name: name for name in fits[0].parameters.names}
    by_key: dict[frozenset[str], str] = {}
    pairs = (pair for fit in fits for pair in zip(fit.parameters.names, fit.parameters.unordered_names))
    return {name: by_key.setdefault(key, name) for name, key in pairs}


def spellings(fits: Sequence[CoefficientTable], names: list[str]) -> list[list[str]]:
    """The names of rows, as each fit spells them."""
    first = _first_spellings(fits)
    by_fit = [{first[name]: name for name in fit.parameters.names} for fit in fits]
    return [[spelt.get(name, name) for name in names] for spelt in by_fit]


def _claims(fit: CoefficientTable) -> Array:
    """Each coefficient's claim to a row: the intercept's first, then those of small terms, and among equals by |t|."""
    term_of = fit.parameters.term_of
    with np.errstate(divide="ignore", invalid="ignore"):
        claims = np.minimum(np.nan_to_num(np.abs(fit.params / fit.columns["std_error"])), LARGEST_T)
    claims[np.bincount(term_of - INTERCEPT)[term_of - INTERCEPT] <= FEW_COLUMNS] += 10 * LARGEST_T
    claims[term_of == INTERCEPT] += 100 * LARGEST_T
    if fit.penalised:
        claims[fit.params == 0] = ZEROED
    return claims
