"""Rows that a model never trains on, so that an update can be checked for forgetting."""

from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rplab.data.samples import Samples
from rplab.learn.sampling import rarity

SHARE = 0.1
"""No row is held back with a higher chance than this."""
ATTACK_ROWS, BENIGN_ROWS = 500, 8000
"""The most that one task adds, on average: for each attack, and of benign rows."""
SCARCE = 50
"""A class with fewer rows can spare none. They are all trained on, and checked as well."""
_MAX_BENIGN_ROWS = 4 * BENIGN_ROWS
_COMMON = 10  # A row with so many copies recurs in any data, so its copies are no leak.


@dataclass(frozen=True, eq=False)
class HeldBack:
    """A weighted sample of all the rows that a model was given."""

    samples: Samples
    weight: NDArray[np.float64]
    """How many rows each stands for: 1 / its chance of being drawn."""

    def extended(self, new: Self, rng: np.random.Generator) -> Self:
        """Both samples. Benign rows are thinned at random once they pass their limit."""
        samples = Samples.concat([self.samples, new.samples])
        benign = samples.y == 0
        chance = np.where(benign, _MAX_BENIGN_ROWS / max(benign.sum(), 1), 1.0)
        return type(self)(samples, np.concatenate([self.weight, new.weight]))._drawn(chance, rng)

    def thinned(self, rows: int, rng: np.random.Generator) -> Self:
        """About so many of the rows, of which half are benign."""
        half = rows / 2
        return self._drawn(_chances(self.samples, half / len(self.samples.attacks), half), rng)

    def _drawn(self, chance: NDArray[np.float64], rng: np.random.Generator) -> Self:
        kept = rng.random(len(chance)) < chance
        weight = self.weight / np.minimum(chance, 1)
        return type(self)(self.samples.take(kept).detach(), weight[kept])


def _chances(samples: Samples, attack_rows: float, benign_rows: float) -> NDArray[np.float64]:
    """Each row's chance, for so many of each attack and of benign rows. It may be above 1."""
    chance, benign = attack_rows / np.bincount(samples.kind)[samples.kind], samples.y == 0
    if benign.any():
        unusual = rarity(samples.take(benign))
        chance[benign] = benign_rows * (1 / len(unusual) + unusual / unusual.sum()) / 2
    return chance


def hold_back(
    samples: Samples,
    rng: np.random.Generator,
    earlier: HeldBack | None = None,
    weight: NDArray[np.float64] | float = 1.0,
) -> tuple[Samples, HeldBack]:
    """Divide a task into the rows to train on and those to hold back.

    Single rows are drawn, not whole recordings, so that every recording is learned from. Unusual
    benign rows are preferred, since false alarms start there. Identical rows stay on one side, and
    a row that was held back ``earlier`` isn't trained on if it is given again. ``weight`` says
    how many rows each stands for, if they are themselves a sample.
    """
    from rplab.extract.flows.splits import twin_groups_in  # Scoring needs no pandas.

    count, scarce = len(samples), np.bincount(samples.kind)[samples.kind] < SCARCE
    chance = np.where(scarce, 1.0, np.minimum(_chances(samples, ATTACK_ROWS, BENIGN_ROWS), SHARE))

    groups = twin_groups_in(chain(samples.pieces(), earlier.samples.pieces() if earlier else ()))
    group, held_groups = groups[:count], groups[count:]
    common = np.bincount(group)[group] >= _COMMON
    luck = np.where(common, rng.random(count), rng.random(len(groups))[group])
    repeated = np.isin(group, held_groups) & ~common
    held = (luck < chance) & ~repeated
    training = samples.take(scarce | ~(held | repeated))
    return training, HeldBack(samples.take(held).detach(), (weight / chance)[held])


@dataclass(frozen=True)
class Change:
    """One attack's F1 on held-back rows, before and after an update."""

    attack: str
    rows: int
    before: float
    after: float
    beyond_chance: bool
    """More verdicts turned wrong than chance explains, on its rows or on the benign ones."""

    def forgets(self, tolerance: float) -> bool:
        """Whether F1 has truly fallen, and by more than ``tolerance``."""
        return self.beyond_chance and self.before - self.after > tolerance


def compare(held: HeldBack, before: NDArray[np.bool_], after: NDArray[np.bool_]) -> list[Change]:
    """How each attack fares under two sets of verdicts on the held-back rows.

    An attack's F1 joins its own recall with the precision over all attacks, so that false alarms
    count equally against a rare attack and a frequent one.
    """
    samples, weight = held.samples, held.weight
    truth = samples.y == 1

    def f1(rows: NDArray[np.bool_], verdict: NDArray[np.bool_]) -> float:
        recall = weight[rows & verdict].sum() / weight[rows].sum()
        if not recall:
            return 0.0
        precision = weight[truth & verdict].sum() / weight[verdict].sum()
        return float(2 * precision * recall / (precision + recall))

    def worsened(rows: NDArray[np.bool_]) -> bool:
        """McNemar's test, at two standard deviations."""
        right_now = (after == truth)[rows & (before != after)]
        return bool(len(right_now) - 2 * right_now.sum() > 2 * np.sqrt(len(right_now)))

    changes = []
    for attack in samples.attacks:
        rows = samples.kind == samples.kinds.index(attack)
        real = worsened(rows) or worsened(~truth)
        changes.append(Change(attack, int(rows.sum()), f1(rows, before), f1(rows, after), real))
    return changes
