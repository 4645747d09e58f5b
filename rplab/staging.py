"""The hidden folders in which outputs are written, and clearing those of killed commands.

A command holds a lock on a file in its folder, which the system frees however the command ends.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rplab.interrupts import uninterrupted

PARTIAL = ".partial-"
_LOCK = ".writer"
_STALE_SECONDS = 7 * 24 * 3600
"""Not every network disk shares its locks, so another computer's folder must also be this old."""
_MANY_FILES = 500

_crowded: set[Path] = set()
"""Folders that are searched only once, or writing n files there would take n² steps."""


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """Yield a new hidden folder in ``parent``, which is gone when the block ends."""
    if parent not in _crowded:
        clear_abandoned(parent)
    folder, held = parent / f"{PARTIAL}{os.urandom(8).hex()}", ExitStack()

    def remove() -> None:
        held.close()
        shutil.rmtree(folder, ignore_errors=True)

    try:
        with uninterrupted():
            folder.mkdir()
            lock = held.enter_context((folder / _LOCK).open("wb", buffering=0))
            with suppress(OSError):  # On a disk without locks, nobody will clear this folder.
                _lock(lock.fileno(), wait=True)
                lock.write(_computer())
        yield folder
        remove()
    except BaseException:  # also an interrupt in that removal
        remove()
        raise


def clear_abandoned(parent: Path) -> None:
    """Remove the hidden folders in ``parent`` that no living command is writing."""
    with suppress(OSError):
        names = os.listdir(parent)  # noqa: PTH208, as paths take ten times as long
        if len(names) > _MANY_FILES:
            _crowded.add(parent)
        for name in names:
            if name.startswith(PARTIAL) and _is_abandoned(parent / name):
                shutil.rmtree(parent / name, ignore_errors=True)


def _is_abandoned(folder: Path) -> bool:
    try:
        with (folder / _LOCK).open("r+b") as lock:
            _lock(lock.fileno(), wait=False)
            is_stale = time.time() - folder.stat().st_mtime > _STALE_SECONDS
            return is_stale or lock.read() == _computer()  # It is empty until it is locked.
    except OSError:
        return False


def _lock(descriptor: int, wait: bool) -> None:
    if sys.platform == "win32":
        raise OSError("Windows has no flock.")
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _computer() -> bytes:
    return os.fsencode(os.uname().nodename)
