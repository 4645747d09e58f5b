"""A detector on disk, with its exemplars: one JSON file and one safetensors file, and no pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from rplab.data.places import unplaced
from rplab.data.samples import Samples
from rplab.errors import RplabError, check_format
from rplab.learn.detectors import DETECTORS
from rplab.learn.detectors.base import Arrays, Detector, DetectorSettings
from rplab.settings import StrictModel

FORMAT = 1
DESCRIPTION, ARRAYS = "detector.json", "detector.safetensors"
_SAMPLE_FIELDS = ("table", "peers", "rows", "kind")


class _Description(StrictModel):
    """The content of `detector.json`."""

    format: int
    family: str
    settings: dict[str, Any]
    features: tuple[str, ...]
    kinds: tuple[str, ...]
    tasks: int


def samples_to_arrays(samples: Samples) -> Arrays:
    """The rows as plain arrays. Their feature and class names are the caller's to keep."""
    return {name: getattr(samples, name) for name in _SAMPLE_FIELDS} | samples.history_arrays()


def samples_from_arrays(arrays: Arrays, detector: Detector) -> Samples:
    """The reverse of ``samples_to_arrays``, for rows numbered by the detector's classes."""
    fields = {name: arrays[name] for name in _SAMPLE_FIELDS}
    places = unplaced(len(fields["table"]))
    rows = Samples(detector.features, kinds=detector.kinds, places=places, history=1, **fields)
    return rows.with_history(arrays)


def save_detector(detector: Detector, family: str, folder: Path) -> None:
    """Write a fitted detector of the registered ``family`` into an existing folder."""
    groups = {"model": detector.export(), **_kept(detector)}
    arrays = {
        f"{group}/{name}": np.ascontiguousarray(array)
        for group, members in groups.items()
        for name, array in members.items()
    }
    (folder / ARRAYS).write_bytes(safetensors.save(arrays))
    # Today's defaults are written out, so that a later release continues the model as it was made.
    settings = detector.settings.changed(strategy=detector.strategy, options=detector.options)
    description = {
        "format": FORMAT,
        "family": family,
        "settings": settings.changed(device="auto").model_dump(),
        "features": detector.features,
        "kinds": detector.kinds,
        "tasks": detector.tasks,
    }
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")


def load_detector(folder: Path, device: str = "auto", to_update: bool = True) -> Detector:
    """The detector that ``save_detector`` wrote.

    Unless it is ``to_update``, its strategy is left out, and needn't even be registered.
    """
    try:
        return _load(folder, device, to_update)
    except (LookupError, TypeError, ValueError, SafetensorError) as error:
        raise RplabError(f"{_unreadable(folder)}: {type(error).__name__}: {error}") from error


def _unreadable(folder: Path) -> str:
    return f"{folder / DESCRIPTION} was edited, or written by a newer rplab"


def _load(folder: Path, device: str, to_update: bool) -> Detector:
    values = json.loads((folder / DESCRIPTION).read_bytes())
    check_format(folder, values["format"], FORMAT)
    description = _Description.parse(values, _unreadable(folder))
    try:
        settings = DetectorSettings(**{**description.settings, "device": device})
    except RplabError as error:
        raise RplabError(f"{_unreadable(folder)}. {error}") from None
    if not to_update:
        settings = settings.changed(strategy="warm-start")
    arrays = safetensors.load((folder / ARRAYS).read_bytes())
    detector = DETECTORS.of_saved(description.family, _group(arrays, "model"))(settings)
    detector.features, detector.kinds = description.features, description.kinds
    detector.tasks = description.tasks
    detector.restore(_group(arrays, "model"))
    for number, strategy in enumerate(detector.strategies if to_update else ()):
        strategy.state = _group(arrays, f"state{number}")
        if stored := _group(arrays, f"memory{number}"):
            strategy.memory.rows = samples_from_arrays(stored, detector)
            strategy.memory.task = stored["task"]
    return detector


def stored_bytes(detector: Detector) -> tuple[int, int]:
    """The size of the saved arrays: the model's own, and all that its strategies keep besides."""
    kept = (array for members in _kept(detector).values() for array in members.values())
    return sum(a.nbytes for a in detector.export().values()), sum(a.nbytes for a in kept)


def _kept(detector: Detector) -> dict[str, Arrays]:
    groups = {}
    for number, strategy in enumerate(detector.strategies):
        groups[f"state{number}"] = strategy.state
        if len(memory := strategy.memory):
            groups[f"memory{number}"] = {**samples_to_arrays(memory.rows), "task": memory.task}
    return groups


def _group(arrays: Mapping[str, Any], group: str) -> Arrays:
    prefix = f"{group}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
