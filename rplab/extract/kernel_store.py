"""Compiled kernels on disk, under names that say what they were compiled from, and for.

This stands in for Numba's own cache, which goes by the time of a function's own file. That misses
a change to the steps that it calls, and doesn't survive an installation. Numba would also run a
damaged file as it is, and start the whole compiler before it loads anything.
"""

import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import parse_assembly
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from rplab.cache import cache_folder, digest, sealed, unsealed
from rplab.errors import RplabError
from rplab.interrupts import uninterrupted
from rplab.outputs import atomic_file

FOLDER = "_compiled"
"""Beside a kernel's source. Where that is read-only, new code goes into the user's cache."""
_ROOT = Path(__file__).parents[2]
_MACHINERY = (Path(__file__), Path(__file__).with_name("kernels.py"))
_IMPORT = re.compile(r"^from (rplab[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_Result: Any = CompileResult


class KernelStore:
    """The machine code of one function, for each of its signatures."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._source = Path(function.__code__.co_filename)
        self._name = f"{self._source.stem}.{function.__name__}"

    def load(self, signature: Any, context: Any) -> Any:
        """Return the stored code, or None if there is none that is whole."""
        name = self._file_name(signature, context.codegen())
        for folder in self._folders():
            with suppress(OSError, ValueError):
                parts = pickle.loads(unsealed((folder / name).read_bytes()))
                with uninterrupted():  # LLVM calls back into Python for the code.
                    return _Result._rebuild(context, *parts)
        return None

    def save(self, signature: Any, compiled: Any) -> None:
        """Store the code. If no folder takes it, it serves this process alone."""
        assert not compiled.library.has_dynamic_globals, "It holds addresses of this process."
        (library, kind, (code, _)), *rest = compiled._reduce()
        # Numba keeps the bitcode too, for linking into other kernels, and reads it at each load.
        # Only Python calls ours, so the name of its way in will do.
        entry = f'define void @"{compiled.fndesc.llvm_cpython_wrapper_name}"() {{ ret void }}'
        content = sealed(
            dumps([(library, kind, (code, parse_assembly(entry).as_bitcode())), *rest])
        )
        name = self._file_name(signature, compiled.codegen)
        for folder in self._folders():
            with suppress(OSError, RplabError):
                with atomic_file(folder / name, force=True) as staged:
                    staged.write_bytes(content)
                self._drop_outdated()
                return

    def _folders(self) -> Iterator[Path]:
        yield self._source.parent / FOLDER
        yield cache_folder("kernels", holds_code=True)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        """The processor is part of it, so that computers can share one installation."""
        target = (numba.__version__, sys.implementation.cache_tag, codegen.magic_tuple(), signature)
        return f"{self._name}-{_version(self._source)}-{digest(repr(target))}.kernel"

    def _drop_outdated(self) -> None:
        """Only beside the source: other installations may use the same cache."""
        for file in (self._source.parent / FOLDER).glob(f"{self._name}-*.kernel"):
            if _version(self._source) not in file.name:
                with suppress(OSError):
                    file.unlink()


@cache
def _version(source: Path) -> str:
    """A digest of a module, and of all of ours from which it may take a step or a constant."""
    sources = [source]
    for known in sources:
        if known not in _MACHINERY:
            sources += [file for file in _read(known)[1] if file not in sources]
    return digest(*(_read(file)[0] for file in (*sources, *_MACHINERY)))


@cache
def _read(source: Path) -> tuple[str, list[Path]]:
    """A module's text, and the files of our modules that it imports."""
    text = source.read_text(encoding="utf-8")
    files: dict[Path, None] = {}
    for module, names in _IMPORT.findall(text):
        path = _ROOT.joinpath(*module.split("."))
        if path.is_dir():
            files |= dict.fromkeys(
                path / f"{n}.py" for n in ("__init__", *re.findall(r"\w+", names))
            )
        else:
            files[path.with_suffix(".py")] = None
    return text, [file for file in files if file.is_file()]
