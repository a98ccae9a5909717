"""Errors and warnings, and the phrases they share."""

import difflib
import importlib
import sys
import warnings
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any


class StatregError(ValueError):
    """The input cannot be fitted or used as asked. The message names the cause."""


class SeparationError(StatregError):
    """The predictors separate the outcomes in every row, so no finite estimate exists."""


class ConvergenceError(StatregError):
    """A solver could not meet its optimality condition."""


class UnknownOptionError(StatregError, TypeError):
    """A keyword that the call does not have."""


class StatregWarning(UserWarning):
    """The result stands, but part of it needs the reader's attention."""


def calling_frames() -> Iterator[tuple[int, FrameType]]:
    """The frames above the caller that lie outside statreg, innermost first, each with its stack level."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame is not None:
        if frame.f_globals.get("__name__", "").partition(".")[0] != "statreg":
            yield level, frame
        frame, level = frame.f_back, level + 1


def warn(message: str) -> None:
    """Warn at the user's own line."""
    warnings.warn(message, StatregWarning, stacklevel=next(calling_frames(), (1, None))[0])


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or nothing if none is near."""
    folded = {choice.strip().casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(word).strip().casefold(), folded, n=1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def listing(items: Iterable[object], most: int = 6) -> str:
    """The first few items, with a count of the rest."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def check_choice(option: str, value: object, choices: Iterable[str]) -> None:
    valid = list(choices)
    if not isinstance(value, str) or value not in valid:
        options = listing(map(repr, valid), 20)
        raise StatregError(f"{option}={value!r} is not known.{suggestion(value, valid)} The choices are {options}.")


def optional(module: str, extra: str) -> Any:
    """Import a library that comes with one of statreg's extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f'This needs {module}. In the statreg clone, run: pip install ".[{extra}]"') from error
