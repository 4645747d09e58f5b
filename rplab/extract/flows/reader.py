"""Reads flow files of any known layout into one table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray
from pyarrow import compute

from rplab.errors import RplabError
from rplab.extract.delimited import plain_name
from rplab.extract.flows.classes import Attempted, read_classes
from rplab.extract.flows.columns import Cells, Columns, Numbers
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
    tables = [table for table in tables if len(table["layout"])]
    sizes = [len(table["layout"]) for table in tables]
    whole = {
        name: _joined(name, [table.pop(name, None) for table in tables], sizes)
        for name in dict.fromkeys(chain(SCHEMA, *tables))
    }
    progress("Reading flow files", len(found), len(found))
    return Flows(pd.DataFrame(whole, copy=False), tuple(files))


def _read(
    source: Source, own: bool | Collection[str], attempted: Attempted, spellings: dict[str, str]
) -> tuple[dict[str, Cells], FlowFile]:
    """Read one table. `spellings` keeps the first name seen for each own column."""
    layout, columns = recognise(source.name, source.columns), Columns(source)
    own_names = {}
    for key in _own_keys(columns, layout, own):
        name = ("own_" if key in _SCHEMA_KEYS else "") + columns.names[key].strip()
        own_names[key] = spellings.setdefault(plain_name(name), name)

    def convert() -> dict[str, Cells]:
        table = {"layout": pa.chunked_array([pa.repeat(layout.name, len(columns))])}
        table |= layout.convert(columns) | read_classes(columns, layout, attempted)
        for key, name in own_names.items():
            is_text = key.removeprefix("own") in TEXT_KEYS or columns.holds_text(key)
            table[name] = columns.text(key) if is_text else columns.numbers(key)
        return table

    convert()
    empty_rows = columns.load()
    table = convert()
    has_addresses = "src" in table and bool(
        compute.any(compute.and_(table["src"].is_valid(), table["dst"].is_valid())).as_py()
    )
    return table, FlowFile(
        source.name, layout.name, len(columns), empty_rows, dict(columns.repairs), has_addresses
    )


def _own_keys(columns: Columns, layout: Layout, own: bool | Collection[str]) -> list[str]:
    keys = [key for key in columns.names if key]
    if layout.name == "rplab":
        keys = [key for key in keys if key not in _SCHEMA_KEYS]
    if isinstance(own, bool):
        return keys if own else []
    wanted = set(map(plain_name, own))
    return [key for key in keys if key in wanted]


def _joined(name: str, parts: list[Cells | None], sizes: list[int]) -> Numbers | ExtensionArray:
    """Make one column of each file's part, which is None where a file lacks it.

    An own column is text if it is in any file, and otherwise of integers if all its values are.
    """
    kind = SCHEMA[name][0] if name in SCHEMA else None
    filled = [np.full(n, np.nan) if p is None else p for p, n in zip(parts, sizes, strict=True)]
    if kind == "string" or any(isinstance(part, pa.ChunkedArray) for part in parts):
        chunks = [
            chunk.cast(pa.large_string())
            for part in filled
            for chunk in (
                [pa.array(part, from_pandas=True)] if isinstance(part, np.ndarray) else part.chunks
            )
        ]
        return pd.arrays.ArrowStringArray(pa.chunked_array(chunks, pa.large_string()))
    values = np.concatenate(filled) if len(filled) > 1 else np.require(filled[0], requirements="W")
    if kind == "float64":
        return values
    whole = np.rint(values)
    if kind is None and ((whole < values) | (whole > values)).any():
        return values
    missing = ~(np.abs(values) <= _LARGEST_EXACT_INTEGER)
    if kind is None and not np.isnan(values[missing]).all():
        return values
    whole[missing] = 0
    return pd.arrays.IntegerArray(whole.astype((kind or "Int64").lower()), missing)
