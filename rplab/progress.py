"""How long jobs report progress. Only the command line prints."""

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with the stage's name, the work done and the work in all."""


def quiet(stage: str, done: float, total: float) -> None:
    """Ignore progress."""
