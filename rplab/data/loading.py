"""DATA, as commands take it: any mix of runs, labelled captures, feature tables and folders."""

import io
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.cache import cache_folder, digest, source_digest
from rplab.data.feature_tables import FeatureTable, read_feature_table, refuse_giveaways
from rplab.data.places import places_of
from rplab.data.samples import Samples
from rplab.data.table_folders import Placement, placements
from rplab.errors import RplabError, counted, listed
from rplab.extract.captures.sources import open_frames
from rplab.extract.features import chosen_features, feature_names, needs_packets, own_features
from rplab.extract.finder import FRAMES, TABLES, Holds, Source, find_sources
from rplab.extract.hearing import Hearing
from rplab.extract.tables.names import plain_name
from rplab.extract.windows import Windows, check_windows, windows_from_frames
from rplab.outputs import atomic_file
from rplab.paths import Paths
from rplab.progress import Progress, quiet

_TABLES_DESCRIBED = 8
_OPENING_ROWS, _VARIED_ROWS = 64, 16
"""Recordings are of one network if so many first rows agree, and so many of those are distinct."""


@dataclass(frozen=True, eq=False)
class Recording:
    """The rows of one run or capture, or of one table that doesn't tell its runs apart."""

    name: str
    samples: Samples
    network: str | None
    """A key that runs of the same topology and seed share. None for a table without runs."""
    time: NDArray[Any] | None = None
    node: NDArray[np.int32] | None = None
    """Each window's second and node: for captures, and for tables that give run, node and time."""
    identifiers: tuple[str, ...] = ()
    """The features that say who or when, if they were kept."""
    source: Source | None = None
    node_names: tuple[str, ...] = ()
    """The names of the numbers in ``samples.node``."""
    hearing: Hearing | None = None
    """The worse sniffer, if these are the windows that one would have got from the capture."""

    @property
    def is_table(self) -> bool:
        """Whether its rows were read as they are, and not made from frames."""
        return self.node is None or (self.source is not None and not self.source.is_labelled)

    @property
    def is_placed(self) -> bool:
        """Whether all its rows have a node and a time."""
        return bool(self.node_names) and not np.isnan(self.samples.time).any()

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
        return Samples.concat([recording.samples for recording in self.recordings])


def load_data(
    paths: Paths,
    features: str = "rpl",
    *,
    keep: Collection[str] = (),
    drop: Collection[str] = (),
    only: Collection[str] = (),
    keep_identifiers: bool = False,
    also_heard_by: Sequence[Hearing] = (),
    progress: Progress = quiet,
) -> Data:
    """Read labelled rows. A capture's windows are cached, and a second copy of it is left out.

    `keep` and `drop` name columns of tables to use as features, and not to. With `only`, a
    trained model's features, a table's other columns don't matter.

    With `also_heard_by`, each capture is followed by what one of these sniffers, in turn, would
    have heard of it. The two recordings are of one network, so no split parts them.
    """
    keep, drop = ([names] if isinstance(names, str) else names for names in (keep, drop))
    data, seen = Data(), dict[str, Path]()
    needed = only or _telling_columns(features)
    sources = find_sources(paths, (*FRAMES, *TABLES), data.notes, columns=needed, labelled=True)
    places = placements([source for source in sources if not source.is_labelled])
    table_notes, columns, hearings = [], set[str](), cycle(also_heard_by)
    for done, source in enumerate(sources, 1):
        if source.content in seen:
            data.notes.append(f"{source.path} is left out: it repeats {seen[source.content]}.")
        elif source.is_labelled:
            data.recordings.append(_read_capture(source, features, data.notes))
            if also_heard_by and source.holds is not Holds.EXPORT:
                worse = _read_capture(source, features, [], next(hearings))
                data.recordings += [worse] if len(worse.samples) else []
        else:
            table = read_feature_table(
                source.path,
                keep_identifiers,
                keep=keep,
                drop=drop,
                only=only,
                attack=places[source].attack,
            )
            columns.update(map(plain_name, (*table.samples.features, *table.ignored)))
            columns.update(map(plain_name, table.identifiers))
            if not only:
                chosen = chosen_features(features, table.samples.features)
                table = replace(table, samples=table.samples.with_features(chosen))
            kept = table.identifiers if keep_identifiers else ()
            data.recordings += _runs_of(source, places[source], table, kept)
            table_notes.append(table.note)
        seen.setdefault(source.content, source.path)
        progress("Reading", done, len(sources))
    if unknown := [name for name in (*keep, *drop) if plain_name(name) not in columns]:
        raise RplabError(f"No table has a column {unknown[0]!r} to keep or drop.")
    data.notes += table_notes[:_TABLES_DESCRIBED]
    if more := len(table_notes[_TABLES_DESCRIBED:]):
        data.notes.append(f"{counted(more, 'more table')} with the same features.")
    first = data.recordings[0]
    alike = [in_columns_of(first, one) for one in data.recordings]
    data.recordings = _join_networks(_without_extracts(alike, data.notes))
    if len(table_notes) > 1 and not only:  # A column may be the same throughout each file.
        refuse_giveaways("Among the tables", data.samples(), [*keep, *first.identifiers])
    return data


def _telling_columns(features: str) -> tuple[str, ...]:
    """What a table beside captures must have, to be taken for features."""
    try:
        return feature_names(features)
    except RplabError:  # They may be a table's own columns. A capture refuses them later.
        return ()


def _read_capture(
    source: Source, features: str, notes: list[str], hearing: Hearing | None = None
) -> Recording:
    is_ours = not own_features(features)  # No key can tell when a user's function has changed.
    code = source_digest("extract", "data")
    key = digest(source.content, repr(source.labels), features, repr(hearing), code)
    path = cache_folder("windows") / f"{key}.npz"
    arrays = _cached(path) if is_ours else None
    if arrays is None:
        stream, labels = hearing.open(source) if hearing else open_frames(source), source.labels
        if hearing and labels:  # Without their file they aren't checked: it may miss an attacker.
            labels = replace(labels, source=None)
        windows = Windows.concat(list(windows_from_frames(stream, features, labels)))
        if not hearing:
            check_windows(stream, len(windows), needs_packets(features))
        arrays = {name: getattr(windows, name) for name in ("time", "node", "peers", "attack")}
        arrays |= {"x": windows.features, "features": np.array(windows.feature_names)}
        arrays |= {"notes": np.array(stream.remarks()), "names": np.array(windows.node_names)}
        if is_ours:
            with atomic_file(path, force=True) as staged:
                np.savez(staged, allow_pickle=False, **arrays)
    time, node, names = arrays["time"], arrays["node"], tuple(arrays["names"].tolist())
    places = places_of(len(time), node=node, time=time)
    samples = Samples.of(
        arrays["features"].tolist(), arrays["x"], arrays["attack"], arrays["peers"], places
    )
    notes += [f"{source.name}: {note}" for note in arrays["notes"]]
    name = f"{source.name} ({hearing})" if hearing else source.name
    return Recording(name, samples, source.network, time, node, (), source, names, hearing)


def _cached(path: Path) -> dict[str, NDArray[Any]] | None:
    try:
        return dict(np.load(io.BytesIO(path.read_bytes()), allow_pickle=False))
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        return None


def _runs_of(
    source: Source, place: Placement, table: FeatureTable, identifiers: tuple[str, ...]
) -> Iterator[Recording]:
    def recording(name: str, rows: NDArray[np.int64], network: str | None) -> Recording:
        samples = table.samples.take(rows).detach()
        time, node, names = None if table.times is None else table.times[rows], None, ()
        if table.nodes is not None:
            found, node = np.unique(table.nodes[rows], return_inverse=True)
            node, names = node.astype(np.int32), tuple(found.tolist())
        is_timed = time is not None and not np.isnan(time).any()
        if network or is_timed:  # Other rows may well be sorted by their labels.
            samples = replace(
                samples, places=places_of(len(rows), None, node, time, in_order=False)
            )
        if not (network and is_timed and names):
            time = node = None
        return Recording(name, samples, network, time, node, identifiers, source, names)

    if table.runs is None:
        network = source.content if place.is_run else None
        yield recording(source.name, table.samples.rows, network)
        return
    runs, run_of_row, sizes = np.unique(table.runs, return_inverse=True, return_counts=True)
    each = np.split(np.argsort(run_of_row, kind="stable"), sizes.cumsum()[:-1])
    for run, rows in zip(runs.tolist(), each, strict=True):
        yield recording(run, rows, digest(run))


def _without_extracts(recordings: list[Recording], notes: list[str]) -> list[Recording]:
    """Leave out the tables that `extract` made from captures which are read too."""
    sizes = {len(one.samples) for one in recordings if one.is_table}
    captures = {
        digest(one.samples.x.tobytes()): one.name
        for one in recordings
        if not one.is_table and len(one.samples) in sizes
    }
    kept = []
    for one in recordings:
        if captures and one.is_table and (key := digest(one.samples.x.tobytes())) in captures:
            notes.append(f"The table of {one.name} is left out: it repeats {captures[key]}.")
        else:
            kept.append(one)
    return kept


def _join_networks(recordings: list[Recording]) -> list[Recording]:
    """Give one key to recordings that open with the same rows.

    A table or a bare capture names no topology and seed, but those that share them begin alike.
    """
    first_with: dict[str, str] = {}
    joined: dict[str, str] = {}
    for one in recordings:
        if one.network is not None and (opening := one.opening):
            earlier = first_with.setdefault(opening, one.network)
            joined.setdefault(one.network, joined.get(earlier, earlier))
    return [replace(one, network=joined.get(one.network or "", one.network)) for one in recordings]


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
    table = np.ascontiguousarray(samples.table[:, order])
    return replace(recording, samples=replace(samples, features=wanted, table=table))
