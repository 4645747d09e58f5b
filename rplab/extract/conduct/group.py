"""One pass over the frames that puts every question of conduct to each."""

import numpy as np
from numpy.typing import NDArray

from rplab.extract.conduct import channel, identity
from rplab.extract.conduct.fields import check_fields, note_rank
from rplab.extract.conduct.identity import FORGED, NEWCOMERS
from rplab.extract.conduct.memory import (
    DEEDS,
    FIELDS,
    NETWORK,
    NODE,
    SLOTS,
    TALLY,
    UNSET,
    VALUE,
    Memory,
)
from rplab.extract.conduct.relaying import check_relay, confirm, hand_over, has_returned, judge_held
from rplab.extract.conduct.routes import check_route, note_link, note_role
from rplab.extract.conduct.tally import note_peer, write
from rplab.extract.conduct.volume import count_message, note_request
from rplab.extract.features.batch import FrameBatch
from rplab.extract.frames import Kind, Records
from rplab.extract.kernels import kernel, step
from rplab.extract.state import Record, Table


class Conduct:
    """A window's row is that of the radio that sent it, under whatever address."""

    def __init__(self) -> None:
        self._nodes, self._tallies = Table(NODE, unset=UNSET), Table(TALLY)
        self._network, self._values = np.zeros(1, NETWORK), np.zeros(FIELDS * SLOTS, VALUE)
        self.senders = np.zeros(0, np.int32)
        """That radio's node, for each window of the last batch."""

    def measure(self, batch: FrameBatch, out: Records) -> None:
        """Fill the columns of the batch's windows."""
        nodes, tallies = (
            self._nodes.holding(batch.nodes),
            self._tallies.holding(batch.nodes * DEEDS),
        )
        memory = Memory(nodes, tallies, self._network, self._values)
        self.senders = np.zeros(len(out), np.int32)
        _measure(batch, memory, out[:, None].view(np.float32), self.senders)


@step
def _observe(memory: Memory, frame: Record, here: Record) -> None:
    sender = identity.find_sender(memory, frame, here)
    identity.notice_echo(memory, frame, here.now)
    channel.check_spared(memory, sender, frame, here.now)
    if frame.slot_number >= 0:
        channel.check_beacon(memory, sender, frame, here.now)
    note_link(memory, sender, frame, here)
    hand_over(memory, frame, here)
    if frame.retry:
        return
    identity.notice_newcomer(memory, sender, frame, here)
    note_role(memory, sender, frame, here)
    note_request(memory, frame, here)
    returned = sender == frame.src and has_returned(memory, frame, here)
    if sender == frame.src:
        check_route(memory, sender, frame, here)
        check_fields(memory, sender, frame, here)
        check_relay(memory, sender, frame, here)
        judge_held(memory, sender, frame, here)
    note_rank(memory.nodes[frame.src], frame, here)
    if not returned:
        count_message(memory, sender, frame, here)
    note_peer(memory, sender, here.now)


@kernel
def _measure(
    batch: FrameBatch, memory: Memory, out: NDArray[np.float32], senders: NDArray[np.int32]
) -> None:
    network = memory.network[0]
    for i in range(len(batch.frames)):
        frame, here, window = batch.frames[i], batch.context[i], batch.ends[i]
        network.start = network.start or here.now
        if here.acked_src >= 0:
            confirm(memory, here)
        channel.notice_noise(memory, frame, here.now)
        if frame.src < 0 or frame.kind == Kind.ACK:
            continue
        _observe(memory, frame, here)
        if window >= 0:
            node, second, row = memory.nodes[frame.src], np.floor(here.now), out[window]
            senders[window] = node.forger if node.forged_second == second else frame.src
            write(memory, senders[window], second + 1, row)
            row[channel.NOISE] = channel.noise_level(network, second + 1)
            if senders[window] != frame.src:
                row[FORGED] = identity.forgery_level(memory, senders[window])
            elif node.parent < 0 and not node.is_root:
                row[NEWCOMERS] = identity.newcomer_level(network, second + 1)
