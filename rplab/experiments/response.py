"""Closing the loop: each address that a detector raises an alert on is isolated from then on.

Runs are deterministic and features causal. So a run that is repeated with an `isolate` event at
the time of its first alert is the same until then, and goes on as if the detector had been there.

Isolation alone doesn't undo a forged DODAG version. Nodes that have taken it ignore their parents'
older one, in RPL Lite for five minutes. So the root then catches up with it, by global repairs.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from rplab.errors import RplabError, counted
from rplab.extract.captures.sources import open_frames
from rplab.extract.frames import Kind
from rplab.progress import Progress
from rplab.settings import StrictModel, readable_format
from rplab.simulations.attacks.actions import MAX_ADDRESS
from rplab.simulations.embedded.stack import lollipop
from rplab.simulations.engines import Engine
from rplab.simulations.events import Event
from rplab.simulations.plans import read_settings
from rplab.simulations.recording import cached_run
from rplab.simulations.runs import Run, node_address, node_number
from rplab.simulations.scenario import ROOT, Scenario

RESPONSE_FILE = "response.json"
FORMAT = 1
MAX_ISOLATIONS = 20  # each costs a run


class Raised(StrictModel):
    """An alert on the address of `node` at `time`, for malicious windows from `start` on."""

    time: int
    node: int
    attack: str
    start: int


class Response(StrictModel):
    """A run's response.json: the alerts behind its `isolate` events. It repeats without them."""

    format: Annotated[int, readable_format(FORMAT)] = FORMAT
    model: str
    version: int
    answered: list[Raised]
    unanswered: list[Raised]
    """Those on the root, which is never isolated, and those beyond `MAX_ISOLATIONS`."""


def describe_response(folder: Path) -> Iterator[str]:
    """Say what the detector did, if one defended this run."""
    if not (path := folder / RESPONSE_FILE).is_file():
        return
    response = Response.parse(read_settings(path), str(path))
    hits = ", ".join(f"node {alert.node} at {alert.time} s" for alert in response.answered)
    model = f"{response.model}, version {response.version}"
    yield f"The detector ({model}) isolated {hits or 'no one'}."
    if on_root := sum(alert.node == ROOT for alert in response.unanswered):
        yield f"It raised {counted(on_root, 'alert')} on the root, which is never isolated."
    if beyond := len(response.unanswered) - on_root:
        yield f"It isolates at most {MAX_ISOLATIONS}, and left {counted(beyond, 'alert')} open."


def defend(
    scenario: Scenario, engine: Engine, model: str | Path, progress: Progress
) -> tuple[Scenario, Run, Response]:
    """Return the scenario with its isolations, that scenario's run in the cache, and the alerts."""
    name, version = _identity(model)
    answered: list[Raised] = []
    while True:
        run = cached_run(scenario, engine, progress)
        alerts = _alerts(model, run)
        if missing := [alert for alert in answered if _moment(alert) not in map(_moment, alerts)]:
            raise RplabError(
                f"The alert on node {missing[0].node} at {missing[0].time} s didn't recur when the "
                "run was repeated. A response needs firmware that behaves alike every time, and a "
                "model that isn't updated meanwhile."
            )
        isolations = [event for event in scenario.events if event.kind == "isolate"]
        waiting = [
            alert
            for alert in alerts
            if not any(e.node == alert.node and e.time <= alert.time for e in isolations)
        ]
        due = [alert for alert in waiting if alert.node != ROOT][: MAX_ISOLATIONS - len(answered)]
        if not due:
            response = Response(model=name, version=version, answered=answered, unanswered=waiting)
            return scenario, run, response
        # Alerts of one second can't have been changed by each other's isolation.
        first = [alert for alert in due if alert.time == due[0].time]
        time = first[0].time
        events = [Event(kind="isolate", time=time, node=alert.node) for alert in first]
        events += [Event(kind="global_repair", time=time)] * _versions_ahead(run, time)
        scenario = scenario.model_copy(update={"events": (*scenario.events, *events)})
        answered += first


def _versions_ahead(run: Run, time: float) -> int:
    """By how many steps the newest version that was heard until then is ahead of the root's."""
    stream, root, heard = open_frames(run.capture), None, set[int]()
    for chunk in stream:
        dios = chunk.records[(chunk.records["kind"] == Kind.DIO) & (chunk.records["time"] < time)]
        for src, version in dios[["src", "version"]].tolist():
            if stream.nodes[src] == node_address(ROOT) and version != root:
                root, heard = version, set()
            heard.add(version)
    if root is None:
        return 0
    ahead, version = 0, root
    for step in range(1, lollipop.WINDOW):
        version = lollipop.following(version)
        ahead = step if version in heard else ahead
    return ahead


def _moment(alert: Raised) -> tuple[int, int]:
    """What of an alert can't depend on later frames. Its `attack` is that of all its windows."""
    return alert.time, alert.node


def _identity(model: str | Path) -> tuple[str, int]:
    """Its name and version. One that can't raise alerts is refused before any simulation."""
    from rplab.detection.shipped import SHIPPED, model_folder
    from rplab.detection.store import KIND

    folder = model_folder(model)
    if folder.kind() != KIND:
        raise RplabError(f"{folder.path} raises no alerts. Use a model of 'rplab train'.")
    return SHIPPED if folder.is_shipped else folder.path.resolve().name, folder.index()[0]


def _alerts(model: str | Path, run: Run) -> list[Raised]:
    """The detector gets the capture alone: what the sniffers heard, and no label."""
    from rplab.experiments.loop.detection import detect

    return [
        Raised(time=alert.raised, node=node, attack=alert.attack, start=alert.start)
        for alert in detect(model, run.capture, keep_windows=False).alerts or ()
        if (node := node_number(alert.node))
        and node <= MAX_ADDRESS
        and alert.raised < run.scenario.duration
    ]
