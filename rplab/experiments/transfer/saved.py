"""A finished transfer study, as its folder holds it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from rplab.experiments.studies import read_optional, read_summary
from rplab.experiments.transfer.methods import EVERY_METHOD
from rplab.extract.flows.holdout import RULES
from rplab.reporting import read_results

DISTANCES = ("within_class_before", "within_class_distance")

#: What these methods were in early results. They can't be set against TTL-IDS there.
_EARLY_METHODS = {
    "dann": "A feed-forward encoder on single flows or frames, with a domain critic.",
    "random-forest": "100 trees on single flows or frames of both domains.",
    "target-only": "Control: XGBoost on the target's labels only, without class weights.",
    "xgboost-history": "Control: target-only, plus each feature's mean and deviation over the "
    "history.",
}


@dataclass(frozen=True)
class Saved:
    """The settings and the data's description, and each CSV file. One that is absent is empty."""

    study: dict[str, Any]
    results: pd.DataFrame
    in_domain: pd.DataFrame
    splits: pd.DataFrame
    curve: pd.DataFrame
    ablation: pd.DataFrame
    embedding: pd.DataFrame

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a folder that `transfer_study` wrote."""
        study = read_summary(folder)
        always = [read_results(folder / f"{name}.csv") for name in ("results", "in_domain")]
        others = read_optional(folder, "splits", "curve", "ablation", "embedding")
        return cls(study, *always, *others)

    @property
    def is_early(self) -> bool:
        """Whether it is from before the study had a choice of splits and equal baselines."""
        return "split" not in self.study

    def description(self, method: str) -> str:
        """What the method was in this study."""
        early = _EARLY_METHODS.get(method) if self.is_early else None
        return early or EVERY_METHOD[method].description

    def is_equal(self, method: str) -> bool:
        """Whether the method had TTL-IDS's histories and class weights."""
        return not (self.is_early and method in _EARLY_METHODS)

    def how_split(self, split: str | None = None) -> str:
        """How both domains were divided under this split, by default the study's own."""
        if self.study["reads"] == "captures":
            return "Whole runs are held out."
        if self.is_early:
            return f"Flows are split {RULES['random']}."
        rules = {name: self.study[name]["splits"] for name in ("target", "source")}
        split = split or self.study["split"]
        return " ".join(f"The {name} is split {RULES[one[split]]}." for name, one in rules.items())
