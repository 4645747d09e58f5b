"""A study's saved results, as its report reads them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from rplab.experiments.cil.intervals import Resampling
from rplab.experiments.studies import read_summary
from rplab.learn.detectors import CONTROL
from rplab.reporting import read_results

HEADLINE = "xgboost"
"""The model that findings speak of, whatever the scores turn out to be."""


@dataclass(frozen=True)
class Saved:
    """The folder of a ``cil-eval``. An early one has no control, intervals or equal timing."""

    folder: Path

    def table(self, name: str) -> pd.DataFrame | None:
        """One of the files that not every study has."""
        return self._read(name) if (self.folder / f"{name}.csv").exists() else None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """``study.json``."""
        return read_summary(self.folder)

    @cached_property
    def results(self) -> pd.DataFrame:
        """The rows of the models that were asked for."""
        return self._read("results")

    @cached_property
    def with_control(self) -> pd.DataFrame:
        """Those rows, and the control's."""
        return pd.concat([self.results, self.table("control")], ignore_index=True)

    @cached_property
    def resampling(self) -> Resampling | None:
        """None unless the split was by run."""
        runs = self.table("runs")
        return None if runs is None else Resampling(runs)

    @property
    def headline(self) -> str:
        """``HEADLINE``, or without it the first model that was asked for."""
        models = self.results.model
        return HEADLINE if (models == HEADLINE).any() else str(models.iloc[0])

    @property
    def has_control(self) -> bool:
        """Whether the control was run."""
        return bool((self.with_control.model == CONTROL).any())

    @property
    def has_opinion(self) -> bool:
        """Whether R2 was also measured with the second opinion, as it wasn't by 0.1.0."""
        return "f1_r2_opinion" in self.results

    @property
    def is_timed_alike(self) -> bool:
        """Whether update and retraining sampled alike, and delays count from the attack's start."""
        return "update_cpu_seconds" in self.results

    def _read(self, name: str) -> pd.DataFrame:
        text = ["model", "attack", "scored", *(["value"] if name == "ablation" else [])]
        return read_results(self.folder / f"{name}.csv", text=text)


def speed_up(rows: pd.DataFrame) -> pd.Series:
    """Each row's retraining time over its update time, on the processor."""
    return rows.retrain_cpu_seconds / rows.update_cpu_seconds


def spread_caption(results: pd.DataFrame) -> str:
    """What ± means in a table of these results."""
    several = results.seed.nunique() > 1
    return "Mean ± standard deviation over seeds." if several else "One seed, so no spread."
