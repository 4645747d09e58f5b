"""Outputs appear whole or not at all, and replace nothing of the user's unless asked."""

import filecmp
import itertools
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rplab import __version__
from rplab.cache import checksum
from rplab.errors import RplabError, check_format, listed
from rplab.interrupts import uninterrupted
from rplab.staging import PARTIAL, staging_folder

PROVENANCE = "provenance.json"
FORMAT = 1
_EDITABLE = (".csv", ".tex", ".html", ".png", ".pdf")
"""Files that people retouch. Their checksums are recorded, so that a repeat can spare them."""


def _make_parent(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise RplabError(f"Can't write {path}: a part of that path is a file.") from None


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if nearest.is_dir() and not os.access(nearest, os.W_OK):
        raise RplabError(f"{nearest} is read-only. Name another place with --out.")


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    """A free path of the same name in a hidden folder, from where a rename can put it in place."""
    _check_writable(path.parent)
    _make_parent(path)
    with staging_folder(path.parent) as folder:
        yield folder / path.name


def check_file(path: Path, replace: bool) -> None:
    """Refuse a path that can't be a file or, unless it is to be replaced, that is in use."""
    if path.exists() and not path.is_file():
        raise RplabError(f"{path} is a folder or a device. Name a file to write.")
    if not replace and path.exists() and path.stat().st_size:
        raise RplabError(f"{path} already exists. Choose another name, or pass --force.")


@contextmanager
def live_file(path: Path, force: bool = False) -> Iterator[Path]:
    """Like ``atomic_file``, for an output that others read as it grows: yield ``path`` itself."""
    check_file(path, force)
    _make_parent(path)
    yield path


@contextmanager
def atomic_file(path: Path, force: bool = False) -> Iterator[Path]:
    """Yield a temporary path that becomes ``path`` if the block succeeds.

    Without ``force``, an existing file is replaced only if it is empty or has the same bytes.
    """
    check_file(path, replace=True)
    with _staging(path.resolve()) as staged:
        yield staged
        check_file(path, force or (path.is_file() and filecmp.cmp(staged, path, shallow=False)))
        staged.replace(path.resolve())


def read_provenance(folder: Path) -> dict[str, Any] | None:
    """What rplab recorded when it wrote ``folder``, or None if it holds no such record."""
    try:
        record = json.loads((folder / PROVENANCE).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(record, dict) or not {"format", "kind", "settings", "files"} <= set(record):
        return None
    check_format(folder, record["format"], FORMAT)
    files, sums = record["files"], record.get("sha256", {})
    is_whole = isinstance(files, list) and isinstance(sums, dict)
    return record if is_whole and all(isinstance(name, str) for name in files) else None


def written_in(folder: Path, kind: str | None = None) -> set[Path]:
    """The files of the output that ``folder`` is, if it is one, of this kind or of any."""
    record = read_provenance(folder)
    if record is None or kind not in (None, record["kind"]):
        return set()
    return {folder / name for name in (PROVENANCE, *record["files"])}


def holds(folder: Path, kind: str, settings: Mapping[str, Any]) -> bool:
    """Whether rplab wrote ``folder`` as this kind of output with these settings."""
    record = read_provenance(folder)
    return (
        record is not None
        and record["kind"] == kind
        and record["settings"] == json.loads(json.dumps(settings))
    )


def _edited(folder: Path) -> list[str]:
    """The files of an output that have been changed since rplab wrote them."""
    written = (read_provenance(folder) or {}).get("sha256", {})
    present = (name for name in written if (folder / name).is_file())
    return [name for name in present if checksum(folder / name) != written[name]]


def _is_free(folder: Path, kind: str, settings: Mapping[str, Any]) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    empty = all(path.name.startswith(PARTIAL) for path in folder.iterdir())
    return empty or (holds(folder, kind, settings) and not _edited(folder))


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
        if holds(folder, kind, settings):
            content = f"your changes to {listed(_edited(folder), 3)}"
        raise RplabError(f"{folder} already holds {content}. Choose another, or pass --force.")
    _check_writable(folder.resolve())


@contextmanager
def atomic_folder(
    folder: Path, kind: str, settings: Mapping[str, Any], force: bool = False
) -> Iterator[Path]:
    """Yield a temporary folder whose files move into ``folder`` if the block succeeds.

    The refusal comes on entry, so do the work inside the block. ``settings`` (JSON values) say what
    was asked for: asking again refreshes the folder, unless it has been edited. They are saved in
    ``provenance.json`` with the list of files, and not even ``force`` deletes any others.
    """
    check_folder(folder, kind, settings, force)
    with _staged_folder(folder) as staged:
        yield staged
        _record(staged, _new_record(kind, settings))
        if folder.exists():
            check_folder(folder, kind, settings, force)
            _merge(staged, folder)
        else:
            staged.rename(folder.resolve())


@contextmanager
def added_to(folder: Path, kind: str, force: bool = False) -> Iterator[Path]:
    """Yield a temporary folder whose files join those of ``folder``, and its provenance.

    Without ``force``, they replace only what rplab wrote and nobody has edited. A folder without
    provenance gets one of this ``kind``.
    """
    with _staged_folder(folder) as staged:
        yield staged
        record = read_provenance(folder)
        ours = set(record["files"]).difference(_edited(folder)) | {PROVENANCE} if record else set()
        _record(staged, record or _new_record(kind, {}))
        for name in () if force else sorted(set(_files(staged)) - ours):
            if (folder / name).exists() and not filecmp.cmp(staged / name, folder / name, False):
                raise RplabError(
                    f"{folder / name} isn't as rplab wrote it, and would be replaced. "
                    "Name another folder with --out, or pass --force."
                )
        _merge(staged, folder)


@contextmanager
def _staged_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder beside ``folder``, or inside one that exists and may be another disk."""
    with _staging(folder.resolve() / "new" if folder.is_dir() else folder.resolve()) as staged:
        staged.mkdir()
        yield staged


def _new_record(kind: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "kind": kind, "rplab": __version__, "settings": settings, "files": []}


def _record(staged: Path, record: Mapping[str, Any]) -> None:
    """Write the provenance, with the staged files added to those that it lists."""
    names = _files(staged)
    sums = {name: checksum(staged / name) for name in names if name.endswith(_EDITABLE)}
    record = {**record, "files": sorted({*record["files"], *names})}
    if sums:
        record["sha256"] = record.get("sha256", {}) | sums
    (staged / PROVENANCE).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def _files(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@uninterrupted()
def _merge(staged: Path, folder: Path) -> None:
    """Move the staged files in, provenance last, and drop what only the earlier one lists."""
    earlier, later = ((read_provenance(place) or {}).get("files", ()) for place in (folder, staged))
    for name in sorted(_files(staged), key=lambda name: name == PROVENANCE):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(folder / name)
    for name in set(earlier).intersection(_files(folder)).difference(later):
        (folder / name).unlink()
        if not any((folder / name).parent.iterdir()):
            (folder / name).parent.rmdir()
