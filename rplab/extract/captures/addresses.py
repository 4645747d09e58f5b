"""Link-layer addresses as Wireshark prints them, from IPv6 interface identifiers ("keys")."""

from __future__ import annotations

LOCAL_BIT = 0x02 << 56
"""The bit in which an interface identifier differs from its EUI-64."""
SHORT_KEY = 0x00FF_FE00_0000
"""With a 16-bit address added, that address's interface identifier (RFC 6282, section 3.2.2)."""


def link_name(key: int, address_size: int) -> str:
    """Name the link-layer address of 2, 6 or 8 bytes that an interface identifier is made from."""
    if address_size == 2:
        return f"0x{key & 0xFFFF:04x}"
    address = ((key ^ LOCAL_BIT) % 2**64).to_bytes(8, "big")
    return (address if address_size == 8 else address[:3] + address[5:]).hex(":")


def name_of_ip(address: int) -> str:
    """Name the 802.15.4 node that an IPv6 address belongs to."""
    return link_name(address, 2 if address & 0xFFFF_FFFF_0000 == SHORT_KEY else 8)
