"""One variable of a model, such as `log(x)`, read in R's or Python's spelling into a Python syntax tree."""

import ast
import unicodedata
from collections.abc import Collection, Container
from dataclasses import dataclass, field
from typing import Any

from statreg.errors import StatregError
from statreg.formula.functions import FUNCTIONS, NAMESPACES
from statreg.formula.tokens import CLOSERS, Token, point_at, tokenise
from statreg.formula.transforms import LEARNERS

# R's logical operators bind as loosely as Python's words do, so `a > 3 & b < 2` means what it says.
_OPERATORS = {"^": "**", "%%": "%", "%/%": "//", "%in%": "in", "&": "and", "|": "or", "!": "not", "{": "(", "}": ")"}
_NO_FUNCTIONS = "A formula cannot define a function or a loop. Define it outside."
_TIGHT = {"%%", "%/%", "%in%", ":"}
_POWERS = {"^", "**"}
_WORDS = {"and", "or", "not", "in", "if", "else", "for", "is"}


class UnknownNameError(StatregError):
    """A name that is not a column. The message is completed by whoever has the frame."""

    def __init__(self, name: str, formula: str = "", position: int = 0) -> None:
        super().__init__(name, formula, position)
        self.name, self.formula, self.position = name, formula, position


@dataclass(eq=False, slots=True)
class Expression:
    """A bare column has no tree. `references` maps each name, and whether it is called, to a column and attributes."""

    label: str
    inputs: tuple[str, ...]
    formula: str = ""
    start: int = 0
    stop: int = 0
    tree: ast.expr | None = None
    references: dict[tuple[str, bool], tuple[str | None, list[str]]] = field(default_factory=dict)
    numbers: dict[int, int] = field(default_factory=dict)  # from each node's id to a number that survives pickling

    @property
    def text(self) -> str:
        """As it was typed, or as it would be if a dot brought it in."""
        if self.stop:
            return self.formula[self.start : self.stop]
        return self.label if self.label.isidentifier() else f"`{self.label}`"

    def error(self, message: str) -> StatregError:
        return point_at(self.formula, self.start, message) if self.stop else StatregError(message)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.tree is None:
            return Expression, (self.label, self.inputs, self.formula, self.start, self.stop)
        return _parse_again, (self.formula, self.start, self.stop, self.inputs)  # a long sum is too deep to pickle


def _parse_again(formula: str, start: int, stop: int, columns: tuple[str, ...]) -> Expression:
    tokens = [token._replace(start=token.start + start) for token in tokenise(formula[start:stop])]
    return parse_expression(formula, tokens, columns)


def find_column(name: str, columns: Collection[str]) -> str | None:
    """The column of this name, allowing for the several ways that Unicode can write one letter."""
    if name in columns:
        return name
    if name.isascii():
        return None
    form = unicodedata.normalize("NFKC", name)
    return next((column for column in columns if unicodedata.normalize("NFKC", column) == form), None)


def parse_expression(formula: str, tokens: list[Token], columns: Collection[str]) -> Expression:
    start, stop = tokens[0].start, tokens[-1].start + len(tokens[-1].text)
    if len(tokens) == 1 and tokens[0].kind == "name":
        column = find_column(tokens[0].text.strip("`"), columns)
        if column is None:
            raise UnknownNameError(tokens[0].text.strip("`"), formula, start)
        return Expression(column, (column,), formula, start, stop)
    tree = _syntax_tree(formula, tokens)
    try:
        label = ast.unparse(tree).replace(" @ ", ":")
    except RecursionError:
        label = " ".join(formula[start:stop].split())
    called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    references = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            references[node.id, id(node) in called] = _resolve(node.id, id(node) in called, columns)
        elif (quoted := quoted_name(node)) is not None:
            references[f"`{quoted}`", False] = find_column(quoted, columns), []
    inputs = tuple(dict.fromkeys(column for column, _ in references.values() if column is not None))
    numbers = {id(node): number for number, node in enumerate(ast.walk(tree))}
    return Expression(label, inputs, formula, start, stop, tree, references, numbers)


def quoted_name(node: ast.AST) -> str | None:
    """The name in `Q("name")`."""
    match node:
        case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
            return str(name)
    return None


def _resolve(name: str, called: bool, columns: Collection[str]) -> tuple[str | None, list[str]]:
    """Functions and variables have separate namespaces, so a column may be called `log` or `C`."""
    if name.startswith("`"):
        return find_column(name.strip("`"), columns), []
    if called and (name in FUNCTIONS or name in LEARNERS):
        return None, []
    pieces = name.split(".")
    for count in range(len(pieces) - called, 0, -1):
        column = find_column(".".join(pieces[:count]), columns)
        if column is not None and (count == len(pieces) or column not in NAMESPACES):
            return column, pieces[count:]
    return None, []


def _syntax_tree(formula: str, tokens: list[Token]) -> ast.expr:
    """Python parses the expression with every name replaced, since R's names need not be Python's."""
    words, names, after_value = [], {}, False
    for position, (kind, text, _) in enumerate(tokens):
        following = (
            tokens[position + 1] if position + 1 < len(tokens) else tokens[position]._replace(kind="operator", text="")
        )
        negation = text == "not" and (following.kind != "operator" or following.text == "(")
        if kind == "name" and text == "lambda" and following.kind == "name":
            raise point_at(formula, tokens[position].start, _NO_FUNCTIONS)
        if kind == "name" and ((after_value and text in _WORDS) or negation):
            kind = "operator"
        elif kind == "name" and not (after_value and text.startswith(".")):
            names[f"v{position}"], text = text, f"v{position}"
        elif kind == "string" and text[0] not in "'\"":
            text = repr(text[1:-1])
        elif kind == "number":
            text = text.removesuffix("L")
        words.append(_OPERATORS.get(text, text) if kind == "operator" else text)
        after_value = kind != "operator" or text in (")", "]", "}")
    _group_tight_operators(tokens, words)
    try:
        tree = ast.parse(" ".join(words), mode="eval").body
    except SyntaxError as error:
        position = min(len(" ".join(words)[: (error.offset or 1) - 1].split()), len(tokens) - 1)
        raise point_at(formula, tokens[position].start, "This expression cannot be read.") from None
    except (RecursionError, MemoryError):
        raise point_at(formula, tokens[0].start, "This expression is too long. Compute it as a column.") from None
    return _restore(tree, names, formula, tokens[0].start)


@dataclass
class _Run:
    """Tokens within one bracket that no looser operator has yet interrupted."""

    start: int
    opener: str
    has_tight_operator: bool = False


def _group_tight_operators(tokens: list[Token], words: list[str]) -> None:
    """R's %%, %/%, %in% and a:b bind more tightly than * does, so each run of them is put in brackets."""
    runs = [_Run(0, "(")]
    for position, (kind, text, _) in enumerate([*tokens, Token("operator", ")", 0)]):
        run = runs[-1]
        unary = text in ("+", "-") and (position == run.start or tokens[position - 1].text in _TIGHT | _POWERS)
        is_word = position < len(words) and words[position] in _WORDS
        if text in _TIGHT and (text != ":" or run.opener == "("):  # in other brackets a colon is Python's
            run.has_tight_operator = True
            if text == ":":
                words[position] = "@"
        elif text in CLOSERS:
            runs.append(_Run(position + 1, text))
        elif is_word or (kind == "operator" and not unary and text not in _POWERS):
            if run.has_tight_operator:
                words[run.start] = "(" + words[run.start]
                words[position - 1] += ")"
            run.start, run.has_tight_operator = position + 1, False
            if text in CLOSERS.values():
                runs.pop()


def _restore(tree: ast.expr, names: dict[str, str], formula: str, start: int) -> ast.expr:
    """Put the names back, and write the logical operators as formulaic does."""
    holder = ast.Expression(tree)
    for node in reversed(list(ast.walk(holder))):
        if isinstance(node, ast.Lambda | ast.comprehension | ast.NamedExpr | ast.Starred):
            raise point_at(formula, start, _NO_FUNCTIONS)
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = names.get(node.arg, node.arg)
        elif isinstance(node, ast.Attribute):
            node.attr = names.get(node.attr, node.attr)
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            node.op = ast.Invert()
        for name, child in ast.iter_fields(node):
            setattr(node, name, list(map(_bitwise, child)) if isinstance(child, list) else _bitwise(child))
    return holder.body


def _bitwise(node: Any) -> Any:
    if not isinstance(node, ast.BoolOp):
        return node
    joined = node.values[0]
    for value in node.values[1:]:
        joined = ast.BinOp(joined, ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr(), value)
    return joined


def called_name(node: ast.AST | None, among: Container[str]) -> str | None:
    """The name of the function that `node` calls, if it is one of those given."""
    match node:
        case ast.Call(func=ast.Name(id=name)) if name in among:
            return name
    return None
