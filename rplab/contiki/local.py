"""Runs Cooja on this computer."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from rplab.contiki.launch import LIFELINE, Running
from rplab.errors import RplabError


def require_program(command: Sequence[str]) -> None:
    """Refuse a command whose program isn't there."""
    if shutil.which(command[0]) is None:
        raise RplabError(
            f"there is no program {command[0]!r} to start Cooja with: put the Java that built "
            "Cooja on PATH, or set RPLAB_COOJA_COMMAND to the command that starts it"
        )


@contextmanager
def launch(command: Sequence[str]) -> Iterator[Running]:
    """Start `command`. It and all that it started are gone when the block ends."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, process_group=0
    ) as process:

        def kill() -> None:
            # macOS answers PermissionError for a group whose processes have all ended.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

        try:
            stdin, stdout = process.stdin, process.stdout
            assert stdin is not None and stdout is not None
            with suppress(BrokenPipeError):
                stdin.write(LIFELINE)
            yield Running(iter(lambda: stdout.read(1 << 16), b""), kill, process.wait)
        finally:
            kill()
