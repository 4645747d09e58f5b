"""What a run says about packets, parents and radios, whatever its engine.

A capture tells which address a frame had. `senders.txt` tells who really sent it, so a forged frame
moves no honest node's parent, and an attacker's ACK delivers nothing.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.errors import RplabError
from rplab.extract.captures.sources import open_frames
from rplab.extract.frames import INFINITE_RANK, Kind, blank_records
from rplab.extract.network import NetworkView, airtime
from rplab.simulations.runs import SENDERS_FILE, Run, node_number
from rplab.simulations.scenario import ROOT, Scenario

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

CONTROL = {kind.name.lower(): kind for kind in (Kind.DIS, Kind.DIO, Kind.DAO, Kind.DAO_ACK)}
KEPT_FIELDS = ("time", "length", "kind", "packet", "sequence", "hop_limit")
LONGEST_PAUSE = 30.0  # seconds for which a queue may hold a packet


@dataclass(frozen=True)
class Trace:
    """One run, reduced. Arrays by node are indexed by its number; index 0 stands for no node."""

    packets: pd.DataFrame
    """Honest data for the root: `time` first sent, `origin`, `last` holder, and unless it was
    lost, its `delay` and `hops`."""
    parents: pd.DataFrame
    """Changes of route, in order: `time`, `node`, its `parent`, the node `via` which its frames
    really go (both 0 once it has no route), and whether that is a `switch` of parent."""
    by_second: pd.DataFrame
    """The frames of each kind in `CONTROL`, the attackers' `own_control` frames among them, and
    the honest nodes' `retries` and `airtime`."""
    sending: Floats
    """Shape (nodes + 1,): seconds on the air during the whole run."""

    def parents_at(self, times: Floats, column: str = "parent") -> Iterator[Integers]:
        """Yield each node's `parent` or `via`, or 0, at each of these ascending times."""
        nodes, chosen = self.parents["node"].to_numpy(), self.parents[column].to_numpy()
        parents = np.zeros(len(self.sending), np.int64)
        applied = 0
        for known in np.searchsorted(self.parents["time"].to_numpy(), times, side="right"):
            parents[nodes[applied:known]] = chosen[applied:known]
            applied = known
            yield parents.copy()

    def delivered(self, start: float, stop: float) -> Integers:
        """Return, by node, how many of the packets that it sent in this time arrived."""
        packets = self.packets[self.packets["time"].between(start, stop, "left")]
        return np.bincount(packets["origin"][packets["delay"].notna()], minlength=len(self.sending))


def routed_through(parents: Integers, targets: list[int]) -> NDArray[np.bool_]:
    """Mark the other nodes whose chain of parents meets one of `targets`. Loops are harmless."""
    ancestor = parents.copy()
    ancestor[targets] = targets
    for _ in range(len(parents).bit_length()):
        ancestor = ancestor[ancestor]
    is_target = np.zeros(len(parents), bool)
    is_target[targets] = True
    return is_target[ancestor] & ~is_target


def read_trace(run: Run, attackers: list[int]) -> Trace:
    """Reduce a run's capture, chunk by chunk. All nodes but `attackers` are honest."""
    scenario = run.scenario
    seconds = int(np.ceil(scenario.duration))
    by_second = {
        name: np.zeros(seconds) for name in (*CONTROL, "own_control", "retries", "airtime")
    }
    sending = np.zeros(scenario.nodes + 1)
    unicasts, detached, acks = [], [], []
    for frames in _frames(run):
        second = np.clip(frames["time"], 0, seconds - 1).astype(np.int64)
        honest, on_air = ~frames["sender"].isin([0, *attackers]), airtime(frames["length"])
        amounts = {name: frames["kind"] == kind for name, kind in CONTROL.items()}
        amounts["own_control"] = frames["kind"].isin(CONTROL.values()) & ~honest
        amounts |= {"retries": frames["retry"] & honest, "airtime": on_air * honest}
        for name, amount in amounts.items():
            by_second[name] += np.bincount(second, amount, seconds)
        sending += np.bincount(frames["sender"], on_air, len(sending))
        routed = (frames["src"] > 0) & (frames["dst"] > 0) & (frames["data"] | frames["upward"])
        unicasts.append(frames[routed])
        detached.append(frames[frames["detached"] & (frames["sender"] == frames["src"])])
        answers = frames[frames["answered"] > 0]
        acks.append(answers["sender"].set_axis(answers.index - answers["answered"]))

    hops, acknowledgers = pd.concat(unicasts), pd.concat(acks)
    acknowledger = acknowledgers[~acknowledgers.index.duplicated()].reindex(hops.index)
    # Only an attacker answers for another address. Otherwise two frames shared a sequence number.
    addressed = acknowledger.notna() & ~acknowledger.isin(attackers)
    hops["holder"] = acknowledger.mask(addressed, hops["dst"])
    packets = _packets(hops[hops["data"]], scenario)
    return Trace(
        packets=packets[~packets["origin"].isin(attackers)],
        parents=_parents(hops[hops["upward"]], pd.concat(detached), scenario),
        by_second=pd.DataFrame(by_second),
        sending=sending,
    )


def _frames(run: Run) -> Iterator[pd.DataFrame]:
    """Yield chunks of frames, indexed by their place in the capture, with nodes by number.

    `src`, `dst` and `origin` may be invented addresses, which are beyond the last node's.
    """
    nodes, recorded, seen = run.scenario.nodes, _recorded_senders(run), 0
    stream = open_frames(run.capture)
    network = NetworkView(stream)
    for records in itertools.chain([blank_records(0)], (chunk.records for chunk in stream)):
        context, kind = network.observe(records, records["time"]), records["kind"]
        numbers = np.array([*(node_number(name) or 0 for name in stream.nodes), 0, 0])
        if recorded is None:  # An ACK names no sender, but the frame that it answers does.
            sender = numbers[np.where(kind == Kind.ACK, context["ack_sender"], records["src"])]
        else:
            sender = recorded[seen : seen + len(records)]
        if len(sender) < len(records):
            break
        columns = {name: numbers[records[name]] for name in ("src", "dst", "origin")}
        columns |= {name: records[name] for name in KEPT_FIELDS}
        columns |= {name: context[name] for name in ("upward", "answered")}
        columns |= {
            "sender": np.where(sender <= nodes, sender, 0),
            "retry": records["retry"] > 0,
            "data": (kind == Kind.UDP) & (numbers[records["destination"]] == ROOT),
            "detached": records["rank"] == INFINITE_RANK,
        }
        yield pd.DataFrame(columns, pd.RangeIndex(seen, seen := seen + len(records)))
    if recorded is not None and len(recorded) != stream.kinds.total():
        raise RplabError(
            f"{run.folder / SENDERS_FILE} doesn't have one line for each frame that was read. "
            "Delete it to measure the run by the frames' addresses."
        )


def _recorded_senders(run: Run) -> NDArray[np.uint16] | None:
    path = run.folder / SENDERS_FILE
    if not path.is_file() or not path.stat().st_size:
        return None
    try:
        return np.loadtxt(path, np.uint16, ndmin=1)
    except ValueError as error:
        raise RplabError(f"{path} must hold one node's number a line: {error}") from None


def _parents(upward: pd.DataFrame, detached: pd.DataFrame, scenario: Scenario) -> pd.DataFrame:
    """A node's parent is where it sends packets up, until it fails or says that it has no route.

    An invented parent is shown as the attacker that answers for it.
    """
    own = upward[upward["sender"] == upward["src"]]
    # A retry may still go to the former parent.
    own = own[own["dst"] == own["dst"].mask(own["retry"]).groupby(own["src"]).ffill()]
    before = own.groupby("src")["dst"].shift()
    via = own["holder"].groupby([own["src"], own["dst"]]).ffill().fillna(own["dst"]).astype(int)
    via = via.where(via <= scenario.nodes, 0)
    chosen = pd.DataFrame(
        {
            "time": own["time"],
            "node": own["src"],
            "parent": own["dst"].where(own["dst"] <= scenario.nodes, via),
            "via": via,
            "switch": before.notna() & (before != own["dst"]),
        }
    )
    failures = [(event.time, event.node) for event in scenario.events if event.kind == "fail"]
    ends = np.reshape([*detached[["time", "src"]].to_numpy(), *failures], (-1, 2))
    gone = pd.DataFrame({"time": ends[:, 0], "node": ends[:, 1].astype(int)})
    rows = pd.concat([chosen, gone.assign(parent=0, via=0, switch=False)])
    rows = rows.sort_values("time", kind="stable", ignore_index=True)
    route = rows[["parent", "via"]]
    is_new = (route != route.groupby(rows["node"]).shift()).any(axis=1) | rows["switch"]
    return rows[is_new].reset_index(drop=True)


def _packets(hops: pd.DataFrame, scenario: Scenario) -> pd.DataFrame:
    """Follow each packet, known by its origin and UDP checksum, over its hops.

    Checksums recur, and some applications repeat a payload. So the same one is a new packet if its
    origin sends it with another sequence number, or after a pause. A forged packet is left out. A
    frame that comes out of a tunnel is a copy, and begins no packet.
    """
    bursts = [event.setting("interval") for event in scenario.events if event.kind == "burst"]
    pause = min(LONGEST_PAUSE, 50 * min(*scenario.send_intervals(), *bursts))
    same = ["origin", "packet"]
    hops = hops.sort_values(same, kind="stable")
    gap = hops.groupby(same)["time"].diff()
    # A node may have to relay what was forged in its name, with a lower hop limit.
    is_fresh = hops["hop_limit"] == hops.groupby(same)["hop_limit"].transform("max")
    at_origin, forged = is_fresh & (hops["src"] == hops["origin"]), hops["sender"] != hops["src"]
    is_repeat = hops.duplicated([*same, "src", "dst", "sequence"]) & (gap <= pause)
    packet = (gap.isna() | (at_origin & ~is_repeat)).cumsum()

    packets = hops.assign(forged=forged).groupby(packet)[["time", "origin", "forged"]].first()
    ends = hops["time"] + airtime(hops["length"])
    arrivals = ends.where(hops["holder"] == ROOT).groupby(packet).first()
    links = hops[["src", "dst"]].assign(packet=packet)[hops["holder"].notna()].drop_duplicates()
    packets = packets.assign(
        delay=arrivals - packets["time"],
        hops=links.groupby("packet").size().reindex(packets.index).where(arrivals.notna()),
        last=hops["holder"].groupby(packet).last().fillna(packets["origin"]).astype(int),
    )
    genuine = ~packets.pop("forged") & packets["origin"].between(1, scenario.nodes)
    return packets[genuine].sort_values("time", ignore_index=True)
