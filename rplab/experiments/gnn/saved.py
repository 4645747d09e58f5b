"""A finished study, as its folder holds it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from rplab.errors import RplabError
from rplab.experiments.studies import SUMMARY, read_optional, read_summary
from rplab.extract.flows.holdout import RULES
from rplab.learn import metrics


@dataclass(frozen=True)
class Saved:
    """The settings and the data's description, and each CSV file. One that is absent is empty."""

    study: dict[str, Any]
    results: pd.DataFrame
    alone: pd.DataFrame
    sweep: pd.DataFrame
    curves: pd.DataFrame
    roc: pd.DataFrame
    attacks: pd.DataFrame
    attack_sweep: pd.DataFrame
    splits: pd.DataFrame

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a folder that `gnn_eval` wrote."""
        for name in (SUMMARY, "results.csv", "alone.csv", "roc.csv"):
            if not (folder / name).is_file():
                raise RplabError(f"{folder} has no {name}. Run gnn-eval again.")
        study = read_summary(folder)
        names = ("results", "alone", "sweep", "curves", "roc", "attacks", "attack_sweep", "splits")
        return cls(study, *read_optional(folder, *names))

    def if_repeated(self, words: str) -> str:
        """These words of a caption, unless there was only one seed."""
        return words if self.study["seeds"] > 1 else ""

    @property
    def is_early(self) -> bool:
        """Whether it is from before the study had a choice of splits and tuned each experiment."""
        return "split" not in self.study["settings"]

    def how_split(self, split: str | None = None) -> str:
        """How both datasets were divided under this split, by default the study's own."""
        if self.is_early:
            return f"Flows are split {RULES['random']}."
        split = split or self.study["settings"]["split"]
        return " ".join(
            f"{name.upper()} is split {RULES[found['splits'][split]]}."
            for name, found in self.study["datasets"].items()
        )

    @property
    def after_attacks(self) -> pd.DataFrame:
        """`attacks` as one row for each method and seed, with means over the attacks."""
        rows = []
        for (method, seed), run in self.attacks.groupby(["method", "seed"], sort=False):
            steps = run["step"].max()
            matrix = run["macro_f1"].to_numpy().reshape(steps, steps)
            rows.append(
                {
                    "method": method,
                    "seed": seed,
                    "accuracy": run.loc[run["step"] == steps, "accuracy"].mean(),
                    "final": matrix[-1].mean(),
                    "fresh": matrix.diagonal().mean(),
                    "forgetting": metrics.forgetting(matrix),
                    "lambda": run["lambda"].iloc[0] if "lambda" in run else float("nan"),
                }
            )
        return pd.DataFrame(rows)

    @property
    def means(self) -> pd.DataFrame:
        """`results` averaged over the seeds, indexed by method."""
        methods = self.results.groupby("method", sort=False)
        return methods.mean(numeric_only=True).join(methods[["group", "model", "strategy"]].first())
