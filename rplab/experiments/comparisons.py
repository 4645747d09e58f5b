"""Whether one method scores higher than another, judged on the same seeds."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from rplab.experiments.spans import signed
from rplab.learn import metrics
from rplab.reporting import Table

UNCLEAR, UNTESTED = "no clear difference", "untested"
_STANDS = {
    "higher": "is higher than",
    "lower": "is lower than",
    UNCLEAR: f"shows {UNCLEAR} from",
    UNTESTED: "needs a second seed to be tested against",
}

Pair = tuple[str, str]


@dataclass(frozen=True)
class Gap:
    """The mean of one method's score less another's, seed by seed."""

    first: str
    second: str
    mean: float
    #: Half the width of its 95% Student interval. One seed has none.
    margin: float

    @classmethod
    def of(cls, results: pd.DataFrame, column: str, first: str, second: str) -> "Gap":
        """`results` has one row for each `method` and `seed`."""
        scores = results.pivot(index="seed", columns="method", values=column)
        gaps = scores[first] - scores[second]
        return cls(first, second, float(gaps.mean()), metrics.interval(gaps))

    @property
    def verdict(self) -> str:
        """How the first stands: higher or lower only if the interval leaves out 0."""
        if math.isnan(self.margin):
            return UNTESTED
        if abs(self.mean) > self.margin:
            return "higher" if self.mean > 0 else "lower"
        return UNCLEAR

    @property
    def interval(self) -> str:
        """Such as `[-0.010, +0.032]`."""
        if math.isnan(self.margin):
            return "[no interval]"
        return f"[{signed(self.mean - self.margin)}, {signed(self.mean + self.margin)}]"


def gaps(results: pd.DataFrame, column: str, pairs: Iterable[Pair]) -> list[Gap]:
    """The gaps of those pairs whose methods both have this score."""
    scored = set(results.loc[results[column].notna(), "method"])
    return [Gap.of(results, column, *pair) for pair in pairs if scored.issuperset(pair)]


def in_words(lead: str, found: Iterable[Gap]) -> list[str]:
    """One sentence that starts with `lead` and gives these gaps, or none if there are none."""
    rivals: dict[tuple[str, str], list[str]] = {}
    for gap in found:
        interval = "" if gap.verdict == UNTESTED else f" {gap.interval}"
        named = f"{gap.second} ({signed(gap.mean)}{interval})"
        rivals.setdefault((gap.first, gap.verdict), []).append(named)
    clauses = [
        f"{first} {_STANDS[verdict]} {', '.join(names)}"
        for (first, verdict), names in rivals.items()
    ]
    return [f"{lead}, {'; '.join(clauses)}."] if clauses else []


def gap_table(name: str, caption: str, by_score: Mapping[str, list[Gap]]) -> list[Table]:
    """A table of the gaps under each score's title, or none if there are none."""
    rows = [
        (title, gap.first, gap.second, gap.mean, gap.interval, gap.verdict)
        for title, found in by_score.items()
        for gap in found
    ]
    columns = ["Score", "Method", "Against", "Difference", "95% interval", "Verdict"]
    caption += (
        " Differences are paired by seed. Intervals are Student's, and aren't widened for the "
        "number of comparisons."
    )
    table = Table(name, caption, pd.DataFrame(rows, columns=columns), {"Difference": "+z.3f"})
    return [table] if rows else []
