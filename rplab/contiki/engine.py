"""Runs a scenario on the user's Contiki-NG under Cooja, on this computer or in Docker."""

import os
import shutil
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import Field, field_validator

from rplab.cache import cache_folder, digest, source_digest
from rplab.contiki import container, firmware, local
from rplab.contiki.csc import SimulationFile, read_csc
from rplab.contiki.images import images_for
from rplab.contiki.installation import COOJA_JAR, EXAMPLE, Installation, find_installation
from rplab.contiki.launch import Running
from rplab.contiki.layout import layout_of
from rplab.contiki.mote_types import motes_for
from rplab.contiki.plan import RESULTS, prepare
from rplab.contiki.watch import Watch
from rplab.errors import RplabError
from rplab.progress import Progress, quiet
from rplab.simulations.engines import Details, Engine
from rplab.simulations.scenario import Scenario

COOJA_LOG = "cooja.log"
STAGE = "Simulating in Cooja"


class CoojaEngine(Engine):
    """Cooja on this computer."""

    name = "cooja"

    csc: Path | None = None
    """Supplies the mote types; by default they are the checkout's `rpl-udp` example."""
    time_limit: float | None = Field(default=None, gt=0, exclude=True)
    """In seconds of real time."""

    @field_validator("csc")
    @classmethod
    def _absolute(cls, csc: Path | None) -> Path | None:
        return csc and csc.resolve()

    def check(self, scenario: Scenario) -> None:
        if self.csc is None:
            firmware.require_stock_firmware(scenario)
        else:
            firmware.require_users_firmware(scenario)
        for attacker in scenario.attackers:
            attacker.steps()
        if self.csc is None or "mac" in scenario.model_fields_set:
            scenario.require_mac_for_attacks(scenario.mac)
        installation = find_installation()
        motes_for(scenario, self._template(installation))
        self._host(installation)

    def run(self, scenario: Scenario, folder: Path, progress: Progress = quiet) -> Details:
        """Also write the mote log and Cooja's log. A run that fails writes nothing."""
        if self.csc:
            _receipt(self.csc).touch()
        self.check(scenario)
        installation = find_installation()
        template = self._template(installation)
        inspection = firmware.Inspection(scenario, adopt=self.csc is not None)

        def advance(seconds: float) -> None:
            progress(STAGE, seconds, scenario.duration)

        advance(0)
        # Cooja builds firmware in the checkout, so parallel runs take turns until theirs is loaded.
        building = FileLock(cache_folder("cooja") / f"{digest(str(installation.checkout))}.lock")
        with tempfile.TemporaryDirectory(prefix="rplab-cooja-") as name, building:
            work = Path(name).resolve()
            command = installation.command_for(prepare(work, scenario, template, self.csc is None))
            watch = Watch(inspection, building.release, advance, self._java_remedy(installation))
            with self._launch(command, installation, work) as running:
                watch.follow(running, self.time_limit or default_time_limit(scenario))
            for result in RESULTS.values():
                shutil.move(work / result, folder / result)
        (folder / COOJA_LOG).write_text(watch.log, encoding="utf-8")
        advance(scenario.duration)
        acts = watch.totals["acts"]
        return {
            **watch.versions,
            **running.provenance,
            "csc": template.path.name,
            "sources": [source.name for source in template.sources()],
            "firmware": inspection.settings,
            "acts": [acts.get(str(entry)) for entry in range(len(scenario.attackers))],
            "usage": watch.totals["usage"],
        }

    def fingerprint(self) -> str:
        installation = find_installation()
        checkout, template = installation.checkout, self._template(installation)
        folders = [checkout / "os", checkout / "arch/platform/cooja"]
        folders += sorted({source.parent for source in template.sources()})
        files = [template.path, checkout / COOJA_JAR]
        for folder in folders:
            files += sorted([*folder.rglob("*.[ch]"), *folder.glob("Makefile*")])
        ours, host = source_digest("contiki", "simulations"), self._host(installation)
        return digest(ours, host, *installation.command, *filter(Path.is_file, files))

    def describe(self, details: Details) -> str:
        place = details.get("image") or os.environ["CONTIKI_NG"]
        return f"Cooja {details['cooja']} on Java {details['java']}, in {place}"

    def as_run(self, scenario: Scenario, details: Details) -> Scenario:
        return firmware.with_firmware(scenario, details["firmware"])

    def csc_layout(self) -> dict[str, Any]:
        return layout_of(self._template(find_installation())) if self.csc else super().csc_layout()

    def require_trusted(self) -> None:
        """Cooja runs the build commands in a `.csc`, so the user must have run it before."""
        if self.csc and not _receipt(self.csc).exists():
            raise RplabError(f"you haven't run {self.csc} here, and it holds build commands")

    def _template(self, installation: Installation) -> SimulationFile:
        if self.csc is None and not (installation.checkout / EXAMPLE).is_file():
            raise RplabError(
                f"CONTIKI_NG names {installation.checkout}, which has no {EXAMPLE}: "
                "name a Contiki-NG checkout, or give --csc"
            )
        return read_csc(self.csc or installation.checkout / EXAMPLE, installation.checkout)

    def _host(self, installation: Installation) -> str:
        """Identify what starts Cooja, or raise an `RplabError` if that is missing."""
        local.require_program(installation.command)
        return "local"

    def _java_remedy(self, installation: Installation) -> str:
        """What to do if Cooja is started by another Java than its own."""
        return f"put {installation.java} first on PATH, or name it in RPLAB_COOJA_COMMAND"

    def _launch(
        self, command: list[str], installation: Installation, work: Path
    ) -> AbstractContextManager[Running]:
        return local.launch(command)


class DockerEngine(CoojaEngine):
    """Cooja in a container."""

    name = "docker"

    image: str | None = None
    """Replaces the official image."""

    def _host(self, installation: Installation) -> str:
        _, image_id = self._image(installation)
        return image_id

    def _image(self, installation: Installation) -> tuple[str, str]:
        choices = [self.image] if self.image else images_for(installation.checkout)
        return container.require_image(choices)

    def _java_remedy(self, installation: Installation) -> str:
        suited = images_for(installation.checkout)[0]
        return f"it needs an image with {installation.java}: the checkout's own is {suited}"

    def _launch(
        self, command: list[str], installation: Installation, work: Path
    ) -> AbstractContextManager[Running]:
        mounts = container.mounts_for(installation.checkout, self._template(installation), work)
        image, _ = self._image(installation)
        return container.launch(command, image, mounts, work)


def default_time_limit(scenario: Scenario) -> float:
    """Ten minutes to build, and about a hundred times what a benign grid of this size takes."""
    return 600 + scenario.nodes**2 * scenario.duration / 1000


def _receipt(csc: Path) -> Path:
    return cache_folder("csc") / digest(str(csc))
