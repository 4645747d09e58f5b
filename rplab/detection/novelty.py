"""Finding rows unlike anything known, their stable clusters, and the few most worth a label.

A row's departure is its difference from the nearest row of the reference set, with the detector's
uncertainty and the second opinion's objection as two more coordinates. Rows that depart far enough
are clustered by HDBSCAN, which keeps the clusters that persist over a range of densities and leaves
strays out. ``selection`` chooses the questions from the clusters.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.detection.density import mutual_reachability, stable_clusters
from rplab.detection.selection import importance, most_telling, reach, with_probes
from rplab.detection.spells import Pool
from rplab.detection.store import Model
from rplab.detection.verdicts import unusual
from rplab.learn.detectors.base import THRESHOLD
from rplab.learn.neighbours import nearest

KNOWN_SHARE = 0.9
"""A novelty of 1 is the departure that this share of the held-back rows stays within."""
MIN_CLUSTER = 8
_CLUSTERED = 1500  # Clustering and choosing take time in the square of this.
_UNCERTAINTY = 2.0  # The novelty of a familiar row with a score of one half.
_OBJECTION = 3.0  # That of one which only the second opinion flags.
NO_REASON = -1
_LEAST_UNIT = 0.05
_SAME_DIRECTION = 0.6  # A cosine.


class Novelty:
    """Measures how far rows are from what one model knows.

    Each feature counts in units of its usual departure on held-back rows. So a feature that the
    reference set has always matched counts for much, and a noisy one for little.
    """

    def __init__(self, model: Model) -> None:
        self._model, held = model, model.held_back
        usual = model.reference.departure(held.samples.x)
        self._unit = np.sqrt(np.average(usual**2, axis=0, weights=held.weight)) + _LEAST_UNIT
        lengths = np.linalg.norm(usual / self._unit, axis=1)
        self._unit *= max(
            1.0, np.quantile(lengths, KNOWN_SHARE, weights=held.weight, method="inverted_cdf")
        )

    def measure(
        self, samples: Samples, scores: NDArray[np.float64]
    ) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
        """Each row's departure, of shape (rows, features + 2), and its reason.

        The departure's norm is the row's novelty, which is over 1 if it is new. The reason is the
        second opinion's feature that makes the row ``unknown``, or ``NO_REASON``.
        """
        reasons = np.full(len(samples), NO_REASON)
        if self._model.opinion is not None:
            conduct, _ = unusual(self._model.opinion, samples)
            unknown = (conduct.excess > 0) & (scores < THRESHOLD)
            reasons[unknown] = conduct.feature[unknown]
        parts = (
            self._model.reference.departure(samples.x) / self._unit,
            _UNCERTAINTY * (1 - np.abs(2 * scores - 1)),
            _OBJECTION * (reasons != NO_REASON),
        )
        return np.column_stack(parts).astype(np.float32), reasons


@dataclass(frozen=True, eq=False)
class Findings:
    """The clusters among some rows, and the rows to ask about."""

    cluster: NDArray[np.int64]
    """Each row's cluster, from 1 in order of total novelty. 0 for known rows and strays."""
    questions: NDArray[np.int64]
    """Positions of rows, the most useful first."""
    stands_for: NDArray[np.int64]
    """For each question, how many clustered rows are closer to it than to any other."""


def find(
    pool: Pool,
    departures: NDArray[np.float32],
    unknown: NDArray[np.bool_],
    count: int,
    rng: np.random.Generator,
) -> Findings:
    """Cluster the new rows, and choose at most ``count`` of them to ask about.

    Rows that the second opinion calls ``unknown`` are never strays, however few they are.
    """
    from scipy.spatial.distance import pdist, squareform

    novelty = np.linalg.norm(departures, axis=1)
    cluster, new = np.zeros(len(novelty), np.int64), np.flatnonzero(novelty > 1)
    if len(new) < MIN_CLUSTER and not unknown.any():
        return Findings(cluster, new[:0], new[:0])
    drawn, weight = _draw(importance(pool, novelty, unknown), rng)
    points = departures[drawn]
    distances = squareform(pdist(points))
    labels = np.zeros(len(drawn), np.int64)
    if len(drawn) >= MIN_CLUSTER:
        labels = _behaviours(points, distances)
    labels[(labels == 0) & unknown[drawn]] = labels.max() + 1
    cluster[new] = labels[nearest(departures[new], points)]
    cluster[drawn] = labels
    totals = np.bincount(cluster, novelty)
    cluster = np.append(0, 1 + np.argsort(np.argsort(-totals[1:], kind="stable")))[cluster]

    stable = labels > 0
    likeness = (1 - distances[stable] / novelty[drawn]).clip(min=0)
    tells = likeness * reach(pool, drawn)[stable] * weight
    picks = drawn[stable][most_telling(tells.astype(np.float32), count)]
    questions = with_probes(pool, departures, picks, count)
    closest = nearest(departures[cluster > 0], departures[questions])
    return Findings(cluster, questions, np.bincount(closest, minlength=len(questions)))


def _draw(
    weight: NDArray[np.float64], rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Some rows of positive weight, and the weight that each stands for (priority sampling)."""
    priority = weight / (1 - rng.random(len(weight)))
    bar = np.sort(priority)[-_CLUSTERED - 1] if len(weight) > _CLUSTERED else 0
    drawn = np.flatnonzero(priority > bar)
    return drawn, np.maximum(weight[drawn], bar)


def _behaviours(points: NDArray[np.float32], distances: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each point's cluster from 1, or 0 for a stray.

    HDBSCAN parts a fast flood from a slow one. Clusters that depart in about the same direction
    are one behaviour, so they are joined.
    """
    from scipy.cluster.hierarchy import fclusterdata

    labels = stable_clusters(mutual_reachability(distances), MIN_CLUSTER)
    if not labels.any():
        return np.ones(len(points), np.int64)
    means = np.array([points[labels == label].mean(axis=0) for label in range(1, labels.max() + 1)])
    joined = fclusterdata(means, 1 - _SAME_DIRECTION, "distance", "cosine", method="average")
    return np.asarray(np.append(0, joined)[labels], np.int64)
