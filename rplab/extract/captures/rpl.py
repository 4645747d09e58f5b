"""RPL's control messages (RFC 6550, section 6) and its hop-by-hop option (RFC 6553)."""

from rplab.extract.captures.nodes import MIX, dodag_at, learn_target, node_at
from rplab.extract.captures.octets import be16, be64, u8
from rplab.extract.frames import Bytes, Kind, Reason
from rplab.extract.kernels import step
from rplab.extract.state import Record

ICMP_TYPE = 155
DIS, DIO, DAO, DAO_ACK = 0, 1, 2, 3
SECURE = 0x80
SECURITY_BYTES, SIGNED = 8, 3  # before the key identifier; the key identifier mode of signatures
KEY_IDENTIFIER_BYTES = (1, 0, 9, 0)
CODE_BYTES, SIGNATURE_BYTES = (4, 8), (384, 256)
PAD1, CONFIGURATION, TARGET, TRANSIT, PREFIX = 0, 4, 5, 6, 8
PREFIX_AT, PREFIX_BYTES = 14, 8  # in its option; a router may put its own address after it
CHANCE_FITS = 64  # one rank in so many may fit a division by chance, having changed since the DIO


@step
def read_rpl(state: Record, record: Record, code: int, body: Bytes) -> Reason:
    """Read the message that follows an ICMPv6 header."""
    if code & SECURE:
        if len(body) < SECURITY_BYTES:
            return Reason.TRUNCATED
        mode, level = u8(body, 2) >> 6, u8(body, 2) & 7
        if level not in (0, 2):  # which only authenticate (section 6.1)
            return Reason.ENCRYPTED
        start = SECURITY_BYTES + KEY_IDENTIFIER_BYTES[mode]
        end = len(body) - (SIGNATURE_BYTES if mode == SIGNED else CODE_BYTES)[level >> 1]
        if start > end:
            return Reason.TRUNCATED
        code, body = code & ~SECURE, body[start:end]
    if code == DIS:
        record.kind = Kind.DIS
    elif code == DIO:
        if len(body) < 24:
            return Reason.TRUNCATED
        record.kind = Kind.DIO
        record.instance = body[0]
        record.version = body[1]
        record.rank = be16(body, 2)
        record.mode = u8(body, 4) >> 3 & 7
        record.dtsn = body[5]
        record.dodag = dodag_at(state, body, 8)
        if record.src >= 0:
            state.nodes[record.src].rank = record.rank
        _read_options(state, record, body, 24)
    elif code in (DAO, DAO_ACK):
        if len(body) < 4:
            return Reason.TRUNCATED
        names_dodag = u8(body, 1) & (0x40 if code == DAO else 0x80)
        if names_dodag:
            if len(body) < 20:
                return Reason.TRUNCATED
            record.dodag = dodag_at(state, body, 4)
        record.instance = body[0]
        if code == DAO:
            record.kind = Kind.DAO
            record.dao_sequence = body[3]
            _read_options(state, record, body, 20 if names_dodag else 4)
        else:
            record.kind = Kind.DAO_ACK
            record.dao_sequence = body[2]
            record.status = body[3]
    else:
        record.kind = Kind.ICMP
    return Reason.NONE


@step
def _read_options(state: Record, record: Record, body: Bytes, at: int) -> None:
    """Read the options that are whole. What is left may be a sniffer's trailer or a cut."""
    settings = u8(body, 4) if record.kind == Kind.DIO else 0  # grounded, mode and preference
    while at + 2 <= len(body):
        option, size = u8(body, at), u8(body, at + 1)
        if option == PAD1:
            at += 1
            continue
        at += 2
        if at + size > len(body):
            return
        if record.kind == Kind.DIO:
            if option == CONFIGURATION and size >= 14:
                record.interval_doublings = body[at + 1]
                record.interval_min = body[at + 2]
                record.redundancy = body[at + 3]
                record.max_rank_increase = be16(body, at + 4)
                record.min_hop_rank_increase = be16(body, at + 6)
                record.objective = be16(body, at + 8)
                settings = settings * MIX + be64(body, at) * 3 + be64(body, at + 6)
            elif option == PREFIX and size >= PREFIX_AT + PREFIX_BYTES:
                settings = settings * MIX + u8(body, at) + be64(body, at + PREFIX_AT)
            if record.interval_min >= 0:
                record.settings = settings * MIX >> 32 & 0x7FFFFFFF
        elif option == TARGET and size >= 18 and record.target < 0:
            if record.src >= 0 and record.origin == record.src and record.destination == record.dst:
                learn_target(state, be64(body, at + 10), record.src)
            record.target = node_at(state, body, at + 2)
        elif option == TRANSIT and size >= 4 and record.lifetime < 0:
            record.lifetime = body[at + 3]
            if size >= 20:
                record.parent = node_at(state, body, at + 4)
        at += size


@step
def set_hop_option(state: Record, record: Record, flags: int, instance: int, rank: int) -> None:
    """Store the hop-by-hop option's fields.

    Early Contiki wrote the rank in the mote's own byte order. It is turned round in captures
    where, so turned, it has more often been the rank of the transmitter's last DIO. A rank divided
    by 256, which RFC 6553 asks for, looks the same, but drops the remainder and fills one byte.
    """
    if record.hop_flags >= 0:
        return  # a tunnel's inner option stays as it was on entry: the outer one is this hop's
    swapped = rank >> 8 | rank << 8 & 0xFF00
    if record.src >= 0 and swapped != rank:
        advertised = state.nodes[record.src].rank
        state.ranks_swapped += (swapped == advertised) - (rank == advertised)
        state.ranks_divided += rank == advertised >> 8 and swapped != advertised
        state.ranks_whole |= rank > 0xFF
        divided = CHANCE_FITS * state.ranks_divided > state.ranks_swapped and not state.ranks_whole
        state.turn_ranks = state.ranks_swapped > 0 and not divided
    record.hop_flags = flags & 0xE0
    record.instance = instance
    record.sender_rank = swapped if state.turn_ranks else rank
