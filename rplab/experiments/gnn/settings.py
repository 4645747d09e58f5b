"""What the study can be asked for."""

import math
from dataclasses import dataclass

from rplab.errors import RplabError

FEATURE_SETS = ("aligned", "paper", "pearson")

_FEWEST_EPOCHS = 3
#: A small task has fewer batches than this in an epoch, and so gets fewer steps.
_FEWEST_BATCHES = 4


@dataclass(frozen=True)
class Settings:
    """The defaults are those of `rplab gnn-eval`. They were chosen on validation rows."""

    #: `aligned` across datasets and free of identifiers; the `paper`'s two lists; or each
    #: dataset's own eleven measures as `pearson` correlation selects them.
    features: str = "aligned"
    #: The most rows that a method with a memory may store.
    memory: int = 500
    width: int = 64
    batch_size: int = 512
    #: Adam's first learning rate, which then falls along half a cosine. SGD gets ten times this.
    rate: float = 0.01
    #: Passes over each task, or None to go by its size.
    epochs: int | None = None
    #: The dataset whose attacks are also learned one by one, and how many of them (0 for none).
    attacks_in: str = "cic"
    attack_tasks: int = 6
    device: str = "auto"

    def __post_init__(self) -> None:
        for name, choices in (("features", FEATURE_SETS), ("attacks_in", ("cic", "unsw"))):
            if getattr(self, name) not in choices:
                raise RplabError(
                    f"Unknown {name.replace('_', '-')} '{getattr(self, name)}'. "
                    f"Choose from: {', '.join(choices)}."
                )
        if not 0 < self.rate < math.inf:
            raise RplabError(f"rate must be above 0, not {self.rate}.")
        least = {"memory": 1, "width": 1, "batch_size": 1, "epochs": 1, "attack_tasks": 0}
        for name, bound in least.items():
            if (value := getattr(self, name)) is not None and value < bound:
                raise RplabError(f"{name.replace('_', '-')} must be at least {bound}, not {value}.")

    def epochs_for(self, rows: int, steps: int) -> int:
        """The passes over `rows` that make about `steps` steps, unless `epochs` says otherwise."""
        batches = max(math.ceil(rows / self.batch_size), _FEWEST_BATCHES)
        return self.epochs or max(round(steps / batches), _FEWEST_EPOCHS)
