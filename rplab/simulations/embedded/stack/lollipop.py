"""RPL's sequence counters (RFC 6550, 7.2): from 240 up to 255, then round and round 0 to 127."""

from typing import Final

INITIAL: Final = 240
WINDOW: Final = 16


def following(counter: int) -> int:
    """Return the counter's next value."""
    return 0 if counter == 127 or counter == 255 else counter + 1


def is_newer(a: int, b: int) -> bool:
    """Say whether `a` is newer than `b`, as Contiki-NG judges it.

    Unlike in the RFC, any value of the circle far enough below one of the straight part is newer,
    so two counters can each be newer than the other.
    """
    if a > 127 and b <= 127:
        return 256 + b - a > WINDOW
    return 0 < a - b < WINDOW or b - a > 128 - WINDOW
