"""What each part of the shipped model learns from, and how."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rplab.detection.shipped import CAPTURES, EXPORTS
from rplab.experiments.campaigns.default import VISIBLE_ATTACKS, cached_campaign, default_groups
from rplab.extract.features import EXPORT_SET
from rplab.simulations.plans import read_settings


@dataclass(frozen=True)
class Recipe:
    """A campaign, and the keywords with which ``train`` learns its runs."""

    campaign: Path
    options: Mapping[str, Any] = field(default_factory=dict)
    held_back: int = 4000
    """About so many rows stay to check updates. They are most of a model's size."""
    exported: Mapping[str, str] | None = None
    """If the runs are learned as Wireshark exports: the attacks to learn, each with its sign."""
    attacks: tuple[str, ...] = ()
    """Those whose groups in the default campaign are added to this one."""

    def settings(self) -> dict[str, Any]:
        """The whole campaign."""
        values = read_settings(self.campaign)
        return values | {"group": values.get("group", []) + default_groups(self.attacks)}

    def runs(self, jobs: int | None = None) -> list[Path]:
        """Its runs in the cache, where those that are missing are simulated."""
        return cached_campaign(self.settings(), str(self.campaign), jobs=jobs)


RECIPES = {
    CAPTURES: Recipe(
        Path(__file__).with_name("captures.toml"),
        {"memory": 2000},
        # A wormhole, a jammer and a worst parent leave most of their windows looking benign.
        attacks=(*VISIBLE_ATTACKS, "diof", "udpf", "sybil", "clone", "replay", "daoi", "dagi"),
    ),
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
