"""Reads flow files of any known layout into one table."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from rplab.errors import RplabError
from rplab.extract.flows.classes import Attempted, read_classes
from rplab.extract.flows.columns import Columns
from rplab.extract.flows.files import RawTable, find_files, read_tables
from rplab.extract.flows.layouts import TEXT_KEYS, recognise
from rplab.extract.flows.schema import SCHEMA, column_key

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]

_SCHEMA_KEYS = frozenset(map(column_key, SCHEMA))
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


def as_paths(paths: Paths) -> list[Path]:
    """Take one path or several."""
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def read_flows(
    paths: Paths, own: bool | Collection[str] = False, attempted: Attempted = "benign"
) -> Flows:
    """Read files, zip archives and folders of flows into the columns of `schema.SCHEMA`.

    `own` adds the files' own columns after those, in their own units: all of them, or the named
    ones. One whose name clashes with the schema's, such as `Label`, gets the prefix `own_`.
    """
    wanted = own if isinstance(own, bool) else frozenset(map(column_key, own))
    spellings: dict[str, str] = {}
    tables, files = [], []
    for path in dict.fromkeys(file for given in as_paths(paths) for file in find_files(given)):
        for raw in read_tables(path):
            table, file = _convert(raw, wanted, attempted, spellings)
            tables.append(table)
            files.append(file)
    if not any(file.rows for file in files):
        raise RplabError(f"No flows in {', '.join(map(str, as_paths(paths))) or 'no file'}.")
    whole = pd.concat([table for table in tables if len(table)], ignore_index=True)
    for name in whole.columns[len(SCHEMA) :]:
        whole[name] = _plainest_type(whole[name])
    return Flows(whole, tuple(files))


def _convert(
    raw: RawTable, own: bool | frozenset[str], attempted: Attempted, spellings: dict[str, str]
) -> tuple[pd.DataFrame, FlowFile]:
    """Convert one file. `spellings` keeps the first name seen for each own column."""
    layout = recognise(raw.name, raw.frame.columns)
    columns = Columns(raw)
    values = {"layout": layout.name} | layout.convert(columns)
    values |= read_classes(columns, layout, attempted)
    table = {}
    for name, (kind, _) in SCHEMA.items():
        column = pd.Series(values.get(name, np.nan), index=raw.frame.index)
        if kind.startswith("Int"):
            column = column.mask(column.abs() > _LARGEST_EXACT_INTEGER).round()
        table[name] = column.astype(pd.api.types.pandas_dtype(kind))
    for key, name in columns.names.items():
        clashes = key in _SCHEMA_KEYS
        if (own if isinstance(own, bool) else key in own) and not (
            clashes and "layout" in columns.names
        ):
            name = spellings.setdefault(key, f"own_{name}" if clashes else name)
            is_text = key in TEXT_KEYS or columns.holds_text(key)
            table[name] = columns.text(key) if is_text else pd.Series(columns.numbers(key))
    has_addresses = bool((table["src"].notna() & table["dst"].notna()).any())
    file = FlowFile(
        raw.name, layout.name, len(columns), raw.empty_rows, dict(columns.repairs), has_addresses
    )
    return pd.DataFrame(table, copy=False), file


def _plainest_type(column: "pd.Series[float]") -> "pd.Series[float] | pd.Series[str]":
    """Make `80.0` and `80` alike, and a column that is text in any file text in all."""
    if column.dtype != np.float64:
        return column.astype("string")
    known = column.dropna()
    is_whole = ((known % 1 == 0) & (known.abs() <= _LARGEST_EXACT_INTEGER)).all()
    return column.astype("Int64") if is_whole else column
