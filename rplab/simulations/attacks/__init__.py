"""The attacks by name. Add your own with `ATTACKS.register(name, AttackSubclass)`."""

from rplab.registry import Registry
from rplab.simulations.attacks.actions import Action, Change, Drop, Inject, Rewrite
from rplab.simulations.attacks.base import Attack

__all__ = ["ATTACKS", "Action", "Attack", "Change", "Drop", "Inject", "Rewrite"]

ATTACKS: Registry[type[Attack]] = Registry(
    "attack",
    {
        "hf": "rplab.simulations.attacks.hello_flood:HelloFlood",
        "dr": "rplab.simulations.attacks.decreased_rank:DecreasedRank",
        "vn": "rplab.simulations.attacks.version_number:VersionNumber",
        "bh": "rplab.simulations.attacks.blackhole:Blackhole",
        "sinkhole": "rplab.simulations.attacks.sinkhole:Sinkhole",
        "ir": "rplab.simulations.attacks.increased_rank:IncreasedRank",
        "daof": "rplab.simulations.attacks.dao_flood:DaoFlood",
        "lr": "rplab.simulations.attacks.local_repair:LocalRepair",
    },
)
