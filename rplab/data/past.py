"""Inputs made of a row and the rows before it, for tables whose rows are in order of time.

A series is one node's rows in one run, or all of a run's rows where the table names no node. No
input reads a later row, another series or a label.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rplab.data.recordings import Data
from rplab.data.samples import Samples
from rplab.errors import RplabError

MAX_CELLS = 50_000_000
STEPS = 10
SPANS = (10, 90)
"""The rows that a summary covers: a short stretch for loud attacks, and a long one for quiet."""
_STATISTICS = ("mean", "sd")
_BASELINE_EVERY = 10  # Summaries in between overlap these, and would only slow the median.


def with_steps(samples: Samples) -> Samples:
    """Each row's last `STEPS` rows side by side, the oldest first."""
    names = [f"{name} ({back} back)" for back in range(STEPS)[::-1] for name in samples.features]
    table = replace(samples, rows=np.arange(len(samples.table))).last(STEPS)
    return replace(samples, features=tuple(names), table=table.reshape(-1, len(names)))


def with_past(samples: Samples) -> Samples:
    """Each row, the mean and deviation of asinh x over each of `SPANS`, and their changes.

    A change is a summary less its median in the series so far, so it compares a network with
    itself. The mean so far would be a clock: the start of a run fades from it as 1 / time. An
    attack that has lasted for over half of its series becomes the median, and shows no change.
    """
    kinds = [f"{statistic} of {span}" for span in SPANS for statistic in _STATISTICS]
    kinds += [f"change in {kind}" for kind in kinds]
    names = [*samples.features, *(f"{name} ({k})" for k in kinds for name in samples.features)]
    table = np.empty((len(samples.table), len(names)), np.float32)
    for rows in _series(samples):
        x = samples.table[rows]
        summaries = _summaries(x)
        usual = pd.DataFrame(summaries[::_BASELINE_EVERY]).expanding().median().to_numpy()
        table[rows] = np.hstack(
            [x, summaries, summaries - usual[np.arange(len(x)) // _BASELINE_EVERY]]
        )
    return replace(samples, features=tuple(names), table=table)


def _summaries(x: NDArray[np.float32]) -> NDArray[np.float32]:
    """In single precision, which hides the rounding that running sums gather as time goes on."""
    values = pd.DataFrame(np.arcsinh(x, dtype=np.float64))
    stretches = (values.rolling(span, min_periods=1) for span in SPANS)
    return np.hstack([s for one in stretches for s in (one.mean(), one.std(ddof=0))], dtype="f4")


def _series(samples: Samples) -> Iterator[NDArray[np.int64]]:
    """The rows of `table` in each series, from first to last."""
    previous = samples.places["previous"]
    first = np.where(previous < 0, np.arange(len(previous)), previous)
    turn = (previous >= 0).astype(np.int64)
    while (first != first[first]).any():  # Each pass doubles how far back `first` has reached.
        turn, first = turn + turn[first], first[first]
    order = np.lexsort([turn, first])
    yield from np.split(order, np.flatnonzero(turn[order] == 0)[1:])


_WIDER = {"steps": with_steps, "past": with_past}
RAW = "raw"
INPUTS = (RAW, *_WIDER)


def as_input(data: Data, name: str) -> Data:
    """The recordings with the features of one of the `INPUTS`."""
    if name not in INPUTS:
        raise RplabError(f"Unknown input '{name}'. Choose from: {', '.join(INPUTS)}.")
    if name == RAW:
        return data
    for one in data.recordings:
        if one.network is None and np.isnan(one.samples.time).any():
            raise RplabError(
                f"The input '{name}' needs rows in order of time, and {one.name} has none. Give "
                "the table a column of times or of runs, or put each run in a file of its own."
            )
    cells = sum(len(one.samples.table) * len(one.samples.features) for one in data.recordings)
    if cells > MAX_CELLS:
        raise RplabError(
            f"The input '{name}' is about ten times as large as the data, which may therefore have "
            f"{MAX_CELLS:,} cells, and has {cells:,}. Choose fewer --features, or fewer runs."
        )
    recordings = [replace(one, samples=_WIDER[name](one.samples)) for one in data.recordings]
    return Data(recordings, [f"The models read the input '{name}'.", *data.notes])
