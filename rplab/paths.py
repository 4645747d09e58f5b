"""The paths that functions are given: one or several, and what they held."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from rplab.cache import digest

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def fingerprint(paths: Iterable[Path]) -> str:
    """A key that changes when a file at or below these paths is added, removed or rewritten.

    Studies record it, so that other data under the same name can't replace their results unasked.
    """
    files = (file for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file())
    return digest(
        *(f"{file.name} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in files)
    )
