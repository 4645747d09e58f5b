"""Sketch replay, rplab's own method: rehearse all tasks at once, from statistics of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata
from sklearn.cluster import kmeans_plusplus
from sklearn.utils.extmath import randomized_svd

from rplab.data.samples import Samples
from rplab.learn.memory import fair_shares
from rplab.learn.mixtures import LEAST_ROWS, gather
from rplab.learn.rows import Rows
from rplab.learn.strategies.base import Strategy
from rplab.learn.strategies.generative import as_samples, flattened, plain_rows

_SCORES = np.linspace(-3, 3, 9)
LEVELS = np.r_[0, ndtr(_SCORES[1:-1]), 1]
"""The quantiles that a cell keeps: the least, the greatest, and equal steps of a normal score."""
_FACTORS = 4
_ROWS_FOR_FACTORS = 300

Index = NDArray[np.int64]


@dataclass(eq=False)
class SketchReplay(Strategy):
    """Trains on a stand-in for the rows of joint training: ``draw`` rows, shared equally by tasks.

    k-means cuts each class of a learned task into cells of at least ``LEAST_ROWS`` rows. It starts
    from rows far apart, so that an attack's victims get cells of their own. A cell keeps its size,
    nine quantiles of each feature, and four factors of the features' rank correlations: a Gaussian
    copula. So a drawn row stays within its cell's range, where a Gaussian's would spill over the
    thresholds that detectors learn. A task is sketched once, and its sketch doesn't decay. A
    quantile is some row's value, so a sketch promises no privacy.

    Trees are grown anew each time, as added trees can't undo old ones. A network carries on. The
    exemplars, if there is a memory, are trained on too: they hold what is too rare for a cell.
    """

    needs_gradients = False
    keeps_rows = True
    keeps_statistics = True
    regrows = True
    candidates = ({"clusters": 32}, {"draw": 40_000})

    draw: int = 20_000
    clusters: int = 16
    """The most cells for each attack in a task. Its benign rows get as many as all its attacks."""

    def epoch_rows(self, new: int) -> int:
        return (int(self._shares(new).sum()) if self.state else new) + self.stored_rows

    def prepare(self, new: Rows, rng: np.random.Generator) -> None:
        like, self._drawn, self._kept = plain_rows(new), [], np.arange(len(new))
        if self.state:
            *old, own = self._shares(len(new))
            classes = [np.flatnonzero(like.kind == kind) for kind in np.unique(like.kind)]
            counts = _scaled(np.array([len(rows) for rows in classes]), own / len(new))
            pairs = zip(classes, counts, strict=True)
            kept = np.concatenate([rng.choice(rows, count, replace=False) for rows, count in pairs])
            self._kept = np.sort(kept)
            self._drawn = [as_samples(*self.imagine(np.array(old), rng), like, rng)]

    def training_rows(self, new: Rows) -> Rows:
        return self.memory.joined(Samples.concat([plain_rows(new).take(self._kept), *self._drawn]))

    def remember(self, new: Rows, rng: np.random.Generator) -> None:
        super().remember(new, rng)
        rows, self._drawn = plain_rows(new), []
        x = flattened(rows)
        task = self.state["task"][-1] + 1 if self.state else 0
        cells = [
            {"task": task, "kind": rows.kind[own[0]], "size": len(own), **_copula(x[own], rng)}
            for own in self._cells(x, rows.kind, rng)
        ]
        for name in cells[0] if cells else ():
            latest = np.stack([cell[name] for cell in cells])
            self.state[name] = np.concatenate([self.state.get(name, latest[:0]), latest])

    def imagine(self, shares: Index, rng: np.random.Generator) -> tuple[NDArray[np.float32], Index]:
        """About so many rows of each sketched task, and their classes."""
        task, size, quantiles = (self.state[name] for name in ("task", "size", "quantiles"))
        counts = _scaled(size, (shares / np.bincount(task, size))[task])
        cells = zip(quantiles, self.state["loadings"].astype(np.float32), counts, strict=True)
        x = np.concatenate([_draw(*cell, rng) for cell in cells])
        return x, np.repeat(self.state["kind"], counts)

    def _shares(self, new: int) -> Index:
        """The rows that each old task, and then the new one, has in ``draw``."""
        sizes = np.bincount(self.state["task"], self.state["size"]).astype(np.int64)
        return fair_shares(np.r_[sizes, new], int(self.draw))

    def _cells(self, x: NDArray[Any], kind: Index, rng: np.random.Generator) -> Iterator[Index]:
        attacks = max(len(np.setdiff1d(kind, [0])), 1)
        for value in np.unique(kind):
            if len(own := np.flatnonzero(kind == value)) >= LEAST_ROWS:
                count = int(self.clusters) * (1 if value else attacks)
                yield from (own[group] for group in _clusters(x[own], count, rng))


def _scaled(sizes: Index, share: Any) -> Index:
    """That share of each size, rounded up so that nothing rare goes missing."""
    return np.asarray(np.minimum(np.ceil(sizes * share), sizes), np.int64)


def _clusters(x: NDArray[Any], count: int, rng: np.random.Generator) -> list[Index]:
    """Features are scaled by their range, as their deviation would inflate the rare ones."""
    if (count := min(count, len(x) // LEAST_ROWS)) < 2:
        return [np.arange(len(x))]
    x = np.arcsinh(x)
    x = (x - x.mean(axis=0)) / np.maximum(np.ptp(x, axis=0), 1e-6)
    return gather(x, kmeans_plusplus(x, count, random_state=rng.integers(2**31))[0])


def _copula(x: NDArray[np.float32], rng: np.random.Generator) -> dict[str, NDArray[Any]]:
    """``quantiles`` has a row for each of ``LEVELS``, and ``loadings`` one for each factor."""
    quantiles = np.sort(x, axis=0)[np.round(LEVELS * (len(x) - 1)).astype(int)]
    some = x[rng.permutation(len(x))[:_ROWS_FOR_FACTORS]]
    scores = ndtri(rankdata(some, axis=0) / (len(some) + 1))
    scores -= scores.mean(axis=0)
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-6)
    _, lengths, axes = randomized_svd(scores, _FACTORS, n_iter=2, random_state=0)
    loadings = np.zeros((_FACTORS, x.shape[1]), np.float16)
    loadings[: len(axes)] = lengths[:, None] * axes
    return {"quantiles": quantiles, "loadings": loadings}


def _draw(
    quantiles: NDArray[np.float32],
    loadings: NDArray[np.float32],
    count: int,
    rng: np.random.Generator,
) -> NDArray[np.float32]:
    """Correlated standard normal scores, each looked up between its feature's quantiles."""
    rest = np.sqrt((1 - (loadings**2).sum(axis=0)).clip(min=0))
    scores = rng.standard_normal((count, _FACTORS), np.float32) @ loadings
    scores += rest * rng.standard_normal(scores.shape, np.float32)
    last, columns = len(LEVELS) - 1, np.arange(len(rest))
    place = (scores / np.ptp(_SCORES) * last + last / 2).clip(0, last)
    below = np.minimum(place.astype(np.int64), last - 1)
    low, high = quantiles[below, columns], quantiles[below + 1, columns]
    return np.asarray(low + (place - below) * (high.astype(np.float64) - low), np.float32)
