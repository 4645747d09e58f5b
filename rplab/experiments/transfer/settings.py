"""What the transfer study can be asked for."""

from dataclasses import dataclass

from rplab.errors import RplabError

MAX_HISTORY, MAX_WIDTH, MAX_EPOCHS = 1023, 1024, 100_000


@dataclass(frozen=True)
class Settings:
    """The defaults are those of `rplab transfer-eval`."""

    percent: float = 1.0
    """The percentage of the target's training examples whose labels are given."""
    history: int = 10
    """How many earlier flows or frames come with each example."""
    width: int = 32
    epochs: int = 20
    """The most epochs of each stage, of 50 steps each."""
    curve: bool = False
    """Also repeat the main methods with 0 to 10% of the labels."""
    device: str = "auto"

    def __post_init__(self) -> None:
        bounds = {
            "percent": (0, 100),
            "history": (0, MAX_HISTORY),
            "width": (4, MAX_WIDTH),
            "epochs": (1, MAX_EPOCHS),
        }
        for name, (low, high) in bounds.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise RplabError(f"--{name} must be from {low} to {high:,}, not {value}.")
        if self.width % 4:
            raise RplabError(f"--width must be a multiple of 4, for four heads, not {self.width}.")
