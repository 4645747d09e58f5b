"""A fully resolved scenario: the content of a run's scenario.json, format 1.

Times are in seconds and distances in metres. Node 1 is the root, and `positions[i]` belongs to
node i+1. Under CSMA, every default is that of Contiki-NG 5.0's `rpl-udp` example under Cooja.
`rplab.simulations.plans.build_scenario` makes one from what people write.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from random import Random
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from rplab.errors import RplabError
from rplab.settings import StrictModel, readable_format
from rplab.simulations.attackers import Attacker
from rplab.simulations.attacks.actions import ForgeBeacon, JamCell, Probability
from rplab.simulations.energy import Energy
from rplab.simulations.events import Event, check_events
from rplab.simulations.mobility import Mobility, Move
from rplab.simulations.tsch import TSCH_INTERVAL, Channels, Tsch
from rplab.simulations.units import (
    MAX_DURATION,
    MAX_NODES,
    MIN_INTERVAL,
    Interval,
    Node,
    Position,
    unstated,
)
from rplab.simulations.units import ROOT as ROOT

FORMAT = 1
MAX_MONITORS = 200  # each is an open file
LOGISTIC_RANGE = 100.0  # gives about the links that UDGM has at its 50 m

_RADIO_SETTINGS = {
    "udgm": ("interference_range", "rx_success"),
    "logistic": ("sensitivity", "inflection", "path_loss_exponent", "noise"),
}


class Radio(StrictModel):
    """One of Cooja's radio media. A frame leaves its sender with probability `tx_success`.

    `udgm`, the unit disk graph: at distance d within `tx_range` a frame is received with
    probability 1 - (d / tx_range)^2 * (1 - rx_success). Within `interference_range` it spoils
    every reception that it overlaps.

    `logistic`, LogisticLoss as in Contiki-NG 5.0: within `tx_range` a frame has a strength in dBm
    of s = sensitivity - 10 * path_loss_exponent * log10(d / tx_range), plus Gaussian noise of
    deviation `noise`, and is received with probability 1 / (1 + exp(inflection - s)).
    """

    model: Literal["udgm", "logistic"] = unstated("udgm")
    tx_range: float = Field(default=50.0, ge=0.01, le=1e9)
    interference_range: float = Field(default=100.0, ge=0, le=1e9)
    tx_success: float = Field(default=1.0, gt=0, le=1)
    rx_success: Probability = 1.0
    sensitivity: float = unstated(-100.0, ge=-200, le=0)
    inflection: float = unstated(-92.0, ge=-200, le=0)
    path_loss_exponent: float = unstated(3.0, ge=1, le=10)
    noise: float = unstated(3.0, ge=0, le=30)

    @model_validator(mode="before")
    @classmethod
    def _range_of_its_model(cls, values: Any) -> Any:
        if chooses(values, "model", "logistic"):
            return {"tx_range": LOGISTIC_RANGE, **values}
        return values

    @model_validator(mode="after")
    def _fits_its_model(self) -> Self:
        for model, names in _RADIO_SETTINGS.items():
            for name in names if model != self.model else ():
                if getattr(self, name) != type(self).model_fields[name].default:
                    raise ValueError(f"{name} needs model = {model!r}")
        return self

    @property
    def reach(self) -> float:
        """The length of the longest link that counts as one: for `logistic`, half gets through."""
        if self.model == "udgm":
            return self.tx_range
        margin = max(self.inflection - self.sensitivity, 0)
        return self.tx_range / math.pow(10, margin / (10 * self.path_loss_exponent))

    def success(self, distance: float) -> float:
        """Return the chance that a frame arrives at a distance within range, without noise."""
        if self.model == "udgm":
            return 1 - (distance / self.tx_range) ** 2 * (1 - self.rx_success)
        loss = 10 * self.path_loss_exponent * math.log10(max(distance, 0.01) / self.tx_range)
        return (1 + math.tanh((self.sensitivity - loss - self.inflection) / 2)) / 2


class Trickle(StrictModel):
    """The DIO timer (RFC 6206), whose shortest interval is 2^`interval_min` milliseconds.

    A `redundancy` of 0 suppresses nothing; None is the stack's own: 0 in RPL Lite, 10 in Classic.
    """

    interval_min: int = Field(default=12, ge=6, le=20)
    doublings: int = Field(default=8, ge=0, le=20)
    redundancy: int | None = Field(default=None, ge=0, le=255)


class Traffic(StrictModel):
    """Each node sends `hello N` to the root every `interval` seconds, give or take a tenth.

    The text is padded to `payload` bytes, and with `echo` the root sends it back. `intervals` has
    other intervals for some nodes. With a `spread` above 1, each of the rest has its own, from
    `interval / spread` to `interval * spread`. A share `peer_share` of the packets is `peer N`
    and goes to another node, drawn each time from all but the root, which doesn't answer.
    """

    interval: Interval = 10.0
    payload: int = Field(default=0, ge=0, le=512)
    echo: bool = True
    intervals: dict[Node, Interval] | None = None
    spread: float = unstated(1.0, ge=1, le=100)
    peer_share: Probability = unstated(0.0)


class Sniffer(StrictModel):
    """A listener at `position`, or at `node` and moving with it, which changes nothing on the air.

    It captures each frame whose sender is within `range`, unless it misses it with probability
    `loss`. With a `name` it is a monitor, and also writes a capture of its own, whose clock is
    `clock_offset` seconds ahead. Under TSCH it hears all channels, or only its `channels`.
    """

    position: Position | None = None
    node: Node | None = None
    range: float = Field(default=50.0, gt=0)
    name: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")
    loss: float = unstated(0.0, ge=0, lt=1)
    clock_offset: float = unstated(0.0, ge=-MAX_DURATION, le=2e9)
    channels: Channels | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.position is None) == (self.node is None):
            raise ValueError("give a sniffer either a position or a node")
        if self.clock_offset and self.name is None:
            raise ValueError("a clock_offset needs a name, for the capture that it shifts")
        return self

    def hears(self, sender: Position, positions: Sequence[Position]) -> bool:
        """Say whether a sender is in range, given where all nodes are."""
        own = self.position or positions[(self.node or ROOT) - 1]
        return math.dist(own, sender) <= self.range


class Network(StrictModel):
    """The settings that a resolved scenario shares with the plan that people write."""

    format: Annotated[int, readable_format(FORMAT)] = FORMAT
    stack: Literal["rpl-lite", "rpl-classic"] = "rpl-lite"
    mac: Literal["csma", "tsch"] = "csma"
    tsch: Tsch | None = None
    objective: Literal["mrhof", "of0"] = "mrhof"
    seed: int = Field(default=1, ge=0, lt=2**63)
    duration: float = Field(default=900.0, gt=0, le=MAX_DURATION)
    radio: Radio = Field(default_factory=Radio)
    trickle: Trickle = Field(default_factory=Trickle)
    traffic: Traffic = Field(default_factory=Traffic)
    sniffers: tuple[Sniffer, ...] = ()
    mobility: Mobility | None = None
    energy: Energy | None = None

    @model_validator(mode="before")
    @classmethod
    def _interval_of_its_mac(cls, values: Any) -> Any:
        if chooses(values, "mac", "tsch") and isinstance(values.get("traffic", {}), Mapping):
            return {**values, "traffic": {"interval": TSCH_INTERVAL, **values.get("traffic", {})}}
        return values

    @model_validator(mode="after")
    def _fits_its_mac(self) -> Self:
        tuned = [sniffer.channels for sniffer in self.sniffers if sniffer.channels]
        if self.mac != "tsch" and (self.tsch or tuned):
            what = "the table tsch" if self.tsch else "a sniffer with channels"
            raise ValueError(f'{what} needs mac = "tsch"')
        hopping = (self.tsch or Tsch()).channels
        if unused := {channel for channels in tuned for channel in channels} - set(hopping):
            raise ValueError(
                f"a sniffer listens on channel {min(unused)}, but tsch.channels is {list(hopping)}"
            )
        return self


class Scenario(Network):
    """Everything that an engine needs, with nothing left to choose.

    Without `sniffers`, the capture holds every transmission.
    """

    positions: tuple[Position, ...] = Field(min_length=2, max_length=MAX_NODES)
    attackers: tuple[Attacker, ...] = ()
    events: tuple[Event, ...] = ()

    @model_validator(mode="after")
    def _names_its_own_nodes(self) -> Self:
        named = [attacker.node for attacker in self.attackers]
        named += [sniffer.node or ROOT for sniffer in self.sniffers]
        named += [*(self.traffic.intervals or ()), *self.moving_nodes()]
        if max(named, default=0) > self.nodes:
            raise ValueError(f"there is no node {max(named)} among {self.nodes} nodes")
        if ROOT in (self.traffic.intervals or ()):
            raise ValueError(f"node {ROOT} is the root, which has no interval: it only answers")
        if self.traffic.peer_share and self.nodes < 3:
            raise ValueError("traffic between nodes needs two of them besides the root")
        if self.mobility and self.mobility.nodes is None and self.mobility.moves is None:
            raise ValueError("a resolved scenario's mobility has its nodes or its moves")
        monitors = [sniffer.name.lower() for sniffer in self.sniffers if sniffer.name]
        if len(set(monitors)) < len(monitors) or len(monitors) > MAX_MONITORS:
            raise ValueError(f"up to {MAX_MONITORS} sniffers can have a name, and each its own")
        check_events(self.events, self.nodes)
        for event in self.events if self.mobility is None else ():
            ends = (self.positions[node - 1] for node in (event.node, event.peer or ROOT))
            if event.peer and math.dist(*ends) > self.radio.tx_range:
                raise ValueError(
                    f"nodes {event.node} and {event.peer} are never in range: no link can fade"
                )
        return self

    @property
    def nodes(self) -> int:
        """The number of nodes, the root included."""
        return len(self.positions)

    @property
    def attack(self) -> str:
        """`none`, the one attack's name, or the names of several joined by `+`."""
        return join_attacks(attacker.attack for attacker in self.attackers)

    def moving_nodes(self) -> set[int]:
        """Return the nodes that ever move."""
        return self.mobility.moving_nodes() if self.mobility else set()

    def moves(self) -> Iterator[Move]:
        """Yield each change of position, in order of time."""
        if self.mobility:
            yield from self.mobility.steps(self.positions, self.seed, self.duration)

    def require_mac_for_attacks(self, mac: str) -> None:
        """Refuse the attacks that `mac`, which may be the firmware's, gives nothing to act on."""
        for attacker in self.attackers:
            kinds = {type(action) for action in attacker.radio_actions()}
            if mac != "tsch" and kinds & {JamCell, ForgeBeacon}:
                raise RplabError(f'attack {attacker.attack} needs TSCH: set mac = "tsch"')

    def send_intervals(self) -> list[float]:
        """Return each node's seconds between packets, from the root on."""
        traffic, rng = self.traffic, Random(f"intervals {self.seed}")
        drawn = [traffic.interval * traffic.spread ** rng.uniform(-1, 1) for _ in self.positions]
        return [
            (traffic.intervals or {}).get(node, max(round(interval, 3), MIN_INTERVAL))
            for node, interval in enumerate(drawn, start=1)
        ]

    def captured(self) -> list[bool]:
        """Say of each node, from the root on, whether an engine must record its frames.

        `rplab.simulations.monitors` then applies what varies: movement, and the sniffers' losses.
        """
        if not self.sniffers or self.mobility:
            return [True] * self.nodes
        return [
            any(sniffer.hears(position, self.positions) for sniffer in self.sniffers)
            for position in self.positions
        ]

    def benign(self) -> Self:
        """Return the same network, seed and events without the attackers and their addresses."""
        events = tuple(event for event in self.events if event.node <= self.nodes)
        return self.model_copy(update={"attackers": (), "events": events})

    def stated(self) -> dict[str, Any]:
        """Return the settings as JSON values, less those left for the user's firmware to settle."""
        values = self.model_dump(mode="json", include=self.model_fields_set, exclude_none=True)
        if "trickle" in values:
            values["trickle"] = self.trickle.model_dump(exclude_unset=True)
        if self.tsch:
            values["tsch"] = self.tsch.model_dump(mode="json", exclude_unset=True)
        return values

    def to_json(self) -> str:
        """Return the text of scenario.json."""
        values = _whole(self.model_dump(mode="json", exclude_none=True))
        lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in values.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"


def join_attacks(names: Iterable[str]) -> str:
    """Return what a run with these attacks is called: `none`, `hf` or `dr+hf`."""
    return "+".join(sorted(set(names))) or "none"


def split_attacks(text: str) -> list[str]:
    """Return the names in `none`, `hf`, `hf+dr` or `hf, dr`."""
    if text.strip().lower() == "none":
        return []
    return [name.strip() for name in text.replace(",", "+").split("+")]


def chooses(values: Any, name: str, choice: str) -> bool:
    """Say whether settings that are yet to be checked make this choice."""
    return isinstance(values, dict) and str(values.get(name)).strip().lower() == choice


def _whole(value: Any) -> Any:
    """Spell 900.0 as 900 throughout."""
    if isinstance(value, dict):
        return {name: _whole(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
