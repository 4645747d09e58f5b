"""The paths that functions are given: one or several, and what they held."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from rplab.cache import digest
from rplab.outputs import written_below

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def fingerprint(paths: Iterable[Path], study: str | None = None) -> str:
    """A key that changes when a file at or below these paths is added, removed or rewritten.

    Studies record it, so that other data under the same name can't replace their results unasked.
    The outputs of this kind of ``study`` don't count, so that they can be kept with their data.
    """
    files = []
    for path in paths:
        outputs = written_below(path, study) if study else set()
        files += [f for f in (path, *sorted(path.rglob("*"))) if f.is_file() and f not in outputs]
    return digest(*(f"{f.name} {f.stat().st_size} {f.stat().st_mtime_ns}" for f in files))
