"""What `--by` can name: a column of a run's manifest, or a setting of its scenario."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from rplab.data.recordings import Recording
from rplab.errors import RplabError, listed
from rplab.extract.classes import BENIGN
from rplab.extract.tables.reader import open_table

UNSET = "unset"
"""The group of runs to which a setting doesn't apply, such as benign ones by an attack's rate."""


def groups_of(recordings: Sequence[Recording], columns: Sequence[str]) -> list[str]:
    """Each recording's values of these columns, as one text."""
    if not columns:
        return [UNSET] * len(recordings)
    manifest = cache(_manifest)
    known = []
    for one in recordings:
        values = {"run": one.name, "attack": "+".join(one.attacks) or BENIGN, **_settings(one)}
        if one.source:
            path = one.source.path.resolve()
            rows = (
                manifest(folder).get(n)
                for folder in path.parents[:2]
                for n in (one.name, path.name)
            )
            values |= {name: cell for name, cell in next(filter(None, rows), {}).items() if cell}
        known.append(values)
    names = sorted({name for values in known for name in values})
    for column in columns:
        if column.lower() not in names:
            raise RplabError(
                f"The test runs have no '{column}' to group by. They have: {listed(names, 60)}."
            )
    return [", ".join(_spelt(v.get(column.lower(), UNSET)) for column in columns) for v in known]


def in_order(groups: Sequence[str]) -> list[str]:
    """The distinct groups: numbers by their size, and then words."""
    return sorted(set(groups), key=lambda group: list(map(_size, group.split(", "))))


def _size(text: str) -> tuple[float, str]:
    try:
        return float(text), ""
    except ValueError:
        return float("inf"), text


def _spelt(value: object) -> str:
    """One spelling for 1 and 1.0."""
    return str(value).removesuffix(".0")


def _manifest(folder: Path) -> dict[str, dict[str, str]]:
    if not (path := folder / "manifest.csv").is_file():
        return {}
    table = open_table(path, lambda cells: "run" in map(str.lower, cells), "has no column 'run'")
    rows = table.read(text=table.columns).rename_columns([name.lower() for name in table.columns])
    return {row["run"]: row for row in rows.to_pylist()}


def _settings(recording: Recording) -> dict[str, Any]:
    if recording.source is None or recording.source.run is None:
        return {}
    scenario = recording.source.run.scenario
    values = scenario.model_dump(mode="json")
    values["nodes"] = scenario.nodes
    for attacker in values.pop("attackers")[::-1]:
        values |= {"attacker": attacker, attacker["attack"]: attacker}
    return dict(_flattened(values))


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif not isinstance(value, list | None):
            yield prefix + name, value
