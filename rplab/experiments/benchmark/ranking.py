"""Which differences in final F1 are real, given that both the orders and the test runs are draws.

An estimate has two variances: that of its mean over the orders, and that from resampling each
task's test runs. They are added, with Welch's and Satterthwaite's degrees of freedom. All methods
have the same orders and the same resamples, so differences are paired in both.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from rplab.experiments.benchmark.measures import ALL_TASKS, f1_of
from rplab.learn.metrics import RESAMPLES
from rplab.learn.resampling import holm

LEVEL = 0.05
_NO_ERROR = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A mean final F1, or a difference between two."""

    by_order: NDArray[np.float64]
    by_resample: NDArray[np.float64]
    """The mean over the orders, for each resample of the test runs."""
    run_freedom: int

    def __sub__(self, other: "Estimate") -> "Estimate":
        by_resample = self.by_resample - other.by_resample
        return Estimate(self.by_order - other.by_order, by_resample, self.run_freedom)

    @property
    def mean(self) -> float:
        """Over the orders."""
        return float(self.by_order.mean())

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval. NaN if there is nothing to resample."""
        error, freedom = self._error
        return float(error * stdtrit(freedom, 1 - LEVEL / 2))

    @property
    def p(self) -> float:
        """The two-sided p-value of the mean against 0."""
        error, freedom = self._error
        p = float(2 * stdtr(freedom, -abs(self.mean) / max(error, _NO_ERROR)))
        return 1.0 if math.isnan(p) else p

    @cached_property
    def _error(self) -> tuple[float, float]:
        """The standard error, and its degrees of freedom."""
        orders = len(self.by_order)
        parts = [(self.by_order.var(ddof=1) / orders, orders - 1)] if orders > 1 else []
        parts += [(self.by_resample.var(), self.run_freedom)] if self.run_freedom else []
        variance = sum(own for own, _ in parts)
        if variance < _NO_ERROR**2:
            return 0.0, sum(freedom for _, freedom in parts) or math.nan
        return math.sqrt(variance), 1 / sum((own / variance) ** 2 / n for own, n in parts)


def estimates(runs: pd.DataFrame) -> dict[str, Estimate]:
    """Each method's, the best first, from the table `runs`."""
    runs = runs.assign(attack_rows=runs.tp + runs.fn)
    cells = ["tp", "fp", "attack_rows"]
    tested = runs.groupby(["task", "run"]).attack_rows.max().reset_index()
    weights, freedom = _resamples(tested.groupby(["task", tested.attack_rows > 0]).ngroup())
    tasks = tested.task[tested.task != ALL_TASKS].unique()
    # A task's only attacked run can't be resampled, so such tasks are, among each other.
    is_lone = tested.task[tested.attack_rows > 0].value_counts()[tasks].to_numpy() == 1
    task_weights, more = _resamples(pd.Series(np.where(is_lone, -1, np.arange(len(tasks)))))
    members = [np.flatnonzero(tested.task.isin([task, ALL_TASKS])) for task in tasks]
    found = {}
    for method, own in runs.groupby("method", sort=False):
        counts = own.groupby(["task", "run", "order"])[cells].sum().to_numpy(float)
        counts = counts.reshape(len(tested), -1, len(cells))
        sums = (np.tensordot(weights[:, rows], counts[rows], 1) for rows in members)
        f1 = np.array([f1_of(*np.moveaxis(one, -1, 0)) for one in sums])
        final = np.einsum("tro,rt->ro", f1, task_weights) / len(tasks)
        found[str(method)] = Estimate(final[0], final[1:].mean(axis=1), freedom + more)
    return dict(sorted(found.items(), key=lambda pair: -pair[1].mean))


def _resamples(strata: pd.Series) -> tuple[NDArray[np.float64], int]:
    """Each run's weight, first as it is and then in each resample; and the degrees of freedom.

    n − 1 of a stratum's n runs are drawn (Rao and Wu, 1988). With n, four runs would give only
    three quarters of the variance.
    """
    rng, weights = np.random.default_rng(0), np.ones((1 + RESAMPLES, len(strata)))
    for stratum, n in strata.value_counts().sort_index().items():
        if n > 1:
            drawn = rng.multinomial(n - 1, np.full(n, 1 / n), RESAMPLES)
            weights[1:, (strata == stratum).to_numpy()] = drawn * n / (n - 1)
    return weights, len(strata) - strata.nunique()


def comparisons(ranked: dict[str, Estimate]) -> pd.DataFrame:
    """Every pair, the better first. A difference is `real` if Holm's corrected p is below 5%."""
    gaps = {(a, b): ranked[a] - ranked[b] for a, b in itertools.combinations(ranked, 2)}
    table = pd.DataFrame(
        [(*pair, gap.mean, gap.margin, gap.p) for pair, gap in gaps.items()],
        columns=["method", "against", "difference", "margin", "p"],
    )
    table["p"] = holm(table.p)
    return table.assign(real=table.p < LEVEL)


def groups(ranked: dict[str, Estimate], pairs: pd.DataFrame) -> dict[str, int]:
    """A new group starts at the first method that is really below the best of the group before."""
    real = set(zip(pairs.method[pairs.real], pairs.against[pairs.real], strict=True))
    found, leader, number = {}, next(iter(ranked)), 1
    for method in ranked:
        if (leader, method) in real:
            leader, number = method, number + 1
        found[method] = number
    return found
