"""Run every group of features over a stream of whole seconds."""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rplab.errors import RplabError
from rplab.extract.conduct.group import Conduct
from rplab.extract.features import GROUPS, feature_groups
from rplab.extract.features.batch import FrameBatch, Numbering
from rplab.extract.features.clock import Seconds
from rplab.extract.features.control import Control
from rplab.extract.features.counts import Counts
from rplab.extract.features.forwarding import Forwarding
from rplab.extract.features.listing import Listing
from rplab.extract.features.ranks import Ranks
from rplab.extract.features.versions import Versions
from rplab.extract.frames import FrameStream, Records
from rplab.extract.instances import Instances
from rplab.extract.network import NetworkView
from rplab.extract.state import record_type


class Group(Protocol):
    """Computes one entry of `GROUPS`, and remembers what it needs from batch to batch."""

    def measure(self, batch: FrameBatch, out: Records) -> None:
        """Fill `out`: a record of zeros for each window, with a field for each of its features."""


_GROUPS: dict[str, Callable[[], Group]] = {
    "counts": Counts,
    "listing": Listing,
    "control": Control,
    "versions": Versions,
    "ranks": Ranks,
    "forwarding": Forwarding,
    "conduct": Conduct,
}
_BY_INSTANCE = ("listing", "control", "versions", "ranks", "forwarding", "conduct")
"""The groups that follow each RPL instance by itself. A window gets the largest of their values."""


class Extractor:
    """The listener's memory of one capture."""

    def __init__(self, stream: FrameStream, features: str) -> None:
        self._stream, self._instances, self._numbering = stream, Instances(), Numbering()
        self._networks: dict[int, NetworkView] = defaultdict(lambda: NetworkView(stream))
        self._groups: dict[str, dict[int, Group]] = {
            name: defaultdict(_GROUPS[name]) for name in feature_groups(features)
        }

    def extract(self, seconds: Seconds) -> tuple[Records, NDArray[np.float32]]:
        """Return the `first_frame` and `peers` of each window of these seconds, and features."""
        batches = self._observe(seconds)
        whole = batches[0]._replace(frames=seconds.frames)
        windows, columns = self._numbering.add(whole), []
        for name, groups in self._groups.items():
            row_type, parts = record_type(**{feature.name: "f4" for feature in GROUPS[name]}), []
            for instance, batch in enumerate(batches if name in _BY_INSTANCE else [whole]):
                out = np.zeros(len(windows), row_type)
                groups[instance].measure(batch, out)
                parts.append(out[:, None].view(np.float32))
            columns.append(reduce(np.maximum, parts))
        return windows, np.hstack(columns)

    def senders(self, addresses: NDArray[np.int32]) -> NDArray[np.int32]:
        """The node whose radio sent each window of the last seconds, as far as that has shown."""
        conduct = self._groups.get("conduct", {}).get(0)
        return conduct.senders if isinstance(conduct, Conduct) else addresses

    def _observe(self, seconds: Seconds) -> list[FrameBatch]:
        """Return a batch for each RPL instance. They share their `ends`."""
        ends, batches = np.full(len(seconds.frames), -1, "i4"), []
        sizes = len(self._stream.nodes), len(self._stream.dodags) + 1
        parts = self._instances.split(seconds.frames, seconds.now)
        for instance, (start, frames) in enumerate(parts):
            context = self._networks[instance].observe(frames, seconds.now[start:])
            if fault := self._networks[instance].clock_fault():
                raise RplabError(fault)
            batches.append(FrameBatch(frames, context, ends[start:], *sizes))
        return batches
