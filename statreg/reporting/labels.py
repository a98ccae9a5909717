"""The text that stands for a variable, a level or a coefficient."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from statreg.errors import StatregError, listing, suggestion
from statreg.naming import Spellings, respelt
from statreg.parameters import Part
from statreg.reporting.description import Naming

_WORD = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|[\w.]+(?![\w.]|\s*[(]|=[^=])""")  # not a function's or a keyword's
_POWER = re.compile(r"I\((`[^`]*`|[\w.]+) ?(?:\*\*|\^) ?([23])\)")
TRUTHS = {"False", "True"}


@dataclass
class Vocabulary:
    """The names that a label can be given for."""

    parts: dict[str, tuple[Part, ...]] = field(default_factory=dict)  # of each coefficient, reference level and term
    inputs: dict[str, str] = field(default_factory=dict)  # as in `ParameterIndex`
    levels: dict[str, Sequence[str]] = field(default_factory=dict)
    used: dict[str, None] = field(default_factory=dict)  # the columns and responses of the models
    columns: dict[str, None] = field(default_factory=dict)  # all those of the data

    @staticmethod
    def of(fits: Iterable[Naming]) -> "Vocabulary":
        known = Vocabulary()
        for fit in fits:
            parameters = fit.parameters
            known.parts |= zip(parameters.names, parameters.parts)
            known.parts |= {part.name: (part,) for part in parameters.references}
            for term, columns in parameters.terms.items():
                known.parts[term] = tuple(Part(one.variable, one.variable) for one in parameters.parts[columns[0]])
            for variable, levels in parameters.levels.items():
                known.levels[variable] = list(dict.fromkeys([*known.levels.get(variable, []), *levels]))
            known.inputs |= parameters.inputs
            known.used |= dict.fromkeys([*parameters.inputs.values(), fit.response])
            known.columns |= dict.fromkeys(fit.data_columns)
        return known

    def by_column(self, part: Part) -> Part:
        """With a column of the data in place of what is made of it: race[T.2] for factor(race)[T.2]."""
        column = self.inputs.get(part.variable, part.variable)
        return Part(column, column + part.name[len(part.variable) :])

    def names(self) -> list[str]:
        singles = dict.fromkeys(part for parts in self.parts.values() for part in parts)
        products = (":".join(self.by_column(part).name for part in parts) for parts in self.parts.values() if parts)
        spellings = (name for part in singles for name in (*part, *self.by_column(part)))
        return list(dict.fromkeys([*self.used, *self.parts, *spellings, *products, *self.columns]))

    def is_for_another_table(self, key: str) -> bool:
        """One dict may serve a whole paper, so a key may speak of columns, or of values, that are not shown here."""
        variable, bracket, _ = key.partition("[")
        if bracket and variable in self.columns:
            return variable not in {self.inputs.get(factor, factor) for factor, known in self.levels.items() if known}
        mentioned = {word.strip("`") for word in _WORD.findall(key)} & self.columns.keys()
        return bool(mentioned) and mentioned.isdisjoint(self.used)


class Line(NamedTuple):
    """Of a list in which a factor's levels stand under its name, which is a line without a coefficient."""

    label: str
    name: str | None
    depth: int = 0


class Labels:
    """A label for a coefficient replaces its name. One for a variable or a level replaces that part of every name."""

    def __init__(self, given: Mapping[str, str] | None, known: Vocabulary) -> None:
        if given is not None and not isinstance(given, Mapping):
            raise StatregError("labels= must be a dict from terms or coefficients to the text to show.")
        self._known = known
        self._texts: dict[str, str] = {}
        names = known.names() if given else []
        spellings = Spellings(names)
        for key, text in ((str(key), str(text)) for key, text in (given or {}).items()):
            found = [names[k] for k in spellings.matches(key)]
            if not found and not known.is_for_another_table(key):
                raise StatregError(
                    f"labels= names {key!r}, which is not in the model or its data.{suggestion(key, names)} "
                    f"It has {listing(known.used or known.parts, 12)}."
                )
            self._texts |= dict.fromkeys(found or [respelt(key)], text)

    def variable(self, name: str) -> str:
        """Such as "race", "factor(race)" or "log(income)"."""
        if name in self._texts or not self._texts:
            return self._texts.get(name, name)
        column, levels = self._known.inputs.get(name), self._known.levels.get(name)
        if column in self._texts and levels is not None and not TRUTHS.issuperset(levels or [""]):
            return self._texts[column]
        if "(" not in name or name in self._known.columns:  # a column, whose words are not other columns
            return name
        text = _WORD.sub(lambda word: self._texts.get(word[0].strip("`"), word[0]), name)
        if text != name and (power := _POWER.fullmatch(name)):
            return self.variable(power[1].strip("`")) + {"2": "²", "3": "³"}[power[2]]
        return text[2:-1] if text != name and name.startswith("I(") and name.endswith(")") else text

    def level(self, variable: str, level: object) -> str:
        """It has one name where the factor has a reference level, and another where it has none."""
        reduced, full = Part.of_level(variable, level), Part(variable, f"{variable}[{level}]")
        return self._given([reduced]) or self._given([full]) or str(level)

    def term(self, name: str) -> str:
        """Or a coefficient."""
        parts = self._known.parts.get(name)
        if not self._texts or name in self._texts or not parts:
            return self._texts.get(name, name)
        if whole := self._given(parts):
            return whole
        levels = ", ".join(self.level(part.variable, part.level) for part in parts if part.level)
        if len(parts) > 1 and (term := self._given([Part(part.variable, part.variable) for part in parts])):
            return f"{term}: {levels}"
        texts = [self._part(part) for part in parts]
        is_labelled = any(self._given([part]) or self.variable(part.variable) != part.variable for part in parts)
        return " × ".join(texts) if is_labelled else name

    def lines(self, names: Sequence[str], references: Collection[Part]) -> list[Line]:
        """A factor's coefficients go together, with any of these reference levels in its place among them."""
        singles = {name: parts[0] for name in names if len(parts := self._known.parts[name]) == 1}
        members: dict[str, dict[str, Part]] = {}
        for part in (*singles.values(), *references):
            if part.variable in self._known.levels and (part.name in singles or part.variable in members):
                members.setdefault(part.variable, {})[part.name] = part
        lines = []
        for name in names:
            factor = singles[name].variable if name in singles else ""
            if factor not in self._known.levels:
                lines.append(Line(self.term(name), name))
            elif factor in members:
                places = {level: place for place, level in enumerate(self._known.levels[factor])}
                ordered = sorted(members.pop(factor).values(), key=lambda part: places.get(part.level, len(places)))
                lines.append(Line(self.variable(factor), None))
                lines += [Line(self._given([part]) or part.level, part.name, 1) for part in ordered]
        return lines

    def references(self, references: Iterable[Part], shown: Iterable[str]) -> dict[Part, str]:
        """Those of the factors that have a part in the coefficients shown, each as "g = a"."""
        variables = {part.variable for name in shown for part in self._known.parts[name]}
        wanted = (part for part in references if part.variable in variables)
        return {part: f"{self.variable(part.variable)} = {self._given([part]) or part.level}" for part in wanted}

    def _part(self, part: Part) -> str:
        variable = self.variable(part.variable)
        return self._given([part]) or (f"{variable}: {part.level}" if part.level else variable)

    def _given(self, parts: Sequence[Part]) -> str | None:
        """The label of just this product, under the model's name for it or the data's."""
        if not self._texts:
            return None
        spellings = [":".join(part.name for part in parts)]
        if len(parts) > 1 or parts[0].level:  # a column's own label is not that of its logarithm
            spellings.append(":".join(self._known.by_column(part).name for part in parts))
        found = (self._texts.get(name) or self._texts.get(respelt(name)) for name in spellings)
        return next(filter(None, found), None)
