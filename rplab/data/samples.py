"""Labelled rows of features: what detectors learn from and score."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rplab.data.places import Places, unplaced
from rplab.errors import RplabError
from rplab.extract.classes import BENIGN

MOST_ROWS = 700_000
"""About so many rows are learned from at most. Their peers and their history come on top."""
SUMMARIES = ("mean", "sd", "min", "max", "change")
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 1 << 20, 1 << 18


@dataclass(frozen=True, eq=False)
class Samples:
    """A selection of rows from a table of features, with their classes.

    Taking rows copies no features, and keeps the rest of the table as the rows' context: a graph
    detector reads the features of a row's peers, and one with a history those of its node's earlier
    windows, but never their labels.
    """

    features: tuple[str, ...]
    table: NDArray[np.float32]
    """Shape (all rows, features), finite. A large study has ``StoredSamples``, but a detector
    gets an array."""
    peers: NDArray[np.int32]
    """Shape (all rows, k): each row's neighbours in ``table``, or -1. k is 0 without a graph."""
    rows: NDArray[np.int64]
    """The selected rows of ``table``."""
    kind: NDArray[np.int64]
    """The class of each selected row, as an index into ``kinds``."""
    kinds: tuple[str, ...]
    """``BENIGN``, then the names of attacks."""
    places: Places
    """Shape (all rows,): each row's run, node and time, and its node's previous row."""
    history: int = 1
    """How many of a node's last windows ``detach`` keeps for each row."""

    @classmethod
    def of(
        cls,
        features: Sequence[str],
        x: NDArray[Any],
        attack: Sequence[str] | NDArray[Any] | None = None,
        peers: NDArray[Any] | None = None,
        places: Places | None = None,
    ) -> Self:
        """All rows of ``x``. ``attack`` names each row's class, and defaults to ``BENIGN``."""
        links = np.empty((len(x), 0), np.int32) if peers is None else peers.astype(np.int32)
        table = np.ascontiguousarray(x, np.float32)
        places = unplaced(len(x)) if places is None else places
        kind = np.zeros(len(x), np.int64)
        benign = cls(tuple(features), table, links, np.arange(len(x)), kind, (BENIGN,), places)
        if attack is None:
            return benign
        found, index = np.unique(np.asarray(attack, str), return_inverse=True)
        return benign.classed(index, found.tolist())

    def classed(self, index: NDArray[Any], names: Sequence[str]) -> Self:
        """The same rows, each of the class at its ``index`` among ``names``."""
        kinds = tuple(dict.fromkeys([BENIGN, *names]))
        codes = np.array([kinds.index(name) for name in names], np.int64)
        return replace(self, kind=codes[index], kinds=kinds)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def x(self) -> NDArray[np.float32]:
        """The features of the selected rows."""
        return self.table.take(self.rows, axis=0)

    def pieces(self) -> Iterator[NDArray[np.float32]]:
        """``x``, a few rows at a time, for a pass over it that needs no copy of it all."""
        step = max(_CELLS_AT_ONCE // max(len(self.features), 1), 1)
        for start in range(0, len(self), step):
            yield self.table.take(self.rows[start : start + step], axis=0)

    def batches(self) -> Iterator[Self]:
        """The rows in turn, a quarter of a million at a time."""
        starts = range(0, len(self), _ROWS_AT_ONCE)
        return (self.take(slice(start, start + _ROWS_AT_ONCE)) for start in starts)

    @cached_property
    def y(self) -> NDArray[np.int64]:
        """1 for an attack, 0 for benign."""
        return (self.kind > 0).astype(np.int64)

    @property
    def run(self) -> NDArray[np.int32]:
        """A number for each row's run."""
        return self.places["run"][self.rows].astype(np.int32, copy=False)

    @property
    def node(self) -> NDArray[np.int32]:
        """A number for each row's node within its run, or -1 where that is unknown."""
        return self.places["node"][self.rows].astype(np.int32, copy=False)

    @property
    def time(self) -> NDArray[np.float64]:
        """Each row's time in seconds, or NaN where that is unknown."""
        return self.places["time"][self.rows].astype(np.float64, copy=False)

    @property
    def attacks(self) -> list[str]:
        """The attacks that occur among the selected rows."""
        return [self.kinds[kind] for kind in np.unique(self.kind) if kind]

    @property
    def counts(self) -> dict[str, int]:
        """How many of the selected rows each class has, if any."""
        counts = Counter[str]()
        for name, count in zip(self.kinds, np.bincount(self.kind).tolist(), strict=False):
            counts[name] += count
        return dict(+counts)

    def take(self, index: NDArray[Any] | slice) -> Self:
        """The rows at these positions, or under this mask."""
        return replace(self, rows=self.rows[index], kind=self.kind[index])

    def check_order(self) -> None:
        """Refuse rows that have no history."""
        if (self.places["previous"][self.rows] < 0).all():
            raise RplabError(
                "A history needs rows in order of time, and these have none. Give the table a "
                "column of times or of runs, or put each run in a file of its own."
            )

    def last_rows(self, windows: int) -> NDArray[np.int64]:
        """Where ``last`` is in ``table``. Shape (rows, windows)."""
        steps = [self.rows]
        for _ in range(windows - 1):
            previous = self.places["previous"][steps[-1]]
            steps.append(np.where(previous >= 0, previous, steps[-1]))
        return np.stack(steps[::-1], axis=1)

    def last(self, windows: int) -> NDArray[np.float32]:
        """The last windows of each row's node, ending with the row: (rows, windows, features).

        A node's first window stands in for those before it. Zeros would tell a model the time.
        """
        return self.table.take(self.last_rows(windows), axis=0)

    def summaries(self, windows: int) -> NDArray[np.float32]:
        """``x``, and then all features again for each of ``SUMMARIES`` of the ``last`` windows.

        ``change`` is the row's value less their mean.
        """
        width = len(self.features)
        result = np.empty((len(self), (1 + len(SUMMARIES)) * width), np.float32)
        step = max(_CELLS_AT_ONCE // (windows * width), 1)
        for start in range(0, len(self), step):
            index = replace(self, rows=self.rows[start : start + step]).last_rows(windows)
            past = self.table.take(index.T, axis=0)
            now, mean = past[-1], past.mean(axis=0)
            parts = now, mean, past.std(axis=0), past.min(axis=0), past.max(axis=0), now - mean
            result[start : start + step] = np.hstack(parts)
        return result

    def summarised(self, windows: int) -> Self:
        """A copy of these rows and their peers, whose features are their ``summaries``."""
        kept = self._with_peers()
        names = [f"{name} ({summary})" for summary in SUMMARIES for name in self.features]
        table = replace(self, rows=kept).summaries(windows)
        return replace(self._only(kept, table), features=(*self.features, *names), history=1)

    def history_arrays(self) -> dict[str, NDArray[Any]]:
        """What is stored beside ``table`` for ``with_history``. Without a history, nothing."""
        arrays = {"previous": self.places["previous"], "history": np.array([self.history])}
        return arrays if self.history > 1 else {}

    def with_history(self, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The rows with their stored ``history_arrays``."""
        if "history" not in arrays:
            return self
        places = self.places.copy()
        places["previous"] = arrays["previous"]
        return replace(self, places=places, history=int(arrays["history"][0]))

    def with_features(self, names: Sequence[str]) -> Self:
        """The same rows with only these features, in this order."""
        if tuple(names) == self.features:
            return self
        table = self.table.take([self.features.index(name) for name in names], axis=1)
        return replace(self, features=tuple(names), table=table)

    def recode(self, kinds: Sequence[str]) -> Self:
        """The same rows, numbered by ``kinds``, to which any other class that occurs is added."""
        merged = tuple(dict.fromkeys([*kinds, *self.attacks]))
        codes = [merged.index(name) if name in merged else 0 for name in self.kinds]
        return replace(self, kind=np.array(codes, self.kind.dtype)[self.kind], kinds=merged)

    def detach(self) -> Self:
        """A copy that keeps only these rows, their peers and their ``history``, for storing."""
        kept = self._with_peers()
        if self.history > 1:
            kept = _distinct(replace(self, rows=kept).last_rows(self.history))
        return self._only(kept, self.table[kept])

    def in_memory(self) -> Self:
        """The same rows, with a ``table`` that is an array."""
        return self

    def runs(self) -> Iterator[Self]:
        """The rows of each run in turn."""
        run = self.run
        if (run[1:] < run[:-1]).any():
            return self.take(np.argsort(run, kind="stable")).runs()
        starts = [0, *(np.flatnonzero(run[1:] != run[:-1]) + 1).tolist(), len(run)]
        return (self.take(slice(*ends)) for ends in pairwise(starts))

    def _with_peers(self) -> NDArray[np.int64]:
        peers = self.peers[self.rows]
        return _distinct(np.concatenate([self.rows, peers[peers >= 0]]))

    def _only(self, kept: NDArray[np.int64], table: NDArray[np.float32]) -> Self:
        """The same rows in a ``table`` of the rows ``kept``. Links to any others are cut."""

        def moved(links: NDArray[np.int32]) -> NDArray[np.int64]:
            at = np.searchsorted(kept, links)
            return np.where(kept.take(at, mode="clip") == links, at, -1)

        rows, places = np.searchsorted(kept, self.rows), self.places[kept]
        places["previous"] = moved(places["previous"])
        peers = np.full((len(kept), self.peers.shape[1]), -1, np.int32)
        peers[rows] = moved(self.peers[self.rows])
        return replace(self, table=table, peers=peers, rows=rows, places=places)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """The rows of all parts, which must have the same features. The first part's codes hold.

        Parts of different tables are of different runs, which are numbered on from part to part.
        """
        first = parts[0]
        kinds = tuple(dict.fromkeys(name for part in parts for name in part.kinds))
        kind = np.concatenate([part.recode(kinds).kind for part in parts])
        if all(part.table is first.table for part in parts):
            rows = np.concatenate([part.rows for part in parts])
            return replace(first, rows=rows, kind=kind, kinds=kinds)
        parts = [p.detach() if 2 * len(p) < len(p.table) else p.in_memory() for p in parts]
        starts = np.cumsum([0, *(len(part.table) for part in parts)])
        peers = np.full((starts[-1], max(part.peers.shape[1] for part in parts)), -1, np.int32)
        places, runs = np.concatenate([part.places for part in parts]), 0
        for part, start in zip(parts, starts, strict=False):
            count, width = part.peers.shape
            peers[start : start + count, :width] = np.where(part.peers >= 0, part.peers + start, -1)
            own = places[start : start + count]
            own["previous"][own["previous"] >= 0] += start
            own["run"] += runs
            runs = own["run"].max(initial=runs) + 1
        table = np.concatenate([part.table for part in parts])
        rows = np.concatenate([p.rows + start for p, start in zip(parts, starts, strict=False)])
        history = max(part.history for part in parts)
        return cls(first.features, table, peers, rows, kind, kinds, places, history)

    @classmethod
    def gathered(cls, parts: Iterable[Self]) -> Self:
        """``concat`` of detached parts as they come, which holds their features only once."""
        cells, bare = bytearray(), []  # It grows in place.
        for part in parts:
            cells += part.table.tobytes()
            bare.append(replace(part, table=np.empty((len(part.table), 0), np.float32)))
        samples = cls.concat(bare)
        table = np.frombuffer(cells, np.float32).reshape(len(samples.table), len(samples.features))
        return replace(samples, table=table)


def _distinct(rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """As ``np.unique``, which is several times slower on such numbers."""
    ordered = np.sort(rows, axis=None)
    return ordered[np.diff(ordered, prepend=-1) > 0]
