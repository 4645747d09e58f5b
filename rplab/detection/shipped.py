"""The model that ships with rplab, and which model a command means.

It is only ever read, so the package may be installed read-only. `make model` rebuilds it.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rplab.cache import cache_folder
from rplab.detection.store import INDEX, SHIPPED_MODELS, ModelFolder
from rplab.errors import RplabError
from rplab.outputs import atomic_folder
from rplab.paths import Paths, as_paths
from rplab.staging import clear_abandoned

SHIPPED = "shipped"
"""Stands for it wherever a model is named, unless there is a file or folder of that name."""
CAPTURES, EXPORTS = "captures", "exports"
"""Its parts, each a model folder. The second takes over for a Wireshark export."""
_COPIED = (INDEX, "versions/[0-9]*/*", "discoveries/*.safetensors")


def model_folder(model: str | Path | None) -> ModelFolder:
    """The folder of a model, or that of the shipped one."""
    if model is None or (str(model) == SHIPPED and not Path(model).exists()):
        return ModelFolder(SHIPPED_MODELS / CAPTURES)
    return ModelFolder(model)


def part_for_exports(folder: ModelFolder) -> ModelFolder | None:
    """The model that judges Wireshark exports in place of this one, if there is any."""
    return ModelFolder(SHIPPED_MODELS / EXPORTS) if folder.is_shipped else None


def workspace(folder: ModelFolder) -> Path:
    """Where ``discover`` keeps its rows: in the model, or in the cache if that is read-only."""
    return cache_folder(SHIPPED) if folder.is_read_only else folder.path


@contextmanager
def copied(folder: ModelFolder, out: str | Path | None) -> Iterator[ModelFolder]:
    """Yield a copy of a model, which becomes ``out`` if the block succeeds. Or else the model."""
    if out is None:
        yield folder
        return
    clear_abandoned(out := Path(out))
    if out.is_dir() and any(out.iterdir()):
        raise RplabError(f"{out} isn't empty. Choose a new folder, or name it as MODEL.")
    parts = [file for pattern in _COPIED for file in folder.path.glob(pattern)]
    with atomic_folder(out, "model", {"from": folder.path.name}) as staged:
        for file in parts:  # Not their permissions: the package may be read-only.
            copy = staged / file.relative_to(folder.path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        yield ModelFolder(staged)


def split_model(words: Sequence[Path]) -> tuple[Path | None, list[Path]]:
    """Divide ``[MODEL] PATH...``. A damaged or misspelt model is never replaced by the shipped."""
    if words and (_is_model(words[0]) or (len(words) > 1 and not _is_data(words[0]))):
        return words[0], list(words[1:])
    for misplaced in filter(_is_model, words):
        raise RplabError(f"{misplaced} is a model. Name it first, before the data.")
    return None, list(words)


def model_and_data(model: Paths | None, data: Paths | None) -> tuple[ModelFolder, list[Path]]:
    """What a function's first two arguments mean: without the second, the first is the data."""
    if data is None:
        model, data = split_model(as_paths(model or ()))
    if len(named := as_paths(model or ())) > 1:
        raise RplabError("Name one model. After data alone, give the other arguments by keyword.")
    return model_folder(named[0] if named else None), as_paths(data)


def _is_model(path: Path) -> bool:
    if model_folder(path).is_shipped or (path / INDEX).exists():
        return True
    return any(path.glob("versions/*/detector.*"))


def _is_data(path: Path) -> bool:
    return path.exists() or str(path) == "-"
