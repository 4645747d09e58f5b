"""How long jobs report progress. Only the command line prints."""

import itertools
from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Called with the stage's name, the work done and the work in all."""


def quiet(stage: str, done: float, total: float) -> None:
    """Ignore progress."""


def start_stage(progress: Progress, stage: str, total: int) -> Callable[[], None]:
    """Report that a stage of ``total`` steps begins. Call the result after each step."""
    done = itertools.count(1)
    progress(stage, 0, total)
    return lambda: progress(stage, next(done), total)
