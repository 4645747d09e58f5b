"""Dividing the data into training and test rows: by run, wherever runs are known."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from rplab.cache import digest
from rplab.data.attackers import AttackerRows, attackers_of
from rplab.data.recordings import Data, Recording
from rplab.data.samples import Samples
from rplab.errors import RplabError
from rplab.extract.flows.splits import split_rows, twin_groups

FOLDS = 3
"""A third of the runs are tested. Seeds 0 to 2 test each run once, as do 3 to 5, and so on."""
_SHARES_OF_ROWS = (0.7, 0.3)
_HOUR = 3600

Group = Callable[[Recording], Hashable]


@dataclass(frozen=True, eq=False)
class StudyRows:
    """All rows of a study, recording by recording, and what is known of each recording."""

    samples: Samples
    attacks: list[tuple[str, ...]]
    sizes: list[int]
    node_hours: NDArray[np.float64]
    """Its nodes times its length. 0 for a table that lacks runs, nodes or times."""
    attackers: list[AttackerRows]
    """Those of all recordings that have `node_hours`, with their rows among `samples`."""
    window: int = 1
    """The seconds in a window."""

    @classmethod
    def of(cls, data: Data, window: int = 1) -> "StudyRows":
        """The rows of all recordings."""
        parts, attackers = data.recordings, []
        sizes, hours = [len(part.samples) for part in parts], np.zeros(len(parts))
        for number, (part, end) in enumerate(zip(parts, np.cumsum(sizes), strict=True)):
            if part.network is not None and part.is_placed:
                hours[number], first = part.node_seconds(window) / _HOUR, end - sizes[number]
                attackers += [one._replace(rows=one.rows + first) for one in attackers_of(part)]
        attacks = [part.attacks for part in parts]
        return cls(data.samples(), attacks, sizes, hours, attackers, window)

    @cached_property
    def is_benign(self) -> NDArray[np.bool_]:
        """Which recordings hold no attack."""
        return np.array([not attacks for attacks in self.attacks])

    def recording_of(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """The number of each row's recording."""
        return np.searchsorted(np.cumsum(self.sizes), rows, "right")


@dataclass(frozen=True, eq=False)
class Split:
    """One seed's division of the pool."""

    pool: StudyRows
    tested: NDArray[np.bool_]
    withheld: NDArray[np.bool_] | np.bool_ = np.False_
    """Rows that aren't trained on either: the test rows, while ``tested`` are for validation."""

    def training(
        self, attacks: Collection[str], *, unseen: Collection[str] = (), benign_runs: bool = True
    ) -> Samples:
        """The training rows of the recordings that hold any of ``attacks``.

        No row that an ``unseen`` attack may have touched is among them: a run that holds one is
        left out with its victims. A table of several attacks loses only that attack's rows.
        """
        pool = self.pool
        chosen = self._holding(attacks) | (pool.is_benign & benign_runs)
        is_run = pool.node_hours > 0
        chosen = np.repeat(chosen & ~(is_run & self._holding(unseen)), pool.sizes)
        spoiled = self._rows_of(unseen)
        return pool.samples.take(chosen & ~spoiled & ~self.tested & ~self.withheld)

    def before_learning(self, attack: str, attacks: Collection[str]) -> Samples:
        """The training rows of the other ``attacks``, while this one is unseen."""
        return self.training([name for name in attacks if name != attack], unseen=[attack])

    def test_rows(self, attack: str) -> NDArray[np.int64]:
        """The test rows of the attack's recordings and of the benign ones, less other attacks'."""
        pool = self.pool
        chosen = np.repeat(self._holding([attack]) | pool.is_benign, pool.sizes)
        relevant = (pool.samples.kind == 0) | self._rows_of([attack])
        return np.flatnonzero(chosen & relevant & self.tested)

    def _holding(self, attacks: Collection[str]) -> NDArray[np.bool_]:
        return np.array([any(name in attacks for name in names) for names in self.pool.attacks])

    def _rows_of(self, attacks: Collection[str]) -> NDArray[np.bool_]:
        samples = self.pool.samples
        return np.array([name in attacks for name in samples.kinds])[samples.kind]


def tested_rows(
    recordings: Sequence[Recording], seed: int, group: Group = attrgetter("attacks")
) -> NDArray[np.bool_]:
    """Which of the recordings' rows one seed tests on: a share of each `group`."""
    runs = _tested_runs(recordings, seed, group)
    sizes = [len(recording.samples) for recording in recordings]
    tested = np.repeat([recording in runs for recording in recordings], sizes)
    in_table = np.repeat([recording.network is None for recording in recordings], sizes)
    if in_table.any():
        tables = Samples.concat([one.samples for one in recordings if one.network is None])
        files = [number for number, one in enumerate(recordings) if one.network is None]
        file = np.repeat(files, np.take(sizes, files))
        strata, shares = file * len(tables.kinds) + tables.kind, _SHARES_OF_ROWS
        _, rows = split_rows(strata, shares, seed, twin_groups(tables.x))
        tested[np.flatnonzero(in_table)[rows]] = True
    return tested


def validation_rows(
    recordings: Sequence[Recording],
    seed: int,
    divide: Callable[[Sequence[Recording], int], NDArray[np.bool_]] = tested_rows,
) -> NDArray[np.bool_]:
    """A part of one seed's training rows, set aside in the same way as its test rows."""
    training = ~divide(recordings, seed)
    ends = np.cumsum([len(recording.samples) for recording in recordings])
    parts = zip(recordings, np.split(training, ends[:-1]), strict=True)
    rest = [replace(one, samples=one.samples.take(own)) for one, own in parts if own.any()]
    validated = np.zeros_like(training)
    validated[training] = divide(rest, seed)
    return validated


def _tested_runs(recordings: Sequence[Recording], seed: int, group: Group) -> set[Recording]:
    """One fold of the runs of each attack, and of the benign runs. A lone run is for training.

    Runs of one topology and seed begin with the same frames, whatever their attacks. So folds are
    dealt to such networks, not to runs, and no network is on both sides.
    """
    deal, turn = divmod(seed, FOLDS)
    networks: dict[Hashable, set[str]] = defaultdict(set)
    for recording in recordings:
        if recording.network is not None:
            networks[group(recording)].add(recording.network)
    tested: dict[str, bool] = {}
    for members in sorted(networks.values(), key=lambda keys: (len(keys), sorted(keys))):
        order = sorted(members, key=lambda network: digest(network, str(deal)))
        folds = min(FOLDS, len(order))
        fold = order[turn % folds :: folds] if folds > 1 else []
        missing = len(fold) - sum(tested.get(network, False) for network in order)
        for network in sorted(order, key=lambda network: network not in fold):
            if network not in tested:
                tested[network], missing = missing > 0, missing - 1
    return {one for one in recordings if one.network is not None and tested[one.network]}


def check_split(split: Split, attacks: Sequence[str]) -> None:
    """Refuse data on which the experiments can't be run, before any training."""
    for attack in attacks:
        learned, tested = split.training([attack]), split.pool.samples.take(split.test_rows(attack))
        if attack not in learned.attacks or attack not in tested.attacks:
            runs = sum(attack in names for names in split.pool.attacks)
            raise RplabError(
                f"Too few runs of '{attack}' to split into training and test runs: there "
                f"{'is 1' if runs == 1 else f'are {runs}'}. Give at least two of each attack, with "
                "different seeds (in a feature table, several different rows)."
            )
        if learned.y.all():
            raise RplabError(f"The data of '{attack}' has no benign rows.")
        if not split.before_learning(attack, attacks).attacks:
            raise RplabError(f"'{attack}' can't be unseen: every other attack's runs hold it too.")
