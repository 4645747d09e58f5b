"""Which features a model reads, and whether this rplab and this data can supply them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rplab.data.samples import Samples
from rplab.detection.store import Model, ModelFolder
from rplab.errors import RplabError, listed
from rplab.extract.classes import class_name
from rplab.extract.features import (
    FEATURE_SETS,
    FEATURE_VERSION,
    LISTING,
    describe,
    feature_names,
    window_of,
    with_window,
)
from rplab.extract.tables.names import plain_name


def schema_of(features: Sequence[str], window: int = 1) -> dict[str, Any]:
    """The part of a model's record that says how captures give its features, if they do."""
    sets = (*FEATURE_SETS, f"rpl,{LISTING}")
    fitting = [name for name in sets if set(features) <= set(feature_names(name))]
    if not fitting:
        return {"feature_set": None, "feature_version": None}
    smallest = min(fitting, key=lambda name: len(feature_names(name)))
    return {"feature_set": with_window(smallest, window), "feature_version": FEATURE_VERSION}


def load_model(folder: ModelFolder, device: str, to_update: bool = False) -> Model:
    """The current version, unless it reads the features of a newer rplab."""
    model = folder.load(device, to_update)
    if (version := model.record["feature_version"] or 0) > FEATURE_VERSION:
        raise RplabError(
            f"{folder.path} was trained on version {version} of the features, and this rplab "
            f"makes version {FEATURE_VERSION}. Upgrade rplab."
        )
    return model


def feature_set(model: Model, source: object) -> str:
    """The features and the window to extract from a capture. A model of other tables is refused."""
    if model.record["feature_set"] is None:
        raise RplabError(
            f"This model was trained on feature tables, and {source} is no such table. "
            f"Give it one with the columns {listed(model.detector.features)}."
        )
    return with_window(model.detector.features, window_length(model))


def window_length(model: Model) -> int:
    """The seconds in the model's windows."""
    return window_of(model.record["feature_set"] or "")


def find_columns(features: Sequence[str], columns: Sequence[str], source: object) -> list[int]:
    """Where each of the model's features is among ``columns``, whatever the letter case."""
    places = {plain_name(name): place for place, name in enumerate(columns)}
    places |= {name: place for place, name in enumerate(columns)}
    found = [places.get(name, places.get(plain_name(name), -1)) for name in features]
    if {"standsfor", "novelty"} <= places.keys():
        raise RplabError("This is a file of 'rplab discover'. Give it to 'update' with --labels.")
    if missing := [name for name, place in zip(features, found, strict=True) if place < 0]:
        raise RplabError(
            f"{source} lacks {len(missing)} of the model's {len(features)} features: "
            f"{listed(missing)}. Give it data like that which it was trained on."
        )
    return found


def in_columns(samples: Samples, features: tuple[str, ...], source: object) -> Samples:
    """The same rows with exactly the model's features."""
    if samples.features == features:
        return samples
    table = samples.table.take(find_columns(features, samples.features, source), axis=1)
    return replace(samples, features=features, table=np.ascontiguousarray(table))


def in_classes(samples: Samples, kinds: Sequence[str]) -> Samples:
    """The same rows, with each attack that a model knows spelt as the model spells it."""
    return replace(samples, kinds=as_known(samples.kinds, kinds))


def as_known(names: Iterable[str], kinds: Sequence[str]) -> tuple[str, ...]:
    """These names of classes, spelt as they are among a model's ``kinds``, if they are."""
    spellings = {class_name(name): name for name in kinds}
    return tuple(spellings.get(class_name(name), name) for name in names)


def in_words(standouts: Sequence[str]) -> str:
    """What the first two of these features measure, for a table on the terminal."""
    return "; ".join(dict.fromkeys(map(describe, standouts[:2])))
