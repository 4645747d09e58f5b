"""The benchmark's report, drawn from its saved tables."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from rplab.errors import counted
from rplab.experiments.benchmark import figures
from rplab.experiments.benchmark.findings import findings
from rplab.experiments.benchmark.saved import Saved, span
from rplab.reporting import Figure, Report, Section, Table, style

Block = str | Table | Figure

_MOST_DRAWN = 6
_KILOBYTE = 1000


def draw(folder: Path) -> Report:
    """The report of the benchmark in `folder`."""
    saved = Saved(folder)
    parts = {
        "Ranking": _ranking,
        "Learning and forgetting": _learning,
        "False alerts and costs": _costs,
        "Data and tuning": _data,
    }
    sections = [Section(heading, list(blocks(saved))) for heading, blocks in parts.items()]
    title = f"Continual learning on {saved.summary['asked']['stream']}"
    return Report(title, list(findings(saved)), sections)


def _columns(board: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    """These columns after the method's name, less any that the data leaves empty."""
    shown = board[list(titles)].dropna(axis="columns", how="all").rename(columns=titles)
    return shown.rename_axis("Method").reset_index()


def _size(rows: int, each: float = 0.2) -> tuple[float, float]:
    return style.TWO_COLUMNS, 1 + each * rows


def _ranking(saved: Saved) -> Iterator[Block]:
    board = saved.board
    spans = list(map(span, board.final_f1, board.margin))
    board = board.assign(span=spans, kept=board.memory_bytes / _KILOBYTE)
    titles = {"group": "Group", "final_f1": "Final F1", "span": "95% interval"}
    titles |= {"average_f1": "Average F1", "forgetting": "Forgetting", "stored_rows": "Stored rows"}
    titles |= {"kept": "Stored, kB"}
    caption = (
        "A method is a model, a strategy and the rows that it may store. Final F1 is the mean over "
        "the tasks after the last step, and average F1 the mean over the steps on the tasks so "
        f"far. Both are means over {counted(saved.results.order.nunique(), 'order')}. A new group "
        "starts at the first method that is really below the best of the group before. The "
        "kilobytes are all that it keeps besides the model: rows, statistics and importances."
    )
    formats = dict.fromkeys(["Stored rows", "Stored, kB"], ",.0f")
    yield Table("ranking", caption, _columns(board, titles), formats)
    caption = (
        "Final F1, with a band for each group. The intervals cover the orders and the choice of "
        "test runs. Two methods whose intervals overlap may still differ, as they share both."
    )
    yield Figure("ranking", caption, partial(figures.ranking, board), _size(len(board)))
    yield _differences(saved)
    sized = saved.learners.dropna(subset="memory")
    lines = {
        f"{model} {strategy}": own.set_index("memory").final_f1.sort_index()
        for (model, strategy), own in sized.groupby(["model", "strategy"], sort=False)
        if len(own) > 1
    }
    if lines := dict(list(lines.items())[:_MOST_DRAWN]):
        drawn = partial(figures.curves, lines, "Rows that may be stored", "Final F1")
        yield Figure("memory", "The best strategies, by memory.", drawn, (style.TWO_COLUMNS, 3.2))


def _differences(saved: Saved) -> Table:
    """Each method against the one above it, and against the best of its own or the last group."""
    names, group = list(saved.board.index), saved.board.group
    leaders = {number: name for name, number in reversed(list(group.items()))}
    wanted = {
        (rival, name) for above, name in pairwise(names) for rival in (above, leaders[group[above]])
    }
    pairs = saved.pairs
    pairs = pairs[[pair in wanted for pair in zip(pairs.method, pairs.against, strict=True)]]
    pairs = pairs.sort_values("against", key=lambda own: own.map(names.index), kind="stable")
    shown = {"Method": pairs.method, "Against": pairs.against, "Difference": pairs.difference}
    spans = list(map(partial(span, least=-1), pairs.difference, pairs.margin))
    table = pd.DataFrame(shown | {"95% interval": spans})
    table = table.assign(p=pairs.p, Verdict=np.where(pairs.real, "real", "not clear"))
    caption = (
        "The paired differences in final F1 between neighbours, and those that decide the groups. "
        f"A difference is real if p is below 0.05 after Holm's correction for all "
        f"{counted(len(saved.pairs), 'pair')}, which comparisons.csv lists."
    )
    return Table("differences", caption, table, {"p": ".2g"})


def _learning(saved: Saved) -> Iterator[Block]:
    learners, matrix = saved.learners, saved.matrix
    last = matrix[matrix.step == matrix.groupby(["method", "order"]).step.transform("max")]
    final = last.pivot_table("f1", "method", "task").loc[saved.board.index]
    final = final[[task for task in saved.tasks.task if task in final]]
    height = len(final) + 0.3 * max(map(len, final.columns))
    drawn = partial(figures.by_task, final)
    yield Figure("tasks", "The final F1 on each task.", drawn, _size(round(height), 0.22))
    if not len(learners):
        return
    titles = {"learned_f1": "F1 when learned", "forgetting": "Forgetting"}
    titles |= {"forgetting_recall": "through recall", "forgetting_precision": "through precision"}
    titles |= {"backward_transfer": "Backward transfer", "forward_transfer": "Forward transfer"}
    caption = (
        "Forgetting is the fall from a task's best F1 to its last. Its two parts add up to it. "
        "Backward transfer is the change since the task was learned. Forward transfer is its F1 "
        'just before that, less the F1 of always answering "attack".'
    )
    yield Table("forgetting", caption, _columns(learners, titles))
    drawn = partial(figures.forgetting, learners)
    yield Figure("forgetting", "What forgetting is made of.", drawn, _size(len(learners), 0.26))
    places = np.linspace(0, len(learners) - 1, min(_MOST_DRAWN, len(learners))).round().astype(int)
    shown = {name: matrix[matrix.method == name] for name in learners.index[places]}
    rows = -(-len(shown) // figures.PANELS_IN_A_ROW)
    caption = (
        "The task matrix of methods from the best to the worst, as the mean over the orders. To "
        "the upper right are tasks that haven't come yet. matrix.csv has every method and order."
    )
    drawn = partial(figures.matrices, shown, "Task, in the order met")
    yield Figure("matrices", caption, drawn, (style.TWO_COLUMNS, 2.3 * rows))
    shown = shown | {name: matrix[matrix.method == name] for name in saved.joint.index[:1]}
    lines = {
        name: own[own.seen == 1].groupby(own.step + 1).f1.mean() for name, own in shown.items()
    }
    drawn = partial(figures.curves, lines, "After step", "F1 on the tasks so far")
    yield Figure("steps", "The same methods along the stream.", drawn, (style.TWO_COLUMNS, 3.4))


def _costs(saved: Saved) -> Iterator[Block]:
    board = saved.board.assign(model_bytes=saved.board.model_bytes / _KILOBYTE)
    titles = {
        "final_precision": "Precision",
        "final_recall": "Recall",
        "false_alarm_rate": "Benign rows flagged",
        "false_alerts_per_node_day": "False alerts a node-day",
        "cpu_seconds": "Learning, CPU s",
        "model_bytes": "Model, kB",
    }
    formats = {"Benign rows flagged": ".2%", "False alerts a node-day": ".1f"}
    formats |= {"Learning, CPU s": ".2f", "Model, kB": ",.0f"}
    caption = (
        "The last model on all test runs. Alerts are raised as by rplab detect, where rows have "
        "nodes and times. The time is for the whole stream on one thread, without tuning or "
        "scoring."
    )
    yield Table("costs", caption, _columns(board, titles), formats)


def _data(saved: Saved) -> Iterator[Block]:
    summary = saved.summary
    yield (
        f"Each row has {counted(summary['columns'], 'feature')} ({summary['features']}). To repeat "
        f"a method, or to add one: {summary['command']} --models MODEL --strategies STRATEGY "
        "--memory ROWS --out FOLDER"
    )
    tasks = saved.tasks.rename(columns=lambda name: name.replace("_", " ").capitalize())
    caption = "Validation runs choose the settings, and are then trained on too."
    yield Table("tasks", caption, tasks, dict.fromkeys(tasks.columns[1:], ","))
    yield from summary["notes"]
    if not len(saved.tuning):
        yield "Nothing was tuned: that takes a --tune above 1, and three runs of each task."
        return
    tried = saved.tuning.groupby("method", sort=False).validation_f1
    chosen = saved.tuning[saved.tuning.chosen == 1].set_index("method")
    chosen = chosen.assign(tried=tried.size(), default=tried.first())
    titles = {"tried": "Settings tried", "options": "Chosen", "default": "F1 with the defaults"}
    caption = (
        f"Each method could try {summary['asked']['tune']} settings, in an order of the tasks that "
        "is drawn for tuning. They are judged by the final F1 on the validation runs."
    )
    yield Table("tuning", caption, _columns(chosen, titles | {"validation_f1": "F1 as chosen"}))
