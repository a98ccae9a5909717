"""A LaTeX table that needs only booktabs."""

import re
import unicodedata

from statreg.digits import MISSING
from statreg.reporting.cells import Cell, Content, footnotes, padded_groups

_ESCAPES = {character: "\\" + character for character in "&%$#_{}"}
_ESCAPES |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
_ESCAPES |= {"≤": r"$\le$", "≥": r"$\ge$", "−": "$-$", "≠": r"$\ne$", "∞": r"$\infty$", "–": "--"}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
for _letter in _GREEK:
    _name = unicodedata.name(_letter).split()[-1].lower().replace("lamda", "lambda")
    _ESCAPES[_letter] = f"$\\{_name.capitalize() if _letter.isupper() else _name}$"


def escape_latex(text: str) -> str:
    escaped = "".join(_ESCAPES.get(character, character) for character in re.sub("-(?=-)", "-\0", text))
    return ("{}" if text[:1] in "[*" and text else "") + escaped.replace("\0", "{}")  # else `\\` would take it


def _cell(cell: Cell) -> str:
    if cell.value is None or cell.text == MISSING:
        return escape_latex(cell.text)
    text = re.sub(r"e([-+]\d+)", lambda match: rf"{{\times}}10^{{{int(match[1])}}}", cell.text)
    text = re.sub(r"\*+", r"{}^{\g<0>}", text).replace("inf", r"\infty").replace("<", "{<}")
    return "$" + re.sub(r",(?=\d)", "{,}", text) + "$"


def _ems(tail: str) -> float:
    plain, _, exponent = tail.partition("e")
    width = sum(
        {".": 0.278, ")": 0.389, "*": 0.41}.get(character, 0.5) for character in plain + exponent.lstrip("+-0123456789")
    )
    power = str(int(exponent.rstrip(")*"))) if exponent else ""
    if power:
        width += 1.83 + 0.4 * len(power) + 0.23 * power.count("-")  # the times sign, the ten and the raised digits
    return width


def to_latex(table: Content) -> str:
    title = escape_latex(table.title).replace(f" {_ESCAPES['~']} ", r" $\sim$ ")
    lines = [r"\begin{table}[htbp]", r"\centering\small", rf"\caption{{{title}}}", r"\smallskip"]
    lines += [rf"\begin{{tabular}}{{@{{}}l{'r' * len(table.header)}@{{}}}}", r"\toprule"]
    lines.append(" & ".join(["", *map(escape_latex, table.header)]) + r" \\")
    for group in padded_groups(table, _ems):
        lines.append(r"\midrule")
        for row, spaces in group:
            cells = [_cell(cell) + (rf"\hspace*{{{s:.2f}em}}" if s else "") for cell, s in zip(row.cells, spaces)]
            lines.append(" & ".join([escape_latex(row.label), *cells]) + r" \\")
    lines += [r"\bottomrule", r"\end{tabular}"]
    if notes := footnotes(table):
        lines += [r"\par\smallskip", r"\begin{minipage}{0.9\linewidth}\footnotesize\raggedright"]
        lines += [*(escape_latex(note) + r"\par" for note in notes), r"\end{minipage}"]
    return "\n".join([*lines, r"\end{table}", ""])
