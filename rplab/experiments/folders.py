"""Which captures a folder holds, and which of them come from the same network.

``rplab.simulations.runs`` is imported late, because a command on one capture starts faster without.
"""

from collections.abc import Collection
from pathlib import Path

from rplab.cache import digest
from rplab.extract.labels import labelled_captures

_CAPTURE_SUFFIXES = (".pcap", ".pcapng", ".cap", ".pcap.gz", ".pcapng.gz", ".cap.gz")


def is_named_as_capture(path: Path) -> bool:
    """Whether a file's extension is that of a capture."""
    return path.name.lower().endswith(_CAPTURE_SUFFIXES)


def labelled_in(folder: Path) -> list[Path]:
    """The runs at or below a folder, and then the captures that have saved labels."""
    from rplab.simulations.runs import find_runs

    return find_runs(folder) + labelled_captures(folder)


def other_captures_in(folder: Path, labelled: Collection[Path]) -> list[Path]:
    """The captures below a folder that are neither hidden, nor ``labelled``, nor in such a run."""
    known = set(labelled)
    return sorted(
        file
        for file in folder.rglob("*")
        if is_named_as_capture(file)
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and known.isdisjoint((file, file.parent))
    )


def run_of(capture: Path) -> Path:
    """The run folder whose own capture this is. Any other path is returned as it is."""
    from rplab.simulations.runs import CAPTURE_FILES, is_run

    return capture.parent if capture.name in CAPTURE_FILES and is_run(capture.parent) else capture


def network_of(source: Path) -> str:
    """A key that runs of one topology and seed share, as do copies of a capture.

    Such runs are identical until an attack starts, so a split keeps them on one side.
    """
    from rplab.simulations.runs import load_run

    if not (source := run_of(source)).is_dir():
        return digest(source)
    scenario = load_run(source).scenario
    return digest(repr((scenario.seed, scenario.positions)))
