"""The protocol of the RPL paper's published code, for repeating its Table I on its own tables.

It flatters: node numbers are features, and duplicated rows land on both sides of the split.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rplab.data.recordings import Data, Recording
from rplab.errors import RplabError
from rplab.learn.detectors.base import DetectorSettings

_SHUFFLE_SEED, _SPLIT_SEED = 42, 13
_OPTIONS = {
    "xgboost": {"trees": 10, "depth": 3, "rate": 0.3, "gain": 0},
    "lightgbm": {"trees": 8, "depth": 3, "rate": 0.1, "gain": 0},
    "catboost": {"trees": 8, "depth": 3, "rate": 0.5, "gain": 0},
}


def normalised(data: Data) -> Data:
    """Each row scaled to unit length, but for the columns that name nodes."""
    from sklearn.preprocessing import normalize

    recordings = []
    for recording in data.recordings:
        if recording.network is not None:
            raise RplabError(
                f"The paper's protocol splits by row, so it is only for feature tables without "
                f"runs. {recording.name} is a run."
            )
        samples = recording.samples
        scaled = np.array([name not in recording.identifiers for name in samples.features])
        table = samples.table.copy()
        table[:, scaled] = normalize(table[:, scaled])
        recordings.append(replace(recording, samples=replace(samples, table=table)))
    return replace(data, recordings=recordings)


def tested_rows(recordings: Sequence[Recording], seed: int) -> NDArray[np.bool_]:
    """A stratified 30% of each shuffled table. Seed 0 gives the authors' own split."""
    from sklearn.model_selection import train_test_split
    from sklearn.utils import shuffle

    masks = []
    for recording in recordings:
        labels = recording.samples.y
        if len(labels) < 4 or 1 in np.bincount(labels):
            raise RplabError(f"{recording.name} has too few rows of a class to split.")
        rows = shuffle(np.arange(len(labels)), random_state=_SHUFFLE_SEED)
        _, tested = train_test_split(
            rows, test_size=0.3, stratify=labels[rows], random_state=_SPLIT_SEED + seed
        )
        masks.append(np.isin(np.arange(len(labels)), tested))
    return np.concatenate(masks)


def settings_for(model: str, settings: DetectorSettings) -> DetectorSettings:
    """A binary verdict from a few shallow trees, updated by a plain warm start."""
    strategy = settings.strategy or "warm-start"
    options = {**_OPTIONS[model], "update_share": 1} if model in _OPTIONS else {}
    return settings.changed(strategy=strategy, named=False, thin=False, options=options)
