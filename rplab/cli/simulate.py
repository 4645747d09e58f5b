"""``rplab simulate``."""

from pathlib import Path
from typing import Annotated

import typer

from rplab.cli.common import Force, say, show_progress

EngineName = Annotated[
    str | None, typer.Option(metavar="NAME", help="embedded, cooja or docker. [default: embedded]")
]
Csc = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A Cooja .csc that names your own firmware.")
]
CscTopology = Annotated[
    bool, typer.Option("--csc-topology", help="Keep the .csc's positions and radio too.")
]
Image = Annotated[str | None, typer.Option(metavar="NAME", help="The Docker image to run.")]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="N", help="Stop Cooja after this many real seconds.")
]


def simulate(
    scenario: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="A TOML or JSON scenario, or a run folder to repeat."),
    ] = None,
    attack: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="none, hf, dr, vn, bh, sinkhole, ir, daof or lr; join several with commas.",
        ),
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(metavar="N", help="Nodes, with the root. [default: 25]")
    ] = None,
    topology: Annotated[
        str | None, typer.Option(metavar="NAME", help="grid, random or line. [default: grid]")
    ] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="N", help="Simulated seconds. [default: 900]")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The same seed gives the same run. [default: 1]")
    ] = None,
    engine: EngineName = None,
    csc: Csc = None,
    csc_topology: CscTopology = False,
    image: Image = None,
    time_limit: TimeLimit = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. [default: runs/ATTACK]")
    ] = None,
    force: Force = False,
) -> None:
    """Simulate a network under attack, and print the run's folder.

    Options override the scenario file. `rplab report RUN` then shows what the attack did.
    """
    from rplab.experiments import simulation

    with show_progress() as progress:
        run = simulation.simulate(
            scenario,
            out,
            engine=engine or "embedded",
            csc=csc,
            csc_topology=csc_topology,
            image=image,
            time_limit=time_limit,
            force=force,
            progress=progress,
            attack=attack,
            nodes=nodes,
            topology=topology,
            duration=duration,
            seed=seed,
        )
    say(simulation.describe(run.scenario), err=True)
    if warning := simulation.silence_warning(run.folder):
        say(warning, err=True)
    say(run.folder)
