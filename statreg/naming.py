"""Finding the terms and coefficients that a user names, in any spelling."""

import re
from collections.abc import Iterable, Sequence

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


def matches(wanted: str, names: Sequence[str]) -> list[int]:
    """The places of the names that match best."""
    for form in (str, squeeze, _unordered):
        key = form(wanted)
        if found := [index for index, name in enumerate(names) if form(name) == key]:
            return found
    return []


def find(option: str, wanted: str | Iterable[str], names: Sequence[str], aliases: Sequence[str] = ()) -> list[int]:
    """The place of each wanted name, among `names` followed by the `aliases` that serve where none of those does."""
    indices, known = [], [*names, *aliases]
    for name in [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted:
        found = matches(str(name), names) or [len(names) + k for k in matches(str(name), aliases)]
        if len(found) > 1:
            raise StatregError(f"{option} names {name!r}, which could be {listing(repr(known[k]) for k in found)}.")
        if not found:
            raise StatregError(
                f"{option} names {name!r}, which is not in the model.{suggestion(name, names)} "
                f"It has {listing(names, 12)}."
            )
        indices += found
    return indices
