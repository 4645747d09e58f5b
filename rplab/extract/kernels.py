"""How the decoder and the features are compiled: by Numba, once, with the result kept on disk.

Bounds checks stay on. Compiled code allocates nothing: its callers pass in what it remembers and
what it fills. Two things here reach past Numba's documented interface, `_nrt` and the cache, so
`pyproject.toml` admits no release later than the newest that they were tried with.
"""

import atexit
import logging
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import NullCache
from numba.extending import register_jitable

from rplab.extract.kernel_store import KernelStore

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's reference counting (`_nrt`), a slice costs no more than a pointer and a length.
_OPTIONS: dict[str, Any] = {"boundscheck": True, "_nrt": False, "no_cfunc_wrapper": True}
_WAIT = "Compiling the capture reader for this computer. This takes about half a minute, once."
_DECODER = "rplab.extract.captures"
_FEATURES_COMPILER = (sys.executable, "-P", "-m", "rplab.extract.features.compiling")
_HALVES = ("conduct", "rpl,-conduct")

_steps: list[Callable[..., Any]] = []
"""Those of which Numba hasn't been told yet. It needs them only to compile."""
_compilers: list[subprocess.Popen[bytes]] = []


def step(function: Function) -> Function:
    """Make a function callable from compiled code, into which it is inlined."""
    _steps.append(function)
    return function


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. Other kernels can't."""
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return cast(Function, compiled)


class _Cache(NullCache):
    """What Numba asks for stored code before it compiles, and hands the new code to."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._store = KernelStore(function)
        self._decodes = function.__module__.startswith(_DECODER)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for compiler in () if self._decodes else _compilers:
            compiler.wait()
        if stored := self._store.load(sig, target_context):
            return stored
        if self._decodes and not _compilers:
            logging.getLogger("rplab").info(_WAIT)
            _compile_features_meanwhile()
        while _steps:
            register_jitable(forceinline=True, **_OPTIONS)(_steps[-1])
            _steps.pop()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        self._store.save(sig, cres)


def _compile_features_meanwhile() -> None:
    """The compiler uses one core, and each half of the features takes as long as the decoder."""
    silent: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    for features in _HALVES:
        _compilers.append(compiler := subprocess.Popen([*_FEATURES_COMPILER, features], **silent))
        atexit.register(compiler.wait)
        atexit.register(compiler.kill)
