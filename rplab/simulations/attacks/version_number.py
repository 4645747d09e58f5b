"""Version number attack."""

from rplab.simulations.attacks.actions import Action, Change, Inject, Rate
from rplab.simulations.attacks.base import Attack


class VersionNumber(Attack):
    """Announces a new DODAG version `rate` times a second, each forcing a global repair."""

    title = "Version number"
    site = "crowded"

    rate: Rate = 0.1

    def actions(self) -> list[Action]:
        newer = Change(field="version", to="newest", add=1)
        return [Inject(frame="dio", rate=self.rate, changes=(newer,))]
