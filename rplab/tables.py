"""Writing tables: CSV or Parquet by the file's extension, atomically and in chunks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyarrow import csv

from rplab.errors import RplabError
from rplab.outputs import atomic_file, live_file

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def inert(text: str) -> str:
    """``text``, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return "'" + text if len(text) > 1 and text.startswith(_FORMULA_STARTS) else text


def _inert_column(column: pa.Array) -> pa.Array:
    """Apply ``inert`` once to each distinct text of a column."""
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        column = column.dictionary_encode()
    if not pa.types.is_dictionary(column.type):
        return column
    values = column.dictionary.to_pylist()
    safe = [inert(value) if isinstance(value, str) else value for value in values]
    if safe == values:
        return column
    return pa.DictionaryArray.from_arrays(column.indices, pa.array(safe, column.dictionary.type))


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    columns = [_inert_column(column.combine_chunks()) for column in table.columns]
    return pa.table(columns, names=[inert(name) for name in table.column_names])


@contextmanager
def table_writer(
    path: Path, force: bool = False, live: bool = False, measured: bool = False
) -> Iterator[Callable[[Any], None]]:
    """Yield a function that appends a chunk: an Arrow table, a DataFrame or a dict of columns.

    Write at least one chunk, if only an empty one: it gives the columns. A ``live`` CSV is written
    in place, so that it can be read while it grows; Parquet can't be. ``measured`` says that the
    integers are measurements, as floats are taken to be.
    """
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise RplabError(f"{path} must end in .csv or .parquet.")
    live = live and suffix == ".csv"
    with (live_file if live else atomic_file)(path, force) as staged, ExitStack() as stack:
        writer = None

        def append(chunk: Any) -> None:
            nonlocal writer
            plain = isinstance(chunk, pa.Table | dict)
            table = pa.table(chunk) if plain else pa.Table.from_pandas(chunk, preserve_index=False)
            if suffix == ".csv":
                table = _for_spreadsheets(table)
            if writer is None:
                writer = stack.enter_context(_open(staged, table.schema, measured))
            writer.write_table(table)

        yield append


def _open(path: Path, schema: pa.Schema, measured: bool) -> Any:
    if path.suffix.lower() == ".csv":
        return csv.CSVWriter(path, schema)
    from pyarrow import parquet

    # Measurements seldom repeat or come in order. A dictionary of them, or their range in each
    # row group, would only slow the writing down.
    plain = [pa.float32(), pa.float64(), *[pa.int64()] * measured]
    others = [field.name for field in schema if field.type not in plain]
    return parquet.ParquetWriter(path, schema, use_dictionary=others, write_statistics=others)


def write_table(table: Any, path: Path, force: bool = False) -> None:
    """Write one whole table."""
    with table_writer(path, force) as append:
        append(table)


def data_frame(chunks: Sequence[pa.Table], notes: Sequence[str] = ()) -> "pd.DataFrame":
    """The chunks as one DataFrame, with `attrs["notes"]`. Integers with gaps stay integers."""
    import pandas as pd

    table = pa.concat_tables(chunks)
    frame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and pa.types.is_integer(column.type):
            frame[name] = frame[name].astype("Int64")
        elif isinstance(frame[name].dtype, pd.CategoricalDtype):
            frame[name] = frame[name].cat.remove_unused_categories()
    frame.attrs["notes"] = list(notes)
    return frame
