"""``rplab simulate``."""

from pathlib import Path
from typing import Any

from rplab.cli.common import Force, call, say
from rplab.cli.options import argument, command, flag, option

ENGINE_OPTIONS = {
    "engine": option(str | None, "NAME", "embedded, cooja or docker. [default: embedded]"),
    "csc": option(Path | None, "FILE", "A Cooja .csc that names your own firmware."),
    "csc_topology": flag("--csc-topology", "Keep the .csc's positions and radio too."),
    "image": option(str | None, "NAME", "The Docker image to run."),
    "time_limit": option(float | None, "N", "Stop Cooja after this many real seconds."),
}


@command(
    scenario=argument(Path | None, "A TOML or JSON scenario, or a run folder to repeat.", "FILE"),
    attack=option(
        str | None,
        "NAME",
        "none, hf, dr, vn, bh, sinkhole, ir, daof, lr, diof, udpf, sybil, clone, wormhole, wp, "
        "replay, daoi, dagi, jam, beacon or celljam; join several with commas.",
    ),
    nodes=option(int | None, "N", "Nodes, with the root. [default: 25]"),
    topology=option(str | None, "NAME", "grid, random or line. [default: grid]"),
    mac=option(str | None, "NAME", "csma or tsch. [default: csma]"),
    duration=option(float | None, "N", "Simulated seconds. [default: 900]"),
    seed=option(int | None, "N", "The same seed gives the same run. [default: 1]"),
    respond=option(
        Path | None,
        "MODEL",
        "Isolate each node that this model folder, or 'shipped', raises an alert on.",
    ),
    **ENGINE_OPTIONS,
    out=option(Path | None, "DIR", "Where to write. [default: runs/ATTACK]"),
    force=Force,
)
def simulate(**options: Any) -> None:
    """Simulate a network under attack, and print the run's folder.

    Options override the scenario file. `rplab report RUN` then shows what the attack did.
    """
    from rplab.experiments import simulation

    run = call(simulation.simulate, **options)
    say(simulation.describe(run.scenario), err=True)
    if options["respond"]:
        from rplab.experiments.response import describe_response

        say(" ".join(describe_response(run.folder)), err=True)
    if warning := simulation.silence_warning(run.folder):
        say(warning, err=True)
    say(run.folder)
