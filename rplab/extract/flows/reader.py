"""Reads flow files of any known layout into one table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from rplab.errors import RplabError
from rplab.extract.delimited import plain_name
from rplab.extract.flows.classes import Attempted, read_classes
from rplab.extract.flows.columns import Columns, Numbers
from rplab.extract.flows.files import Source, find_files, open_sources
from rplab.extract.flows.layouts import TEXT_KEYS, Layout, recognise
from rplab.extract.flows.schema import SCHEMA
from rplab.paths import Paths, as_paths
from rplab.progress import Progress, quiet

_SCHEMA_KEYS = frozenset(map(plain_name, SCHEMA))
_LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class FlowFile:
    """What was found in one file."""

    name: str
    layout: str
    rows: int
    #: Rows left out because they were empty or repeated the header.
    empty_rows: int
    #: Kind of repair -> cells that needed it.
    repairs: Mapping[str, int]
    has_addresses: bool


@dataclass(frozen=True)
class Flows:
    """One row per non-empty input row, in the order of the files, and an account of each file."""

    table: pd.DataFrame
    files: tuple[FlowFile, ...]


def read_flows(
    paths: Paths,
    own: bool | Collection[str] = False,
    attempted: Attempted = "benign",
    progress: Progress = quiet,
    leave_out: Path | None = None,
) -> Flows:
    """Read files, zip archives and folders of flows into the columns of `schema.SCHEMA`.

    `own` adds the files' own columns after those, in their own units: all of them, or the named
    ones. One whose name clashes with the schema's, such as `Label`, gets the prefix `own_`.
    `leave_out` is a file that doesn't count among a folder's, such as an earlier output.
    """
    given = as_paths(paths)
    found = {file.resolve(): file for path in given for file in find_files(path)}
    if leave_out is not None and leave_out.resolve() not in map(Path.resolve, given):
        found.pop(leave_out.resolve(), None)
    spellings: dict[str, str] = {}
    tables, files = [], []
    for done, path in enumerate(found.values()):
        progress("Reading flow files", done, len(found))
        for source in open_sources(path):
            table, file = _read(source, own, attempted, spellings)
            tables.append(table)
            files.append(file)
    if not any(file.rows for file in files):
        raise RplabError(f"No flows in {', '.join(map(str, given)) or 'an empty list of files'}.")
    whole = pd.concat([table for table in tables if len(table)], ignore_index=True)
    del tables, table
    for name in whole.columns[len(SCHEMA) :]:
        whole[name] = _plainest_type(whole[name])
    progress("Reading flow files", len(found), len(found))
    return Flows(whole, tuple(files))


def _read(
    source: Source, own: bool | Collection[str], attempted: Attempted, spellings: dict[str, str]
) -> tuple[pd.DataFrame, FlowFile]:
    """Read one table. `spellings` keeps the first name seen for each own column."""
    layout = recognise(source.name, source.columns)

    def convert(columns: Columns) -> dict[str, pd.Series]:
        table = _common_columns(columns, layout, attempted)
        for key in _own_keys(columns, layout, own):
            name = ("own_" if key in _SCHEMA_KEYS else "") + columns.names[key].strip()
            is_text = key.removeprefix("own") in TEXT_KEYS or columns.holds_text(key)
            cells = columns.text(key) if is_text else pd.Series(columns.numbers(key), copy=False)
            table[spellings.setdefault(plain_name(name), name)] = cells
        return table

    # A dry run on no rows tells which columns are needed, and only those are parsed.
    trial = Columns(source, pa.table({name: pa.array([], pa.string()) for name in source.columns}))
    convert(trial)
    cells, empty_rows = source.read([name for name in source.columns if name in trial.used])
    columns = Columns(source, cells)
    table = pd.DataFrame(convert(columns), copy=False)
    has_addresses = bool((table["src"].notna() & table["dst"].notna()).any())
    return table, FlowFile(
        source.name, layout.name, len(table), empty_rows, dict(columns.repairs), has_addresses
    )


def _common_columns(columns: Columns, layout: Layout, attempted: Attempted) -> dict[str, pd.Series]:
    values = {"layout": layout.name} | layout.convert(columns)
    values |= read_classes(columns, layout, attempted)
    table = {}
    for name, (kind, _) in SCHEMA.items():
        column = values.get(name, np.full(len(columns), np.nan))
        if kind.startswith("Int"):
            column = _integers(column, kind)
        table[name] = pd.Series(column, index=pd.RangeIndex(len(columns)), dtype=kind)
    return table


def _own_keys(columns: Columns, layout: Layout, own: bool | Collection[str]) -> list[str]:
    keys = [key for key in columns.names if key]
    if layout.name == "rplab":
        keys = [key for key in keys if key not in _SCHEMA_KEYS]
    if isinstance(own, bool):
        return keys if own else []
    wanted = set(map(plain_name, own))
    return [key for key in keys if key in wanted]


def _plainest_type(column: pd.Series) -> pd.Series:
    """Make `80.0` and `80` alike, and a column that is text in any file text in all."""
    if column.dtype != np.float64:
        return column.astype("string")
    whole = _integers(column.to_numpy(), "Int64")
    is_whole = np.array_equal(whole.to_numpy(np.float64, na_value=np.nan), column, equal_nan=True)
    return pd.Series(whole) if is_whole else column


def _integers(values: Numbers, kind: str) -> pd.arrays.IntegerArray:
    missing = ~(np.abs(values) <= _LARGEST_EXACT_INTEGER)
    whole = np.where(missing, 0, np.rint(values)).astype(kind.lower())
    return pd.arrays.IntegerArray(whole, missing)
