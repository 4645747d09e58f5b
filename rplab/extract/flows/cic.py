"""CICFlowMeter's columns (CIC-IDS-2017, in all its editions) in the common schema.

CICFlowMeter counts microseconds and payload bytes. The schema counts seconds and IP-layer bytes.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from rplab.extract.flows.columns import Columns, Numbers
from rplab.extract.flows.schema import TCP, UDP
from rplab.extract.tables.cells import distinct

_MICROSECONDS = 1e6
_IP_HEADER, _UDP_HEADER, _LEAST_TCP_HEADER, _MOST_TCP_HEADER = 20, 8, 20, 60
_HOUR, _DAY = 3600, 86400
_JULY_2017 = 1498867200, 1501545600
_DATE = r"\d{4}|\d[/.-]\w+[/.-]\d"  # Without one, as in a spreadsheet's 12:06.8, it would be today.
_FIRST_WORKING_HOUR = 8
_HOURS_BEHIND_UTC = 3  # New Brunswick in July

FWD_PACKETS = ("totalfwdpackets", "totalfwdpacket")
BWD_PACKETS = ("totalbackwardpackets", "totalbwdpackets")
FWD_PAYLOAD = ("totallengthoffwdpackets", "totallengthoffwdpacket", "fwdpacketslengthtotal")
BWD_PAYLOAD = ("totallengthofbwdpackets", "totallengthofbwdpacket", "bwdpacketslengthtotal")


def convert(columns: Columns) -> dict[str, Any]:
    """Map the columns that an edition has; the cleaned one lacks the backward totals."""
    duration = columns.amounts("flowduration") / _MICROSECONDS
    protocol = columns.codes("protocol", limit=255)
    fwd_packets = columns.amounts(*FWD_PACKETS)
    if columns.find(*BWD_PACKETS):
        bwd_packets, bwd_payload = columns.amounts(*BWD_PACKETS), columns.amounts(*BWD_PAYLOAD)
    else:
        bwd_packets = np.rint(columns.numbers("bwdpacketss") * duration)
        bwd_payload = bwd_packets * columns.amounts("bwdpacketlengthmean")
    # Only TCP has a window. That tells it apart in the editions without a protocol column.
    has_window = columns.numbers("initwinbytesforward") >= 0
    transport = np.where(np.isnan(protocol), np.where(has_window, TCP, UDP), protocol)
    return {
        "time": _start_times(columns),
        "src": columns.text("sourceip", "srcip"),
        "src_port": columns.codes("sourceport", "srcport", limit=65535),
        "dst": columns.text("destinationip", "dstip"),
        "dst_port": columns.codes("destinationport", "dstport", limit=65535),
        "protocol": protocol,
        "duration_s": duration,
        "fwd_packets": fwd_packets,
        "bwd_packets": bwd_packets,
        "fwd_bytes": columns.amounts(*FWD_PAYLOAD)
        + _header_bytes(columns, "fwdheaderlength", fwd_packets, transport),
        "bwd_bytes": bwd_payload
        + _header_bytes(columns, "bwdheaderlength", bwd_packets, transport),
        "fwd_iat_s": columns.amounts("fwdiatmean") / _MICROSECONDS,
        "bwd_iat_s": columns.amounts("bwdiatmean") / _MICROSECONDS,
    }


def _header_bytes(columns: Columns, key: str, packets: Numbers, transport: Numbers) -> Numbers:
    """Add up IP and transport headers. The meter's own figure is sound only for TCP, if then."""
    reported = columns.numbers(key)
    least = _LEAST_TCP_HEADER * packets
    possible = (reported >= least) & (reported <= _MOST_TCP_HEADER * packets)
    is_tcp = transport == TCP
    columns.count("impossible TCP header lengths taken as 20 bytes a packet", is_tcp & ~possible)
    headers = np.select(
        [is_tcp, transport == UDP], [np.where(possible, reported, least), _UDP_HEADER * packets]
    )
    return np.asarray(headers + _IP_HEADER * packets)


def _start_times(columns: Columns) -> Numbers:
    """Read the corrected edition's ISO times (UTC) and the original's (`7/7/2017 3:56`).

    The original is day first, in local time, on a 12-hour clock without AM or PM. All its
    traffic lies in the working hours of 3 to 7 July 2017, which settles the half of the day, and
    the order of day and month where a spreadsheet has swapped them.
    """
    text = columns.text("timestamp")
    try:
        text[:1].cast(pa.timestamp("us"))  # A cast is slow to fail on a whole column.
        seconds = np.asarray(text.cast(pa.timestamp("us")).cast(pa.int64())) / _MICROSECONDS
    except pa.ArrowInvalid:
        codes, spellings = distinct(text)
        seconds = _spelled_times(spellings)[codes]
        if (unreadable := np.isnan(seconds) & np.asarray(text.is_valid())).any():
            row = int(unreadable.argmax())
            raise columns.refusal("timestamp", row, "which is not a date and time.") from None
    if columns.find("sourceip") is None:
        return np.asarray(seconds)
    original = (seconds >= _JULY_2017[0]) & (seconds < _JULY_2017[1])
    afternoon = original & (seconds % _DAY < _FIRST_WORKING_HOUR * _HOUR)
    columns.count("12-hour times moved to the afternoon", afternoon)
    return np.asarray(seconds + _HOUR * (12 * afternoon + _HOURS_BEHIND_UTC * original))


def _spelled_times(spellings: list[str]) -> Numbers:
    """Seconds since 1970 for dates in any spelling, and NaN for other text."""
    import pandas as pd  # It takes longer to load than a small file to convert.

    text = pd.Series(spellings)
    times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    others = text[times.isna() & text.str.contains(_DATE)]
    if len(others):
        read = pd.to_datetime(others, format="mixed", dayfirst=True, errors="coerce", utc=True)
        swapped = (read.dt.year == 2017) & (read.dt.day == 7) & read.dt.month.between(3, 6)
        day = pd.Timestamp("2017-06-30", tz="UTC") + pd.to_timedelta(read.dt.month, unit="D")
        times = times.dt.as_unit("us").fillna(
            read.mask(swapped, day + (read - read.dt.normalize())).dt.as_unit("us")
        )
    return np.asarray((times - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), dtype=np.float64)
