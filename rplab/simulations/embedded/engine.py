"""Runs a scenario on the simulated stack and writes its capture."""

from contextlib import ExitStack
from pathlib import Path

from rplab.cache import source_digest
from rplab.errors import RplabError
from rplab.progress import Progress, quiet
from rplab.simulations.embedded.simulation import Simulation
from rplab.simulations.embedded.stack import COMPILED
from rplab.simulations.embedded.stack.scheduler import SECOND
from rplab.simulations.engines import Details, Engine
from rplab.simulations.runs import CAPTURE_FILE, CHANNELS_FILE, SENDERS_FILE
from rplab.simulations.scenario import Scenario
from rplab.simulations.topology import links, require_connected
from rplab.simulations.tsch import Tsch

STEP = 5 * SECOND  # between reports of progress, and chances for Ctrl-C


class EmbeddedEngine(Engine):
    """rplab's own engine."""

    name = "embedded"

    def check(self, scenario: Scenario) -> None:
        require_connected(links(scenario.positions, scenario.radio.reach), scenario.radio)
        for attacker in scenario.attackers:
            if attacker.firmware is not None:
                raise RplabError(
                    f"attack {attacker.attack} is in the firmware of node {attacker.node}, which "
                    "the embedded engine can't run: use --engine cooja, with --csc"
                )
            attacker.steps()
        scenario.require_mac_for_attacks(scenario.mac)

    def run(self, scenario: Scenario, folder: Path, progress: Progress = quiet) -> Details:
        """Write the pcap, which is the same bytes every time.

        Beside `acts` and `usage`, returns the number of `frames` captured, and the
        `silent_nodes` that never came far enough into the network to send data.
        """
        self.check(scenario)
        end = round(scenario.duration * SECOND)
        names = [CAPTURE_FILE, SENDERS_FILE] + [CHANNELS_FILE] * (scenario.mac == "tsch")
        with ExitStack() as files:
            writers = [files.enter_context((folder / name).open("wb")).write for name in names]
            simulation = Simulation(scenario, *writers)
            for time in range(0, end, STEP):
                progress("Simulating", time / SECOND, scenario.duration)
                simulation.scheduler.run_until(min(time + STEP, end))
            simulation.capture.flush()
        progress("Simulating", scenario.duration, scenario.duration)
        return {
            "frames": simulation.capture.frames,
            "silent_nodes": simulation.silent_nodes(),
            "acts": simulation.acts,
            "usage": simulation.usage(),
        }

    def fingerprint(self) -> str:
        return source_digest("simulations")

    def as_run(self, scenario: Scenario, details: Details) -> Scenario:
        """Name the schedule, which a scenario may leave to the engine."""
        if scenario.mac == "tsch":
            return scenario.model_copy(update={"tsch": scenario.tsch or Tsch()})
        return scenario

    def describe(self, details: Details) -> str:
        slow = "Not compiled, so slower: install a C compiler, then install rplab again"
        return "Compiled" if COMPILED else slow
