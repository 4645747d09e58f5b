"""What each part of the shipped model learns from, and how."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rplab.detection.shipped import CAPTURES, EXPORTS
from rplab.extract.features import EXPORT_SET


@dataclass(frozen=True)
class Recipe:
    """A campaign, and the keywords with which ``train`` learns its runs."""

    campaign: Path
    options: Mapping[str, Any] = field(default_factory=dict)
    held_back: int = 4000
    """About so many rows stay to check updates. They are most of a model's size."""
    exported: Mapping[str, str] | None = None
    """If the runs are learned as Wireshark exports: the attacks to learn, each with its sign."""


RECIPES = {
    CAPTURES: Recipe(Path(__file__).with_name("captures.toml"), {"memory": 2000}),
    EXPORTS: Recipe(
        Path(__file__).with_name("exports.toml"),
        {"features": EXPORT_SET, "memory": 2000},
        exported={
            "hf": "dis_rate",
            "dr": "below_parent_times",
            "sinkhole": "below_parent_times",
            "vn": "version_ongoing",
            "diof": "dio_flood",
            "daof": "dao_flood",
            "udpf": "data_flood",
        },
    ),
}
