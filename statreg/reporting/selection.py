"""Which coefficients get a row, in a table or a plot of one fit or several."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from statreg.errors import StatregError, counted, listing
from statreg.linalg import Array
from statreg.naming import find, matches
from statreg.parameters import INTERCEPT
from statreg.reporting.cells import Cell, Row
from statreg.reporting.description import CoefficientTable
from statreg.reporting.labels import Labels
from statreg.reporting.style import Names, as_list

MOST_ROWS, ZEROS_SHOWN_UP_TO = 60, 25
FEW_COLUMNS = 12  # a factor with more is taken for a control, whose levels are not of interest one by one
LARGEST_T = 1e6
ZEROED = -1.0  # the claim to a row of a coefficient that a penalty has set to zero


class Chosen(NamedTuple):
    names: list[str]
    notes: list[str]  # on those that there was no room for
    hidden: int = 0  # their number


class Coefficients:
    """Those of all the fits, each named as the first fit that has it spells it, so that x:z and z:x are one."""

    def __init__(self, fits: Sequence[CoefficientTable]) -> None:
        self.fits = fits
        if len(fits) == 1:
            self._first = {name: name for name in fits[0].parameters.names}
        else:
            by_key: dict[frozenset[str], str] = {}
            pairs = (pair for fit in fits for pair in zip(fit.parameters.names, fit.parameters.unordered_names))
            self._first = {name: by_key.setdefault(key, name) for name, key in pairs}
        self.names = list(dict.fromkeys(self._first.values()))

    @property
    def intercepts(self) -> set[str]:
        """Or the cuts that take their place."""
        indices = (fit.parameters for fit in self.fits)
        return {index.names[j] for index in indices for j in np.flatnonzero(index.term_of == INTERCEPT)}

    def spelt(self, fit: CoefficientTable, names: Sequence[str]) -> list[str]:
        """As one of the fits spells them."""
        own = {self._first[name]: name for name in fit.parameters.names}
        return [own.get(name, name) for name in names]

    def named(self, option: str, wanted: Names) -> list[str]:
        """Those that the user's terms, variables and coefficients stand for."""
        groups: dict[str, list[str]] = {}
        aliases: dict[str, list[str]] = {}
        for fit in self.fits:
            for rows, known in ((groups, fit.parameters.groups), (aliases, fit.parameters.aliases)):
                for name, columns in known.items():
                    rows.setdefault(name, []).extend(self._first[fit.parameters.names[j]] for j in columns)
        # One fit may have the column itself where another has a spline of it.
        listed = [rows + aliases.get(name, []) for name, rows in groups.items()] + list(aliases.values())
        return list(
            dict.fromkeys(name for k in find(option, wanted, list(groups), list(aliases)) for name in listed[k])
        )

    def indicated(self, indicate: Mapping[str, Names] | None, labels: Labels) -> tuple[list[Row], set[str]]:
        """Rows that say which fits have some terms, and the coefficients that those rows replace.

        An absorbed factor gets one unasked, in which a fit that has it among its terms counts too.
        """
        absorbed = list(dict.fromkeys(name for fit in self.fits for name in fit.absorbed))
        if not indicate and not absorbed:
            return [], set()
        wanted = {str(text): list(map(str, as_list(terms))) for text, terms in (indicate or {}).items()}
        asked = {absorbed[k] for terms in wanted.values() for term in terms for k in matches(term, absorbed)}
        unasked = [name for name in absorbed if name not in asked]
        texts = [" × ".join(map(labels.variable, name.split(":"))) + " effects" for name in unasked]
        rows, replaced, owned = [], set(), list(map(self._in_use, self.fits))
        for text, terms in [*wanted.items(), *((text, [name]) for text, name in zip(texts, unasked))]:
            if not terms:
                raise StatregError(f"indicate= gives no terms for {text!r}.")
            members = [self._of_term(term, is_absorbed=bool(matches(term, absorbed))) for term in terms]
            present = [
                [bool(matches(term, fit.absorbed)) or not names.isdisjoint(own) for term, names in zip(terms, members)]
                for fit, own in zip(self.fits, owned)
            ]
            rows.append(Row(text, tuple(Cell("Yes" if all(has) else "Some" if any(has) else "No") for has in present)))
            replaced |= set().union(*members) if text in wanted else set()
        return rows, replaced

    def _of_term(self, term: str, is_absorbed: bool) -> set[str]:
        if not is_absorbed:
            return set(self.named("indicate=", term))
        indices = (fit.parameters for fit in self.fits)
        return {
            self._first[name]
            for index in indices
            for name, parts in zip(index.names, index.parts)
            if parts and all(part.variable in index.levels for part in parts)
            if matches(term, [":".join(index.inputs.get(part.variable, part.variable) for part in parts)])
        }

    def _in_use(self, fit: CoefficientTable) -> set[str]:
        pairs = zip(fit.parameters.names, fit.params.tolist())
        return {self._first[name] for name, value in pairs if value or not fit.penalised}

    def choose(self, terms: Names | None, labels: Labels, without: set[str], most: int = MOST_ROWS) -> Chosen:
        if terms == "all" and "all" not in self.names:
            return Chosen([name for name in self.names if name not in without], [])
        if terms is not None:
            return Chosen(self.named("terms=", terms), [])
        names = [name for name in self.names if name not in without]
        if len(names) <= min(ZEROS_SHOWN_UP_TO, most):
            return Chosen(names, [])
        claims = dict.fromkeys(self.names, ZEROED)
        for fit in self.fits:
            for name, claim in zip(fit.parameters.names, _claims(fit).tolist()):
                claims[self._first[name]] = max(claims[self._first[name]], claim)
        shown, notes = [name for name in names if claims[name] > ZEROED], []
        if len(shown) < len(names):
            notes.append(f"Not shown: {counted(len(names) - len(shown), 'coefficient')} of zero.")
        count, (shown, controls) = len(shown), self._without_controls(shown, most)
        if controls:
            omitted = f"{count - len(shown):,} coefficients of {listing(map(labels.term, controls))}"
            notes.append(f'Not shown: {omitted}; terms="all" shows them.')
        if len(shown) > most:
            notes.append(f'Shown: the clearest {most} of {len(shown):,} coefficients; terms="all" shows them all.')
            clearest = set(sorted(shown, key=lambda name: -claims[name])[:most])
            shown = [name for name in shown if name in clearest]
        return Chosen(shown, notes, len(names) - len(shown))

    def _without_controls(self, names: list[str], most: int) -> tuple[list[str], list[str]]:
        """Factors of many levels go whole, until the rest fits: pure dummies before slopes, and the widest first."""
        controls: dict[str, tuple[bool, set[str]]] = {}
        for parameters in (fit.parameters for fit in self.fits if len(names) > most):
            for term, columns in parameters.terms.items():
                coded = [part.variable in parameters.levels for part in parameters.parts[columns[0]]]
                if any(coded) and len(columns) > FEW_COLUMNS:
                    members = controls.setdefault(term, (all(coded), set()))[1]
                    members.update(self._first[parameters.names[j]] for j in columns)
        dropped: list[str] = []
        for term, (_, members) in sorted(controls.items(), key=lambda item: (not item[1][0], -len(item[1][1]))):
            rest = [name for name in names if name not in members]
            if most < len(names) != len(rest) and set(rest) - {"Intercept"}:
                names, dropped = rest, [*dropped, term]
        return names, dropped


def _claims(fit: CoefficientTable) -> Array:
    """Each coefficient's claim to a row: the intercept's first, then those of small terms, and among equals by |t|."""
    term_of = fit.parameters.term_of
    with np.errstate(divide="ignore", invalid="ignore"):
        claims = np.minimum(np.nan_to_num(np.abs(fit.params / fit.columns["std_error"])), LARGEST_T)
    widths = np.bincount(term_of - INTERCEPT)[term_of - INTERCEPT]
    claims += 10 * LARGEST_T * np.sum([widths <= FEW_COLUMNS, widths <= 2, term_of == INTERCEPT], axis=0)
    if fit.penalised:
        claims[fit.params == 0] = ZEROED
    return claims
