"""What every attack declares."""

from abc import abstractmethod
from typing import ClassVar, Literal, Self

from rplab.simulations.attacks.actions import Action
from rplab.simulations.settings import Settings

Site = Literal["crowded", "relay", "lure", "deep"]


class Attack(Settings):
    """An attack. Its fields are its parameters, which scenarios set by name.

    `site` says where it has an effect, which is where it is placed by default: among many
    neighbours (`crowded`), on many routes (`relay`), next to nodes that a short route would tempt
    (`lure`), or far from the root (`deep`).
    """

    title: ClassVar[str] = "Custom attack"
    site: ClassVar[Site] = "crowded"

    @abstractmethod
    def actions(self) -> list[Action]:
        """Return what the attacker does at its radio while it is active."""

    def for_network(self, root_rank: int) -> Self:
        """Return the attack with the defaults filled in that depend on the root's rank."""
        return self
