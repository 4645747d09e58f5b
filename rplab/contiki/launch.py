"""What a launcher gives the engine: a running Cooja, wherever it runs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

# Sent on standard input, which then stays open. The script ends Cooja when it closes, so not even
# a killed rplab leaves Cooja running.
LIFELINE = b"\n"


@dataclass(frozen=True)
class Running:
    """`output` ends when Cooja does. `kill` may be called from any thread, and more than once."""

    output: Iterable[bytes]
    kill: Callable[[], None]
    exit_status: Callable[[], int | None]
    provenance: dict[str, str] = field(default_factory=dict)
