"""Reads flow files of any known layout into one table, or a block of rows at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import compute

from rplab.errors import RplabError
from rplab.extract.finder import TABLES, find_sources
from rplab.extract.flows.classes import Attempted, read_classes
from rplab.extract.flows.columns import Columns
from rplab.extract.flows.files import flow_tables, refuse_repeats
from rplab.extract.flows.layouts import TEXT_KEYS, Layout, recognise
from rplab.extract.flows.schema import SCHEMA
from rplab.extract.flows.table import Block, FlowFile, Flows, joined
from rplab.extract.tables.names import plain_name
from rplab.extract.tables.reader import Table
from rplab.paths import Paths, as_paths
from rplab.progress import Progress, quiet

_SCHEMA_KEYS = frozenset(map(plain_name, SCHEMA))


def read_flows(
    paths: Paths,
    own: bool | Collection[str] = False,
    attempted: Attempted = "benign",
    progress: Progress = quiet,
) -> Flows:
    """Read files, zip archives and folders of flows into the columns of `schema.SCHEMA`.

    `own` adds the files' own columns after those, in their own units: all of them, or the named
    ones. One whose name clashes with the schema's, such as `Label`, gets the prefix `own_`.
    """
    reader = FlowReader(paths, own, attempted)
    columns = joined(list(reader.blocks(progress)))
    return Flows(columns, tuple(reader.files), tuple(reader.notes))


class FlowReader:
    """Reads as `read_flows` does, in bounded memory. `files` grows as they are finished."""

    def __init__(self, paths: Paths, own: bool | Collection[str], attempted: Attempted) -> None:
        self._paths, self._own, self._attempted = as_paths(paths), own, attempted
        self._spellings: dict[str, str] = {}
        """The first name seen for each own column."""
        self.files: list[FlowFile] = []
        self.notes: list[str] = []

    def blocks(self, progress: Progress, leave_out: Path | None = None) -> Iterator[Block]:
        """`leave_out` is a file that doesn't count among a folder's, such as an earlier output."""
        found = find_sources(self._paths, TABLES, self.notes)
        found = [one for one in found if not leave_out or one.path.resolve() != leave_out.resolve()]
        held: dict[Path, list[tuple[FlowFile, str]]] = defaultdict(list)
        for done, one in enumerate(found):
            progress("Reading flow files", done, len(found))
            for source in flow_tables(one.path):
                first_layout = None
                for block in self._read(source):
                    first_layout = first_layout or str(block["layout"][0])
                    yield block
                if first_layout:
                    held[one.root or one.path].append((self.files[-1], first_layout))
        for place, its_files in held.items():
            refuse_repeats(place, its_files)
        if not held:
            given = ", ".join(map(str, self._paths))
            raise RplabError(f"No flows in {given or 'an empty list of files'}.")
        progress("Reading flow files", len(found), len(found))

    def _read(self, source: Table) -> Iterator[Block]:
        layout, columns = recognise(source), Columns(source)
        own_names = {}
        for key in _own_keys(columns, layout, self._own):
            name = ("own_" if key in _SCHEMA_KEYS else "") + columns.names[key].strip()
            own_names[key] = self._spellings.setdefault(plain_name(name), name)

        def convert() -> Block:
            block = {"layout": pa.repeat(layout.name, len(columns))}
            block |= layout.convert(columns) | read_classes(columns, layout, self._attempted)
            for key, name in own_names.items():
                is_text = key.removeprefix("own") in TEXT_KEYS
                block[name] = columns.text(key) if is_text else columns.as_it_is(key)
            return block

        convert()
        has_addresses = False
        for _ in columns.blocks():
            block = convert()
            has_addresses = has_addresses or _has_addresses(block)
            yield block
        rows, repairs = columns.rows_before, dict(columns.repairs)
        self.files.append(
            FlowFile(source.name, layout.name, rows, source.left_out, repairs, has_addresses)
        )


def _has_addresses(block: Block) -> bool:
    ends = [compute.is_valid(block[name]) for name in ("src", "dst") if name in block]
    return bool(ends and compute.any(compute.and_(*ends)).as_py())


def _own_keys(columns: Columns, layout: Layout, own: bool | Collection[str]) -> list[str]:
    keys = [key for key in columns.names if key]
    if layout.name == "rplab":
        keys = [key for key in keys if key not in _SCHEMA_KEYS]
    if isinstance(own, bool):
        return keys if own else []
    wanted = set(map(plain_name, own))
    return [key for key in keys if key in wanted]
