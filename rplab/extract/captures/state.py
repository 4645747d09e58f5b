"""What the decoder remembers from one frame to the next, as one block of fixed size."""

from rplab.extract.state import record_type

MAX_ADDRESSES = 1 << 18
MAX_DODAGS = 1 << 14
MAX_DATAGRAM = 2048  # 6LoWPAN's size field has 11 bits
INTERFACES = 16
REASSEMBLIES = 256
RECENT_FRAMES = 4
SLOT_BITS = 19
HISTORY_BITS = 16
LAGS = 4
GUESSES = 8

_INTERFACE = record_type(  # its frame check sequences: see `fcs.py`
    valid="i8", invalid="i8", flagged="i8", trailer="i8"
)
_DATAGRAM = record_type(  # being reassembled: see `fragments.py`
    key="i8", time="f8", size="i8", filled="i8"
)
_ADDRESS = record_type(
    key="i8",
    index="i4",  # of its node or DODAG
    owner="i4",  # the node named after this address, if any
    pan="i4",  # see `STATE`; 0 for an address that is the same everywhere
    is_dodag="?",
    guessed="?",  # `index` is the node that a DAO suggested
)
_NODE = record_type(
    key="i8",
    recent_frames=("i8", RECENT_FRAMES),  # a ring, to tell retries by
    recent_times=("f8", RECENT_FRAMES),
    recent_next="u1",
    address_size="u1",
    on_link="?",
    plain_global="?",  # it has used a global address that is made from its link-layer one
    other_global="?",  # or one that isn't
    rank="u2",  # of its last DIO
    name_pan="i4",  # that of its address
    pan="i4",  # where it was last heard
    frames="i8",  # how many it has sent, repeats aside
    time="f8",  # of the last of those, as are the next two
    dst="i4",
    sequence="i2",
    sequence_before="i2",  # its present burst of frames
    recurred="i8",  # the last of them that came again, and after what lag
    lag="f4",
    run_acks="i4",  # that have recurred too, since one of its frames didn't
    sniffer="u1",  # the late one that hears it: see `lateness.py`
    votes="i1",
    shared_until="i8",
)
_HEARD = record_type(  # a frame that may come again: see `copies.py`
    identity="i8",
    time="f8",
    earlier="i8",  # the place of the frame before it in its slot
    first_time="f8",  # of the frame that it repeats, if any, as are the next two
    number="i8",  # among all new frames
    own="i8",  # among its sender's
    repeated="?",
    copied="u1",  # a bit for each lag
)
_GUESS = record_type(  # at a lag
    lag="f8",
    number="i8",  # of the last frame that recurred by it
    made="i8",  # how many new frames there had been by then
    run="i8",  # frames in a row that did
    run_acks="i8",
    acks="i8",
    telling="f8",  # a fading count of those that no MAC would have repeated
    awaited="i4",  # the sequence number of the ACK that would recur next
    sender="i4",
    several="?",  # senders
    latest="i4",  # the sender of the last frame that recurred by it
    steady="i4",  # 1 + a sender of which every frame has for a while, with its ACK
    steady_pair="?",  # there are two such
)
_SENT = record_type(time="f8", src="i4", dst="i4", sniffer="i8", number="i8")
_MERGE = record_type(
    time="f8",
    count="i8",  # places in the history count from 1
    first="i8",  # no place up to this one is on the present clock
    new_frames="i8",
    acks="?",
    lag_count="i8",
    lags=("f8", LAGS),
    elapsed="f8",  # steady time, which never falls
    believed=("f8", LAGS),  # when each lag was, in steady time
    sent=(_SENT, 256),  # the last unicast frame of each sequence number
    kept="i8",  # frames
    rewound="i8",
    corrections="i8",  # in the present chunk
    guess="i8",  # the one that last gained
    guesses=(_GUESS, GUESSES),
    slots=("i8", 1 << HISTORY_BITS),
    history=(_HEARD, 1 << HISTORY_BITS),
)
STATE = record_type(
    # The frame in hand.
    time="f8",
    interface="i8",
    ethernet="?",  # its link has 48-bit addresses
    relayed="?",  # by a mesh or a compressed tunnel, which leave the hop limit as it is
    copy="?",  # another sniffer's record of it has come before
    late="f8",  # the lag of the only sniffer that heard it
    corrected="i8",  # or, for a copy, the number of an earlier frame that it shows to be so late
    pan="i4",  # 0 for the first PAN of the capture, and 1 + its identifier for any other
    src_key="i8",  # the interface identifiers that compressed addresses stand for
    dst_key="i8",
    upper="i8",  # bytes from the record's `payload` to the end of the IPv6 packet
    packet=("u1", 2 * MAX_DATAGRAM),  # the decompressed IPv6 packet
    interfaces=(_INTERFACE, INTERFACES),
    fcs_uncaptured="i8",
    first_pan="i4",  # 1 + its identifier
    merge=_MERGE,
    datagram_count="i8",
    datagrams=(_DATAGRAM, REASSEMBLIES),
    datagram_bytes=("u1", REASSEMBLIES * MAX_DATAGRAM),
    datagram_have=("u1", REASSEMBLIES * MAX_DATAGRAM),
    # Contiki 2's byte order of the hop-by-hop rank: see `rpl.py`.
    ranks_swapped="i8",  # how many more have fitted swapped than straight
    ranks_divided="i8",  # how many have fitted divided by 256, and not swapped
    ranks_whole="?",  # one was too large to be divided
    turn_ranks="?",
    # A hash table from addresses to node and DODAG indices: see `nodes.py`.
    slots=("i4", 1 << SLOT_BITS),
    address_count="i8",
    addresses=(_ADDRESS, MAX_ADDRESSES),
    node_count="i8",
    nodes=(_NODE, MAX_ADDRESSES),
    dodag_count="i8",
    dodag_addresses=("u1", 16 * MAX_DODAGS),
    dodag_pans=("i4", MAX_DODAGS),
)
"""About 43 MB of zeros at first, of which a capture touches only what its nodes need."""
