"""The files that ``detect`` writes. Those of a live source grow in place, a chunk at a time."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rplab.detection.alerts import AlertEvent
from rplab.detection.chunks import Chunk
from rplab.detection.verdicts import Verdicts
from rplab.errors import RplabError
from rplab.outputs import atomic_file, check_file, live_file
from rplab.tables import table_writer

STANDARD_OUTPUT = Path("-")
_TABLES, _LINES = (".csv", ".parquet"), (".jsonl", ".ndjson")
_ALERTS = pa.schema(
    {
        "id": pa.int64(),
        **dict.fromkeys(("run", "node", "attack"), pa.string()),
        **dict.fromkeys(("start", "end", "raised", "windows"), pa.int64()),
        "score": pa.float64(),
        "features": pa.string(),
        "values": pa.string(),
        **dict.fromkeys(("number", "elapsed"), pa.int64()),
        "reason": pa.string(),
    }
)


def check_outputs(outputs: Sequence[Path], refuse_used: bool) -> None:
    """Refuse, before any work, an output that is named twice, or is in use."""
    taken = set()
    for path in (path for path in outputs if path != STANDARD_OUTPUT):
        if path.resolve() in taken:
            raise RplabError(f"{path} is named twice. Name another file to write.")
        check_file(path, replace=not refuse_used)
        taken.add(path.resolve())


def window_table(
    chunk: Chunk,
    run: str | None,
    verdicts: Verdicts,
    version: int,
    has_tables: bool,
) -> pa.Table:
    """A chunk's verdicts. Where there are tables, times are floats, and there is a ``row``."""
    scores = verdicts.scores
    names = pa.array([name or None for name in chunk.node_names], pa.string())
    columns: dict[str, Any] = {} if run is None else {"run": pa.repeat(run, len(scores))}
    columns |= {
        "time": pa.array(chunk.time.astype(float) if has_tables else chunk.time, from_pandas=True),
        "node": names.take(chunk.node),
        "score": scores,
        "malicious": verdicts.malicious.astype(np.uint8),
        "attack": pa.array(verdicts.attacks, pa.string()),
        "model_version": np.full(len(scores), version, np.int32),
    }
    if has_tables:
        columns["row"] = pa.nulls(len(scores), pa.int64()) if chunk.row is None else chunk.row
    return pa.table(columns)


@contextmanager
def alert_writer(
    path: Path, force: bool, live: bool
) -> Iterator[Callable[[list[AlertEvent]], None]]:
    """Yield a function that takes events: a JSON line for each, or a row for each ended alert."""
    suffix = path.suffix.lower()
    if suffix in _TABLES:
        with table_writer(path, force, live) as append:
            yield lambda events: append(_alert_table(events))
        return
    if suffix not in _LINES and path != STANDARD_OUTPUT:
        raise RplabError(f"{path} must end in .jsonl, .csv or .parquet, or be - for the terminal.")
    with ExitStack() as stack:
        file = sys.stdout if path == STANDARD_OUTPUT else None

        def write(events: list[AlertEvent]) -> None:
            nonlocal file
            if file is None:
                place = stack.enter_context((live_file if live else atomic_file)(path, force))
                file = stack.enter_context(place.open("w", encoding="utf-8"))
            file.writelines(json.dumps({"event": kind, **asdict(a)}) + "\n" for kind, a in events)
            file.flush()

        yield write


def _alert_table(events: list[AlertEvent]) -> pa.Table:
    ended = (alert for kind, alert in events if kind == "ended")
    rows = [
        asdict(alert)
        | {"features": " ".join(alert.features), "values": " ".join(map(str, alert.values))}
        for alert in ended
    ]
    return pa.Table.from_pylist(rows, _ALERTS)
