"""Converts flow files of any known layout into one table."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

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
    kinds = Kinds()
    while True:  # A second pass knows the type of every column.
        flows = reader.FlowReader(paths, own, attempted)
        with suppress(_WidenedError), table_writer(out, force, measured=True) as append:
            classes = _write(flows.blocks(progress, leave_out=out), kinds, append)
            return Conversion(out, tuple(flows.files), classes, tuple(flows.notes))


class _WidenedError(Exception):
    """A column has come, or has changed its type, after rows were written without that."""


def _write(
    blocks: Iterator[Block], kinds: Kinds, append: Callable[[pa.Table], None]
) -> dict[str, int]:
    """Write on a thread of its own, and return how many flows each class has."""
    classes, written, job = Counter[str](), None, None
    with ThreadPoolExecutor(1) as thread:
        for group in (groups := _row_groups(blocks, kinds)):
            if (written := written or dict(kinds)) != kinds:
                deque(groups, maxlen=0)  # The rest may widen them further.
                raise _WidenedError
            table = as_arrow(joined(group, kinds))
            for row in compute.value_counts(table["attack"]).to_pylist():
                classes[row["values"] or "unlabelled"] += row["counts"]
            if job:
                job.result()
            job = thread.submit(append, table)
        if job:
            job.result()
    return dict(classes.most_common())


def _row_groups(blocks: Iterator[Block], kinds: Kinds) -> Iterator[list[Block]]:
    """Enough blocks at a time for a row group of Parquet. `kinds` takes each one in."""
    group = []
    for block in blocks:
        kinds.widen(block)
        group.append(block)
        if sum(len(one["layout"]) for one in group) >= _ROWS_AT_ONCE:
            yield group
            group = []
    if group:
        yield group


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
