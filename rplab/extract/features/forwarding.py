"""Whether a node passes on the data that its children hand to it, and whether its own arrives."""

import numpy as np

from rplab.extract.features import dropping
from rplab.extract.features.batch import FrameBatch
from rplab.extract.frames import INFINITE_RANK, Kind, Records
from rplab.extract.kernels import kernel, step
from rplab.extract.state import Record, Table, record_type

_PACKETS = dropping.PACKETS
_EXCUSED_SECONDS = 10.0
_QUEUE_SECONDS = 1.0
_EARLY_PACKETS, _EARLY_SECONDS = 64, 60.0
_LOOP_SECONDS = 60.0  # for which a loop is taken to last
_EVIDENCE_SECONDS = 600.0
_RECENCY_SECONDS = 60
_GRACE_SECONDS, _GRACE_DELAYS = 0.3, 4  # a node has their sum to forward a packet
_LONGEST_DELAY = 5.0
_DELAY_WEIGHT, _DELIVERY_WEIGHT = 0.02, 0.2  # of the latest packet, in the running means
_LATELY, _LONGEST_RUN = 4, 8  # packets
_PRIOR_DROPS, _PRIOR_PACKETS = 1, 10  # what other nodes are taken to drop, before any is seen
_UNCONFIRMED, _RECEIVED, _FORWARDED, _EXCUSED = range(4)

_NODE = record_type(
    **dropping.NODE_FIELDS,
    # More about the ring of the last packets that it was handed.
    packet=("i8", _PACKETS),
    status=("u1", _PACKETS),
    hop_limit=("i2", _PACKETS),
    # Those that it forwarded before it was heard to be handed them, as a ring.
    early_time=("f8", _EARLY_PACKETS),
    early_packet=("i8", _EARLY_PACKETS),
    early_packets="i8",
    heard="f8",
    looped="f8",  # when a packet last came back to it
    received="i8",
    forwarded="i8",
    # Its own last transmission, if that handed a packet on: to whom, and which of theirs.
    receiver="i8",
    receiver_slot="i8",
    # Who was last heard to be handed a packet that it made, and which of theirs that is.
    holder="i8",
    holder_slot="i8",
    undelivered="f8",  # a running mean over its own packets
    in_flight="?",
    non_root="?",
)
_NETWORK = record_type(
    **dropping.NETWORK_FIELDS, received="i8", forwarded="i8", delay="f8", acks="?"
)


class Forwarding:
    """Follows each upward data packet from hop to hop, by its origin and checksum.

    A packet is held against a node only if the node acknowledged it (where the capture has ACKs)
    and has had several times the network's usual delay to pass it on. Each gap in the node's
    sequence numbers excuses one, since the sniffer may have missed its forwarding. A run of drops
    is weighed by how rarely other nodes seem to drop: the surprise is run * -log(their share).
    A node in a routing loop is excused: it has no route, and RFC 6550 tells it to drop packets.
    """

    def __init__(self) -> None:
        self._nodes = Table(_NODE, unset=["receiver", "holder"])
        self._network = np.zeros(1, _NETWORK)

    def measure(self, batch: FrameBatch, out: Records) -> None:
        """Fill the columns of the batch's windows."""
        _measure(batch, self._nodes.holding(batch.nodes), self._network, out)


@step
def _find(node: Record, packet: int, waiting: bool) -> int:
    """Return the slot of the latest such packet that the node was handed, or -1.

    With `waiting`, pass over those that it has forwarded: equal payloads have equal checksums.
    """
    for back in range(min(node.packets, _PACKETS)):
        slot: int = (node.packets - 1 - back) % _PACKETS
        if node.packet[slot] == packet and not (waiting and node.status[slot] == _FORWARDED):
            return slot
    return -1


@step
def _grace(network: Record) -> float:
    return float(_GRACE_SECONDS + _GRACE_DELAYS * network.delay)


@step
def _trace(frame: Record, packet: int, origin: Record, nodes: Records) -> None:
    """A packet that is heard further on was forwarded by whoever was last heard to take it."""
    if origin.holder >= 0 and frame.dst != origin.holder:
        holder, slot = nodes[origin.holder], origin.holder_slot
        if holder.packet[slot] == packet and frame.hop_limit < holder.hop_limit[slot]:
            holder.traced[slot] = True


@step
def _confirm(node: Record, slot: int, network: Record) -> None:
    dropping.note_acked(node, slot)
    if node.status[slot] == _UNCONFIRMED:
        looping = node.time[slot] - node.looped < _LOOP_SECONDS
        node.status[slot] = _EXCUSED if looping else _RECEIVED
        node.received += 1
        network.received += 1


@step
def _excuse(node: Record, count: int, since: float) -> None:
    """Stop holding up to `count` packets against the node, of those that it was handed lately."""
    for back in range(min(node.packets, _PACKETS) - 1, -1, -1):
        slot = (node.packets - 1 - back) % _PACKETS
        if count > 0 and node.status[slot] == _RECEIVED and node.time[slot] > since:
            node.status[slot] = _EXCUSED
            count -= 1


@step
def _notice_loop(node: Record, packet: int, hop_limit: int, now: float) -> None:
    """Note whether a packet that the node is handed is one that it has just forwarded."""
    slot = _find(node, packet, False)
    just_sent = (
        slot >= 0 and node.status[slot] == _FORWARDED and now - node.time[slot] < _LONGEST_DELAY
    )
    if just_sent and hop_limit < node.hop_limit[slot] - 1:
        node.looped = now
        _excuse(node, _PACKETS, now - _EXCUSED_SECONDS)
        dropping.note_routeless(node, now)


@step
def _forward(node: Record, slot: int, network: Record) -> None:
    _confirm(node, slot, network)
    node.status[slot], node.traced[slot] = _FORWARDED, True
    node.forwarded += 1
    network.forwarded += 1


@step
def _was_forwarded_early(node: Record, packet: int, now: float) -> bool:
    """Sniffers with unequal clocks can show a packet leaving a node before it arrives."""
    for back in range(min(node.early_packets, _EARLY_PACKETS)):
        slot = (node.early_packets - 1 - back) % _EARLY_PACKETS
        if now - node.early_time[slot] > _EARLY_SECONDS:
            break
        if node.early_packet[slot] == packet:
            node.early_packet[slot] = -1
            return True
    return False


@step
def _write(node: Record, now: float, network: Record, row: Record) -> None:
    grace = _grace(network)
    judged = dropped = run = lately = 0
    latest = 0.0
    for back in range(min(node.packets, _PACKETS)):
        slot = (node.packets - 1 - back) % _PACKETS
        age = now - node.time[slot]
        lost = node.status[slot] == _RECEIVED and age > grace
        if age < _EVIDENCE_SECONDS and (lost or node.status[slot] == _FORWARDED):
            run += lost and run == judged
            lately += lost and judged < _LATELY
            judged += 1
            dropped += lost
            if lost:
                latest = max(latest, node.time[slot])
    row.undelivered_share = node.undelivered
    row.drop_odds = dropping.odds(node, now, grace, network)
    if dropped:
        others = network.received - node.received
        others_dropped = others - (network.forwarded - node.forwarded)
        usual = (others_dropped + _PRIOR_DROPS) / (others + _PRIOR_PACKETS)
        row.drop_run = np.log1p(min(run, _LONGEST_RUN) * np.log(1 / usual))
        row.drop_share = max(dropped / (judged + 1) - usual, 0.0)
        row.drop_share_lately = max(lately / _LATELY - usual, 0.0)
        row.drop_recency = np.exp((latest - now) / _RECENCY_SECONDS)


@kernel
def _measure(batch: FrameBatch, nodes: Records, networks: Records, out: Records) -> None:
    network = networks[0]
    for i in range(len(batch.frames)):
        frame, here, window = batch.frames[i], batch.context[i], batch.ends[i]
        if here.acked_src >= 0:
            network.acks = True
            sender = nodes[here.acked_src]
            if sender.receiver == here.acked_dst:
                _confirm(nodes[sender.receiver], sender.receiver_slot, network)
        elif frame.kind == Kind.ACK and frame.sequence >= 0:
            dropping.note_stray_ack(frame.sequence, here.now - _grace(network), nodes, network)
        if frame.src < 0 or frame.kind == Kind.ACK:
            continue
        node = nodes[frame.src]
        node.non_root, node.receiver = here.non_root, -1
        dropping.note_frame(frame, here, node)
        if frame.rank == INFINITE_RANK:  # it had no parent to forward to
            _excuse(node, _PACKETS, here.now - _EXCUSED_SECONDS)
        if frame.kind == Kind.UDP and frame.origin >= 0 and frame.dst >= 0:
            packet = frame.origin << 32 | frame.packet & 0xFFFF
            forwards = frame.origin != frame.src and not frame.retry
            slot = _find(node, packet, True) if forwards else -1
            if slot >= 0:
                _forward(node, slot, network)
                delay = min(here.now - node.time[slot], _LONGEST_DELAY)
                network.delay += _DELAY_WEIGHT * (delay - network.delay)
            elif forwards and here.upward:
                slot = node.early_packets % _EARLY_PACKETS
                node.early_time[slot], node.early_packet[slot] = here.now, packet
                node.early_packets += 1

            receiver, origin = nodes[frame.dst], nodes[frame.origin]
            _trace(frame, packet, origin, nodes)
            if here.upward and frame.origin == frame.src and not frame.retry:
                node.undelivered += _DELIVERY_WEIGHT * (node.in_flight - node.undelivered)
                node.in_flight = True
            if here.upward and (frame.dst == frame.destination or not receiver.non_root):
                origin.in_flight = False
            elif here.upward and frame.dst != frame.origin and frame.hop_limit != 1:
                slot = _find(receiver, packet, False) if frame.retry else -1
                if slot < 0:
                    _notice_loop(receiver, packet, frame.hop_limit, here.now)
                    dropping.make_room(frame, here, receiver, _grace(network), network)
                    slot = receiver.packets % _PACKETS
                    receiver.packets += 1
                    receiver.packet[slot], receiver.status[slot] = packet, _UNCONFIRMED
                    if _was_forwarded_early(receiver, packet, here.now):
                        _forward(receiver, slot, network)
                receiver.time[slot], receiver.hop_limit[slot] = here.now, frame.hop_limit
                node.receiver, node.receiver_slot = frame.dst, slot
                origin.holder, origin.holder_slot = frame.dst, slot
                dropping.note_handed(frame, receiver, slot, network)
                if not (network.acks and frame.ack_request):
                    _confirm(receiver, slot, network)

        if here.skipped:  # frames that the sniffer missed, or that found the node's queue full
            _excuse(node, here.skipped, node.heard - _QUEUE_SECONDS)
            dropping.note_gap(node, here.skipped, node.heard - max(_QUEUE_SECONDS, _grace(network)))
        node.heard = here.now
        if window >= 0:
            _write(node, np.floor(here.now) + 1, network, out[window])
