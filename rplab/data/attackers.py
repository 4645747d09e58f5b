"""Who sent a recording's malicious rows, and since when."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rplab.data.recordings import Recording
from rplab.extract.labels import Labels


class AttackerRows(NamedTuple):
    """One node's rows of one attack, under whatever addresses it sent them."""

    attack: str
    node: str
    rows: NDArray[np.int64]
    start: float
    """When the labels say that it began. A table says only when it first showed."""


def attackers_of(recording: Recording) -> Iterator[AttackerRows]:
    """Those that have a malicious row. There are none unless rows have nodes and times."""
    samples, source, names = recording.samples, recording.source, recording.node_names
    if not recording.is_placed:
        return
    labels = (source and not recording.is_table and source.labels) or Labels()
    time, node = samples.time, samples.node
    for attack in recording.attacks:
        rows = np.flatnonzero(samples.kind == samples.kinds.index(attack))
        senders = {one.address: one.sender for one in labels.sent if one.attack == attack}
        sender = np.array([senders.get(name, name) for name in names])[node[rows]]
        for name in sorted(set(sender.tolist())):
            own = rows[sender == name]
            starts = [a.start for a in labels.attackers if (a.node, a.attack) == (name, attack)]
            start = max(min(starts, default=time[own].min()), time.min())
            yield AttackerRows(attack, name, own, float(start))
