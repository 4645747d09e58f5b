"""Node identity: one dense index for a node, under whichever address it appears.

A node's key is its IPv6 interface identifier, which RFC 4944 and RFC 6282 derive from its
link-layer address. Prefixes play no part, so an unknown compression context can't split a node.
"""

from __future__ import annotations

import ipaddress

from rplab.extract.captures.addresses import SHORT_KEY, link_name
from rplab.extract.captures.octets import Struct, be16, be64, copy, u8, wide
from rplab.extract.captures.state import MAX_ADDRESSES, MAX_DODAGS, RECENT_FRAMES, SLOT_BITS
from rplab.extract.frames import ABSENT, BROADCAST, Bytes, FrameStream
from rplab.extract.kernels import step

MIX = 0x5851F42D4C957F2D  # an odd multiplier that spreads keys over the high bits
UNICAST_REPEAT_SECONDS = 10.0  # a TSCH retry can wait for many slotframes
BROADCAST_REPEAT_SECONDS = 0.05  # ContikiMAC strobes a broadcast every few milliseconds


@step
def _entry(state: Struct, key: int, is_dodag: bool) -> int:
    """Find the table's entry for a key, adding one with an `ABSENT` index if there is none."""
    mask = (1 << SLOT_BITS) - 1
    slot = ((key ^ key >> 29) * MIX >> 64 - SLOT_BITS) & mask
    while state.slots[slot]:
        entry = wide(state.slots[slot]) - 1
        if state.entry_key[entry] == key and state.entry_is_dodag[entry] == is_dodag:
            return entry
        slot = slot + 1 & mask
    entry = wide(state.entries)
    state.entries += 1
    state.slots[slot] = entry + 1
    state.entry_key[entry] = key
    state.entry_is_dodag[entry] = is_dodag
    state.entry_index[entry] = state.entry_owner[entry] = ABSENT
    return entry


@step
def _add_node(state: Struct, entry: int, address_size: int) -> int:
    node = wide(state.nodes)
    state.nodes += 1
    state.node_key[node] = state.entry_key[entry]
    state.node_address_size[node] = address_size
    state.entry_index[entry] = state.entry_owner[entry] = node
    return node


@step
def has_room(state: Struct) -> bool:
    """Whether the tables can take all the addresses of one more frame."""
    return bool(state.entries < MAX_ADDRESSES - 64 and state.dodags < MAX_DODAGS)


@step
def link_node(state: Struct, key: int, address_size: int) -> int:
    """Return the node that owns a link-layer address of 2, 6 or 8 bytes."""
    entry = _entry(state, key, False)
    node = wide(state.entry_owner[entry])
    if node == ABSENT:
        node = _add_node(state, entry, address_size)
    state.entry_index[entry] = node  # an alias gives way to the true owner
    state.node_on_link[node] = True
    return node


@step
def ip_node(state: Struct, prefix: int, key: int) -> int:
    """Return the node of an IPv6 address, given as its two halves."""
    if prefix >> 56 & 0xFF == 0xFF:
        return BROADCAST
    if key == 0:
        return ABSENT
    entry = _entry(state, key, False)
    if state.entry_index[entry] != ABSENT:
        return wide(state.entry_index[entry])
    if state.ethernet:
        return _add_node(state, entry, 6 if key >> 24 & 0xFFFF == 0xFFFE else 8)
    if key & 0xFFFFFFFF0000 != SHORT_KEY:
        return _add_node(state, entry, 8)
    # RFC 4944 puts the PAN identifier before a short address, where RFC 6282 puts zeros.
    short = _entry(state, key & 0xFFFFFFFFFFFF, False)
    if state.entry_index[short] == ABSENT:
        _add_node(state, short, 2)
    state.entry_index[entry] = state.entry_index[short]
    return wide(state.entry_index[entry])


@step
def node_at(state: Struct, data: Bytes, at: int) -> int:
    return ip_node(state, be64(data, at), be64(data, at + 8))


@step
def learn_alias(state: Struct, packet: Bytes, at: int, transmitter: int) -> None:
    """Take a link-local source address as the transmitter's, unless another radio owns it."""
    if transmitter >= 0 and not state.meshed and be16(packet, at) == 0xFE80:
        entry = _entry(state, be64(packet, at + 8), False)
        node = state.entry_index[entry]
        if node == ABSENT or not state.node_on_link[node]:
            state.entry_index[entry] = transmitter


@step
def dodag_at(state: Struct, data: Bytes, at: int) -> int:
    entry = _entry(state, be64(data, at) * MIX + be64(data, at + 8), True)
    if state.entry_index[entry] == ABSENT:
        copy(state.dodag_address, 16 * state.dodags, data, at, 16)
        state.entry_index[entry] = state.dodags
        state.dodags += 1
    return wide(state.entry_index[entry])


@step
def is_retry(state: Struct, record: Struct, checksum: int) -> bool:
    """Whether the transmitter sent this very frame a moment ago.

    A few frames are remembered for each node, because its queues for several neighbours take turns.
    """
    identity = ((wide(record.dst) * MIX + record.sequence) * MIX + record.length) * MIX + checksum
    patience = BROADCAST_REPEAT_SECONDS if record.dst == BROADCAST else UNICAST_REPEAT_SECONDS
    first = wide(record.src) * RECENT_FRAMES
    for at in range(first, first + RECENT_FRAMES):
        if state.recent_frame[at] == identity:
            waited = abs(state.time - state.recent_time[at])
            state.recent_time[at] = state.time
            return bool(waited <= patience)
    turn = u8(state.recent_next, record.src)
    state.recent_next[record.src] = (turn + 1) % RECENT_FRAMES
    state.recent_frame[first + turn] = identity
    state.recent_time[first + turn] = state.time
    return False


def publish_names(state: Struct, stream: FrameStream) -> None:
    """Append the nodes and DODAGs that are new in `state` to the stream's lists."""
    for node in range(len(stream.nodes), state["nodes"]):
        key, size = state["node_key"][node], state["node_address_size"][node]
        stream.nodes.append(link_name(int(key), int(size)))
    for dodag in range(len(stream.dodags), state["dodags"]):
        address = state["dodag_address"][16 * dodag : 16 * dodag + 16].tobytes()
        stream.dodags.append(str(ipaddress.IPv6Address(address)))
