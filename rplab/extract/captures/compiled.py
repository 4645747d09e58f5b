"""How the decoder is compiled, and the readers of bytes that all of its layers use.

Bounds checks stay on, and each layer is handed a slice that ends with its frame, so no mistake can
read another frame's bytes. Compiled code allocates nothing: what it remembers is in `state.STATE`.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from rplab.extract import frames
from rplab.extract.frames import Bytes

Function = TypeVar("Function", bound=Callable[..., Any])
Struct: TypeAlias = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""

# Without Numba's reference counting (`_nrt`), a slice costs no more than a pointer and a length.
_OPTIONS: dict[str, Any] = {"boundscheck": True, "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(frames.__file__)]
_INTERPRETED = ("blocks", "exports", "sources")
_DIGEST = zlib.crc32(b"".join(p.read_bytes() for p in _SOURCES if p.stem not in _INTERPRETED))

wide = cast(Callable[[Any], int], np.int64)
"""Convert to a signed 64-bit number. Numba turns a mix of signed and unsigned ones into a float."""


def step(function: Function) -> Function:
    """Make a function callable from compiled code."""
    return register_jitable(**_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code on disk.

    Numba notices changes to a function's own file only. It names the stored code after the
    function, so a digest in that name makes a change to any layer count.
    """
    function.__qualname__ += f"_{_DIGEST:08x}"
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


@step
def u8(data: Bytes, at: int) -> int:
    return wide(data[at])


@step
def be16(data: Bytes, at: int) -> int:
    return u8(data, at) << 8 | u8(data, at + 1)


@step
def le16(data: Bytes, at: int) -> int:
    return u8(data, at + 1) << 8 | u8(data, at)


@step
def be64(data: Bytes, at: int) -> int:
    return (
        be16(data, at) << 48
        | be16(data, at + 2) << 32
        | be16(data, at + 4) << 16
        | be16(data, at + 6)
    )


@step
def le64(data: Bytes, at: int) -> int:
    return (
        le16(data, at + 6) << 48
        | le16(data, at + 4) << 32
        | le16(data, at + 2) << 16
        | le16(data, at)
    )


@step
def put(data: Bytes, at: int, size: int, value: int) -> None:
    """Write the low `size` bytes of `value`, most significant first."""
    for index in range(size):
        data[at + index] = value >> 8 * (size - 1 - index) & 0xFF


@step
def copy(target: Bytes, to: int, source: Bytes, at: int, size: int) -> None:
    for index in range(size):
        target[to + index] = source[at + index]
