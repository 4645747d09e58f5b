"""``rplab campaign``."""

from pathlib import Path
from typing import Annotated

import typer

from rplab.cli.common import Force, Jobs, Scheduler, print_table, show_progress
from rplab.cli.simulate import Csc, EngineName, Image, TimeLimit
from rplab.errors import RplabError

FAILURES_SHOWN = 10


def campaign(
    file: Annotated[
        Path | None,
        typer.Argument(help="A TOML campaign, or a manifest.json. [default: the default campaign]"),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    engine: EngineName = None,
    csc: Csc = None,
    image: Image = None,
    time_limit: TimeLimit = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the runs, and simulate nothing.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. [default: campaigns/NAME]")
    ] = None,
    force: Force = False,
) -> None:
    """Simulate many scenarios in parallel, into a folder of runs with a manifest.

    Run it again to resume: finished runs are kept.
    """
    from rplab.experiments.campaigns.runner import plan_campaign, run_campaign
    from rplab.experiments.simulation import describe

    if dry_run:
        runs = plan_campaign(file, engine=engine, csc=csc, image=image, time_limit=time_limit).runs
        rows = [(run.name, describe(run.scenario) if run.scenario else run.error) for run in runs]
        print_table(("Run", "Scenario"), rows)
        typer.echo(f"{len(runs)} runs.")
        return
    with show_progress() as progress:
        result = run_campaign(
            file,
            out,
            jobs=jobs,
            scheduler=scheduler,
            force=force,
            progress=progress,
            engine=engine,
            csc=csc,
            image=image,
            time_limit=time_limit,
        )
    simulated = len(result.runs) - result.reused
    typer.echo(f"{simulated} runs simulated, {result.reused} already finished.", err=True)
    typer.echo(result.folder)
    for name, cause in list(result.failures.items())[:FAILURES_SHOWN]:
        typer.echo(f"{name} failed: {cause}", err=True)
    if result.failures:
        raise RplabError(
            f"{len(result.failures)} of {len(result.failures) + len(result.runs)} runs failed. "
            f"{result.folder / 'manifest.csv'} lists the causes."
        )
