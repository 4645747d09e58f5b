"""What each part of the shipped model learns from, and how."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rplab.detection.shipped import CAPTURES


@dataclass(frozen=True)
class Recipe:
    """A campaign, and the keywords with which ``train`` learns its runs."""

    campaign: Path
    options: Mapping[str, Any] = field(default_factory=dict)
    held_back: int = 4000
    """About so many rows stay to check updates. They are most of a model's size."""


RECIPES = {
    CAPTURES: Recipe(Path(__file__).with_name("captures.toml"), {"memory": 2000}),
}
