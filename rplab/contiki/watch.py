"""Follows a running Cooja to its end: progress, the time limit, and the cause of a failure."""

import tempfile
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from rplab.contiki.firmware import Inspection
from rplab.contiki.launch import Running
from rplab.contiki.output import cause_in, dead_thread_in, is_wrong_java, lines_of, report_in
from rplab.errors import RplabError

LAST_WORDS_SECONDS = 0.5
"""How long Java gets to print why Cooja's main thread died. The others would keep it running."""


class Watch:
    """`on_start` is called once the firmware is loaded; `on_progress` gets simulated seconds."""

    def __init__(
        self,
        inspection: Inspection,
        on_start: Callable[[], None],
        on_progress: Callable[[float], None],
        java_remedy: str,
    ) -> None:
        self.versions: dict[str, str] = {}
        self.totals: dict[str, Any] = {}
        """Once it has finished, the `acts` by entry and each node's `usage`."""
        self._inspection = inspection
        self._on_start = on_start
        self._on_progress = on_progress
        self._java_remedy = java_remedy
        self._lines: list[str] = []
        self._reached = 0.0

    @property
    def log(self) -> str:
        """All that Cooja itself printed."""
        return "".join(f"{line}\n" for line in self._lines)

    def follow(self, running: Running, time_limit: float) -> None:
        """Return when the simulation is complete, or raise an `RplabError` with the cause."""
        overdue = threading.Event()

        def give_up() -> None:
            overdue.set()
            running.kill()

        timers, dead_threads = [_after(time_limit, give_up)], set()
        try:
            for line in lines_of(running.output):
                if report := report_in(line):
                    self._take(report)
                    continue
                self._lines.append(line)
                if thread := dead_thread_in(line):
                    dead_threads.add(thread)
                    if thread == "main":
                        timers.append(_after(LAST_WORDS_SECONDS, running.kill))
            status = running.exit_status()
        finally:
            for timer in timers:
                timer.cancel()

        if self.totals:
            self._inspection.finish()
        elif overdue.is_set() and not dead_threads:
            self._fail(
                f"Cooja was stopped at its time limit of {time_limit:g} s, having simulated "
                f"{self._reached:.0f} s: raise the limit with --time-limit"
            )
        elif is_wrong_java(self._lines):
            self._fail(f"Cooja has the wrong Java: {self._java_remedy}. {cause_in(self._lines)}")
        elif dead_threads:
            self._fail(f"Cooja failed: {cause_in(self._lines)}")
        else:
            how = {None: "failed", 0: "stopped early"}.get(status, f"failed with status {status}")
            self._fail(f"Cooja {how}: {cause_in(self._lines)}")

    def _take(self, report: dict[str, Any]) -> None:
        match report:
            case {"started": versions}:
                self.versions = versions
                self._on_start()
            case {"mote": mote}:
                self._inspection.mote(**mote)
            case {"variables": variables}:
                self._inspection.variables(**variables)
            case {"dio": dio}:
                self._inspection.dio(**dio)
            case {"tsch": tsch}:
                self._inspection.tsch(**tsch)
            case {"secured": True}:
                self._inspection.secured()
            case {"progress": seconds}:
                self._reached = seconds
                self._on_progress(seconds)
            case {"finished": totals}:
                self.totals = totals

    def _fail(self, message: str) -> NoReturn:
        with tempfile.NamedTemporaryFile(prefix="rplab-cooja-", suffix=".log", delete=False) as log:
            log.write(self.log.encode())
        raise RplabError(f"{message} (its whole log is in {log.name})")


def _after(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), action)
    timer.daemon = True
    timer.start()
    return timer
