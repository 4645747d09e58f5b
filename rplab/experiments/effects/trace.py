"""What a capture says about packets, parents and radios. It needs no log, so serves any engine."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.extract.captures.sources import open_frames
from rplab.extract.frames import FrameStream, Kind, Records, blank_records
from rplab.simulations.runs import Run, node_number
from rplab.simulations.scenario import ROOT, Scenario
from rplab.simulations.topology import links

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

BYTE_SECONDS = 32e-6  # 250 kbit/s
PHY_HEADER_BYTES = 6
ACK_WAIT_SECONDS = 2.5e-3
LONGEST_EXCHANGE_SECONDS = 127 * BYTE_SECONDS + ACK_WAIT_SECONDS
CONTROL = (Kind.DIS, Kind.DIO, Kind.DAO, Kind.DAO_ACK)
# A CC2420 at 3 V draws 17.4 mA when it sends at 0 dBm, and 18.8 mA when it receives.
SEND_MILLIWATTS = 3 * 17.4
RECEIVE_MILLIWATTS = 3 * 18.8


@dataclass(frozen=True)
class Trace:
    """One run, reduced. Arrays by node are indexed by its number; index 0 stands for no node."""

    packets: pd.DataFrame
    """Data for the root: `time` first sent, `origin`, `delay` (NaN if lost) and `last` holder."""
    parents: pd.DataFrame
    """Choices of parent, in order: `time`, `node`, `parent`, and `switch` after the first."""
    control: Floats
    """Shape (seconds, 4): frames of each kind in `CONTROL`, retransmissions included."""
    millijoules: Floats
    """Shape (seconds,): spent on sending and receiving frames, by all nodes together."""
    sending: Floats
    """Shape (nodes + 1,): seconds spent sending during the period that was asked for."""
    receiving: Floats
    """Likewise, seconds for which a node in range was sending."""

    def parents_at(self, times: Floats) -> Iterator[Integers]:
        """Yield each node's parent, or 0, at each of these ascending times."""
        nodes, chosen = self.parents["node"].to_numpy(), self.parents["parent"].to_numpy()
        parents = np.zeros(len(self.sending), np.int64)
        applied = 0
        for known in np.searchsorted(self.parents["time"].to_numpy(), times, side="right"):
            parents[nodes[applied:known]] = chosen[applied:known]
            applied = known
            yield parents.copy()


def routed_through(parents: Integers, targets: list[int]) -> NDArray[np.bool_]:
    """Mark the other nodes whose chain of parents meets one of `targets`. Loops are harmless."""
    ancestor = parents.copy()
    ancestor[targets] = targets
    for _ in range(len(parents).bit_length()):
        ancestor = ancestor[ancestor]
    marked = np.isin(ancestor, targets)
    marked[targets] = False
    return marked


def read_trace(run: Run, start: float, stop: float) -> Trace:
    """Reduce a run's capture, chunk by chunk. Radio time by node covers `start` to `stop`."""
    scenario = run.scenario
    neighbours = links(scenario.positions, scenario.radio.tx_range)
    listeners = np.array([0, *map(len, neighbours.values())])
    seconds = int(np.ceil(scenario.duration))
    control, millijoules = np.zeros((seconds, len(CONTROL))), np.zeros(seconds)
    sending = np.zeros(scenario.nodes + 1)
    hops, choices = [], []

    stream = open_frames(run.capture)
    for records, ack_length in _with_acks(stream):
        numbers = _node_numbers(stream, scenario)
        src, dst = numbers[records["src"]], numbers[records["dst"]]
        time, kind = records["time"], records["kind"]
        second = np.clip(time, 0, seconds - 1).astype(np.int64)
        for column, wanted in enumerate(CONTROL):
            np.add.at(control[:, column], second[kind == wanted], 1)

        # An ACK names no sender, so it is charged to the receiver of the frame that it answers.
        for sender, length in ((src, records["length"] * (kind != Kind.ACK)), (dst, ack_length)):
            airtime = (length + PHY_HEADER_BYTES) * BYTE_SECONDS * (length > 0)
            power = SEND_MILLIWATTS + RECEIVE_MILLIWATTS * listeners[sender]
            np.add.at(millijoules, second, airtime * power)
            np.add.at(sending, sender, airtime * ((start <= time) & (time < stop)))

        unicast = (src > 0) & (dst > 0)
        data = unicast & (kind == Kind.UDP) & (numbers[records["destination"]] == ROOT)
        hop = {"time": time, "origin": numbers[records["origin"]], "packet": records["packet"]}
        hop |= {"src": src, "dst": dst, "acked": ack_length > 0, "length": records["length"]}
        hops.append(pd.DataFrame({name: column[data] for name, column in hop.items()}))
        # A DAO of lifetime 0 goes to the parent that was left, and a retry may be for it too.
        dao = unicast & (kind == Kind.DAO) & (records["lifetime"] != 0)
        up = (data | dao) & (records["retry"] == 0) & (src != ROOT)
        choices.append(
            _changes(pd.DataFrame({"time": time[up], "node": src[up], "parent": dst[up]}))
        )

    parents = _changes(pd.concat(choices, ignore_index=True))
    return Trace(
        packets=_packets(pd.concat(hops, ignore_index=True), scenario),
        parents=parents.assign(switch=parents["node"].duplicated()),
        control=control,
        millijoules=millijoules,
        sending=sending,
        receiving=np.array([0, *(sending[list(near)].sum() for near in neighbours.values())]),
    )


def _node_numbers(stream: FrameStream, scenario: Scenario) -> Integers:
    """Map the stream's node indices to node numbers; strangers, -1 and -2 all map to 0."""
    numbers = np.array([*(node_number(name) or 0 for name in stream.nodes), 0, 0])
    return np.where(numbers <= scenario.nodes, numbers, 0)


def _with_acks(stream: FrameStream) -> Iterator[tuple[Records, Integers]]:
    """Yield records, each with its ACK's length or 0. A chunk's end waits for the next chunk."""
    held = blank_records(0)
    for chunk in stream:
        records = np.concatenate([held, chunk.records], dtype=held.dtype)
        if len(records):
            settled = np.argmax(records["time"] >= records["time"][-1] - LONGEST_EXCHANGE_SECONDS)
            yield records[:settled], _ack_lengths(records)[:settled]
            held = records[settled:]
    yield held, _ack_lengths(held)


def _ack_lengths(records: Records) -> Integers:
    """Pair each frame that asks for an ACK with one of its sequence number, right after its end."""
    acks = records["kind"] == Kind.ACK
    if not acks.any():
        return np.zeros(len(records), np.int64)
    # One sorted axis holds a separate stretch of time for each sequence number.
    place = records["sequence"] * (np.ptp(records["time"]) + 1) + records["time"]
    order = np.argsort(place[acks])
    ack_places, lengths = place[acks][order], records["length"][acks][order]
    ends = place + records["length"] * BYTE_SECONDS
    following = np.searchsorted(ack_places, ends).clip(max=len(order) - 1)
    wait = ack_places[following] - ends
    answered = (records["ack_request"] == 1) & (wait >= 0) & (wait <= ACK_WAIT_SECONDS)
    return np.where(answered, lengths[following], 0).astype(np.int64)


def _changes(choices: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows in which a node's parent differs from its previous one."""
    return choices[choices["parent"] != choices.groupby("node")["parent"].shift()]


def _packets(hops: pd.DataFrame, scenario: Scenario) -> pd.DataFrame:
    """Follow each packet, known by its origin and UDP checksum, over its hops.

    The checksums of `hello N` recur 99 packets apart at the soonest, and after a reboot. So the
    same one, sent by its origin after a pause, is a new packet.
    """
    pause = min(30.0, 50 * scenario.traffic.interval)
    hops = hops.sort_values(["origin", "packet"], kind="stable")
    gap = hops.groupby(["origin", "packet"])["time"].diff()
    packet = (gap.isna() | ((gap > pause) & (hops["src"] == hops["origin"]))).cumsum()
    packets = hops.groupby(packet)[["time", "origin"]].first()
    ends = hops["time"] + (hops["length"] + PHY_HEADER_BYTES) * BYTE_SECONDS
    arrivals = ends.where(hops["acked"] & (hops["dst"] == ROOT)).groupby(packet).first()
    holders = hops["dst"].where(hops["acked"]).groupby(packet).last()
    return packets.assign(
        delay=arrivals - packets["time"], last=holders.fillna(packets["origin"]).astype(int)
    ).sort_values("time", ignore_index=True)
