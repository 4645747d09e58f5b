"""The layouts in which the datasets circulate, recognised by their columns, never by file name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from rplab.errors import RplabError
from rplab.extract.delimited import plain_name
from rplab.extract.flows import cic, unsw
from rplab.extract.flows.columns import Columns
from rplab.extract.flows.schema import SCHEMA

#: Keys of the columns that hold text, in any layout. The layouts' other columns are numbers.
TEXT_KEYS = (
    {"flowid", "sourceip", "destinationip", "srcip", "dstip", "ipv4srcaddr", "ipv4dstaddr"}
    | {"timestamp", "proto", "state", "service"}
    | {"label", "attack", "attackcat", "attacktype"}
)


@dataclass(frozen=True)
class Layout:
    """One edition of a dataset."""

    name: str
    title: str
    #: Keys that tell it from the layouts listed after it.
    signature: tuple[str, ...]
    #: The spellings of each further column without which its rows can't be used.
    required: tuple[tuple[str, ...], ...]
    convert: Callable[[Columns], dict[str, Any]]
    #: The column that names the class, and the one that holds 0 or 1 beside it, if any.
    class_key: str = "label"
    flag_key: str | None = None


def _read_back(columns: Columns) -> dict[str, Any]:
    """Read a table that `rplab flows` wrote."""
    return {
        name: (columns.text if kind == "string" else columns.numbers)(plain_name(name))
        for name, (kind, _) in SCHEMA.items()
        if name not in ("label", "attack")
    }


_CIC_FORWARD = (cic.FWD_PACKETS, cic.FWD_PAYLOAD)
_CIC = (*_CIC_FORWARD, cic.BWD_PACKETS, cic.BWD_PAYLOAD)
_CLEANED = (*_CIC_FORWARD, ("bwdpacketss",), ("bwdpacketlengthmean",))
_UNSW = (("dur",), ("spkts",), ("dpkts",), ("dbytes",))
_NETFLOW = (("outbytes",), ("inpkts",), ("outpkts",), ("flowdurationmilliseconds",))

LAYOUTS = (
    Layout(
        "rplab",
        "a table written by `rplab flows`",
        ("layout", "durations", "fwdbytes"),
        tuple((plain_name(name),) for name in SCHEMA),
        _read_back,
        "attack",
        "label",
    ),
    Layout("cic91", "corrected CIC-IDS-2017", ("flowduration", "srcip"), _CIC, cic.convert),
    Layout(
        "cic85", "CIC-IDS-2017, TrafficLabelling", ("flowduration", "sourceip"), _CIC, cic.convert
    ),
    Layout(
        "cic53",
        "cleaned CIC-IDS-2017",
        ("flowduration", "attacktype"),
        _CLEANED,
        cic.convert,
        "attacktype",
    ),
    Layout("cic79", "CIC-IDS-2017, MachineLearningCVE", ("flowduration",), _CIC, cic.convert),
    Layout(
        "unsw49", "raw UNSW-NB15", ("sbytes", "srcip"), _UNSW, unsw.convert, "attackcat", "label"
    ),
    Layout(
        "unsw45", "UNSW-NB15 training set", ("sbytes",), _UNSW, unsw.convert, "attackcat", "label"
    ),
    Layout("netflow", "NetFlow", ("inbytes",), _NETFLOW, unsw.convert_netflow, "attack", "label"),
)


def recognise(file_name: str, column_names: Iterable[str]) -> Layout:
    """Find the layout with these columns, or say what is missing."""
    keys = {plain_name(name) for name in column_names}
    for layout in LAYOUTS:
        if keys.issuperset(layout.signature):
            missing = [spellings[0] for spellings in layout.required if keys.isdisjoint(spellings)]
            if missing:
                raise RplabError(
                    f"{file_name} looks like {layout.title}, but has no column for "
                    f"{', '.join(missing)}."
                )
            return layout
    raise RplabError(
        f"{file_name} is not a flow file: its columns are not those of any edition of "
        "CIC-IDS-2017 or UNSW-NB15."
    )
