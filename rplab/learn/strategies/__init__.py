"""Ways to learn a new task without forgetting the old ones. Names combine with ``+``."""

import re
from typing import TYPE_CHECKING

from rplab.registry import Registry

if TYPE_CHECKING:
    from rplab.learn.strategies.base import Strategy

STRATEGIES: "Registry[type[Strategy]]" = Registry(
    "strategy",
    {
        "warm-start": "rplab.learn.strategies.base:WarmStart",
        "replay": "rplab.learn.strategies.replay:Replay",
        "distillation": "rplab.learn.strategies.distillation:Distillation",
        "ewc": "rplab.learn.strategies.ewc:Ewc",
        "l2-sp": "rplab.learn.strategies.l2sp:L2sp",
        "si": "rplab.learn.strategies.si:SynapticIntelligence",
        "mas": "rplab.learn.strategies.mas:MemoryAwareSynapses",
        "derpp": "rplab.learn.strategies.derpp:DarkReplay",
        "gem": "rplab.learn.strategies.gem:Gem",
        "a-gem": "rplab.learn.strategies.agem:AveragedGem",
        "er-ace": "rplab.learn.strategies.erace:AsymmetricReplay",
        "mir": "rplab.learn.strategies.mir:InterferedRetrieval",
        "gdumb": "rplab.learn.strategies.gdumb:GreedyDumb",
        "icarl": "rplab.learn.strategies.icarl:Icarl",
        "generative": "rplab.learn.strategies.generative:GenerativeReplay",
        "sketch": "rplab.learn.strategies.sketch:SketchReplay",
        "ecbrs": "rplab.learn.strategies.ecbrs:Ecbrs",
        "papa": "rplab.learn.strategies.papa:Papa",
        "retrain": "rplab.learn.strategies.retrain:Retrain",
    },
)


def strategy_names(combination: str) -> list[str]:
    """The registered names in a combination such as ``replay+ewc``. DER++ may be written so."""
    parts = re.sub(r"(?i)\bder\+\+", "derpp", combination).split("+")
    return list(dict.fromkeys(STRATEGIES.resolve(part) for part in parts))
