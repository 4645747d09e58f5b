"""What a page about one recording needs, gathered while it is scored, in bounded memory."""

from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray

from rplab.detection.alerts import AlertEvent
from rplab.detection.chunks import Chunk
from rplab.detection.store import Model
from rplab.detection.verdicts import Verdicts
from rplab.extract.frames import Frames, FrameStream

BINS, MOST_RECORDINGS = 200, 4
FIRST_NODES, MOST_NODES = 150, 300
"""So many nodes are followed from their first window, and more from their first malicious one."""
WINDOWS, MALICIOUS, SCORE = "(windows)", "(malicious)", "(score)"
"""What is summed beside the features, none of which has such a name."""


class Overview:
    """Sums over windows, by node and by bins of time that double in length as it goes on."""

    def __init__(self, run: str, model: Model) -> None:
        self.run = run
        self.bin_seconds, self.duration = 1, 0.0
        self.parents: dict[str, str] = {}
        self._columns = (WINDOWS, MALICIOUS, SCORE, *model.detector.features)
        self._all = np.zeros((BINS, len(self._columns)))
        self._nodes: dict[str, NDArray[np.float64]] = {}

    def add(self, chunk: Chunk, verdicts: Verdicts) -> None:
        """Take in scored windows."""
        from scipy.sparse import csc_array

        if not len(rows := np.flatnonzero(np.isfinite(chunk.elapsed))):
            return
        self.duration = max(self.duration, float(chunk.elapsed[rows].max()))
        while self.duration >= BINS * self.bin_seconds:
            self.bin_seconds *= 2
            for sums in (self._all, *self._nodes.values()):
                sums[: BINS // 2], sums[BINS // 2 :] = sums[::2] + sums[1::2], 0
        sender = chunk.radio.astype(np.int64)
        for senders, room in ((sender[verdicts.malicious], MOST_NODES), (sender, FIRST_NODES)):
            for index in np.unique(senders)[:room]:
                if len(self._nodes) < room and chunk.node_names[index] not in self._nodes:
                    self._nodes[chunk.node_names[index]] = np.zeros_like(self._all)
        cells = sender[rows] * BINS + (chunk.elapsed[rows].clip(0) // self.bin_seconds).astype(int)
        cells, cell = np.unique(cells, return_inverse=True)
        summing = csc_array((np.ones(len(rows)), (cell, rows)), (len(cells), len(sender)))
        counted = np.column_stack([np.ones(len(sender)), verdicts.malicious, verdicts.scores])
        sums = np.hstack([summing @ counted, summing @ chunk.samples.x])
        senders, bins = np.divmod(cells, BINS)
        np.add.at(self._all, bins, sums)
        for own in np.split(np.arange(len(cells)), np.flatnonzero(np.diff(senders)) + 1):
            if (name := chunk.node_names[senders[own[0]]]) in self._nodes:
                self._nodes[name][bins[own]] += sums[own]

    def keep_only(self, nodes: Collection[str]) -> None:
        """Forget the sums of all other nodes."""
        self._nodes = {name: sums for name, sums in self._nodes.items() if name in nodes}

    @property
    def edges(self) -> NDArray[np.int64]:
        """The seconds since the beginning at which the bins start, and at which the last ends."""
        return np.arange(int(self.duration // self.bin_seconds) + 2) * self.bin_seconds

    def total(self, column: str) -> NDArray[np.float64]:
        """The sum over all windows in each bin."""
        return self._all[: len(self.edges) - 1, self._columns.index(column)]

    def means(self, column: str, node: str) -> NDArray[np.float64]:
        """Shape (2, bins): the mean of the node's windows, and of all others'. NaN for none."""
        own = self._nodes.get(node, np.zeros_like(self._all))
        sums = np.array([own, self._all - own])[:, : len(self.edges) - 1]
        values, counts = (sums[..., self._columns.index(name)] for name in (column, WINDOWS))
        return np.asarray(values / np.where(counts > 0, counts, np.nan))


class Overviews:
    """The overviews of the first few recordings with alerts, or else of the first recording."""

    def __init__(self) -> None:
        self.kept: list[Overview] = []
        self.models: dict[str, Model] = {}
        """The model that judged each recording with an alert."""
        self._open: Overview | None = None
        self._parents: dict[str, str] = {}
        self._suspects: set[str] = set()

    def watch(self, stream: FrameStream) -> None:
        """Follow who is whose parent in the capture that is scored next."""
        from rplab.extract.network import NetworkView  # Numba is slow to import

        def observed(chunks: Iterator[Frames]) -> Iterator[Frames]:
            network = NetworkView(stream)
            for chunk in chunks:
                network.observe(chunk.records, chunk.records["time"])
                yield chunk
            self._parents = network.parents()

        stream.chunks = observed(stream.chunks)

    def add(
        self, run: str, chunk: Chunk, verdicts: Verdicts, model: Model, events: list[AlertEvent]
    ) -> None:
        """Take in scored windows, and the events that they have brought about."""
        if self._open and self._open.run != run:
            self.finish()
        if self._open is None:
            self._open = Overview(run, model)
        self._open.add(chunk, verdicts)
        if raised := {alert.node for kind, alert in events if kind == "raised"}:
            self._suspects |= raised
            self.models[run] = model

    def finish(self) -> None:
        """Close the recording that has been scored to its end."""
        if (done := self._open) is None:
            return
        done.parents = self._parents
        done.keep_only(self._suspects)
        alerted = [one for one in (*self.kept, done) if one.run in self.models]
        self.kept = alerted[:MOST_RECORDINGS] or self.kept or [done] * bool(done.duration)
        self._open, self._parents, self._suspects = None, {}, set()
