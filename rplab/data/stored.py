"""Rows that are too many for memory. Their features and links are read a run at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples

Read = Callable[[], Samples]
Index = NDArray[np.int64]

_ROW: Any = np.int32
_KIND: Any = np.int16
_PLACE = ("time", "run", "node")


@dataclass(frozen=True, eq=False)
class StoredTable:
    """Stands in for the array in `Samples`. Rows that are taken come as an array."""

    reads: tuple[Read, ...]
    """Each gives one run."""
    sizes: tuple[int, ...]
    """The rows in the table of each."""
    columns: tuple[tuple[int, ...], ...]
    """Those of each that this table has."""

    def __len__(self) -> int:
        return int(self._ends[-1])

    def __getitem__(self, rows: Any) -> NDArray[np.float32]:
        cells = np.empty((np.size(rows), len(self.columns[0])), np.float32)
        for run, positions, own in self.by_run(np.ravel(rows)):
            cells[positions] = self.cells(run, _latest(self.reads[run]).table.take(own, 0))
        return cells.reshape(*np.shape(rows), cells.shape[1])

    def take(self, index: Any, axis: int) -> Any:
        """Rows as an array, or columns as another stored table."""
        if axis == 0:
            return self[index]
        return replace(self, columns=tuple(tuple(own[at] for at in index) for own in self.columns))

    def by_run(self, rows: Index) -> Iterator[tuple[int, Index, Index]]:
        """Each run that has any of the rows, their positions in `rows`, and those in its table."""
        run_of_row = np.searchsorted(self._ends, rows, "right")
        order = np.argsort(run_of_row, kind="stable")
        for positions in np.split(order, np.flatnonzero(np.diff(run_of_row[order])) + 1):
            run = int(run_of_row[positions[0]]) if len(positions) else 0
            yield run, positions, rows[positions] - self._ends[run] + self.sizes[run]

    def cells(self, run: int, table: NDArray[np.float32]) -> NDArray[np.float32]:
        """Our columns of some rows of that run."""
        columns = self.columns[run]
        return table if columns == tuple(range(table.shape[1])) else table.take(columns, 1)

    @cached_property
    def _ends(self) -> Index:
        return np.cumsum(self.sizes)


@dataclass(frozen=True, eq=False)
class StoredSamples(Samples):
    """Holds about a dozen bytes for each row: its number, class, run, node and time.

    `peers` has no rows and tells only its width, and `places` has no `previous`. `detach` reads
    both, with the features.
    """

    table: Any
    """A `StoredTable`."""

    @classmethod
    def instead_of(cls, run: Samples, read: Read | None = None) -> Self:
        """The rows of one run, which `read` gives again. Without it they stay in memory."""
        if isinstance(run, cls):
            return run
        columns = (tuple(range(len(run.features))),)
        table = StoredTable((read or partial(replace, run),), (len(run.table),), columns)
        small = [(name, _smallest_type(run.places[name])) for name in _PLACE]
        places = run.places[list(_PLACE)].astype(small)
        rows, kind, peers = run.rows.astype(_ROW), run.kind.astype(_KIND), run.peers[:0].copy()
        return cls(run.features, table, peers, rows, kind, run.kinds, places)

    @classmethod
    def of_runs(cls, runs: Sequence[Samples]) -> Self:
        """As `concat` of one run each, which may be stored or not."""
        parts = [cls.instead_of(run) for run in runs]
        kinds = tuple(dict.fromkeys(name for part in parts for name in part.kinds))
        kind = np.concatenate([part.recode(kinds).kind for part in parts])
        table = StoredTable(
            tuple(read for part in parts for read in part.table.reads),
            tuple(len(part.table) for part in parts),
            tuple(columns for part in parts for columns in part.table.columns),
        )
        starts = np.cumsum([0, *table.sizes[:-1]]).tolist()
        rows = np.concatenate([p.rows + start for p, start in zip(parts, starts, strict=True)])
        types = {name: {part.places.dtype[name] for part in parts} for name in _PLACE}
        types["run"] = {_smallest_type(np.array([len(parts)]))}
        place = [(name, np.result_type(*own)) for name, own in types.items()]
        places = np.concatenate([part.places for part in parts], dtype=place, casting="unsafe")
        places["run"] = np.arange(len(parts), dtype=places["run"].dtype).repeat(table.sizes)
        peers = max((part.peers for part in parts), key=lambda links: links.shape[1])
        return cls(parts[0].features, table, peers, rows, kind, kinds, places)

    @property
    def y(self) -> NDArray[Any]:
        return (self.kind > 0).view(np.int8)

    def check_order(self) -> None:
        """Only captures are stored, and those are in order."""

    def in_memory(self) -> Any:
        return self.detach()

    def detach(self) -> Any:
        table: StoredTable = self.table
        found = list(table.by_run(self.rows))

        def part(run: int, positions: Index, rows: Index) -> Samples:
            whole, kind = _latest(table.reads[run]), self.kind[positions].astype(np.int64)
            whole = replace(
                whole, peers=whole.peers[:, : self.peers.shape[1]], history=self.history
            )
            own = replace(whole, rows=rows, kind=kind, kinds=self.kinds).detach()
            return replace(own, features=self.features, table=table.cells(run, own.table))

        samples = Samples.gathered(part(*one) for one in found)
        runs, positions, _ = zip(*found, strict=True)
        samples.places["run"] = np.take(runs, samples.places["run"])
        return samples.take(np.argsort(np.concatenate(positions), kind="stable"))


def pooled(runs: Sequence[Samples]) -> Samples:
    """The rows of all runs in turn: stored if those of any are, and else in one array."""
    is_stored = any(isinstance(run, StoredSamples) for run in runs)
    return StoredSamples.of_runs(runs) if is_stored else Samples.concat(runs)


def _smallest_type(values: NDArray[Any]) -> np.dtype[Any]:
    """A signed one, if all values are whole numbers."""
    if (values != np.floor(values)).any():
        return values.dtype
    return np.min_scalar_type(-1 - int(abs(values).max(initial=0)))


@lru_cache(maxsize=1)
def _latest(read: Read) -> Samples:
    """Rows are mostly taken in order, so one run serves several calls."""
    return read()
