"""A study's split and predictions as tables, so that an outside model can get the same rows."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rplab.data.recordings import Recording
from rplab.data.samples import Samples
from rplab.learn.detectors.base import THRESHOLD

UNKNOWN_NETWORK = "unknown"
_ROWS_AT_ONCE = 1 << 20

Shelved = Callable[[], NDArray[Any]]


@contextmanager
def shelf(folder: Path) -> Iterator[Callable[[NDArray[Any]], Shelved]]:
    """Yield a function that puts scores in a nameless file, and returns one that reads them back.

    Jobs end in any order, and a model that fails later loses all its scores. So they have to wait.
    """
    with tempfile.TemporaryFile(dir=folder) as file:

        def put(score: NDArray[Any]) -> Shelved:
            start = file.seek(0, os.SEEK_END)
            np.save(file, score, allow_pickle=False)

            def read() -> NDArray[Any]:
                file.seek(start)
                return np.asarray(np.load(file))

            return read

        yield put


class Predictions:
    """Says whose rows of `samples` are, which are those of all `recordings` in turn."""

    def __init__(self, recordings: Sequence[Recording], samples: Samples) -> None:
        self._samples = samples
        self._runs = [one.name for one in recordings]
        self._networks = [one.network or UNKNOWN_NETWORK for one in recordings]
        self._paths = [str(one.source.path) if one.source else one.name for one in recordings]
        self._first_row = np.cumsum([0, *(len(one.samples) for one in recordings)])
        self._first_node = np.cumsum([0, *(len(one.node_names) for one in recordings)])
        self._nodes = [name for one in recordings for name in one.node_names]
        self._whole_seconds = not any((np.nan_to_num(b.time) % 1).any() for b in samples.batches())

    def tables(
        self, rows: NDArray[np.int64], score: NDArray[Any], **tags: str | int
    ) -> Iterator[pa.Table]:
        """These rows' scores, after a column for each of the `tags`. `row` counts within a run."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            own = slice(start, start + _ROWS_AT_ONCE)
            yield self._table(rows[own], score[own], tags)

    def _table(
        self, rows: NDArray[np.int64], score: NDArray[Any], tags: Mapping[str, str | int]
    ) -> pa.Table:
        samples, same = self._samples.take(rows), np.zeros(len(rows), np.int32)
        run, node, time = samples.run, samples.node, pa.array(samples.time, from_pandas=True)
        columns = {
            name: _named(same, [tag]) if isinstance(tag, str) else same + tag
            for name, tag in tags.items()
        }
        columns |= {
            "run": _named(run, self._runs),
            "time": time.cast(pa.int64()) if self._whole_seconds else time,
            "node": _named(np.where(node < 0, -1, self._first_node[run] + node), self._nodes),
            "label": samples.y.astype(np.int8),
            "attack": _named(samples.kind, samples.kinds),
            "score": score,
            "malicious": (score >= THRESHOLD).astype(np.int8),
            "row": (rows - self._first_row[run] + 1).astype(np.int32),
        }
        return pa.table(columns)

    def split(self, tested: NDArray[np.bool_], tags: Mapping[str, int]) -> pd.DataFrame:
        """Each run's side. A table that doesn't tell its runs apart may be on `both`."""
        sizes = np.diff(self._first_row)
        test_rows = np.array([*map(np.count_nonzero, np.split(tested, self._first_row[1:-1]))])
        side = np.select([test_rows == 0, test_rows == sizes], ["train", "test"], "both")
        columns = {"run": self._runs, "side": side, "rows": sizes, "test_rows": test_rows}
        return pd.DataFrame({**tags, **columns, "network": self._networks, "path": self._paths})


def _named(codes: NDArray[Any], names: Sequence[str]) -> pa.Array:
    """A column of text, which is empty where a code is -1. Names may repeat."""
    used = np.flatnonzero(np.bincount(codes + 1)[1:]).tolist()
    distinct, index = np.unique([names[code] for code in used], return_inverse=True)
    renumbered = np.zeros(len(names) + 1, np.int32)
    renumbered[used] = index
    indices = pa.array(renumbered[codes], mask=codes < 0)
    return pa.DictionaryArray.from_arrays(indices, pa.array(distinct.tolist(), pa.string()))
