"""Reading linear hypotheses such as "x = z, 2 * u = 1"."""

import ast
import re
from collections.abc import Iterable

import numpy as np

from statreg.errors import StatregError, listing, suggestion
from statreg.formula.layout import Layout
from statreg.linalg import Array
from statreg.naming import squeeze


def parse_hypothesis(hypothesis: str | Iterable[str], layout: Layout) -> tuple[Array, Array]:
    """L and c for L @ params = c. A term with several columns, alone or set to a number, stands for each of them."""
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise StatregError('A hypothesis is text, such as "x = z, u = 0".')
    width = len(layout.names)
    groups = layout.parameters.groups | ({"(Intercept)": np.zeros(1, int)} if layout.plan.intercept else {})
    known: dict[str, list[str]] = {}
    for name in groups:
        if not re.fullmatch(r"[\d.]+", name):
            known.setdefault(squeeze(name), []).append(name)
    known = {":".join(key.split(":")[::-1]): alike for key, alike in known.items()} | known
    names, found = "|".join(map(re.escape, sorted(known, key=len, reverse=True))), []

    def alias(match: re.Match[str]) -> str:
        alike = known[match[0]]
        typed = alike if len(alike) == 1 else [name for name in alike if any(name in text for text in texts)]
        if len(typed) != 1:
            raise StatregError(
                f"{listing(map(repr, alike))} differ only in spacing. Name just one, exactly as it is spelt."
            )
        found.append(groups[typed[0]])
        return f"coefficient_{len(found) - 1}"

    aliased = re.sub(rf"(?<![\w.:])(?:{names})(?![\w.:\[(])", alias, squeeze(",".join(texts)))
    rows = []
    for equation in re.split("[,;]", aliased):
        sides = [_linear(side, found, width, list(groups)) for side in re.split("==?", equation)]
        if len(sides) == 1:
            sides.append(np.zeros((1, width + 1)))
        if any(len({len(a), len(b)} - {1}) > 1 for a, b in zip(sides, sides[1:])):
            raise StatregError("The two sides of an equation name terms with different numbers of columns.")
        rows += [left - right for left, right in zip(sides, sides[1:])]
    matrix = np.vstack(rows)
    return matrix[:, :-1], -matrix[:, -1]


def _linear(text: str, found: list[Array], width: int, names: list[str]) -> Array:
    """Rows of coefficients, with the constant last."""
    stray = re.search(r"(?<![\w.])(?!coefficient_)[^\W\d][\w.:]*(?:\(.*\)|\[.*\])?", text)
    if stray:
        raise StatregError(
            f"The hypothesis names {stray[0]!r}, which is not a coefficient.{suggestion(stray[0], names)} "
            f"The model has {listing(names, 12)}."
        )

    def value(node: ast.expr) -> Array:
        match node:
            case ast.Name(id=name):
                columns = found[int(name.removeprefix("coefficient_"))]
                return 1.0 * (columns[:, None] == np.arange(width + 1))
            case ast.Constant(value=int() | float() as number):
                return np.append(np.zeros(width), number)[None]
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left=left, op=operator, right=right):
                a, b = value(left), value(right)
                if isinstance(operator, ast.Add | ast.Sub):
                    return a + b if isinstance(operator, ast.Add) else a - b
                if isinstance(operator, ast.Mult) and not (a[:, :-1].any() and b[:, :-1].any()):
                    return a * b[0, -1] if a[:, :-1].any() else b * a[0, -1]
                if isinstance(operator, ast.Div) and not b[:, :-1].any() and b[0, -1]:
                    return a / b[0, -1]
        raise SyntaxError

    try:
        return value(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, IndexError, RecursionError):
        raise StatregError(
            'A hypothesis must be linear equations in the coefficients, such as "x = 2 * z, u = 0".'
        ) from None
