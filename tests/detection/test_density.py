import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import HDBSCAN

from rplab.detection.density import mutual_reachability, stable_clusters


def partition(labels):
    """The strays, and the clusters whatever their numbers."""
    groups = [frozenset(np.flatnonzero(labels == label)) for label in range(labels.max() + 1)]
    return groups[0], set(groups[1:])


@pytest.mark.parametrize("seed", range(24))
def test_the_clusters_are_those_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    centres, least = rng.normal(scale=3, size=(1 + seed % 6, 3)), int(rng.integers(2, 12))
    member = rng.integers(len(centres), size=rng.integers(12, 200))
    points = rng.normal(centres[member], rng.uniform(0.1, 2, (len(centres), 1))[member])
    points = points.round() if seed % 4 == 3 else points  # Rows repeat, and distances tie.
    reach = mutual_reachability(cdist(points, points))
    theirs = HDBSCAN(least, min_samples=1, metric="precomputed", copy=True).fit_predict(reach)
    assert partition(stable_clusters(reach, least)) == partition(theirs + 1)
