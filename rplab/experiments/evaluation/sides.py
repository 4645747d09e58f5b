"""Which rows train and which test. No network is ever on both sides."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rplab.cache import digest
from rplab.data.recordings import Recording, in_columns_of, within
from rplab.data.samples import Samples
from rplab.data.stored import pooled
from rplab.detection.schema import feature_set, in_classes, in_columns
from rplab.detection.store import Model
from rplab.errors import RplabError, counted, listed
from rplab.extract.classes import UNNAMED

TRAINS = -1
"""The fold of a row that is never tested."""
_NAMES_OF_SIDES = ("train", "training", "test", "testing")
"""A table whose labels are 0 and 1 names its attack after its file. These name none."""


@dataclass(frozen=True, eq=False)
class Sides:
    """All rows. Each recording's samples are a selection of `samples`."""

    samples: Samples
    recordings: list[Recording]
    trained: list[Recording]
    tested: list[Recording]
    folds: list[NDArray[np.int8]]
    """For each seed, the fold in which each row is tested. The other folds train on it."""


def train_and_test(train: Sequence[Recording], test: Sequence[Recording], seeds: int) -> Sides:
    """One fold, of all the `test` rows."""
    both = [in_columns_of((train or test)[0], one) for one in (*train, *test)]
    trained = {key for one in both[: len(train)] for key in one.network_keys}
    _refuse_shared(trained, both[len(train) :], "--train")
    names = Counter(one.name for one in both)
    both = [
        replace(one, name=one.source.path.as_posix()) if names[one.name] > 1 and one.source else one
        for one in both
    ]
    samples, recordings = _pooled(both)
    fold = np.zeros(len(samples), np.int8)
    fold[: sum(len(one.samples) for one in train)] = TRAINS
    return Sides(
        samples, recordings, recordings[: len(train)], recordings[len(train) :], [fold] * seeds
    )


def in_folds(recordings: Sequence[Recording], folds: int, seeds: int) -> Sides:
    """Each seed deals the networks to the folds anew, those of the same attacks in turn.

    A table that doesn't tell its runs apart is dealt by rows, with identical rows in one fold.
    """
    samples, recordings = _pooled(recordings)
    attacks: dict[str, set[str]] = {}
    for one in recordings:
        if one.network is not None:
            attacks.setdefault(one.network, set()).update(one.attacks)
    sizes = [len(one.samples) for one in recordings]
    by_row = np.repeat([one.network is None for one in recordings], sizes)
    if by_row.any():
        from rplab.extract.flows.splits import twin_groups

        twins = twin_groups(samples.take(by_row).x)
    elif (folds := min(folds, len(attacks))) < 2:
        raise RplabError(
            "Folds need at least two runs with different seeds or topologies. Add some, or name "
            "a test set with --test."
        )
    dealt = []
    for seed in range(seeds):
        order = sorted(attacks, key=lambda key: (sorted(attacks[key]), digest(key, str(seed))))
        fold_of = {network: turn % folds for turn, network in enumerate(order)}
        fold = np.array([fold_of.get(one.network or "", 0) for one in recordings], np.int8)
        dealt.append(fold.repeat(sizes))
        if by_row.any():
            turns = np.random.default_rng(seed).permutation(twins.max() + 1)
            dealt[-1][by_row] = turns[twins] % folds
    return Sides(samples, recordings, recordings, recordings, dealt)


def for_saved(model: Model, folder: Path, recordings: list[Recording], notes: list[str]) -> Sides:
    """Test rows alone, in the model's columns and classes."""
    fitted = []
    for one in recordings:
        if not one.is_table:
            feature_set(model, one.name)
        samples = in_columns(one.samples, model.detector.features, one.name)
        fitted.append(replace(one, samples=in_classes(samples, model.detector.kinds)))
    if "networks" in model.record:
        _refuse_shared(set(model.record["networks"]), fitted, f"the training data of {folder}")
    else:
        notes.append(f"{folder} is too old to say if it was trained on any of the test networks.")
    return train_and_test([], fitted, seeds=1)


def _refuse_shared(trained: Set[str], tested: Sequence[Recording], where: str) -> None:
    """Refuse test runs whose network has been trained on."""
    if shared := [one.name for one in tested if one.network_keys & trained]:
        raise RplabError(
            f"--test has {counted(len(shared), 'run')} whose network is in {where} too: "
            f"{listed(shared, 5)}. Runs of one topology and seed are identical until an attack "
            "starts, so the scores would be too high. Simulate the test set with other seeds, or "
            "under another campaign name. In tables, runs of one name count as one network."
        )


def _pooled(recordings: Sequence[Recording]) -> tuple[Samples, list[Recording]]:
    parts = [one.samples for one in recordings]
    kinds = ([UNNAMED if name in _NAMES_OF_SIDES else name for name in p.kinds] for p in parts)
    samples = pooled([replace(p, kinds=tuple(k)) for p, k in zip(parts, kinds, strict=True)])
    return samples, within(recordings, samples)
