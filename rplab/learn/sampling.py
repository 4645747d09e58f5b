"""Choosing which rows to learn from and to keep, when nearly all are routine benign traffic."""

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples

MIN_BENIGN_ROWS = 5000
_BINS = 16


def rarity(samples: Samples) -> NDArray[np.float64]:
    """For each row, Σ over features of 1 / (rows with a value in the same of 16 equal bins).

    Every occupied bin of every feature thus has the same total, however few rows are in it.
    """
    ends = np.array([(x.min(axis=0), x.max(axis=0)) for x in samples.pieces()])
    low, high = ends.min(axis=(0, 1)), ends.max(axis=(0, 1))
    scale = (_BINS - 1) / np.maximum(high - low, 1e-12)
    binned = [((x - low) * scale).astype(np.uint8).T.copy() for x in samples.pieces()]
    total = np.zeros(len(samples))
    for pieces in zip(*binned, strict=True):
        bins = np.concatenate(pieces, dtype=np.intp)
        total += (1 / np.maximum(np.bincount(bins), 1)).take(bins)
    return total


def covering(samples: Samples, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """The positions of ``count`` different rows, drawn in proportion to their ``rarity``."""
    if not count:
        return np.empty(0, np.int64)
    waits = rng.exponential(size=len(samples)) / rarity(samples)
    return np.sort(np.argpartition(waits, count - 1)[:count])


def thin(samples: Samples, ratio: float, rng: np.random.Generator) -> Samples:
    """Every attack row, and ``ratio`` benign rows for each, among which the unusual ones remain.

    False alarms come from victims and from unstable networks, not from the routine seconds that
    make up most of a capture. Leaving those out shortens training and barely moves the boundary.
    """
    benign, attacks = np.flatnonzero(samples.y == 0), np.flatnonzero(samples.y)
    count = max(MIN_BENIGN_ROWS, int(ratio * len(attacks)))
    if len(benign) <= count:
        return samples
    kept = benign[covering(samples.take(benign), count, rng)]
    return samples.take(np.sort(np.concatenate([kept, attacks])))
