"""Names of nodes: link-layer addresses, from IPv6 interface identifiers ("keys"), and labels."""

import re
from collections import Counter
from collections.abc import Iterable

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


def short_names(nodes: Iterable[str]) -> dict[str, str]:
    """Label nodes by their Cooja numbers, or else by as much of the address as tells them apart."""
    names = list(nodes)
    numbers = {name: cooja_number(name) for name in names}
    counts = Counter(numbers.values())
    size = next((n for n in (5, 8, 11, 14) if len({m[-n:] for m in names}) == len(names)), None)
    return {
        name: str(number)
        if number and counts[number] == 1
        else name[-size:] if size and ":" in name else name
        for name, number in numbers.items()
    }  # fmt: skip


def cooja_number(name: str) -> int | None:
    """The number of the Cooja, Sky or Z1 mote that has this address, if it is of such a form."""
    groups = name.split(":")
    if not re.fullmatch(r"([0-9a-f]{2}:){7}[0-9a-f]{2}", name):
        return None
    if groups[:3] == ["00", "12", "74"] and groups[3] == groups[6] == groups[7]:  # Sky motes
        return int(groups[7], 16)
    if groups == groups[:2] * 4 or groups[:6] == ["c1", "0c", "00", "00", "00", "00"]:  # and Z1
        return int(groups[6] + groups[7], 16)
    return None
