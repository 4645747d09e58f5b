"""How the decoder and the features are compiled: by Numba, once, with the result kept on disk.

Bounds checks stay on. Compiled code allocates nothing: its callers pass in what it remembers and
what it fills. Two things here reach past Numba's documented interface, `_nrt` and the cache, so
`pyproject.toml` admits no release later than the newest that they were tried with.
"""

import atexit
import inspect
import logging
import pickle
import subprocess
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.core.serialize import dumps
from numba.extending import register_jitable

from rplab.cache import cache_folder, sealed, unsealed
from rplab.extract import frames
from rplab.interrupts import uninterrupted

Function = TypeVar("Function", bound=Callable[..., Any])
_CodeCache: Any = caching.CompileResultCacheImpl
_FunctionCache: Any = caching.FunctionCache

# Without Numba's reference counting (`_nrt`), a slice costs no more than a pointer and a length.
_OPTIONS: dict[str, Any] = {"boundscheck": True, "_nrt": False, "no_cfunc_wrapper": True}
_WAIT = "Compiling the capture reader. This takes about half a minute, once."
_DECODER = "rplab.extract.captures"
_FEATURES_COMPILER = (sys.executable, "-P", "-m", "rplab.extract.features.compiling")
_HALVES = ("conduct", "rpl,-conduct")

_compilers: list[subprocess.Popen[bytes]] = []


def step(function: Function) -> Function:
    """Make a function callable from compiled code."""
    return register_jitable(**_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls.

    Numba notices changes to a function's own file only. It names the stored code after the
    function, so a digest in that name makes a change anywhere in its package count.
    """
    function.__qualname__ += f"_{_digest(Path(inspect.getfile(function)).parent):08x}"
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _LeanCache(function)
    return cast(Function, compiled)


@cache
def _digest(package: Path) -> int:
    sources = [*sorted(package.glob("*.py")), Path(frames.__file__), Path(__file__)]
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))


class _SealedCode(_CodeCache):
    """Machine code with a checksum. Numba would run a damaged file as it is."""

    def reduce(self, cres: Any) -> bytes:
        return sealed(dumps(super().reduce(cres)))

    def rebuild(self, target_context: Any, payload: bytes) -> Any:
        return super().rebuild(target_context, pickle.loads(unsealed(payload)))


class _LeanCache(_FunctionCache):
    """Loads stored code without first starting the compiler, and compiles again what is damaged.

    That start takes longer than all the work on a small capture, and only code that allocates
    needs it.
    """

    _impl_class = _SealedCode

    def __init__(self, function: Callable[..., Any]) -> None:
        self._decodes = function.__module__.startswith(_DECODER)
        try:
            super().__init__(function)
        except RuntimeError:  # Neither the installation nor the home folder can be written.
            config: Any = numba.config
            usual, config.CACHE_DIR = config.CACHE_DIR, str(cache_folder("kernels"))
            try:
                super().__init__(function)
            finally:
                config.CACHE_DIR = usual

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for compiler in () if self._decodes else _compilers:
            compiler.wait()
        try:
            with uninterrupted():  # LLVM calls back into Python for the code.
                if stored := self._load_overload(sig, target_context):
                    return stored
        except Exception:  # A damaged index can raise anything, and would again as we save.
            with suppress(OSError):
                self.flush()
        if self._decodes and not _compilers:
            logging.getLogger("rplab").info(_WAIT)
            _compile_features_meanwhile()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # On a full disk, the code serves this process alone.
            super().save_overload(sig, data)


def _compile_features_meanwhile() -> None:
    """The compiler uses one core, and each half of the features takes as long as the decoder."""
    silent: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    for features in _HALVES:
        _compilers.append(compiler := subprocess.Popen([*_FEATURES_COMPILER, features], **silent))
        atexit.register(compiler.wait)
        atexit.register(compiler.kill)
