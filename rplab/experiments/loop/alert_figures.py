"""The figures of ``detect --report``."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from textwrap import fill, shorten

import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from rplab.detection.alerts import Alert
from rplab.detection.overview import MALICIOUS, SCORE, WINDOWS, Overview
from rplab.detection.wording import elapsed_end, suspect
from rplab.extract.captures.addresses import short_names
from rplab.extract.features import describe
from rplab.reporting import Figure, style
from rplab.reporting.dodag import ATTACKER, GREY, INK, draw_tree

MOST_DRAWN, MOST_LANES = 150, 20
_LABEL = 28  # characters
_TIME = "Seconds since the capture began"


def dodag(name: str, parents: Mapping[str, str], alerts: Sequence[Alert]) -> Figure:
    """Who is whose parent, with the suspects marked."""
    suspects = list(dict.fromkeys(alert.node for alert in alerts if alert.node))[:MOST_LANES]
    everyone = {*parents, *parents.values(), *suspects}
    drawn = everyone if len(everyone) <= MOST_DRAWN else _around(suspects, parents)
    links = {node: up for node, up in parents.items() if node in drawn and up in drawn}
    caption = "Each node points to the last parent that it was seen to use."
    caption += " Diamonds are suspects." * bool(suspects)
    if len(drawn) < len(everyone):
        caption += f" Only {len(drawn)} of {len(everyone):,} nodes are drawn, the suspects' first."
    labels = short_names(drawn)
    return Figure(
        name, caption, lambda canvas: draw_tree(canvas.add_subplot(), links, labels, suspects)
    )


def _around(suspects: Collection[str], parents: Mapping[str, str]) -> set[str]:
    """The suspects, their ways to the root and their children. Without suspects, any nodes."""
    found = dict.fromkeys(suspects or islice(parents, MOST_DRAWN // 2))
    for node in list(found):
        while node in parents and parents[node] not in found:
            found[node := parents[node]] = None
    found |= dict.fromkeys(node for node, up in parents.items() if up in suspects)
    return set(islice(found, MOST_DRAWN))


def timeline(name: str, overview: Overview, alerts: Sequence[Alert]) -> Figure:
    """The windows over time, and a lane of alerts for each suspect."""
    everyone = {alert.node: suspect(alert) for alert in alerts}
    lanes = list(everyone)[:MOST_LANES]
    shown = [alert for alert in alerts if alert.node in lanes]
    height = 0.25 * len(lanes) + 0.2

    def draw(canvas: Canvas) -> None:
        ratios = [1.4, height][: 1 + bool(lanes)]
        rows = canvas.subplots(len(ratios), sharex=True, squeeze=False, height_ratios=ratios)[:, 0]
        for column, label, colour in ((WINDOWS, "All", "#cccccc"), (MALICIOUS, "Malicious", INK)):
            rate = overview.total(column) / overview.bin_seconds
            rows[0].stairs(rate, overview.edges, fill=True, color=colour, label=label)
        rows[0].set(ylabel="Windows a second", xlim=overview.edges[[0, -1]])
        rows[-1].set_xlabel(_TIME)
        for index, attack in enumerate(dict.fromkeys(alert.attack for alert in shown)):
            own = [alert for alert in shown if alert.attack == attack]
            lane, left = [lanes.index(a.node) for a in own], [a.elapsed for a in own]
            for one in set(lane):
                spans = [(a.elapsed, a.end - a.start) for a in own if a.node == lanes[one]]
                label = attack[:_LABEL] * (one == lane[0])
                look = style.bar(index) | {"edgecolor": "white", "linewidth": 0, "label": label}
                rows[1].broken_barh(spans, (one - 0.3, 0.6), facecolor=look.pop("color"), **look)
            raised = np.add(left, [a.raised - a.start for a in own])
            rows[1].plot(raised, lane, "|", color=INK, markersize=14)
        if lanes:
            rows[1].set_yticks(range(len(lanes)), [everyone[node][:_LABEL] for node in lanes])
            rows[1].set_ylim(len(lanes) - 0.5, -0.5)
        canvas.legend(loc="outside upper center", ncols=6, fontsize=8)

    caption = f"Windows in bins of {overview.bin_seconds:,} s."
    caption += " Each bar is an alert, with a stroke where it was raised." * bool(lanes)
    caption += f" The first {MOST_LANES} suspects are shown." * (len(everyone) > MOST_LANES)
    return Figure(name, caption, draw, (8, 2.2 + height * bool(lanes)))


def evidence(overview: Overview, alert: Alert) -> Figure:
    """The score and the features that stood out, for the suspect and for all other nodes."""
    titles = {SCORE: "Score"} | {name: describe(name) for name in alert.features}
    middles = overview.edges[1:] - overview.bin_seconds / 2

    def draw(canvas: Canvas) -> None:
        panels = canvas.subplots(1, len(titles), sharex=True, squeeze=False)[0]
        for axes, (column, title) in zip(panels, titles.items(), strict=True):
            own, others = overview.means(column, alert.node)
            axes.axvspan(alert.elapsed, elapsed_end(alert), color="#fbe9d0", lw=0, label="Alert")
            axes.plot(middles, others, color=GREY, lw=1, label="Others" if alert.node else "All")
            if alert.node:
                axes.plot(middles, own, ".", color=ATTACKER.fill, label=suspect(alert)[:_LABEL])
            axes.set_title(fill(shorten(title, 2 * _LABEL), _LABEL), fontsize=8)
            axes.xaxis.set_major_locator(MaxNLocator(3))
        canvas.supxlabel(_TIME, fontsize=9)
        style.legend_above(canvas, panels[0])

    caption = f"Means over each {overview.bin_seconds:,} s."
    return Figure(f"alert-{alert.id}", caption, draw, (8, 2.2))
