"""``rplab transfer-eval``."""

from pathlib import Path
from typing import Annotated

import typer

from rplab.cli import common
from rplab.cli.common import say
from rplab.experiments.transfer.methods import METHODS, PARTS
from rplab.experiments.transfer.settings import Settings


def transfer_eval(
    source: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="Flow files, or runs, that are fully labelled. Repeatable. [default: data/cic]",
        ),
    ] = None,
    target: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="The same kind of data from another domain. Repeatable. [default: data/unsw]",
        ),
    ] = None,
    methods: Annotated[
        str | None, typer.Option(metavar="A,B", help=f"From {', '.join(METHODS)}. [default: all]")
    ] = None,
    seeds: common.Seeds = 3,
    out: common.OutFolder = None,
    percent: Annotated[
        float,
        typer.Option(metavar="N", help="The percentage of the target's training labels to give."),
    ] = Settings.percent,
    curve: Annotated[
        bool, typer.Option("--curve", help="Also try 0 to 10% of the labels, in curve.csv.")
    ] = False,
    ablate: Annotated[
        str | None,
        typer.Option(metavar="A,B", help=f"Also drop TTL-IDS's {', '.join(PARTS)} or all."),
    ] = None,
    history: Annotated[
        int, typer.Option(metavar="N", help="Earlier flows or frames that come with each example.")
    ] = Settings.history,
    width: Annotated[
        int, typer.Option(metavar="N", help="The width of the networks.")
    ] = Settings.width,
    epochs: Annotated[
        int, typer.Option(metavar="N", help="The most epochs of each stage, of 50 steps each.")
    ] = Settings.epochs,
    device: common.Device = "auto",
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    force: common.Force = False,
) -> None:
    """Transfer TTL-IDS and its baselines to a domain with few labels."""
    settings = Settings(percent, history, width, epochs, curve, device)

    from rplab.experiments.transfer.report import draw
    from rplab.experiments.transfer.study import transfer_study

    with common.show_progress() as progress:
        folder = transfer_study(
            source or (),
            target or (),
            out,
            methods=methods,
            ablate=ablate or (),
            seeds=seeds,
            settings=settings,
            jobs=jobs,
            scheduler=scheduler,
            force=force,
            progress=progress,
        )
    common.print_report(draw(folder), folder)
    if (folder / "model").is_dir():
        say(f"Model, for 'rplab detect': {folder / 'model'}")
