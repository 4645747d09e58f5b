"""A few statistics of labelled rows, from which rows like them can be drawn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rplab.learn.neighbours import nearest

LEAST_ROWS = 10
"""Every statistic covers so many rows or more, so that none is a row in disguise."""
_FACTORS = 6
_LLOYD_STEPS = 5


@dataclass(frozen=True)
class Mixture:
    """Clusters of one class each. In a cluster, asinh x = mean + fᵀ loadings + noise · e.

    f and e are standard normal: the loadings are the cluster's first principal components, and the
    noise is what they leave of each feature's deviation. Each array has a row for each cluster.
    """

    kind: NDArray[np.int64]
    share: NDArray[np.float64]
    """Of its task's rows."""
    mean: NDArray[np.float32]
    loadings: NDArray[np.float32]
    """Shape (clusters, factors, features)."""
    noise: NDArray[np.float32]

    @classmethod
    def fit(
        cls,
        x: NDArray[np.float32],
        kind: NDArray[np.int64],
        clusters: int,
        rng: np.random.Generator,
    ) -> Self | None:
        """At most ``clusters`` for each class. None if no class has ``LEAST_ROWS``."""
        x = np.arcsinh(x)
        classes = (np.flatnonzero(kind == value) for value in np.unique(kind))
        groups = [
            own[group]
            for own in classes
            if len(own) >= LEAST_ROWS
            for group in _divide(x[own], clusters, rng)
        ]
        if not groups:
            return None
        sizes = np.array([len(group) for group in groups])
        moments = map(np.stack, zip(*(_moments(x[group]) for group in groups), strict=True))
        return cls(kind[[group[0] for group in groups]], sizes / sizes.sum(), *moments)

    def joined(self, other: Self) -> Self:
        """The clusters of both."""
        theirs = vars(other)
        return type(self)(**{n: np.concatenate([a, theirs[n]]) for n, a in vars(self).items()})

    def draw(
        self, count: int, rng: np.random.Generator
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Rows and their classes."""
        counts, parts = rng.multinomial(count, self.share / self.share.sum()), []
        for cluster, rows in enumerate(counts):
            factors = rng.standard_normal((rows, _FACTORS), np.float32) @ self.loadings[cluster]
            noise = rng.standard_normal(factors.shape, np.float32) * self.noise[cluster]
            parts.append(self.mean[cluster] + factors + noise)
        return np.sinh(np.concatenate(parts)), np.repeat(self.kind, counts)


def _divide(x: NDArray[Any], clusters: int, rng: np.random.Generator) -> list[NDArray[np.int64]]:
    """k-means on standardised features."""
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-6)
    centres = x[rng.choice(len(x), min(clusters, len(x) // LEAST_ROWS), replace=False)]
    return gather(x, centres)


def gather(x: NDArray[Any], centres: NDArray[Any]) -> list[NDArray[np.int64]]:
    """Steps of k-means from these centres, of which there is at most one for ``LEAST_ROWS``.

    The rows of a smaller cluster go to the others, or after the last step are left out.
    """
    for _ in range(_LLOYD_STEPS):
        closest = nearest(x, centres)
        groups = [np.flatnonzero(closest == centre) for centre in range(len(centres))]
        groups = [group for group in groups if len(group) >= LEAST_ROWS]
        centres = np.stack([x[group].mean(axis=0) for group in groups])
    return groups


def _moments(x: NDArray[Any]) -> tuple[NDArray[np.float32], ...]:
    mean, deviation = x.mean(axis=0), x.std(axis=0)
    scaled = (x - mean) / np.maximum(deviation, 1e-6)
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(x))
    loadings = np.zeros((_FACTORS, x.shape[1]), np.float32)
    loadings[: x.shape[1]] = (axes * np.sqrt(variances.clip(min=0))).T[::-1][:_FACTORS]
    rest = np.sqrt((1 - (loadings**2).sum(axis=0)).clip(min=0))
    return mean, loadings * deviation, rest * deviation
