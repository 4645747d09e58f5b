"""HDBSCAN's clusters (Campello et al., 2013), from SciPy's tree of single linkage.

scikit-learn finds the same ones, but takes longer to import than all else in a small `discover`.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

_CORE_NEIGHBOUR = 2  # A row's density goes by the distance to its second nearest.
_SAME_PLACE, _TIE_BREAK = 1e-6, 1e-7


@dataclass
class _Branch:
    """Points that hang together at some density, which is 1 / distance."""

    points: list[int]
    mass: float = 0.0
    """The sum of the densities at which its points leave it, or it splits."""
    parts: list[list[int]] = field(default_factory=list)
    """The most stable clusters among those that it splits into, and their total stability."""
    stability: float = 0.0

    def born_at(self, density: float) -> tuple[list[list[int]], float]:
        """Itself as a cluster, or else its `parts` if they are more stable, with the stability."""
        own = self.mass - density * len(self.points)
        return (self.parts, self.stability) if self.stability > own else ([self.points], own)


def stable_clusters(reach: NDArray[np.float64], least: int) -> NDArray[np.int64]:
    """Each point's cluster from 1, or 0 for a stray. There are either several clusters or none.

    `reach` is a matrix of `mutual_reachability`. A cluster has at least `least` points.
    """
    from scipy.cluster.hierarchy import single
    from scipy.spatial.distance import squareform

    branches = {point: _Branch([point]) for point in range(len(reach))}
    merges = single(squareform(reach, checks=False)).tolist()
    for number, (first, second, distance, size) in enumerate(merges, len(reach)):
        pair = branches.pop(int(first)), branches.pop(int(second))
        small, large = sorted(pair, key=lambda branch: len(branch.points))
        joined = branches[number] = _Branch(large.points + small.points, size / distance)
        if len(small.points) >= least:
            for parts, stability in (branch.born_at(1 / distance) for branch in pair):
                joined.parts += parts
                joined.stability += stability
        elif len(large.points) >= least:
            joined.mass = large.mass + len(small.points) / distance
            joined.parts, joined.stability = large.parts, large.stability
    (root,), labels = branches.values(), np.zeros(len(reach), np.int64)
    for label, points in enumerate(root.parts, 1):
        labels[points] = label
    return labels


def mutual_reachability(distances: NDArray[np.float64]) -> NDArray[np.float64]:
    """HDBSCAN's distances. They tie often, and position breaks the ties."""
    core = np.partition(distances, _CORE_NEIGHBOUR, axis=1)[:, _CORE_NEIGHBOUR].clip(_SAME_PLACE)
    place = np.arange(len(core)) / len(core)
    pair = np.maximum.outer(place, place) + np.minimum.outer(place, place) / len(core)
    reach = np.maximum(distances, np.maximum.outer(core, core)) * (1 + _TIE_BREAK * pair)
    np.fill_diagonal(reach, 0)
    return np.asarray(reach)
