"""A trained classifier on disk: `model.json` and `weights.safetensors`. Nothing is pickled."""

import json
from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load, save

from rplab.cache import digest
from rplab.errors import RplabError, check_format
from rplab.learn.transfer.model import Architecture, Classifier
from rplab.outputs import atomic_folder

KIND = "ttl-ids"
FORMAT = 1
_DESCRIPTION, _WEIGHTS = "model.json", "weights.safetensors"


class Description(BaseModel):
    """The content of `model.json`. The weights include the scaling of the features."""

    format: int = FORMAT
    kind: Literal["ttl-ids"] = "ttl-ids"
    reads: Literal["flows", "captures"]
    architecture: Architecture


def save_model(
    model: Classifier, reads: Literal["flows", "captures"], folder: Path, force: bool = False
) -> None:
    """Write a model folder. Another model that is already there is replaced only with `force`."""
    description = Description(reads=reads, architecture=model.architecture)
    weights = save({name: value.cpu() for name, value in model.state_dict().items()})
    with atomic_folder(folder, KIND, {"weights": digest(weights)}, force) as staged:
        (staged / _DESCRIPTION).write_text(description.model_dump_json(indent=2) + "\n", "utf-8")
        (staged / _WEIGHTS).write_bytes(weights)


def load_model(folder: Path) -> tuple[Classifier, str]:
    """Return a saved model, on the CPU, and whether it reads "flows" or "captures"."""
    for name in (_DESCRIPTION, _WEIGHTS):
        if not (folder / name).is_file():
            raise RplabError(f"{folder} is no model of transfer-eval: it has no {name}.")
    try:
        record = json.loads((folder / _DESCRIPTION).read_bytes())
        check_format(folder, record["format"], FORMAT)
        description = Description.model_validate(record)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise RplabError(f"{folder / _DESCRIPTION} is damaged: {place}: {first['msg']}.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise RplabError(f"{folder / _DESCRIPTION} is damaged: it describes no model.") from None
    model = Classifier(description.architecture)
    try:
        model.load_state_dict(load((folder / _WEIGHTS).read_bytes()))
    except (SafetensorError, RuntimeError):
        raise RplabError(f"{folder / _WEIGHTS} is damaged, or is another model's.") from None
    if not all(torch.isfinite(value).all() for value in model.state_dict().values()):
        raise RplabError(f"{folder / _WEIGHTS} is damaged: some weights aren't numbers.")
    return model.eval(), description.reads
