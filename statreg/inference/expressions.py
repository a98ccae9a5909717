"""Functions of the coefficients that are given as text, such as "-Intercept / dose". The text is parsed, never run."""

import ast
import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

from statreg.errors import StatregError, check_choice, listing
from statreg.inference.estimands import Estimands, delta_method, findings_frame
from statreg.inference.hypothesis import check_no_other_names, with_placeholders
from statreg.inference.multiplicity import GENERAL_ADJUSTMENTS, adjusted
from statreg.inference.regression import Regression
from statreg.inference.wald import exponentiated
from statreg.linalg import Array

NOT_SMOOTH = "it has no finite value or slope at the estimates, or rests on an aliased or separated coefficient"


def _normal_density(x: float) -> float:
    return np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


# Each function, and its slope from the argument x and the value y.
_FUNCTIONS: dict[str, tuple[Callable[[float], float], Callable[[float, float], float]]] = {
    "exp": (np.exp, lambda x, y: y),
    "expm1": (np.expm1, lambda x, y: y + 1),
    "log": (np.log, lambda x, y: 1 / x),
    "log1p": (np.log1p, lambda x, y: 1 / (1 + x)),
    "log2": (np.log2, lambda x, y: 1 / (x * math.log(2))),
    "log10": (np.log10, lambda x, y: 1 / (x * math.log(10))),
    "sqrt": (np.sqrt, lambda x, y: 0.5 / y),
    "abs": (np.abs, lambda x, y: x / y),
    "sin": (np.sin, lambda x, y: np.cos(x)),
    "cos": (np.cos, lambda x, y: -np.sin(x)),
    "atan": (np.arctan, lambda x, y: 1 / (1 + x * x)),
    "tanh": (np.tanh, lambda x, y: 1 - y * y),
    "pnorm": (ndtr, lambda x, y: _normal_density(x)),
    "qnorm": (ndtri, lambda x, y: 1 / _normal_density(y)),
    **dict.fromkeys(["expit", "plogis"], (expit, lambda x, y: y * (1 - y))),
    **dict.fromkeys(["logit", "qlogis"], (logit, lambda x, y: 1 / (x * (1 - x)))),
}


class Dual(NamedTuple):
    """A value with its gradient in the coefficients."""

    value: float
    gradient: Array


def estimate(
    fit: Regression,
    expressions: str | Iterable[str] | Mapping[str, str],
    exponentiate: bool,
    adjust: str | None,
    alpha: float,
) -> pd.DataFrame:
    labels, texts = _labelled(expressions)
    if adjust is not None:
        check_choice("adjust", adjust, GENERAL_ADJUSTMENTS)
    with np.errstate(all="ignore"):
        duals = [_evaluate(fit, text) for text in texts]
    values, gradients = map(np.array, zip(*duals))
    smooth = np.isfinite(values) & np.isfinite(gradients).all(axis=1)
    obstacles = np.where(smooth, "", NOT_SMOOTH).tolist()
    found = delta_method(fit, Estimands(labels, np.where(smooth, values, np.nan), gradients, obstacles), "estimate")
    columns, adjustment = adjusted(found, alpha, adjust)
    notes = ["By the delta method.", "The errors and tests are on the log scale." * exponentiate, adjustment]
    columns = exponentiated(columns) if exponentiate else columns
    return findings_frame([], {"term": labels, **columns}, [*notes, *found.remarks])


def _labelled(expressions: object) -> tuple[list[str], list[str]]:
    texts = [expressions] if isinstance(expressions, str) else expressions
    texts = list(texts.values() if isinstance(texts, Mapping) else texts) if isinstance(texts, Iterable) else []
    if not texts or not all(isinstance(text, str) for text in texts):
        raise StatregError(
            'estimate() takes text such as "x + x:g[T.b]", a list of such, or a dict from labels to such.'
        )
    return list(map(str, expressions)) if isinstance(expressions, Mapping) else texts, texts


def _evaluate(fit: Regression, text: str) -> Dual:
    layout, coefficients = fit.layout, fit.coefficients.finite
    plain, found = with_placeholders([text], layout)
    check_no_other_names(plain, layout, "expression", _FUNCTIONS)

    def of(node: ast.expr) -> Dual:
        match node:
            case ast.Name(id=name) if name not in _FUNCTIONS:
                columns = found[int(name.removeprefix("coefficient_"))]
                if len(columns) > 1:
                    choices = listing(layout.names[j] for j in columns)
                    raise StatregError(f"{text!r} names a term that has several coefficients. Name one of {choices}.")
                return Dual(coefficients[columns[0]], np.eye(1, len(coefficients), columns[0])[0])
            case ast.Constant(value=int() | float() as number):
                return Dual(np.float64(number), np.zeros(len(coefficients)))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                value, gradient = of(operand)
                return Dual(-value, -gradient) if isinstance(sign, ast.USub) else Dual(value, gradient)
            case ast.BinOp(left=left, op=operator, right=right):
                return _combine(of(left), operator, of(right))
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _FUNCTIONS:
                (function, slope), (x, gradient) = _FUNCTIONS[name], of(argument)
                return Dual(function(x), _chained(slope(x, function(x)), gradient))
        raise SyntaxError

    try:
        result = of(ast.parse(plain, mode="eval").body)
    except (SyntaxError, RecursionError, OverflowError, MemoryError, IndexError):
        raise StatregError(
            f"{text[:80]!r} is not an expression in the coefficients. It may use numbers, + - * / ^, brackets and the "
            f"functions {listing(_FUNCTIONS, len(_FUNCTIONS))}. For equations, use test()."
        ) from None
    if not found:
        raise StatregError(f"{text!r} names no coefficient.")
    return result


def _chained(slope: float, gradient: Array) -> Array:
    """A coefficient that an operand does not depend on stays out of it, even where the slope is infinite."""
    return np.where(gradient == 0, 0, slope * gradient)


def _combine(left: Dual, operator: ast.operator, right: Dual) -> Dual:
    (a, da), (b, db) = left, right
    match operator:
        case ast.Add():
            return Dual(a + b, da + db)
        case ast.Sub():
            return Dual(a - b, da - db)
        case ast.Mult():
            return Dual(a * b, _chained(b, da) + _chained(a, db))
        case ast.Div():
            return Dual(a / b, _chained(1 / b, da) - _chained(a / b / b, db))
        case ast.Pow():
            return Dual(a**b, _chained(b * a ** (b - 1), da) + _chained(a**b * np.log(a), db))
    raise SyntaxError
