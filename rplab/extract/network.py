"""A listener's view of the network: DODAGs, parents, and the frame that each ACK answers.

The features, `inspect` and the effect reports all read the network from here. Each rule is one
function below. Which addresses are one node is settled earlier, in `captures/nodes.py`, so a node
is an index here. Stored models depend on these rules, by way of the features.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.extract.frames import ABSENT, BROADCAST, DOWN, INFINITE_RANK, FrameStream, Kind, Records
from rplab.extract.kernels import kernel, step
from rplab.extract.state import Record, Table, record_type

CONTEXT = record_type(
    now="f8",  # seconds
    unit="i4",  # the minimum rank increase in the sender's DODAG
    least_cost="i4",  # what the best of links adds to a rank there
    claim="i4",  # the finite rank that the sender claims, on a first attempt, else -1
    dodag="i4",  # 1 + the index of the sender's DODAG, or 0 while that is unknown
    parent="i4",  # the sender's, as of this frame, else -1
    acked_src="i4",  # for an ACK, the link of the latest frame with its number, else -1
    acked_dst="i4",
    answered="i4",  # how many frames earlier the one that it answers came, else 0
    ack_sender="i4",  # that frame's receiver, else -1
    skipped="u1",  # sequence numbers that the sender has used since it was last heard
    missed_share="f4",  # of the sender's recent frames, that a lossy sniffer has missed
    unrest="f4",  # from 0 to 1: how much the sender's route has lately been in turmoil
    stalled="?",  # lately it took long to send a packet, so those in its queue are old
    lossy_sniffer="?",  # many ACKs answer no captured frame
    upward="?",  # the frame is on its way to the root, so `dst` is the sender's parent
    non_root="?",  # the sender has shown that it is no root
    new_parent="?",  # `parent` differs from before
    switched="?",  # and it is not the sender's first
)
"""What the view knows when a frame is sent."""

_USUAL_UNITS = (128, 256)  # Contiki-NG's, and RFC 6550's DEFAULT_MIN_HOP_RANK_INCREASE
_DEFAULT_UNIT = 256
_MRHOF, _PERFECT_ETX = 1, 128
_ACK_SECONDS = 0.02
_STRAY_ACK_WEIGHT = 0.004  # of each ACK, in the running share of those that answer no frame
_LOSSY_SHARE = 0.02  # of such ACKs
_BYTE_SECONDS, _PHY_HEADER_BYTES = 32e-6, 6  # at 250 kbit/s
_HASTY_ACK = 0.3  # of its frame's time on the air, by when no ACK can have begun
_HASTY_DIO = 0.4  # of Trickle's shortest interval, whose first half is silent
_HASTY_WEIGHT = 0.05  # of each ACK or DIO in their running shares
_HASTY_ACKS, _HASTY_DIOS, _HASTY_NODES = 0.5, 0.2, 3  # that show a fast clock
_MISSED_WEIGHT = 0.02  # of each frame, in the running counts of those heard and missed
_PRIOR_FRAMES = 10  # of a node, that are taken to be missed as often as everyone's
_LEAST_MISSED = 0.03  # a smaller share counts as none
_STALLED_SECONDS = 1.0  # of trying to send one packet upward
_UNREST_SECONDS = 30.0  # over which upsets fade
_HALF_UNREST = 2.0  # upsets, at which `unrest` is a half
_REORDERED = 16  # how far queues for several neighbours can put sequence numbers out of order

_NODE = record_type(
    dodag="i4",
    sequence="i4",
    heard="f8",  # fading counts of its sequence numbers
    missed="f8",
    upsets="f8",  # a fading count: see `_measure_unrest`
    time="f8",  # of its last frame
    sent_up="f8",  # when it last began to send a packet upward, or stalled
    stalled="f8",
    poisoned="f8",  # when it last advertised an infinite rank
    version="i4",
    parent="i4",  # where it last sent a packet upward
    storing_parent="i4",  # where it last registered in storing mode
    likely_parent="i4",  # by weaker evidence: see `_follow_parent`
    on_radio="?",  # `parent` comes from an 802.15.4 header, so it is a neighbour
    non_root="?",
    dio_time="f8",  # of its last multicast DIO of finite rank
    hasty="?",  # one followed another sooner than Trickle allows
)
_DODAG = record_type(unit="i4", configured="?", objective="i4", shortest_interval="f8")
_UNACKED = record_type(time="f8", end="f8", number="i8", src="i4", dst="i4", waiting="?")
_SNIFFER = record_type(
    frames="i8", stray_acks="f8", gap_share="f8", hasty_acks="f8", hasty_dios="f8", hasty_nodes="i8"
)


class NetworkView:
    """What the frames of one stream have shown so far."""

    def __init__(self, stream: FrameStream) -> None:
        self._stream = stream
        self._nodes = Table(
            _NODE, unset=["sequence", "version", "parent", "storing_parent", "likely_parent"]
        )
        self._dodags = Table(_DODAG)
        self._unacked = np.zeros((256, 2), _UNACKED)  # the last two senders of each number
        self._sniffer = np.zeros(1, _SNIFFER)

    def observe(self, frames: Records, now: NDArray[np.float64]) -> Records:
        """Take in the stream's next frames, sent at `now`, and return the `CONTEXT` of each."""
        context = np.zeros(len(frames), CONTEXT)
        context["now"] = now
        nodes = self._nodes.holding(len(self._stream.nodes))
        dodags = self._dodags.holding(len(self._stream.dodags) + 1)
        _observe(frames, context, nodes, dodags, self._unacked, self._sniffer)
        return context

    def clock_fault(self) -> str | None:
        """Explain that the capture's clock runs faster than the network's, if that has shown."""
        if self._sniffer[0]["hasty_nodes"] < _HASTY_NODES:
            return None
        return (
            f"The clock of {self._stream.name} isn't the network's: frames are acknowledged before "
            "they can have been sent, and DIOs follow faster than their own Trickle timer allows. "
            "A simulation that runs faster than real time does this if it stamps its frames with "
            "the computer's clock. Capture it in simulated time, or at its normal speed."
        )

    def parents(self) -> dict[str, str]:
        """Map each node to its latest parent, by name.

        Without a link header a packet's `dst` may be its far end, so a DAO's word comes first. An
        export that can't give that word leaves the parent open.
        """
        names = self._stream.nodes
        nodes = self._nodes.holding(len(names))[: len(names)]
        dao_names_none = (nodes["likely_parent"] == ABSENT) & ("parent" in self._stream.fields)
        best = np.where(nodes["on_radio"] | dao_names_none, nodes["parent"], nodes["likely_parent"])
        return {names[node]: names[up] for node, up in enumerate(best.tolist()) if node != up >= 0}


@kernel
def _observe(
    frames: Records,
    context: Records,
    nodes: Records,
    dodags: Records,
    unacked: Records,
    sniffers: Records,
) -> None:
    sniffer = sniffers[0]
    for i in range(len(frames)):
        frame, here = frames[i], context[i]
        here.acked_src = here.acked_dst = here.ack_sender = here.claim = here.parent = ABSENT
        _match_ack(frame, here, unacked[frame.sequence & 0xFF], sniffer)
        if frame.src < 0 or frame.kind == Kind.ACK:
            continue
        node = nodes[frame.src]
        _count_skipped(frame, here, node, sniffer)
        dodag = _find_dodag(frame, here, nodes, dodags)
        former_parent = node.parent
        _follow_parent(frame, here, nodes, dodag)
        _measure_unrest(frame, here, nodes, former_parent)
        if frame.kind == Kind.DIO and frame.dst == BROADCAST and not frame.retry:
            _time_dio(frame, here, node, dodag, sniffer)
        # RFC 6550 has data packets carry 0 or a rank divided by the unit. Those claim nothing here.
        claimed = frame.rank if frame.kind == Kind.DIO else frame.sender_rank
        least = 0 if frame.kind == Kind.DIO else here.unit
        here.claim = claimed if least <= claimed < INFINITE_RANK and not frame.retry else ABSENT


@step
def airtime(length: Any) -> Any:
    """Return the seconds that frames of so many bytes take to send."""
    return (length + _PHY_HEADER_BYTES) * _BYTE_SECONDS


@step
def _awaits(sent: Record, ack: Record, now: float) -> bool:
    return bool(sent.waiting and ack.sequence >= 0 and now - sent.time < _ACK_SECONDS)


@step
def _match_ack(frame: Record, here: Record, unacked: Records, sniffer: Record) -> None:
    """An ACK answers the latest unicast frame of its sequence number, if that was just sent.

    Now and then two nodes use one number at once. If the latest frame is answered already, or
    still on the air, `answered` names the other. The features go by the latest alone.
    """
    sniffer.frames += 1
    latest, other = unacked[0], unacked[1]
    if frame.kind == Kind.ACK:
        found = _awaits(latest, frame, here.now)
        if found:
            here.acked_src, here.acked_dst = latest.src, latest.dst
            here.answered, here.ack_sender = sniffer.frames - latest.number, latest.dst
            hasty = here.now - latest.time < _HASTY_ACK * (latest.end - latest.time)
            sniffer.hasty_acks += _HASTY_WEIGHT * (hasty - sniffer.hasty_acks)
        if _awaits(other, frame, here.now) and (not found or here.now < latest.end):
            here.answered, here.ack_sender = sniffer.frames - other.number, other.dst
            unacked[1] = latest
        latest.waiting &= not found
        sniffer.stray_acks += _STRAY_ACK_WEIGHT * ((not found) - sniffer.stray_acks)
    elif frame.src >= 0:
        here.lossy_sniffer = sniffer.stray_acks > _LOSSY_SHARE
        if frame.dst >= 0 and frame.sequence >= 0:
            if latest.waiting and latest.src != frame.src:
                unacked[1] = latest
            latest.time, latest.end = here.now, here.now + airtime(frame.length)
            latest.src, latest.dst = frame.src, frame.dst
            latest.number, latest.waiting = sniffer.frames, True


@step
def _time_dio(frame: Record, here: Record, node: Record, dodag: Record, sniffer: Record) -> None:
    """Count the nodes whose DIOs come too fast, while many DIOs and most ACKs do.

    Each alone has other causes: a queue, a flood, or a sniffer that stamps frames at their end.
    A DIO whose sequence number doesn't follow on may be forged.
    """
    if frame.interval_min >= 0 and not dodag.shortest_interval:
        dodag.shortest_interval = 2.0**frame.interval_min / 1000
    if frame.rank == INFINITE_RANK or here.skipped:
        return
    gap = here.now - node.dio_time if node.dio_time else np.inf
    hasty, node.dio_time = gap < _HASTY_DIO * dodag.shortest_interval, here.now
    sniffer.hasty_dios += _HASTY_WEIGHT * (hasty - sniffer.hasty_dios)
    usual = sniffer.hasty_dios > _HASTY_DIOS and sniffer.hasty_acks > _HASTY_ACKS
    if hasty and usual and here.parent >= 0 and not node.hasty:
        node.hasty = True
        sniffer.hasty_nodes += 1


@step
def _count_skipped(frame: Record, here: Record, node: Record, sniffer: Record) -> None:
    ahead = (frame.sequence - node.sequence) & 0xFF if node.sequence >= 0 else 1
    # The standard numbers beacons apart from other frames, though not every stack does.
    furthest = 1 if frame.kind == Kind.BEACON else 255 - _REORDERED
    if frame.sequence >= 0 and 0 < ahead <= furthest:
        here.skipped, node.sequence = ahead - 1, frame.sequence
        node.heard += 1 - _MISSED_WEIGHT * node.heard
        node.missed += here.skipped * (here.skipped < _REORDERED) - _MISSED_WEIGHT * node.missed
        sniffer.gap_share += _MISSED_WEIGHT * ((here.skipped > 0) - sniffer.gap_share)
    if here.lossy_sniffer:
        missed = node.missed + _PRIOR_FRAMES * sniffer.gap_share
        share = missed / (node.missed + node.heard + _PRIOR_FRAMES)
        here.missed_share = share if share > _LEAST_MISSED else 0.0


@step
def _measure_unrest(frame: Record, here: Record, nodes: Records, former_parent: int) -> None:
    """Count what upsets a route: a new parent or version, a parent's poison, a loop or a stall."""
    node = nodes[frame.src]
    node.upsets /= 1 + (here.now - node.time) / _UNREST_SECONDS
    node.upsets += here.switched
    if former_parent >= 0:
        node.upsets += nodes[former_parent].poisoned > node.time
    if here.upward and not frame.retry:
        node.sent_up = here.now
        if nodes[frame.dst].parent == frame.src:
            node.upsets += 1
            nodes[frame.dst].upsets += 1
    elif here.upward and here.now - node.sent_up > _STALLED_SECONDS:
        node.upsets += 1
        node.sent_up = node.stalled = here.now
    if frame.kind == Kind.DIO:
        node.upsets += frame.version != node.version >= 0
        node.version = frame.version
        if frame.rank == INFINITE_RANK:
            node.poisoned = here.now
    node.time, here.unrest = here.now, node.upsets**2 / (node.upsets**2 + _HALF_UNREST**2)
    here.stalled = here.now - node.stalled < _UNREST_SECONDS


@step
def _find_dodag(frame: Record, here: Record, nodes: Records, dodags: Records) -> Record:
    """Return the sender's DODAG: that of its last DIO or, before any, its receiver's.

    The unit of rank comes from the first configuration option heard, or a later one of the root.
    Where none is readable it is the root's own rank, which RFC 6550 defines to be the same. A
    child of the root can pass for it until the root is heard, so the lower rank wins.

    A hop should add at least one unit. But under MRHOF, Contiki 2 and 3 add the link's ETX alone.
    """
    node = nodes[frame.src]
    if frame.kind == Kind.DIO:
        node.dodag = frame.dodag + 1
    elif node.dodag == 0 and frame.dst >= 0:
        node.dodag = nodes[frame.dst].dodag
    dodag = dodags[node.dodag]
    if frame.kind == Kind.DIO:
        if frame.min_hop_rank_increase > 0 and not (dodag.configured and node.non_root):
            dodag.unit, dodag.configured = frame.min_hop_rank_increase, True
            dodag.objective = frame.objective
        elif not (dodag.configured or node.non_root) and frame.rank in _USUAL_UNITS:
            dodag.unit = min(frame.rank, dodag.unit or _DEFAULT_UNIT)
        if dodag.unit:
            dodags[0].unit = dodag.unit  # for nodes whose own DIO is yet to be heard
            dodags[0].objective = dodag.objective
    here.dodag, here.unit = node.dodag, dodag.unit or _DEFAULT_UNIT
    here.least_cost = min(here.unit, _PERFECT_ETX) if dodag.objective == _MRHOF else here.unit
    return dodag


@step
def _follow_parent(frame: Record, here: Record, nodes: Records, dodag: Record) -> None:
    """A node's parent is where it sends DAOs and upward packets, once it is known to be no root.

    Failing that, it is likely the node that its non-storing DAO names, or where it sends upward
    packets while no DIO has shown a root's rank. A retry may still go to the former parent.
    """
    node = nodes[frame.src]
    if frame.kind == Kind.DAO:
        upward = frame.lifetime != 0  # a withdrawal goes to the former parent
        if upward and frame.destination == frame.dst and frame.parent < 0:
            node.storing_parent = frame.dst
        if upward and frame.origin >= 0 and frame.parent >= 0:
            nodes[frame.origin].likely_parent = frame.parent
    elif frame.hop_flags >= 0:
        upward = not frame.hop_flags & DOWN
    else:  # older stacks add no RPL option to a node's own packets
        upward = frame.kind == Kind.UDP and frame.dst == node.storing_parent
    rank = frame.sender_rank if upward else frame.rank
    node.non_root |= frame.kind == Kind.DAO or 0 < dodag.unit < rank < INFINITE_RANK
    upward = upward and frame.dst >= 0 and frame.segments_left < 0
    here.upward = upward and node.non_root
    if here.upward and not frame.retry:
        here.new_parent = frame.dst != node.parent
        here.switched = here.new_parent and node.parent >= 0
        node.parent, node.on_radio = frame.dst, frame.sequence >= 0 or frame.ack_request > 0
    elif upward and not (node.non_root or dodag.unit):
        node.likely_parent = frame.dst
    here.parent, here.non_root = node.parent, node.non_root
