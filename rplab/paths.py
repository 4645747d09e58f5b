"""The paths that functions are given: one or several, and what they held."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from rplab.cache import digest
from rplab.outputs import PROVENANCE, read_provenance

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def fingerprint(paths: Iterable[Path], study: str | None = None) -> str:
    """A key that changes when a file at or below these paths is added, removed or rewritten.

    Studies record it, so that other data under the same name can't replace their results unasked.
    The outputs of this kind of ``study`` don't count, so that they can be kept with their data.
    """
    files = [file for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    outputs: set[Path] = set()
    for folder in (file.parent for file in files if file.name == PROVENANCE):
        if (record := read_provenance(folder)) and record["kind"] == study:
            outputs.update(folder / name for name in (PROVENANCE, *record["files"]))
    data = (file for file in files if file not in outputs)
    return digest(
        *(f"{file.name} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in data)
    )
