"""One scenario on one engine, written as a run folder that records where it came from."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rplab.errors import RplabError, counted, listed
from rplab.outputs import PROVENANCE, added_to, default_folder
from rplab.progress import Progress, quiet
from rplab.simulations.attacks import ATTACKS
from rplab.simulations.engines import choose_engine
from rplab.simulations.plans import build_scenario
from rplab.simulations.recording import fill_run, folder_name, is_finished, run_folder, run_settings
from rplab.simulations.runs import KIND, Run, check_capture, engine_record, load_run
from rplab.simulations.scenario import Scenario


def simulate(
    scenario: str | Path | Mapping[str, Any] | Scenario | None = None,
    out: str | Path | None = None,
    *,
    engine: str = "embedded",
    csc: str | Path | None = None,
    csc_topology: bool = False,
    image: str | None = None,
    time_limit: float | None = None,
    respond: str | Path | None = None,
    force: bool = False,
    progress: Progress = quiet,
    **settings: Any,
) -> Run:
    """Simulate a scenario and return its run folder.

    Args:
        scenario: A TOML or JSON file, a run folder to repeat, a mapping of settings or a
            `Scenario`. By default, 25 nodes on a grid for 900 s.
        out: The folder to write; by default `runs/<attack>`. If it already holds this very run,
            nothing is simulated.
        engine: `embedded`, `cooja` or `docker`.
        csc: A Cooja simulation file that names the firmware.
        csc_topology: Take the positions and the radio from `csc` too.
        image: The Docker image.
        time_limit: Seconds of real time after which Cooja is stopped.
        respond: A model folder, or "shipped". Each address that it raises an alert on is isolated
            from then on, by an `isolate` event that the stored scenario has too.
        force: Simulate in any case, replacing another run in `out`.
        progress: Told how far the simulation is.
        **settings: Override the scenario: `attack`, `nodes`, `topology`, `duration`, `seed`, or
            any other of its settings, such as `radio={"rx_success": 0.8}`.
    """
    chosen = choose_engine(engine, csc=csc, image=image, time_limit=time_limit)
    settings = {name: value for name, value in settings.items() if value is not None}
    if csc_topology:
        if settings.keys() & {"nodes", "topology"}:
            raise RplabError("--csc-topology keeps the file's nodes: drop --nodes and --topology.")
        layout = chosen.csc_layout()
        settings = layout | settings | {"radio": layout["radio"] | settings.get("radio", {})}
    resolved = build_scenario(scenario, **settings)
    chosen.check(resolved)
    defended = None
    if respond is not None:
        from rplab.experiments.response import RESPONSE_FILE, defend

        resolved, defended, response = defend(resolved, chosen, respond, progress)
    if out is None:
        base = Path("runs", folder_name(resolved.attack) + "-defended" * (respond is not None))
        out = default_folder(base, KIND, run_settings(resolved, chosen))
    folder = Path(out)
    if force or not is_finished(folder, resolved, chosen, chosen.fingerprint()):
        if not force:
            check_capture(folder, "Choose another folder, or pass --force to replace it.")
        with run_folder(folder, resolved, chosen, force) as staged:
            if defended:
                skip = shutil.ignore_patterns(PROVENANCE)
                shutil.copytree(defended.folder, staged, ignore=skip, dirs_exist_ok=True)
            else:
                fill_run(staged, resolved, chosen, progress)
    if defended:
        with added_to(folder, KIND, force) as staged:
            (staged / RESPONSE_FILE).write_text(response.model_dump_json(indent=2) + "\n", "utf-8")
    return load_run(folder, verified=True)


def describe(scenario: Scenario) -> str:
    """The network and who attacks it when, in a sentence or two."""
    stack = scenario.stack + " over TSCH" * (scenario.mac == "tsch")
    network = f"{scenario.nodes} nodes running {stack} for {scenario.duration:g} s"
    attacks = []
    for name in dict.fromkeys(attacker.attack for attacker in scenario.attackers):
        bursts = [attacker for attacker in scenario.attackers if attacker.attack == name]
        nodes = sorted({burst.node for burst in bursts})
        title = ATTACKS[name].title if name in ATTACKS.built_in else f"Attack {name}"
        start, stop = min(burst.start for burst in bursts), max(burst.stop for burst in bursts)
        attacks.append(
            f"{title} by node{'s' * (len(nodes) > 1)} {', '.join(map(str, nodes))} "
            f"from {start:g} to {min(stop, scenario.duration):g} s"
            f"{', in bursts' * (len(bursts) > len(nodes))}."
        )
    return f"{network}, seed {scenario.seed}. {' '.join(attacks) or 'No attack.'}"


def silence_warning(folder: Path) -> str | None:
    """Name the nodes that never got to send data, if the engine reported any."""
    record = engine_record(folder)
    silent = record["details"].get("silent_nodes") if record else None
    if not silent:
        return None
    return (
        f"{counted(len(silent), 'node')} never sent data ({listed(list(map(str, silent)), 8)}). "
        "The run may be too short, too lossy or too congested for them to join. Beyond about "
        '11 hops, a network needs stack = "rpl-classic".'
    )
