"""The benchmark's tables, and adding methods to those of a saved one."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from rplab.errors import RplabError
from rplab.experiments.benchmark import ranking
from rplab.experiments.benchmark.methods import Method
from rplab.experiments.benchmark.trials import Row, Tables
from rplab.experiments.studies import StudyFolder, read_summary
from rplab.outputs import holds, read_provenance
from rplab.tables import inert

KIND = "benchmark"
TABLES = ("results", "matrix", "runs", "tuning")
_FIRST_COLUMNS = ("model", "strategy", "order", "stored_rows", "final_f1", "forgetting")


def whose(method: Method) -> Row:
    """The columns that name a method."""
    return {**asdict(method), "method": method.name}


def saved_methods(folder: StudyFolder, request: Mapping[str, Any]) -> dict[str, str]:
    """The `Method.code` of those in the folder, by name. One that can't be joined is refused."""
    if holds(folder, KIND, request):
        return dict(read_summary(folder)["methods"])
    if (record := read_provenance(folder)) and record["kind"] == KIND:
        is_alike = record["settings"]["checksum"] == request["checksum"]
        what = "orders or settings" if is_alike else "rows"
        raise RplabError(
            f"{folder} holds a benchmark with other {what}, so the scores wouldn't compare. "
            f"It was made by: {read_summary(folder)['command']}. "
            "Give the same options to join it, choose another folder, or pass --force."
        )
    return {}


def joined(saved: StudyFolder | None, new: Tables) -> dict[str, pd.DataFrame]:
    """The new rows after the saved ones of other methods, and the comparisons between all."""
    replaced, tables = {inert(row["method"]) for row in new["results"]}, {}
    for name, rows in new.items():
        parts = [_as_saved(pd.DataFrame(rows))]
        if saved and (saved / f"{name}.csv").is_file():
            old = saved.table(name)
            parts.insert(0, old[~old.method.isin(replaced)])
        if parts := [part.astype({"memory": "Int64"}) for part in parts if len(part)]:
            table = pd.concat(parts, ignore_index=True)
            first = [column for column in _FIRST_COLUMNS if column in table]
            tables[name] = table[[*first, *table.columns.drop(first)]]
    return tables | {"comparisons": ranking.comparisons(ranking.estimates(tables["runs"]))}


def _as_saved(table: pd.DataFrame) -> pd.DataFrame:
    """Names that a spreadsheet would run are spelt as in the saved rows, to which they belong."""
    names = table.columns.intersection(["method", "task", "run"])
    return table.assign(**{name: table[name].map(inert) for name in names})
