"""Converts flow files of any known layout into one table."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
import pyarrow as pa
from pyarrow import compute

from rplab.display import Displayed
from rplab.errors import RplabError
from rplab.extract.finder import TABLES, find_sources
from rplab.extract.flows import reader
from rplab.extract.flows.classes import Attempted
from rplab.extract.flows.files import flow_tables
from rplab.extract.flows.layouts import find_flow_header
from rplab.extract.flows.table import Block, FlowFile, Kinds, as_arrow, joined
from rplab.extract.tables.cells import is_numeric
from rplab.paths import Paths, as_paths
from rplab.progress import Progress, quiet
from rplab.tables import table_writer

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Conversion(Displayed):
    """What `flows` wrote."""

    out: Path
    files: tuple[FlowFile, ...]
    classes: dict[str, int]
    """How many flows each class has, the largest first."""
    notes: tuple[str, ...]
    """What the folders hold besides."""

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The flows, read back from `out`."""
        return read_flows(self.out, own=True, attempted="attack")


def convert_flows(
    paths: Paths,
    out: Path | str,
    *,
    own: bool = True,
    attempted: Attempted = "benign",
    force: bool = False,
    progress: Progress = quiet,
) -> Conversion:
    """Write one row for each non-empty input row, duplicates included, in bounded memory.

    The common schema comes first and then, with `own`, the files' own columns. `out` is CSV or
    Parquet by its extension.
    """
    _refuse_input(as_paths(paths), out := Path(out))
    flows, kinds, classes = reader.FlowReader(paths, own, attempted), Kinds(), Counter[str]()
    # The last row may bring a column, or change its type. So the rows wait on disk until then.
    with table_writer(out, force) as append, tempfile.TemporaryFile(dir=out.parent) as waiting:
        for block in flows.blocks(progress, leave_out=out):
            kinds.widen(block)
            for row in compute.value_counts(block["attack"]).to_pylist():
                classes[row["values"] or "unlabelled"] += row["counts"]
            with pa.ipc.new_stream(waiting, (batch := pa.record_batch(block)).schema) as stream:
                stream.write_batch(batch)
        for blocks in _read_back(waiting):
            append(as_arrow(joined(blocks, kinds)))
    return Conversion(out, tuple(flows.files), dict(classes.most_common()), tuple(flows.notes))


def _read_back(file: IO[bytes]) -> Iterator[list[Block]]:
    """The blocks that were written, enough of them at a time for a row group of Parquet."""
    end, blocks = file.tell(), list[Block]()
    file.seek(0)
    while file.tell() < end:
        [batch] = pa.ipc.open_stream(file)
        columns = (np.asarray(cells) if is_numeric(cells) else cells for cells in batch.columns)
        blocks.append(dict(zip(batch.schema.names, columns, strict=True)))
        if sum(len(block["layout"]) for block in blocks) >= _ROWS_AT_ONCE or file.tell() == end:
            yield blocks
            blocks = []


def read_flows(
    paths: Paths, *, own: bool = False, attempted: Attempted = "benign"
) -> "pd.DataFrame":
    """The flows of files, archives and folders, in one set of columns and units.

    `own` adds the files' own columns. `attempted` is what the corrected CIC's "Attempted" flows
    count as. `attrs["notes"]` names the files of a folder that weren't used.
    """
    flows = reader.read_flows(paths, own, attempted)
    flows.table.attrs["notes"] = list(flows.notes)
    return flows.table


def _refuse_input(paths: list[Path], out: Path) -> None:
    """Refuse to write over an input. An earlier output in a folder of inputs is none."""
    for source in find_sources(paths, TABLES, []) if out.is_file() else ():
        if out.samefile(source.path):
            layout = find_flow_header(next(flow_tables(out)))
            if not (source.root and layout and layout.name == "rplab"):
                raise RplabError(f"{out} is an input. Name another file to write.")
