"""Carries out inject, rewrite and drop actions at one mote's radio. It knows no attack by name."""

from functools import partial
from random import Random

from rplab.simulations.attacks.actions import Action, Change, Drop, Inject, Rewrite
from rplab.simulations.embedded.stack import lollipop, messages
from rplab.simulations.embedded.stack.firmware import INFINITE_RANK, ROOT
from rplab.simulations.embedded.stack.frames import Frame
from rplab.simulations.embedded.stack.messages import DAO, DAO_ACK, DIO, DIS, EVERYONE, UDP, Message
from rplab.simulations.embedded.stack.mote import Mote
from rplab.simulations.embedded.stack.packets import NO_OPTION, Packet, payloads
from rplab.simulations.embedded.stack.scheduler import MILLISECOND, SECOND, Scheduler
from rplab.simulations.scenario import Attacker

STRANGER = 4095
CONTROL_NAMES = {DIS: "dis", DIO: "dio", DAO: "dao", DAO_ACK: "dao_ack"}


class RadioTap:
    """All that one node does as an attacker, across its schedule."""

    def __init__(self, scheduler: Scheduler, entries: list[Attacker], seed: str) -> None:
        self.scheduler = scheduler
        self.random = Random(seed)
        self.mote: Mote | None = None
        self.templates: dict[str, tuple[Packet, int]] = {}  # each with its link-layer receiver
        self.newest: dict[str, int] = {}
        self.running: dict[int, list[Action]] = {}  # by the entry's place in the scenario
        for index, entry in enumerate(entries):
            start, stop = round(entry.start * SECOND), round(entry.stop * SECOND)
            scheduler.call_at(start, partial(self._begin, index, entry.radio_actions(), stop))
            scheduler.call_at(stop, partial(self._end, index))

    @property
    def active(self) -> list[Action]:
        """The actions now in force, in the scenario's order."""
        return [action for index in sorted(self.running) for action in self.running[index]]

    def attach(self, mote: Mote) -> None:
        """Take hold of the node's radio, now that it has booted. A reboot forgets every frame."""
        self.mote = mote
        self.templates.clear()
        self.newest.clear()
        mote.mac.tap = self

    def outgoing(self, frame: Frame) -> Frame:
        """Remember what the stack sends, and apply the active rewrites."""
        packet = frame.packet
        if packet is None or frame.part > 0:
            return frame
        message = packet.message
        if message.kind == DIO and frame.receiver == EVERYONE and message.rank != INFINITE_RANK:
            self.templates["dio"] = packet, frame.receiver
        elif self._is_own_dao(message):
            self.templates["dao"] = packet, frame.receiver
            self.newest["sequence"] = message.sequence
        forged = self._rewrite(packet)
        if forged is packet:
            return frame
        return self._frame(forged, frame.receiver, frame.sequence, frame.tag)

    def drops(self, packet: Packet) -> bool:
        """Note the versions heard, and apply the active drops."""
        message = packet.message
        if message.kind == DIO:
            newest = self.newest.get("version")
            if newest is None or supersedes(message.version, newest):
                self.newest["version"] = message.version
        name = CONTROL_NAMES.get(message.kind)
        if message.kind == UDP:
            name = "data_up" if message.destination == ROOT else "data_down"
        return any(
            self.random.random() < action.probability
            for action in self.active
            if isinstance(action, Drop) and action.frame == name
        )

    def _begin(self, index: int, actions: list[Action], stop: int) -> None:
        self.running[index] = actions
        for action in actions:
            if isinstance(action, Inject):
                self._inject(action, stop)

    def _end(self, index: int) -> None:
        del self.running[index]

    def _inject(self, action: Inject, stop: int) -> None:
        now = self.scheduler.now
        if now >= stop:
            return
        if not self._try_to_inject(action):
            delay = self.random.uniform(1, 8) * MILLISECOND
        elif action.rate is None:
            return
        else:
            delay = self.random.uniform(0.75, 1.25) * SECOND / action.rate
        if now + delay < stop:
            self.scheduler.call_at(now + round(delay), partial(self._inject, action, stop))

    def _try_to_inject(self, action: Inject) -> bool:
        mote = self.mote
        known = action.frame == "dis" or action.frame in self.templates
        if mote is None or not known or not mote.mac.is_free():
            return False
        if action.to == "self":
            mote.router.dis_received(messages.dis(STRANGER, EVERYONE))
            return True
        if action.frame == "dis":
            packet, receiver = Packet(messages.dis(mote.mac.node, EVERYONE)), EVERYONE
        else:
            packet, receiver = self.templates[action.frame]
        packet = self._change(packet, action.changes)
        if action.frame == "dao":
            self.newest["sequence"] = packet.message.sequence
        mote.mac.inject(self._frame(self._rewrite(packet), receiver, mote.mac.next_sequence()))
        return True

    def _is_own_dao(self, message: Message) -> bool:
        assert self.mote is not None
        return message.kind == DAO and message.target == self.mote.mac.node

    def _rewrite(self, packet: Packet) -> Packet:
        message = packet.message
        for action in self.active:
            if not isinstance(action, Rewrite):
                continue
            if action.frame == "data" and packet.sender_rank != NO_OPTION:
                packet = packet.copy()
                for change in action.changes:
                    packet.sender_rank = self._new_value(change, packet.sender_rank)
            elif (action.frame == "dao" and self._is_own_dao(message)) or (
                action.frame == "dio" and message.kind == DIO and message.rank != INFINITE_RANK
            ):
                packet = self._change(packet, action.changes)
        return packet

    def _change(self, packet: Packet, changes: tuple[Change, ...]) -> Packet:
        packet = packet.copy()
        for change in changes:
            value = self._new_value(change, packet.message.field(change.field))
            packet.message = packet.message.changed(change.field, value)
        return packet

    def _new_value(self, change: Change, value: int) -> int:
        if change.to == "newest":
            value = self.newest.get(change.field, value)
        elif change.to is not None:
            value = change.to
        if change.field == "rank":
            return min(max(value + change.add, change.minimum), INFINITE_RANK)
        for _ in range(change.add):
            value = lollipop.following(value)
        return value

    def _frame(self, packet: Packet, receiver: int, sequence: int, tag: int = 0) -> Frame:
        """Return the packet's first, and usually only, frame."""
        assert self.mote is not None
        mac = self.mote.mac
        parts = payloads(packet, mac.instance, mac.node, receiver, tag)
        frame = Frame(mac.node, receiver, sequence, parts[0], packet)
        frame.tag, frame.parts = tag, len(parts)
        return frame


def supersedes(a: int, b: int) -> bool:
    """Compare versions as RFC 6550 does, but with no two in the same region incomparable."""
    if a > 127 >= b:
        return 256 + b - a > lollipop.WINDOW
    if b > 127 >= a:
        return 256 + a - b <= lollipop.WINDOW
    return a > b if a > 127 else 0 < (a - b) % 128 < 64
