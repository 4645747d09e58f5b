"""Drawings of a DODAG: an arrow from each node to its parent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Node = TypeVar("Node", int, str)
Point = tuple[float, float]
INK, GREY = "#222222", "#666666"
SMALLEST_LABELLED, SMALLEST_MARKED = 7, 6  # points across a node
LARGEST = 16.0
ARROW_TIP = 0.8  # of the way to the parent
CLEARANCE = 1.8  # nodes' widths between two centres, which leaves room for an arrow
COVERED = 0.45  # of a map, by each node's square of clearance
SEPARATING_ROUNDS = 40


class Role(NamedTuple):
    """How some nodes are drawn. Their labels stay legible in greyscale."""

    title: str
    marker: str
    fill: str
    ink: str = INK


ROOT = Role("Root", "s", INK, "white")
ATTACKER = Role("Attacker", "D", "#8c2d04", "white")
CAPTURED = Role("Routes through an attacker", "h", "#f7cd73")
ORPHAN = Role("No parent seen", "o", "#cccccc")
ISOLATED = Role("Isolated", "p", "#9ecae1")
FAILED = Role("Failed", "8", GREY, "white")
PLAIN = Role("Node", "o", "white")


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


def draw_tree(
    axes: Axes, parents: Mapping[str, str], labels: Mapping[str, str], attackers: Collection[str]
) -> None:
    """Draw the nodes in `labels` as a tree, as large as they fit."""
    places = tree_layout(labels, parents)
    columns, rows = np.ptp([*places.values()], axis=0) + 1
    width, height = _room(axes)
    size = max(2.0, min(19.0, width / columns, 0.6 * height / rows))
    roles = {node: ATTACKER if node in attackers else PLAIN for node in places}
    draw_dodag(axes, places, parents, roles, size, labels)


def draw_map(
    axes: Axes, places: Mapping[int, Point], parents: Mapping[int, int], roles: Mapping[int, Role]
) -> None:
    """Draw nodes to scale at their positions, but for moving apart those that would overlap."""
    points, room = np.array([*places.values()], float), _room(axes)
    scale = float(np.min(room / np.maximum(np.ptp(points, axis=0), 1e-9)))  # points a metre
    size = float(np.clip(np.sqrt(COVERED * room.prod() / len(points)) / CLEARANCE, 2, LARGEST))
    if size >= SMALLEST_LABELLED:
        points = separated(points, CLEARANCE * size / scale)
    moved = {node: (x, y) for node, (x, y) in zip(places, points.tolist(), strict=True)}
    draw_dodag(axes, moved, parents, roles, size)
    axes.set_aspect("equal", adjustable="datalim")


def separated(points: NDArray[np.float64], gap: float) -> NDArray[np.float64]:
    """Push each two points apart until they are about `gap` from each other."""
    turns = np.arange(len(points))  # Points in one place part in different directions.
    points = np.array(points + 1e-3 * gap * np.column_stack([np.cos(turns), np.sin(turns)]))
    for _ in range(SEPARATING_ROUNDS):
        offsets = points[:, None] - points
        distances = np.hypot(*offsets.T) + np.eye(len(points))
        points += ((gap / distances - 1).clip(0)[..., None] * offsets).sum(axis=1) / 2
    return points


def _room(axes: Axes) -> NDArray[np.float64]:
    """The width and height of the axes in points."""
    return np.array(np.multiply(axes.bbox.size, 72 / axes.figure.dpi))


def draw_dodag(
    axes: Axes,
    places: Mapping[Node, Point],
    parents: Mapping[Node, Node],
    roles: Mapping[Node, Role],
    size: float,
    labels: Mapping[Node, str] | None = None,
) -> None:
    """Draw nodes at their places, `size` points across, each role with its title for a legend."""
    from matplotlib.collections import LineCollection

    links = np.reshape([(places[node], places[up]) for node, up in parents.items()], (-1, 2, 2))
    starts, steps = links[:, 0], ARROW_TIP * (links[:, 1] - links[:, 0])
    axes.add_collection(LineCollection(list(links), color=GREY, linewidth=0.5), autolim=False)
    axes.quiver(
        *starts.T, *steps.T, angles="xy", scale_units="xy", scale=1,
        units="inches", width=0.001 * min(size, 12), headwidth=5, color=GREY,
    )  # fmt: skip
    for role in (ROOT, ATTACKER, CAPTURED, ISOLATED, FAILED, ORPHAN, PLAIN):
        if points := [places[node] for node in places if roles[node] == role]:
            area = max(size, SMALLEST_MARKED * (role == ATTACKER)) ** 2
            x, y = np.transpose(points)
            axes.scatter(
                x, y, area, role.fill, marker=role.marker,
                edgecolors=INK, lw=0.5, zorder=3, label=role.title,
            )  # fmt: skip
    for node, place in places.items() if size >= SMALLEST_LABELLED else ():
        text = labels[node] if labels else str(node)
        font = min(7.5, 0.6 * size, 1.6 * size / len(text))
        look = {"ha": "center", "va": "center_baseline", "size": font, "c": roles[node].ink}
        axes.text(*place, text, look, in_layout=False)
    axes.margins(0.05)
    axes.autoscale_view()
    axes.set_axis_off()
