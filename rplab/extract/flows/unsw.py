"""UNSW-NB15's columns (raw, training set and NetFlow editions) in the common schema."""

from typing import Any

import numpy as np

from rplab.extract.flows.columns import Columns, Numbers
from rplab.extract.flows.schema import PROTOCOL_NUMBERS
from rplab.extract.tables.cells import distinct

_MILLISECONDS = 1e3
_LATEST = 1e11  # seconds: the year 5138, and as milliseconds 1973
_WITHOUT_NUMBER = ("", "arp", "any", "unas")


def convert(columns: Columns) -> dict[str, Any]:
    """Map the raw rows, or the training set, which has no addresses, ports or times."""
    return {
        "time": _start_times(columns),
        "src": columns.text("srcip"),
        "src_port": columns.codes("sport", limit=65535),
        "dst": columns.text("dstip"),
        "dst_port": columns.codes("dsport", limit=65535),
        "protocol": _protocol_numbers(columns),
        "duration_s": columns.amounts("dur"),
        "fwd_packets": columns.amounts("spkts"),
        "bwd_packets": columns.amounts("dpkts"),
        "fwd_bytes": columns.amounts("sbytes"),
        "bwd_bytes": columns.amounts("dbytes"),
        "fwd_iat_s": columns.amounts("sintpkt", "sinpkt") / _MILLISECONDS,
        "bwd_iat_s": columns.amounts("dintpkt", "dinpkt") / _MILLISECONDS,
    }


def convert_netflow(columns: Columns) -> dict[str, Any]:
    """Map the NetFlow edition, which has times and gaps only from its third version on."""
    return {
        "time": columns.numbers("flowstartmilliseconds") / _MILLISECONDS,
        "src": columns.text("ipv4srcaddr"),
        "src_port": columns.codes("l4srcport", limit=65535),
        "dst": columns.text("ipv4dstaddr"),
        "dst_port": columns.codes("l4dstport", limit=65535),
        "protocol": columns.codes("protocol", limit=255),
        "duration_s": columns.amounts("flowdurationmilliseconds") / _MILLISECONDS,
        "fwd_packets": columns.amounts("inpkts"),
        "bwd_packets": columns.amounts("outpkts"),
        "fwd_bytes": columns.amounts("inbytes"),
        "bwd_bytes": columns.amounts("outbytes"),
        "fwd_iat_s": columns.amounts("srctodstiatavg") / _MILLISECONDS,
        "bwd_iat_s": columns.amounts("dsttosrciatavg") / _MILLISECONDS,
    }


def _protocol_numbers(columns: Columns) -> Numbers:
    codes, names = distinct(columns.text("proto"))
    numbers = np.array([PROTOCOL_NUMBERS.get(name.lower(), np.nan) for name in names], dtype=float)
    unknown = np.isnan(numbers) & ~np.isin([name.lower() for name in names], _WITHOUT_NUMBER)
    columns.count("unknown protocols made missing", unknown[codes])
    return np.asarray(numbers[codes])


def _start_times(columns: Columns) -> Numbers:
    times = columns.numbers("stime")
    if (too_late := times > _LATEST).any():
        raise columns.refusal("stime", int(too_late.argmax()), "which is not seconds since 1970.")
    return times
