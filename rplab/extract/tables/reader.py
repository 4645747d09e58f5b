"""The one way to open a table: CSV or Parquet, gzipped or zipped, known by its content.

Arrow parses a block of lines at a time, and finds each column's type in that block. So memory is
bounded, and a stray word among numbers makes text of no more than its own column and block.
"""

import gzip
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from pathlib import Path, PurePath
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc
from pyarrow import csv

from rplab.errors import RplabError, counted
from rplab.extract.tables.cells import decimal_mark, is_numeric, to_numbers, trimmed
from rplab.extract.tables.layout import TOTAL, CsvLayout, RowTest, Sums, find_layout, only_data

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
HEAD_BYTES = 1 << 17
BLOCK_BYTES = 1 << 22
LARGE_BYTES = 1 << 25
LONGEST_ROW = 1 << 28
_LONGEST_NUMBER = 64
_MOST_THREADS = 4
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile, pa.ArrowException)
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype", "Index/Document.iwa"}

Opener = Callable[[], IO[bytes]]


class Table:
    """One table. Call `find_header`, and then `batches` or `read`.

    `blocks` gives its bytes from the start, and is called twice at most. `head` is the first few.
    """

    def __init__(self, name: str, head: bytes, blocks: Callable[[], Iterator[bytes]]) -> None:
        self.name, self._head, self._blocks = name, head, blocks
        self.layout = CsvLayout(())
        self.left_out = 0
        """How many of the rows read so far were empty, a repeated header or a total."""
        self.encoding_errors = "strict"
        self.is_large = False
        """Whether it is worth the tenth of a second that Numba takes to load."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The names in the header."""
        return self.layout.columns

    def find_header(self, is_header: RowTest, names: Sequence[str] = ()) -> bool:
        """Look for a header that `is_header` accepts, or with `names` for a first row of data."""
        if b"\0" in self._head:
            raise RplabError(f"{self.name} is not text in UTF-8. Save it as CSV UTF-8.")
        if not self._head.decode("utf-8-sig", "replace").strip():
            raise RplabError(f"{self.name} is empty.")
        layout = find_layout(self._head, is_header, names)
        self.layout = layout or self.layout
        return layout is not None

    @cached_property
    def decimal(self) -> str:
        """The decimal mark, which holds for the whole file."""
        blocks = (b"\n%b\n" % lines for lines in self._whole_lines())
        size = HEAD_BYTES  # Pieces overlap, so that every cell is whole in one of them.
        pieces = (
            b[at : at + size] for b in blocks for at in range(0, len(b), size - _LONGEST_NUMBER)
        )
        return decimal_mark(pieces, self.layout.separator, self.name)

    def numbers(self, cells: pa.Array) -> NDArray[np.float64]:
        """Read a column as this file spells numbers. Any other cell becomes NaN."""
        return to_numbers(cells, self.decimal)

    def batches(
        self, columns: Sequence[str] | None = None, text: Collection[str] = ()
    ) -> Iterator[pa.RecordBatch]:
        """Yield the rows of data. A column comes as numbers, or else as trimmed text.

        Those named in `text` are always text. The first column is always among those given.
        """
        wanted = list(dict.fromkeys([self.columns[0], *(columns or self.columns)]))
        sums = Sums()
        with _blaming(self.name):
            for rows, count in self._parsed(wanted, text):
                rows = sums.without_total(rows) if len(rows) else rows
                self.left_out += count - len(rows)
                if len(rows):
                    yield rows

    def read(self, columns: Sequence[str] | None = None, text: Collection[str] = ()) -> pa.Table:
        """All `batches` as one table, in which a column is text if it is in any of them."""
        batches, joined = list(self.batches(columns, text)), {}
        for name in columns or self.columns:
            parts = [batch[name] for batch in batches] or [pa.array([], pa.string())]
            if not all(map(is_numeric, parts)):
                parts = [self._spelt(part) if is_numeric(part) else part for part in parts]
            elif len({part.type for part in parts}) > 1:
                parts = [part.cast(pa.float64(), safe=False) for part in parts]
            joined[name] = pa.chunked_array(parts)
        return pa.table(joined)

    def _spelt(self, numbers: pa.Array) -> pa.Array:
        return pc.replace_substring(numbers.cast(pa.string()), ".", self.decimal).fill_null("")

    def _parsed(
        self, columns: list[str], text: Collection[str]
    ) -> Iterator[tuple[pa.RecordBatch, int]]:
        if line := self.layout.stray_line:
            raise RplabError(
                f"{self.name}: line {line} holds data, but is above the header. "
                "Move the header to the top."
            )
        _ = self.decimal  # Found once, and not by every thread.
        if self.is_large:
            from rplab.extract.tables import digits

            digits.load()
        threads = min(pa.cpu_count(), _MOST_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            jobs = (pool.submit(self._parse, lines, columns, text) for lines in self._whole_lines())
            ahead = deque(islice(jobs, threads))
            while ahead:
                ahead.extend(islice(jobs, 1))
                yield ahead.popleft().result()

    def _whole_lines(self) -> Iterator[bytes]:
        """The data in blocks that end with a row: at a line break, outside quotation marks."""
        rest, skip = b"", self.layout.data_start
        for block in self._blocks():
            block, skip = block[skip:], max(skip - len(block), 0)
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
            lines = rest + memoryview(block)[:end]
            if end and not (b'"' in lines and lines.count(b'"') % 2):
                yield lines
                lines = b""
            rest = lines + block[end:]
            if len(rest) > LONGEST_ROW:
                raise RplabError(f"{self.name} has a quotation mark that is never closed.")
        if rest:
            yield rest

    def _parse(
        self, lines: bytes, columns: list[str], text: Collection[str]
    ) -> tuple[pa.RecordBatch, int]:
        separator = self.layout.separator
        if not lines.isascii():
            lines = lines.decode("utf-8", self.encoding_errors).encode()
        if self.layout.padded and b'"' in lines:  # Arrow takes one after a space for text.
            lines = lines.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
        numbers, names, lines = self._take_numbers(lines, columns, text)
        parsed, skipped = self._read_csv(lines, names, [c for c in columns if c in names], text)
        cells = {
            name: pa.array(numbers[name]) if name in numbers else parsed[name] for name in columns
        }
        return self._tidy(cells, text), len(parsed) + skipped

    def _take_numbers(
        self, lines: bytes, columns: list[str], text: Collection[str]
    ) -> tuple[Mapping[str, NDArray[np.number]], Sequence[str], bytes]:
        """Return the columns that a kernel has read, and the header and lines left for Arrow."""
        if not self.is_large:
            return {}, self.columns, lines
        from rplab.extract.tables.digits import take_numbers

        marks = self.layout.separator + self.decimal
        return take_numbers(lines, marks, self.columns, columns, text)

    def _read_csv(
        self, lines: bytes, names: Sequence[str], columns: list[str], text: Collection[str]
    ) -> tuple[pa.Table, int]:
        """Return the rows, and how many were too short to be data."""
        separator, ragged = self.layout.separator, []

        def skip(row: csv.InvalidRow) -> str:
            ragged.append(row)
            return "skip"

        source = pa.allocate_buffer(len(lines))  # Arrow's threads mustn't free Python's memory.
        pa.FixedSizeBufferWriter(source).write(lines)
        parsed = csv.read_csv(
            pa.BufferReader(source),
            csv.ReadOptions(use_threads=False, block_size=len(lines) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=separator,
                ignore_empty_lines=False,
                newlines_in_values=True,
                invalid_row_handler=skip,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(text, pa.string()),
                include_columns=columns,
                null_values=["", " "],
                true_values=[],
                false_values=[],
                decimal_point=self.decimal,
            ),
        )
        for row in ragged:
            first = row.text.strip(f' \t"{separator}').partition(separator)[0]
            if first and not re.match(TOTAL, first):
                raise RplabError(
                    f"{self.name}: a row has {counted(row.actual_columns, 'cell')} where the "
                    f"header has {row.expected_columns}: {row.text[:80]!r}."
                )
        return parsed, len(ragged)

    def _tidy(self, parsed: Mapping[str, pa.Array], text: Collection[str]) -> pa.RecordBatch:
        columns = {}
        for name, found in parsed.items():
            cells = found
            if isinstance(cells, pa.ChunkedArray):
                cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
            if pa.types.is_nested(cells.type):
                raise RplabError(f"{self.name}: {name} holds lists. Give each number a column.")
            if pa.types.is_null(cells.type):
                cells = cells.cast(pa.float64())
            columns[name] = trimmed(cells) if name in text or not is_numeric(cells) else cells
        return only_data(pa.record_batch(columns))


class _Parquet(Table):
    decimal = "."

    def __init__(self, name: str, opener: Opener) -> None:
        from pyarrow import parquet

        super().__init__(name, b"", partial(_blocks, opener))
        self._opener = opener
        with opener() as file:
            self.layout = CsvLayout(tuple(parquet.read_schema(file).names))

    def find_header(self, is_header: RowTest, names: Sequence[str] = ()) -> bool:
        return not names and bool(is_header(self.columns))

    def _parsed(
        self, columns: list[str], text: Collection[str]
    ) -> Iterator[tuple[pa.RecordBatch, int]]:
        from pyarrow import parquet

        with self._opener() as file:
            for batch in parquet.ParquetFile(file).iter_batches(columns=columns):
                yield (
                    self._tidy(dict(zip(batch.schema.names, batch.columns, strict=True)), text),
                    len(batch),
                )


def is_hidden(path: PurePath) -> bool:
    """Whether a path within a folder or archive is hidden, or left by Office or macOS."""
    return any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)


def open_tables(path: Path) -> Iterator[Table]:
    """Yield the table in a file, or each table in a zip archive."""
    if not path.is_file():
        raise RplabError(f"{path} is not a file." if path.exists() else f"{path} doesn't exist.")
    with _blaming(str(path)):
        size = path.stat().st_size
        with path.open("rb") as file:
            is_archive = file.read(4) == b"PK\x03\x04" or path.suffix.lower() == ".zip"
        if not is_archive:
            yield _open(str(path), lambda: path.open("rb"), size)
            return
        with zipfile.ZipFile(path) as archive:
            members = sorted(archive.namelist())
        if _WORKBOOK_PARTS.intersection(members):
            raise RplabError(f"{path} is a workbook. Save it as CSV UTF-8.")
        tables = [m for m in members if m.lower().endswith(SUFFIXES) and not is_hidden(PurePath(m))]
        if not tables:
            raise RplabError(f"{path} holds no table ({', '.join(SUFFIXES)}).")
        for member in tables:
            yield _open(f"{path}/{member}", partial(_open_member, path, member), size)


def open_table(path: Path, is_header: RowTest, otherwise: str) -> Table:
    """Open a file of one table. Without a header to accept, the error says `otherwise` of it."""
    table, *others = open_tables(path)
    if others:
        raise RplabError(f"{path} holds {len(others) + 1} tables. Unpack it.")
    if not table.find_header(is_header):
        raise RplabError(f"{path} {otherwise}.")
    return table


def _open_member(path: Path, member: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:  # The file stays open for as long as its member does.
        return archive.open(member)


def _open(name: str, opener: Opener, size: int) -> Table:
    with _blaming(name):
        head = next(_blocks(opener, HEAD_BYTES), b"")
        if head.startswith(b"PAR1") or name.lower().endswith(".parquet"):
            return _Parquet(name, opener)
    table = Table(name, head, lambda: _blocks(opener, BLOCK_BYTES))
    table.is_large = size >= LARGE_BYTES
    return table


def _blocks(opener: Opener, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    with opener() as file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        yield from iter(partial((gzip.GzipFile(fileobj=file) if packed else file).read, size), b"")


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Turn a failure to unpack or parse into a message that names the file."""
    try:
        yield
    except UnicodeDecodeError:
        raise RplabError(f"{name} is not text in UTF-8. Save it as CSV UTF-8.") from None
    except _DAMAGE as error:
        raise RplabError(f"{name} can't be read. Is the file complete? {error}") from error
