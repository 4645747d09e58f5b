"""The paths that functions are given: one or several, and the files below them."""

import os
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

from rplab.cache import digest
from rplab.outputs import written_in
from rplab.staging import PARTIAL

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def walk(root: Path, hidden: list[Path] | None = None) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder at or below ``root``, once and through links, with its files in order.

    Names that start with a dot are passed over, and but for our own, added to ``hidden``.
    """

    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for name, subfolders, files in os.walk(root, onerror=fail, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:
            subfolders.clear()
            continue
        seen.add(folder.resolve())
        if hidden is not None:
            dotted = (entry for entry in sorted(subfolders + files) if entry[0] == ".")
            hidden += [folder / entry for entry in dotted if not entry.startswith(PARTIAL)]
        subfolders[:] = sorted(entry for entry in subfolders if entry[0] != ".")
        yield folder, [folder / entry for entry in sorted(files) if entry[0] != "."]


def fingerprint(paths: Iterable[Path], study: str) -> str:
    """A key that changes when a file at or below these paths is added, removed or rewritten.

    Studies record it, so that other data under the same name can't replace their results unasked.
    The outputs of this kind of ``study`` don't count, so that they can be kept with their data.
    """
    files, outputs = [], set()
    for path in paths:
        for folder, names in walk(path) if path.is_dir() else [(path, [path])]:
            outputs |= written_in(folder, study)
            files += [file for file in names if file.is_file() and file not in outputs]
    return digest(*(f"{f.name} {f.stat().st_size} {f.stat().st_mtime_ns}" for f in files))
