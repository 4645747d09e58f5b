"""What a worse sniffer would have heard of a capture, to train on and to measure with.

Frames are taken away before they are decoded. So, as for a real sniffer, a retry whose first
attempt went unheard looks like a first attempt, and a datagram that lacks a fragment stays unread.
"""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from rplab.cache import digest
from rplab.extract.captures.sources import open_frames
from rplab.extract.finder import Source
from rplab.extract.frames import FrameStream, Kind, Records
from rplab.settings import StrictModel


class Hearing(StrictModel):
    """A sniffer that hears a share of the `nodes`, and of their `frames` a random share.

    It stands beside a random node, and hears those that are the fewest hops from there.
    """

    frames: float = Field(default=1.0, gt=0, le=1)
    nodes: float = Field(default=1.0, gt=0, le=1)
    seed: int = 0

    def __str__(self) -> str:
        shares = {"frames": self.frames, "nodes": self.nodes}
        parts = [f"{share:.0%} of {what}" for what, share in shares.items() if share < 1]
        return ", ".join(parts) or "every frame"

    def open(self, capture: Source) -> FrameStream:
        """Return what it hears of a run or capture. The seed and the file's content decide that."""
        rng = np.random.default_rng(int(digest(capture.content, str(self.seed)), 16))
        too_far = self._times_out_of_range(capture, rng) if self.nodes < 1 else np.zeros(0)

        def hears(times: NDArray[np.float64]) -> NDArray[np.bool_]:
            in_range = np.searchsorted(too_far, times) == np.searchsorted(too_far, times, "right")
            return np.asarray(in_range & (rng.random(len(times)) < self.frames))

        return open_frames(capture, hears=hears)

    def _times_out_of_range(self, capture: Source, rng: np.random.Generator) -> NDArray[np.float64]:
        from rplab.extract.network import NetworkView  # Numba is slow to import

        frames = (stream := open_frames(capture)).records()
        context = NetworkView(stream).observe(frames, frames["time"].copy())
        sender = np.where(frames["kind"] == Kind.ACK, context["ack_sender"], frames["src"])
        nodes = _nearest_first(frames, rng)
        unheard = nodes[max(round(self.nodes * len(nodes)), 1) :]
        return np.sort(frames["time"][np.isin(sender, unheard)])


def _nearest_first(frames: Records, rng: np.random.Generator) -> list[int]:
    """Return the senders by their hops from a random one, along the links that carried a frame."""
    neighbours = defaultdict(list)
    for src, dst in np.unique(frames[["src", "dst"]]).tolist():
        if min(src, dst) >= 0:
            neighbours[src].append(dst)
            neighbours[dst].append(src)
    senders = rng.permutation(np.unique(frames["src"][frames["src"] >= 0])).tolist()
    found, unreached = senders[:1], dict.fromkeys(senders[1:])
    for node in found:
        for neighbour in neighbours[node]:
            if neighbour in unreached:
                del unreached[neighbour]
                found.append(neighbour)
    return [*found, *unreached]
