"""Reading and writing numbers in a frame's bytes, for all the layers of the decoder.

Each layer is handed a slice that ends with its frame, so no mistake can read another frame's bytes.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from rplab.extract.frames import Bytes
from rplab.extract.kernels import step

wide = cast(Callable[[Any], int], np.int64)
"""Convert to a signed 64-bit number. Numba turns a mix of signed and unsigned ones into a float."""


@step
def u8(data: Bytes, at: int) -> int:
    return wide(data[np.uint64(at)])  # unsigned, so that no time goes on counting from the end


@step
def be16(data: Bytes, at: int) -> int:
    return u8(data, at) << 8 | u8(data, at + 1)


@step
def le16(data: Bytes, at: int) -> int:
    return u8(data, at + 1) << 8 | u8(data, at)


@step
def u32(data: Bytes, at: int, big_endian: bool) -> int:
    if big_endian:
        return be16(data, at) << 16 | be16(data, at + 2)
    return le16(data, at + 2) << 16 | le16(data, at)


@step
def be64(data: Bytes, at: int) -> int:
    eight, value = data[np.uint64(at) :], 0
    for index in range(8):  # From the last byte down, the first bounds check serves for all.
        value |= u8(eight, 7 - index) << 8 * index
    return value


@step
def le64(data: Bytes, at: int) -> int:
    eight, value = data[np.uint64(at) :], 0
    for index in range(8):
        value = value << 8 | u8(eight, 7 - index)
    return value


@step
def put(data: Bytes, at: int, size: int, value: int) -> None:
    """Write the low `size` bytes of `value`, most significant first."""
    target = data[np.uint64(at) :]
    for index in range(size):
        target[np.uint64(size - 1 - index)] = value >> 8 * index & 0xFF


@step
def copy(target: Bytes, to: int, source: Bytes, at: int, size: int) -> None:
    """Copy as many of `size` bytes as fit. The compiler then needn't check each one."""
    target, source = target[to:], source[at:]
    for index in range(min(size, len(target), len(source))):
        target[index] = source[index]
