"""Ready-made feature tables: their features, their labels, and who and when each row is."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

from rplab.data.samples import Samples
from rplab.data.table_labels import giveaways, read_classes
from rplab.errors import RplabError, counted, listed
from rplab.extract.classes import BENIGN, UNNAMED, attack_of_file, class_name
from rplab.extract.features import FEATURE_SETS, feature_names
from rplab.extract.tables.cells import distinct, is_numeric, to_seconds
from rplab.extract.tables.kinds import is_of_discover
from rplab.extract.tables.names import Roles, plain_name, roles_of, seconds_per_unit
from rplab.extract.tables.reader import Table, open_table

MISSING = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none")
_WITH_UNIT = r"^[+-]?\d[\d.,]*\pZ?(%|\pL{1,5}(/\pL+)?)$"


@dataclass(frozen=True)
class FeatureTable:
    """One file's rows, in file order."""

    path: Path
    samples: Samples
    attacks: tuple[str, ...]
    """The attacks that its rows are labelled with."""
    runs: NDArray[np.str_] | None
    nodes: NDArray[np.str_] | None
    times: NDArray[np.float64] | None
    """Each row's run, node and time in seconds, where the file has such a column."""
    duplicate: NDArray[np.bool_]
    """The rows that equal an earlier one in every column but the row number. They are kept."""
    unreadable: int
    """Feature cells that are empty or no finite number. They are read as 0."""
    identifiers: tuple[str, ...]
    """The columns that say who or when. They are features only if kept."""
    ignored: tuple[str, ...]
    """Row numbers, columns of text, and those that were dropped."""

    @property
    def note(self) -> str:
        """What a user who learns from this table should know about it."""
        features = self.samples.features
        unused = [name for name in (*self.ignored, *self.identifiers) if name not in features]
        return (
            f"{self.path.name} has {len(self.samples):,} rows, of which {self.duplicate.sum():,} "
            f"are duplicates, and {self.unreadable:,} unreadable cells, which are read as 0. "
            f"It has {counted(len(features), 'feature')}: {', '.join(features)}."
        ) + (f" Not used as features: {', '.join(unused)}." if any(unused) else "")


def read_feature_table(
    path: Path,
    keep_identifiers: bool = False,
    *,
    keep: Collection[str] = (),
    drop: Collection[str] = (),
    only: Collection[str] = (),
    attack: str | None = None,
) -> FeatureTable:
    """Read a table whose label is 0 for benign rows and another number for attacks, or a word.

    Attacks are named by a column such as `attack`, by the labels, by `attack`, or else by the file.
    All other numeric columns are features, but for row numbers, the run, who and when. A column in
    `keep` is a feature even so, or if it gives the label away. One in `drop` is as good as absent.
    `only` chooses the features outright. Names in these three that the table lacks are passed over.
    """
    table = open_table(
        path, lambda cells: roles_of(cells).labels, "has no header row with a column named label"
    )
    if is_of_discover(table.columns):
        raise RplabError(
            f"{path} is a file of 'rplab discover'. Give it to 'update' with --labels."
        )
    kept, dropped = (_among(table.columns, names) for names in (keep, drop))
    roles = roles_of([name for name in table.columns if name not in dropped])
    if not roles.labels or roles.labels[0] in kept:
        raise RplabError(f"{path}: the label's own column can be neither kept nor dropped.")
    rows = table.read(text=[*roles.labels, *roles.runs, *roles.nodes])
    if not len(rows):
        raise RplabError(f"{path} has no rows.")

    identifiers = [name for name in table.columns if name in roles.identifiers]
    kept += [name for name in identifiers if keep_identifiers and not _is_text(table, rows[name])]
    others = [name for name in table.columns if name not in (*roles.labels, *roles.runs)]
    unfit = (*roles.row_numbers, *dropped)
    ignored = [name for name in others if name in unfit or _is_text(table, rows[name])]
    usual = {*others} - {*ignored, *identifiers}
    features = [name for name in table.columns if name in usual or name in kept]
    if chosen := _among(others, only):
        features = kept = chosen
    if not features:
        raise RplabError(f"{path} has no numeric column that could be a feature.")
    x, unreadable = read_features(table, rows, features)

    unnamed = attack_of_file(path.name) if attack is None else class_name(attack)
    names = next((rows[name] for name in roles.attacks if name != roles.labels[0]), None)
    unnamed = UNNAMED if unnamed in ("", BENIGN) else unnamed
    samples = Samples.of(features, x, read_classes(table, rows[roles.labels[0]], names, unnamed))
    refuse_giveaways(path, samples, kept)
    runs, nodes = (_texts(rows[found[0]]) if found else None for found in (roles.runs, roles.nodes))
    duplicate = _duplicates(rows.drop_columns(roles.row_numbers))
    return FeatureTable(
        path, samples, tuple(samples.attacks), runs, nodes, read_times(table, rows, roles),
        duplicate, int(unreadable.sum()), tuple(identifiers),
        tuple(name for name in ignored if name not in identifiers),
    )  # fmt: skip


def read_features(
    table: Table, rows: pa.Table | pa.RecordBatch, columns: Sequence[str]
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """These columns with 0 for what is no finite number, and how many such cells each has."""
    x = np.empty((len(rows), len(columns)), np.float32)
    with np.errstate(over="ignore"):
        for index, name in enumerate(columns):
            if not is_numeric(cells := rows[name]) and len(odd := _with_units(cells)):
                raise RplabError(
                    f"{table.name}: {name} holds {odd[0].as_py()!r}. Write its numbers in one "
                    "unit, and that only in the header."
                )
            x[:, index] = table.numbers(cells)
    unreadable = ~np.isfinite(x)
    x[unreadable] = 0
    return x, unreadable.sum(axis=0)


def read_times(
    table: Table, rows: pa.Table | pa.RecordBatch, roles: Roles
) -> NDArray[np.float64] | None:
    """Each row's time in seconds, or NaN where it is unclear. None without such a column."""
    if not roles.times:
        return None
    return to_seconds(rows[roles.times[0]], table.decimal, seconds_per_unit(roles.times[0]))


def _among(columns: Sequence[str], names: Collection[str]) -> list[str]:
    wanted = set(map(plain_name, names))
    return [column for column in columns if plain_name(column) in wanted]


def refuse_giveaways(path: object, samples: Samples, kept: Collection[str]) -> None:
    """Refuse a feature that is the label in another spelling, unless it is `kept` or our own."""
    trusted = _among(samples.features, [*kept, *feature_names(",".join(FEATURE_SETS))])
    if found := [name for name in giveaways(samples) if name not in trusted]:
        raise RplabError(
            f"{path}: the label can be read off {listed(found)}, so a detector would learn nothing "
            f"else. Leave such a column out with --drop {found[0]!r}, or, if it is measured "
            f"without knowing the label, use it with --keep {found[0]!r}."
        )


def _is_text(table: Table, cells: pa.ChunkedArray) -> bool:
    """Whether fewer than half of the cells that hold anything hold a number."""
    if is_numeric(cells):
        return False
    missing = pc.sum(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING))).as_py()
    numbers = np.count_nonzero(~np.isnan(table.numbers(cells))) + len(_with_units(cells))
    return bool(2 * numbers < len(cells) - missing)


def _with_units(cells: pa.Array) -> pa.Array:
    return cells.filter(pc.match_substring_regex(cells, _WITH_UNIT))


def _texts(cells: pa.ChunkedArray) -> NDArray[np.str_]:
    codes, texts = distinct(cells)
    return np.array(texts, str)[codes]


def _duplicates(rows: pa.Table) -> NDArray[np.bool_]:
    names = [str(index) for index in range(rows.num_columns)]
    table = pa.table([*rows.columns, np.arange(len(rows))], [*names, "row"])
    firsts = table.group_by(names, use_threads=False).aggregate([("row", "min")])["row_min"]
    duplicate = np.ones(len(table), bool)
    duplicate[firsts.to_numpy()] = False
    return duplicate
