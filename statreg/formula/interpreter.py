"""Walking an expression's syntax tree, on the columns of one frame."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from statreg.data.frames import Frame
from statreg.data.levels import recode
from statreg.data.tables import read_array
from statreg.data.values import Columns, Constant, Factor, Value, as_number, as_series, blanked, missing_rows
from statreg.errors import StatregError
from statreg.formula import functions, operators
from statreg.formula.expression import Expression, called_name, quoted_name
from statreg.formula.transforms import LEARNERS

NodeKey = tuple[str, int]


@dataclass(eq=False)
class TransformState:
    """All that prediction needs beside the levels. Written only during the fit."""

    partitioned: bool
    captured: dict[str, Any] = field(default_factory=dict)
    learnt: dict[NodeKey, Any] = field(default_factory=dict)
    orders: dict[NodeKey, Factor] = field(default_factory=dict)  # of factors that are numbered, compared or crossed
    basis_columns: int = 0
    tied_to_rows: set[str] = field(default_factory=set)  # expressions whose value in a row depends on other rows


def python_keywords(options: dict[str, Any]) -> dict[str, Any]:
    """R's `Boundary.knots` as `boundary_knots`."""
    return {key.lower().replace(".", "_"): value for key, value in options.items()}


class Interpreter:
    """Evaluates one expression by R's rules, which Python's `eval`, and so formulaic's, would not follow.

    Integers do not wrap round, truth values add up, a missing input gives a missing result, and a summary such as
    `mean(x)` keeps the value that it had at the fit.
    """

    def __init__(self, expression: Expression, frame: Frame, state: TransformState, fitting: bool) -> None:
        self.expression, self.frame, self.state, self.fitting = expression, frame, state, fitting
        self.foreign = False  # whether rows went through code that may mix them, as any but ours may
        self._sent: list[Value] = []  # rows handed to such code, whose result is still to come

    def key(self, node: ast.expr) -> NodeKey:
        return self.expression.label, self.expression.numbers[id(node)]

    def is_rows(self, value: Any) -> bool:
        return isinstance(value, Factor | Columns) or (
            type(value) is np.ndarray and value.shape == (self.frame.length,)
        )

    def rows(self, node: ast.expr) -> Value:
        value = self.value(node)
        if not self.is_rows(value):
            raise StatregError("It does not give one value for each row, from the columns of the data.")
        return value

    def value(self, node: ast.expr) -> Any:
        value = self._compute(node)
        if not isinstance(value, Factor) or (value.numbers and not value.meant):
            return value
        if self.frame.unmoved is not None:
            return Interpreter(self.expression, self.frame.unmoved, self.state, self.fitting).value(node)
        fitted = self.state.orders.get(self.key(node))
        if fitted is None:
            return value
        codes, present = np.full(len(value), -1), value.codes >= 0
        codes[present] = recode(value, value.codes[present], fitted.levels, ast.unparse(node))
        return fitted.with_codes(codes)

    def _compute(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.Name():
                return self._name(node, False)
            case ast.BinOp():
                chain = []
                while isinstance(node, ast.BinOp):  # a long sum is too deep for recursion
                    chain.append(node)
                    node = node.left
                return reduce(
                    lambda left, link: operators.binary(link.op, left, self.value(link.right)),
                    chain[::-1],
                    self.value(node),
                )
            case ast.UnaryOp(op=operator, operand=operand):
                return operators.unary(operator, self.value(operand))
            case ast.Compare(left=left, ops=tests, comparators=others):
                sides = [self.value(side) for side in (left, *others)]
                self.foreign |= isinstance(tests[0], ast.In | ast.NotIn) and self.is_rows(sides[1])
                return reduce(
                    lambda a, b: operators.binary(ast.BitAnd(), a, b),
                    map(operators.compare, tests, sides, sides[1:]),
                )
            case ast.IfExp(test=test, body=yes, orelse=no):
                return functions.FUNCTIONS["ifelse"](self.value(test), self.value(yes), self.value(no))
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return [self.value(item) for item in items]
            case ast.Dict(keys=keys, values=values):
                return {self.value(key): self.value(value) for key, value in zip(keys, values) if key}
            case ast.Slice(lower=lower, upper=upper, step=step):
                return slice(*(part and self.value(part) for part in (lower, upper, step)))
            case ast.Call():
                return self._call(node)
            case ast.Attribute(value=owner, attr=attribute):
                return self._foreign(node, lambda: getattr(self._outward(self.value(owner)), attribute))
            case ast.Subscript(value=owner, slice=index):
                return self._foreign(node, lambda: self._outward(self.value(owner))[self._outward(self.value(index))])
        raise StatregError("This kind of expression is not supported in formulas.")

    def _name(self, node: ast.Name, called: bool) -> Any:
        column, attributes = self.expression.references[node.id, called]
        if column is None:
            return self.state.captured[node.id]
        value = self.frame[column]
        return self._foreign(node, lambda: reduce(getattr, attributes, self._outward(value))) if attributes else value

    def arguments(self, nodes: list[ast.expr], keywords: list[ast.keyword]) -> tuple[list[Any], dict[str, Any]]:
        return [self.value(node) for node in nodes], {str(word.arg): self.value(word.value) for word in keywords}

    def _call(self, node: ast.Call) -> Any:
        if (quoted := quoted_name(node)) is not None:
            return self._name(ast.Name(f"`{quoted}`"), False)
        if called_name(node, LEARNERS):
            learnt = self.state.learnt[self.key(node)]
            return learnt(as_number(self.value(node.args[0]))) if callable(learnt) else learnt
        if name := called_name(node, functions.FUNCTIONS):
            arguments, options = self.arguments(node.args, node.keywords)
            value = functions.FUNCTIONS[name](*arguments, **python_keywords(options))
            if isinstance(value, Factor) and value.shown and node is not self.expression.tree:
                raise StatregError("Inside another expression, labels= needs levels= as well.")
            return value

        def call() -> Any:
            function = self._name(node.func, True) if isinstance(node.func, ast.Name) else self.value(node.func)
            arguments, options = self.arguments(node.args, node.keywords)
            if adapted := functions.adapt_ufunc(function):
                return adapted(*arguments, **options)
            return function(*map(self._outward, arguments), **{key: self._outward(v) for key, v in options.items()})

        return self._foreign(node, call)

    def _outward(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._outward(item) for item in value]
        if not self.is_rows(value):
            return np.asarray(value) if isinstance(value, Constant) else value
        self._sent.append(value)
        return as_series(value)

    def _foreign(self, node: ast.expr, compute: Callable[[], Any]) -> Any:
        """Run someone else's code. A summary of a column, such as `x.mean()`, is kept from the fit."""
        key = self.key(node)
        if key in self.state.learnt:
            return self.state.learnt[key]
        before = len(self._sent)
        value, inputs = compute(), self._sent[before:]
        arrays = isinstance(value, np.ndarray | pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray)
        if not inputs:
            ours = self.is_rows(value) and any(self._has_column(part) for part in ast.walk(node))
            return np.array(value).view(Constant) if arrays and not ours else value
        whole = arrays and np.shape(value)[:1] == (self.frame.length,)
        summary = (arrays and not isinstance(node, ast.Subscript)) or np.isscalar(value)
        if not (whole or summary or isinstance(value, list | pd.Timestamp | pd.Timedelta)):
            return value  # a method, an accessor or a selection, which still holds its rows
        del self._sent[before:]
        if whole:
            self.foreign = True
            return self._inward(node, value, inputs)
        if self.state.partitioned:
            raise StatregError(
                f"{ast.unparse(node)} cannot be learnt over partitions; mean(x), sd(x), quantile(x, p) can."
            )

        value = np.array(value).view(Constant) if arrays else value
        if self.fitting:
            self.state.learnt[key] = value
        return value

    def _has_column(self, node: ast.AST) -> bool:
        name = node.id if isinstance(node, ast.Name) else f"`{quoted_name(node)}`"
        return any(self.expression.references.get((name, called), (None,))[0] is not None for called in (False, True))

    def _inward(self, node: ast.expr, value: Any, inputs: list[Value]) -> Value:
        """A row with a missing input is missing, unless the function is one for dealing with missing values."""
        if np.ndim(value) == 1:
            array = np.asarray(value) if isinstance(value.dtype, np.dtype) else pd.Series(value).array
            value = read_array(array, "it")
        else:
            value = Columns(np.asarray(value, float), tuple(map(str, getattr(value, "columns", range(value.shape[1])))))
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in operators.SEES_MISSING:
            return value
        return blanked(value, reduce(np.logical_or, map(missing_rows, inputs)))
