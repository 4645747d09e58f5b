"""Windows: one row of features for each second in which a node transmits.

One streaming implementation serves files, standard input and files that are still growing. A row
depends only on the frames up to the end of its second, and not on where the chunks are cut.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rplab.errors import RplabError
from rplab.extract.ahead import ahead
from rplab.extract.classes import BENIGN
from rplab.extract.features import (
    feature_groups,
    feature_names,
    needs_packets,
    own_features,
    window_of,
)
from rplab.extract.finder import find_one
from rplab.extract.frames import FrameStream, Kind
from rplab.extract.labels import Attacker, Labels
from rplab.progress import Progress, quiet

if TYPE_CHECKING:
    import pandas as pd

    from rplab.extract.features.clock import Seconds

_NO_PACKETS = {Kind.UNDECODED, Kind.ACK, Kind.BEACON, Kind.OTHER}


@dataclass(frozen=True, eq=False)
class Windows:
    """Consecutive windows of one capture, in order of time."""

    time: NDArray[np.int64]
    """Each window's start, in whole seconds on the capture's own clock."""
    node: NDArray[np.int32]
    """The transmitting node, as an index into `node_names`."""
    node_names: tuple[str, ...]
    """Link-layer addresses as Wireshark prints them. From chunk to chunk the list only grows."""
    features: NDArray[np.float32]
    """Shape (windows, features), finite."""
    feature_names: tuple[str, ...]
    peers: NDArray[np.int64]
    """Shape (windows, PEERS): the latest windows, up to 60 s old, of the nodes with which this one
    most recently exchanged frames. Rows count from the capture's first window, and -1 is none."""
    attack: NDArray[np.str_] | None = None
    """Each window's attack, or "none". None if the capture has no labels."""
    first_row: int = 0
    """How many windows of the capture come before these."""
    sender: NDArray[np.int32] | None = None
    """The node whose radio sent each window: another than `node` where an address is borrowed."""

    def __len__(self) -> int:
        return len(self.time)

    @property
    def label(self) -> NDArray[np.uint8] | None:
        """1 for a malicious window and 0 for a benign one, where that is known."""
        return None if self.attack is None else (self.attack != BENIGN).astype(np.uint8)

    def select(self, names: Sequence[str]) -> Windows:
        """Return the same windows with only these features, in this order."""
        if tuple(names) == self.feature_names:
            return self
        if missing := [name for name in names if name not in self.feature_names]:
            raise RplabError(
                f"These windows lack the features {', '.join(missing)}. A Wireshark export gives "
                "only those that its columns allow: use the capture itself."
            )
        columns = [self.feature_names.index(name) for name in names]
        return replace(self, features=self.features.take(columns, 1), feature_names=tuple(names))

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return the table's columns: time, node, the features, and label and attack if known."""
        table = {"time": self.time, "node": np.array(self.node_names, object)[self.node]}
        table |= zip(self.feature_names, np.ascontiguousarray(self.features.T), strict=True)
        if self.attack is not None and self.label is not None:
            table |= {"label": self.label, "attack": self.attack}
        return table

    def to_frame(self) -> pd.DataFrame:
        """Return `columns` as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    @staticmethod
    def concat(chunks: Sequence[Windows]) -> Windows:
        """Join consecutive chunks of one capture. There must be at least one."""
        senders = [chunk.sender for chunk in chunks if chunk.sender is not None]
        attacks = [chunk.attack for chunk in chunks if chunk.attack is not None]
        return replace(
            chunks[-1],
            time=np.concatenate([chunk.time for chunk in chunks]),
            node=np.concatenate([chunk.node for chunk in chunks]),
            features=np.concatenate([chunk.features for chunk in chunks]),
            peers=np.concatenate([chunk.peers for chunk in chunks]),
            attack=np.concatenate(attacks) if attacks else None,
            first_row=chunks[0].first_row,
            sender=np.concatenate(senders) if senders else None,
        )


def windows_from_frames(
    stream: FrameStream, features: str = "rpl", labels: Labels | None = None
) -> Iterator[Windows]:
    """Yield the windows of a stream of frames, in at least one chunk, each of whole windows.

    A chunk may be empty, as it is whenever a followed file is idle. With a user's own feature
    there is one chunk, at the end.
    """
    parts, length = _one_second_windows(stream, features, labels), window_of(features)
    if length > 1:
        from rplab.extract.features.widening import Widening

        widen = Widening(length)
        parts = ((seconds, widen(seconds, windows)) for seconds, windows in parts)
    if stream.is_stored:
        parts = ahead(parts)
    chunks: Iterable[Windows] = (windows for _, windows in parts)
    if own := own_features(features):
        from rplab.extract.features.own import with_own_features

        chunks = [with_own_features(stream, list(parts), own, length)]
    wanted = feature_names(features, stream.fields)
    for windows in chunks:
        yield windows.select(wanted)


def refuse_to_follow(features: str) -> None:
    """Refuse features that a source without an end can't give."""
    if own := own_features(features):
        raise RplabError(f"The feature '{own[0]}' needs a whole capture, and can't follow one.")


def _one_second_windows(
    stream: FrameStream, features: str, labels: Labels | None
) -> Iterator[tuple[Seconds, Windows]]:
    from rplab.extract.features.clock import whole_seconds
    from rplab.extract.features.extractor import Extractor

    extractor, first_row = Extractor(stream, features), 0
    all_names = feature_names(",".join(feature_groups(features)))
    acting: set[Attacker] = set()
    records = (chunk.records for chunk in stream)
    for seconds in whole_seconds(records, stream.name, window_of(features)):
        names = tuple(stream.nodes)
        found, values = extractor.extract(seconds)
        frames, peers = found["first_frame"], found["peers"].copy()
        time, node = seconds.second[frames], seconds.frames["src"][frames]
        attack = None if labels is None else labels.attacks_of(time, node, names)
        if labels and labels.source:
            acting |= labels.acting(time, node, names)
        windows = Windows(time, node, names, values, all_names, peers, attack, first_row)
        windows = replace(windows, sender=extractor.senders(node))
        yield seconds, windows
        first_row += len(windows)
    if labels and first_row:
        labels.check(stream.nodes, acting)


def iter_windows(
    path: str | Path,
    features: str = "rpl",
    follow: bool = False,
    labels: Labels | None = None,
    progress: Progress = quiet,
) -> Iterator[Windows]:
    """Yield the windows of a run folder, capture, Wireshark export or "-", in bounded memory.

    With `follow`, keep reading as the file grows. `labels` default to those stored with the
    capture. What `check_windows` refuses is refused at the end.
    """
    from rplab.extract.captures.sources import open_frames

    feature_names(features)  # refuses an unknown set before the file is opened
    if follow:
        refuse_to_follow(features)
    stream = open_frames(source := find_one(path), follow=follow, progress=progress)
    labels, rows = labels or source.labels, 0
    for windows in windows_from_frames(stream, features, labels):
        rows += len(windows)
        yield windows
    check_windows(stream, rows, needs_packets(features))


def check_windows(stream: FrameStream, rows: int, needs_packets: bool) -> None:
    """Refuse a source that gave no window, or whose packets are needed and can't be read.

    Its windows would pass for those of a quiet network. Readable data without RPL messages is
    accepted, since a settled network can go for many minutes without one.
    """
    why = stream.why_no_rpl()
    unreadable = stream.kinds.keys() <= _NO_PACKETS or (
        2 * stream.undecoded.total() > stream.kinds.total()
    )
    if not rows or (why and needs_packets and unreadable):
        raise RplabError(why or f"No frame of {stream.name} names its sender.")


def read_windows(
    path: str | Path,
    features: str = "rpl",
    labels: Labels | None = None,
    progress: Progress = quiet,
) -> Windows:
    """Return all the windows that `iter_windows` yields."""
    return Windows.concat(list(iter_windows(path, features, labels=labels, progress=progress)))
