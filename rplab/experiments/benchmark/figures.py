"""The benchmark's figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rplab.experiments.benchmark.methods import JOINT
from rplab.reporting import style

_LEAST_SPAN = 0.05  # of an axis of F1, or noise would look like a trend
PANELS_IN_A_ROW = 3
_MOST_NUMBERED = 10
"""A larger matrix has no room for its numbers."""
_DARK = 0.6
_LETTERS_ACROSS = 50


def ranking(board: pd.DataFrame, figure: Figure) -> None:
    """Each method's final F1 with its interval, on a band for each group."""
    axes, places = figure.subplots(), np.arange(len(board))
    at_once = (board.strategy == JOINT).to_numpy()
    for index, label in enumerate(["one task after another", "all tasks at once"]):
        own, at = board[at_once == index], places[at_once == index]
        look: dict[str, Any] = style.line(index) | {"linestyle": "none"}
        reach = np.minimum(own.margin.fillna(0).to_numpy(), [own.final_f1, 1 - own.final_f1])
        axes.errorbar(own.final_f1, at, xerr=reach.clip(min=0), label=label, **look)
    for group in board.group.unique()[::2]:
        at = places[board.group == group]
        axes.axhspan(at[0] - 0.5, at[-1] + 0.5, color="#f0f0f0", zorder=0, linewidth=0)
    axes.set_yticks(places, board.index, fontsize=8)
    axes.set(xlabel="Final F1", ylim=(len(board) - 0.5, -0.5))
    axes.grid(axis="x")
    style.legend_above(figure, axes)


def forgetting(board: pd.DataFrame, figure: Figure) -> None:
    """The two parts of each method's forgetting, side by side, since either may be negative."""
    axes, places = figure.subplots(), np.arange(len(board))
    parts = {"forgetting_recall": "attacks now missed", "forgetting_precision": "new false alarms"}
    for index, (column, label) in enumerate(parts.items()):
        axes.barh(places + 0.4 * index - 0.2, board[column], 0.4, label=label, **style.bar(index))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(places, board.index, fontsize=8)
    axes.set(xlabel="F1 lost since a task's best", ylim=(len(board) - 0.5, -0.5))
    axes.grid(axis="x")
    style.legend_above(figure, axes)


def curves(lines: Mapping[str, pd.Series], x_label: str, y_label: str, figure: Figure) -> None:
    """A line for each series, over its index."""
    axes = figure.subplots()
    for index, (label, line) in enumerate(lines.items()):
        axes.plot(line.index, line, label=label, **style.line(index))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    low, high = axes.get_ylim()
    axes.set(
        xlabel=x_label, ylabel=y_label, ylim=(min(low, high - _LEAST_SPAN), high + _LEAST_SPAN / 10)
    )
    axes.grid()
    style.legend_above(figure, axes)


def matrices(scores: Mapping[str, pd.DataFrame], x_label: str, figure: Figure) -> None:
    """A panel for each table of `step`, `position` and `f1`, with the mean over its orders."""
    columns = min(PANELS_IN_A_ROW, len(scores))
    for number, (title, own) in enumerate(scores.items(), 1):
        axes = figure.add_subplot(-(-len(scores) // columns), columns, number)
        matrix = own.pivot_table("f1", "step", "position").to_numpy()
        steps, tasks = matrix.shape
        extent = (0.5, tasks + 0.5, steps + 0.5, 0.5)
        image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, extent=extent, aspect="auto")
        if max(steps, tasks) <= _MOST_NUMBERED:
            _write_numbers(axes, matrix, 1, 10 - tasks / 2)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(_MOST_NUMBERED - 2, integer=True))
        axes.set(xlabel=x_label, ylabel="After step")
        axes.set_title(title, fontsize=8)
    figure.colorbar(image, ax=figure.axes, label="F1", shrink=0.8)


def by_task(table: pd.DataFrame, figure: Figure) -> None:
    """The final F1 of the methods in the rows, on the tasks in the columns."""
    axes, tasks = figure.subplots(), table.shape[1]
    image = axes.imshow(table, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if has_room := tasks <= 2 * _MOST_NUMBERED:
        _write_numbers(axes, table.to_numpy(), 0, 5.5 if tasks > _MOST_NUMBERED else 8)
    else:
        figure.colorbar(image, label="F1")
    turn = 0 if tasks * max(len(name) + 1 for name in table.columns) <= _LETTERS_ACROSS else 90
    axes.set_xticks(range(tasks), table.columns, rotation=turn, fontsize=8 if has_room else 5)
    axes.set_yticks(range(len(table)), table.index, fontsize=8)


def _write_numbers(axes: Any, values: Any, first: int, size: float) -> None:
    for (row, column), value in np.ndenumerate(values):
        look = {"color": "white" if value > _DARK else "black", "fontsize": size}
        axes.text(first + column, first + row, f"{value:.2f}", ha="center", va="center", **look)
