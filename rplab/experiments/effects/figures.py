"""The figures of a run's page: the DODAG, the timeline and each node's energy."""

import math
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from rplab.experiments.effects.analysis import ATTACKED, BENIGN, DEFENDED, Effect
from rplab.experiments.effects.measures import measure
from rplab.experiments.effects.trace import routed_through
from rplab.reporting import Figure, dodag, style
from rplab.simulations.scenario import ROOT, Scenario

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

BLUE, ORANGE, GREEN, _, _, RED, _, GREY = style.COLOURS
LINES = {BENIGN: (BLUE, "--"), ATTACKED: (RED, "-"), DEFENDED: (GREEN, "-.")}
TIMELINE_STEPS = 45
TIMELINE = {
    "delivered": "Packets delivered a minute",
    "delivery_ratio": "Delivery ratio",
    "delay_ms": "Median delay (ms)",
    "hops": "Hops per delivered packet",
    "control": "Control frames a minute",
    "airtime": "Seconds on the air a minute",
    "parent_switches": "Parent switches a minute",
    "captured": "Nodes routing through an attacker",
}
RATES = ("delivered", "control", "airtime", "parent_switches", "retries")
PANEL = "#f5f5f5"
PAGE_INCHES = 9.6
BAR_X, BAR_Y = (-0.4, -0.4, 0.4, 0.4), (0, 1, 1, 0)
MOST_NODES_ABREAST = {3: 30, 2: 130}
"""The largest network whose numbers can be read with so many DODAGs side by side."""

Panel = tuple[str, str, float]  # its title, the run and the time


def dodag_figure(effect: Effect) -> Figure:
    """The parents at each node's true position: before the attack, and late in it."""
    period, nodes = effect.period, effect.scenario.nodes
    if period.attackers:
        panels = [
            ("Before the attack", ATTACKED, period.start),
            ("During the attack", ATTACKED, period.stop),
            ("Without the attack", BENIGN, period.stop),
        ]
    else:
        panels = [("At the end of the run", ATTACKED, period.stop)]
    panels = [p for p in (*panels, ("Defended", DEFENDED, period.stop)) if p[1] in effect.traces]
    width, height = np.ptp(effect.scenario.positions, axis=0)
    if width > 3 * height:
        columns, size = 1, (PAGE_INCHES, 0.6 + 1.3 * len(panels))
    else:
        fitting = (n for n, most in MOST_NODES_ABREAST.items() if nodes <= most)
        columns = min(next(fitting, 1), 2 if len(panels) == 4 else len(panels))
        side = min(PAGE_INCHES / columns, max(3.2, 0.7 * math.sqrt(nodes)))
        size = (max(5.5, side * columns), 0.6 + side * math.ceil(len(panels) / columns))
    caption = (
        "The DODAG. Each arrow points to the neighbour that a node last sent data or a DAO "
        "through, or to the attacker behind an invented one. Nodes that would overlap are drawn "
        "apart."
    )
    return Figure("effect-dodag", caption, partial(_draw_dodags, effect, panels, columns), size)


def _draw_dodags(effect: Effect, panels: list[Panel], columns: int, canvas: "Canvas") -> None:
    legend: dict[str, Any] = {}
    for number, (title, which, time) in enumerate(panels, 1):
        axes = canvas.add_subplot(math.ceil(len(panels) / columns), columns, number)
        _draw_dodag(axes, effect, which, time)
        axes.set_title(f"{title} ({time:g} s)")
        axes.add_artist(axes.patch).set(facecolor=PANEL, zorder=0)
        marks, roles = axes.get_legend_handles_labels()
        legend |= zip(roles, marks, strict=True)
    canvas.legend(
        legend.values(), legend.keys(), loc="outside lower center", ncols=7, markerscale=0.7
    )


def _draw_dodag(axes: Any, effect: Effect, which: str, time: float) -> None:
    scenario, attackers, trace = effect.scenario, effect.period.attackers, effect.traces[which]
    [parents], [via] = (trace.parents_at(np.array([time]), name) for name in ("parent", "via"))
    places = _positions_at(scenario, time)
    links = {node: parent for node, parent in enumerate(parents.tolist()) if parent}
    roles = {node: dodag.PLAIN if node in links else dodag.ORPHAN for node in places}
    roles |= dict.fromkeys(np.flatnonzero(routed_through(via, attackers)).tolist(), dodag.CAPTURED)
    if which == DEFENDED:
        roles |= {one.node: dodag.ISOLATED for one in effect.isolations if one.time <= time}
    roles |= dict.fromkeys(attackers, dodag.ATTACKER) | {ROOT: dodag.ROOT}
    roles |= {e.node: dodag.FAILED for e in scenario.events if e.kind == "fail" and e.time <= time}
    dodag.draw_map(axes, places, links, roles)


def _positions_at(scenario: Scenario, time: float) -> dict[int, dodag.Point]:
    moves = takewhile(lambda move: move.time <= time, scenario.moves())
    return dict(enumerate(scenario.positions, 1)) | {move.node: (move.x, move.y) for move in moves}


def timeline_figure(effect: Effect) -> Figure:
    """The main measures over the whole run, with the attack's bursts shaded."""
    caption = "The whole run."
    if effect.period.attackers:
        caption += " An attacker is active in the shaded part."
    if kinds := {event.kind.replace("_", " ") for event in effect.scenario.events}:
        caption += f" Dotted lines mark events: {', '.join(sorted(kinds))}."
    return Figure("effect-timeline", caption, partial(_draw_timeline, effect), (9, 7.5))


def _draw_timeline(effect: Effect, canvas: "Canvas") -> None:
    scenario = effect.scenario
    # A step shorter than the traffic's period would show the period and nothing else.
    steps = int(np.clip(scenario.duration // scenario.traffic.interval, 6, TIMELINE_STEPS))
    edges = np.linspace(0, scenario.duration, steps + 1)
    shown = TIMELINE.copy()
    if not effect.period.attackers:
        del shown["captured"]
        shown["retries"] = "Retransmissions a minute"
    grid = canvas.subplots(len(shown) // 2, 2, sharex=True)
    for which, trace in effect.traces.items():
        table = measure(trace, effect.period.attackers, edges)
        table[list(RATES)] *= 60 / np.diff(edges)[0]
        colour, dashes = LINES[which]
        for axes, name in zip(grid.flat, shown, strict=True):
            look = {"color": colour, "linestyle": dashes, "linewidth": 1.3}
            axes.stairs(table[name], edges, baseline=None, label=effect.title(which), **look)
    bursts = sorted({(a.start, min(a.stop, scenario.duration)) for a in scenario.attackers})
    for axes, title in zip(grid.flat, shown.values(), strict=True):
        spans = [(start, stop - start) for start, stop in bursts]
        axes.broken_barh(
            spans, (0, 1), transform=axes.get_xaxis_transform(), color="#ececec", zorder=0
        )
        for event in scenario.events:
            axes.axvline(event.time, color=GREEN if event.kind == "isolate" else GREY, ls=":")
        top = 1.08 * max(np.nanmax([0, *patch.get_data().values]) for patch in axes.patches) or 1
        axes.locator_params(nbins=5)
        axes.set(title=title, xlim=(0, scenario.duration), ylim=(-0.03 * top, top))
    for axes in grid[-1]:
        axes.set_xlabel("Simulated time (s)")
    canvas.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def radio_figure(effect: Effect) -> Figure:
    """What each node spent on frames."""
    caption = "Each node's time sending, and its mean power for traffic, over the whole run."
    return Figure("effect-radio", caption, partial(_draw_radio, effect), (9, 4))


def _draw_radio(effect: Effect, canvas: "Canvas") -> None:
    from matplotlib.collections import PolyCollection
    from matplotlib.ticker import MaxNLocator

    nodes = np.arange(1, effect.scenario.nodes + 1)
    attacker = np.isin(nodes, effect.period.attackers)
    titles = {"transmit_s": "Sending (s)", "milliwatts": "Power (mW)"}
    rows = canvas.subplots(2, sharex=True)
    for axes, (name, title) in zip(rows, titles.items(), strict=True):
        used = effect.energy[ATTACKED][name]
        corners = np.stack([nodes[:, None] + BAR_X, np.outer(used, BAR_Y)], axis=-1)[~attacker]
        bars = PolyCollection(
            list(corners), label=effect.title(ATTACKED), color=ORANGE, linewidth=0
        )
        axes.add_collection(bars).sticky_edges.y.append(0)  # `bar` takes a millisecond a node.
        if attacker.any():
            look = {"color": RED, "hatch": "///", "edgecolor": "white", "linewidth": 0}
            axes.bar(nodes[attacker], used[attacker], label="Attacker", **look)
        for which, marker in ((BENIGN, "o"), (DEFENDED, "^")):
            if which in effect.energy:
                look = {"color": LINES[which][0], "markersize": min(4, 300 / len(nodes) + 0.5)}
                axes.plot(effect.energy[which][name], marker, label=effect.title(which), **look)
        axes.autoscale_view()
        axes.set(ylabel=title, xlim=(0.3, len(nodes) + 0.7))
    rows[1].set_xlabel("Node")
    rows[1].xaxis.set_major_locator(MaxNLocator(31, integer=True, steps=[1, 2, 5, 10]))
    canvas.legend(*rows[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
