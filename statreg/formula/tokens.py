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


def split_at_bar(formula: str, tokens: list[Token]) -> tuple[list[Token], list[Token]]:
    """The terms of a right side, and the absorbed factors that follow a bar outside brackets."""
    bars, position = [], 0
    while position < len(tokens):
        if tokens[position].text == "|":
            bars.append(position)
        position = closing(tokens, position) + 1
    if not bars:
        return tokens, []
    if len(bars) > 1:
        message = "A formula takes one bar, before its absorbed factors. Instruments are not supported."
        raise point_at(formula, tokens[bars[1]].start, message)
    if bars[0] in (0, len(tokens) - 1):
        raise point_at(formula, tokens[bars[0]].start, "The bar stands between terms and factors, as in y ~ 1 | g.")
    return tokens[: bars[0]], tokens[bars[0] + 1 :]


def substitute_dots(new: str, old: str) -> str:
    """`new` with each dot standing for the same part of `old`, as in R's `update`.

    The old absorbed factors stay if the new terms have a dot and no bar.
    """
    if not isinstance(new, str):
        raise StatregError("update() takes a formula first, as text. Give new data as data=.")
    (left, right), (old_left, old_right) = split_sides(new), split_sides(old)
    (terms, factors), (old_terms, old_factors) = split_at_bar(new, right), split_at_bar(old, old_right)
    response = _substituted(new, left, old, old_left, is_sum=False)
    text = f"{response} ~ {_substituted(new, terms, old, old_terms, is_sum=True)}"
    if not factors and (not old_factors or (terms and "." not in (token.text for token in terms))):
        return text
    return f"{text} | {_substituted(new, factors, old, old_factors, is_sum=True)}"


def _substituted(new: str, tokens: list[Token], old: str, earlier: list[Token], is_sum: bool) -> str:
    before = old[earlier[0].start : earlier[-1].start + len(earlier[-1].text)] if earlier else "0"
    if not tokens or [token.text for token in tokens] == ["."]:
        return before
    text, shift = new[tokens[0].start : tokens[-1].start + len(tokens[-1].text)], tokens[0].start
    for position in reversed([position for position, token in enumerate(tokens) if token.text == "."]):
        bare = len(earlier) <= 1 or (is_sum and position == 0 and tokens[1].text in "+-")
        at = tokens[position].start - shift
        text = text[:at] + (before if bare else f"({before})") + text[at + 1 :]
    return text
