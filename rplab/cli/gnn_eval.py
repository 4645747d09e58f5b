"""``rplab gnn-eval``."""

from pathlib import Path
from typing import Annotated

import typer

from rplab.cli.common import (
    Device,
    Force,
    Jobs,
    OutFolder,
    Scheduler,
    Seeds,
    print_report,
    show_progress,
)
from rplab.experiments.gnn.settings import Settings


def gnn_eval(
    cic: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", help="Task A: a file or folder. Repeatable. [default: data/cic]"
        ),
    ] = None,
    unsw: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Task B, likewise. [default: data/unsw]"),
    ] = None,
    out: OutFolder = None,
    methods: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Such as el-gnn,der++,gem@skip-gcn. [default: all]"),
    ] = None,
    seeds: Seeds = 3,
    features: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="aligned (no identifiers), paper (its two lists) or pearson."
        ),
    ] = Settings.features,
    memory: Annotated[
        int, typer.Option(metavar="N", help="Rows that a method may store.")
    ] = Settings.memory,
    width: Annotated[
        int, typer.Option(metavar="N", help="Units in a hidden layer.")
    ] = Settings.width,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", help="Passes over each task. [default: by its size]")
    ] = None,
    batch_size: Annotated[
        int, typer.Option(metavar="N", help="Flows in a step.")
    ] = Settings.batch_size,
    rate: Annotated[
        float, typer.Option(metavar="N", help="The first learning rate.")
    ] = Settings.rate,
    attacks_in: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="Whose attacks are also learned one by one: cic or unsw."
        ),
    ] = Settings.attacks_in,
    attack_tasks: Annotated[
        int, typer.Option(metavar="N", help="How many of those attacks; 0 for none.")
    ] = Settings.attack_tasks,
    device: Device = "auto",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Run the EL-GNN study: learn CIC-IDS-2017, then UNSW-NB15, and score both."""
    from rplab.experiments.gnn import report, study

    settings = Settings(
        features=features.lower(),
        memory=memory,
        width=width,
        batch_size=batch_size,
        rate=rate,
        epochs=epochs,
        attacks_in=attacks_in.lower(),
        attack_tasks=attack_tasks,
        device=device,
    )
    with show_progress() as progress:
        folder = study.gnn_eval(
            cic or (),
            unsw or (),
            out,
            methods=methods,
            seeds=seeds,
            settings=settings,
            jobs=jobs,
            scheduler=scheduler,
            force=force,
            progress=progress,
        )
    print_report(report.draw(folder), folder)
