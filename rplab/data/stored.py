"""A table of features that is too large for memory, and is read a run at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Read = Callable[[], NDArray[np.float32]]


@dataclass(frozen=True, eq=False)
class StoredTable:
    """Stands in for the array in `Samples`. Rows that are taken come as an array."""

    reads: tuple[Read, ...]
    sizes: tuple[int, ...]
    """The rows that each of `reads` gives."""
    columns: tuple[tuple[int, ...], ...]
    """Those of each that this table has."""

    @classmethod
    def of(cls, table: Any, read: Read | None = None) -> Self:
        """The same cells, from `read`. Without it they stay in memory."""
        if isinstance(table, cls):
            return table
        read = read or partial(np.asarray, table)
        return cls((read,), (len(table),), (tuple(range(table.shape[1])),))

    def __len__(self) -> int:
        return int(self._ends[-1])

    def __getitem__(self, rows: Any) -> NDArray[np.float32]:
        flat = np.ravel(rows)
        cells = np.empty((len(flat), len(self.columns[0])), np.float32)
        part_of_row = np.searchsorted(self._ends, flat, "right")
        order = np.argsort(part_of_row, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(part_of_row[order])) + 1):
            if len(places):
                part = part_of_row[places[0]]
                own = flat[places] - self._ends[part] + self.sizes[part]
                cells[places] = _latest(self.reads[part]).take(own, 0).take(self.columns[part], 1)
        return cells.reshape(*np.shape(rows), cells.shape[1])

    def take(self, index: Any, axis: int) -> Any:
        """Rows as an array, or columns as another stored table."""
        if axis == 0:
            return self[index]
        return replace(self, columns=tuple(tuple(own[at] for at in index) for own in self.columns))

    @cached_property
    def _ends(self) -> NDArray[np.int64]:
        return np.cumsum(self.sizes)


def joined(tables: Sequence[Any]) -> Any:
    """The tables below each other: stored if any of them is, and else as an array."""
    if not any(isinstance(table, StoredTable) for table in tables):
        return np.concatenate(tables)
    parts = [StoredTable.of(table) for table in tables]
    return StoredTable(
        tuple(read for part in parts for read in part.reads),
        tuple(size for part in parts for size in part.sizes),
        tuple(columns for part in parts for columns in part.columns),
    )


@lru_cache(maxsize=1)
def _latest(read: Read) -> NDArray[np.float32]:
    """Rows are mostly taken in order, so one run serves several calls."""
    return read()
