"""What a capture shows of TSCH: its beacons and their clocks, and its keep-alives."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from rplab.extract.frames import Frames, Kind

FRAME_TYPE, DATA_FRAME = 0x07, 1  # in the first byte of the frame's control field
HAS_ELEMENTS = 0x02  # in the second
LEAST_SPAN = 1000  # slots from which their length is taken to be known
LONGEST_GUESS = 60.0  # seconds beyond the last beacon for which a clock is trusted


@dataclass
class Clock:
    """One sender's slot numbers against the capture's time, since they last jumped."""

    first: tuple[float, int]
    last: tuple[float, int]

    @property
    def slot_seconds(self) -> float | None:
        """The length of a slot, once it is known."""
        seconds, slots = self.last[0] - self.first[0], self.last[1] - self.first[1]
        return seconds / slots if slots >= LEAST_SPAN and seconds > 0 else None

    def contradicts(self, time: float, number: int) -> bool:
        """Say whether a beacon is known to have another number than this clock gives its slot."""
        slot, elapsed = self.slot_seconds, time - self.last[0]
        if slot is None or abs(elapsed) > LONGEST_GUESS:
            return False
        return round(number - self.last[1] - elapsed / slot) != 0


@dataclass
class Slots:
    """TSCH's own traffic. Beacons are held against the clock of the first node that sent one."""

    first_beacons: dict[str, float] = field(default_factory=dict)
    """The time of each node's first enhanced beacon, by when it had joined."""
    out_of_step: Counter[str] = field(default_factory=Counter)
    """The beacons of each node whose slot number contradicts that clock."""
    keep_alives: int = 0
    """Unicast frames without any payload, retries included."""
    slot_seconds: float | None = None
    _clock: Clock | None = field(default=None, repr=False)

    def observe(self, chunk: Frames, names: list[str]) -> None:
        """Take in the next frames. An export, which lacks their bytes, shows nothing."""
        if not len(chunk.data):
            return
        records = chunk.records[chunk.records["src"] >= 0]
        bare = records[(records["kind"] == Kind.OTHER) & (records["dst"] >= 0)]
        starts = bare["offset"][(bare["origin"] < 0) & (bare["ack_request"] == 1)]
        is_data = chunk.data[starts] & FRAME_TYPE == DATA_FRAME
        is_empty = chunk.data[starts + 1] & HAS_ELEMENTS == 0
        self.keep_alives += int(np.count_nonzero(is_data & is_empty))
        beacons = records[records["slot_number"] >= 0]
        for time, src, number in beacons[["time", "src", "slot_number"]].tolist():
            self._add_beacon(names[src], time, number)

    def _add_beacon(self, sender: str, time: float, number: int) -> None:
        self.first_beacons.setdefault(sender, time)
        clock = self._clock
        is_off = clock is not None and clock.contradicts(time, number)
        if is_off:
            self.out_of_step[sender] += 1
        if sender != next(iter(self.first_beacons)):
            return
        if clock is None or is_off or number < clock.last[1]:
            self._clock = Clock((time, number), (time, number))
        else:
            clock.last = time, number
            self.slot_seconds = clock.slot_seconds or self.slot_seconds
