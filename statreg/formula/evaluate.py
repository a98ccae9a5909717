"""Evaluating an expression on a frame, with what was learnt and captured at the fit."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from statreg.data.frames import Frame
from statreg.data.levels import Tally
from statreg.data.values import Factor, Value, as_number, as_series, missing_rows, take
from statreg.design.parts import Parts, Whole
from statreg.design.quantiles import Counted
from statreg.errors import StatregError, listing
from statreg.formula.expression import Expression, called_name
from statreg.formula.functions import FACTOR_MAKERS, NUMBERING
from statreg.formula.interpreter import Interpreter, TransformState, python_keywords
from statreg.formula.operators import is_text
from statreg.formula.sample import Sample, check_basis_memory
from statreg.formula.transforms import LEARNERS
from statreg.linalg import Array

PROBES = 7  # evenly spaced rows that are evaluated apart from the rest
RELATIVE, ABSOLUTE = 1e-9, 1e-12  # the differences that are rounding; the second as a share of the largest value


@contextmanager
def _naming(expression: Expression, frame: Frame | None = None) -> Iterator[None]:
    """A formula is the user's code, so whatever it raises is a fault in their input."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        kind = "" if isinstance(error, StatregError) else f"{type(error).__name__}: "
        cause = re.sub(r"(?<![\w.])(_\w+|<lambda>)\(\)", "the function", str(error))
        if kind and frame and (gaps := [name for name in expression.inputs if _has_gaps(frame, name)]):
            cause += f" (The cause may be the missing values in {listing(gaps)}.)"
        raise expression.error(f"{expression.label[:80]} cannot be computed. {kind}{cause}") from error


def _has_gaps(frame: Frame, name: str) -> bool:
    return name in frame.known and bool(missing_rows(frame[name]).any())


def evaluate(expression: Expression, frame: Frame, state: TransformState, fitting: bool = False) -> Value:
    if expression.tree is None:
        return frame[expression.label]
    if not fitting and expression.label in state.tied_to_rows:
        raise expression.error(f"{expression.label} depends on the other rows, so it has no meaning for new data.")
    with _naming(expression, frame):
        interpreter = Interpreter(expression, frame, state, fitting)
        try:
            value = interpreter.rows(expression.tree)
        except Exception:
            # A column with no values has no dtype to go by, and nothing to compute.
            may_be_empty = state.partitioned or not fitting
            if not (may_be_empty and any(missing_rows(frame[name]).all() for name in expression.inputs)):
                raise
            return np.full(frame.length, np.nan)
        if fitting and interpreter.foreign and not _is_row_wise(expression, frame, state, value):
            if state.partitioned:
                raise StatregError("Its value in a row depends on other rows, so it cannot be done by partition.")
            state.tied_to_rows.add(expression.label)
        return value


def _is_row_wise(expression: Expression, frame: Frame, state: TransformState, value: Value) -> bool:
    """Whether rows on their own, the extreme ones above all, get the values that they had among all the rows."""
    assert expression.tree is not None
    present = np.flatnonzero(~missing_rows(value))
    if not len(present):
        return True
    probes = {tuple(np.unique(present[np.linspace(0, len(present) - 1, PROBES).astype(int)])[::-1])}
    for column in (value, *(frame[name] for name in expression.inputs)):
        order = column.codes if isinstance(column, Factor) else as_number(column).reshape(frame.length, -1)[:, 0]
        probes |= {(present[np.argmin(order[present])],), (present[np.argmax(order[present])],)}
    for rows in map(np.array, probes):
        try:
            alone = Interpreter(expression, frame.take(rows), state, fitting=False).rows(expression.tree)
            if not _agree(alone, take(value, rows)):
                return False
        except Exception:
            return False
    return True


def _agree(new: Value, old: Value) -> bool:
    if isinstance(old, Factor):
        return bool(as_series(new).tolist() == as_series(old).tolist())
    a, b = as_number(new), as_number(old)
    return a.shape == b.shape and np.allclose(a, b, rtol=RELATIVE, atol=ABSOLUTE * np.abs(b).max())


def learn(
    expression: Expression, frames: Parts[Frame], counts: Callable[[Frame], Array | None], state: TransformState
) -> None:
    """Learn every stateful call, innermost first, from all the rows of its own input, as R does."""
    for node in reversed(list(ast.walk(expression.tree or ast.Pass()))):
        if isinstance(node, ast.Call) and called_name(node, LEARNERS):
            with _naming(expression):
                _learn_call(expression, node, frames, counts, state)
        for operand in _read_by_order(node):
            with _naming(expression):
                _learn_order(expression, operand, frames, state)


def _learn_call(
    expression: Expression,
    node: ast.Call,
    frames: Parts[Frame],
    counts: Callable[[Frame], Array | None],
    state: TransformState,
) -> None:
    name = str(called_name(node, LEARNERS))
    if not node.args or (name in ("min", "max") and len(node.args) > 1):
        raise StatregError(f"{name}() takes one column first. For the larger or smaller of two, use pmax or pmin.")

    def column(frame: Frame) -> Counted:
        values, freq = _input(Interpreter(expression, frame, state, fitting=True), node.args[0]), counts(frame)
        if values.ndim > 1:
            raise StatregError("Its input must be one column.")
        present = ~np.isnan(values) if freq is None else ~np.isnan(values) & (freq > 0)
        return values[present], None if freq is None else freq[present]

    frame = frames.value if isinstance(frames, Whole) else Frame(_refuse_column, -1)
    interpreter = Interpreter(expression, frame, state, fitting=True)
    arguments, options = interpreter.arguments(node.args[1:], node.keywords)
    if any(map(interpreter.is_rows, arguments)):
        raise StatregError(f"{name}() takes one variable. For several, write {name}(x, ...) * {name}(z, ...).")

    def reserve(width: int) -> None:
        state.basis_columns += width
        check_basis_memory(frame.length, state.basis_columns)

    sample = Sample(frames.map(column), reserve)
    state.learnt[interpreter.key(node)] = LEARNERS[name](sample, *arguments, **python_keywords(options))


def _read_by_order(node: ast.AST) -> list[ast.expr]:
    """The operands that may be factors whose order `node` reads, to number, compare or cross them."""
    if isinstance(node, ast.Call) and called_name(node, {*NUMBERING, "interaction"}):
        return node.args
    if not isinstance(node, ast.Compare) or not isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
        return []
    sides = [node.left, *node.comparators]
    if any(isinstance(side, ast.Constant) and not isinstance(side.value, str) for side in sides):
        return []
    return [side for side in sides if isinstance(side, ast.Name) or called_name(side, {"Q", *FACTOR_MAKERS})]


def _learn_order(expression: Expression, node: ast.expr, frames: Parts[Frame], state: TransformState) -> None:
    """New data may hold only some of the levels, or hold them as plain text."""

    def tally(frame: Frame) -> list[Tally]:
        value = Interpreter(expression, frame, state, fitting=True).value(node)
        is_factor = isinstance(value, Factor) and value.meant and is_text(value)
        return [Tally.of(value, value.codes[value.codes >= 0])] if is_factor else []

    if not (tallies := frames.reduce(tally)):
        return
    merged = Tally.merge(tallies)
    numbers = pd.to_numeric(pd.Series(merged.factor.levels, dtype=str), errors="coerce")
    if numbers.notna().all() and not merged.factor.ranked and merged.factor.sort_keys is None:
        return  # its labels are read as the numbers that they are
    # R's factor() drops the levels that no row has.
    dropped = isinstance(node, ast.Call) and called_name(node, {"factor"}) and len(node.args) + len(node.keywords) == 1
    levels = merged.learn(ast.unparse(node), unused=not dropped)
    key = expression.label, expression.numbers[id(node)]
    state.orders[key] = replace(merged.factor, levels=levels, ordered=True, reference=None)


def _input(interpreter: Interpreter, node: ast.expr) -> Array:
    """R's `mean(x[condition])` learns from some of the rows."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Compare | ast.BinOp | ast.UnaryOp):
        chosen = interpreter.value(node.slice)
        if isinstance(chosen, Factor) and chosen.logical:
            return np.where(chosen.codes > 0, as_number(interpreter.rows(node.value)), np.nan)
    return as_number(interpreter.rows(node))


def _refuse_column(name: str) -> Value:
    raise StatregError(f"A summary of {name!r} must be one of mean, sd, median, quantile, min and max on Dask.")
