"""The content of a `<capture>.labels.json`. Apart from `labels`, because pydantic loads slowly."""

import math
from typing import Annotated

from pydantic import StringConstraints, field_validator

from rplab.simulations.settings import Settings

FORMAT = 1
Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]


class Entry(Settings):
    """One spell of one attacker. Times are on the capture's own clock, and may be left open."""

    node: Name
    attack: Name
    start: float = -math.inf
    stop: float = math.inf


class LabelsFile(Settings):
    """All the attackers of a capture. None at all means that it is benign."""

    format: int = FORMAT
    attackers: tuple[Entry, ...]

    @field_validator("format")
    @classmethod
    def _readable(cls, number: int) -> int:
        if number != FORMAT:
            raise ValueError(f"this rplab reads format {FORMAT}, not {number}; upgrade rplab")
        return number
