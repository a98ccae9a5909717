"""The options that `summary()` and `compare()` share: which terms to show, and how."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from statreg.errors import StatregError, check_choice, counted
from statreg.formula.layout import Layout
from statreg.inference.inference import Inference
from statreg.linalg import Array
from statreg.naming import find, matches
from statreg.options import check_fraction

MOST_ROWS, ZEROS_SHOWN_UP_TO = 60, 25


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

    def rows(self, fits: Sequence[Inference], most: int = MOST_ROWS) -> tuple[list[str], list[str]]:
        """The coefficients to show, and notes on those left out."""
        first = _first_spellings(fits)
        names = list(dict.fromkeys(first.values()))
        if isinstance(self.terms, str) and self.terms == "all" and "all" not in names:
            return names, []
        if self.terms is not None:
            groups: dict[str, list[str]] = {}
            for layout in (fit.model.layout for fit in fits):
                for name, columns in layout.groups.items():
                    groups.setdefault(name, []).extend(first[layout.names[j]] for j in columns)
            listed = list(groups.values())
            return list(dict.fromkeys(name for k in find("terms=", self.terms, list(groups)) for name in listed[k])), []
        if len(names) <= ZEROS_SHOWN_UP_TO:
            return names, []
        strength = dict.fromkeys(names, -1.0)
        for fit in fits:
            for name, value in zip(fit.model.layout.names, _strengths(fit).tolist()):
                strength[first[name]] = max(strength[first[name]], value)
        shown = [name for name in names if strength[name] >= 0]
        notes = [f"Not shown: {counted(len(names) - len(shown), 'coefficient')} of zero."] * (len(shown) < len(names))
        if len(shown) > most:
            notes.append(f'Shown: the clearest {most} of {len(shown):,} coefficients; terms="all" shows them all.')
            chosen = set(sorted(shown, key=lambda name: -strength[name])[:most])
            shown = [name for name in shown if name in chosen]
        return shown, notes

    def relabel(self, fits: Sequence[Inference], names: list[str]) -> list[str]:
        """A label for a coefficient replaces its name; one for a variable replaces that part of every name."""
        if not self.labels:
            return names
        known = list(dict.fromkeys(name for fit in fits for name in fit.model.layout.names))
        variables = list(dict.fromkeys(variable.label for fit in fits for variable in fit.model.layout.plan.variables))
        whole = {known[k]: str(text) for key, text in self.labels.items() for k in matches(str(key), known)}
        parts = {variables[k]: str(text) for key, text in self.labels.items() for k in matches(str(key), variables)}
        composed: dict[str, str] = {}
        for fit in fits:
            composed |= _composed(fit.model.layout, parts, whole)
        return [whole.get(name, composed.get(name, name)) for name in names]


def _first_spellings(fits: Sequence[Inference]) -> dict[str, str]:
    """Each coefficient's name as the first fit that has it spells it, so that x:z and z:x share a row."""
    if len(fits) == 1:
        return {name: name for name in fits[0].model.layout.names}
    by_key: dict[frozenset[str], str] = {}
    pairs = (pair for fit in fits for pair in zip(fit.model.layout.names, fit.model.layout.unordered_names))
    return {name: by_key.setdefault(key, name) for name, key in pairs}


def spellings(fits: Sequence[Inference], names: list[str]) -> list[list[str]]:
    """The names of rows, as each fit spells them."""
    first = _first_spellings(fits)
    own = [{first[name]: name for name in fit.model.layout.names} for fit in fits]
    return [[spelt.get(name, name) for name in names] for spelt in own]


def _strengths(fit: Inference) -> Array:
    """A rank for each coefficient's claim to a row: -1 for a zero, and highest for terms of few columns."""
    params, term_of = fit.solution.params, fit.model.layout.term_of
    with np.errstate(divide="ignore", invalid="ignore"):
        size = np.clip(np.nan_to_num(np.abs(params / fit.bse), nan=0, posinf=1e6), 0, 1e6)
    size += 1e7 * (np.bincount(term_of + 1)[term_of + 1] <= 12) + 1e8 * (term_of < 0)
    return np.where((params == 0) & bool(fit.options.penalty), -1, size)


def _composed(layout: Layout, parts: dict[str, str], whole: dict[str, str]) -> dict[str, str]:
    composed: dict[str, str] = {}
    for piece in layout.pieces:
        labels = [layout.plan.variables[coding.variable].label for coding in piece.codings]
        if not any(label in parts for label in labels):
            continue
        names: list[tuple[list[str], list[str]]] = [([], [])]
        for label, coding in zip(labels, piece.codings):
            levels = [name[len(label) + 1 : -1].removeprefix("T.") for name in coding.names]
            shown = [
                whole.get(n) or parts.get(label, label) + (f": {v}" if v else "") for n, v in zip(coding.names, levels)
            ]
            names = [([*old, name], [*new, text]) for name, text in zip(coding.names, shown) for old, new in names]
        composed |= {":".join(old): " × ".join(new) for old, new in names}
    return composed
