"""What a node writes into its DIOs and packets, set against its parent and the root."""

from rplab.extract.conduct.memory import FIELDS, QUEUEING, SLOTS, Memory, deed
from rplab.extract.conduct.tally import check, count, hears_part
from rplab.extract.frames import BROADCAST, INFINITE_RANK, Kind
from rplab.extract.kernels import step
from rplab.extract.state import Record

_DIO_UNDER, DATA_UNDER, OVER = map(
    deed, ("dio_under_parent", "data_under_parent", "rank_over_parent")
)
_UNLIKE, _VERSION, _SETTINGS, DTSN, _NEW_VALUES = map(
    deed, ("dio_unlike_data", "own_version", "own_settings", "unprompted_dtsn", "new_values")
)

_MIX = 0x5851F42D4C957F2D
_OF_VERSION, _OF_SETTINGS, OF_FORM = range(FIELDS)
_LAPSE_SECONDS = 300.0
_CAUSE_SECONDS = 60.0  # within which a change is put down to an earlier event
_TOLERANCE = 0.95  # of the least cost of a link
_KNOWN_FRAMES = 8  # to a parent, before the link's cost is judged
_BASE_COST, _COST_PER_ATTEMPT = 1.5, 1.5  # in least costs: the most that a link may add
_PERFECT_ETX, _OF0_PER_ATTEMPT = 128, 4.0  # OF0 has a larger unit, and triples the ETX
_MOST_DIOS = 3
_STEADY, _APART = 0.25, 0.7  # in least costs


@step
def use_value(memory: Memory, field: int, value: int, node: int, now: float) -> Record:
    """Note that a node uses a value, and return its `VALUE`. One long out of use is new again."""
    slot = value & SLOTS - 1 if field == _OF_VERSION else value * _MIX >> 32 & SLOTS - 1
    known = memory.values[field * SLOTS + slot]
    lapsed = field == _OF_VERSION and now - known.last > _LAPSE_SECONDS
    if known.key != value + 1 or (lapsed and value != memory.network[0].root_version):
        known.key, known.user, known.since = value + 1, node, now
        known.shared = known.rooted = False
    known.last = now
    known.shared |= known.user != node
    known.rooted |= memory.nodes[node].is_root
    return known


@step
def _is_own(
    memory: Memory, index: int, field: int, value: int, changed: bool, here: Record
) -> bool:
    """Whether a node advertises a value that it made up: it was the first, and no root has it."""
    network, known = memory.network[0], use_value(memory, field, value, index, here.now)
    if known.rooted or known.user != index:
        return False
    if known.since == here.now and changed:
        count(memory, index, _NEW_VALUES, here.now)
    return bool(network.root_heard > (known.since if hears_part(memory, here) else 0.0))


@step
def _check_shared_fields(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Only a root chooses the version, the DODAG and its settings (RFC 6550, 8.1)."""
    node, network, now = memory.nodes[index], memory.network[0], here.now
    dodag = max(frame.instance, 0) << 8 | max(frame.dodag, 0) & 0xFF
    if node.is_root:
        network.root_heard, network.root_version = now, dodag << 8 | frame.version
        network.root_rank = frame.rank
    if frame.version >= 0:
        changed = frame.version != node.version >= 0
        own = _is_own(memory, index, _OF_VERSION, dodag << 8 | frame.version, changed, here)
        check(memory, index, _VERSION, now, own and (changed or node.version_time > 0))
        if changed:
            node.version_time = node.upset = now
        if frame.version != network.version:
            network.version, network.version_time = frame.version, now
        node.version = frame.version
    if frame.settings >= 0:
        changed = frame.settings != node.settings >= 0
        own = _is_own(memory, index, _OF_SETTINGS, dodag << 32 | frame.settings, changed, here)
        node.has_reconfigured |= changed
        check(memory, index, _SETTINGS, now, own and node.has_reconfigured)
        node.settings = frame.settings


@step
def _last_request(parent: Record) -> float:
    return float(max(parent.dtsn_time, parent.detached))


@step
def _check_dtsn(memory: Memory, index: int, frame: Record, now: float) -> None:
    """A node raises its DTSN after its parent has, or when its own route has changed."""
    node = memory.nodes[index]
    if frame.dtsn != node.dtsn >= 0:
        asked = node.parent >= 0 and _last_request(memory.nodes[node.parent]) > node.dtsn_time - 1
        moved = max(node.parent_time, node.leaving, node.version_time) > node.dtsn_time - 1
        if not (asked or moved or node.is_root or node.parent < 0):
            count(memory, index, DTSN, now)
        node.dtsn_time = node.trickle_reset = now
    node.dtsn = frame.dtsn


@step
def _check_rank(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """A rank lies a link's least cost above the parent's, and no more than its retries explain.

    The parent's rank is any that the node may believe, since it can have missed DIOs. A DIO may be
    the first sign of a new parent, so it counts only once a packet goes to the same one.
    """
    node, now = memory.nodes[index], here.now
    hop, root_rank = _TOLERANCE * here.least_cost, memory.network[0].root_rank or here.unit
    if frame.kind == Kind.DIO and node.non_root and here.claim < min(root_rank, here.unit) + hop:
        check(memory, index, _DIO_UNDER, now, True)  # whoever its parent is
        return
    if node.parent < 0 or node.detached > node.attached or now < node.troubled:
        return
    parent = memory.nodes[node.parent]
    if parent.lowest < 0 or parent.version != node.version or now < parent.troubled:
        return
    if now - parent.dis_time < _CAUSE_SECONDS:  # It has lost its route, and the node missed that.
        return
    if now - parent.heard > _CAUSE_SECONDS and hears_part(memory, here):
        return
    if node.believed < 0 or parent.lowest < node.believed or here.claim >= parent.lowest + hop:
        node.believed = parent.lowest
    under, over = here.claim < node.believed + hop, False
    if node.upward_frames >= _KNOWN_FRAMES and now - node.upset > _CAUSE_SECONDS:
        per_attempt = _OF0_PER_ATTEMPT if here.least_cost > _PERFECT_ETX else _COST_PER_ATTEMPT
        cost = here.least_cost * (_BASE_COST + per_attempt * node.attempts)
        over = here.claim > parent.highest + cost
    if frame.kind != Kind.DIO:
        check(memory, index, DATA_UNDER, now, under)
        check(memory, index, OVER, now, over)
        return
    node.dios_under, node.dios_over = node.dios_under + under, node.dios_over + over
    if not under:
        check(memory, index, _DIO_UNDER, now, False)


@step
def _confirm_dios(memory: Memory, index: int, here: Record) -> None:
    """Count the DIOs since a node's last packet, now that another has gone to the same parent."""
    node = memory.nodes[index]
    for _ in range(node.dios_under):
        check(memory, index, _DIO_UNDER, here.now, True)
    for _ in range(node.dios_over):
        check(memory, index, OVER, here.now, True)
    if abs(here.claim - node.data_rank) < _STEADY * here.least_cost:
        for _ in range(min(node.dios_since_data, _MOST_DIOS)):
            check(memory, index, _UNLIKE, here.now, node.nearest_dio > _APART * here.least_cost)
    node.dios_under = node.dios_over = node.dios_since_data = 0


@step
def note_rank(node: Record, frame: Record, here: Record) -> None:
    """Note the rank that a DIO advertises under a node's address, or a newer one in data."""
    if frame.kind != Kind.DIO or frame.rank < 0:
        if here.claim >= 0:
            node.lowest, node.highest = min(node.lowest, here.claim), max(node.highest, here.claim)
        return
    if frame.rank > node.advertised + _STEADY * here.least_cost:
        node.rise_time = here.now
    if abs(frame.rank - node.multicast_rank) > _STEADY * here.least_cost:
        node.trickle_reset = here.now
    if frame.dst == BROADCAST and frame.rank != INFINITE_RANK:
        before = node.multicast_rank if node.multicast_rank >= 0 else frame.rank
        node.lowest, node.highest = min(before, frame.rank), max(before, frame.rank)
        node.multicast_rank = frame.rank
    elif frame.rank != INFINITE_RANK:
        node.lowest, node.highest = min(node.lowest, frame.rank), max(node.highest, frame.rank)
    node.advertised = frame.rank


@step
def check_fields(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Check a DIO, or the rank in a packet on its way up."""
    node = memory.nodes[index]
    if frame.kind == Kind.DIO:
        _check_shared_fields(memory, index, frame, here)
        if frame.dst == BROADCAST or memory.network[0].delay < QUEUEING:  # else it may be old
            _check_dtsn(memory, index, frame, here.now)
        if here.claim >= 0 and not node.is_root:
            _check_rank(memory, index, frame, here)
            apart = abs(here.claim - node.data_rank)
            node.nearest_dio = min(node.nearest_dio, apart) if node.dios_since_data else apart
            node.dios_since_data += 1
    elif here.claim >= 0 and here.upward:
        _confirm_dios(memory, index, here)
        _check_rank(memory, index, frame, here)
        node.data_rank, node.claims = here.claim, node.claims + 1
    elif here.upward and 0 <= frame.sender_rank < here.unit:
        # Some stacks write no rank into their own packets, or write all ranks in another way.
        if node.claims < _KNOWN_FRAMES:
            node.claims = 0
        elif frame.sender_rank or frame.origin != frame.src:
            check(memory, index, DATA_UNDER, here.now, True)
