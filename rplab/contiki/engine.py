"""Runs a scenario on the user's Contiki-NG under Cooja, on this computer or in Docker."""

import shutil
import tempfile
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from rplab.cache import cache_folder, digest, source_digest
from rplab.contiki import container, firmware, local
from rplab.contiki.csc import SimulationFile, read_csc
from rplab.contiki.installation import COOJA_JAR, EXAMPLE, Installation, find_installation
from rplab.contiki.launch import Running
from rplab.contiki.plan import MOTE_LOG, prepare
from rplab.contiki.watch import Watch
from rplab.errors import RplabError
from rplab.progress import Progress, quiet
from rplab.simulations.runs import CAPTURE_FILE
from rplab.simulations.scenario import Scenario

COOJA_LOG = "cooja.log"
STAGE = "Simulating in Cooja"


@dataclass(frozen=True)
class CoojaOptions:
    """How to run Cooja.

    `csc` supplies the mote types; by default they are the checkout's `rpl-udp` example. `image`
    replaces the official Docker image. `time_limit` is in seconds of real time.
    """

    docker: bool = False
    csc: Path | None = None
    image: str | None = None
    time_limit: float | None = None

    @property
    def image_name(self) -> str:
        """The image that the docker engine runs."""
        return self.image or container.OFFICIAL_IMAGE


def check(scenario: Scenario, options: CoojaOptions) -> None:
    """Raise an `RplabError` for whatever is known to be wrong before Cooja starts."""
    if options.csc is None:
        firmware.require_stock_firmware(scenario)
    firmware.require_csma(scenario, scenario.mac)
    for attacker in scenario.attackers:
        attacker.radio_actions()
    installation = find_installation()
    _template(installation, options).motes_for(scenario.nodes)
    if options.docker:
        container.require_image(options.image_name)
    else:
        local.require_program(installation.command)


def run(
    scenario: Scenario, folder: Path, options: CoojaOptions, progress: Progress = quiet
) -> dict[str, Any]:
    """Write the capture, the mote log and Cooja's log into `folder`, and return their provenance.

    A run that fails writes nothing there. See `as_run` for the scenario to store with them.
    """
    check(scenario, options)
    installation = find_installation()
    template = _template(installation, options)
    inspection = firmware.Inspection(scenario, adopt=options.csc is not None)

    def advance(seconds: float) -> None:
        progress(STAGE, seconds, scenario.duration)

    advance(0)
    # Cooja builds firmware in the checkout, so parallel runs take turns until theirs is loaded.
    building = FileLock(cache_folder("cooja") / f"{digest(str(installation.checkout))}.lock")
    with tempfile.TemporaryDirectory(prefix="rplab-cooja-") as name, building:
        work = Path(name).resolve()
        command = installation.command_for(prepare(work, scenario, template))
        watch = Watch(inspection, building.release, advance)
        with _launch(command, installation, template, work, options) as running:
            watch.follow(running, options.time_limit or default_time_limit(scenario))
        for result in (CAPTURE_FILE, MOTE_LOG):
            shutil.move(work / result, folder / result)
    (folder / COOJA_LOG).write_text(watch.log, encoding="utf-8")
    advance(scenario.duration)
    return {
        **watch.versions,
        **running.provenance,
        "csc": template.path.name,
        "sources": [source.name for source in template.sources()],
        "firmware": inspection.settings,
    }


def as_run(scenario: Scenario, provenance: dict[str, Any]) -> Scenario:
    """Return `scenario` with the stack, MAC, objective and Trickle that its firmware had."""
    return firmware.with_firmware(scenario, provenance["firmware"])


def csc_settings(csc: Path) -> dict[str, Any]:
    """Return a simulation file's own `positions` and `radio`, as a scenario's settings."""
    return read_csc(csc, find_installation().checkout).topology()


def fingerprint(options: CoojaOptions) -> str:
    """Return a key that changes with our code, the firmware, the installation or the image."""
    installation = find_installation()
    checkout = installation.checkout
    template = _template(installation, options)
    folders = [checkout / "os", checkout / "arch/platform/cooja"]
    folders += sorted({source.parent for source in template.sources()})
    files = [template.path, checkout / COOJA_JAR]
    for folder in folders:
        files += sorted([*folder.rglob("*.[ch]"), *folder.glob("Makefile*")])
    place = container.require_image(options.image_name) if options.docker else "local"
    ours = source_digest("contiki", "simulations")
    return digest(ours, place, *installation.command, *filter(Path.is_file, files))


def default_time_limit(scenario: Scenario) -> float:
    """Ten minutes to build, and about a hundred times what a benign grid of this size takes."""
    return 600 + scenario.nodes**2 * scenario.duration / 1000


def _template(installation: Installation, options: CoojaOptions) -> SimulationFile:
    if options.csc is None and not (installation.checkout / EXAMPLE).is_file():
        raise RplabError(
            f"CONTIKI_NG names {installation.checkout}, which has no {EXAMPLE}: "
            "name a Contiki-NG checkout, or give --csc"
        )
    return read_csc(Path(options.csc or installation.checkout / EXAMPLE), installation.checkout)


def _launch(
    command: list[str],
    installation: Installation,
    template: SimulationFile,
    work: Path,
    options: CoojaOptions,
) -> AbstractContextManager[Running]:
    if not options.docker:
        return local.launch(command)
    mounts = container.mounts_for(installation.checkout, template, work)
    return container.launch(command, options.image_name, mounts, work)
