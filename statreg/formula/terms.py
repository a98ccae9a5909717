"""From a formula's text to its response and terms.

formulaic parses the operators and multiplies the terms out. Each variable reaches it as an alias, so that R's
spellings pass. Sums are walked here: formulaic's take quadratic time, and ignore a `- 1` inside brackets.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, OrderedSet, Term

from statreg import limits
from statreg.errors import StatregError
from statreg.formula.expression import Expression, called_name, parse_expression
from statreg.formula.tokens import Token, closing, point_at, split_at_bar, split_sides

Terms = dict[tuple[int, ...], tuple[int, ...]]  # from the sorted variables to their order as typed
_TOO_HIGH = f"An interaction may have at most {limits.INTERACTION_ORDER} variables."
_OPERATORS = {"+", "-", "*", "/", ":", "^", "**", "%in%"}


@dataclass(frozen=True, eq=False)
class Plan:
    """What the text says, given the columns' names. It holds nothing learnt from the values, so it is cached."""

    formula: str
    response: Expression
    variables: tuple[Expression, ...]
    terms: tuple[tuple[int, ...], ...]  # indices in `variables`
    offsets: tuple[Expression, ...]
    intercept: bool
    warnings: tuple[str, ...]
    computed: tuple[Expression, ...]  # every expression that is more than a column
    inputs: tuple[str, ...]
    dot: tuple[str, ...] | None  # the columns that its dot stands for, if it has one
    absorbed: tuple[tuple[Expression, ...], ...] = ()  # the factors after the bar, each the cells of some variables

    @property
    def absorbed_labels(self) -> list[str]:
        return [":".join(variable.label for variable in factor) for factor in self.absorbed]

    @property
    def absorbed_inputs(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.absorbed for one in factor for name in one.inputs))

    def label(self, term: int) -> str:
        return ":".join(self.variables[variable].label for variable in self.terms[term])

    def written_with(self, terms: Iterable[int]) -> str:
        """The formula with only some of its terms."""
        parts = [":".join(self.variables[variable].text for variable in self.terms[term]) for term in terms]
        parts += [offset.text for offset in self.offsets]
        right = " + ".join(parts if self.intercept or self.absorbed else ["0", *parts])
        factors = " + ".join(":".join(variable.text for variable in factor) for factor in self.absorbed)
        return f"{self.response.text} ~ {right or 1}" + (f" | {factors}" if factors else "")


@lru_cache(64)
def parse_formula(
    formula: str, columns: tuple[str, ...], reserved: frozenset[str], most_terms: int, dot: tuple[str, ...] | None
) -> Plan:
    """The dot stands for `dot` if that is given, and else for the columns not `reserved`; never for the response."""
    left, right = split_sides(formula)
    right, after_bar = split_at_bar(formula, right)
    if not left or not right:
        side, index = ("terms after", len(formula.rstrip())) if left else ("response before", 0)
        raise point_at(formula, index, f"The formula has no {side} the tilde. For a mean alone, write 'y ~ 1'.")
    known = dict.fromkeys((*(dot or ()), *columns))
    response = parse_expression(formula, left, known)
    absorbed = _absorbed_factors(formula, after_bar, known, response) if after_bar else ()
    if dot is None:
        left_out = reserved.union(response.inputs, *(one.inputs for factor in absorbed for one in factor))
        dot = tuple(name for name in known if name not in left_out and not name.startswith("__index_level_"))
    reader = _Reader(formula, known, (known.keys() - dot) | set(response.inputs))
    try:
        tree = _parser().get_ast(reader.aliased(right))
        if (count := reader.most_terms(tree)) > most_terms:
            raise StatregError(
                f"The formula could expand to {min(count, 1e300):,.3g} terms, past the limit of {most_terms:,} for "
                "this many rows and this machine's memory. Lower the order of its interactions."
            )
        terms = reader.expand(tree, 1)
    except RecursionError:
        raise StatregError("The formula chains too many products or interactions.") from None
    return reader.plan(response, sorted(terms.values(), key=len), dot if reader.has_dot else None, absorbed)


def _absorbed_factors(
    formula: str, tokens: list[Token], columns: dict[str, None], response: Expression
) -> tuple[tuple[Expression, ...], ...]:
    for token, after in zip(tokens, [*tokens[1:], tokens[-1]]):
        if token.text in (".", "^", "~") or (after.text == "[" and token.kind == "name"):
            raise point_at(
                formula,
                (after if after.text == "[" else token).start,
                "After the bar come factors, joined by +, and their cells, as in firm + industry:year. Slopes and "
                "instruments cannot be absorbed.",
            )
    reader = _Reader(formula, columns, set())
    terms = reader.expand(_parser().get_ast(reader.aliased(tokens)), 1)
    factors = tuple(tuple(reader.variables[variable] for variable in term) for term in terms.values())
    for variable in (variable for factor in factors for variable in factor):
        if called_name(variable.tree, {"offset"}) or variable.label == response.label:
            raise variable.error(f"{variable.label} cannot be absorbed. After the bar come only factors.")
    return factors


@cache
def _parser() -> DefaultFormulaParser:
    parser = DefaultFormulaParser(include_intercept=False)
    parser.operator_resolver.operator_table["in"][0].precedence = 250  # as in R, between * and :
    return parser


def _apply(symbol: str, left: Terms, right: Terms) -> Terms:
    """The terms that formulaic's operator makes of two sets of them."""
    sets = [
        OrderedSet(Term(Factor(str(variable)) for variable in term) for term in side.values()) for side in (left, right)
    ]
    result: Terms = {}
    for term in _parser().operator_resolver.operator_table[symbol][0].to_terms(*sets):
        variables = tuple(int(factor.expr) for factor in term.factors)
        result.setdefault(tuple(sorted(variables)), variables)
    return result


def _summands(node: Any) -> list[tuple[int, Any]]:
    """A chain of sums and differences as signed parts, without recursion."""
    parts = []
    while isinstance(node, ASTNode) and node.operator.symbol in "+-":
        *rest, last = node.args
        parts.append((1 if node.operator.symbol == "+" else -1, last))
        node = rest[0] if rest else None
    return [*([] if node is None else [(1, node)]), *reversed(parts)]


class _Reader:
    """Reads a right side: `aliased` for formulaic's parser, `expand` for the tree that it gives, then `plan`."""

    def __init__(self, formula: str, columns: dict[str, None], reserved: set[str]) -> None:
        self.formula, self.columns, self.reserved = formula, columns, reserved
        self.variables: list[Expression] = []
        self.indices: dict[tuple[str, bool], int] = {}
        self.leaves: list[tuple[Token, list[int]]] = []  # what each alias stands for; no variables for a number
        self.intercept, self.has_dot = True, False
        self.warnings: list[str] = []

    def _variable(self, expression: Expression) -> int:
        index = self.indices.setdefault((expression.label, expression.tree is None), len(self.variables))
        if index == len(self.variables):
            self.variables.append(expression)
        return index

    def aliased(self, tokens: list[Token]) -> str:
        """The right side with an alias for each variable, and one for each run of a long sum."""
        words: list[str] = []
        index, after_value = 0, False
        while index < len(tokens):
            token = tokens[index]
            is_value = token.kind != "operator" or token.text == "{"
            self._check_order(token, is_value or token.text == "(", after_value, words[-1] if words else "(")
            if is_value:
                index = self._read_value(tokens, index, words)
            elif token.text in "+-" and words and words[-1] in ("+", "-"):
                words[-1] = "+" if words[-1] == token.text else "-"
            else:
                words.append(token.text)
            index, after_value = index + 1, is_value or token.text == ")"
        if not after_value:
            raise point_at(self.formula, tokens[-1].start, f"A term must follow {tokens[-1].text!r}.")
        return " ".join(words)

    def _check_order(self, token: Token, is_value: bool, after_value: bool, previous: str) -> None:
        if token.kind == "string":
            message = "Quotes make text. Put a column's name in backticks."
        elif is_value and after_value:
            message = "An operator is missing here. Put a name that holds spaces or signs in backticks."
        elif token.text == "|":
            message = (
                "(1 | g) and other random effects are not supported. For a fixed effect at each level, end the formula "
                "with | g, as in y ~ x | g."
            )
        elif not is_value and token.text not in _OPERATORS and token.text != ")":
            message = f"{token.text!r} is not a formula operator. Join terms with +, and put arithmetic inside I()."
        elif not is_value and not after_value and not (token.text in "+-" and previous in ("(", "+", "-")):
            message = f"A term must come before {token.text!r}."
        else:
            return
        raise point_at(self.formula, token.start, message)

    def _read_value(self, tokens: list[Token], first: int, words: list[str]) -> int:
        token, last = tokens[first], closing(tokens, first) if tokens[first].text == "{" else first
        following = tokens[last + 1].text if last + 1 < len(tokens) else ""
        while token.kind == "name" and (following in ("(", "[") or (last > first and following.startswith("."))):
            last = closing(tokens, last + 1)
            following = tokens[last + 1].text if last + 1 < len(tokens) else ""
        if following == "$" or [later.text for later in tokens[last + 1 : last + 3]] == [":", ":"]:
            raise point_at(
                self.formula, token.start, "Name the column or the function alone, without $ or :: before it."
            )
        if token.kind == "number":
            variables = []
        elif token.text == ".":
            self.has_dot = True
            variables = [
                self._variable(Expression(name, (name,))) for name in self.columns if name not in self.reserved
            ]
        else:
            variables = [self._variable(parse_expression(self.formula, tokens[first : last + 1], self.columns))]
        # A variable in the middle of a plain sum joins the alias before it, since formulaic's parser is quadratic.
        summed = following == "+" and len(words) > 2 and words[-1] == words[-3] == "+" and words[-2].startswith("v")
        if summed and variables and self.leaves[-1][1]:
            words.pop()
            self.leaves[-1][1].extend(variables)
        else:
            words.append(f"v{len(self.leaves)}")
            self.leaves.append((token, variables))
        return last

    def _leaf(self, node: Any) -> tuple[Token, list[int]]:
        """The first value under a node."""
        while isinstance(node, ASTNode):
            node = next(iter(node.args))
        return self.leaves[int(node.token[1:])]

    def _power(self, node: Any) -> int:
        token = self._leaf(node)[0]
        if isinstance(node, ASTNode) or not token.text.isdigit() or not int(token.text[:9]):
            raise point_at(
                self.formula, token.start, "A power of terms must be a whole number. For arithmetic use I()."
            )
        return int(token.text[:9])

    def most_terms(self, node: Any) -> int:
        if not isinstance(node, ASTNode):
            return len(self._leaf(node)[1])
        symbol = node.operator.symbol
        if symbol in "+-":
            return sum(self.most_terms(part) for _, part in _summands(node))
        first, second = node.args
        left, right = self.most_terms(first), self.most_terms(second)
        if symbol in ("^", "**"):
            if min(self._power(second), left) > limits.INTERACTION_ORDER:
                raise point_at(self.formula, self._leaf(second)[0].start, _TOO_HIGH)
            return sum(math.comb(left, order + 1) for order in range(min(self._power(second), left)))
        return {"*": left * right + left + right, ":": left * right}.get(symbol, left + right)

    def expand(self, node: Any, sign: int) -> Terms:
        if not isinstance(node, ASTNode):
            token, variables = self._leaf(node)
            if token.kind == "number" and token.text not in ("0", "1"):
                raise point_at(self.formula, token.start, "A number is not a term. Put arithmetic inside I().")
            if token.kind == "number":
                self.intercept = (token.text == "1") == (sign > 0)
            return {(variable,): (variable,) for variable in variables}
        if node.operator.symbol not in "+-":
            return self._product(node, sign)
        terms: Terms = {}
        for part_sign, part in _summands(node):
            found = self.expand(part, sign * part_sign)
            if part_sign > 0:
                terms.update({key: term for key, term in found.items() if key not in terms})
            else:
                self._subtract(terms, found)
        return terms

    def _subtract(self, terms: Terms, unwanted: Terms) -> None:
        if unwanted and terms.keys().isdisjoint(unwanted):
            name = ":".join(self.variables[variable].label for variable in next(iter(unwanted.values())))
            if name not in self.reserved:
                self.warnings.append(f"Subtracting {name} removes nothing. For a difference, write I(a - b).")
        for key in unwanted:
            terms.pop(key, None)

    def _product(self, node: ASTNode, sign: int) -> Terms:
        symbol, (first, second) = node.operator.symbol, node.args
        (token, _), (other, _) = self._leaf(first), self._leaf(second)
        numbers = [not isinstance(side, ASTNode) and self._leaf(side)[0].kind == "number" for side in (first, second)]
        left = {} if numbers[0] else self.expand(first, sign)
        right = {} if numbers[1] else self.expand(second, sign)
        name, power = self._name(left, token), symbol in ("^", "**")
        if len(left) == 1 and (power or left.keys() == right.keys()) and token.text != ".":
            meant = f"I({name}**{other.text if power else 2})"
            raise point_at(
                self.formula, token.start, f"In a formula this is just {name}. For the power, write {meant}."
            )
        if (numbers[0] and (token.text, symbol) != ("1", "*")) or (numbers[1] and not power):
            meant = f"I({name} {'*' if symbol == ':' else symbol} {self._name(right, other)})"
            raise point_at(self.formula, token.start, f"Formula operators join terms. For arithmetic, write {meant}.")
        if power:
            terms, newest = dict(left), left
            for _ in range(min(self._power(second), len(left)) - 1):
                newest = {key: term for key, term in _apply(":", newest, left).items() if key not in terms}
                terms |= newest
            return terms
        if symbol == "in":
            within = tuple(dict.fromkeys(variable for term in right.values() for variable in term))
            symbol, right = ":", {within: within}
        if left and right:
            return _apply(symbol, left, right)
        return {} if symbol == ":" else left | right

    def _name(self, terms: Terms, token: Token) -> str:
        only = next(iter(terms.values())) if len(terms) == 1 else ()
        return ":".join(self.variables[variable].label for variable in only) or (
            token.text if token.kind == "number" else "..."
        )

    def plan(
        self,
        response: Expression,
        terms: list[tuple[int, ...]],
        dot: tuple[str, ...] | None,
        absorbed: tuple[tuple[Expression, ...], ...],
    ) -> Plan:
        itself = (self.indices.get((response.label, response.tree is None)),)
        if itself in terms:
            terms = [term for term in terms if term != itself]
            self.warnings.append(f"The response, {response.label}, was also among the terms, and has been dropped.")
        offsets = [index for index, variable in enumerate(self.variables) if called_name(variable.tree, {"offset"})]
        for term in terms:
            if len(term) > 1 and (inside := {index for index in offsets if index in term and (index,) not in terms}):
                raise self.variables[inside.pop()].error("An offset cannot be part of an interaction.")
            if len(term) > limits.INTERACTION_ORDER:
                raise self.variables[term[0]].error(_TOO_HIGH)
        offset_variables = tuple(self.variables[index] for index in offsets if (index,) in terms)
        terms = [term for term in terms if not set(offsets).intersection(term)] if offsets else terms
        if not terms and not self.intercept and not offset_variables and not absorbed:
            raise StatregError(f"The formula {self.formula!r} has no terms and no intercept.")
        indices = {old: new for new, old in enumerate(dict.fromkeys(variable for term in terms for variable in term))}
        variables = tuple(self.variables[old] for old in indices)
        for variable in variables:
            if not variable.stop and (not variable.label or variable.label.startswith("Unnamed: ")):
                raise StatregError(
                    f"The dot would take in the column {variable.label!r}, which has no header: it is a saved index, "
                    "or comes from a title row or a separator at each line's end. Read the file again, or drop the "
                    "column."
                )
        everything = (response, *variables, *offset_variables, *(one for factor in absorbed for one in factor))
        return Plan(
            self.formula,
            response,
            variables,
            tuple(tuple([indices[variable] for variable in term]) for term in terms),
            offset_variables,
            self.intercept and not absorbed,  # which hold the constant
            tuple(self.warnings),
            tuple(expression for expression in everything if expression.tree is not None),
            tuple(dict.fromkeys(name for expression in everything for name in expression.inputs)),
            dot,
            absorbed,
        )
