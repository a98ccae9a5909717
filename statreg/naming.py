"""Finding the terms and coefficients that a user names, in any spacing."""

import re
from collections.abc import Iterable, Sequence

from statreg.errors import StatregError, listing, suggestion


def squeeze(name: str) -> str:
    return re.sub(r"[\s`]", "", name).replace("^", "**").replace('"', "'")


def _unordered(name: str) -> str:
    """The same for any order of an interaction's variables, and without the brackets that & and | need in Python."""
    text = re.sub(r"(?<![\w.])\(([^()&|]*)\)(?=[&|])|(?<=[&|])\(([^()&|]*)\)", r"\1\2", squeeze(name))
    return ":".join(sorted(text.split(":")))


def matches(wanted: str, names: Sequence[str]) -> list[int]:
    """The places of the names that match best."""
    for form in (str, squeeze, _unordered):
        key = form(wanted)
        if found := [index for index, name in enumerate(names) if form(name) == key]:
            return found
    return []


def find(option: str, wanted: str | Iterable[str], names: Sequence[str]) -> list[int]:
    """The place of each wanted name."""
    indices = []
    for name in [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted:
        found = matches(str(name), names)
        if len(found) > 1:
            raise StatregError(f"{option} names {name!r}, which could be {listing(repr(names[k]) for k in found)}.")
        if not found:
            raise StatregError(
                f"{option} names {name!r}, which is not in the model.{suggestion(name, names)} "
                f"It has {listing(names, 12)}."
            )
        indices += found
    return indices
