"""An `Inspection` in words, tables and figures."""

from __future__ import annotations

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rplab.errors import counted, listed
from rplab.extract.captures.addresses import short_names
from rplab.extract.frames import REASONS, Kind
from rplab.extract.summary import LONG_GAP, Dodag, Inspection, Node
from rplab.reporting import Figure, Report, Section, Table, style
from rplab.reporting.dodag import draw_tree

if TYPE_CHECKING:
    import matplotlib.figure

KIND_NAMES = {kind: kind.name.replace("_", "-") for kind in Kind} | {
    Kind.UNDECODED: "Undecoded",
    Kind.ICMP: "Other ICMPv6",
    Kind.BEACON: "Beacon",
    Kind.FRAGMENT: "Fragment",
    Kind.OTHER: "Other",
}
MODES = {0: "no downward routes", 1: "non-storing", 2: "storing", 3: "storing with multicast"}
OBJECTIVES = {0: "OF0", 1: "MRHOF"}
NODE_KINDS = (Kind.DIS, Kind.DIO, Kind.DAO, Kind.UDP)
MAX_NODES_SHOWN, BUSIEST_SHOWN = 1000, 100
"""Past the first number of addresses, most are likely forged, and at most the second are shown."""
MAX_DODAGS_NAMED = 8
MAX_SENDERS_NAMED = 4
YEAR = 365.25 * 86400


def describe(found: Inspection) -> Report:
    """Lay out a summary as a report."""
    sections = []
    attackers = {attacker.node for attacker in found.labels.attackers} if found.labels else set()
    nodes, parents = _shown(found, attackers)
    labels = short_names({*nodes, *parents, *parents.values()})
    if nodes:
        caption = "What each node transmitted, and its last state."
        sections.append(Section("Nodes", [Table("nodes", caption, _nodes(found, nodes, labels))]))
    if parents:
        dodag = Figure(
            "dodag",
            "Each node points to the last parent it was seen to use. "
            "Nodes are labelled by their Cooja number, or by the end of their address."
            + (" Diamonds are labelled as attackers." if attackers else ""),
            lambda figure: draw_tree(figure.add_subplot(), parents, labels, attackers),
            (8, 4.5),
        )
        sections.insert(0, Section("DODAG", [dodag]))
    if found.frames:
        mix = Table("messages", "Frames by kind, with retries.", _mix(found), {"Share": ".1%"})
        timeline = Figure(
            "timeline",
            f"Frames a second, in bins of {found.bin_seconds} s. Each kind has its own scale.",
            lambda figure: _draw_timeline(figure, found),
            (8, 0.6 + 0.7 * len(found.stream.kinds)),
        )
        sections.append(Section("Messages", [mix, timeline]))
    findings = _findings(found) + _left_out(found, nodes)
    return Report("/".join(Path(found.stream.name).parts[-2:]), findings, sections)


def _shown(found: Inspection, attackers: set[str]) -> tuple[dict[str, Node], dict[str, str]]:
    """The nodes of the table, and the parents of the drawing."""
    if len(found.nodes.keys() | found.parents.keys()) <= MAX_NODES_SHOWN:
        return found.nodes, found.parents
    frames = Counter({name: node.kinds.total() for name, node in found.nodes.items()})
    most = dict(frames.most_common(BUSIEST_SHOWN))
    fewest = min(most.values(), default=0)  # Thousands may tie with the last.
    busiest = [name for name, count in most.items() if count > fewest] or most
    names = sorted(found.nodes.keys() & {*busiest, *attackers})
    parents = {name: found.parents[name] for name in names if name in found.parents}
    return {name: found.nodes[name] for name in names}, parents


def _left_out(found: Inspection, shown: dict[str, Node]) -> list[str]:
    frames = [node.kinds.total() for name, node in found.nodes.items() if name not in shown]
    if not frames:
        return []
    return [
        f"The table and the drawing show only the busiest. The other {len(frames):,} addresses "
        f"sent {counted(sum(frames), 'frame')}, at most {max(frames):,} each. "
        "'rplab extract --frames' lists them all."
    ]


def _findings(found: Inspection) -> list[str]:
    stream = found.stream
    if not found.frames:
        return [f"{stream.name} holds no frames.", *stream.notes]
    retries = sum(node.retries for node in found.nodes.values())
    mix = (f"{count:,} {KIND_NAMES[kind]}" for kind, count in stream.kinds.most_common() if kind)
    findings = [
        f"{found.frames:,} frames from {counted(len(found.nodes), 'node')} over "
        f"{found.duration:,.0f} s ({stream.format}). {retries / found.frames:.1%} are retries."
    ]
    if why := stream.why_no_rpl():
        findings.append(why)
    else:
        share = stream.undecoded.total() / found.frames
        findings.append(f"Messages: {', '.join(mix)}.")
        findings.append(
            f"{share:.1%} of the frames are undecoded: {stream.undecoded_summary()}."
            if share
            else "No frame is undecoded."
        )
    largest = sorted(found.dodags.items(), key=lambda item: -len(item[1].members))
    findings += [_dodag(*key, dodag) for key, dodag in largest[:MAX_DODAGS_NAMED]]
    if len(largest) > MAX_DODAGS_NAMED:
        findings.append(f"There are {len(largest):,} DODAGs in all.")
    findings += _tsch(found)
    if found.labels:
        named = dict.fromkeys(f"{one.node} ({one.attack})" for one in found.labels.attackers)
        findings.append(f"Labelled attackers: {', '.join(named) or 'none'}.")
    return [*findings, _clock(found), *stream.notes]


def _dodag(identifier: str, instance: int, dodag: Dodag) -> str:
    settings, facts = dodag.settings, [counted(len(dodag.members), "node")]
    if "mode" in settings:
        facts.append(MODES.get(settings["mode"], f"mode {settings['mode']}"))
    if "objective" in settings:
        facts.append(OBJECTIVES.get(settings["objective"], f"objective {settings['objective']}"))
    if "min_hop_rank_increase" in settings:
        facts.append(f"minimum rank increase {settings['min_hop_rank_increase']}")
    if "interval_min" in settings:
        shortest, doublings = 2 ** settings["interval_min"] / 1000, settings["interval_doublings"]
        facts.append(f"Trickle from {shortest:g} s with {counted(doublings, 'doubling')}")
    if len(dodag.versions) == 1:
        facts.append(f"version {next(iter(dodag.versions))}")
    elif dodag.versions:
        later = list(dodag.versions.values())[1:]
        first = max(later, key=later.count)
        facts.append(
            f"{len(dodag.versions)} versions, {later.count(first)} of them "
            f"first announced by {first}"
        )
    name = f"DODAG {identifier}" if identifier else "DIO senders"
    return f"{name}{f', instance {instance}' if instance >= 0 else ''}: {', '.join(facts)}."


def _tsch(found: Inspection) -> list[str]:
    slots = found.slots
    if not slots.first_beacons:
        return []
    length = f" with slots of {slots.slot_seconds * 1000:.1f} ms" if slots.slot_seconds else ""
    joined = max(slots.first_beacons.values()) - found.start
    findings = [
        f"TSCH{length}: beacons from {counted(len(slots.first_beacons), 'node')}, the last of "
        f"which began after {joined:,.0f} s, and {counted(slots.keep_alives, 'keep-alive')}."
    ]
    if slots.out_of_step:
        senders = [f"{name} ({count:,})" for name, count in slots.out_of_step.most_common()]
        findings.append(
            f"Beacons whose slot number contradicts those of {next(iter(slots.first_beacons))}: "
            f"{listed(senders, MAX_SENDERS_NAMED)}. Forgery does that, as do a restart of the "
            "network, a second network, and timestamps that are half a slot off."
        )
    return findings


def _clock(found: Inspection) -> str:
    text = f"The clock starts at {found.start:.0f} s"
    if YEAR < found.start < 1000 * YEAR:
        text += f" ({datetime.fromtimestamp(found.start, UTC):%Y-%m-%d %H:%M:%S} UTC)"
    if found.backward_steps:
        text += f", steps backwards {counted(found.backward_steps, 'time')}"
    if found.long_gaps:
        text += (
            f", and makes {counted(found.long_gaps, 'jump')} of over {LONG_GAP:.0f} s, "
            "which the duration leaves out"
        )
    return text + "."


def _nodes(found: Inspection, nodes: dict[str, Node], labels: dict[str, str]) -> pd.DataFrame:
    rows = [
        {
            "Node": labels[name],
            "Address": name,
            "Parent": labels.get(found.parents.get(name, ""), ""),
            "Rank": node.rank,
            "Version": node.version,
            "Frames": node.kinds.total(),
            **{KIND_NAMES[kind]: node.kinds[kind] for kind in NODE_KINDS},
            "Retries": node.retries,
            "Forwarded": node.forwarded,
        }
        for name, node in nodes.items()
    ]
    table = pd.DataFrame(rows).astype({"Rank": "Int64", "Version": "Int64"})
    return table if "hop_flags" in found.stream.fields else table.drop(columns="Forwarded")


def _mix(found: Inspection) -> pd.DataFrame:
    rows = [(KIND_NAMES[kind], count) for kind, count in found.stream.kinds.most_common() if kind]
    rows += [(f"Undecoded: {REASONS[why]}", n) for why, n in found.stream.undecoded.most_common()]
    table = pd.DataFrame(rows, columns=["Kind", "Frames"])
    return table.assign(Share=table["Frames"] / found.frames)


def _draw_timeline(figure: matplotlib.figure.Figure, found: Inspection) -> None:
    kinds = sorted(found.stream.kinds)
    bins = int(found.duration // found.bin_seconds) + 1
    rows = figure.subplots(len(kinds), sharex=True, squeeze=False)[:, 0]
    for axes, kind in zip(rows, kinds, strict=True):
        rate = found.timeline[:bins, kind] / found.bin_seconds
        axes.stairs(
            rate, np.arange(bins + 1) * found.bin_seconds, fill=True, color=style.COLOURS[0]
        )
        axes.set_ylabel(KIND_NAMES[kind], rotation=0, ha="right", va="center")
        axes.margins(x=0)
    rows[-1].set_xlabel("Seconds since the first frame")
    figure.align_ylabels()
