"""What the decoder remembers from one frame to the next, as one block of fixed size."""

from __future__ import annotations

import numpy as np

MAX_ADDRESSES = 1 << 18
MAX_DODAGS = 1 << 14
MAX_DATAGRAM = 2048  # 6LoWPAN's size field has 11 bits
INTERFACES = 16
REASSEMBLIES = 256
RECENT_FRAMES = 4
SLOT_BITS = 19

STATE = np.dtype(
    [
        # The frame in hand.
        ("time", "f8"),
        ("interface", "i8"),
        ("ethernet", "?"),  # its link has 48-bit addresses
        ("meshed", "?"),  # a mesh header says that the transmitter is not the IPv6 neighbour
        ("src_key", "i8"),  # the interface identifiers that compressed addresses stand for
        ("dst_key", "i8"),
        ("upper", "i8"),  # bytes from the record's `payload` to the end of the IPv6 packet
        ("packet", "u1", (2 * MAX_DATAGRAM,)),  # the decompressed IPv6 packet
        # Frame check sequences, by interface: see `fcs.py`.
        ("fcs_valid", "i8", (INTERFACES,)),
        ("fcs_invalid", "i8", (INTERFACES,)),
        ("fcs_flagged", "i8", (INTERFACES,)),
        ("trailer", "i8", (INTERFACES,)),
        ("fcs_uncaptured", "i8"),
        # Datagrams being reassembled: see `fragments.py`.
        ("datagram_key", "i8", (REASSEMBLIES,)),
        ("datagram_time", "f8", (REASSEMBLIES,)),
        ("datagram_size", "i8", (REASSEMBLIES,)),
        ("datagram_filled", "i8", (REASSEMBLIES,)),
        ("datagram_bytes", "u1", (REASSEMBLIES * MAX_DATAGRAM,)),
        ("datagram_have", "u1", (REASSEMBLIES * MAX_DATAGRAM,)),
        ("datagrams", "i8"),
        # Contiki 2's byte order of the hop-by-hop rank: see `rpl.py`.
        ("ranks_swapped", "i8"),  # how many more have fitted swapped than straight
        ("ranks_divided", "i8"),  # how many have fitted divided by 256, and not swapped
        ("ranks_whole", "?"),  # one was too large to be divided
        ("turn_ranks", "?"),
        # A hash table from addresses to node and DODAG indices: see `nodes.py`.
        ("entries", "i8"),
        ("nodes", "i8"),
        ("dodags", "i8"),
        ("slots", "i4", (1 << SLOT_BITS,)),
        ("entry_key", "i8", (MAX_ADDRESSES,)),
        ("entry_is_dodag", "u1", (MAX_ADDRESSES,)),
        ("entry_index", "i4", (MAX_ADDRESSES,)),
        ("entry_owner", "i4", (MAX_ADDRESSES,)),  # the node named after this address, if any
        ("dodag_address", "u1", (16 * MAX_DODAGS,)),
        # By node.
        ("node_key", "i8", (MAX_ADDRESSES,)),
        ("node_address_size", "u1", (MAX_ADDRESSES,)),
        ("node_on_link", "u1", (MAX_ADDRESSES,)),
        ("node_rank", "u2", (MAX_ADDRESSES,)),
        ("recent_next", "u1", (MAX_ADDRESSES,)),
        ("recent_frame", "i8", (MAX_ADDRESSES * RECENT_FRAMES,)),
        ("recent_time", "f8", (MAX_ADDRESSES * RECENT_FRAMES,)),
    ],
    align=True,
)
"""About 26 MB of zeros at first, of which a capture touches only what its nodes need."""
