"""Runs or tables as a stream: a task for each folder, or for each value of a column."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rplab.data.recordings import Data, Recording
from rplab.errors import listed
from rplab.experiments.benchmark.streams import Stream
from rplab.experiments.evaluation.groups import groups_of, in_order


def folder_stream(paths: Sequence[Path], data: Data, by: Sequence[str], seed: int) -> Stream:
    """Several paths are a task each, and so are the folders in one. Loose runs go by attack."""
    names = groups_of(data.recordings, by) if by else _folders(paths, data.recordings)
    names = names or groups_of(data.recordings, ["attack"])
    if len(by) > 1:  # In --order, commas part the tasks.
        names = [name.replace(", ", "/") for name in names]
    is_given = len(paths) > 1 and not by
    groups: dict[str, list[Recording]] = {
        name: [] for name in (names if is_given else in_order(names))
    }
    for name, one in zip(names, data.recordings, strict=True):
        groups[name].append(one)
    for name, (first, *others) in groups.items():
        if first.is_table and not others:  # It can't be both trained on and held out whole.
            groups[name] = [replace(first, network=None)]
    notes = list(data.notes)
    if by_row := [name for name, own in groups.items() if any(one.network is None for one in own)]:
        notes.append(
            f"The runs of {listed(by_row, 8)} aren't known, so their rows are split at random. "
            "Scores there may be higher than on new runs."
        )
    title = ", ".join(path.resolve().name for path in paths)
    return Stream.of(title, groups, seed=seed, notes=notes)


def _folders(paths: Sequence[Path], recordings: Sequence[Recording]) -> list[str]:
    """Each recording's task, or nothing if folders don't tell tasks apart."""
    places = [one.source.path.absolute() for one in recordings if one.source]
    if len(paths) > 1:
        roots = [path.absolute() for path in paths]
        is_unique = len({root.name for root in roots}) == len(roots)
        owners = [next(root for root in roots if place.is_relative_to(root)) for place in places]
        are_runs = all(place in roots and place.is_dir() for place in places)
        return [] if are_runs else [root.name if is_unique else str(root) for root in owners]
    parts = [place.relative_to(paths[0].absolute()).parts for place in places]
    while all(len(own) > 1 for own in parts):
        if len({own[0] for own in parts}) > 1:
            return [own[0] for own in parts]
        parts = [own[1:] for own in parts]
    return []
