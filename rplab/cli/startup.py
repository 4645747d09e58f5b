"""A quick start, in a process that runs one command and ends. A Python session is left alone."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from typing import Any

from rplab import forks
from rplab.registry import REGISTERED

_UNUSED_BY = {
    "xgboost": ("sklearn",),
    "lightgbm": ("sklearn", "pandas", "matplotlib"),
    "keras": ("matplotlib", "pandas", "scipy", "sklearn"),
    "pyarrow.fs": ("pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs"),
    "torch_geometric": ("pandas", "scipy"),
}
"""Optional packages that a library loads with itself, for features that rplab doesn't use."""
_WITHOUT_DATAFRAMES = ("extract", "detect", "discover", "flows")
"""Commands that give Arrow no DataFrame. Its first array would load pandas to find that out."""
_LARGEST_REUSED = 16 << 20

_hidden: tuple[str, ...] = ()


def speed_up(command: str | None) -> None:
    """Prepare this process for its one command."""
    gc.set_threshold(250_000)  # Frameworks make millions of objects, and none is garbage.
    atexit.register(gc.freeze)
    bytes(_LARGEST_REUSED)  # Having freed such a block, glibc stops mapping each array afresh.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # or it searches every installed package
    log = logging.getLogger("rplab")  # It explains a wait that no progress bar shows.
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    if REGISTERED:  # A library lacks those features for good, and the user's code may need them.
        return
    forks.allow()
    sys.meta_path[sys.meta_path.index(PathFinder)] = _LeanFinder
    if command in _WITHOUT_DATAFRAMES:
        import pyarrow

        with _hiding(("pandas",)):
            pyarrow.array([])


@contextmanager
def _hiding(packages: tuple[str, ...]) -> Iterator[None]:
    global _hidden
    before, _hidden = _hidden, _hidden + packages
    try:
        yield
    finally:
        _hidden = before


class _LeanFinder(PathFinder):
    """Finds modules as usual, but hides from a loading library the packages that it can spare."""

    @classmethod
    def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = None if fullname in _hidden else super().find_spec(fullname, path, target)
        if spec and fullname in _UNUSED_BY:
            spec.loader.exec_module = _hiding(_UNUSED_BY[fullname])(spec.loader.exec_module)
        return spec
