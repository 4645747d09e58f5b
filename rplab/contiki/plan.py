"""Turns a scenario into the files that the script inside Cooja reads. Times become microseconds."""

import json
import math
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

from rplab.contiki.csc import SimulationFile, write_csc
from rplab.simulations.runs import CAPTURE_FILE
from rplab.simulations.scenario import ROOT, Scenario

MOTE_LOG = "motes.log"
SCRIPTS = Path(__file__).with_name("script")

# Cooja puts this text in a block after a call of YIELD, which waits until a mote prints. The
# hoisted declaration empties that call, so that we start before the motes, even silent ones.
# The real script is loaded from files, out of reach of Cooja's preprocessor.
_LOADER = """
TIMEOUT({timeout_ms});
function YIELD() {{}}
var folder = "{folder}";
{names}.forEach(function (name) {{ load(new java.io.File(folder, name)); }});
simulate(folder);
"""


def prepare(folder: Path, scenario: Scenario, template: SimulationFile) -> Path:
    """Write the script, its plan and the simulation file into `folder`, and return the last."""
    names = sorted(script.name for script in SCRIPTS.glob("*.js"))
    for name in names:
        shutil.copyfile(SCRIPTS / name, folder / name)
    (folder / "plan.json").write_text(json.dumps(make_plan(scenario)), encoding="utf-8")
    loader = _LOADER.format(
        timeout_ms=math.ceil(1000 * (scenario.duration + 1)),
        folder=_escaped(str(folder)),
        names=json.dumps(names),
    )
    csc = folder / "simulation.csc"
    write_csc(csc, scenario, template, loader)
    return csc


def make_plan(scenario: Scenario) -> dict[str, Any]:
    """Return what `script/simulation.js` carries out."""
    actions = defaultdict(list)
    for attacker in scenario.attackers:
        times = {"start": _microseconds(attacker.start), "stop": _microseconds(attacker.stop)}
        for action in attacker.radio_actions():
            actions[attacker.node].append(action.model_dump(mode="json") | times)

    boots = defaultdict(list)
    repairs = []
    for event in scenario.events:
        if event.kind == "global_repair":
            repairs.append(_microseconds(event.time))
        else:
            boots[event.node].append({"kind": event.kind, "time": _microseconds(event.time)})

    return {
        "capture": CAPTURE_FILE,
        "mote_log": MOTE_LOG,
        "root": ROOT,
        "seed": str(scenario.seed),  # JavaScript's numbers hold only 53 bits
        "duration": _microseconds(scenario.duration),
        "captured": scenario.captured(),
        "attackers": [{"node": node, "actions": entries} for node, entries in actions.items()],
        "boots": [{"node": node, "events": entries} for node, entries in boots.items()],
        "global_repairs": repairs,
    }


def _microseconds(seconds: float) -> int:
    return round(seconds * 1_000_000)


def _escaped(text: str) -> str:
    """Spell a string's every character as an escape: Cooja finds comments and macros in strings."""
    digits = text.encode("utf-16-be").hex()
    return "".join(f"\\u{digits[at : at + 4]}" for at in range(0, len(digits), 4))
