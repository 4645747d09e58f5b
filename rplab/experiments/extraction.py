"""`rplab extract`: captures as tables of windows or of frames, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from rplab.display import Displayed
from rplab.errors import RplabError
from rplab.extract.captures.sources import open_frames
from rplab.extract.features import feature_names, needs_packets, with_window
from rplab.extract.finder import FRAMES, Source, are_several, find_sources, only_labelled
from rplab.extract.frame_table import frame_table, texts
from rplab.extract.frames import (
    FrameStream,
    blank_records,
)
from rplab.extract.labels import Labels, label_capture, save_labels
from rplab.extract.windows import Windows, check_windows, windows_from_frames
from rplab.paths import Paths
from rplab.progress import Progress, quiet
from rplab.tables import data_frame, table_writer

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Extraction(Displayed):
    """What `extract` wrote."""

    rows: int = 0
    frames: int = 0
    malicious: int | None = None
    """Malicious windows, where there are labels."""
    notes: list[str] = field(default_factory=list)
    """Undecoded frames and faults of the captures, as sentences."""


def extract(
    path: Paths,
    out: str | Path,
    *,
    frames: bool = False,
    features: Sequence[str] = "rpl",
    window: int = 1,
    attackers: Sequence[str] | None = None,
    keep_labels: bool = False,
    force: bool = False,
    progress: Progress = quiet,
) -> Extraction:
    """Write one row for each window, or with `frames` for each frame, as CSV or Parquet.

    `path` is one or several captures, Wireshark exports, runs or folders, or "-" for standard
    input. A table of several starts with a `run` column. `attackers`, such as "7:hf:300-600", label
    a single capture in place of its stored labels. An empty list labels it benign. With
    `keep_labels` they are stored beside the capture, where the other commands find them.
    `features` are sets, groups and columns, as in "rpl,-log_dis", of windows of `window` seconds.
    """
    out, result = Path(out), Extraction()
    sources = find_sources(path, FRAMES, result.notes, outputs=[out])
    wanted = None if frames else with_window(features, window)
    tables = _tables(sources, wanted, attackers, result, progress)
    with table_writer(out, force) as append:
        for table in tables:
            append(table)
    if keep_labels and attackers is not None:
        save_labels(sources[0], attackers, force)
    return result


def read_frames(paths: Paths) -> pd.DataFrame:
    """One row for each frame of captures, Wireshark exports, runs and folders of them.

    Several recordings get a `run` column. `attrs["notes"]` says what is undecoded or wasn't used.
    """
    return _data_frame(paths, None, None)


def read_windows(
    paths: Paths,
    *,
    features: Sequence[str] = "rpl",
    window: int = 1,
    attackers: Sequence[str] | None = None,
) -> pd.DataFrame:
    """One row for each window of each transmitter, with `label` and `attack` where they are known.

    `attackers`, such as "7:hf:300-600", label a single capture. See `read_frames` for the rest.
    """
    return _data_frame(paths, with_window(features, window), attackers)


def _data_frame(
    paths: Paths, features: str | None, attackers: Sequence[str] | None
) -> pd.DataFrame:
    result = Extraction()
    sources = find_sources(paths, FRAMES, result.notes)
    return data_frame(list(_tables(sources, features, attackers, result, quiet)), result.notes)


def _tables(
    sources: list[Source],
    features: str | None,
    attackers: Sequence[str] | None,
    result: Extraction,
    progress: Progress,
) -> Iterator[pa.Table]:
    """The windows with these `features`, or without any the frames. `result` keeps count."""
    several, given = are_several(sources), None
    if attackers is not None:
        if len(sources) > 1 or features is None:
            raise RplabError(
                "Attackers label the windows of one capture: not a folder, nor frames."
            )
        given = label_capture(sources[0], attackers) if attackers else Labels()
    if features is not None:
        feature_names(features)  # refuses an unknown set
        if any(source.is_labelled for source in sources):
            sources = only_labelled(sources, result.notes)
    columns: list[str] = []
    for done, source in enumerate(sources, 1):
        stream = open_frames(source, progress=quiet if several else progress)
        if features is None:
            tables = _frame_tables(stream)
        else:
            tables = _window_tables(stream, features, given or source.labels, result)
        for table in tables:
            if several:
                table = table.add_column(0, "run", texts(np.zeros(len(table)), [source.name]))
            if table.column_names != (columns := columns or table.column_names):
                raise RplabError(
                    f"{source.path} gives other columns than {sources[0].path}. Read it by itself."
                )
            result.rows += len(table)
            yield table
        result.frames += stream.kinds.total()
        result.notes += [f"{stream.name}: {note}" if several else note for note in stream.remarks()]
        if several:
            progress("Extracting captures", done, len(sources))
    if features is not None:  # Among several, an unreadable capture is only noted.
        check_windows(stream, result.rows, needs_packets(features) and len(sources) == 1)


def _frame_tables(stream: FrameStream) -> Iterator[pa.Table]:
    for chunk in stream:
        yield frame_table(chunk.records, stream)
    if not stream.kinds:
        yield frame_table(blank_records(0), stream)


def _window_tables(
    stream: FrameStream, features: str, labels: Labels | None, result: Extraction
) -> Iterator[pa.Table]:
    for windows in windows_from_frames(stream, features, labels):
        if windows.label is not None:
            result.malicious = (result.malicious or 0) + int(windows.label.sum())
        yield _window_table(windows)


def _window_table(windows: Windows) -> pa.Table:
    columns = windows.columns() | {"node": texts(windows.node, windows.node_names)}
    if windows.attack is not None:
        columns["attack"] = pa.array(windows.attack, pa.string())
    return pa.table(columns)
