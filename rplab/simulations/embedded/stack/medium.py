"""The shared channel: Cooja's unit disk graph medium, with loss, interference and carrier sense."""

from __future__ import annotations

from random import Random
from typing import Final

from rplab.simulations.embedded.stack.capture import Capture
from rplab.simulations.embedded.stack.frames import Frame
from rplab.simulations.embedded.stack.messages import EVERYONE
from rplab.simulations.embedded.stack.scheduler import Event, Scheduler

BYTE_TIME: Final = 32  # microseconds at 250 kbit/s
STRONGEST: Final = -10  # dBm, falling linearly with distance to the weakest at the edge of range
WEAKEST: Final = -95


class Driver(Event):
    """The software behind a radio, which fires when the radio needs it. This one is switched off.

    While `polling`, it is woken by whatever happens on the air, and not only by frames for it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.polling = False

    def fire(self) -> None:
        pass

    def transmission_ended(self) -> None:
        """Go on, now that the radio's own frame has left."""


class Link:
    """The path from one radio to another in range. It `jams` while its frame is only noise."""

    def __init__(self, receiver: Radio, success: float) -> None:
        self.receiver = receiver
        self.success = success
        self.jams = False


class Radio(Event):
    """A half-duplex radio with room for one received frame. It fires when its own frame ends."""

    def __init__(self, medium: Medium, node: int, x: float, y: float, captured: bool) -> None:
        super().__init__()
        self.medium = medium
        self.scheduler = medium.scheduler
        self.node = node
        self.x = x
        self.y = y
        self.captured = captured
        self.links: list[Link] = []
        self.disturbed: list[Radio] = []  # too far to receive this radio, but not to be jammed
        self.driver = Driver()
        self.sending: Frame | None = None
        self.audible = False  # whether the frame being sent survived `tx_success`
        self.receiving: Link | None = None
        self.jammers = 0
        self.inbox: Frame | None = None

    def connect(self, other: Radio) -> None:
        """Let this radio reach `other`, as far as their distance allows."""
        medium = self.medium
        squared = self.squared_distance(other)
        if squared <= medium.squared_range:
            success = 1 - squared / medium.squared_range * (1 - medium.rx_success)
            self.links.append(Link(other, success))
        elif squared < medium.squared_interference:
            self.disturbed.append(other)

    def squared_distance(self, other: Radio) -> float:
        """Return the square of the distance in metres."""
        return (self.x - other.x) * (self.x - other.x) + (self.y - other.y) * (self.y - other.y)

    def signal_strength(self, sender: int) -> int:
        """Return the strength of a node's frames here, in dBm."""
        squared = self.squared_distance(self.medium.radios[sender - 1])
        return int(STRONGEST + (squared / self.medium.squared_range) ** 0.5 * (WEAKEST - STRONGEST))

    def channel_is_clear(self) -> bool:
        """Sense the carrier. As in Cooja, the latest frame to reach this radio masks the others."""
        medium = self.medium
        index = len(medium.on_air)
        while index > 0:
            index -= 1
            squared = self.squared_distance(medium.on_air[index])
            if squared < medium.squared_range:
                return False
            if squared < medium.squared_interference:
                return True
        return True

    def transmit(self, frame: Frame) -> None:
        """Put a frame on the air."""
        medium = self.medium
        now = self.scheduler.now
        if self.captured:
            medium.capture.record(now, frame.data)
        self.sending = frame
        self.spoil_reception()
        self.scheduler.schedule(self, now + BYTE_TIME * (len(frame.data) - 2))
        self.audible = medium.succeeds(medium.tx_success)
        if not self.audible:
            return
        medium.on_air.append(self)
        for link in self.links:
            radio = link.receiver
            if radio.jammers == 0 and radio.sending is None:
                if radio.receiving is None and medium.succeeds(link.success):
                    radio.receiving = link
                    if radio.driver.polling:
                        radio.wake()
                    continue
                radio.spoil_reception()
            link.jams = True
            radio.jammers += 1
        for radio in self.disturbed:
            radio.jammers += 1

    def spoil_reception(self) -> None:
        """Turn the frame being received, if any, into noise until it ends."""
        link = self.receiving
        if link is not None and not link.jams:
            link.jams = True
            self.jammers += 1

    def fire(self) -> None:
        frame = self.sending
        assert frame is not None
        self.sending = None
        if self.audible:
            self.medium.on_air.remove(self)
            for link in self.links:
                radio = link.receiver
                if link.jams:
                    link.jams = False
                    radio.noise_ended()
                elif radio.receiving is link:
                    radio.frame_ended(frame)
            for radio in self.disturbed:
                radio.noise_ended()
        self.driver.transmission_ended()

    def noise_ended(self) -> None:
        """Lose the frame that the noise overlapped, and any that was still unread."""
        self.jammers -= 1
        self.receiving = None
        self.inbox = None
        if self.driver.polling:
            self.wake()

    def frame_ended(self, frame: Frame) -> None:
        """Keep a frame that arrived undisturbed."""
        self.receiving = None
        if self.driver.polling or frame.receiver == self.node or frame.receiver == EVERYONE:
            self.inbox = frame if self.jammers == 0 else None
            self.wake()

    def wake(self) -> None:
        """Have the driver run at once."""
        if self.driver.time != self.scheduler.now:
            self.scheduler.schedule(self.driver, self.scheduler.now)


class Medium:
    """All radios, by node number less one, and those of them that are transmitting."""

    def __init__(
        self,
        scheduler: Scheduler,
        capture: Capture,
        seed: str,
        *,
        tx_range: float,
        interference_range: float,
        tx_success: float,
        rx_success: float,
    ) -> None:
        self.scheduler = scheduler
        self.capture = capture
        self.random = Random(seed).random
        self.squared_range = tx_range * tx_range
        self.squared_interference = interference_range * interference_range
        self.tx_success = tx_success
        self.rx_success = rx_success
        self.radios: list[Radio] = []
        self.on_air: list[Radio] = []

    def succeeds(self, probability: float) -> bool:
        """Return True with the given probability."""
        return probability >= 1 or self.random() < probability
