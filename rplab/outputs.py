"""Outputs appear whole or not at all, and replace nothing of the user's unless asked."""

import filecmp
import itertools
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rplab import __version__
from rplab.errors import RplabError, check_format

PROVENANCE = "provenance.json"
FORMAT = 1


def _make_parent(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise RplabError(f"Can't write {path}: a part of that path is a file.") from None


def _staging(path: Path) -> Path:
    """A hidden sibling with the same extension, so that a rename can put it in place."""
    _make_parent(path)
    return path.with_name(f".partial-{os.urandom(4).hex()}-{path.name}")


def _check_file(path: Path, replace: bool) -> None:
    if path.exists() and not path.is_file():
        raise RplabError(f"{path} is a folder or a device. Name a file to write.")
    if not replace and path.exists() and path.stat().st_size:
        raise RplabError(f"{path} already exists. Choose another name, or pass --force.")


@contextmanager
def live_file(path: Path, force: bool = False) -> Iterator[Path]:
    """Like ``atomic_file``, for an output that others read as it grows: yield ``path`` itself."""
    _check_file(path, force)
    _make_parent(path)
    yield path


@contextmanager
def atomic_file(path: Path, force: bool = False) -> Iterator[Path]:
    """Yield a temporary path that becomes ``path`` if the block succeeds.

    Without ``force``, an existing file is replaced only if it is empty or has the same bytes.
    """
    _check_file(path, replace=True)
    staged = _staging(path.resolve())
    try:
        yield staged
        _check_file(path, force or (path.is_file() and filecmp.cmp(staged, path, shallow=False)))
        staged.replace(path.resolve())
    finally:
        staged.unlink(missing_ok=True)


def read_provenance(folder: Path) -> dict[str, Any] | None:
    """What rplab recorded when it wrote ``folder``, or None if it holds no such record."""
    try:
        record = json.loads((folder / PROVENANCE).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(record, dict) or not {"format", "kind", "settings", "files"} <= set(record):
        return None
    check_format(folder, record["format"], FORMAT)
    return record


def holds(folder: Path, kind: str, settings: Mapping[str, Any]) -> bool:
    """Whether rplab wrote ``folder`` as this kind of output with these settings."""
    record = read_provenance(folder)
    return (
        record is not None
        and record["kind"] == kind
        and record["settings"] == json.loads(json.dumps(settings))
    )


def _is_free(folder: Path, kind: str, settings: Mapping[str, Any]) -> bool:
    if not folder.exists():
        return True
    return folder.is_dir() and (not any(folder.iterdir()) or holds(folder, kind, settings))


def default_folder(base: Path, kind: str, settings: Mapping[str, Any]) -> Path:
    """The first of ``base``, ``base-2``, ... that is free or holds this same output."""
    numbered = (base.with_name(f"{base.name}-{number}") for number in itertools.count(2))
    return next(f for f in itertools.chain([base], numbered) if _is_free(f, kind, settings))


def check_folder(folder: Path, kind: str, settings: Mapping[str, Any], force: bool = False) -> None:
    """Refuse a folder that holds anything but this same output, unless ``force``."""
    if folder.exists() and not folder.is_dir():
        raise RplabError(f"{folder} is a file. Name a folder to write.")
    if not force and not _is_free(folder, kind, settings):
        record = read_provenance(folder)
        content = f"the output of another {record['kind']}" if record else "other files"
        raise RplabError(f"{folder} already holds {content}. Choose another, or pass --force.")


@contextmanager
def atomic_folder(
    folder: Path, kind: str, settings: Mapping[str, Any], force: bool = False
) -> Iterator[Path]:
    """Yield a temporary folder whose files move into ``folder`` if the block succeeds.

    The refusal comes on entry, so do the work inside the block. ``settings`` (JSON values) say what
    was asked for: asking again refreshes the folder. They are saved in ``provenance.json`` with the
    list of files, and only those files are ever deleted, even with ``force``.
    """
    check_folder(folder, kind, settings, force)
    staged = _staging(folder.resolve())
    staged.mkdir()
    try:
        yield staged
        record = {"format": FORMAT, "kind": kind, "rplab": __version__, "settings": settings}
        text = json.dumps({**record, "files": _files(staged)}, indent=2)
        (staged / PROVENANCE).write_text(text + "\n", encoding="utf-8")
        if folder.exists():
            check_folder(folder, kind, settings, force)
            _merge(staged, folder)
        else:
            staged.rename(folder.resolve())
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _files(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def _merge(staged: Path, folder: Path) -> None:
    """Move the staged files in, provenance last, and drop what only the earlier output had."""
    earlier = read_provenance(folder)
    names = sorted(_files(staged), key=lambda name: name == PROVENANCE)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(folder / name)
    if earlier:
        for name in set(earlier["files"]).intersection(_files(folder)).difference(names):
            (folder / name).unlink()
