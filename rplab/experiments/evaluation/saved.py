"""An evaluation as it was saved, with the intervals and tests that follow from its runs' counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from rplab.experiments.evaluation.measures import ALL, COUNTS, rates
from rplab.experiments.predictions import UNKNOWN_NETWORK
from rplab.experiments.studies import read_summary
from rplab.experiments.titles import model_title
from rplab.learn.resampling import Counts, bootstrap_interval, holm, paired_p_value
from rplab.reporting import read_results

LEVEL = 0.05
_TEXT = ("model", "group", "attack", "run", "network", "feature", "verdict")


@dataclass(frozen=True)
class Comparison:
    """One model's F1 less another's, on the same runs."""

    first: str
    second: str
    difference: float
    low: float
    high: float
    p: float
    corrected: float

    @property
    def is_clear(self) -> bool:
        """Whether the difference survives the correction."""
        return self.corrected < LEVEL


class Evaluation:
    """Its tables, by mean over the seeds."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.summary = folder, read_summary(folder)
        self.models: list[str] = self.summary["models"]
        by = ["model", "group", "attack"]
        self.results = self.table("results").groupby(by, sort=False).mean(numeric_only=True)
        runs = self.table("runs").sort_values(["network", "seed"], kind="stable")
        self.has_runs = not (runs.network == UNKNOWN_NETWORK).any()
        self.networks = runs.network.nunique() if self.has_runs else 0
        self._runs = dict(list(runs.groupby(["model", "attack"])))

    def table(self, name: str) -> pd.DataFrame:
        """One of its CSV files."""
        return read_results(self._folder / f"{name}.csv", _TEXT)

    def title(self, attack: str) -> str:
        """An attack's full name."""
        return str(self.summary["titles"].get(attack, attack))

    def counts(self, model: str, group: str = ALL, attack: str = ALL) -> Counts:
        """Shape (networks, seeds, `COUNTS`). Runs of one network are alike, and count as one."""
        runs = self._runs[model, attack]
        runs = runs if group == ALL else runs[runs.group == group]
        sums = runs.groupby(["network", "seed"])[list(COUNTS)].sum().to_numpy(np.float64)
        return np.asarray(sums.reshape(runs.network.nunique(), -1, len(COUNTS)))

    def interval(
        self, measure: str, model: str, group: str = ALL, attack: str = ALL
    ) -> tuple[float, float]:
        """The 95% interval of one of `rates`."""
        if not self.has_runs:
            return math.nan, math.nan
        return bootstrap_interval(self.counts(model, group, attack), partial(_mean, measure))

    def with_intervals(self, cells: Sequence[tuple[str, str]]) -> pd.DataFrame:
        """Each model's results for these groups and attacks, with F1's `low` and `high`."""
        index = [(model, *cell) for cell in cells for model in self.models]
        bounds = pd.DataFrame([self.interval("f1", *key) for key in index], columns=["low", "high"])
        return self.results.loc[index].reset_index().join(bounds)

    @cached_property
    def totals(self) -> pd.DataFrame:
        """Each model on all test rows."""
        return self.with_intervals([(ALL, ALL)])

    @cached_property
    def by_attack(self) -> pd.DataFrame:
        """Each model on each attack."""
        cells = self.results.loc[self.models[0]].index
        return self.with_intervals([(g, attack) for g, attack in cells if g == ALL != attack])

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """Each model on each group of `--by`."""
        cells = self.results.loc[self.models[0]].index
        return self.with_intervals([(group, a) for group, a in cells if a == ALL != group])

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Of each pair of models."""
        models = self.models
        return self._compared([(a, b) for at, a in enumerate(models) for b in models[at + 1 :]])

    @cached_property
    def ablations(self) -> list[Comparison]:
        """Of each model with itself, less some features. They are corrected as another family."""
        return self._compared([(name, of[0]) for name, of in self.summary["ablations"].items()])

    def model_title(self, name: str) -> str:
        """A model's full name, with what an ablation took from it."""
        model, without = self.summary["ablations"].get(name, (name, ""))
        return model_title(model) + (f" without {without}" if without else "")

    def _compared(self, pairs: Sequence[tuple[str, str]]) -> list[Comparison]:
        f1, found = partial(_mean, "f1"), []

        def gap(both: Counts) -> Counts:
            return f1(both[..., 0, :, :]) - f1(both[..., 1, :, :])

        for pair in pairs:
            first, second = map(self.counts, pair)
            both, low, high, p = np.stack([first, second], axis=1), math.nan, math.nan, math.nan
            if self.networks > 1:
                (low, high), p = bootstrap_interval(both, gap), paired_p_value(first, second, f1)
            found.append((float(gap(both.sum(axis=0))), low, high, p))
        corrected = holm([p for *_, p in found]).tolist()
        return [
            Comparison(*pair, *one, p) for pair, one, p in zip(pairs, found, corrected, strict=True)
        ]


def _mean(measure: str, counts: Counts) -> Counts:
    """A measure's mean over the seeds."""
    return np.asarray(rates(counts)[measure].mean(axis=-1))
