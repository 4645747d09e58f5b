"""The ``rplab`` program: one thin module per command, loaded only when it is needed."""

import errno
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from rplab import __version__
from rplab.errors import RplabError
from rplab.interrupts import interruptible

if TYPE_CHECKING:  # All that is slow to load waits until Ctrl-C is taken care of.
    import typer

COMMANDS = (
    "simulate",
    "campaign",
    "extract",
    "inspect",
    "evaluate",
    "benchmark",
    "cil-eval",
    "train",
    "detect",
    "discover",
    "update",
    "rollback",
    "flows",
    "gnn-eval",
    "transfer-eval",
    "report",
    "doctor",
)
_NAME_LETTERS = 30


def _program(commands: Sequence[str]) -> "typer.Typer":
    """The program that runs one command, or lists several."""
    from pkgutil import resolve_name

    import typer

    from rplab.cli.options import expanded

    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def rplab() -> None:
        """Simulate RPL attacks, and measure how detectors learn new ones without forgetting."""

    for command in commands:
        name = command.replace("-", "_")
        function = resolve_name(f"rplab.cli.{name}:{name}")
        register = app.command(command, short_help=function.__doc__.partition("\n")[0])
        register(expanded(function) if len(commands) == 1 else lambda: None)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. Bad input ends with one message and status 1."""
    is_program = arguments is None
    with interruptible(work_ends_process=is_program):
        _run(list(sys.argv[1:] if arguments is None else arguments), is_program)


def _run(words: list[str], is_program: bool) -> None:
    from rplab.cli.common import say
    from rplab.cli.startup import speed_up

    try:
        if is_program:
            _spell_out_what_cant_be_printed()
            speed_up(words[0] if words and "--help" not in words else None)
        if words == ["--version"]:
            say(f"rplab {__version__}")
            sys.exit(0)
        _program(words[:1] if words and words[0] in COMMANDS else COMMANDS)(words, "rplab")
    except Exception as error:
        if (message := _in_words(error)) is None:
            raise
        with suppress(OSError):
            say(f"Error: {message}", err=True)
        sys.exit(1)
    finally:
        if is_program:
            _drop_what_cant_be_written()


def _in_words(error: Exception) -> str | None:
    """What the user should know of an error. None for one that is a fault in rplab."""
    if isinstance(error, MemoryError):
        return "The memory ran out. Give less data at once, or use fewer --jobs."
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        name = error.object[max(0, error.start - _NAME_LETTERS) : error.end + _NAME_LETTERS]
        return f"A name isn't UTF-8, which the outputs are: {name!a}. Rename that file or folder."
    if isinstance(error, RuntimeError) and str(error).startswith("Symlink loop"):  # before 3.13
        return f"{error}."
    if not isinstance(error, OSError) or error.errno is None:
        return str(error) if isinstance(error, RplabError | OSError) else None
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full: that of the output, or of the cache (RPLAB_CACHE moves it)."
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."


def _spell_out_what_cant_be_printed() -> None:
    """A terminal may lack Greek letters, and a file's name needn't be in its encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def _drop_what_cant_be_written() -> None:
    """Python would try a closed pipe or a full disk once more as it exits, and complain."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
