"""One file's columns: found by name whatever the spelling, cleaned once, every repair counted."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from rplab.errors import RplabError
from rplab.extract.delimited import plain_name
from rplab.extract.flows.files import Source

Numbers = NDArray[np.float64]

_PLACEHOLDERS = ("", "-", "'-", "nan", "na", "n/a", "#n/a", "null")
_BLANKS = pa.array(_PLACEHOLDERS)
_GLANCE = 4096
_REGROUPED = re.compile(r"-?\d{1,3}(\.\d{3}){2,}")


class Columns:
    """The cells of a `Source`, looked up by key: a column's `plain_name`, such as `flowbytess`."""

    def __init__(self, source: Source, cells: pa.Table) -> None:
        self.source, self._cells = source, cells
        self.names: dict[str, str] = {}
        for name in source.columns:
            self.names.setdefault(plain_name(name), name)
        self.repairs: Counter[str] = Counter()
        #: The names of the columns that have been looked at.
        self.used: set[str] = set()
        self._numbers: dict[str, Numbers] = {}

    def __len__(self) -> int:
        return len(self._cells)

    def find(self, *keys: str) -> str | None:
        """Return the first of several spellings of a column that the file has."""
        return next((key for key in keys if key in self.names), None)

    def count(self, repair: str, affected: NDArray[np.bool_]) -> None:
        """Record how many cells needed a repair."""
        if affected.any():
            self.repairs[repair] += int(affected.sum())

    def text(self, *keys: str) -> pd.Series:
        """Return a column as trimmed text, missing where blank or where the file lacks it."""
        key = self.find(*keys)
        cells = pa.nulls(len(self), pa.string()) if key is None else self._text(key)
        cells = compute.if_else(compute.equal(cells, ""), None, cells)
        return pd.Series(pd.arrays.ArrowStringArray(cells))

    def numbers(self, *keys: str) -> Numbers:
        """Return a column as finite numbers, NaN where blank or where the file lacks it."""
        key = self.find(*keys)
        if key is None:
            return np.full(len(self), np.nan)
        if key not in self._numbers:
            values = self._parse(key)
            if np.isnan(values).any():
                values = self._explain_gaps(key, values.copy())
            infinite = np.isinf(values)
            self.count("blank or NaN numbers left missing", np.isnan(values))
            self.count("infinite numbers made missing", infinite)
            self._numbers[key] = np.where(infinite, np.nan, values) if infinite.any() else values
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

    def holds_text(self, key: str) -> bool:
        """Tell whether a column of unknown meaning is text: its first filled cells mostly are."""
        column = self._column(key)
        for start in range(0, len(column), _GLANCE):
            cells = column[start : start + _GLANCE].cast(pa.string()).drop_null()
            cells = cells.filter(compute.invert(compute.is_in(compute.utf8_lower(cells), _BLANKS)))
            if len(cells):
                return bool(np.isnan(self.source.to_numbers(cells)).mean() > 0.5)
        return False

    def refusal(self, key: str, row: int, problem: str) -> RplabError:
        """Describe a cell that can't be read."""
        cell = str(self._column(key)[row])[:60]
        return RplabError(
            f"{self.source.name}, data row {row + 1}: {self.names[key].strip()!r} holds {cell!r}, "
            f"{problem}"
        )

    def _column(self, key: str) -> pa.ChunkedArray:
        self.used.add(self.names[key])
        return self._cells[self.names[key]]

    def _text(self, key: str) -> pa.ChunkedArray:
        return compute.utf8_trim_whitespace(self._column(key).cast(pa.string())).fill_null("")

    def _parse(self, key: str) -> Numbers:
        cells = self._column(key)
        if pa.types.is_string(cells.type):
            return self.source.to_numbers(cells)
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy())
        return self.source.to_numbers(self._text(key))

    def _explain_gaps(self, key: str, values: Numbers) -> Numbers:
        """Accept placeholders and hexadecimal among the cells that gave no number, and no more."""
        rows = np.flatnonzero(np.isnan(values))
        codes, spellings = pd.factorize(self._text(key).take(rows).to_pandas().str.lower())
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
