"""Finds the tables in files, folders and zip archives, and reads their cells."""

import codecs
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path, PurePath
from typing import IO, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute, parquet

from rplab.errors import RplabError
from rplab.extract import delimited
from rplab.extract.flows.schema import RAW_UNSW_COLUMNS

_TABLE_ENDINGS = (".csv", ".csv.gz", ".parquet")
#: UNSW-NB15 comes with three tables that describe it and hold no flows.
_COMPANION = re.compile("nb15_(features|list_events|gt)", re.IGNORECASE)
_IPV4 = re.compile(r"\d{1,3}(\.\d{1,3}){3}")


class Source(Protocol):
    """One table, whose header has been read."""

    name: str
    columns: Sequence[str]

    def read(self, columns: Sequence[str], numbers: Collection[str]) -> tuple[pa.Table, int]:
        """Return these columns of the rows that say something, and how many rows didn't.

        Those among `numbers` may come as numbers already, or else as text.
        """

    def to_numbers(self, cells: pa.ChunkedArray) -> NDArray[np.float64]:
        """Read a column of text as the file spells numbers. Any other cell becomes NaN."""


def find_files(path: Path) -> list[Path]:
    """List the tables and archives in a folder at any depth, or else the one file."""
    if not path.exists():
        raise RplabError(f"{path} doesn't exist.")
    if not path.is_dir():
        return [path]
    endings = (*_TABLE_ENDINGS, ".zip")
    found = [f for f in path.rglob("*") if _is_wanted(f.relative_to(path), endings) and f.is_file()]
    if not found:
        raise RplabError(f"{path} holds no flow files (.csv, .csv.gz, .zip or .parquet).")
    return sorted(found)


def open_sources(path: Path) -> Iterator[Source]:
    """Yield the table in a file, or each table in an archive."""
    if path.suffix.lower() != ".zip":
        yield _source(str(path), partial(pa.OSFile, bytes(path)))
        return
    with _blaming(str(path)), zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if _is_wanted(PurePath(name))]
        if not members:
            raise RplabError(f"{path} holds no flow files (.csv, .csv.gz or .parquet).")
        for member in sorted(members):
            yield _source(f"{path}/{member}", partial(archive.open, member))


def _is_wanted(path: PurePath, endings: tuple[str, ...] = _TABLE_ENDINGS) -> bool:
    hidden = any(part.startswith((".", "__MACOSX")) for part in path.parts)
    return path.name.lower().endswith(endings) and not hidden and not _COMPANION.search(path.name)


def _source(name: str, opener: Callable[[], IO[bytes]]) -> Source:
    with _blaming(name):
        return (_Parquet if name.lower().endswith(".parquet") else _Csv)(name, opener)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Turn a failure to unpack or parse into a message that names the file."""
    try:
        yield
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile, pa.ArrowInvalid) as e:
        raise RplabError(f"{name} can't be read. Is the download complete? {e}") from e


def _is_raw_unsw_row(cells: Sequence[str]) -> bool:
    width = len(RAW_UNSW_COLUMNS)
    return len(cells) >= width and all(_IPV4.fullmatch(cell) for cell in (cells[0], cells[2]))


class _Csv:
    def __init__(self, name: str, opener: Callable[[], IO[bytes]]) -> None:
        self.name, self._opener = name, opener
        with self._open() as file:
            layout = delimited.layout_of(
                file.read(delimited.SAMPLE_BYTES),
                name,
                lambda cells: delimited.looks_like_header(cells) or _is_raw_unsw_row(cells),
                "is not a flow file: it has neither a header nor UNSW-NB15's 49 columns",
            )
        if _is_raw_unsw_row(layout.columns):
            extra = layout.columns[len(RAW_UNSW_COLUMNS) :]
            if any(cell and not cell.startswith(".") for cell in extra):  # Blanks are .1, .2...
                raise RplabError(f"{name} has no header, and more than UNSW-NB15's 49 columns.")
            names = (*RAW_UNSW_COLUMNS, *("_" * (n + 1) for n in range(len(extra))))
            layout = replace(layout, columns=names, data_start=layout.header_start)
        self._layout = layout
        self.columns: Sequence[str] = layout.columns

    def _open(self) -> pa.NativeFile:
        packed = self.name.lower().endswith(".gz")
        return pa.input_stream(self._opener(), compression="gzip" if packed else None)

    def read(self, columns: Sequence[str], numbers: Collection[str]) -> tuple[pa.Table, int]:
        with _blaming(self.name), self._open() as file:
            regular = delimited.read_regular(file, self._layout, columns, numbers)
        return regular or self._read_as_text(columns)

    def _read_as_text(self, columns: Sequence[str]) -> tuple[pa.Table, int]:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        line_ends, last = 0, "\n"

        def mend(block: pa.Buffer) -> bytes:
            """Replace bytes that aren't UTF-8, as in CIC's web attack labels, and count lines."""
            nonlocal line_ends, last
            text = decoder.decode(block, final=not block)
            line_ends, last = line_ends + text.count("\n"), text[-1:] or last
            return text.encode()

        with _blaming(self.name), self._open() as file:
            file.read(self._layout.data_start)
            body, layout = pa.TransformInputStream(file, mend), replace(self._layout, data_start=0)
            schema = pa.schema([(column, pa.string()) for column in columns])
            table = pa.Table.from_batches(delimited.read_batches(body, layout, columns), schema)
        return table, max(line_ends + (last != "\n") - len(table), 0)

    def to_numbers(self, cells: pa.ChunkedArray) -> NDArray[np.float64]:
        return delimited.to_numbers(cells, self._layout)


class _Parquet:
    def __init__(self, name: str, opener: Callable[[], IO[bytes]]) -> None:
        self.name, self._opener = name, opener
        with opener() as file:
            self.columns: Sequence[str] = parquet.read_schema(file).names
        self._layout = delimited.Layout(name, ",", ".", (), 0, 0)

    def read(self, columns: Sequence[str], numbers: Collection[str]) -> tuple[pa.Table, int]:
        with _blaming(self.name), self._opener() as file:
            table = parquet.ParquetFile(file).read(columns)
        kept = table.filter(reduce(compute.or_, map(compute.is_valid, table.columns)))
        return kept, len(table) - len(kept)

    def to_numbers(self, cells: pa.ChunkedArray) -> NDArray[np.float64]:
        return delimited.to_numbers(cells, self._layout)
