"""Recordings: all of them at hand as `Data`, or a `Catalogue` that reads one at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from rplab.cache import digest
from rplab.data.samples import MOST_ROWS, Samples
from rplab.data.stored import StoredSamples, pooled
from rplab.errors import RplabError, listed
from rplab.extract.classes import BENIGN
from rplab.extract.finder import Source
from rplab.extract.tables.names import plain_name

_OPENING_ROWS, _VARIED_ROWS = 64, 16
"""Recordings are of one network if so many first rows agree, and so many of those are distinct."""


@dataclass(frozen=True, eq=False)
class Recording:
    """The rows of one run or capture, or of one table that doesn't tell its runs apart."""

    name: str
    samples: Samples
    network: str | None
    """A key that runs of the same topology and seed share. None for a table without runs."""
    identifiers: tuple[str, ...] = ()
    """The features that say who or when, if they were kept."""
    source: Source | None = None
    node_names: tuple[str, ...] = ()
    """The names of the numbers in ``samples.node``."""
    is_table: bool = False
    """Whether its rows were read as they are, and not made from frames."""

    @property
    def is_placed(self) -> bool:
        """Whether all its rows have a node and a time."""
        return bool(self.node_names) and not np.isnan(self.samples.time).any()

    def node_seconds(self, window: int) -> float:
        """Its nodes times its length, if it `is_placed`."""
        nodes = np.count_nonzero(np.bincount(self.samples.node))
        return float(nodes * (np.ptp(self.samples.time) + window))

    @property
    def opening(self) -> str | None:
        """A key for its first rows, if they are varied enough to tell its network."""
        rows = self.samples.table[self.samples.rows[:_OPENING_ROWS]]
        return digest(rows.tobytes()) if len(set(map(bytes, rows))) >= _VARIED_ROWS else None

    @property
    def network_keys(self) -> set[str]:
        """Recordings that were read apart are of one network if they share any of these."""
        return {
            key for key in (self.network or digest(self.samples.x.tobytes()), self.opening) if key
        }

    @cached_property
    def attacks(self) -> tuple[str, ...]:
        """The attacks among its rows, sorted."""
        return tuple(sorted(self.samples.attacks))


@dataclass
class Data:
    """Recordings with the same features, and what the user should know about reading them."""

    recordings: list[Recording] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def attacks(self) -> list[str]:
        """All attacks, in order of appearance."""
        return list(dict.fromkeys(name for one in self.recordings for name in one.attacks))

    def samples(self) -> Samples:
        """All rows, recording by recording."""
        return pooled([recording.samples for recording in self.recordings])


@dataclass(frozen=True, eq=False)
class Outline:
    """What is remembered of a recording while its rows may be on disk."""

    name: str
    network: str | None
    opening: str | None
    is_table: bool
    rows: Counter[str]
    """How many it has of each class."""
    read: Callable[[], Recording]
    """The recording by itself. `Catalogue.read` fits it to the others."""

    @property
    def is_benign(self) -> bool:
        """Whether it holds no attack."""
        return self.rows.keys() <= {BENIGN}

    @property
    def network_keys(self) -> set[str]:
        """As those of the recording."""
        if self.network is None:
            return self.read().network_keys
        return {key for key in (self.network, self.opening) if key}


@dataclass
class Catalogue:
    """Recordings with the same features. Each pass over it reads them anew, in the same order."""

    outlines: list[Outline] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _first: Recording | None = None
    """The one whose columns all others get."""

    def add(self, recording: Recording, read: Callable[[], Recording] | None = None) -> None:
        """Without a way to `read` it again, the recording is kept in memory."""
        self._first = self._first or recording
        one = in_columns_of(self._first, recording)
        rows, read = Counter(one.samples.counts), read or partial(replace, one)
        self.outlines.append(Outline(one.name, one.network, one.opening, one.is_table, rows, read))

    def __iter__(self) -> Iterator[Recording]:
        return map(self.read, self.outlines)

    def read(self, outline: Outline) -> Recording:
        """One recording, whole."""
        one = outline.read()
        return replace(in_columns_of(self._first or one, one), network=outline.network)

    def stored(self, outline: Outline) -> Recording:
        """One recording, whose features are read again whenever rows are taken."""
        one = self.read(outline)
        if one.is_table:
            return one
        samples = StoredSamples.instead_of(one.samples, partial(self._samples, outline))
        return replace(one, samples=samples)

    def _samples(self, outline: Outline) -> Samples:
        return self.read(outline).samples

    def data(self, in_memory: bool = True) -> Data:
        """All recordings. Captures of over `MOST_ROWS` windows stay in the cache, if they may."""
        read = self.read if in_memory or self.rows.total() <= MOST_ROWS else self.stored
        return Data([*map(read, self.outlines)], self.notes)

    def benign(self) -> Iterator[Recording]:
        """Those without any attack."""
        return (self.read(one) for one in self.outlines if one.is_benign)

    @property
    def rows(self) -> Counter[str]:
        """How many they have of each class."""
        return sum((one.rows for one in self.outlines), Counter())

    @property
    def network_keys(self) -> set[str]:
        """Those of all recordings."""
        return {key for one in self.outlines for key in one.network_keys}


def within(recordings: Sequence[Recording], samples: Samples) -> list[Recording]:
    """The recordings as selections of `samples`, which has the rows of each in turn."""
    ends = np.cumsum([len(one.samples) for one in recordings])
    return [
        replace(one, samples=samples.take(slice(end - len(one.samples), end)))
        for one, end in zip(recordings, ends, strict=True)
    ]


def in_columns_of(first: Recording, recording: Recording) -> Recording:
    """The recording with its features spelt and ordered as the first one's."""
    samples, wanted = recording.samples, first.samples.features
    if samples.features == wanted:
        return recording
    own = {plain_name(name): column for column, name in enumerate(samples.features)}
    order = [own.get(plain_name(name), -1) for name in wanted]
    odd = [name for name, column in zip(wanted, order, strict=True) if column < 0]
    odd += [name for column, name in enumerate(samples.features) if column not in order]
    if odd:
        raise RplabError(
            f"{first.name} and {recording.name} have different features: "
            f"only one has {listed(odd, 8)}."
        )
    table = samples.table.take(order, axis=1)
    return replace(recording, samples=replace(samples, features=wanted, table=table))
