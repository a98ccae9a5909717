"""Splitting a formula into tokens, and pointing at a place in it."""

import re
from typing import NamedTuple

from statreg import limits
from statreg.errors import StatregError

# Word processors and PDFs replace these characters.
_TYPOGRAPHY = {"−": "-", "–": "-", "∼": "~", "˜": "~", "×": "*", "∗": "*", "ˆ": "^", "&&": "&", "||": "|"}
_NAME = r"[^\s\x00-\x2d/:-@\[-^`{-\x7f−–∼˜×∗ˆ“”‘’]"
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?(?!{_NAME}))
    | (?P<name>{_NAME}+|`[^`]+`)
    | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[“”][^“”]*[“”]|[‘’][^‘’]*[‘’])
    | (?P<operator>%in%|%%|%/%|\*\*|//|&&|\|\||[<>=!]=|\S))""",
    re.VERBOSE,
)
CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    kind: str
    text: str
    start: int


def point_at(formula: str, position: int, message: str) -> StatregError:
    """An error that shows the formula, or a window on a long one, with a caret under `position`."""
    start = max(0, position - 50)
    shown = ("..." if start else "") + re.sub(r"\s", " ", formula[start : position + 30])
    caret = " " * (position - start + (3 if start else 0)) + "^"
    return StatregError(f"{message}\n    {shown}{'...' if position + 30 < len(formula) else ''}\n    {caret}")


def tokenise(formula: str) -> list[Token]:
    """The tokens, with their brackets known to match."""
    tokens, opened = [], []
    for match in _TOKEN.finditer(formula.rstrip()):
        kind = str(match.lastgroup)
        token = Token(kind, match[kind], match.start(kind))
        if kind == "operator":
            token = token._replace(text=_TYPOGRAPHY[token.text]) if token.text in _TYPOGRAPHY else token
            if token.text in CLOSERS:
                opened.append(token)
                if len(opened) > limits.NESTING:
                    raise point_at(formula, token.start, f"Brackets nest more than {limits.NESTING} deep.")
            elif token.text in ")]}" and (not opened or CLOSERS[opened.pop().text] != token.text):
                raise point_at(formula, token.start, f"This {token.text!r} has no opening partner.")
            elif token.text in "'\"`":
                raise point_at(formula, token.start, "This quote is never closed.")
        tokens.append(token)
    if opened:
        raise point_at(formula, opened[-1].start, f"This {opened[-1].text!r} is never closed.")
    return tokens


def closing(tokens: list[Token], position: int) -> int:
    """The position of the bracket that closes the one at `position`."""
    depth = 0
    while True:
        token = tokens[position]
        depth += (token.text in CLOSERS) - (token.kind == "operator" and token.text in ")]}")
        if not depth:
            return position
        position += 1


def split_sides(formula: str) -> tuple[list[Token], list[Token]]:
    """The tokens before and after the first tilde outside brackets."""
    tokens, position = tokenise(formula), 0
    while position < len(tokens) and tokens[position].text != "~":
        position = closing(tokens, position) + 1
    if position == len(tokens):
        raise point_at(formula, 0, "A formula needs a tilde between the response and the terms, as in 'y ~ x'.")
    return tokens[:position], tokens[position + 1 :]


def substitute_dots(new: str, old: str) -> str:
    """`new` with each dot standing for the same side of `old`, as in R's `update`."""
    if not isinstance(new, str):
        raise StatregError("update() takes a formula first, as text. Give new data as data=.")
    sides = []
    for tokens, earlier in zip(split_sides(new), split_sides(old)):
        before = old[earlier[0].start : earlier[-1].start + len(earlier[-1].text)]
        if not tokens or [token.text for token in tokens] == ["."]:
            sides.append(before)
            continue
        text, shift = new[tokens[0].start : tokens[-1].start + len(tokens[-1].text)], tokens[0].start
        for position in reversed([position for position, token in enumerate(tokens) if token.text == "."]):
            bare = len(earlier) == 1 or (sides and position == 0 and tokens[1].text in "+-")
            at = tokens[position].start - shift
            text = text[:at] + (before if bare else f"({before})") + text[at + 1 :]
        sides.append(text)
    return " ~ ".join(sides)
