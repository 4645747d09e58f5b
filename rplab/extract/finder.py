"""What paths hold. Every command finds its input here, by content and not by extension.

Folders are searched at any depth and through links. Whatever a folder holds that isn't used is
named in a note, apart from rplab's own reports and manifests. Some imports come late, because a
command on one capture starts faster without them.
"""

from __future__ import annotations

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from string import digits
from typing import TYPE_CHECKING

from rplab.cache import checksum, digest, digest_of_checksums
from rplab.errors import RplabError, listed
from rplab.extract.captures.blocks import STANDARD_INPUT, first_bytes, is_capture
from rplab.extract.labels import SUFFIX, Labels, run_labels, stored_labels
from rplab.outputs import written_in
from rplab.paths import Paths, as_paths, walk
from rplab.simulations import CAPTURE_FILES, MONITORS_FOLDER, SCENARIO_FILE

if TYPE_CHECKING:
    from rplab.simulations.runs import Run


class Holds(StrEnum):
    """What a file is. The values are for messages."""

    CAPTURE = "captures"
    EXPORT = "Wireshark exports"
    FLOWS = "flow files"
    TABLE = "tables"
    OTHER = "other files"


FRAMES = (Holds.CAPTURE, Holds.EXPORT)
"""What frames can be read from."""
TABLES = (Holds.TABLE, Holds.FLOWS)

_NAMED_IN_A_NOTE = 8
_CAPTURE_NAME = re.compile(r"\.(pcap|pcapng|cap)\d*(\.gz)?$", re.IGNORECASE)
#: A part's number, as in site.pcap1 (tcpdump -C) and site_00002_20240101120000.pcapng (dumpcap -b).
_PART = re.compile(r"(?<=\.cap|pcap)\d+$|(?<=pcapng)\d+$|_\d{5}_\d{14}(?=\.|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """A run, a capture or a table."""

    path: Path
    """The run's folder, or else the first of `files`."""
    files: tuple[Path, ...]
    """One file, or the parts of a rotated capture."""
    holds: Holds
    name: str
    """No other source of the same search has it."""
    root: Path | None = None
    """The folder in which it was found. None if it was named itself."""

    @cached_property
    def _checksums(self) -> list[str]:
        return list(map(checksum, self.files))

    @property
    def content(self) -> str:
        """A digest of its bytes. A pipe can't be read twice, so it has none."""
        return digest_of_checksums(self._checksums) if self.files[0].is_file() else ""

    @cached_property
    def run(self) -> Run | None:
        """The run, if it is one."""
        if not self.path.is_dir():
            return None
        from rplab.simulations.runs import engine_record, load_run

        record = engine_record(self.path) if self.files[0].suffix != ".gz" else None
        verified = record is not None and record["sha256"] == self._checksums[0]
        return load_run(self.path, verified)

    @cached_property
    def monitored_run(self) -> Run | None:
        """The run, if this is the capture of one of its monitors."""
        folder = self.path.resolve().parent
        is_monitor = folder.name == MONITORS_FOLDER and self.holds is Holds.CAPTURE
        if not (is_monitor and self.path.is_file() and (folder.parent / SCENARIO_FILE).is_file()):
            return None
        from rplab.simulations.runs import load_run

        return load_run(folder.parent)

    @property
    def is_labelled(self) -> bool:
        """Whether it has `labels`, which aren't read to find that out."""
        return self.path.is_dir() or _has_labels(self.path) or self.monitored_run is not None

    @cached_property
    def labels(self) -> Labels | None:
        """The attackers of a run, or those saved beside a capture."""
        if self.monitored_run and not _has_labels(self.path):
            return run_labels(self.monitored_run, self.path.resolve())
        return run_labels(self.run) if self.run else stored_labels(self.path)

    @property
    def network(self) -> str:
        """A key that runs of one topology and seed share, as do copies of a capture.

        Such runs are identical until an attack starts, so a split keeps them on one side.
        """
        if (run := self.run or self.monitored_run) is None:
            return self.content
        return digest(repr((run.scenario.seed, run.scenario.positions)))


def find_sources(
    paths: Paths,
    wanted: Collection[Holds],
    notes: list[str],
    *,
    columns: Collection[str] = (),
    outputs: Iterable[Path] = (),
    labelled: bool = False,
) -> list[Source]:
    """The sources that are named, and the `wanted` ones in the folders that are named, each once.

    A file that is named is never left out: its reader says best what is wrong with it. Tables
    beside captures are often indexes or results, so there they count only if they have `columns`.
    None of the command's `outputs` may be an input. For `labelled` data, captures without labels
    don't count, and an export with a label column is a table.
    """
    given = as_paths(paths)
    written = {path.resolve() for path in outputs if str(path) != STANDARD_INPUT}
    if not given:
        raise RplabError(f"Name some data: {_either(wanted)}, or folders of them.")
    found: list[Source] = []
    for path in given:
        if str(path) != STANDARD_INPUT and not path.exists():
            raise RplabError(f"There is no file or folder {path}.")
        if path.is_dir():
            found += _in_folder(path, wanted, columns, written, labelled, notes)
        else:
            found.append(_to_learn_from(_named(path)) if labelled else _named(path))
    unique: dict[Path, Source] = {}
    for source in found:
        if source.files[0].resolve() in written:
            raise RplabError(f"{source.files[0]} is an input. Name another file to write.")
        if labelled and not source.files[0].is_file():  # Its windows are cached by its content.
            raise RplabError(f"{source.path} is no file. Save the capture to learn from it.")
        unique.setdefault(source.files[0].resolve(), source)
    sources = _with_parts_joined(unique.values(), notes)
    notes += _parts_not_named(sources)
    names = Counter(source.name for source in sources)
    sources = [replace(s, name=s.path.as_posix()) if names[s.name] > 1 else s for s in sources]
    return only_labelled(sources, notes) if labelled else sources


def find_one(path: Paths | Source) -> Source:
    """The one run, capture or export that a path stands for."""
    if isinstance(path, Source):
        return path
    first, *others = find_sources(path, FRAMES, [])
    if others:
        raise RplabError(f"{first.root or path} holds several recordings. Name one of them.")
    return first


def are_several(sources: Collection[Source]) -> bool:
    """Whether output rows need a `run` column. For a folder they do, whatever it holds today."""
    return len(sources) > 1 or any(source.root for source in sources)


def only_labelled(sources: Iterable[Source], notes: list[str]) -> list[Source]:
    """Without the captures that have no labels. One that was named is refused."""
    kept, unlabelled = [], []
    for source in sources:
        if source.is_labelled or source.holds not in FRAMES:
            kept.append(source)
        else:
            unlabelled.append(source)
    names = [str(source.path) for source in unlabelled if source.root is None or not kept]
    if names:
        raise RplabError(
            f"{names[0]} has no labels. Name its attackers with "
            "'rplab extract CAPTURE --attacker NODE:ATTACK --save-labels'."
        )
    if unlabelled:
        notes.append(_left_out("captures without labels", [source.path for source in unlabelled]))
    return kept


def _what_is(file: Path) -> Holds:
    """A damaged file is what its name says, so that it is refused and not passed over."""
    if not file.is_file() or is_capture(first_bytes(file)) or _CAPTURE_NAME.search(file.name):
        return Holds.CAPTURE  # A pipe can't be looked into.
    from rplab.extract.tables.kinds import TableKind, table_kind

    known = {TableKind.EXPORT: Holds.EXPORT, TableKind.FLOWS: Holds.FLOWS}
    if (kind := table_kind(file)) is None or kind is TableKind.NO_DATA:
        return Holds.OTHER
    return known.get(kind, Holds.TABLE)


def _named(path: Path) -> Source:
    if path.name in CAPTURE_FILES and (path.parent / SCENARIO_FILE).is_file():
        return Source(path.parent, (path,), Holds.CAPTURE, path.resolve().parent.name)
    name = path.resolve().parent.name if path.name in CAPTURE_FILES else path.name
    return Source(path, (path,), _what_is(path), name)


def _to_learn_from(source: Source) -> Source:
    """Feature tables are often exports to which features and a label were added."""
    is_bare_export = source.holds is Holds.EXPORT and not source.is_labelled
    if is_bare_export and _has_columns(source.path, ["label"]):
        return replace(source, holds=Holds.TABLE)
    return source


def _in_folder(
    root: Path,
    wanted: Collection[Holds],
    columns: Collection[str],
    outputs: Collection[Path],
    labelled: bool,
    notes: list[str],
) -> list[Source]:
    hidden: list[Path] = []
    found = [_to_learn_from(s) if labelled else s for s in _sources_below(root, hidden)]
    recordings = (s for s in found if s.holds in FRAMES and s.holds in wanted)
    has_frames = any(s.is_labelled or not labelled for s in recordings)
    sources, unused = [], defaultdict(list, {"hidden files": hidden} if hidden else {})
    for source in found:
        is_output = source.path.resolve() in outputs
        must_fit = (has_frames and source.holds in TABLES) or (
            is_output and source.holds is Holds.TABLE
        )
        if source.holds in wanted and (not must_fit or _has_columns(source.path, columns)):
            sources.append(source)
        elif not is_output:
            unused[source.holds].append(source.path)
    left_out = [_left_out(what, files) for what, files in unused.items()]
    if not sources:
        raise RplabError(" ".join([f"{root} holds no {_either(wanted)}.", *left_out]))
    notes += left_out
    return sources


def _has_columns(file: Path, columns: Collection[str]) -> bool:
    from rplab.extract.tables.kinds import has_columns

    return bool(columns) and has_columns(file, columns)


def _sources_below(root: Path, hidden: list[Path]) -> Iterator[Source]:
    ours: set[Path] = set()
    for folder, files in walk(root, hidden):
        names = {file.name for file in files}
        capture = next((folder / name for name in CAPTURE_FILES if name in names), None)
        ours |= written_in(folder)
        if capture is None and folder / CAPTURE_FILES[0] in ours:
            raise RplabError(f"The run {folder} has no {' or '.join(CAPTURE_FILES)}.")
        if capture:
            source = _named(capture)
            name = folder.relative_to(root).as_posix()
            yield source if folder == root else replace(source, name=name, root=root)
            ours |= {folder / name for name in (SCENARIO_FILE, *CAPTURE_FILES)}
            if SCENARIO_FILE in names:  # Its monitors heard the same frames.
                ours.update(folder.glob(f"{MONITORS_FOLDER}/*.pcap*"))
        for file in files:
            if file.is_symlink() and not file.exists():
                raise RplabError(f"{file} is a link to {file.readlink()}, which doesn't exist.")
            is_labels = file.name.endswith(SUFFIX) and file.name.removesuffix(SUFFIX) in names
            if not (is_labels or file in ours):
                # A run's folder stands for its own capture. A pipe's writer may never come.
                is_extra = (capture and SCENARIO_FILE in names and folder == root) or file.is_fifo()
                holds = Holds.OTHER if is_extra else _what_is(file)
                yield Source(file, (file,), holds, file.relative_to(root).as_posix(), root)


def _has_labels(file: Path) -> bool:
    return Path(f"{file}{SUFFIX}").is_file()


def _whole_of(file: Path) -> Path:
    """The name that all parts of a rotated capture share."""
    name = file.name.removesuffix(".gz")
    if "." not in name and (first := name.rstrip(digits)) and file.with_name(first).is_file():
        return file.with_name(first)
    return file.parent / _PART.sub("", name)


def _with_parts_joined(sources: Iterable[Source], notes: list[str]) -> list[Source]:
    """Each rotated capture as one source. A later part with labels of its own stays apart."""
    joined: dict[object, Source] = {}
    for source in sources:
        whole = _whole_of(source.files[0]) if source.holds is Holds.CAPTURE else source
        first = joined.get(whole)
        if first is None:
            joined[whole] = source
        elif (
            source.is_labelled
            or first.path.is_dir()
            or _is_compressed_copy(source.path, first.files)
        ):
            joined[source] = source
        else:
            joined[whole] = replace(first, files=(*first.files, source.path))
    notes += [
        f"Read as one rotated capture: {listed(list(map(str, source.files)), _NAMED_IN_A_NOTE)}."
        for source in joined.values()
        if len(source.files) > 1
    ]
    return list(joined.values())


def _is_compressed_copy(file: Path, others: Iterable[Path]) -> bool:
    return file.name.removesuffix(".gz") in {other.name.removesuffix(".gz") for other in others}


def _parts_not_named(sources: Iterable[Source]) -> Iterator[str]:
    for source in sources:
        if source.root is None and source.holds is Holds.CAPTURE and source.path.is_file():
            whole = _whole_of(source.path)
            beside = sorted(source.path.parent.glob(f"{glob.escape(whole.stem)}*"))
            parts = [f for f in beside if _whole_of(f) == whole]
            if rest := [f for f in parts if not _is_compressed_copy(f, source.files)]:
                yield _left_out(f"other parts of {source.path}", rest) + " Name them to read all."


def _left_out(what: str, files: list[Path]) -> str:
    return f"Not used ({what}): {listed(list(map(str, files)), _NAMED_IN_A_NOTE)}."


def _either(wanted: Iterable[Holds]) -> str:
    *most, last = (["runs"] if Holds.CAPTURE in wanted else []) + [str(kind) for kind in wanted]
    return f"{', '.join(most)} or {last}" if most else last
