"""IPv6 packets, and their 6LoWPAN form: compressed (RFC 6282) and fragmented (RFC 4944)."""

from __future__ import annotations

from struct import pack
from typing import Final

from rplab.simulations.embedded.stack.messages import EVERYONE, IDENTIFIERS, UDP, Message

HOP_LIMIT: Final = 64
NO_OPTION: Final = -1
DOWN: Final = 0x80
RANK_ERROR: Final = 0x40
MAX_PAYLOAD: Final = 104  # of a unicast frame: 127 bytes, less 21 of header and 2 of checksum

BYTE: Final = [bytes([value]) for value in range(256)]


class Packet:
    """A message with the headers that change from hop to hop.

    A packet that leaves the link has either RPL's hop-by-hop option (RFC 6553), which holds `flags`
    and `sender_rank`, or a source route (RFC 6554), of which `route[hop]` is being visited.
    """

    def __init__(self, message: Message) -> None:
        self.message = message
        self.hop_limit = HOP_LIMIT
        self.flags = 0
        self.sender_rank = NO_OPTION
        self.route: list[int] | None = None
        self.hop = 0

    def copy(self) -> Packet:
        """Return a packet that can be changed while this one waits for retransmission."""
        packet = Packet(self.message)
        packet.hop_limit = self.hop_limit
        packet.flags = self.flags
        packet.sender_rank = self.sender_rank
        packet.route = self.route
        packet.hop = self.hop
        return packet


def payloads(packet: Packet, instance: int, sender: int, receiver: int, tag: int) -> list[bytes]:
    """Return the payload of each frame that carries `packet` over one link.

    There is none if the headers alone overflow the first fragment, as a source route of more
    than about eleven hops does.
    """
    message = packet.message
    if message.local:
        # Addresses follow from the link's; the multicast group takes one byte.
        return [(b"\x7a\x3b\x3a\x1a" if receiver == EVERYONE else b"\x7a\x33\x3a") + message.data]

    route = packet.route
    if route is None:
        destination = message.destination
        kind = 0xE0
        rank = packet.sender_rank
        parts = [b"\x63\x04", BYTE[packet.flags], BYTE[instance], BYTE[rank >> 8], BYTE[rank & 255]]
        extension = b"".join(parts)
    else:
        destination = route[packet.hop]
        kind = 0xE2
        extension = _source_route(route, packet.hop)
    if len(extension) > MAX_PAYLOAD:
        return []

    parts = _base_header(packet, destination, sender, receiver)
    body = message.data
    if message.kind == UDP:
        # The length is elided, and the ports and checksum become part of the headers.
        parts += [BYTE[kind | 1], BYTE[len(extension)], extension, b"\xf0", body[:4], body[6:8]]
        body = body[8:]
    else:
        parts += [BYTE[kind], BYTE[message.protocol], BYTE[len(extension)], extension]
    header = b"".join(parts)
    if len(header) + len(body) <= MAX_PAYLOAD:
        return [header + body]
    return _fragments(header, body, 40 + 2 + len(extension) + len(message.data), tag)


def _base_header(packet: Packet, destination: int, sender: int, receiver: int) -> list[bytes]:
    """Return the IPHC header for global addresses, whose prefix is context 0."""
    source = packet.message.source
    hops = 2 if packet.hop_limit == HOP_LIMIT else 1 if packet.hop_limit == 1 else 0
    modes = (0x30 if source == sender else 0x10) | (3 if destination == receiver else 1)
    return [
        BYTE[0x7C | hops],
        BYTE[0xC4 | modes],
        b"\0",
        b"" if hops else BYTE[packet.hop_limit],
        b"" if source == sender else IDENTIFIERS[source],
        b"" if destination == receiver else IDENTIFIERS[destination],
    ]


def _source_route(route: list[int], hop: int) -> bytes:
    """Return the routing header after its length. The hop being visited isn't listed."""
    elided = 15 if len(route) == 1 else 9
    for node in route:
        if node >> 8 != route[0] >> 8:
            elided = 8
    padding = -(len(route) - 1) * (16 - elided) % 8
    parts = [b"\x03", BYTE[(len(route) - 1 - hop) & 255], BYTE[elided * 0x11], BYTE[padding << 4]]
    parts.append(b"\0\0")
    for index in range(len(route)):
        if index != hop:
            parts.append(IDENTIFIERS[route[index]][elided - 8 :])
    parts.append(b"\0" * padding)
    return b"".join(parts)


def _fragments(header: bytes, body: bytes, size: int, tag: int) -> list[bytes]:
    """Split a packet of `size` bytes, uncompressed, at multiples of eight of them."""
    sent = (MAX_PAYLOAD - 4 - len(header)) // 8 * 8
    if sent < 0:
        return []
    parts = [pack(">HH", 0xC000 | size, tag) + header + body[:sent]]
    room = MAX_PAYLOAD - 5
    while sent < len(body):
        left = len(body) - sent
        length = left if left <= room else room // 8 * 8
        header = pack(">HHB", 0xE000 | size, tag, (size - left) // 8)
        parts.append(header + body[sent : sent + length])
        sent += length
    return parts
