"""A saved benchmark, as its report reads it."""

from pathlib import Path

import pandas as pd

from rplab.experiments import spans
from rplab.experiments.benchmark import ranking
from rplab.experiments.benchmark.methods import CLOCK, JOINT
from rplab.experiments.studies import StudyFolder, read_optional, read_summary
from rplab.learn.detectors import CONTROL


class Saved:
    """`board` has a row for each method, the best first, with its means over the orders."""

    def __init__(self, folder: Path) -> None:
        study, self.summary = StudyFolder(folder), read_summary(folder)
        self.results, self.matrix, self.tasks = map(study.table, ("results", "matrix", "tasks"))
        (self.tuning,) = read_optional(folder, "tuning")
        self.estimates = ranking.estimates(study.table("runs"))
        self.pairs = ranking.comparisons(self.estimates)
        by_method = self.results.groupby("method")
        board = by_method[["model", "strategy"]].first().join(by_method.mean(numeric_only=True))
        self.board = board.loc[list(self.estimates)].assign(
            group=pd.Series(ranking.groups(self.estimates, self.pairs)),
            margin=[one.margin for one in self.estimates.values()],
        )

    @property
    def learners(self) -> pd.DataFrame:
        """The rows of `board` that took the tasks one after another."""
        return self.board[self.board.strategy != JOINT]

    @property
    def joint(self) -> pd.DataFrame:
        """The rows of `board` that had all tasks at once, less the stump and the clock."""
        is_control = self.board.model.isin([CONTROL, CLOCK])
        return self.board[(self.board.strategy == JOINT) & ~is_control]

    def is_real(self, first: str, second: str) -> bool:
        """Whether these two methods differ."""
        both = self.pairs.method.isin([first, second]) & self.pairs.against.isin([first, second])
        return bool(self.pairs.real[both].any())


def span(mean: float, margin: float, least: int = 0) -> str:
    """The interval of an F1, such as `0.512 to 0.560`, or with a `least` of -1 of a difference."""
    low, high = max(mean - margin, least), min(mean + margin, 1)
    return spans.span(low, high, of_difference=least < 0) or "none"
