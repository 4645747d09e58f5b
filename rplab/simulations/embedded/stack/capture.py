"""The pcap file, written as the simulation goes so that memory doesn't grow with it."""

from collections.abc import Callable
from struct import Struct, pack
from typing import Final

from rplab.simulations.embedded.stack.scheduler import SECOND

LINK_TYPE: Final = 195  # IEEE 802.15.4 with its checksum
BATCH: Final = 2048  # frames

pack_record: Final = Struct("<4I").pack


class Capture:
    """Records frames by the time at which they started, in that order."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self.write = write
        self.frames = 0
        self.pending = [pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 4096, LINK_TYPE)]

    def record(self, time: int, data: bytes) -> None:
        """Add a frame."""
        self.pending.append(pack_record(time // SECOND, time % SECOND, len(data), len(data)))
        self.pending.append(data)
        self.frames += 1
        if self.frames % BATCH == 0:
            self.flush()

    def flush(self) -> None:
        """Write all that has been recorded."""
        self.write(b"".join(self.pending))
        self.pending = []
