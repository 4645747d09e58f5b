"""Simulated time, in whole microseconds, and the events that wait for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

MILLISECOND: Final = 1000
SECOND: Final = 1_000_000
MINUTE: Final = 60_000_000

NEVER: Final = -1
SLOT_BITS: Final = 11  # a slot spans 2,048 microseconds
SLOT_MASK: Final = 4095


class Event:
    """Something that can be scheduled, once at a time, and again after it has fired."""

    def __init__(self) -> None:
        self.time = NEVER
        self.later: Event | None = None

    def fire(self) -> None:
        """Act, now that the time has come."""
        raise NotImplementedError


class Call(Event):
    """An event that calls a function."""

    def __init__(self, function: Callable[[], None]) -> None:
        super().__init__()
        self.function = function

    def fire(self) -> None:
        self.function()


class Scheduler:
    """A hashed timing wheel (Varghese and Lauck, 1987), so scheduling takes constant time.

    Each slot heads a linked list sorted by time. Simultaneous events fire in the order in which
    they were scheduled, and a cancelled event leaves nothing behind.
    """

    def __init__(self) -> None:
        self.now = 0
        self.slots = [Event() for _ in range(SLOT_MASK + 1)]

    def schedule(self, event: Event, time: int) -> None:
        """Make `event` fire at `time`, in place of any earlier plan for it."""
        if event.time != NEVER:
            self.cancel(event)
        before = self.slots[(time >> SLOT_BITS) & SLOT_MASK]
        after = before.later
        while after is not None and after.time <= time:
            before = after
            after = after.later
        event.time = time
        event.later = after
        before.later = event

    def cancel(self, event: Event) -> None:
        """Make sure that `event` doesn't fire."""
        if event.time == NEVER:
            return
        before = self.slots[(event.time >> SLOT_BITS) & SLOT_MASK]
        after = before.later
        while after is not None and after is not event:
            before = after
            after = after.later
        before.later = event.later
        event.time = NEVER

    def call_at(self, time: int, function: Callable[[], None]) -> None:
        """Call `function` at `time`."""
        self.schedule(Call(function), time)

    def run_until(self, end: int) -> None:
        """Fire every event before `end`."""
        for turn in range(self.now >> SLOT_BITS, (end >> SLOT_BITS) + 1):
            slot = self.slots[turn & SLOT_MASK]
            event = slot.later
            while event is not None and event.time >> SLOT_BITS == turn and event.time < end:
                slot.later = event.later
                self.now = event.time
                event.time = NEVER
                event.fire()
                event = slot.later
        self.now = end
