"""Any text as LaTeX that needs no package. Latin and Greek script come out under pdfTeX too."""

import functools
import re
import unicodedata

_SPECIAL = {character: "\\" + character for character in "&%$#_{}"}
_SPECIAL |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_SPECIAL |= {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
_SPECIAL |= {"–": "--", "\u200b": "", "\u200c": "", "\u200d": "", "\u2060": "", "\ufe0f": "", "ʻ": "`", "ʼ": "'"}

_SYMBOLS = """≤le ≥ge ≠ne ≈approx ∼sim ≡equiv ∞infty ∑sum ∏prod √surd ∆Delta ∂partial ∫int ∈in ∉notin ∩cap ∪cup
    ∝propto ∓mp ∗ast ⋅cdot ∙bullet ≪ll ≫gg ⇒Rightarrow ↔leftrightarrow ℓell ∅emptyset ∧wedge ∨vee ⊂subset ⩽le ⩾ge
    ×times ±pm ςvarsigma ϑvartheta ϕphi ϵepsilon λlambda ΛLambda"""
_MATH = {letter: "\\" + unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικμνξπρστυφχψω"}
_MATH |= {letter: "\\" + unicodedata.name(letter).split()[-1].title() for letter in "ΓΔΘΞΠΣΥΦΨΩ"}
_MATH |= {greek: rf"\mathrm{{{latin}}}" for greek, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX")}
_MATH |= {entry[0]: "\\" + entry[1:] for entry in _SYMBOLS.split()} | {
    "ο": "o",
    "−": "-",
    "′": "'",
    "″": r"{}^{\prime\prime}",
}
_MATH |= {"ε": r"\varepsilon"}

# Each combining mark's command in text and, for Greek, in mathematics.
_TEXT_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c", "`'^~=u.\"rHv"))
_MARKS_BELOW = {"\u0323": "d", "\u0326": "textcommabelow", "\u0327": "c", "\u0328": "k", "\u0331": "b"}
_MATH_ACCENTS = {"\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar"}
_MATH_ACCENTS |= {"\u0307": "dot", "\u0308": "ddot", "\u0342": "tilde"}
_OGONEK, _HORN, _HOOK = "\u0328", "\u031b", "\u0309"

# What LaTeX's default font encoding lacks is taken from the Cork encoding, which every installation has.
_CORK = {"ð": "dh", "Ð": "DH", "þ": "th", "Þ": "TH", "đ": "dj", "Đ": "DJ", "ŋ": "ng", "Ŋ": "NG"}
_CORK |= {"«": "guillemotleft", "»": "guillemotright", "‹": "guilsinglleft", "›": "guilsinglright"}
_CORK |= {"„": "quotedblbase", "‚": "quotesinglbase"}
_SPECIAL |= {"ħ": r"$\hbar$", "Ħ": r"\leavevmode\rlap{--}H"}
_SCRIPTS = {"<sub>": "textsubscript", "<super>": "textsuperscript"}
_CLUSTER = re.compile(".[\u0300-\u036f]*", re.DOTALL)  # a character with its marks


def escape_latex(text: str) -> str:
    parts = map(_escaped, _CLUSTER.findall(unicodedata.normalize("NFC", text)))
    escaped = "".join("-{}" if part == "-" and "--" in text else part for part in parts)  # not a dash
    return escaped.replace("''", "'{}'").replace(",,", ",{},")  # nor a quotation mark


def _in_cork(command: str) -> str:
    return rf"{{\fontencoding{{T1}}\selectfont{command}}}"


@functools.lru_cache(maxsize=4096)
def _escaped(cluster: str) -> str:
    if cluster in _SPECIAL:
        return _SPECIAL[cluster]
    if cluster in _CORK:
        return _in_cork(f"\\{_CORK[cluster]}")
    if len(cluster) == 1 and cluster <= "ÿ" and cluster not in "×±¹²³":  # whose text forms may be bitmaps
        return cluster
    base, *marks = list(unicodedata.normalize("NFD", cluster))
    if base in _MATH and cluster not in _MATH:
        accents = (_MATH_ACCENTS[mark] for mark in marks if mark in _MATH_ACCENTS)  # breathings are left out
        return "$" + functools.reduce(lambda inner, accent: rf"\{accent}{{{inner}}}", accents, _MATH[base]) + "$"
    if cluster in _MATH:
        return f"${_MATH[cluster]}$"
    if marks and base <= "ÿ":
        return _accented(base, marks)
    kind, plain = unicodedata.decomposition(cluster[0]).partition(" ")[0], unicodedata.normalize("NFKC", cluster)
    if plain == cluster:
        return cluster
    inner = "".join(map(_escaped, _CLUSTER.findall(plain.replace("⁄", "/"))))
    return rf"\{_SCRIPTS[kind]}{{{inner}}}" if kind in _SCRIPTS else inner


def _accented(base: str, marks: list[str]) -> str:
    above = [_TEXT_ACCENTS[mark] for mark in marks if mark in _TEXT_ACCENTS]
    letter = f"\\{base}" if base in "ij" and above else _escaped(base)  # without its dot
    for accent in above[:1]:
        letter = rf"\{accent}{{{letter}}}"
    for accent in [*(rf"\{accent}{{}}" for accent in above[1:]), *(["'"] * (_HOOK in marks))]:  # as in Vietnamese
        letter = rf"\leavevmode\rlap{{\raisebox{{0.45ex}}{{\kern0.1em{accent}}}}}{letter}"
    for mark in (mark for mark in marks if mark in _MARKS_BELOW):
        letter = rf"\{_MARKS_BELOW[mark]}{{{letter}}}"
    return (_in_cork(letter) if _OGONEK in marks else letter) + (r"\kern-0.15em'" if _HORN in marks else "")
