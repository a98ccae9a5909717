"""Finding the terms and coefficients that a user names, in any spelling."""

import re
from collections.abc import Callable, Iterable, Sequence

from statreg.errors import StatregError, listing, suggestion


def squeeze(name: str) -> str:
    return re.sub(r"[\s`]", "", name).replace("^", "**").replace('"', "'")


def respelt(name: str) -> str:
    """The same for R's and Python's names of a function, and with or without the T. before a level."""
    text = re.sub(r"(?<![\w.])(?:np|numpy)\.(?=\w+\()", "", squeeze(name))
    return re.sub(r"(?<![\w.])(?:as\.factor|C)\(", "factor(", text).replace("[T.", "[")


def _unordered(name: str) -> str:
    """The same for any order of an interaction's variables, and without the brackets that & and | need in Python."""
    text = re.sub(r"(?<![\w.])\(([^()&|]*)\)(?=[&|])|(?<=[&|])\(([^()&|]*)\)", r"\1\2", respelt(name))
    return ":".join(sorted(text.split(":")))


class Spellings:
    """Names to look many others up among. Each is respelt at most once."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._places: dict[Callable[[str], str], dict[str, list[int]]] = {}

    def matches(self, wanted: str) -> list[int]:
        """The places of the names that match best."""
        forms: tuple[Callable[[str], str], ...] = (str, squeeze, _unordered)
        for form in forms:
            if form not in self._places:
                self._places[form] = {}
                for index, name in enumerate(self._names):
                    self._places[form].setdefault(form(name), []).append(index)
            if found := self._places[form].get(form(wanted)):
                return found
        return []


def matches(wanted: str, names: Sequence[str]) -> list[int]:
    return Spellings(names).matches(wanted)


def find(option: str, wanted: str | Iterable[str], names: Sequence[str], aliases: Sequence[str] = ()) -> list[int]:
    """The place of each wanted name, among `names` followed by the `aliases` that serve where none of those does."""
    indices, known, among, or_among = [], [*names, *aliases], Spellings(names), Spellings(aliases)
    for name in [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted:
        found = among.matches(str(name)) or [len(names) + k for k in or_among.matches(str(name))]
        if len(found) > 1:
            raise StatregError(f"{option} names {name!r}, which could be {listing(repr(known[k]) for k in found)}.")
        if not found:
            raise StatregError(
                f"{option} names {name!r}, which is not in the model.{suggestion(name, names)} "
                f"It has {listing(names, 12)}."
            )
        indices += found
    return indices
