"""The scenarios that people write, and how they become a resolved `Scenario`.

A plan has a scenario's settings, but may leave things to choose: a `topology` in place of
`positions`, attackers without a node or times, events without a node. Choices follow the seed.
"""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from random import Random
from typing import Any, Self

from pydantic import Field, model_validator

from rplab.errors import RplabError
from rplab.simulations.attacker_plans import AttackerPlan, Placer
from rplab.simulations.attackers import Attacker
from rplab.simulations.attacks import ATTACKS
from rplab.simulations.attacks.actions import named_addresses
from rplab.simulations.events import Event
from rplab.simulations.scenario import Network, Scenario, chooses, split_attacks
from rplab.simulations.topology import Topology, links, require_connected
from rplab.simulations.units import MAX_NODES, ROOT, Position

MAX_FILE_BYTES = 16 * 2**20


class Plan(Network):
    """A scenario as people write it. Every resolved scenario is also a plan."""

    topology: Topology | None = None
    positions: tuple[Position, ...] | None = Field(default=None, min_length=2, max_length=MAX_NODES)
    attackers: tuple[AttackerPlan, ...] = ()
    events: tuple[Event, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.topology and self.positions:
            raise ValueError("give topology or positions, not both")
        for event in self.events:
            if event.time >= self.duration:
                raise ValueError(
                    f"the {event.kind} is at {event.time:g} s, "
                    f"but the run ends at {self.duration:g} s"
                )
        return self

    def resolve(self, where: str = "scenario") -> Scenario:
        """Make every open choice."""
        positions = self.positions or (self.topology or Topology()).positions(
            self.radio.reach, Random(f"topology {self.seed}")
        )
        neighbours = links(positions, self.radio.reach)
        require_connected(neighbours, self.radio)
        mobility = self.mobility and self.mobility.resolve(len(positions), self.seed)
        for sniffer in self.sniffers if mobility is None else ():
            if sniffer.position and not any(sniffer.hears(one, positions) for one in positions):
                raise RplabError(f"{where}: the sniffer at {sniffer.position} hears no node")
        events = self._place_events(len(positions))
        # A defence mustn't move the attacker that it is aimed at.
        eventful = {event.node for event in events if event.kind != "isolate"}
        eventful |= mobility.moving_nodes() if mobility else set()
        attackers = Placer(self, neighbours, eventful, where).resolve(self.attackers)
        _check_isolated(events, attackers, len(positions), where)
        stated = self.model_fields_set & Network.model_fields.keys()
        for plan in self.attackers:
            if plan.actions is not None:
                continue
            # A false rank suits one root rank, so firmware may not bring another objective.
            if plan.declaration("mrhof", where) != plan.declaration("of0", where):
                stated.add("objective")
        shared = {name: getattr(self, name) for name in stated}
        chosen = {"positions": positions, "attackers": attackers, "events": events}
        return Scenario.parse(shared | chosen | {"mobility": mobility}, where)

    def _place_events(self, nodes: int) -> list[Event]:
        rng = Random(f"events {self.seed}")
        others = range(ROOT + 1, nodes + 1)
        taken = {event.node for event in self.events if event.kind != "isolate"}
        events = []
        for event in self.events:
            if event.kind != "global_repair" and "node" not in event.model_fields_set:
                node = rng.choice([node for node in others if node not in taken] or others)
                event = event.model_copy(update={"node": node})
                taken.add(node)
            events.append(event)
        return events


def _check_isolated(events: list[Event], attackers: list[Attacker], nodes: int, where: str) -> None:
    """Refuse to isolate an address that is no node's, and that no attacker can have invented."""
    unknown = {event.node for event in events if event.kind == "isolate" and event.node > nodes}
    for attacker in attackers if unknown else ():
        if attacker.firmware is not None:
            return
        for step in attacker.steps():
            unknown.difference_update(*map(named_addresses, step))
    if unknown:
        raise RplabError(f"{where}: there is no node {min(unknown)} among {nodes} nodes to isolate")


def read_settings(path: Path, max_bytes: int = MAX_FILE_BYTES) -> dict[str, Any]:
    """Read a TOML file, or by its extension a JSON one. A trace is named from the file's folder."""
    try:
        if path.stat().st_size > max_bytes:
            raise RplabError(f"{path} is too large for settings: over {max_bytes >> 20} MB")
        text = path.read_text(encoding="utf-8-sig")
        values = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
    except OSError as error:
        raise RplabError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise RplabError(f"{path} isn't UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        language = "JSON" if path.suffix.lower() == ".json" else "TOML"
        raise RplabError(f"{path} isn't valid {language}: {error}") from None
    if not isinstance(values, dict):
        raise RplabError(f"{path} must hold a table of settings")
    if not values:
        raise RplabError(f"{path} is empty: it holds no settings")
    if isinstance(mobility := values.get("mobility"), dict) and isinstance(
        mobility.get("file"), str
    ):
        mobility["file"] = str(path.parent / mobility["file"])
    return values


def build_scenario(
    source: str | Path | Mapping[str, Any] | Scenario | None = None,
    *,
    attack: str | None = None,
    nodes: int | None = None,
    topology: str | Mapping[str, Any] | None = None,
    **settings: Any,
) -> Scenario:
    """Resolve a plan: a TOML or JSON file, a run folder, a mapping, a scenario or the defaults.

    Keywords override the source, and those that are None are ignored. `attack` is `none`, a name,
    or names joined by `,` or `+`; a new attack takes the places and times of the source's first.
    `nodes` and `topology` (its kind, or a table) generate a new layout. Any other keyword is a
    top-level setting, such as `seed=3` or `radio={"rx_success": 0.8}`; tables are merged.
    """
    where = "scenario"
    if isinstance(source, str | Path):
        path = Path(source)
        if path.is_dir() and not (path / "scenario.json").is_file():
            raise RplabError(
                f"{path} isn't a run: it has no scenario.json. For a campaign, use `rplab campaign`"
            )
        if str(path) in ATTACKS and not path.exists():
            raise RplabError(f"there is no scenario {path}. For the attack, use --attack {path}")
        where, values = str(path), read_settings(path / "scenario.json" if path.is_dir() else path)
        if values.keys() & {"seeds", "runs", "sweep", "vary", "group"}:
            raise RplabError(f"{path} is a campaign, not one scenario: use `rplab campaign`")
    elif isinstance(source, Scenario):
        values = source.stated()
    else:
        values = dict(source or {})
    values = _expand_shorthands(values)

    if nodes is not None or topology is not None:
        old = values.pop("positions", None)
        if isinstance(old, list | tuple):
            values["topology"] = {"nodes": len(old)}
        layout = {"kind": topology} if isinstance(topology, str) else dict(topology or {})
        settings["topology"] = layout if nodes is None else layout | {"nodes": nodes}
    if settings.get("positions") is not None:
        values.pop("topology", None)
    if chooses(settings, "mac", "csma"):
        values.pop("tsch", None)
    for name, value in settings.items():
        if isinstance(value, Mapping) and isinstance(values.get(name), Mapping):
            values[name] = {**values[name], **value}
        elif value is not None:
            values[name] = value

    plan = Plan.parse(values, where, also=("attack", "nodes"))
    if attack is not None:
        plan = plan.model_copy(update={"attackers": _override_attack(plan.attackers, attack)})
    return plan.resolve(where)


def _expand_shorthands(values: dict[str, Any]) -> dict[str, Any]:
    """Let a file say `attack`, `nodes` and `topology` as the command line does."""
    if isinstance(values.get("topology"), str):
        values["topology"] = {"kind": values["topology"]}
    layout = values.get("topology") or {}
    if "nodes" in values and isinstance(layout, Mapping) and "nodes" not in layout:
        values["topology"] = {**layout, "nodes": values.pop("nodes")}
    if isinstance(values.get("attack"), str) and "attackers" not in values:
        values["attackers"] = [{"attack": name} for name in split_attacks(values.pop("attack"))]
    return values


def _override_attack(old: tuple[AttackerPlan, ...], attack: str) -> tuple[AttackerPlan, ...]:
    names = split_attacks(attack)
    inherited = set(AttackerPlan.model_fields) - {"actions", "later_actions", "firmware"}
    models = [plan for plan in old if plan.attack == old[0].attack]
    if len(names) > 1:
        inherited.remove("node")
        del models[1:]
    roles = [plan.model_dump(include=inherited) for plan in models] or [{}]
    attackers: list[AttackerPlan] = []
    for name in names:
        kept = [plan for plan in old if plan.attack.lower() == name.lower()]
        new: dict[str, Any] = {"attack": name}
        if not kept and "partner" in ATTACKS[name].model_fields:
            new["partner"] = None  # to be chosen, although the node is named
        attackers += kept or [AttackerPlan.parse(role | new, "attack") for role in roles]
    return tuple(attackers)
