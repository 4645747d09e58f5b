"""What kind of table a file is, if any, going by its first lines."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from rplab.errors import RplabError
from rplab.extract.captures.exports import find_columns
from rplab.extract.flows.files import is_companion
from rplab.extract.flows.layouts import find_flow_header
from rplab.extract.tables.layout import is_number
from rplab.extract.tables.names import plain_name, roles_of
from rplab.extract.tables.reader import SUFFIXES, Table, open_tables


class TableKind(StrEnum):
    """The tables that rplab reads. Each value fits after "is a"."""

    FEATURES = "feature table"
    UNLABELLED = "feature table without labels"
    EXPORT = "Wireshark export"
    FLOWS = "flow file"
    NO_DATA = "file of 'rplab discover', or a dataset's description of itself"
    UNKNOWN = "damaged or unknown table"


def is_of_discover(columns: Sequence[str]) -> bool:
    """Whether these are the columns that `discover` writes."""
    return {"standsfor", "novelty"} <= set(map(plain_name, columns))


def table_kind(path: Path) -> TableKind | None:
    """The kind of a file, or of an archive's first table of any kind. None for all other files."""
    if is_companion(path.name):
        return TableKind.NO_DATA
    with suppress(RplabError):
        if kind := next(filter(None, map(_kind, open_tables(path))), None):
            return kind
    return TableKind.UNKNOWN if path.name.lower().endswith((*SUFFIXES, ".zip")) else None


def has_columns(path: Path, names: Collection[str]) -> bool:
    """Whether a table has all these columns, however it spells them."""
    wanted = set(map(plain_name, names))
    with suppress(RplabError):
        table = next(open_tables(path))
        return table.find_header(lambda cells: wanted <= set(map(plain_name, cells)))
    return False


def _kind(table: Table) -> TableKind | None:
    if find_flow_header(table):
        return TableKind.FLOWS
    if table.find_header(is_of_discover):
        return TableKind.NO_DATA
    if table.find_header(find_columns):
        return TableKind.EXPORT if _is_regular(table, 0) else None
    if table.find_header(lambda cells: roles_of(cells).labels) and _is_regular(table, 1):
        return TableKind.FEATURES
    if table.find_header(lambda cells: not any(map(is_number, cells))):
        enough = max(len(table.columns) // 2, 1)
        if _is_regular(table, enough) and (table.layout.first_row or not table.layout.data_start):
            return TableKind.UNLABELLED
    return None


def _is_regular(table: Table, numbers: int) -> bool:
    """Whether a first row fits the header and has so many numbers. A Markdown table is none."""
    row, columns = table.layout.first_row, table.columns
    if len(columns) < 2 or (table.layout.separator == "|" and not columns[0]):
        return False
    return not row or (len(row) == len(columns) and sum(map(is_number, row)) >= numbers)
