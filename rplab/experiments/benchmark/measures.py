"""What a task matrix says. It has the shape (steps, tasks, `CELLS`), with tasks as they came."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.experiments.benchmark.sequence import CELLS
from rplab.experiments.evaluation.measures import COUNTS, rates

ALL_TASKS = "all tasks"
"""The task of benign runs that are scored with every task."""

Counts = NDArray[Any]


def f1_of(tp: Counts, fp: Counts, attack_rows: Counts) -> NDArray[np.float64]:
    """F1, from the three counts that decide it."""
    return np.asarray(2 * tp / np.maximum(tp + fp + attack_rows, 1))


def scores(counts: Counts) -> dict[str, NDArray[np.float64]]:
    """For `CELLS` in the last axis. `trivial_f1` is that of always answering "attack"."""
    tn, fp, fn, tp = np.moveaxis(counts, -1, 0)
    return {
        "f1": f1_of(tp, fp, tp + fn),
        "precision": tp / np.maximum(tp + fp, 1),
        "recall": tp / np.maximum(tp + fn, 1),
        "trivial_f1": f1_of(tp + fn, fp + tn, tp + fn),
    }


def mean_f1(counts: Counts) -> float:
    """Over the tasks that have attack rows."""
    found = scores(counts)
    return float(found["f1"][found["trivial_f1"] > 0].mean())


def of_matrix(matrix: Counts, learned: NDArray[np.int64]) -> dict[str, float]:
    """A method's measures in one order. `learned` is the step that first brought each task."""
    found, steps = scores(matrix), np.arange(len(matrix))
    f1, seen, tasks = found["f1"], steps[:, None] >= learned, np.arange(len(learned))
    old, new = tasks[learned < steps[-1]], tasks[learned > 0]
    best = np.where(seen, f1, -1)[:-1, old].argmax(axis=0) if len(old) else old
    by_recall, by_precision = _shares_of_loss(matrix[best, old], matrix[-1, old])
    return {
        "final_f1": float(f1[-1].mean()),
        "forgetting": _mean(by_recall + by_precision),
        "forgetting_recall": _mean(by_recall),
        "forgetting_precision": _mean(by_precision),
        "average_f1": _mean([f1[step, seen[step]].mean() for step in steps if seen[step].any()]),
        "learned_f1": _mean(f1[learned, tasks]),
        "backward_transfer": _mean(f1[-1, old] - f1[learned[old], old]),
        "forward_transfer": _mean(f1[learned[new] - 1, new] - found["trivial_f1"][0, new]),
        **{f"final_{name}": _mean(found[name][-1]) for name in ("precision", "recall")},
        "trivial_f1": _mean(found["trivial_f1"][-1]),
    }


def _shares_of_loss(then: Counts, now: Counts) -> tuple[Counts, Counts]:
    """The F1 lost through attack rows that are now missed, and through benign ones now flagged.

    Each is the mean of the loss when that change comes first and when it comes second, so the two
    add up to the whole.
    """
    (_, old_fp, old_fn, old_tp), (_, fp, _, tp) = then.T, now.T
    pairs = (old_tp, old_fp), (tp, old_fp), (old_tp, fp), (tp, fp)
    before, missing, flagging, after = (f1_of(*pair, old_tp + old_fn) for pair in pairs)
    return (before - missing + flagging - after) / 2, (before - flagging + missing - after) / 2


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else float("nan")


def in_service(runs: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """What an operator would ask of the last model, over all test runs."""
    found = rates(np.array([[run[name] for name in COUNTS] for run in runs]).sum(axis=0))
    names = "false_alarm_rate", "false_alerts_per_node_day", "attackers_alerted"
    return {name: float(found[name]) for name in names}


def matrix_rows(
    matrix: Counts, tasks: Sequence[str], learned: NDArray[np.int64]
) -> Iterator[dict[str, Any]]:
    """A row of `matrix.csv` for each step and task."""
    found = scores(matrix)
    for step, position in np.ndindex(*matrix.shape[:2]):
        row = {"step": step, "task": tasks[position], "position": position}
        row["seen"] = int(step >= learned[position])
        row |= {name: float(found[name][step, position]) for name in ("f1", "precision", "recall")}
        yield row | dict(zip(CELLS, matrix[step, position].tolist(), strict=True))
