"""One file's columns: found by name whatever the spelling, cleaned once, every repair counted."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from rplab.errors import RplabError
from rplab.extract.tables.cells import distinct, is_numeric
from rplab.extract.tables.names import plain_name
from rplab.extract.tables.reader import Table

Numbers = NDArray[np.float64]
#: A column on its way into a table: integers, floats with NaN for what is missing, or text.
Cells: TypeAlias = NDArray[np.int64] | Numbers | pa.Array

_PLACEHOLDERS = ("", "-", "'-", "nan", "na", "n/a", "#n/a", "null")
_BLANKS = pa.array(_PLACEHOLDERS)
_NO_TEXT = pa.scalar(None, pa.string())
_EMPTY = pa.scalar("")
_NO_CELLS = pa.array([], pa.string())
_GLANCE = 4096
_MAY_BE_HEX = {"sport", "dsport"}
_REGROUPED = re.compile(r"-?\d{1,3}(\.\d{3}){2,}")


class Columns:
    """One block of a `Table`'s rows, by key: a column's `plain_name`, such as `flowbytess`."""

    def __init__(self, source: Table) -> None:
        self.source = source
        self.names: dict[str, str] = {}
        for name in source.columns:
            self.names.setdefault(plain_name(name), name)
        self.repairs: Counter[str] = Counter()
        self.rows_before = self._rows = 0
        self._cells: dict[str, pa.Array] = {}
        self._is_text = dict.fromkeys(_MAY_BE_HEX, False)
        self._texts: dict[str, pa.Array] = {}
        self._numbers: dict[str, Numbers] = {}

    def blocks(self) -> Iterator[int]:
        """Hold each block in turn, of the columns that have been asked for, and yield its length.

        Until then every column is empty. So a conversion runs once to say what it needs, and then
        on each block.
        """
        keys = [key for key in self.names if key in self._texts or key in self._numbers]
        text = [self.names[key] for key in keys if key in self._texts or key in _MAY_BE_HEX]
        for block in self.source.batches([self.names[key] for key in keys], text):
            self._cells, self._rows = {key: block[self.names[key]] for key in keys}, len(block)
            self._texts, self._numbers = {}, {}
            yield self._rows
            self.rows_before += self._rows

    def __len__(self) -> int:
        return self._rows

    def find(self, *keys: str) -> str | None:
        """Return the first of several spellings of a column that the file has."""
        return next((key for key in keys if key in self.names), None)

    def count(self, repair: str, affected: NDArray[np.bool_]) -> None:
        """Record how many cells needed a repair."""
        if cells := int(np.count_nonzero(affected)):
            self.repairs[repair] += cells

    def text(self, *keys: str) -> pa.Array:
        """Return a column as trimmed text, null where blank or where the file lacks it."""
        key = self.find(*keys)
        if key is None:
            return pa.nulls(len(self), pa.string())
        if key not in self._texts:
            cells = self._column(key).cast(pa.string())
            if compute.any(blank := compute.equal(cells, _EMPTY)).as_py():
                cells = compute.if_else(blank, _NO_TEXT, cells)
            self._texts[key] = cells
        return self._texts[key]

    def numbers(self, *keys: str) -> Numbers:
        """Return a column as finite numbers, NaN where blank or where the file lacks it."""
        key = self.find(*keys)
        if key is None:
            return np.full(len(self), np.nan)
        if key not in self._numbers:
            values = self._parse(key) if len(self) else np.empty(0)
            if not np.isfinite(values).all():
                self.count("blank or NaN numbers left missing", np.isnan(values))
                self.count("infinite numbers made missing", np.isinf(values))
                values = np.where(np.isinf(values), np.nan, values)
            self._numbers[key] = values
        return self._numbers[key]

    def amounts(self, *keys: str) -> Numbers:
        """Return a column of durations or counts, which can't be negative."""
        values = self.numbers(*keys)
        self.count("negative durations or counts set to 0", values < 0)
        return np.maximum(values, 0)

    def codes(self, *keys: str, limit: int) -> Numbers:
        """Return a column of ports or protocol numbers, missing where outside 0..limit."""
        values = self.numbers(*keys)
        impossible = (values < 0) | (values > limit)
        self.count("impossible ports or protocols made missing", impossible)
        return np.where(impossible, np.nan, values)

    def as_it_is(self, key: str) -> Cells:
        """Return a column of unknown meaning: as text if its first filled cells mostly are."""
        if key not in self._is_text and (is_text := self._holds_text(key)) is not None:
            self._is_text[key] = is_text
        if self._is_text.get(key):
            return self.text(key)
        cells = self._column(key)
        is_whole = cells.type == pa.int64() and not cells.null_count
        return np.asarray(cells) if is_whole else self.numbers(key)

    def _holds_text(self, key: str) -> bool | None:
        """None if no cell is filled."""
        if (cells := self._column(key)).null_count == len(cells):
            return None
        if is_numeric(cells):
            return False
        cells = cells.filter(compute.invert(compute.is_in(compute.utf8_lower(cells), _BLANKS)))
        words = np.isnan(self.source.numbers(cells[:_GLANCE]))
        return bool(words.mean() > 0.5) if len(cells) else None

    def refusal(self, key: str, row: int, problem: str) -> RplabError:
        """Describe a cell that can't be read."""
        cell = str(self._column(key)[row].cast(pa.string())).strip()[:60]
        return RplabError(
            f"{self.source.name}, data row {self.rows_before + row + 1}: "
            f"{self.names[key].strip()!r} holds {cell!r}, {problem}"
        )

    def _column(self, key: str) -> pa.Array:
        return self._cells[key] if self._cells else _NO_CELLS

    def _parse(self, key: str) -> Numbers:
        if is_numeric(cells := self._column(key)):
            return np.asarray(cells, dtype=np.float64)
        values = self.source.numbers(self.text(key))
        return self._explain_gaps(key, values.copy()) if np.isnan(values).any() else values

    def _explain_gaps(self, key: str, values: Numbers) -> Numbers:
        """Accept placeholders and hexadecimal among the cells that gave no number, and no more."""
        rows = np.flatnonzero(np.isnan(values))
        codes, spellings = distinct(compute.utf8_lower(self.text(key).take(rows)))
        meanings = np.full(len(spellings), np.nan)
        for code, cell in enumerate(spellings):
            if re.fullmatch("0x[0-9a-f]{1,12}", cell):
                meanings[code] = int(cell, 16)
            elif cell not in _PLACEHOLDERS:
                problem = (
                    "so a spreadsheet took decimal points for thousands separators. The true "
                    "values can't be recovered: use the file as it was downloaded."
                    if _REGROUPED.fullmatch(cell)
                    else "which is not a number."
                )
                raise self.refusal(key, int(rows[np.argmax(codes == code)]), problem)
        values[rows] = meanings[codes]
        self.count("hexadecimal ports converted", ~np.isnan(values[rows]))
        return values
