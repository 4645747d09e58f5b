"""The named streams. Each is a recipe: a campaign, with a group of runs for each task and side."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rplab.cache import digest
from rplab.data.recordings import Data, Recording
from rplab.errors import RplabError
from rplab.experiments.benchmark.streams import Flow, Side, Stream
from rplab.experiments.campaigns.default import cached_campaign
from rplab.progress import Progress
from rplab.simulations.plans import read_settings

STREAMS = ("attacks", "domains", "variants", "online")
_RECIPES = Path(__file__).with_name("recipes")


class Recipe:
    """`seed` 0 gives the published runs, and any other gives new runs of the same kind."""

    def __init__(self, name: str, seed: int = 0) -> None:
        self.values = read_settings(_RECIPES / f"{name}.toml")
        self.name, self.seed = f"{name}-v{self.values['version']}", seed

    def groups(self) -> dict[str, tuple[str, Side, dict[str, Any]]]:
        """Each group of the campaign, with its task and side, by the name that seeds its runs."""
        found = {}
        for task, settings in self.values["tasks"].items():
            for side in Side:
                name = f"{self.name}-{self.seed}-{task}-{side.name.lower()}"
                group = {key: value for key, value in settings.items() if key != "test"}
                group |= settings.get("test", {}) if side is Side.TEST else {}
                runs = self.values["runs"][side.name.lower()]
                found[name] = task, side, {**group, "name": name, "runs": runs}
        return found

    def campaign(self) -> dict[str, Any]:
        """As `rplab.campaign` takes it."""
        return {**self.values["network"], "group": [own for *_, own in self.groups().values()]}

    def stream(
        self, load: Callable[[list[Path]], Data], progress: Progress, **where: Any
    ) -> Stream:
        """Simulate what the cache lacks, and `load` it. `where` is `jobs` and `scheduler`."""
        runs = cached_campaign(self.campaign(), self.name, progress=progress, **where)
        data, groups = load(runs), self.groups()
        tasks: dict[str, list[Recording]] = {task: [] for task in self.values["tasks"]}
        sides, captures = {}, []
        for one in data.recordings:
            assert one.source is not None
            group = next(name for name in groups if one.source.path.name.startswith(name))
            task, sides[one], _ = groups[group]
            tasks[task].append(one)
            captures.append(one.source.content)
        notes = [self.values["description"], self._origin(digest(*captures))]
        flow = Flow(**self.values["flow"]) if "flow" in self.values else None
        return Stream.of(self.name, tasks, sides, flow=flow, notes=notes)

    def _origin(self, checksum: str) -> str:
        if self.seed:
            return f"Seed {self.seed} gives other runs than the published ones."
        if checksum != self.values["checksum"]:
            return (
                f"These captures have the checksum {checksum}, and the published ones "
                f"{self.values['checksum']}. So the scores don't compare with published ones."
            )
        return f"The captures are the published ones, byte for byte: their checksum is {checksum}."


def recipe_of(name: str, seed: int) -> Recipe:
    """By its name, with or without its version."""
    recipes = {one: Recipe(one, seed) for one in STREAMS}
    for short, recipe in recipes.items():
        if name.casefold() in (short, recipe.name):
            return recipe
    known = ", ".join(recipe.name for recipe in recipes.values())
    raise RplabError(f"Unknown stream '{name}'. Choose from: {known}.")
