"""Whether a column of text holds numbers or levels, and which of its cells are missing values."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_est.arrays import Floats, Integers
from bayes_est.errors import BayesEstError
from bayes_est.tables.bands import MOST_BANDS, are_bands
from bayes_est.tables.columns import TRUTH, Categories, Column, Places, Request, level_name, tidy
from bayes_est.tables.tokens import NUMBER

_MISSING_CODES = [f".{letter}" for letter in ascii_lowercase + "_"]  # Of Stata and SAS.
MISSING_IN_TEXT = {"", "n/a", "#n/a", "nan", "null", "<na>", ".", "?", *_MISSING_CODES}
MISSING = MISSING_IN_TEXT | {"na", "n.a.", "none", "nil", "missing", "-", "--", "–", "—", "\\n"}
"""In lower case. Among levels, the further spellings can mean something, as ``none`` does."""
NA = ("NA", "na")
"""A level in some columns and a missing value in others. ``Na`` is sodium."""

_MISSING_CELLS = pa.array(sorted(MISSING))
_NUMBER = re.compile(rf"[+−-]?(?:{NUMBER}|inf|infinity)", re.IGNORECASE)
_SEPARATED = re.compile(r"[+−-]?(\d[\d.]*,[\d,.]*\d|\d{1,3}([\s'’]\d{3})+([.,]\d+)?)")
_WITH_UNIT = re.compile(r"[(<>~≤≥+−-]?[$€£¥]?\s?-?\d[\d.,\s]*([^\W\d_]|[%$€£¥°/)²³.])*")
# pandas would also make dates of May, 1st, T1, 1-5 and 10 min, and makes none of 36:10 or 2020m1.
_MONTH = "JAN|FEB|MA[RY]|APR|JU[NL]|AUG|SEP|OCT|NOV|DEC"
_DATE_PART = rf"\d{{4}}.*\w|\w.*\d{{4}}|\d:\d\d|\d\W\d+\W\d\d|\d ?[AP]M|{_MONTH}"
_CLOCK_OR_PERIOD = r"^\d+:[0-5]\d[.\d]*$|\d:\d\d:\d\d|^(?:19|20)\d\d(?:-\d\d-\d\d|-?[MQW]\d\d?$)"
_CODE = re.compile(r"(?!(YES|NO|TRUE|FALSE|MALE|FEMALE)$)[A-Z]{2,5}")
_SPREADSHEET_ERROR = re.compile(r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")
_FEW_LEVELS = 10
_PROBE = 8


@dataclass(frozen=True)
class Source:
    """The column that is being read."""

    name: str
    request: Request
    places: Places

    def error(self, row: int, value: object, problem: str) -> BayesEstError:
        """The error that names one cell."""
        place = self.places.label(row)
        return BayesEstError(f"Column {self.name!r} has {value!r} in {place}{problem}")


def read_text(cells: pa.Array, source: Source) -> Column:
    """Read strings as numbers if that is what they hold, else as levels."""
    if source.request.kind != "category" and (numbers := _plain_numbers(cells)) is not None:
        return numbers
    encoded = cells.dictionary_encode()
    codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int64)
    words = tuple(map(tidy, encoded.dictionary.to_pylist()))
    return read_words(Categories(codes, words, ordered=False), source)


def read_words(column: Categories, source: Source) -> Column:
    """Read a column whose distinct cells are the levels of `column`."""
    filled = [word for word in column.levels if word.lower() not in MISSING]
    numeric = all(_NUMBER.fullmatch(word) for word in filled)
    truth = bool(filled) and all(word.capitalize() in TRUTH for word in filled)
    if source.request.kind != "category":
        if numeric or (truth and source.request.kind == "number"):
            return column.lookup([_number(word) for word in column.levels], np.nan)
        if not truth and not (source.request.kind == "either" and are_bands(filled)):
            _refuse_near_numbers(column, filled, source)
    names = _level_names(column.levels, filled, source, numeric=numeric, truth=truth)
    levels = sorted(set(names) - {""})
    if numeric:
        # The sort is stable, so long identifiers that share a float stay in order.
        levels.sort(key=lambda level: _number(level) if _NUMBER.fullmatch(level) else np.inf)
    unnamed = {word for word, name in zip(column.levels, names, strict=True) if not name}
    na_is_missing = not (numeric or truth or unnamed.isdisjoint(NA))
    result = replace(
        column.renamed(names, levels), ordered=numeric or truth, na_is_missing=na_is_missing
    )
    _refuse_doubtful_levels(result, source)
    return result


def _plain_numbers(cells: pa.Array) -> Floats | None:
    """The fast path, for numbers and missing values alone. Arrow rounds each number correctly."""
    # A failing cast is slow, so a few cells are tried first.
    probe = [cell.strip() for cell in cells[:_PROBE].to_pylist() if cell]
    if not all(_NUMBER.fullmatch(cell) or cell.lower() in MISSING for cell in probe):
        return None
    cells = pc.ascii_trim_whitespace(cells)
    missing = pc.is_in(pc.ascii_lower(cells), _MISSING_CELLS)
    try:
        numbers = pc.if_else(missing, None, cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers.to_numpy(zero_copy_only=False, writable=True)


def _number(word: str) -> float:
    if word.capitalize() in TRUTH:
        return float(TRUTH.index(word.capitalize()))
    return np.nan if word.lower() in MISSING else float(word.replace("−", "-"))


def _level_names(
    words: Sequence[str], filled: Sequence[str], source: Source, *, numeric: bool, truth: bool
) -> list[str]:
    """Each word's level, which is empty for a missing value."""
    spellings = MISSING if numeric or truth else MISSING_IN_TEXT
    respelt = {word: word.capitalize() for word in filled} if truth else {}
    if numeric:
        respelt = _numeric_names(filled)
    # A file has no other mark for a missing value, so there NA is a level only among codes like EU.
    if source.places.lines is not None and not any(_CODE.fullmatch(word) for word in filled):
        respelt |= dict.fromkeys(NA, "")
    known = set(source.request.levels)
    return [
        word if word in known else "" if word.lower() in spellings else respelt.get(word, word)
        for word in words
    ]


def _numeric_names(words: Sequence[str]) -> dict[str, str]:
    """Spell 2.0 and 2.50 as the numbers are spelt, unless that merges labels like 1.1 and 1.10."""
    whole = {word: re.sub(r"(?<=\d)\.0*$", "", word) for word in words if "." in word}
    short = {
        word: level_name(_number(word)) if "." in name else name for word, name in whole.items()
    }
    return short if len(set(short.values())) == len(set(whole.values())) else whole


def _rows(column: Categories, words: Sequence[str]) -> Integers:
    return np.flatnonzero(column.recode(words) >= 0)


def _are_dates(words: Sequence[str]) -> bool:
    """Whether most of the first hundred words are dates or times."""
    text = pd.Series(words[:100]).str.upper()
    # Pairs are no times if they are a few dilutions, or if more than a slip are like 1:5 or 30:70.
    pairs = text[text.str.fullmatch(r"[1-9]\d*:\d+")]
    are_dilutions = len(text) <= MOST_BANDS and pairs.str.startswith("1:").all()
    if are_dilutions or pairs.str.contains(r":[0-5]\d$").sum() < 0.9 * len(pairs):
        text[pairs.index] = ""
    known = text.str.contains(_CLOCK_OR_PERIOD)
    asked = text[~known & text.str.contains(_DATE_PART) & text.str.contains(r"\d")]
    parsed = pd.to_datetime(asked, format="mixed", errors="coerce", utc=True)
    return 2 * (known.sum() + parsed.count()) > len(text)


def _refuse_near_numbers(column: Categories, filled: Sequence[str], source: Source) -> None:
    """Text that was probably meant as numbers or dates must not become levels quietly."""
    numbers = [word for word in filled if _NUMBER.fullmatch(word)]
    strays = [word for word in filled if not _NUMBER.fullmatch(word)]
    rows = _rows(column, strays)
    row = int(rows[0])
    stray = column.levels[column.codes[row]]
    separated = bool(_SEPARATED.fullmatch(stray))
    if not separated and len(strays) > len(numbers) and _are_dates(strays):
        raise source.error(
            row,
            stray,
            ", a date or time. Convert it to a number, such as days since the start, or write "
            f"C({source.name}) to make each value a level.",
        )
    mostly_numbers = len(numbers) > len(strays) or (
        bool(numbers) and len(_rows(column, numbers)) >= len(rows)
    )
    # A few repeated doses such as 10mg and 20mg are levels; many different amounts are not.
    amounts = len(numbers) + sum(bool(_WITH_UNIT.fullmatch(word)) for word in strays)
    varied = len(filled) > min(_FEW_LEVELS, len(column.codes) / 2) or bool(numbers)
    needed = source.request.kind == "number"
    if needed or separated or mostly_numbers or (varied and amounts > 0.8 * len(filled)):
        problem = (
            ", where a separator may mark decimals or thousands. Write plain numbers, such as "
            "1234 or 1.234"
            if separated
            else ", which is not a number. Correct or empty the cell, and leave units out"
        )
        otherwise = "." if needed else f"; if the values are levels, write C({source.name})."
        raise source.error(row, stray, problem + otherwise)


def _refuse_doubtful_levels(column: Categories, source: Source) -> None:
    seen: dict[str, str] = {}
    for level in column.levels:
        twin = seen.setdefault(unicodedata.normalize("NFKC", level).casefold().rstrip("."), level)
        if twin != level and not {level, twin} <= set(source.request.levels):
            rare, usual = sorted((level, twin), key=lambda word: len(_rows(column, [word])))
            raise source.error(
                int(_rows(column, [rare])[0]),
                rare,
                f", which differs from {usual!r} only in letter case or form. Spell them alike, "
                f"or, if they differ, list every level in C({source.name}, levels=[...]) or pass "
                "a pandas Categorical.",
            )
        if _SPREADSHEET_ERROR.fullmatch(level):
            row = int(_rows(column, [level])[0])
            raise source.error(row, level, ", a spreadsheet error. Correct or empty the cell.")
