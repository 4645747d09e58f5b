"""Reassembly of 6LoWPAN datagrams, in a fixed number of buffers."""

from __future__ import annotations

from rplab.extract.captures.nodes import MIX
from rplab.extract.captures.octets import Struct, wide
from rplab.extract.captures.state import MAX_DATAGRAM, REASSEMBLIES
from rplab.extract.frames import Bytes
from rplab.extract.kernels import step

TIMEOUT_SECONDS = 60.0  # RFC 4944, section 5.3


@step
def add_fragment(
    state: Struct, tag: int, size: int, offset: int, piece: Bytes
) -> tuple[bool, Bytes]:
    """Store a piece of a datagram of `size` bytes (0 if the piece doesn't say).

    Return whether that completes the datagram, and its bytes. Pieces may come in any order, and
    more than once.
    """
    buffer = _find_buffer(state, (state.src_key * MIX + state.dst_key) * MIX + tag)
    first = buffer * MAX_DATAGRAM
    if size:
        state.datagram_size[buffer] = size
    size = state.datagram_size[buffer]
    for index in range(min(len(piece), (size if size else MAX_DATAGRAM) - offset)):
        state.datagram_bytes[first + offset + index] = piece[index]
        state.datagram_have[first + offset + index] = 1
    filled = state.datagram_filled[buffer]
    while filled < size and state.datagram_have[first + filled]:
        filled += 1
    state.datagram_filled[buffer] = filled
    complete = 0 < size <= filled
    if complete:
        state.datagram_key[buffer] = 0
    return complete, state.datagram_bytes[first : first + size]


@step
def _find_buffer(state: Struct, key: int) -> int:
    """Return the buffer of a datagram. A new datagram takes the oldest buffer."""
    for age in range(1, REASSEMBLIES + 1):
        buffer = wide(state.datagrams - age) % REASSEMBLIES
        waited = abs(state.time - state.datagram_time[buffer])
        if state.datagram_key[buffer] == key and waited <= TIMEOUT_SECONDS:
            return buffer
    buffer = wide(state.datagrams) % REASSEMBLIES
    state.datagrams += 1
    state.datagram_key[buffer] = key
    state.datagram_time[buffer] = state.time
    state.datagram_size[buffer] = state.datagram_filled[buffer] = 0
    for at in range(buffer * MAX_DATAGRAM, (buffer + 1) * MAX_DATAGRAM):
        state.datagram_have[at] = 0
    return buffer
