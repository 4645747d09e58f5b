"""Cells of text as numbers and times, in the spellings that spreadsheets give them."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

from rplab.errors import RplabError

_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_SPACES = " '\u2019\u00a0\u2009\u202f"
_OTHER_MARK = {".": ",", ",": "."}
# In these two, M stands for the mark in question, and T for a thousands mark.
_UNCLEAR = r"[1-9]\d?\d?M\d{3}"
_CLEAR = r"\d+M(?:\d\d?|\d{4,}|\d+[eE][+-]?\d+)|(?:0|\d{4,}|\d+(?:T\d{3})+)M\d+"
_DAY, _DAYS_TO_1970 = 86400, 25569  # A spreadsheet counts days from 1900.
_MONTH_NAME = r"\b[A-Za-z]{3,9}\b.*\b\d{4}\b"
_AS_ISO = {
    r"(:\d\d),": r"\1.",
    r"^(\d\d:\d\d:\d\d)": r"1970-01-01 \1",
    r"^(\d+)\.(\d+)\.(\d{4})": r"\3-\2-\1",
}


def is_numeric(cells: pa.Array) -> bool:
    """Whether a column's type is one of numbers."""
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def trimmed(cells: pa.Array) -> pa.Array:
    """A column as text without surrounding spaces or nulls."""
    text = cells if cells.type == pa.string() else cells.cast(pa.string())
    text = text.fill_null("") if text.null_count else text
    # As signed numbers, the bytes of every kind of space are at most that of the plain one.
    lowest = np.frombuffer(text.buffers()[2] or b"", np.int8).min(initial=127)
    return pc.utf8_trim_whitespace(text) if lowest <= ord(" ") else text


def decimal_mark(pieces: Iterable[bytes], separator: str, name: str) -> str:
    """Read on until some number can be meant only one way, which 1.234 and 1,234 can't."""

    def cell(number: str, mark: str) -> str:
        edge = '"' if mark == separator else f'["{separator}\r\n]'
        thousands = _OTHER_MARK[mark].strip(separator) + _SPACES
        number = number.replace("M", f"[{mark}]").replace("T", f"[{thousands}]")
        return f"{edge} *-?(?P<number>{number}) *{edge}"

    point = f"{_CLEAR}|{_UNCLEAR}" if separator == "," else _CLEAR
    example = None
    for piece in pieces:
        text = pa.array([piece.decode(errors="replace")])
        points = pc.count_substring_regex(text, cell(point, "."))[0].as_py()
        commas = pc.count_substring_regex(text, cell(_CLEAR, ","))[0].as_py()
        if points or commas:
            return "," if commas > points else "."
        for mark in ",." if separator == ";" else ",":
            example = example or pc.extract_regex(text, cell(_UNCLEAR, mark))[0].as_py()
    if example:
        raise RplabError(
            f"{name}: the mark in {example['number']} could be a decimal or a thousands mark. "
            "Save the file with decimal points, no thousands marks, and commas between its cells."
        )
    return "."


def to_numbers(cells: pa.Array, decimal: str = ".") -> NDArray[np.float64]:
    """Read a column of any type. True is 1, and what is no number, such as 1.586.4, is NaN."""
    if is_numeric(cells) or decimal == ".":
        with suppress(pa.ArrowInvalid):
            return np.asarray(cells.cast(pa.float64(), safe=False))
    distinct = pc.unique(cells)
    text = pc.replace_substring(pc.utf8_lower(pc.utf8_normalize(distinct, "NFKC")), "\u2212", "-")
    thousands = f"[{_OTHER_MARK[decimal]}{_SPACES}]"
    grouped = rf"^[+-]?[1-9]\d{{0,2}}({thousands}\d{{3}}){{1,4}}([{decimal}]\d+)?$"
    bare = pc.replace_substring_regex(text, thousands, "")
    text = pc.if_else(pc.match_substring_regex(text, grouped), bare, text)
    for spelling, meaning in ((f"[{decimal}]", "."), ("^true$", "1"), ("^false$", "0")):
        text = pc.replace_substring_regex(text, spelling, meaning)
    numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "nan").cast(pa.float64())
    return np.asarray(numbers.take(pc.index_in(cells, distinct)))


def to_seconds(cells: pa.Array, decimal: str = ".", unit: float = 1.0) -> NDArray[np.float64]:
    """Read numbers of `unit` seconds, times of day, or dates as seconds since 1970.

    UTC is the default zone. What could be meant two ways, such as 01/02/2024, is NaN.
    """
    if _are_days(seconds := to_numbers(cells, decimal)):
        return np.rint((seconds - _DAYS_TO_1970) * _DAY)
    seconds = seconds * unit
    if not is_numeric(cells) and (spelt := ~np.isfinite(seconds)).any():
        import pandas as pd

        text = cells.filter(spelt)
        for spelling, iso in _AS_ISO.items():
            text = pc.replace_substring_regex(text, spelling, iso)
        form = "mixed" if re.search(_MONTH_NAME, text[0].as_py()) else "ISO8601"
        dates = pd.to_datetime(text.to_pylist(), format=form, utc=True, errors="coerce")
        seconds[spelt] = (dates - pd.Timestamp(0, tz="UTC")).total_seconds()
    return seconds


def _are_days(numbers: NDArray[np.float64]) -> bool:
    """Whether these are a spreadsheet's dates, such as 45352.4166782407.

    As days they are whole seconds, and as seconds they would be finer than a microsecond.
    """
    if not ((numbers > _DAYS_TO_1970) & (numbers < 3 * _DAYS_TO_1970)).all():
        return False
    as_days, as_seconds = (abs(x - np.rint(x)) < 1e-3 for x in (numbers * _DAY, numbers * 1e6))
    return bool(as_days.all() and not as_seconds.all())


def distinct(cells: pa.Array | pa.ChunkedArray) -> tuple[NDArray[np.int32], list[str]]:
    """Return the number of each cell's text, and the texts. A null counts as ""."""
    coded = cells.dictionary_encode("encode")
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.combine_chunks()
    return coded.indices.to_numpy(), [text or "" for text in coded.dictionary.to_pylist()]
