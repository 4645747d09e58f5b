"""Finished work that later commands reuse. Deleting the cache loses nothing but time."""

import functools
import gzip
import hashlib
import os
import zlib
from collections.abc import Iterable
from pathlib import Path

from platformdirs import user_cache_path

from rplab.errors import RplabError

_PACKAGE = Path(__file__).parent
_SOURCE_SUFFIXES = {".py", ".js", ".toml"}


def cache_folder(topic: str) -> Path:
    """The folder for one topic, under ``RPLAB_CACHE`` or the user's cache folder."""
    folder = Path(os.environ.get("RPLAB_CACHE") or user_cache_path("rplab")) / topic
    folder.mkdir(parents=True, exist_ok=True)
    return folder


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
