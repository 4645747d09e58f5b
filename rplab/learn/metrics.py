"""Scores for all three studies. Class 1 is "attack", and a ratio with nothing to count is 0."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rplab.learn.ranking import Ranking

MIN_RECOVERABLE = 0.01
"""Recovery is undefined unless meeting an unseen attack costs more F1 than this."""
RECOVERY_RANGE = (-100, 200)
"""Outside it, the percentage says only that R1 - R2 is small beside the update's effect."""
RESAMPLES = 2000


def confusion(truth: ArrayLike, verdict: ArrayLike) -> NDArray[np.int64]:
    """Counts as ``[[tn, fp], [fn, tp]]``."""
    cells = 2 * np.asarray(truth, np.int64) + np.asarray(verdict, np.int64)
    return np.bincount(cells, minlength=4).reshape(2, 2)


def scores(truth: ArrayLike, verdict: ArrayLike) -> dict[str, float]:
    """Accuracy; the attack class's precision, recall and F1; and both classes' averages."""
    counts = confusion(truth, verdict)
    right, actual, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    precision = right / np.maximum(predicted, 1)
    recall = right / np.maximum(actual, 1)
    f1 = 2 * right / np.maximum(actual + predicted, 1)
    share = actual / max(actual.sum(), 1)
    return {
        "accuracy": float(share @ recall),
        "precision": float(precision[1]),
        "recall": float(recall[1]),
        "f1": float(f1[1]),
        "macro_f1": float(f1.mean()),
        "weighted_f1": float(share @ f1),
        "weighted_precision": float(share @ precision),
    }


def roc_auc(truth: ArrayLike, score: ArrayLike) -> float:
    """The area under the ROC curve, or NaN if only one class is present."""
    is_attack, values = np.asarray(truth, bool), np.asarray(score)
    return Ranking(values[is_attack], values[~is_attack]).roc_auc


def roc_curve(truth: ArrayLike, score: ArrayLike, at: ArrayLike) -> NDArray[np.float64]:
    """The true positive rate at each false positive rate in ``at``."""
    from sklearn import metrics

    false_rate, true_rate, _ = metrics.roc_curve(truth, score)
    return np.asarray(np.interp(np.asarray(at), false_rate, true_rate))


def recovery(r1: float, r2: float, r3: float) -> float:
    """The percentage of the F1 lost to an unseen attack (R1 - R2) that the update wins back."""
    share = 100 * (r3 - r2) / (r1 - r2) if r1 - r2 > MIN_RECOVERABLE else math.nan
    return share if RECOVERY_RANGE[0] <= share <= RECOVERY_RANGE[1] else math.nan


def forgetting(matrix: NDArray[np.float64]) -> float:
    """The mean drop from each old task's best score to its last.

    ``matrix[i, j]`` is the score on task j after learning task i.
    """
    old_tasks = range(len(matrix) - 1)
    return float(np.mean([matrix[task:-1, task].max() - matrix[-1, task] for task in old_tasks]))


def backward_transfer(matrix: NDArray[np.float64]) -> float:
    """The mean change in an old task's score between learning it and the end."""
    return float((matrix[-1] - matrix.diagonal())[:-1].mean())


def forward_transfer(matrix: NDArray[np.float64], baseline: NDArray[np.float64]) -> float:
    """The mean score on each task just before it is learned, less its ``baseline`` score."""
    return float((matrix.diagonal(1) - baseline[1:]).mean())


def resampled_runs(groups: ArrayLike, rng: np.random.Generator) -> NDArray[np.float64]:
    """How often each run is drawn in each of ``RESAMPLES`` bootstrap samples: (samples, runs).

    ``groups`` gives each run's group, such as its attack. A group keeps its number of runs.
    """
    _, group, sizes = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    draws = np.empty((RESAMPLES, len(group)))
    for number, size in enumerate(sizes):
        draws[:, group == number] = rng.multinomial(size, np.full(size, 1 / size), RESAMPLES)
    return draws


def interval(values: ArrayLike) -> float:
    """Half the width of the mean's 95% Student interval, or NaN for fewer than two values."""
    from scipy.special import stdtrit  # scipy.stats takes four times as long to load

    sample = np.asarray(values, np.float64)
    sample = sample[~np.isnan(sample)]
    if len(sample) < 2:
        return math.nan
    return float(stdtrit(len(sample) - 1, 0.975) * sample.std(ddof=1) / math.sqrt(len(sample)))
