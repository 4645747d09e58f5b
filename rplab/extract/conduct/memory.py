"""What the listener remembers of each node's conduct, and of the network's."""

from typing import NamedTuple

from rplab.extract.features import CONDUCT
from rplab.extract.frames import Records
from rplab.extract.state import record_type

DEEDS = len(CONDUCT)
NOBODY = -1
"""In place of a node, where the radio that sent a frame can't be told."""

QUEUEING = 0.1
"""A usual delay at relays, in seconds, that shows queues which wait for their slots."""

MOST_PEERS = 256
HELD = 32  # packets that a node has been handed
OWN_PACKETS = 4
CHILDREN = 8
SLOTS, FIELDS = 1024, 3  # of the table of values

NODE = record_type(
    heard="f8",  # times are in steady time, where 0 is never
    seconds="i8",  # in which it was heard
    is_peer="?",
    non_root="?",
    is_root="?",
    troubled="f8",  # until when a loop, a backlog or an impostor explains what it does
    first_client="i4",  # the first origin of upward packets that were meant for it
    # identity
    sequence="i4",  # the last number of its radio's counter, under whatever address
    next_alike="i4",  # another node whose counter stands at that number
    last_address="i4",  # under which its counter was last heard
    last_radio="i4",  # whose counter was last heard under its address
    lender="i4",  # the last other one
    lent="i4",  # frames in a row that seemed to continue its counter under other addresses
    stray="i4",  # the last number under its address that fits no counter
    strays="i4",
    sequence_time="f8",
    in_step="i4",  # frames under its own address that have continued its counter
    forged_kinds="i4",  # a bit for each kind of frame that it has sent under other addresses
    lost_count="?",  # its counter has just jumped or skipped
    impersonated="f8",
    forged_second="f8",  # the last second in which another radio sent under its address
    forger="i4",
    repeats="i4",  # of its last broadcast
    broadcast_time="f8",
    # channel
    air_start="f8",  # of its last frame
    air_end="f8",
    overlapped="?",  # noise began during it
    first_beacon="f8",  # of those that kept time
    first_slot="i8",
    last_beacon="f8",
    last_slot="i8",
    # volume
    owed_data="f4",  # answers and relays that received frames have asked of it
    owed_icmp="f4",
    owed_other="f4",
    owed_dio="f4",
    owed_dao_ack="f4",
    dis_time="f8",
    attached="f8",  # when it last showed that it has a route
    detached="f8",
    dio_time="f8",
    trickle_reset="f8",
    dao_time="f8",
    dao_sequence="i4",
    dao_repeats="i4",
    dao_parent="i4",
    dao_answered="?",
    data_time="f8",
    data_gap="f8",
    data_count="i8",
    own_packets=("i8", OWN_PACKETS),
    repeated="i8",
    has_one_text="?",  # its packets were alike from the first
    first_form="i8",
    hop_limit="i4",  # the highest of its own packets
    # fields
    version="i4",
    settings="i4",
    has_reconfigured="?",
    dtsn="i4",
    dtsn_time="f8",
    version_time="f8",
    advertised="i4",  # in its last DIO
    lowest="i4",  # of the ranks that its children may believe
    highest="i4",
    multicast_rank="i4",
    believed="i4",  # its parent's lowest rank, when it last claimed one above that
    dios_under="i4",  # since its last packet, which will show whether it has changed its parent
    dios_over="i4",
    rise_time="f8",  # when its rank last rose
    data_rank="i4",
    claims="i8",  # packets in a row that gave one
    dios_since_data="i4",
    nearest_dio="i4",  # the least that one of those differed from `data_rank`
    # routes
    parent="i4",
    parent_time="f8",
    upward_frames="i8",  # to this parent
    attempts="f4",  # a running mean for each frame to it
    tries="i4",  # of its last unicast frame
    tried_parent="?",  # which went to its parent
    awaits_ack="?",
    upset="f8",  # when it last had a reason to change its route
    poisons="i4",  # since one that had no reason, and with no DIS between
    upward_time="f8",
    leaving="f8",  # when it began to leave its parent
    had_reason="?",
    former_rank="i4",
    better_parent="i4",  # the one that it left for no reason
    # relaying
    held_key=("i8", HELD),
    held_time=("f8", HELD),
    held_status=("u1", HELD),
    held_deed=("u1", HELD),
    held_copies=("u1", HELD),
    held_flags=("i2", HELD),
    held_hop_limit=("i2", HELD),
    held_rank=("i4", HELD),
    held="i8",
    judged="i8",
    judged_time="f8",
    handed_to="i4",  # by its last transmission, and into which slot
    handed_slot="i4",
    excused="f8",  # until when its drops don't count
    dropped_from=("i4", CHILDREN),
)
UNSET = (
    *("first_client", "sequence", "next_alike", "last_address", "last_radio", "lender", "stray"),
    *("dao_sequence", "dao_parent", "version", "settings", "dtsn", "advertised"),
    *("lowest", "believed", "highest", "multicast_rank", "data_rank", "parent", "better_parent"),
    *("handed_to", "repeats"),
)

TALLY = record_type(
    excess="f4",
    gap="f4",  # between its deeds: seconds for a rate, and passes for a check
    pause="f4",  # a rate's longest gap of late, such as between bursts
    passes="f4",  # since the last
    hits="f4",  # its part of the network's
    trials="f4",
    last="f8",  # when it was last counted
    allowed="f8",  # the network's allowance by then
)

NETWORK = record_type(
    start="f8",
    swept="f8",
    peers=("i4", MOST_PEERS),
    peer_count="i8",
    allowed=("f8", DEEDS),  # a running sum of what the peers' deeds allow each node
    hits=("f8", DEEDS),
    trials=("f8", DEEDS),
    common=("u1", DEEDS),  # so many peers are in excess that it is the network's habit
    counter_at=("i4", 256),  # 1 + a node whose counter stands at each number
    lender="i4",  # 1 + the last radio that was shown to use other addresses
    strobes="f8",  # the share of broadcasts that are sent many times over
    noise="f8",  # seconds of it, fading
    noise_time="f8",
    overlaps="f8",  # frames during which it began, fading
    air="f8",  # seconds of frames since, fading
    air_time="f8",
    newcomers="f8",
    newcomer_time="f8",
    trickle_reset="f8",
    solicitor="i4",
    version="i4",
    version_time="f8",
    shortest_interval="f8",
    root_heard="f8",
    root_version="i4",
    root_rank="i4",
    senders="i8",
    unheard="f8",  # when a frame last went to a node that the listener has never heard
    acks="?",
    answered="f8",  # the running share of unicast frames whose ACK is heard
    dao_acks="?",
    delay="f8",  # that relays usually take
)

VALUE = record_type(
    key="i8",  # 1 + the value
    user="i4",  # the first
    since="f8",
    last="f8",
    shared="?",
    rooted="?",  # a root has used it
)


class Memory(NamedTuple):
    """There are `DEEDS` tallies for each node, one network, and `SLOTS` values for each field."""

    nodes: Records
    tallies: Records
    network: Records
    values: Records


def deed(name: str) -> int:
    """The number of a feature's column."""
    return CONDUCT.index(name)
