"""``rplab rollback``."""

from pathlib import Path
from typing import Annotated

import typer


def rollback(
    model: Annotated[Path, typer.Argument(help="A model folder of train.")],
    to: Annotated[
        int | None,
        typer.Option(metavar="VERSION", help="Any stored version. [default: the one before]"),
    ] = None,
) -> None:
    """Return a model to an earlier version. No version is deleted."""
    from rplab.experiments.loop import updating

    typer.echo(f"{model} is now at version {updating.rollback(model, to)}.")
