"""A tiny network whose frames the tests write one by one."""

import pytest

from rplab.extract.frames import BROADCAST, Frames, FrameStream, Kind, blank_records
from rplab.extract.windows import Windows, windows_from_frames


class Air:
    """Node 0 is the root. Unicast frames are acknowledged unless `ack` is false."""

    def __init__(self):
        self.frames, self.sequences, self.packets, self.unit = [], {}, 0, 128

    def send(self, time, kind, src, dst, attempts=1, ack=True, **fields):
        sequence = self.sequences[src] = (self.sequences.get(src, 40 * src) + 1) % 256
        frame = {"kind": kind, "src": src, "dst": dst, "sequence": sequence, "length": 50}
        for attempt in range(attempts):
            sent = time + 0.01 * attempt
            link = {"time": sent, "retry": attempt > 0, "ack_request": dst >= 0}
            self.frames.append(frame | link | fields)
        if dst >= 0 and ack:
            self.frames.append({"time": sent + 0.003, "kind": Kind.ACK, "sequence": sequence})

    def dis(self, time, src, **more):
        self.send(time, Kind.DIS, src, BROADCAST, **more)

    def dio(self, time, src, rank, version=240, dst=BROADCAST, dodag=0):
        fields = {"rank": rank, "version": version, "min_hop_rank_increase": self.unit}
        self.send(time, Kind.DIO, src, dst, dodag=dodag, **fields)

    def dao(self, time, src, dst, number, target=None):
        target = src if target is None else target
        self.send(time, Kind.DAO, src, dst, origin=src, target=target, dao_sequence=number)

    def data(self, time, src, dst, rank, origin=None, **more):
        """Send a new packet, or with `origin` forward the last one."""
        self.packets += origin is None
        route = {"origin": src if origin is None else origin, "destination": 0, "hop_flags": 0}
        self.send(time, Kind.UDP, src, dst, sender_rank=rank, packet=self.packets, **route, **more)

    def stream(self):
        records = blank_records(len(self.frames))
        for record, frame in zip(
            records, sorted(self.frames, key=lambda f: f["time"]), strict=True
        ):
            for name, value in frame.items():
                record[name] = value
        chunks = iter([Frames(records, records[:0])])
        nodes = [str(node) for node in range(max([7, *self.sequences]) + 1)]
        return FrameStream("air", nodes=nodes, dodags=["a", "b"], chunks=chunks)

    def windows(self, features="rpl"):
        return Windows.concat(list(windows_from_frames(self.stream(), features)))

    def of(self, node, feature):
        """Return one node's feature by second."""
        windows = self.windows()
        mine = windows.node == node
        values = windows.select([feature]).features[mine, 0]
        return dict(zip(windows.time[mine].tolist(), values.tolist(), strict=True))


@pytest.fixture
def air():
    return Air()
