"""Evaluating an expression on a frame, with what was learnt and captured at the fit."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from statreg.design.parts import Parts, Whole
from statreg.design.quantiles import Counted
from statreg.errors import StatregError
from statreg.formula import functions
from statreg.formula.expression import Expression, called_name, quoted_name
from statreg.formula.frames import Frame
from statreg.formula.transforms import LEARNERS, Sample
from statreg.formula.values import Columns, Labels, Value, as_number, as_series, missing_rows, read_column, take
from statreg.linalg import Array

Place = tuple[str, int]


@dataclass(eq=False)
class Memory:
    """All that prediction needs beside the levels. Written only during the fit."""

    partitioned: bool
    captured: dict[str, Any] = field(default_factory=dict)
    learnt: dict[Place, Any] = field(default_factory=dict)
    tied_to_rows: set[str] = field(default_factory=set)  # expressions whose value in a row depends on other rows


@contextmanager
def _naming(expression: Expression) -> Iterator[None]:
    """A formula is the user's code, so whatever it raises is a fault in their input."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        kind = "" if isinstance(error, StatregError) else f"{type(error).__name__}: "
        cause = re.sub(r"(?<![\w.])(_\w+|<lambda>)\(\)", "the function", str(error))
        raise expression.error(f"{expression.label[:80]} cannot be computed. {kind}{cause}") from error


def evaluate(expression: Expression, frame: Frame, memory: Memory, fitting: bool = False) -> Value:
    if expression.tree is None:
        return frame[expression.label]
    if not fitting and expression.label in memory.tied_to_rows:
        raise expression.error(f"{expression.label} depends on the other rows, so it has no meaning for new data.")
    with _naming(expression):
        evaluator = _Evaluator(expression, frame, memory, fitting)
        value = evaluator.rows(expression.tree)
        if fitting and evaluator.foreign and not _is_row_wise(expression, frame, memory, value):
            if memory.partitioned:
                raise StatregError("Its value in a row depends on other rows, so it cannot be done by partition.")
            memory.tied_to_rows.add(expression.label)
        if evaluator.foreign and not any(name in expression.label for name in functions.SEES_MISSING):
            return _blank(value, np.any([missing_rows(frame[name]) for name in expression.variables], axis=0))
        return value


def _blank(value: Value, missing: Array) -> Value:
    if isinstance(value, Labels):
        return value.with_codes(np.where(missing, -1, value.codes))
    if isinstance(value, Columns):
        return Columns(np.where(missing[:, None], np.nan, value.matrix), value.names)
    return np.where(missing, np.nan, as_number(value)) if missing.any() else value


def _is_row_wise(expression: Expression, frame: Frame, memory: Memory, value: Value) -> bool:
    """Whether a few rows, on their own and out of order, get the values that they had among all the rows."""
    assert expression.tree is not None
    for count in (2, 7):
        rows = np.unique(np.linspace(0, frame.length - 1, count + 2).astype(int)[1:-1])[::-1]
        try:
            again = _Evaluator(expression, frame.take(rows), memory, False).rows(expression.tree)
            pd.testing.assert_frame_equal(
                *(pd.DataFrame(as_series(v)) for v in (again, take(value, rows))), rtol=1e-9, check_dtype=False
            )
        except Exception:
            return False
    return True


def learn(
    expression: Expression, frames: Parts[Frame], counts: Callable[[Frame], Array | None], memory: Memory
) -> None:
    """Learn every stateful call, innermost first, from all the rows of its own input, as R does."""
    calls = [node for node in ast.walk(expression.tree or ast.Pass()) if called_name(node, LEARNERS)]
    for node in reversed(calls):
        assert isinstance(node, ast.Call)

        def column(frame: Frame, node: ast.Call = node) -> Counted:
            values, freq = as_number(_Evaluator(expression, frame, memory, True).rows(node.args[0])), counts(frame)
            if values.ndim > 1:
                raise StatregError("Its input must be one column.")
            present = ~np.isnan(values) if freq is None else ~np.isnan(values) & (freq > 0)
            return values[present], None if freq is None else freq[present]

        with _naming(expression):
            name = str(called_name(node, LEARNERS))
            if not node.args or (name in ("min", "max") and len(node.args) > 1):
                raise StatregError(
                    f"{name}() takes one column first. For the larger or smaller of two, use pmax or pmin."
                )
            frame = frames.value if isinstance(frames, Whole) else Frame(_refuse_column, -1)
            evaluator = _Evaluator(expression, frame, memory, True)
            arguments, options = evaluator.arguments(node.args[1:], node.keywords)
            if any(map(evaluator.is_rows, arguments)):
                raise StatregError(f"{name}() takes one variable. For several, write {name}(x, ...) * {name}(z, ...).")
            options = {key.lower().replace(".", "_"): value for key, value in options.items()}
            memory.learnt[evaluator.place(node)] = LEARNERS[name](Sample(frames.map(column)), *arguments, **options)


def _refuse_column(name: str) -> Value:
    raise StatregError(f"A summary of {name!r} must be one of mean, sd, median, quantile, min and max on Dask.")


class _Evaluator:
    def __init__(self, expression: Expression, frame: Frame, memory: Memory, fitting: bool) -> None:
        self.expression, self.frame, self.memory, self.fitting = expression, frame, memory, fitting
        self.foreign = False  # whether rows went through code that is not ours

    def place(self, node: ast.expr) -> Place:
        return self.expression.label, self.expression.numbers[id(node)]

    def is_rows(self, value: Any) -> bool:
        return isinstance(value, Labels | Columns) or (
            isinstance(value, np.ndarray) and value.shape == (self.frame.length,)
        )

    def rows(self, node: ast.expr) -> Value:
        value = self.value(node)
        if not self.is_rows(value):
            raise StatregError("It does not give one value for each row of the data.")
        return value

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.Name(id=name):
                return self._name(name, False)
            case ast.BinOp():
                chain = []
                while isinstance(node, ast.BinOp):  # a long sum is too deep for recursion
                    chain.append(node)
                    node = node.left
                return reduce(
                    lambda left, link: functions.binary(link.op, left, self.value(link.right)),
                    chain[::-1],
                    self.value(node),
                )
            case ast.UnaryOp(op=operator, operand=operand):
                return functions.unary(operator, self.value(operand))
            case ast.Compare(left=left, ops=operators, comparators=others):
                sides = [self.value(side) for side in (left, *others)]
                return reduce(
                    lambda a, b: functions.binary(ast.BitAnd(), a, b),
                    map(functions.compare, operators, sides, sides[1:]),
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

    def _name(self, name: str, called: bool) -> Any:
        column, attributes = self.expression.references[name, called]
        if column is None:
            return self.memory.captured[name]
        value = self.frame[column]
        if not attributes:
            return value
        dated = isinstance(value, np.ndarray) and value.dtype.kind == "M" and self.frame.original
        series = self.frame.original(column).reset_index(drop=True) if dated and self.frame.original else None
        owner = series if series is not None and series.dtype.kind == "M" else as_series(value)
        self.foreign = True
        return self._inward(reduce(getattr, attributes, owner))

    def arguments(self, nodes: list[ast.expr], keywords: list[ast.keyword]) -> tuple[list[Any], dict[str, Any]]:
        return [self.value(node) for node in nodes], {str(word.arg): self.value(word.value) for word in keywords}

    def _call(self, node: ast.Call) -> Any:
        if (quoted := quoted_name(node)) is not None:
            return self._name(f"`{quoted}`", False)
        if called_name(node, LEARNERS):
            learnt = self.memory.learnt[self.place(node)]
            return learnt(as_number(self.value(node.args[0]))) if callable(learnt) else learnt
        if name := called_name(node, functions.FUNCTIONS):
            arguments, options = self.arguments(node.args, node.keywords)
            return functions.FUNCTIONS[name](*arguments, **options)

        def call() -> Any:
            function = self._name(node.func.id, True) if isinstance(node.func, ast.Name) else self.value(node.func)
            arguments, options = self.arguments(node.args, node.keywords)
            if adapted := functions.adapt_ufunc(function):
                return adapted(*arguments, **options)
            return function(*map(self._outward, arguments), **{key: self._outward(v) for key, v in options.items()})

        return self._foreign(node, call)

    def _outward(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._outward(item) for item in value]
        if not self.is_rows(value):
            return value
        self.foreign = True
        return as_series(value)

    def _inward(self, value: Any) -> Any:
        arrays = np.ndarray | pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray
        if not isinstance(value, arrays) or np.shape(value)[:1] != (self.frame.length,):
            return value.tolist() if isinstance(value, np.generic | np.ndarray | pd.Series) else value
        if np.ndim(value) == 1:
            return read_column(np.asarray(value) if isinstance(value.dtype, np.dtype) else pd.Series(value).array, "it")
        names = getattr(value, "columns", range(np.shape(value)[1]))
        return Columns(np.asarray(value, float), tuple(map(str, names)))

    def _foreign(self, node: ast.expr, compute: Callable[[], Any]) -> Any:
        """Run someone else's code. A summary of a column, such as `x.mean()`, is kept from the fit."""
        place = self.place(node)
        if place in self.memory.learnt:
            return self.memory.learnt[place]
        earlier, self.foreign = self.foreign, False
        value = self._inward(compute())
        if self.fitting and self.foreign and (np.isscalar(value) or isinstance(value, list | pd.Timestamp)):
            if self.memory.partitioned:
                raise StatregError(
                    f"{ast.unparse(node)} cannot be learnt over partitions; mean(x), sd(x), quantile(x, p) can."
                )
            self.memory.learnt[place], self.foreign = value, False
        self.foreign |= earlier
        return value
