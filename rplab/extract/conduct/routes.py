"""Why a node changes its route. An honest one is first *upset*: a link or its parent fails it."""

from rplab.extract.conduct.fields import DATA_UNDER, DIO_UNDER, OVER
from rplab.extract.conduct.memory import NOBODY, Memory, deed
from rplab.extract.conduct.tally import check, count, forgive, trouble
from rplab.extract.frames import BROADCAST, INFINITE_RANK, Kind
from rplab.extract.kernels import step
from rplab.extract.state import Record

_DETOUR, _POISONS, _SWITCHES = map(deed, ("detour", "unprompted_poisons", "unprompted_switches"))

_CAUSE_SECONDS = 60.0
_FAILING_TRIES = 6
_MANY_TRIES = 4  # of one frame
_ATTEMPT_WEIGHT, _POOR_LINK = 0.1, 2.0
_WORSE = 0.5  # of a link's least cost, by which a parent is clearly the worse
_LAG = 3.0  # claims that may have been made before a new parent showed


@step
def note_role(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """A root has a root's rank, or is where several nodes' packets end, and sends none upward."""
    node = memory.nodes[index]
    node.non_root |= here.non_root
    node.is_root |= frame.kind == Kind.DIO and 0 <= frame.rank <= here.unit
    node.is_root &= not node.non_root
    if frame.kind in (Kind.UDP, Kind.DAO) and frame.dst == frame.destination >= 0:
        sink = memory.nodes[frame.dst]
        if sink.first_client < 0:
            sink.first_client = frame.origin
        routed = frame.kind == Kind.UDP or frame.parent >= 0
        sink.is_root |= routed and frame.origin != sink.first_client and not sink.non_root


@step
def note_link(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Follow how many tries a node's frames take. A listener that misses frames can't tell."""
    node, network = memory.nodes[index], memory.network[0]
    if frame.retry and frame.dst >= 0:
        node.tries += 1
        node.attempts += _ATTEMPT_WEIGHT * (frame.dst == node.parent)
    elif frame.dst >= 0:
        if node.awaits_ack and network.acks and node.tried_parent:
            node.upset = here.now
        node.tries, node.tried_parent = 1, frame.dst == node.parent
        if frame.dst == node.parent:
            node.attempts += _ATTEMPT_WEIGHT * (1 - node.attempts)
    if (frame.dst == node.parent and node.tries >= _MANY_TRIES) or node.lost_count:
        node.upset = here.now
    if frame.dst == node.parent and node.tries >= _FAILING_TRIES:
        trouble(node, here.now)
    node.awaits_ack = frame.dst >= 0 and frame.ack_request


@step
def _is_upset(memory: Memory, node: Record, now: float) -> bool:
    cause = max(node.upset, node.troubled, memory.network[0].version_time)
    if node.parent >= 0:
        parent = memory.nodes[node.parent]
        cause = max(cause, parent.detached, parent.impersonated)
        if parent.advertised > node.advertised >= 0 or parent.advertised < 0:
            return True
    return bool(now - cause < _CAUSE_SECONDS or node.attempts > _POOR_LINK)


@step
def _is_worse(memory: Memory, parent: int, other: int, here: Record) -> bool:
    mine, theirs = memory.nodes[parent], memory.nodes[other]
    usable = theirs.advertised != INFINITE_RANK and theirs.highest >= 0
    return bool(usable and mine.lowest > theirs.highest + _WORSE * here.least_cost)


@step
def _switch(memory: Memory, index: int, parent: int, here: Record) -> None:
    node = memory.nodes[index]
    former, lost = node.parent, max(node.detached, node.dis_time)
    calm = here.now - lost > _CAUSE_SECONDS and not _is_upset(memory, node, here.now)
    if former >= 0 and calm:
        count(memory, index, _SWITCHES, here.now)
        if node.upward_frames >= _MANY_TRIES and _is_worse(memory, parent, former, here):
            node.better_parent = former
    for claims in (DIO_UNDER, DATA_UNDER, OVER):
        forgive(memory, index, claims, _LAG)
    node.parent, node.upward_frames, node.attempts = parent, 0, 1.0
    node.parent_time = node.trickle_reset = here.now


@step
def check_route(memory: Memory, index: int, frame: Record, here: Record) -> None:
    """Follow a node's parent, and count the changes of route that nothing explains."""
    node = memory.nodes[index]
    if frame.kind == Kind.DIO and frame.rank == INFINITE_RANK:
        if node.attached > node.detached:
            node.poisons = node.parent >= 0 and not _is_upset(memory, node, here.now)
            if node.poisons:
                count(memory, index, _POISONS, here.now)
        elif node.poisons:
            node.poisons += frame.dst == BROADCAST
        node.detached = here.now
    elif frame.kind == Kind.DIS:
        node.poisons = 0
    elif here.upward or (frame.kind == Kind.DIO and frame.rank >= 0):
        if node.poisons > 1:  # it has its route back without having asked for one
            count(memory, index, _POISONS, here.now, node.poisons - 1.0)
        node.attached, node.poisons = here.now, 0
    if not here.upward:
        return
    if frame.dst != node.parent:
        _switch(memory, index, frame.dst, here)
    node.upward_frames += 1
    if node.better_parent >= 0 and not _is_worse(memory, node.parent, node.better_parent, here):
        node.better_parent = NOBODY
    check(memory, index, _DETOUR, here.now, node.better_parent >= 0)
