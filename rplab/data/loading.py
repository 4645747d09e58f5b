"""DATA, as commands take it: any mix of runs, labelled captures, feature tables and folders."""

import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.cache import cache_folder, digest, sealed, source_digest, unsealed
from rplab.data.feature_tables import FeatureTable, read_feature_table, refuse_giveaways
from rplab.data.places import places_of
from rplab.data.recordings import Catalogue, Data, Outline, Recording
from rplab.data.samples import Samples
from rplab.data.table_folders import Placement, placements
from rplab.errors import RplabError, counted
from rplab.extract.captures.sources import open_frames
from rplab.extract.features import chosen_features, feature_names, needs_packets, own_features
from rplab.extract.finder import FRAMES, TABLES, Source, find_sources
from rplab.extract.tables.names import plain_name
from rplab.extract.windows import Windows, check_windows, windows_from_frames
from rplab.outputs import atomic_file
from rplab.paths import Paths
from rplab.progress import Progress, quiet

_TABLES_DESCRIBED = 8


def load_data(paths: Paths, features: str = "rpl", in_memory: bool = True, **options: Any) -> Data:
    """All rows of `open_data`.

    Unless they must be `in_memory`, as for workers that share no disk, the features of more than
    `MOST_ROWS` windows stay in the cache.
    """
    return open_data(paths, features, **options).data(in_memory)


def open_data(
    paths: Paths,
    features: str = "rpl",
    *,
    keep: Collection[str] = (),
    drop: Collection[str] = (),
    only: Collection[str] = (),
    keep_identifiers: bool = False,
    progress: Progress = quiet,
) -> Catalogue:
    """Read and check labelled rows. A second copy of a file is left out.

    A capture's windows stay in the cache until they are needed, and tables in memory. `keep` and
    `drop` name columns of tables to use as features, and not to. With `only`, a trained model's
    features, a table's other columns don't matter.
    """
    keep, drop = ([names] if isinstance(names, str) else names for names in (keep, drop))
    catalogue, seen = Catalogue(), dict[str, Path]()
    notes, needed = catalogue.notes, only or _telling_columns(features)
    sources = find_sources(paths, (*FRAMES, *TABLES), notes, columns=needed, labelled=True)
    places = placements([source for source in sources if not source.is_labelled])
    tables = _Tables(features, keep, drop, only, keep_identifiers)
    for done, source in enumerate(sources, 1):
        if source.content in seen:
            notes.append(f"{source.path} is left out: it repeats {seen[source.content]}.")
        elif source.is_labelled:
            read = partial(_read_capture, source, features)
            catalogue.add(read(notes), None if own_features(features) else read)
        else:
            for recording in tables.read(source, places[source]):
                catalogue.add(recording)
        seen.setdefault(source.content, source.path)
        progress("Reading", done, len(sources))
    notes += tables.finish(catalogue)
    catalogue.outlines = _join_networks(_without_extracts(catalogue))
    return catalogue


@dataclass
class _Tables:
    """Reads the feature tables of one call, and checks what only all of them can show."""

    features: str
    keep: Collection[str]
    drop: Collection[str]
    only: Collection[str]
    keep_identifiers: bool
    columns: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def read(self, source: Source, place: Placement) -> Iterator[Recording]:
        table = read_feature_table(
            source.path,
            self.keep_identifiers,
            keep=self.keep,
            drop=self.drop,
            only=self.only,
            attack=place.attack,
        )
        names = (*table.samples.features, *table.ignored, *table.identifiers)
        self.columns.update(map(plain_name, names))
        if not self.only:
            chosen = chosen_features(self.features, table.samples.features)
            table = replace(table, samples=table.samples.with_features(chosen))
        self.notes.append(table.note)
        return _runs_of(source, place, table, table.identifiers if self.keep_identifiers else ())

    def finish(self, catalogue: Catalogue) -> list[str]:
        """Refuse what doesn't fit together, and return the notes."""
        for name in (*self.keep, *self.drop):
            if plain_name(name) not in self.columns:
                raise RplabError(f"No table has a column {name!r} to keep or drop.")
        if len(self.notes) > 1 and not self.only:  # A column may be the same throughout each file.
            tables = [catalogue.read(one) for one in catalogue.outlines if one.is_table]
            samples = Samples.concat([one.samples for one in tables])
            refuse_giveaways("Among the tables", samples, [*self.keep, *tables[0].identifiers])
        notes, more = self.notes[:_TABLES_DESCRIBED], len(self.notes[_TABLES_DESCRIBED:])
        return notes + [f"{counted(more, 'more table')} with the same features."] * bool(more)


def _telling_columns(features: str) -> tuple[str, ...]:
    """What a table beside captures must have, to be taken for features."""
    try:
        return feature_names(features)
    except RplabError:  # They may be a table's own columns. A capture refuses them later.
        return ()


def _read_capture(source: Source, features: str, notes: list[str] | None = None) -> Recording:
    is_ours = not own_features(features)  # No key can tell when a user's function has changed.
    code = source_digest("extract", "data")
    key = digest(source.content, repr(source.labels), features, code)
    path = cache_folder("windows") / f"{key}.npz"
    arrays = _cached(path) if is_ours else None
    if arrays is None:
        arrays = _window_arrays(source, features)
        if is_ours:
            np.savez(packed := io.BytesIO(), allow_pickle=False, **arrays)
            with atomic_file(path, force=True) as staged:
                staged.write_bytes(sealed(packed.getvalue()))
    time, node, names = arrays["time"], arrays["node"], tuple(arrays["names"].tolist())
    places = places_of(len(time), node=node, time=time)
    samples = Samples.of(arrays["features"].tolist(), arrays["x"], None, arrays["peers"], places)
    samples = samples.classed(arrays["kind"], arrays["kinds"].tolist())
    if notes is not None:
        notes += [f"{source.name}: {note}" for note in arrays["notes"]]
    return Recording(source.name, samples, source.network, (), source, names)


def _window_arrays(source: Source, features: str) -> dict[str, NDArray[Any]]:
    stream = open_frames(source)
    windows = Windows.concat(list(windows_from_frames(stream, features, source.labels)))
    check_windows(stream, len(windows), needs_packets(features))
    kinds, kind = np.unique(np.asarray(windows.attack, str), return_inverse=True)
    return {
        "time": windows.time,
        "node": windows.node,
        "names": np.array(windows.node_names),
        "x": windows.features,
        "features": np.array(windows.feature_names),
        "peers": windows.peers.astype(np.int32),
        "kind": kind.astype(np.int32),
        "kinds": kinds,
        "notes": np.array(stream.remarks()),
    }


def _cached(path: Path) -> dict[str, NDArray[Any]] | None:
    try:
        return dict(np.load(io.BytesIO(unsealed(path.read_bytes())), allow_pickle=False))
    except (OSError, ValueError):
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
        return Recording(name, samples, network, identifiers, source, names, is_table=True)

    if table.runs is None:
        network = source.content if place.is_run else None
        yield recording(source.name, table.samples.rows, network)
        return
    runs, run_of_row, sizes = np.unique(table.runs, return_inverse=True, return_counts=True)
    each = np.split(np.argsort(run_of_row, kind="stable"), sizes.cumsum()[:-1])
    for run, rows in zip(runs.tolist(), each, strict=True):
        yield recording(run, rows, digest(run))


def _without_extracts(catalogue: Catalogue) -> list[Outline]:
    """Leave out the tables that `extract` made from captures which are read too."""

    def key(one: Outline) -> str:
        return digest(catalogue.read(one).samples.x.tobytes())

    outlines, kept = catalogue.outlines, []
    sizes = {one.rows.total() for one in outlines if one.is_table}
    captures = {key(o): o.name for o in outlines if not o.is_table and o.rows.total() in sizes}
    for one in outlines:
        if captures and one.is_table and (original := captures.get(key(one))):
            catalogue.notes.append(f"The table of {one.name} is left out: it repeats {original}.")
        else:
            kept.append(one)
    return kept


def _join_networks(recordings: list[Outline]) -> list[Outline]:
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
