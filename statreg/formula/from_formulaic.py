"""A `formulaic.Formula` written out as text, so that it is read by the same rules as any other."""

from formulaic import Formula, SimpleFormula, StructuredFormula
from formulaic.parser.types import Factor, Term

from statreg.errors import StatregError
from statreg.formula.tokens import CLOSERS, Token, closing, tokenise


def as_text(formula: str | Formula) -> str:
    """A Formula's text. Whatever is not a Formula passes through, for the caller to check."""
    if isinstance(formula, str) or not isinstance(formula, SimpleFormula | StructuredFormula):
        return formula
    if isinstance(formula, SimpleFormula):
        return f"~ {_right_side(formula)}"
    left, right = (getattr(formula, side, None) for side in ("lhs", "rhs"))
    right, *absorbed = right if isinstance(right, tuple) else [right]
    if len(formula) != 2 or absorbed[1:] or not (isinstance(left, SimpleFormula) and isinstance(right, SimpleFormula)):
        raise StatregError("A Formula of several parts is not supported. Give one response and one set of terms.")
    if len(left) != 1 or len(left[0].factors) != 1:
        raise StatregError(f"The Formula's response must be one variable, not {left}. Put arithmetic inside I().")
    return f"{_term(left[0])} ~ {' | '.join(map(_right_side, [right, *absorbed]))}"


def _right_side(formula: SimpleFormula) -> str:
    terms = [_term(term) for term in formula]
    if "1" not in terms:
        return " + ".join(["0", *terms])
    return " + ".join(term for term in terms if term != "1") or "1"


def _term(term: Term) -> str:
    return ":".join(map(_factor, term.factors))


def _factor(factor: Factor) -> str:
    text = factor.expr
    if factor.eval_method is Factor.EvalMethod.LITERAL:
        return text
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        return text if text.isidentifier() else f"`{text}`"
    tokens = tokenise(text)
    if any(token.text == "^" for token in tokens):  # formulaic has dropped the brackets that a power would need
        raise StatregError(f"In {text}, formulaic reads ^ as exclusive or. Write **, or give the formula as text.")
    if _mixes_logic_and_comparison(tokens):
        raise StatregError(f"In {text}, Python and R differ on what & and | bind. Give the formula as text.")
    is_call = len(tokens) > 2 and tokens[1].text == "(" and closing(tokens, 1) == len(tokens) - 1
    return text if is_call else f"{{{text}}}"


def _mixes_logic_and_comparison(tokens: list[Token]) -> bool:
    """Whether both kinds of operator meet with no bracket or comma between them."""
    met: list[set[str]] = [set()]
    for text in (token.text for token in tokens if token.kind == "operator"):
        if text in CLOSERS:
            met.append(set())
        elif text in CLOSERS.values():
            met.pop()
        elif text == ",":
            met[-1] = set()
        else:
            met[-1].add(text)
            if met[-1] & {"&", "|"} and met[-1] & {"<", "<=", ">", ">=", "==", "!="}:
                return True
    return False
