"""A second opinion, learned from benign traffic alone: the bounds that no benign row has passed.

Each watched feature is bounded by its extremes over the benign runs, plus a margin. The margin is
set on validation runs: each run is left out in turn, and shows by how much a new run passes the
extremes of the others. Rows that follow an attack's start are never used, since its victims are
labelled benign however strange they look.

Where there are features of conduct, only they are watched. They are 0 for a node that keeps to the
rules on any network, whereas a count that is unusual on one network is usual on the next.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.extract.features import CONDUCT, FEATURES, describe

LEAST_DEEDS = 4.0
"""So many deeds beyond the allowance always pass, however orderly the benign runs were."""
_LEAST_GUESSES = 8.0
_GUESSES = (
    *("dio_under_parent", "data_under_parent", "rank_over_parent", "dio_unlike_data"),
    *("unprompted_switches", "detour"),
)
"""These rest on a guess at what a node believes of its links, which movement often makes wrong."""
_LEAST_RUNS = 8  # fewer are each cut into as many parts
_MARGIN_GAPS = 2.0
_LEAST_MARGIN, _LEAST_CONDUCT_MARGIN = 0.5, 0.1  # in spreads


def conduct_among(columns: Sequence[str]) -> list[str]:
    """The features of conduct. Another's table has none, though it may have a column `noise`."""
    is_ours = 2 * sum(name in FEATURES for name in columns) >= len(columns)
    return [name for name in columns if is_ours and name in CONDUCT]


def before_attacks(run: Samples) -> Samples:
    """A run's rows up to its first malicious one, or without times, all its benign rows."""
    start = np.nanmin(run.time[run.y == 1], initial=np.inf)
    return run.take((run.y == 0) & ~(run.time >= start))


class Extremes:
    """Collects the least and greatest values of benign runs, and keeps none of their rows."""

    def __init__(self) -> None:
        self.features: tuple[str, ...] = ()
        self._runs: list[NDArray[np.float32]] = []

    def passing(self, runs: Iterable[Samples]) -> Iterator[Samples]:
        """The same runs, each of which is added on its way."""
        for run in runs:
            self.add(run)
            yield run

    def add(self, run: Samples) -> None:
        """Take in a run's rows before its attacks."""
        if len(benign := before_attacks(run)):
            self.features = benign.features
            parts = [part for part in np.array_split(benign.x, _LEAST_RUNS) if len(part)]
            self._runs.append(np.array([(part.min(axis=0), part.max(axis=0)) for part in parts]))

    def bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The least and the greatest values, each of shape (runs, features)."""
        if len(self._runs) < _LEAST_RUNS:
            parts = np.concatenate(self._runs).astype(float)
            return parts[:, 0], parts[:, 1]
        lows = [run[:, 0].min(axis=0) for run in self._runs]
        return np.array(lows, float), np.array([run[:, 1].max(axis=0) for run in self._runs], float)


@dataclass(frozen=True, eq=False)
class SecondOpinion:
    """The bounds of the watched `features`, margin included, and the unit of each."""

    features: tuple[str, ...]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    spread: NDArray[np.float64]
    margin: float

    @classmethod
    def of_runs(cls, runs: Iterable[Samples]) -> Self | None:
        """Learn from each run's rows before its attacks."""
        extremes = Extremes()
        for run in runs:
            extremes.add(run)
        return cls.of(extremes)

    @classmethod
    def of(cls, extremes: Extremes) -> Self | None:
        """Set the bounds. Without a benign row there is no opinion."""
        if not extremes.features:
            return None
        conduct = conduct_among(extremes.features)
        watched = tuple(conduct) or extremes.features
        columns = [extremes.features.index(name) for name in watched]
        lows, highs = (np.sort(side[:, columns], axis=0) for side in extremes.bounds())
        low, high = lows[0], highs[-1]
        spread = np.where(high > low, high - low, np.maximum(np.abs(high), 1.0))
        if conduct:
            spread = np.ones(len(watched))
        # A run that is left out passes the others' extremes only where it holds the record.
        gaps = np.array([lows[:2][-1] - low, high - highs[-2:][0]]) / spread
        usual = float(np.median(gaps[gaps > 0])) if gaps.any() else 0.0
        margin = max(_MARGIN_GAPS * usual, _LEAST_CONDUCT_MARGIN if conduct else _LEAST_MARGIN)
        low, high = low - margin * spread, high + margin * spread
        if conduct:
            least = np.where(np.isin(watched, _GUESSES), _LEAST_GUESSES, LEAST_DEEDS)
            high = np.maximum(high, np.log1p(least))
        return cls(watched, low, high, spread, margin)

    def widened(self, benign: Samples) -> Self:
        """The opinion once it has also seen these benign rows."""
        if not len(benign):
            return self
        x = benign.x[:, [benign.features.index(name) for name in self.features]]
        margin = self.margin * self.spread
        low = np.minimum(self.low, x.min(axis=0) - margin)
        return replace(self, low=low, high=np.maximum(self.high, x.max(axis=0) + margin))

    def excess(
        self, samples: Samples, among: Sequence[str] | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """By how many spreads each row passes a bound, else 0, and which feature does so most.

        The feature is a position in `features`. With `among`, only those are looked at.
        """
        watched = self.features if among is None else set(among).intersection(self.features)
        places = np.array([at for at, name in enumerate(self.features) if name in watched], int)
        columns = [samples.features.index(self.features[at]) for at in places]
        low, high = np.full((2, len(samples.features)), [[-np.inf], [np.inf]], np.float32)
        low[columns], high[columns] = self.low[places], self.high[places]
        excess, feature, start = np.zeros(len(samples)), np.zeros(len(samples), np.intp), 0
        for x in samples.pieces():
            rows = np.unique(np.flatnonzero((x > high) | (x < low)) // x.shape[1])
            if len(rows):
                beyond = np.maximum(x[rows] - high, low - x[rows])[:, columns] / self.spread[places]
                excess[start + rows] = beyond.max(axis=1)
                feature[start + rows] = places[beyond.argmax(axis=1)]
            start += len(x)
        return excess, feature

    def to_json(self) -> dict[str, Any]:
        """What a model's record keeps."""
        rows = np.array([self.low, self.high, self.spread]).T.tolist()
        return {"margin": self.margin, "bounds": dict(zip(self.features, rows, strict=True))}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> Self | None:
        """The inverse of `to_json`. Models of 0.1.0 have nothing stored."""
        if stored is None:
            return None
        low, high, spread = np.array(list(stored["bounds"].values())).T
        return cls(tuple(stored["bounds"]), low, high, spread, stored["margin"])


def reason_for(feature: str) -> str:
    """Say what a row that passes this feature's bounds has done."""
    return describe(feature) if feature in CONDUCT else f"{feature} is unlike any benign row's"
