"""Which rows of a table are its header and its data, and which a spreadsheet's user has added."""

import csv
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

from rplab.extract.tables.cells import is_numeric

HEAD_LINES = 60
"""The header is among so many first lines."""
TOTAL = r"(?i)^\W*((grand |sub-?)?totals?|sum|summe|gesamt|average|mean)\W*$"
_SEPARATOR = re.compile(r"[,;\t|]")
_QUOTED = re.compile('"([^"]*)"')
_NUMBER = re.compile(r"[+-]?[\d.,]*\d[\d.,]*([eE][+-]?\d+)?")
_NO_WORD_OR_TOTAL = rf"{TOTAL}|^(-|{_NUMBER.pattern})?$"
_WORD = re.compile(r"[^0-9 \t.,;|+-](?<!\d[eE])[^,;\t|]*")
"""The rest of a cell, from the first character that no number has."""
_FEWEST_SUMMED = 8

RowTest = Callable[[Sequence[str]], object]


@dataclass(frozen=True)
class CsvLayout:
    """How one CSV file begins."""

    columns: tuple[str, ...]
    """Without surrounding spaces. Repeated names get .1, .2 and so on."""
    separator: str = ","
    padded: bool = False
    """Whether a space follows each separator."""
    first_row: Sequence[str] = ()
    data_start: int = 0
    """In bytes."""
    stray_line: int | None = None
    """The number of a line that holds data, though it is above the header."""


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def find_layout(head: bytes, is_header: RowTest, names: Sequence[str] = ()) -> CsvLayout | None:
    """Of the lines that `is_header` accepts, the one with the most words is the header.

    A file without a header is given its `names`, and begins at the first line accepted.
    """
    raw = head.splitlines(keepends=True)[:HEAD_LINES]
    lines = [line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in raw]
    bare = [_QUOTED.sub(lambda cell: _SEPARATOR.sub("", cell[1]), line) for line in lines]
    order = list(range(len(lines)))
    if not names:
        order.sort(key=lambda at: -len(_WORD.findall(bare[at])))
    accepted = (at for at in order if is_header([*map(str.strip, _SEPARATOR.split(bare[at]))]))
    if (top := next(accepted, None)) is None:
        return None
    if (separator := _separator(bare[top], lines[top:])) is None:
        return None

    def row(at: int) -> list[str]:
        [cells] = csv.reader([lines[at]], delimiter=separator, skipinitialspace=True)
        return [cell.strip() for cell in cells]

    header, start = row(top), top + 1
    if names:
        header, start = [*names, *[""] * (len(header) - len(names))], top
    below = list(islice((at for at in range(start, len(lines)) if any(row(at))), 2))
    if len(below) > 1 and _are_units(*map(row, below)):
        start = below.pop(0) + 1
    stray = next((at + 1 for at in range(top) if _is_data(row(at), len(header))), None)
    first_row = row(below[0]) if below else []
    padded = f"{separator} " in lines[top]
    return CsvLayout(
        _unique(header), separator, padded, first_row, sum(map(len, raw[:start])), stray
    )


def _separator(header: str, lines: list[str]) -> str | None:
    """DuckDB finds it. That is slow to load, and not needed if the header leaves no choice."""
    if len(found := set(_SEPARATOR.findall(header))) < 2:
        return str(found.pop()) if found else ","
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        (sample := Path(folder, "sample.csv")).write_text("\n".join(lines), encoding="utf-8")
        query = "SELECT Delimiter FROM sniff_csv(?, skip=0, all_varchar=true, null_padding=true)"
        try:
            return str(database.execute(query, [str(sample)]).fetchall()[0][0])
        except duckdb.Error:
            return None


def _are_units(row: list[str], next_row: list[str]) -> bool:
    """Whether a row has no number, and its words mostly stand above numbers."""
    above = Counter(
        is_number(below)
        for cell, below in zip(row, next_row, strict=False)
        if cell and (cell != "-" or is_number(below))
    )
    return above[True] > above[False] and not any(map(is_number, row))


def _is_data(row: list[str], width: int) -> bool:
    numbers = sum(map(is_number, row))
    full = len(row) == width and 2 * sum(map(bool, row)) > width
    return 2 * numbers > width or (full and numbers > 0)


def _unique(names: list[str]) -> tuple[str, ...]:
    unique: dict[str, None] = {}
    for name in names:
        candidate, repeat = name, 0
        while candidate in unique:
            repeat += 1
            candidate = f"{name}.{repeat}"
        unique[candidate] = None
    return tuple(unique)


def only_data(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Leave out empty rows, repeated headers, and rows with no word but one such as "Total"."""
    if not len(rows):
        return rows
    columns = dict(zip(rows.schema.names, rows.columns, strict=True))
    texts = {name: column for name, column in columns.items() if not is_numeric(column)}
    kept = np.zeros(len(rows), bool)
    for name, column in columns.items():
        blank = pc.is_in(column, pa.array(["", name])) if name in texts else column.is_null()
        if (kept := kept | ~np.asarray(blank)).all():
            break
    if len(wordless := _wordless(len(rows), texts.values())):
        for column in texts.values():
            kept[wordless] &= ~np.asarray(pc.match_substring_regex(column.take(wordless), TOTAL))
    return rows if kept.all() else rows.filter(kept)


def _wordless(count: int, texts: Iterable[pa.Array]) -> NDArray[np.intp]:
    """The rows that have no word, other than one such as "Total"."""

    def effort(column: pa.Array) -> tuple[bool, int]:
        """A column that begins with a short word is likely to rule out all rows, and quickly."""
        first = column[0].as_py()
        return not _WORD.search(first), len(first)

    rows = np.arange(count)
    for column in sorted(texts, key=effort):
        found = pc.unique(cells := column if len(rows) == count else column.take(rows))
        found = found.filter(pc.match_substring_regex(found, _NO_WORD_OR_TOTAL))
        if not len(found):
            return rows[:0]
        rows = rows[np.asarray(pc.is_in(cells, found))]
    return rows


class Sums:
    """Each column's sum so far, by which a row of totals is known that doesn't call itself one."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}
        self._rows = 0

    def without_total(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Leave out the last row if it has no word, and its numbers are the sums of those above."""
        self._rows += len(rows)
        numbers, fits = {}, self._rows > _FEWEST_SUMMED
        for column, name in zip(rows.columns, rows.schema.names, strict=True):
            if is_numeric(column):
                numbers[name] = column
                self._sums[name] = self._sums.get(name, 0) + (column.sum().as_py() or 0)
            elif cell := column[-1].as_py():
                fits &= is_number(cell)
        if not fits:
            return rows
        last = {name: cell for name, column in numbers.items() if (cell := column[-1].as_py())}
        halves = [self._sums[name] / 2 for name in last]
        is_total = len(last) > 1 and np.allclose([*last.values()], halves, rtol=1e-4)
        return rows[:-1] if is_total else rows
