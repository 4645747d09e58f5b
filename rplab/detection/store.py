"""A model folder: numbered versions that never change, and one small file that names the current.

    model.json      the current version, and each version's parent and checksums
    versions/N/     the detector with its exemplars, held-back rows, reference set and record

A version is on disk in full before ``model.json`` is replaced by a rename. So readers need no lock,
and a writer that is killed leaves the earlier state.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from rplab import __version__
from rplab.cache import checksum
from rplab.detection.holdout import HeldBack
from rplab.detection.reference import ReferenceSet
from rplab.detection.second_opinion import SecondOpinion
from rplab.errors import RplabError, check_format
from rplab.interrupts import uninterrupted
from rplab.learn import storage
from rplab.learn.detectors.base import Detector
from rplab.outputs import atomic_file

FORMAT = 1
KIND = "detector"
INDEX = "model.json"
SHIPPED_MODELS = Path(__file__).resolve().with_name("models")
_RECORD, _HELD_BACK, _REFERENCE = "record.json", "held-back.safetensors", "atlas.safetensors"
_OPINION = "second_opinion"  # in the record
_FILES = (storage.DESCRIPTION, storage.ARRAYS, _RECORD, _HELD_BACK, _REFERENCE)


@dataclass(frozen=True, eq=False)
class Model:
    """One version of a model."""

    family: str
    detector: Detector
    held_back: HeldBack
    reference: ReferenceSet
    record: dict[str, Any]
    """The caller's account of the version, in JSON values: its feature schema and its data."""
    version: int = 0
    """Its number in the folder that it was loaded from."""
    opinion: SecondOpinion | None = None


@dataclass(frozen=True)
class Entry:
    """What ``model.json`` says about one version."""

    parent: int | None
    sha256: dict[str, str]


class ModelFolder:
    """Reads at any time. ``commit`` and ``switch`` belong inside ``locked``."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)

    @property
    def is_shipped(self) -> bool:
        """Whether it is a part of the package, which is never written to."""
        return self.path.resolve().is_relative_to(SHIPPED_MODELS)

    @property
    def is_read_only(self) -> bool:
        """Whether it is the shipped model, or one that this user can't write to."""
        return self.is_shipped or not os.access(self.path, os.W_OK)

    def kind(self) -> str:
        """What kind of model the folder holds. Anything else is refused."""
        return str(self._description()["kind"])

    def index(self) -> tuple[int, dict[int, Entry]]:
        """The current version's number, and all versions by number."""
        description = self._description()
        if description["kind"] != KIND:
            raise RplabError(
                f"{self.path} is a {description['kind']} model, which only 'rplab detect' takes."
            )
        check_format(self.path, description["format"], FORMAT)
        try:
            entries = {
                int(number): Entry(entry["parent"], {f: entry["sha256"][f] for f in _FILES})
                for number, entry in description["versions"].items()
            }
            parents = {entry.parent for entry in entries.values()} - {None}
            if entries.keys() >= {description["current"], *parents}:
                return description["current"], entries
        except (KeyError, TypeError, ValueError, AttributeError):
            pass
        raise RplabError(f"{self.path / INDEX} is damaged: its list of versions is faulty.")

    def record(self, version: int) -> dict[str, Any]:
        """A version's record, once all its files have passed their checksums."""
        current, entries = self.index()
        if version not in entries:
            known = ", ".join(map(str, entries))
            raise RplabError(f"{self.path} has no version {version}. It has: {known}.")
        for name, written in entries[version].sha256.items():
            file = self._folder(version) / name
            if not file.is_file() or checksum(file) != written:
                fault = "has changed since it was written" if file.is_file() else "is missing"
                can_return = version == current and entries[version].parent
                fix = " 'rplab rollback' returns to the version before." if can_return else ""
                raise RplabError(f"The model is damaged: {file} {fault}.{fix}")
        return dict(json.loads((self._folder(version) / _RECORD).read_bytes()))

    def load(self, device: str = "auto", to_update: bool = True) -> Model:
        """The current version. For scoring alone, it needn't be ``to_update``."""
        version, _ = self.index()
        record, folder = self.record(version), self._folder(version)
        detector = storage.load_detector(folder, device, to_update)
        held, reference = (
            safetensors.load((folder / f).read_bytes()) for f in (_HELD_BACK, _REFERENCE)
        )
        return Model(
            record["family"],
            detector,
            HeldBack(storage.samples_from_arrays(held, detector), held["weight"]),
            ReferenceSet(storage.samples_from_arrays(reference, detector), reference["task"]),
            record,
            version,
            SecondOpinion.from_json(record.pop(_OPINION, None)),
        )

    @contextmanager
    def locked(self, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Be the only writer. The system frees the lock if the process dies."""
        from filelock import FileLock, Timeout

        if self.is_read_only:
            fault = f"{self.path} is read-only"
            raise RplabError(
                f"{'The shipped model is never changed' if self.is_shipped else fault}. "
                "'rplab update --out FOLDER' makes your own model from it."
            )
        lock = FileLock(self.path / ".lock")
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            held = lock.acquire()
        with held:
            yield

    @uninterrupted()
    def commit(self, model: Model, first: bool = False) -> int:
        """Add a version, make it current, and return its number. The ``first`` starts the list."""
        parent, entries = (None, {}) if first else self.index()
        staged = self.path / "versions" / ".partial"
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir(parents=True)
        _write(model, staged)
        on_disk = (int(path.name) for path in staged.parent.iterdir() if path.name.isdecimal())
        version = 1 + max([0, *entries, *on_disk])
        entries[version] = Entry(parent, {name: checksum(staged / name) for name in _FILES})
        _flush(*staged.iterdir(), staged)
        _flush(staged.rename(self._folder(version)).parent)
        self._write_index(version, entries)
        return version

    def switch(self, version: int) -> None:
        """Make a stored version current, unless it is damaged."""
        self.record(version)
        self._write_index(version, self.index()[1])

    def _folder(self, version: int) -> Path:
        return self.path / "versions" / str(version)

    def _description(self) -> dict[str, Any]:
        file = self.path / INDEX
        if not file.is_file():
            fault = f"is no model: it has no {INDEX}" if self.path.exists() else "doesn't exist"
            raise RplabError(f"{self.path} {fault}. 'rplab train' makes a model.")
        try:
            description = json.loads(file.read_bytes())
        except (ValueError, RecursionError):
            description = None
        if not isinstance(description, dict) or not description.keys() >= {"format", "kind"}:
            raise RplabError(f"{file} is damaged: it describes no model.")
        return description

    def _write_index(self, current: int, entries: dict[int, Entry]) -> None:
        versions = {number: asdict(entry) for number, entry in entries.items()}
        description = {"format": FORMAT, "kind": KIND, "current": current, "versions": versions}
        with atomic_file(self.path / INDEX, force=True) as staged:
            staged.write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")
            _flush(staged)
        _flush(self.path)


def _write(model: Model, folder: Path) -> None:
    storage.save_detector(model.detector, model.family, folder)
    record = {**model.record, "family": model.family, "rplab": __version__}
    record |= {_OPINION: model.opinion.to_json()} if model.opinion else {}
    (folder / _RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    for name, samples, more in (
        (_HELD_BACK, model.held_back.samples, {"weight": model.held_back.weight}),
        (_REFERENCE, model.reference.samples, {"task": model.reference.task}),
    ):
        arrays = storage.samples_to_arrays(samples.recode(model.detector.kinds)) | more
        contiguous = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
        (folder / name).write_bytes(safetensors.save(contiguous))


def _flush(*paths: Path) -> None:
    """Make files and renames outlast a power cut, where the system has a call for that."""
    for path in paths if os.name == "posix" else ():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
