"""Text that is probably not the factor it would silently become."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from statreg.errors import StatregError, listing
from statreg.linalg import Array

FEW_CODES = 20
FOLDED_AWAY = "a final period, letter form, case or spacing"
_DIGITS = r"\d+(?:[.,'’ \xa0\u202f]\d+)*[.,]?|[.,]\d+"
_MEASUREMENT = re.compile(
    rf"""(?:['(]|=")?[-+−–]?\s*(?P<money>(?:[A-Z]{{0,2}}[$€£¥₹]|[A-Z]{{3}}\s)?)\s*[-+−–]?
    (?P<number>(?:{_DIGITS})(?:[eE][-+]?\d+)?)\s*
    (?P<unit>(?:[%‰$€£¥₹°]|[^\W\d_])(?:[^\W\d_]|[/°.·]){{0,11}}[23]?|)[-)"]?""",
    re.VERBOSE,
)
_RANGE = re.compile(
    r"""(?:[<>≤≥]=?|under|over|below|above|up\sto|at\s(?:least|most)|(?:less|more|fewer|greater)\sthan)\s*\D?\d.*
    |\D?\d[\d.,]*\s*(?:\+|plus|(?:[-–]|to)\s*\D?\w+|(?:[^\W\d]+\s+)?(?:or|and)\s+\w+).*""",
    re.VERBOSE | re.IGNORECASE,
)
_CODE = re.compile(r"(?!N[AD]$|NAN$|NULL$)[A-Z\d]{1,4}")
_NO_DOSE = {"placebo", "control", "vehicle", "untreated"}
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/. ])(?:\d\d?|[A-Za-z]{3,9})\2\d{2}(?:\d\d)?"
    r"|[A-Za-z]{3,9}\.? \d\d?,? \d{4})(?:[T ].*)?"
)
_ORDINAL = {"st", "nd", "rd", "th"}
_AS_FACTOR = "If each label is meant as a category, write factor({0}) or make the column categorical."
MOST_EXAMINED = 2000  # labels
FEW_DATES = 12  # that may be meant as a factor
IDENTIFIER_SHARE, FEW_LABELS = 0.75, 5  # an identifier has more labels than this share of the rows, and than these


def _spelt(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d][\w.]*(\(.*\))?", name) else f"`{name}`"


def _measurement_problem(name: str, levels: Sequence[Any], counts: Array, codes_are_fine: bool = True) -> str | None:
    matches = [_MEASUREMENT.fullmatch(str(level).strip()) for level in levels]
    numeric = [match for match in matches if match]
    units = {(match["money"].strip() + match["unit"]).casefold() for match in numeric} - {""}
    units -= {unit + "s" for unit in units}
    strays = [level for level, match in zip(levels, matches) if not match]
    by_rows = 2 * sum(count for count, match in zip(counts, matches) if match) > counts.sum()
    whole = all(re.fullmatch(r" *-?[0-9]+ *", match.string) for match in numeric) and "\xa0" not in "".join(
        map(str, levels)
    )
    by_levels = len(numeric) > max(FEW_CODES if whole else 0, 2 * len(strays))
    if not (by_rows or by_levels) or len(units) > 1 or units & _ORDINAL:
        return None

    if codes_are_fine and len(numeric) <= FEW_CODES and _are_codes(numeric, strays, bool(units)):
        return None
    examples = listing(
        map(repr, [match.string for match in sorted(numeric, key=lambda match: not match["unit"])[:3]] + strays[:3])
    )
    if strays:
        cure = f"If {listing(map(repr, strays), 3)} means missing, say so, as with pd.read_csv(..., na_values=[...])."
    elif units:
        cure = "Remove the unit and convert them with pd.to_numeric."
    elif any("," in match["number"] for match in numeric):
        cure = "Read the file with decimal=',' or thousands=',', whichever the comma is."
    else:
        cure = "Convert them with pd.to_numeric."
    return f"Column {name!r} holds numbers stored as text ({examples}). {cure}"


def _are_codes(numeric: list[re.Match[str]], strays: list[Any], has_unit: bool) -> bool:
    """Whether a few labels that read as whole numbers name classes, judging by the company that they keep."""
    if not all(re.fullmatch(r"[0-9]+", match["number"]) and "\xa0" not in match.string for match in numeric):
        return False
    if strays and all(_RANGE.fullmatch(str(stray).strip()) for stray in strays):  # "5 hours" beside "4 or less hours"
        return True
    if not has_unit:
        return not strays and all(re.fullmatch(r" *-?[0-9]+ *", match.string) for match in numeric)
    if len(numeric) == 1 or (strays and all(str(stray).casefold() in _NO_DOSE for stray in strays)):
        return True
    labels = [*(match.string for match in numeric), *map(str, strays)]
    return all(map(_CODE.fullmatch, labels)) and (bool(strays) or len(numeric) <= 5)  # "9E" and "MQ"; "2WD" and "4WD"


def explain_text(name: str, levels: Sequence[Any], counts: Array) -> str:
    """Why these labels cannot serve as numbers."""
    general = f"{name!r} holds labels ({listing(map(repr, levels), 3)}) where numbers are needed."
    return _measurement_problem(name, levels, counts, codes_are_fine=False) or general


def folded(label: str) -> str:
    """The same for labels that look alike."""
    label = label if label.isascii() else re.sub("[\u200b\ufeff\xad]", "", unicodedata.normalize("NFKC", label))
    return " ".join(label.split()).casefold().removesuffix(".")


def check_spellings(name: str, levels: Sequence[Any]) -> None:
    seen: dict[str, str] = {}
    for level in levels:
        if isinstance(level, str) and (first := seen.setdefault(folded(level), level)) != level:
            raise StatregError(
                f"Column {name!r} has labels that differ only in {FOLDED_AWAY}: "
                f"{first!r} and {level!r}. Unify them, as with .str.strip().str.lower(). "
                f"{_AS_FACTOR.format(_spelt(name))}"
            )


def check_text(name: str, levels: Sequence[Any], counts: Array, had_blanks: bool) -> None:
    """Refuse text that is ambiguous as a factor. Blank cells among numbers are what made such a column text."""
    sample = slice(None, None, max(1, len(levels) // MOST_EXAMINED))
    numeric = re.search(r"\d", "".join(map(str, levels[sample])))
    problem = _measurement_problem(name, levels[sample], counts[sample], not had_blanks) if numeric else None
    dated = len(levels) > FEW_DATES and all(_DATE.fullmatch(str(level).strip()) for level in levels[:FEW_DATES])
    if not problem and dated:
        problem = f"Column {name!r} holds dates stored as text ({listing(map(repr, levels), 3)}). Use pd.to_datetime."
    if not problem and len(levels) > max(IDENTIFIER_SHARE * counts.sum(), FEW_LABELS):
        problem = (
            f"Column {name!r} has {len(levels):,} different labels in {counts.sum():,} rows "
            f"({listing(map(repr, levels), 3)}), so it looks like an identifier. Leave it out, as with "
            f"'. - {_spelt(name)}', or parse it if it holds dates or numbers."
        )
    if problem:
        raise StatregError(f"{problem} {_AS_FACTOR.format(_spelt(name))}")
    check_spellings(name, levels)
