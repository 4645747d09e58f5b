"""The DODAG as a listener sees it: who is whose parent, and a drawing of that."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rplab.extract.frames import ABSENT, DOWN, FrameStream, Kind, Records

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Point = tuple[float, float]
SMALLEST_LABELLED = 7  # points across a node
INK, GREY, MARK, PALE = "#222222", "#777777", "#d55e00", "#dcecf5"


class Parents:
    """Each node's latest parent, in the frames given to `add` so far.

    The parent is the neighbour to which a node sends a DAO or an upward packet. A node that is
    never heard doing so has the parent that it names in its non-storing DAO.
    """

    def __init__(self, stream: FrameStream) -> None:
        self._stream = stream
        self._heard: dict[int, int] = {}
        self._named: dict[int, int] = {}

    def add(self, records: Records) -> None:
        """Take in the next frames of the stream."""
        kind, flags = records["kind"], records["hop_flags"]
        dao = (kind == Kind.DAO) & (records["lifetime"] != 0)
        upward = (flags != ABSENT) & (flags & DOWN == 0) & (records["segments_left"] == ABSENT)
        upward &= (kind != Kind.DAO) & (kind != Kind.DAO_ACK)
        # Without a link header, `dst` is the DAO's far end, which needn't be a neighbour.
        one_hop = (records["sequence"] != ABSENT) | (records["ack_request"] == 1)
        one_hop |= (records["parent"] == ABSENT) & ("parent" in self._stream.fields)
        self._heard |= _latest(records["src"], records["dst"], (dao | upward) & one_hop)
        self._named |= _latest(records["origin"], records["parent"], dao)

    def by_name(self) -> dict[str, str]:
        """Map each node that has a parent to it."""
        names = self._stream.nodes
        return {names[node]: names[up] for node, up in (self._named | self._heard).items()}


def _latest(
    nodes: NDArray[np.int32], parents: NDArray[np.int32], chosen: NDArray[np.bool_]
) -> dict[int, int]:
    chosen = chosen & (nodes >= 0) & (parents >= 0) & (nodes != parents)
    distinct, last = np.unique(nodes[chosen][::-1], return_index=True)
    return dict(zip(distinct.tolist(), parents[chosen][::-1][last].tolist(), strict=True))


def short_names(nodes: Iterable[str]) -> dict[str, str]:
    """Label nodes by their Cooja numbers, or else by as much of the address as tells them apart."""
    names = list(nodes)
    numbers = {name: _cooja_number(name) for name in names}
    counts = Counter(numbers.values())
    size = next((n for n in (5, 8, 11, 14) if len({m[-n:] for m in names}) == len(names)), None)
    return {
        name: str(number)
        if number and counts[number] == 1
        else name[-size:] if size and ":" in name else name
        for name, number in numbers.items()
    }  # fmt: skip


def _cooja_number(name: str) -> int | None:
    groups = name.split(":")
    if not re.fullmatch(r"([0-9a-f]{2}:){7}[0-9a-f]{2}", name):
        return None
    if groups[:3] == ["00", "12", "74"] and groups[3] == groups[6] == groups[7]:  # Sky motes
        return int(groups[7], 16)
    if groups == groups[:2] * 4 or groups[:6] == ["c1", "0c", "00", "00", "00", "00"]:  # and Z1
        return int(groups[6] + groups[7], 16)
    return None


def tree_layout(nodes: Iterable[str], parents: Mapping[str, str]) -> dict[str, Point]:
    """Place leaves side by side, each parent above its children, and depth d at y = -d.

    A loop hangs from one of its own nodes.
    """
    everyone = sorted({*nodes, *parents, *parents.values()})
    children = defaultdict(list)
    for node in sorted(parents):
        children[parents[node]].append(node)
    tops = [node for node in everyone if node not in parents]
    tops.sort(key=lambda node: node not in children)
    places: dict[str, Point] = {}
    seen: set[str] = set()
    leaves = 0
    for top in (*tops, *everyone):
        climbed = set()
        while top in parents and top not in climbed and top not in seen:
            climbed.add(top)
            top = parents[top]
        pending = [(top, 0, False)]
        while pending:
            node, depth, visited = pending.pop()
            if visited:
                below = [places[child][0] for child in children[node] if child in places]
                places[node] = ((below[0] + below[-1]) / 2 if below else leaves, -depth)
                leaves += not below
            elif node not in seen:
                seen.add(node)
                pending.append((node, depth, True))
                pending += [(child, depth + 1, False) for child in reversed(children[node])]
    return places


def draw_dodag(
    axes: Axes, parents: Mapping[str, str], nodes: Iterable[str] = (), marked: Collection[str] = ()
) -> None:
    """Draw an arrow from each node to its parent, with the `marked` nodes as dark squares.

    `nodes` adds those that have no link. A large DODAG is drawn with dots and lines alone.
    """
    from matplotlib.collections import LineCollection

    places = tree_layout(nodes, parents)
    links = [(places[node], places[parent]) for node, parent in parents.items()]
    columns, rows = np.ptp([*places.values()], axis=0) + 1
    width, height = np.array(axes.bbox.size) * 72 / axes.figure.dpi
    size = max(2.0, min(19.0, width / columns, 0.6 * height / rows))
    for is_marked, marker, colour in ((False, "o", PALE), (True, "s", MARK)):
        points = [place for node, place in places.items() if (node in marked) == is_marked]
        x, y = np.reshape(points, (-1, 2)).T
        area = max(size, 6 * is_marked) ** 2
        axes.scatter(x, y, area, colour, marker=marker, edgecolors=INK, lw=0.6, zorder=2)
    axes.margins(0.05, 0.08)
    axes.set_axis_off()
    if size < SMALLEST_LABELLED:
        axes.add_collection(LineCollection(links, colors=GREY, linewidths=0.4, zorder=1))
        return
    gap = size / 2 + 1
    arrow = {"arrowstyle": "-|>", "color": GREY, "shrinkA": gap, "shrinkB": gap, "lw": 0.8}
    for start, end in links:
        axes.annotate("", end, start, arrowprops=arrow, zorder=1)
    for node, text in short_names(places).items():
        font = min(8.0, 0.6 * size, 1.6 * size / len(text))
        colour = "white" if node in marked else INK
        axes.text(*places[node], text, ha="center", va="center_baseline", size=font, color=colour)
