"""The flows of several files as one table, for pandas or for writing."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rplab.display import Displayed
from rplab.extract.flows.columns import Cells
from rplab.extract.flows.schema import SCHEMA

if TYPE_CHECKING:
    import pandas as pd

Block = dict[str, Cells]
"""Consecutive rows of one file. It lacks the columns that its layout doesn't have."""

_LARGEST_EXACT_INTEGER = 2**53
_ROWS_FOR_THREADS = 100_000


class Column(NamedTuple):
    """Values of a pandas type: floats, Arrow text, or integers with a mask of the missing ones."""

    kind: str
    values: Any
    missing: NDArray[np.bool_] | None = None


@dataclass(frozen=True)
class FlowFile:
    """What was found in one file."""

    name: str
    layout: str
    rows: int
    #: Rows left out because they were empty, repeated the header or held totals.
    empty_rows: int
    #: Kind of repair -> cells that needed it.
    repairs: Mapping[str, int]
    has_addresses: bool


@dataclass(frozen=True)
class Flows(Displayed):
    """One row per non-empty input row, in the order of the files, and an account of each file."""

    columns: Mapping[str, Column] = field(repr=False)
    files: tuple[FlowFile, ...]
    notes: tuple[str, ...] = ()
    """What the folders hold besides."""

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The flows as a DataFrame."""
        import pandas as pd

        def array(kind: str, values: Any, missing: Any) -> Any:
            if kind == "string":
                return pd.arrays.ArrowStringArray(values)
            return values if missing is None else pd.arrays.IntegerArray(values, missing)

        return pd.DataFrame({name: array(*c) for name, c in self.columns.items()}, copy=False)


class Kinds(dict[str, str]):
    """The pandas type of each column of the blocks so far.

    One of the files' own is text if it is in any file, and else integers if all its values are.
    """

    def __init__(self) -> None:
        super().__init__({name: kind for name, (kind, _) in SCHEMA.items()})

    def widen(self, block: Block) -> None:
        """Take in one more block."""
        for name, cells in block.items():
            if name in SCHEMA:
                continue
            if not isinstance(cells, np.ndarray):
                self[name] = "string"
            elif self.setdefault(name, "Int64") == "Int64" and not _are_whole(cells):
                self[name] = "float64"


def joined(blocks: list[Block], kinds: Kinds | None = None) -> dict[str, Column]:
    """Put the blocks' rows below each other. They are emptied as it goes, to save memory."""
    if kinds is None:
        kinds = Kinds()
        for block in blocks:
            kinds.widen(block)
    sizes = [len(block["layout"]) for block in blocks]

    def join(name: str) -> Column:
        parts = [
            block.pop(name) if name in block else np.full(size, np.nan)
            for block, size in zip(blocks, sizes, strict=True)
        ]
        return _column(parts, kinds[name])

    # Most of the time goes on fresh memory, which threads can take side by side.
    with ThreadPoolExecutor(2) as pool:
        each = pool.map if sum(sizes) > _ROWS_FOR_THREADS else map
        return dict(zip(kinds, each(join, kinds), strict=True))


def as_arrow(columns: Mapping[str, Column]) -> pa.Table:
    """A table for writing, made without pandas, but with the note that gives it the types back."""
    arrays, types = {}, []
    for name, (kind, values, missing) in columns.items():
        is_text = kind == "string"
        mask = missing if missing is not None and missing.any() else None
        arrays[name] = values if is_text else pa.array(values, mask=mask, from_pandas=True)
        plain = "unicode" if is_text else kind.lower()
        types.append({"name": name, "numpy_type": kind, "pandas_type": plain, "metadata": None})
    note = json.dumps({"index_columns": [], "columns": types})
    return pa.table(arrays, metadata={"pandas": note})


def _are_whole(values: NDArray[Any]) -> bool:
    if values.dtype.kind == "i":
        return True
    whole = (np.rint(values) == values) & (np.abs(values) <= _LARGEST_EXACT_INTEGER)
    return bool((whole | np.isnan(values)).all())


def _column(parts: list[Cells], kind: str) -> Column:
    if kind == "string":
        chunks = (pa.array(p, from_pandas=True) if isinstance(p, np.ndarray) else p for p in parts)
        return Column(kind, pa.chunked_array(chunk.cast(pa.large_string()) for chunk in chunks))
    if kind == "float64":
        return Column(kind, np.concatenate(parts, dtype=kind))
    ends = np.cumsum([len(part) for part in parts])
    values, missing = np.empty(ends[-1], kind.lower()), np.zeros(ends[-1], bool)
    for part, end in zip(parts, ends, strict=True):
        rows, whole = slice(end - len(part), end), part
        if part.dtype.kind == "f":
            missing[rows] = ~(np.abs(part) <= _LARGEST_EXACT_INTEGER)
            whole = np.where(missing[rows], 0, np.rint(part))
        values[rows] = whole
    return Column(kind, values, missing)
