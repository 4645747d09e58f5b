"""CSV files as people save them: any separator, a title on top, empty rows, decimal commas.

`find_layout` studies the first lines, `read_batches` reads the cells as text, and `to_numbers`
turns a column of them into numbers. `read_regular` does both at once, faster, where the cells need
no repair. Files are UTF-8, with or without a byte-order mark.
"""

from __future__ import annotations

import atexit
import codecs
import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from rplab.errors import RplabError, counted

SAMPLE_BYTES = 1 << 16
BATCH_BYTES = 1 << 22
ENOUGH_VOTES = 100
SEPARATORS = ",;\t|"
NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"
_SPACES = " '\u2019\u00a0\u2009\u202f"
_GROUPED = r"^[+-]?[1-9]\d{0,2}([%s" + _SPACES + r"]\d{3}){1,4}([%s]\d+)?$"
GROUPED = {".": _GROUPED % (",", "."), ",": _GROUPED % (".", ",")}
"""Numbers with thousands marks, for each decimal mark."""

NO_HEADER = "has no header row that names its columns"

FirstRow = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Layout:
    """How one CSV file is written."""

    name: str
    """The file, for messages."""
    separator: str
    decimal: str
    columns: tuple[str, ...]
    """The header's cells without surrounding spaces. Repeated names get .1, .2 and so on."""
    header_start: int
    """Bytes before the header, which is the first row of data in a file that has no header."""
    data_start: int
    """Bytes before the row after the header."""
    quoted: bool = True
    """Whether the first rows of data hold a quotation mark."""


def plain_name(column: str) -> str:
    """A column's name without case, spaces or punctuation, for comparing."""
    return re.sub(r"[\W_]+", "", column).lower()


def looks_like_header(cells: list[str]) -> bool:
    """Whether most cells hold a name, and few a number."""
    return 2 * sum(bool(cell) and not _is_numeric(cell) for cell in cells) > len(cells)


def find_layout(
    path: Path, is_header: FirstRow = looks_like_header, otherwise: str = NO_HEADER
) -> Layout:
    """Study a file, which is decompressed if its extension says so."""
    with _open(path) as file:
        return layout_of(file.read(SAMPLE_BYTES), str(path), is_header, otherwise)


def layout_of(
    sample: bytes, name: str, is_header: FirstRow = looks_like_header, otherwise: str = NO_HEADER
) -> Layout:
    """Study a file's first `SAMPLE_BYTES`.

    Its header is the first row of full width that `is_header` accepts. If there is none, the error
    says `otherwise` about the file.
    """
    sample = sample[:SAMPLE_BYTES]
    if b"\0" in sample:
        raise RplabError(f"{name} is not text in UTF-8. Save it as CSV UTF-8.")
    mark = len(codecs.BOM_UTF8) * sample.startswith(codecs.BOM_UTF8)
    lines = sample[mark:].splitlines(keepends=True)
    if len(sample) == SAMPLE_BYTES:
        lines.pop()
    starts = np.cumsum([mark, *map(len, lines)]).tolist()
    text = [line.decode("utf-8", "replace") for line in lines]
    separators = [separator for separator in SEPARATORS if separator.encode() in sample] or [","]
    tables = [(separator, _table(text, separator, is_header)) for separator in separators]
    separator, rows = max(tables, key=lambda found: sum(len(row[2]) for row in found[1]))
    if not rows:
        problem = "is empty" if not sample[mark:].strip() else otherwise
        raise RplabError(f"{name} {problem}.")
    first_line, next_line, header = rows[0]
    decimal = _decimal_mark(chain(*(row for *_, row in rows)), separator, name)
    start, end = starts[first_line], starts[next_line]
    return Layout(name, separator, decimal, _unique(header), start, end, b'"' in sample[end:])


def _table(
    lines: list[str], separator: str, is_header: FirstRow
) -> list[tuple[int, int, list[str]]]:
    """The header and the rows as wide as it, each with its first line and the line after it."""
    reader, rows, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], 0
    for row in reader:
        cells = list(map(str.strip, row))
        if any(cells):
            rows.append((line, reader.line_num, cells))
        line = reader.line_num
    widths = Counter(len(cells) for *_, cells in rows if len(cells) > 1)
    for width in sorted(widths, key=lambda width: (widths[width], width), reverse=True)[:3]:
        full = [row for row in rows if len(row[2]) == width]
        for index, (*_, cells) in enumerate(full):
            if is_header(cells):
                return full[index:]
    return []


def _unique(names: list[str]) -> tuple[str, ...]:
    unique: dict[str, None] = {}
    for name in names:
        candidate, repeat = name, 0
        while candidate in unique:
            repeat += 1
            candidate = f"{name}.{repeat}"
        unique[candidate] = None
    return tuple(unique)


def _is_numeric(cell: str) -> bool:
    return re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", cell) is not None


def _decimal_mark(cells: Iterable[str], separator: str, name: str) -> str:
    """Go by the numbers that can be read only one way, which 1.234 and 1,234 can't."""
    votes: Counter[str] = Counter()
    ambiguous = ""
    marked = (cell for cell in dict.fromkeys(cells) if "." in cell or "," in cell)
    for cell in filter(_is_numeric, marked):
        if ENOUGH_VOTES in votes.values():
            break
        as_point = re.match(NUMBER, cell) or re.match(GROUPED["."], cell)
        as_comma = "." not in cell and re.match(NUMBER, cell.replace(",", "."))
        as_comma = as_comma or re.match(GROUPED[","], cell)
        if bool(as_point) != bool(as_comma) and cell.count(".") < 2:
            votes["." if as_point else ","] += 1
        elif as_point and ("," in cell or ("." in cell and separator == ";")):
            ambiguous = min(cell, ambiguous or cell)
    if votes:
        return max(".,", key=lambda mark: votes[mark])
    if ambiguous and separator != ",":
        raise RplabError(
            f"{name}: the mark in {ambiguous} could be a decimal or a thousands mark. "
            "Save the file without thousands marks, and with commas between its cells."
        )
    return "," if separator == ";" else "."


def _open(path: Path) -> IO[bytes]:
    if not path.is_file():
        raise RplabError(f"{path} is not a file." if path.exists() else f"{path} doesn't exist.")
    file: IO[bytes] = pa.input_stream(path)
    return file


def read_batches(
    source: Path | IO[bytes], layout: Layout, columns: Sequence[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """Yield the rows below the header as trimmed text, but for empty rows and repeated headers."""
    wanted = list(columns or layout.columns)
    ragged: list[str] = []

    def judge(row: arrow_csv.InvalidRow) -> str:
        if not row.text.strip(f' \t"{layout.separator}'):
            return "skip"
        ragged.append(
            f"a row has {counted(row.actual_columns, 'cell')} where the header has "
            f"{row.expected_columns}: {row.text[:80]!r}"
        )
        return "error"

    with _open(source) if isinstance(source, Path) else source as file:
        file.read(layout.data_start)
        try:
            for batch in arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=BATCH_BYTES, column_names=layout.columns
                ),
                arrow_csv.ParseOptions(
                    delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=judge
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
                ),
            ):
                trimmed = [pc.utf8_trim_whitespace(column) for column in batch.columns]
                yield _without_blank_rows(pa.record_batch(trimmed, schema=batch.schema))
        except pa.ArrowInvalid as error:
            if "Empty CSV file" not in str(error):
                raise RplabError(f"{layout.name}: {ragged[0] if ragged else error}.") from None


def read_regular(
    file: IO[bytes], layout: Layout, columns: Sequence[str], numbers: Collection[str]
) -> tuple[pa.Table, int] | None:
    """Read a whole table on all cores, `numbers` as floats, and count the empty rows left out.

    Text isn't trimmed. Returns None for a file that `read_batches` must explain or repair.
    """
    types = {name: pa.float64() if name in numbers else pa.string() for name in columns}

    def unquoted(block: pa.Buffer) -> pa.Buffer:
        """Without quotes, every line break ends a row, and rows are much quicker to find."""
        if b'"' in block.to_pybytes():
            raise pa.ArrowInvalid("A quote after all.")
        return block

    file.read(layout.data_start)
    try:
        table = arrow_csv.read_csv(
            file if layout.quoted else pa.TransformInputStream(file, unquoted),
            arrow_csv.ReadOptions(column_names=layout.columns),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=layout.quoted and '"',
                newlines_in_values=layout.quoted,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=columns,
                null_values=["", " "],
                decimal_point=layout.decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    kept = _without_blank_rows(table)
    return kept, len(table) - len(kept)


@atexit.register
def _wait_for_arrow() -> None:
    """Let a reader that was given up finish reading ahead, before Python ends.

    A thread of Arrow's that calls Python after that hangs or aborts the process. Arrow can't be
    asked to wait, but with one thread in each pool a new read comes after all earlier work.
    """
    pa.set_io_thread_count(1)
    pa.set_cpu_count(1)
    text = pa.BufferOutputStream()  # Memory of Python's own would be freed on such a thread.
    text.write(b"a\n1\n")
    arrow_csv.read_csv(pa.BufferReader(text.getvalue()))


def _without_blank_rows(rows: pa.RecordBatch | pa.Table) -> pa.RecordBatch | pa.Table:
    says_nothing = pa.scalar(True)
    for column, name in zip(rows.columns, rows.schema.names, strict=True):
        if pa.types.is_string(column.type):
            blank = pc.is_in(pc.utf8_trim_whitespace(column), pa.array(["", name]))
        else:
            blank = column.is_null()
        says_nothing = pc.and_(says_nothing, blank)
        if not pc.any(says_nothing).as_py():
            return rows
    return rows.filter(pc.invert(says_nothing))


def to_numbers(cells: pa.Array, layout: Layout) -> NDArray[np.float64]:
    """Read a column of text. Cells that are empty or no number, such as 1.586.4, become NaN."""
    if layout.decimal == ".":
        with suppress(pa.ArrowInvalid):
            return np.asarray(pc.cast(cells, pa.float64()))
    distinct = pc.unique(cells)
    bare = pc.replace_substring_regex(distinct, rf"[^\d+{layout.decimal}-]", "")
    text = pc.if_else(pc.match_substring_regex(distinct, GROUPED[layout.decimal]), bare, distinct)
    text = pc.replace_substring(text, layout.decimal, ".")
    numbers = pc.if_else(pc.match_substring_regex(text, NUMBER), text, "nan").cast(pa.float64())
    return np.asarray(numbers.take(pc.index_in(cells, distinct)))
