"""The figures that an attacked run and its benign twin are compared by, and the verdict on each."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rplab.experiments.effects.trace import CONTROL, Floats, Trace, routed_through
from rplab.simulations.scenario import Scenario

DEVIATIONS = 5
ROUTE_SAMPLES = 200


@dataclass(frozen=True)
class Period:
    """From the first attacker's start to the last one's stop; without any, the whole run."""

    start: float
    stop: float
    attackers: list[int]

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        """Return the scenario's period."""
        active = [attacker for attacker in scenario.attackers if attacker.start < scenario.duration]
        start = min((attacker.start for attacker in active), default=0.0)
        stop = max((attacker.stop for attacker in active), default=scenario.duration)
        return cls(start, min(stop, scenario.duration), sorted({a.node for a in active}))

    def __str__(self) -> str:
        return f"from {self.start:g} to {self.stop:g} s"


@dataclass(frozen=True)
class Measure:
    """One figure. A change is large from `least`, or `least_share` of the benign value if more."""

    name: str
    topic: str
    title: str
    spec: str
    least: float
    least_share: float


MEASURES = (
    Measure("sent", "Data", "Data packets sent", ",.0f", 5, 0.10),
    Measure("delivered", "Data", "Data packets delivered", ",.0f", 5, 0.10),
    Measure("delivery_ratio", "Data", "Delivery ratio", ".1%", 0.03, 0),
    Measure("delay_ms", "Data", "Median delay (ms)", ",.0f", 5, 0.25),
    Measure("control", "Cost", "Control frames", ",.0f", 20, 0.25),
    Measure("parent_switches", "Routes", "Parent switches", ",.0f", 5, 0.50),
    Measure("captured", "Routes", "Nodes routing through an attacker", ".1f", 0.9, 0.20),
    Measure("swallowed", "Data", "Packets that ended at an attacker", ",.0f", 3, 1.00),
    Measure("milliwatts", "Cost", "Radio power per node (mW)", ".2f", 0, 0.15),
)


def measure(trace: Trace, attackers: list[int], edges: Floats) -> pd.DataFrame:
    """Return one row of measures, and of control frames by kind, between each two `edges`."""
    count = len(edges) - 1
    packets = trace.packets
    lost = packets["delay"].isna()
    swallowed = lost & packets["last"].isin(attackers) & ~packets["origin"].isin(attackers)
    interval = np.searchsorted(edges, packets["time"], side="right") - 1
    # An attacker's forged frames may go to any neighbour, so they say nothing of its parent.
    switches = trace.parents[trace.parents["switch"] & ~trace.parents["node"].isin(attackers)]

    def tally(times: "pd.Series[float]") -> Floats:
        return np.diff(np.searchsorted(times, edges)).astype(np.float64)

    def total(by_second: Floats) -> Floats:
        running = np.concatenate([[0], by_second.cumsum()])
        at_edges: Floats = np.interp(edges, np.arange(len(running)), running)
        return np.diff(at_edges)

    samples = count * -(-ROUTE_SAMPLES // count)
    moments = edges[0] + (np.arange(samples) + 0.5) / samples * (edges[-1] - edges[0])
    captured = [routed_through(parents, attackers).sum() for parents in trace.parents_at(moments)]
    table = pd.DataFrame(
        {
            "sent": tally(packets["time"]),
            "delivered": tally(packets["time"][~lost]),
            "delay_ms": 1000 * packets["delay"].groupby(interval).median().reindex(range(count)),
            "control": total(trace.control.sum(axis=1)),
            "parent_switches": tally(switches["time"]),
            "captured": np.reshape(captured, (count, -1)).mean(axis=1),
            "swallowed": tally(packets["time"][swallowed]),
            "milliwatts": total(trace.millijoules) / np.diff(edges) / (len(trace.sending) - 1),
        }
        | {kind.name.lower(): total(trace.control[:, i]) for i, kind in enumerate(CONTROL)}
    )
    return table.assign(delivery_ratio=table["delivered"] / table["sent"])


def measure_period(trace: Trace, period: Period) -> "pd.Series[float]":
    """Return the measures over the whole period."""
    return measure(trace, period.attackers, np.array([period.start, period.stop])).iloc[0]


def compare(
    attacked: "pd.Series[float]", benign: "pd.Series[float]", spread: "pd.Series[float]"
) -> pd.DataFrame:
    """Return, by name, each measure's values, and whether it `changed`.

    It did if the difference is `large` enough to matter and beyond `chance`, which is
    `DEVIATIONS` times the measure's standard deviation over placebo runs.
    """
    change = (attacked - benign).abs()
    least = pd.Series({m.name: max(m.least, m.least_share * benign[m.name]) for m in MEASURES})
    large = (change > 0) & change.ge(least.reindex(change.index))
    table = pd.DataFrame({"benign": benign, "attacked": attacked, "chance": DEVIATIONS * spread})
    return table.assign(large=large, changed=large & (change > table["chance"]))
