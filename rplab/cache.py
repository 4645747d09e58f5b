"""Finished work that later commands reuse. Deleting the cache loses nothing but time."""

import functools
import gzip
import hashlib
import os
import stat
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from rplab.errors import RplabError

_PACKAGE = Path(__file__).parent
_SOURCE_SUFFIXES = {".py", ".js", ".toml"}
_PRIVATE = 0o700
_SEAL_BYTES = 4


def cache_folder(topic: str, holds_code: bool = False) -> Path:
    """The folder for one topic, under ``RPLAB_CACHE`` or the user's cache folder.

    Where that is read-only, it is under a folder of the user's own among the temporary files.
    Colleagues may share ``RPLAB_CACHE``, so code is never kept there.
    """
    chosen = None if holds_code else os.environ.get("RPLAB_CACHE")
    root = Path(chosen or user_cache_path("rplab")).expanduser()
    with suppress(OSError):
        (root / topic).mkdir(parents=True, exist_ok=True)
        if os.access(root / topic, os.W_OK | os.X_OK):
            return root / topic
    folder = _temporary_root(root) / topic
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@functools.cache
def _temporary_root(instead_of: Path) -> Path:
    """Compiled code is loaded from the cache, so nobody else may have been able to write there."""
    import logging
    import tempfile

    root = Path(tempfile.gettempdir(), f"rplab-cache-{os.getuid()}")
    with suppress(FileExistsError):
        root.mkdir(_PRIVATE)
    found = root.lstat()
    is_private = stat.S_ISDIR(found.st_mode) and found.st_mode & 0o777 == _PRIVATE
    if not is_private or found.st_uid != os.getuid():
        raise RplabError(
            f"The cache {instead_of} can't be written, and {root} isn't yours alone. "
            "Set TMPDIR to a folder of your own."
        )
    logging.getLogger("rplab").info(f"{instead_of} can't be written, so the cache is in {root}.")
    return root


def sealed(content: bytes) -> bytes:
    """A cache entry's bytes, followed by a checksum for `unsealed`."""
    return content + _seal(content)


def unsealed(entry: bytes) -> bytes:
    """What was `sealed`. Raises ValueError if any of it has been lost or changed."""
    content = entry[:-_SEAL_BYTES]
    if _seal(content) != entry[-_SEAL_BYTES:]:
        raise ValueError("The cache entry is damaged.")
    return content


def _seal(content: bytes) -> bytes:
    return zlib.crc32(content, 1).to_bytes(_SEAL_BYTES)  # From 0, zeros would pass as empty.


def checksum(path: Path, gunzip: bool = False) -> str:
    """The SHA-256 of a file, or of what it unpacks to, as ``sha256sum`` prints it."""
    try:
        with gzip.open(path) if gunzip else path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise RplabError(f"{path} is no whole gzip file: {error}.") from None


def digest(*parts: str | bytes | Path) -> str:
    """A short key for these texts and bytes, and for the content of these files."""
    contents = (part.encode() if isinstance(part, str) else part for part in parts)
    return digest_of_checksums(
        checksum(part) if isinstance(part, Path) else hashlib.sha256(part).hexdigest()
        for part in contents
    )


def digest_of_checksums(checksums: Iterable[str]) -> str:
    """The `digest` of the files that have these checksums."""
    return hashlib.sha256(bytes.fromhex("".join(checksums))).hexdigest()[:20]


@functools.cache
def source_digest(*subpackages: str) -> str:
    """A key for our own source in these subpackages, so that changed code reuses nothing stale."""
    files = (path for name in subpackages for path in sorted((_PACKAGE / name).rglob("*")))
    return digest(*(path for path in files if path.suffix in _SOURCE_SUFFIXES))
