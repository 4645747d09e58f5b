"""Finds the tables in files, folders and zip archives, and parses each as it was saved."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rplab.errors import RplabError
from rplab.extract.flows.schema import RAW_UNSW_COLUMNS


@dataclass(frozen=True)
class RawTable:
    """A file's non-empty rows under its own column names."""

    name: str
    frame: pd.DataFrame
    empty_rows: int


def find_files(path: Path) -> list[Path]:
    """List the flow files at `path`."""
    if not path.exists():
        raise RplabError(f"{path} does not exist.")
    return sorted(path.rglob("*.csv*")) if path.is_dir() else [path]


def read_tables(path: Path) -> Iterator[RawTable]:
    """Parse the tables of one file."""
    options = {"encoding": "utf-8-sig", "encoding_errors": "replace", "low_memory": False}
    frame = pd.read_csv(path, **options)
    if frame.columns[0][0].isdigit():
        frame = pd.read_csv(path, names=RAW_UNSW_COLUMNS, **options)
    kept = frame.dropna(how="all").reset_index(drop=True).rename(columns=str.strip)
    yield RawTable(str(path), kept, len(frame) - len(kept))
