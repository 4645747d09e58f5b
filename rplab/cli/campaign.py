"""``rplab campaign``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rplab.cli.common import Force, Jobs, Scheduler, print_table, say, show_progress
from rplab.cli.simulate import Csc, CscTopology, EngineName, Image, TimeLimit
from rplab.errors import RplabError, counted, listed

FAILURES_SHOWN = 10


def campaign(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE",
            help="A TOML campaign, or a campaign's folder or manifest.json to repeat. "
            "[default: the default campaign]",
        ),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    engine: EngineName = None,
    csc: Csc = None,
    csc_topology: CscTopology = False,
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
    from rplab.experiments.campaigns.runner import run_campaign
    from rplab.experiments.campaigns.sources import plan_campaign
    from rplab.experiments.simulation import describe

    options: dict[str, Any] = {
        "engine": engine,
        "csc": csc,
        "csc_topology": csc_topology,
        "image": image,
        "time_limit": time_limit,
    }
    if dry_run:
        runs = plan_campaign(file, **options).runs
        rows = [
            (run.name, describe(run.scenario) if run.scenario else f"Would fail: {run.error}")
            for run in runs
        ]
        print_table(("Run", "Scenario"), rows)
        say(f"{counted(len(runs), 'run')}.")
        return
    with show_progress() as progress:
        result = run_campaign(
            file, out, jobs=jobs, scheduler=scheduler, force=force, progress=progress, **options
        )
    simulated = counted(len(result.runs) - result.reused, "run")
    say(f"{simulated} simulated, {result.reused:,} already finished.", err=True)
    if differing := [name for name, same in result.same_capture.items() if not same]:
        say(
            f"The capture differs from the manifest's in {counted(len(differing), 'run')} "
            f"({listed(differing, 3)}). Another engine, or version of it, gives other frames.",
            err=True,
        )
    elif result.same_capture:
        compared = counted(len(result.same_capture), "repeated capture")
        say(f"{compared} compared with the manifest: no difference.", err=True)
    say(result.folder)
    for name, cause in list(result.failures.items())[:FAILURES_SHOWN]:
        say(f"{name} failed: {cause}", err=True)
    if result.failures:
        total = counted(len(result.failures) + len(result.runs), "run")
        raise RplabError(
            f"{len(result.failures):,} of {total} failed. "
            f"{result.folder / 'manifest.csv'} lists the causes."
        )
