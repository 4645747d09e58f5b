"""Functions that take one path take several too."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
