"""Uppsala University's 48 domains, as `src/attack_data` of uu-core/IoT-Attacks-IDS holds them.

A domain is a folder such as `blackhole_var10_oo`: an attack, a number of nodes and a variant. Each
of its runs is a table such as `7_features_timeseries_60_sec.csv`, with a row for each minute.
"""

import re
from dataclasses import replace
from pathlib import Path

from rplab.data.recordings import Data, Recording
from rplab.errors import RplabError
from rplab.experiments.benchmark.streams import Side, Stream
from rplab.extract.classes import BENIGN, UNNAMED

INPUT = "past"
_FIRST_RUNS = {Side.TRAINING: 0, Side.VALIDATION: 13, Side.TEST: 17}
"""The variants of a domain repeat one network under each number, so the number decides the side."""

_RUN = re.compile(r"(\d+)_features_timeseries_60_sec\.csv")
_DOMAIN = re.compile(r"(blackhole|disflooding|localrepair|worstparent)_var(\d+)_(base|dec|oo)")
_ATTACKS = {"bh": "blackhole", "hf": "disflooding", "lr": "localrepair", "wp": "worstparent"}
_SHORT_ORDERS = {
    "best-to-worst": """
        lr5oo hf20base hf20oo hf15oo hf15base hf20dec hf15dec hf10base hf10dec hf10oo hf5oo hf5base
        lr15dec hf5dec lr10dec lr5dec lr15oo lr20dec lr5base lr20base lr10base lr15base wp20base
        wp20oo wp15base bh20dec bh10dec bh15base lr10oo lr20oo wp15dec wp10base wp10oo wp15oo
        bh15dec bh20base wp20dec wp5base wp10dec bh5dec bh5base bh10base bh10oo bh15oo bh20oo bh5oo
        wp5dec wp5oo""",
    "worst-to-best": """
        lr5oo bh10oo bh5oo bh15dec bh20oo wp5oo wp10oo bh15oo bh10dec wp5base wp10base lr15oo
        lr10base wp20dec lr20oo wp5dec wp15oo lr10oo lr15dec bh20base wp20oo wp10dec wp20base
        wp15base hf20dec bh20dec lr5dec lr20base hf20base bh15base bh10base lr5base lr10dec bh5base
        lr15base hf20oo bh5dec lr20dec hf15oo wp15dec hf5base hf10base hf5dec hf5oo hf15dec hf10dec
        hf15base hf10oo""",
    "toggle": """
        lr5oo bh10oo hf10dec bh5oo hf10oo bh15dec hf15dec bh15oo hf20oo bh20dec hf15base bh15base
        bh10dec bh20oo hf20dec lr20base lr15base wp20dec wp15dec lr10oo lr20dec lr10base wp20oo
        wp10base wp15oo wp5base wp15base lr20oo lr15oo wp5dec wp10dec wp5oo hf20base bh20base
        wp20base wp10oo hf15oo bh10base hf5base lr5base hf5dec bh5base hf5oo lr15dec hf10base bh5dec
        lr10dec lr5dec""",
}
ORDERS = {
    name: [
        f"{_ATTACKS[attack]}_var{nodes}_{variant}"
        for attack, nodes, variant in re.findall(r"(\w\w)(\d+)(\w+)", short)
    ]
    for name, short in _SHORT_ORDERS.items()
}
"""The sequences that its authors' `main.py` calls b2w, w2b and toggle."""


def is_uppsala(data: Data) -> bool:
    """Whether all recordings are runs of these domains. Some domains may be missing."""
    paths = map(_path, data.recordings)
    return all(_RUN.fullmatch(one.name) and _DOMAIN.fullmatch(one.parent.name) for one in paths)


def uppsala_stream(data: Data) -> Stream:
    """A task for each domain, with one class for all attacks, as its authors have it."""
    groups: dict[str, list[Recording]] = {}
    sides = {}
    for one in sorted(data.recordings, key=lambda one: (_path(one).parent.name, _number(one))):
        samples = replace(one.samples, kind=one.samples.y, kinds=(BENIGN, UNNAMED))
        groups.setdefault(_path(one).parent.name, []).append(run := replace(one, samples=samples))
        sides[run] = max(side for side, first in _FIRST_RUNS.items() if _number(one) >= first)
    first = _FIRST_RUNS[Side.TEST]
    for domain, runs in groups.items():
        if not _number(runs[0]) < first <= _number(runs[-1]):
            raise RplabError(
                f"Uppsala's domain {domain} needs runs with numbers below {first} to learn from, "
                f"and from {first} on to test with."
            )
    orders = {name: [one for one in order if one in groups] for name, order in ORDERS.items()}
    note = (
        f"These are {len(groups)} of the 48 domains of Uppsala University's IoT-Attacks-IDS. The "
        f"runs numbered from {first} on are the test runs."
    )
    return Stream.of("uppsala", groups, sides, orders=orders, notes=[note, *data.notes])


def _path(recording: Recording) -> Path:
    return recording.source.path.absolute() if recording.source else Path()


def _number(recording: Recording) -> int:
    return int(_path(recording).name.partition("_")[0])
