"""What a column's name says: that it holds the label, who, when, or the run."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

_ID = "(id|no|nr|num|number|index|idx|name)"
_ADDRESS = f"({_ID}|node|mote|ip|ipv6|mac|addr|address|16|64)*"
_CLOCK = "(frame|wscol|sim|simulation|start|end|window|relative|absolute|epoch|unix|capture|utc)*"
_UNIT = "(in)?(s|secs?|seconds?|ms|millis|milliseconds|us|min|minutes?)?"
_SECONDS_IN = {"ms|millis|milliseconds": 1e-3, "[uμ]s": 1e-6, "min|minutes?": 60.0}
_BRACKETS = re.compile(r"[(\[].*[)\]]")

# Each role's patterns, the likeliest first. They match a plain name without its bracketed unit.
_ATTACK = (f"attack(type|cat|category|class|label|kind|{_ID})?|typeofattack", "class(name)?")
_LABEL = ("labels?", "class|classlabel|binarylabel", "(is)?malicious", "isattack(er)?", *_ATTACK)
_LABEL_IF_ALONE = ("target|category|groundtruth|(is)?anomaly",)
_TIME = (
    "time|timestamp|seconds?",
    f"{_CLOCK}(time|timestamp|datetime)(epoch|relative|utc|start)?{_UNIT}|t|ts|secs?|minutes?",
    f"(time)?(window|slot)({_ID}|start|end)?|time(step|bin|index|ofday)|date|day|hour|epoch|asn",
)
_NODE = (
    f"(id)?(node|mote|device|sensor|sender|transmitter){_ADDRESS}",
    f"(wpan|ip|ipv6|wscol|mac)?(src|source|origin){_ADDRESS}|(ip|ipv6|mac|addr|address)+",
)
_PEER = (f"(wpan|ip|ipv6|wscol|mac)?(dst|dest|destination|receiver|parent){_ADDRESS}|seed",)
_RUN = (f"run{_ID}?|(simulation|sim|experiment|trial){_ID}",)
_ROW_NUMBER = (rf"\d*unnamed\d*|indexlevel\d+|(row|frame|s|serial)?{_ID}|row|",)


@lru_cache(maxsize=4096)  # The search for a header asks about each cell several times.
def plain_name(column: str) -> str:
    """A column's name without case, spaces or punctuation, for comparing."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", column)).lower()


@dataclass(frozen=True)
class Roles:
    """The columns of a feature table that are no features, each list with the likeliest first."""

    labels: list[str]
    attacks: list[str]
    """Those of `labels` that may name the attack."""
    times: list[str]
    nodes: list[str]
    peers: list[str]
    runs: list[str]
    row_numbers: list[str]

    @property
    def identifiers(self) -> list[str]:
        """The columns that say who or when, which a detector would learn in place of behaviour."""
        return [*self.times, *self.nodes, *self.peers]


def roles_of(columns: Sequence[str]) -> Roles:
    """Sort a table's columns by their names."""
    plain = {name: plain_name(_BRACKETS.sub("", name) or name) for name in columns}

    def named(patterns: Sequence[str]) -> list[str]:
        found = (name for one in patterns for name in plain if re.fullmatch(one, plain[name]))
        return list(dict.fromkeys(found))

    labels = named(_LABEL) or named(_LABEL_IF_ALONE)[:1]
    return Roles(labels, *map(named, (_ATTACK, _TIME, _NODE, _PEER, _RUN, _ROW_NUMBER)))


def seconds_per_unit(column: str) -> float:
    """The unit that a column of times states, as in "Time (ms)". Without one it is the second."""
    units = (s for unit, s in _SECONDS_IN.items() if re.search(f"({unit})$", plain_name(column)))
    return next(units, 1.0)
