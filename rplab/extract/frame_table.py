"""Frames as a table for people."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rplab.extract.frames import FRAME, NODE_FIELDS, REASONS, FrameStream, Kind, Records

FIRST_COLUMNS = ("time", "src", "dst", "kind", "length", "rank", "version")
INTERNAL = ("slot_number", "settings", "payload", "offset", "size")
FRAME_COLUMNS = (
    *FIRST_COLUMNS,
    *(name for name in FRAME.names or () if name not in FIRST_COLUMNS + INTERNAL),
)


def frame_table(records: Records, stream: FrameStream) -> pa.Table:
    """Frames with names in place of indices, and with nulls for what a frame doesn't carry."""
    columns = {}
    for name in FRAME_COLUMNS:
        values = np.ascontiguousarray(records[name])
        if name in NODE_FIELDS:  # BROADCAST is -2, and ABSENT is -1
            columns[name] = texts(values + 2, ["broadcast", "", *stream.nodes], values == -1)
        elif name == "dodag":
            columns[name] = texts(values, stream.dodags, values < 0)
        elif name == "kind":
            columns[name] = texts(values, [kind.name.lower() for kind in Kind])
        elif name == "reason":
            columns[name] = texts(values, ["", *REASONS.values()], values == 0)
        else:
            absent = (values < 0) & (name != "time") | (name not in stream.fields)
            columns[name] = pa.array(values, mask=absent)
    return pa.table(columns)


def texts(codes: np.ndarray, names: Sequence[str], absent: np.ndarray | None = None) -> pa.Array:
    """A column of the names that these codes stand for."""
    indices = pa.array(codes.astype(np.int32), mask=absent)
    return pa.DictionaryArray.from_arrays(indices, pa.array(names, pa.string()))
