"""Training a part of the shipped model by its recipe, and noticing when it is stale.

Beside each part lies what it was built from: the recipe's values, the learner's defaults, and the
mean of each feature over one short run with many attacks. So a change to the engine, the decoder or
a feature shows by what it does, and a change to a comment doesn't.
"""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rplab.cache import digest
from rplab.detection.store import SHIPPED_MODELS, ModelFolder
from rplab.experiments.campaigns.default import cached_campaign
from rplab.experiments.loop.training import train
from rplab.experiments.shipping.exporting import export_runs
from rplab.experiments.shipping.recipes import RECIPES, Recipe
from rplab.extract.windows import read_windows
from rplab.learn.detectors import DETECTORS

BASIS = "basis.json"
PROBE = {
    "name": "probe",
    "attack": "hf+dr+vn+bh+ir+daof+lr",
    "nodes": 16,
    "duration": 240,
    "attacker": {"start": 120, "placement": "random"},
}
_RELATIVE, _ABSOLUTE = 0.01, 0.002
"""A mean may move so far. Another processor's rounding can tip a few windows over a threshold."""


def rebuild(name: str, models: Path = SHIPPED_MODELS, jobs: int | None = None) -> Path:
    """Simulate what the cache lacks of a part's campaign, train it, and put it in its place."""
    recipe = RECIPES[name]
    runs = recipe.runs(jobs)
    with TemporaryDirectory() as scratch:
        trained, built = Path(scratch, "trained"), Path(scratch, "built")
        if recipe.exported:
            runs = export_runs(runs, recipe.exported, Path(scratch, "exports"))
        model = ModelFolder(train(runs, trained, **recipe.options).folder).load()
        held = model.held_back.thinned(recipe.held_back, np.random.default_rng(0))
        ModelFolder(built).commit(replace(model, held_back=held), first=True)
        (built / BASIS).write_text(json.dumps(basis_of(recipe), indent=2) + "\n", "utf-8")
        shutil.rmtree(models / name, ignore_errors=True)
        return Path(shutil.copytree(built, models / name))


def basis_of(recipe: Recipe) -> dict[str, Any]:
    """What a model of this recipe would be built from today."""
    (probe,) = cached_campaign(PROBE, "the probe", jobs=1)
    windows = read_windows(probe, recipe.options.get("features", "rpl"))
    means = windows.features.mean(axis=0, dtype=float).round(6).tolist()
    values = recipe.settings() | {"description": ""}
    return {
        "campaign": digest(json.dumps(values, sort_keys=True)),
        "recipe": repr(
            {name: one for name, one in vars(recipe).items() if one and name != "campaign"}
        ),
        "learner": dict(DETECTORS[recipe.options.get("model", "xgboost")].defaults),
        "features": dict(zip(windows.feature_names, means, strict=True)),
    }


def changes_since_built(name: str, models: Path = SHIPPED_MODELS) -> list[str]:
    """What has changed that a part depends on. It is stale unless this is empty."""
    then, now = json.loads((models / name / BASIS).read_bytes()), basis_of(RECIPES[name])
    old, new = then.pop("features"), now.pop("features")
    return [f"the {key}" for key in now if now[key] != then.get(key)] + [
        f"the feature {feature}"
        for feature in old | new
        if not math.isclose(
            old.get(feature, math.nan),
            new.get(feature, math.nan),
            rel_tol=_RELATIVE,
            abs_tol=_ABSOLUTE,
        )
    ]
