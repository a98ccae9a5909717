"""Reading linear hypotheses such as "x = z, 2 * u = 1"."""

import ast
import itertools
import re
from collections.abc import Container, Iterable

import numpy as np

from statreg.errors import StatregError, listing, suggestion
from statreg.formula.layout import Layout
from statreg.linalg import Array
from statreg.naming import respelt, squeeze


def parse_hypothesis(hypothesis: str | Iterable[str], layout: Layout) -> tuple[Array, Array]:
    """L and c for L @ params = c. A term with several columns, alone or set to a number, stands for each of them."""
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise StatregError('A hypothesis is text, such as "x = z, u = 0".')
    width, (aliased, found) = len(layout.names), with_placeholders(list(texts), layout)
    rows = []
    for equation in re.split("[,;]", aliased):
        sides = [_linear(side, found, layout) for side in re.split("==?", equation)]
        if len(sides) == 1:
            sides.append(np.zeros((1, width + 1)))
        if any(len({len(a), len(b)} - {1}) > 1 for a, b in zip(sides, sides[1:])):
            raise StatregError("The two sides of an equation name terms with different numbers of columns.")
        rows += [left - right for left, right in zip(sides, sides[1:])]
    matrix = np.vstack(rows)
    return matrix[:, :-1], -matrix[:, -1]


def with_placeholders(texts: list[str], layout: Layout) -> tuple[str, list[Array]]:
    """The texts, joined by commas, with coefficient_0 and so on for the model's names; and the columns of each."""
    parameters = layout.parameters
    groups = dict(parameters.groups)
    if layout.plan.intercept and "Intercept" in groups:
        groups["(Intercept)"] = groups["Intercept"]
    known: dict[str, list[str]] = {}
    # Levels such as x and T.x would fall together if respelt.
    spell = respelt if len(set(map(respelt, groups))) == len(set(map(squeeze, groups))) else squeeze
    for named in (parameters.aliases, groups):  # the model's own names prevail
        spellings: dict[str, list[str]] = {}
        for name in named:
            if not re.fullmatch(r"[\d.]+", name):
                spellings.setdefault(spell(name), []).append(name)
        known |= {other: alike for key, alike in spellings.items() for other in _reorderings(key)} | spellings
    text, groups, found = spell(",".join(texts)), parameters.aliases | groups, []
    names = "|".join(map(re.escape, sorted((key for key in known if key in text), key=len, reverse=True)))

    def placeholder(match: re.Match[str]) -> str:
        alike = known[match[0]]
        typed = alike if len(alike) == 1 else [name for name in alike if any(name in text for text in texts)]
        if len(typed) != 1:
            raise StatregError(
                f"{listing(map(repr, alike))} differ only in spacing. Name just one, exactly as it is spelt."
            )
        found.append(groups[typed[0]])
        return f"coefficient_{len(found) - 1}"

    if re.search(r"(?<![\w.])coefficient_\d", text) and not any("coefficient_" in key for key in known):
        raise _not_a_coefficient("coefficient_", layout, "text")
    return re.sub(rf"(?<![\w.:])(?:{names})(?![\w.:\[(])", placeholder, text) if names else text, found


def _reorderings(name: str) -> list[str]:
    parts = name.split(":")
    return list(map(":".join, itertools.permutations(parts) if len(parts) <= 4 else [parts[::-1]]))


def check_no_other_names(text: str, layout: Layout, noun: str, functions: Container[str] = ()) -> None:
    """Of text that has its placeholders."""
    for match in re.finditer(r"(?<![\w.])(?!coefficient_\d)[^\W\d][\w.:]*(?=(\(.*\)|\[.*\])?)", text):
        if match[0] not in functions or not text.startswith("(", match.end()):
            brackets = match[1] if match[1] and "coefficient_" not in match[1] else ""
            raise _not_a_coefficient(match[0] + brackets, layout, noun)


def _not_a_coefficient(name: str, layout: Layout, noun: str) -> StatregError:
    names = list(layout.parameters.groups)
    return StatregError(
        f"The {noun} names {name!r}, which is not a coefficient.{suggestion(name, names)} "
        f"The model has {listing(names, 12)}."
    )


def _linear(text: str, found: list[Array], layout: Layout) -> Array:
    """Rows of coefficients, with the constant last."""
    check_no_other_names(text, layout, "hypothesis")
    width = len(layout.names)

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
