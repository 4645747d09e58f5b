"""The ``rplab`` program: one thin module per command, loaded only when it is needed."""

import errno
import sys
from collections.abc import Sequence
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

    if is_program:
        speed_up(words[0] if words and "--help" not in words else None)
    if words == ["--version"]:
        say(f"rplab {__version__}")
        sys.exit(0)
    try:
        _program(words[:1] if words and words[0] in COMMANDS else COMMANDS)(words, "rplab")
    except (RplabError, OSError) as error:
        say(f"Error: {_in_words(error)}", err=True)
        sys.exit(1)


def _in_words(error: Exception) -> str:
    if not isinstance(error, OSError) or error.errno is None:
        return str(error)
    if error.errno == errno.ENOSPC:
        return "The disk is full: that of the output, or of the cache (RPLAB_CACHE moves it)."
    return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
