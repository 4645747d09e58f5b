"""One file's columns: found by name whatever the spelling, cleaned once, every repair counted."""

from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.errors import RplabError
from rplab.extract.flows.files import RawTable
from rplab.extract.flows.schema import column_key

Numbers = NDArray[np.float64]

_PLACEHOLDERS = ("", "-", "nan", "na", "n/a", "null")


class Columns:
    """The columns of a `RawTable`, looked up by `column_key`."""

    def __init__(self, raw: RawTable) -> None:
        self.raw = raw
        self.names = {column_key(name): name for name in raw.frame.columns}
        self.repairs: Counter[str] = Counter()
        self._numbers: dict[str, Numbers] = {}

    def __len__(self) -> int:
        return len(self.raw.frame)

    def find(self, *keys: str) -> str | None:
        """Return the first of several spellings of a column that the file has."""
        return next((key for key in keys if key in self.names), None)

    def count(self, repair: str, affected: NDArray[np.bool_]) -> None:
        """Record how many cells needed a repair."""
        if affected.any():
            self.repairs[repair] += int(affected.sum())

    def text(self, *keys: str) -> "pd.Series[str]":
        """Return a column as trimmed text, missing where blank or where the file lacks it."""
        key = self.find(*keys)
        if key is None:
            return pd.Series(pd.NA, index=self.raw.frame.index, dtype="string")
        trimmed = self.raw.frame[self.names[key]].astype("string").str.strip()
        return trimmed.mask(trimmed == "")

    def numbers(self, *keys: str) -> Numbers:
        """Return a column as finite numbers, NaN where blank or where the file lacks it."""
        key = self.find(*keys)
        if key is None:
            return np.full(len(self), np.nan)
        if key not in self._numbers:
            column = self.raw.frame[self.names[key]]
            if pd.api.types.is_numeric_dtype(column):
                values = column.to_numpy(dtype=np.float64, na_value=np.nan)
            else:
                values = self._read_numbers(key)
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
        """Tell whether a column of unknown meaning is text: it has words, and no number."""
        if pd.api.types.is_numeric_dtype(self.raw.frame[self.names[key]]):
            return False
        cells = pd.Series(self.text(key).dropna().unique())
        has_words = not cells.str.lower().isin(_PLACEHOLDERS).all()
        return has_words and bool(pd.to_numeric(cells, errors="coerce").isna().all())

    def refusal(self, key: str, rows: NDArray[np.bool_], problem: str) -> RplabError:
        """Describe the first of the `rows` whose cell can't be read."""
        first = int(np.argmax(rows))
        cell = str(self.raw.frame[self.names[key]].iloc[first])[:60]
        return RplabError(
            f"{self.raw.name}, data row {first + 1}: {self.names[key]!r} holds {cell!r}, {problem}"
        )

    def _read_numbers(self, key: str) -> Numbers:
        text = self.text(key).fillna("").str.lower()
        values = np.array(pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan))
        hexadecimal = text.str.fullmatch("0x[0-9a-f]{1,12}").to_numpy(bool)
        values[hexadecimal] = [int(cell, 16) for cell in text[hexadecimal]]
        self.count("hexadecimal ports converted", hexadecimal)
        unreadable = np.isnan(values) & ~text.isin(_PLACEHOLDERS).to_numpy()
        regrouped = unreadable & text.str.fullmatch(r"-?\d{1,3}(\.\d{3}){2,}").to_numpy(bool)
        if regrouped.any():
            raise self.refusal(
                key,
                regrouped,
                "so a spreadsheet took decimal points for thousands separators. The true values "
                "can't be recovered: use the file as it was downloaded.",
            )
        if unreadable.any():
            raise self.refusal(key, unreadable, "which is not a number.")
        return values
