"""Rows to score, chunk by chunk, from captures and feature tables. None needs labels."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rplab.data.places import places_of
from rplab.data.samples import Samples
from rplab.detection.elapsed import Stopwatch
from rplab.detection.schema import feature_set, find_columns, window_length
from rplab.detection.store import Model
from rplab.detection.visibility import ExportView, is_export
from rplab.errors import RplabError, listed
from rplab.extract.captures.sources import open_frames
from rplab.extract.features import with_window
from rplab.extract.finder import FRAMES, TABLES, Holds, Source, find_sources
from rplab.extract.frames import FrameStream
from rplab.extract.tables.names import plain_name, roles_of
from rplab.extract.windows import Windows, check_windows, refuse_to_follow, windows_from_frames
from rplab.paths import Paths
from rplab.progress import Progress, quiet


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows of one recording. The peers of its samples reach into earlier chunks."""

    samples: Samples
    time: NDArray[np.int64] | NDArray[np.float64]
    """Seconds. NaN in a table that gives none."""
    node: NDArray[np.int32]
    """An index into ``node_names``. In a table that names no nodes, all are named ""."""
    node_names: Sequence[str]
    run: str | None = None
    """The recording, where a table has a ``run`` column."""
    row: NDArray[np.int64] | None = None
    """Each row's number in its table, from 1. None for a capture."""
    since_start: NDArray[np.float64] | None = None
    sender: NDArray[np.int32] | None = None
    """Whose radio sent each row, where that can be another node than ``node``."""

    @property
    def radio(self) -> NDArray[np.int32]:
        """Each row's ``sender`` where that is known, and else its ``node``."""
        return self.node if self.sender is None else self.sender

    @property
    def elapsed(self) -> NDArray[np.int64] | NDArray[np.float64]:
        """Each row's seconds since its recording began."""
        return self.time if self.since_start is None else self.since_start


def find_for(
    model: Model, paths: Paths, notes: list[str], outputs: Iterable[Path] = ()
) -> list[Source]:
    """What these paths hold for a model to score."""
    features = model.detector.features
    return find_sources(paths, (*FRAMES, *TABLES), notes, columns=features, outputs=outputs)


def is_table(source: Source, model: Model) -> bool:
    """Whether a source is read as a feature table, as an export is by a model of other tables."""
    if source.holds is Holds.EXPORT:
        return model.record["feature_set"] is None
    return source.holds in TABLES


def read_chunks(
    source: Source,
    model: Model,
    notes: list[str],
    *,
    follow: bool = False,
    adapt: Callable[[FrameStream], None] | None = None,
    watch: Callable[[FrameStream], None] | None = None,
    progress: Progress = quiet,
) -> Iterator[Chunk]:
    """Yield one source's rows with the model's features.

    ``adapt`` may wrap the frames of a live capture, and ``watch`` then those of any capture.
    """
    features, history = model.detector.features, model.detector.history_length
    path = source.path
    if is_table(source, model):
        if follow:
            raise RplabError(f"{path} is a feature table. Only captures can be followed.")
        yield from _table_chunks(path, features, history, notes)
        return
    extracted = feature_set(model, path)
    if follow or adapt:
        refuse_to_follow(extracted)
    stream = open_frames(source, follow=follow, progress=progress)
    if view := ExportView(model, stream) if is_export(stream) else None:
        extracted = with_window(view.supplied, window_length(model))
    for wrap in filter(None, (adapt, watch)):
        wrap(stream)
    context, rows, stopwatch = _Context(features, history), 0, Stopwatch()
    for windows in windows_from_frames(stream, extracted):
        rows += len(windows)
        samples = context.samples(view.completed(windows) if view else windows.select(features))
        yield Chunk(
            samples,
            windows.time,
            windows.node,
            windows.node_names,
            since_start=stopwatch.read(windows.time),
            sender=windows.sender,
        )
    check_windows(stream, rows, needs_packets=True)
    notes += [f"{stream.name}: {note}" for note in stream.remarks()]
    notes += [f"{stream.name}: {view.blind_spots()}"] if view else []


class _Context:
    """Each node's last ``history`` windows. Of an earlier chunk, only its latest can be a peer."""

    def __init__(self, features: tuple[str, ...], history: int) -> None:
        self._history = history
        self._number = np.empty(0, np.int64)
        self._node = np.empty(0, np.int32)
        self._x = np.empty((0, len(features)), np.float32)

    def samples(self, windows: Windows) -> Samples:
        """The windows as samples, in a table that starts with the earlier windows they may need."""
        number = np.concatenate([self._number, windows.first_row + np.arange(len(windows))])
        node = np.concatenate([self._node, windows.node])
        x = np.concatenate([self._x, windows.features])
        own = np.arange(len(self._number), len(number))
        peers = np.full((len(number), windows.peers.shape[1]), -1)
        peers[own] = np.where(windows.peers >= 0, np.searchsorted(number, windows.peers), -1)
        places = places_of(len(x), node=node) if self._history > 1 else None
        samples = Samples.of(windows.feature_names, x, peers=peers, places=places)
        latest = len(node) - 1 - np.unique(node[::-1], return_index=True)[1]
        kept = np.unique(samples.take(latest).last_rows(self._history))
        self._number, self._node, self._x = number[kept], node[kept], x[kept]
        return samples.take(own)


def _table_chunks(
    path: Path, features: tuple[str, ...], history: int, notes: list[str]
) -> Iterator[Chunk]:
    """For a ``history`` the table is read whole, as its rows may be in any order."""
    from rplab.data.feature_tables import read_features, read_times
    from rplab.extract.tables.cells import distinct
    from rplab.extract.tables.reader import open_table

    wanted = set(map(plain_name, features))
    table = open_table(
        path,
        lambda cells: not wanted.isdisjoint(map(plain_name, cells)),
        f"has no header row with the model's features: {listed(features)}",
    )
    columns = [table.columns[at] for at in find_columns(features, table.columns, path)]
    roles = roles_of(table.columns)
    done, unreadable = 0, np.zeros(len(features), np.int64)
    stopwatches = defaultdict[str | None, Stopwatch](lambda: Stopwatch(in_order=False))
    text = [*roles.nodes, *roles.runs]
    for batch in filter(len, [table.read(text=text)]) if history > 1 else table.batches(text=text):
        x, faults = read_features(table, batch, columns)
        unreadable += faults
        if (time := read_times(table, batch, roles)) is None:
            time = np.full(len(x), np.nan)
        elif np.isnan(time).all() and (cell := batch[roles.times[0]][0].as_py()):
            raise RplabError(
                f"{path}: {roles.times[0]} holds {cell!r}. Write times as seconds, or as ISO "
                "dates such as 2024-02-01 13:00:00."
            )
        (node, nodes), (run, runs) = (
            distinct(batch[found[0]]) if found else (np.zeros(len(x), np.int32), [""])
            for found in (roles.nodes, roles.runs)
        )
        places = places_of(len(x), run, node, time, in_order=False) if history > 1 else None
        samples = Samples.of(features, x, places=places)
        for rows in np.split(np.arange(len(x)), np.flatnonzero(np.diff(run)) + 1):
            name = runs[run[rows[0]]] if roles.runs else None
            where = name, done + rows + 1, stopwatches[name].read(time[rows])
            yield Chunk(samples.take(rows), time[rows], node[rows], nodes, *where)
        done += len(x)
    if not done:
        raise RplabError(f"{path} has no rows.")
    if faulty := [features[column] for column in np.flatnonzero(unreadable)]:
        notes.append(
            f"{path} has {unreadable.sum():,} unreadable cells, which are read as 0. "
            f"They are in: {listed(faulty)}."
        )
