"""Wireshark's CSV exports and tshark's field listings, as frames with the fields they can supply.

An export's Source is the IPv6 origin, so a forwarded packet is put down to the node that first
sent it, unless there is a column of link-layer sources too.
"""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import tee

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

from rplab.errors import RplabError
from rplab.extract.captures.addresses import name_of_ip
from rplab.extract.captures.state import MAX_DODAGS
from rplab.extract.frames import (
    ABSENT,
    BROADCAST,
    FRAME,
    Frames,
    FrameStream,
    Kind,
    Reason,
    Records,
    blank_records,
)
from rplab.extract.tables.cells import distinct, to_seconds
from rplab.extract.tables.names import plain_name
from rplab.extract.tables.reader import Table

COLUMNS = {
    "number": "no framenumber",
    "time": "time frametimeepoch frametimerelative wscoltime timestamp",
    "src": "wpansrc64 wpansrc16 src",
    "dst": "wpandst64 wpandst16 dst",
    "origin": "source ipv6src wscolsource origin",
    "destination": "destination ipv6dst wscoldestination",
    "protocol": "protocol wscolprotocol",
    "info": "info wscolinfo",
    "kind": "kind",
    "icmp_type": "icmpv6type",
    "icmp_code": "icmpv6code",
    "dodag": "dodagid dodag icmpv6rpldiodagid",
    "length": "length framelen",
    "sequence": "sequence wpanseqno",
    "hop_limit": "hoplimit ipv6hlim",
    "instance": "rplinstanceid instance icmpv6rpldioinstance",
    "rank": "rank icmpv6rpldiorank",
    "version": "version versionnumber icmpv6rpldioversion",
    "dtsn": "dtsn icmpv6rpldiodtsn",
    "min_hop_rank_increase": "minhoprankincrease icmpv6rploptconfigminhoprankinc",
    "dao_sequence": "daosequence icmpv6rpldaosequence",
}
"""The names that each piece of information goes by, as `plain_name` spells them."""
NUMERIC = tuple(COLUMNS)[tuple(COLUMNS).index("length") :]
WORDED = ("protocol", "info", "kind")
RPL_KINDS = (Kind.DIS, Kind.DIO, Kind.DAO, Kind.DAO_ACK)  # by ICMPv6 code
PROTOCOL_KINDS = (
    ("^(icmpv6|rpl)$", Kind.ICMP),
    ("^(tcp|http|mqtt|tls.*)$", Kind.TCP),
    ("^6lowpan$", Kind.FRAGMENT),
    (r"^(ieee 802\.15\.4.*|wpan|6top|ipv6|zigbee.*|arp|)$", Kind.OTHER),
)
INFO_KINDS = (
    (r"^(enhanced )?ack($|, (dst|src|bad))", Kind.ACK),
    (r"^(enhanced )?beacon($|,)", Kind.BEACON),
    (r"^rpl control \(dodag information solicitation", Kind.DIS),
    (r"^rpl control \(dodag information object", Kind.DIO),
    (r"^rpl control \(destination advertisement object", Kind.DAO),
    (r"^rpl control \(destination advertisement object ack", Kind.DAO_ACK),
)
INFO_REASONS = ((r"bad fcs", Reason.BAD_FCS), (r"^rpl control \(secure", Reason.ENCRYPTED))
LINK_ADDRESS = r"^((\w\w:){7}\w\w|0x\w{4})$|_"
NOT_AN_EXPORT = (
    "is neither pcap, pcapng nor a Wireshark CSV export with the columns Time, Source and Info"
)
REPEAT_SECONDS = 0.04
"""An export has no sequence numbers: the same row again within this time counts as a retry."""
STROBE_SECONDS, LONGEST_STROBE = 0.15, 0.5
"""ContikiMAC repeats a broadcast for 125 ms. Repeats that go on for much longer are a flood."""
BACKWARD_SHARE = 0.2
"""A clock goes back in fewer of its steps than this. The gaps between packets do in about half."""


def find_columns(header: Sequence[str]) -> dict[str, list[str]]:
    """Sort a header's names by the keys of `COLUMNS`. Empty unless it is an export's header."""
    names = {plain_name(name): name for name in reversed(header)}
    found = {
        key: matches
        for key, spellings in COLUMNS.items()
        if (matches := [names[name] for name in spellings.split() if name in names])
    }
    says_kind = found.keys() & {"info", "kind", "icmp_code"}
    return found if "time" in found and found.keys() & {"src", "origin"} and says_kind else {}


def open_export(start: bytes, blocks: Iterator[bytes], stream: FrameStream) -> None:
    """Make `stream` deliver the rows of an export, given its first bytes and all of them."""
    table = Table(stream.name, start, list(tee(blocks)).pop)
    if not table.find_header(find_columns):
        raise RplabError(f"{stream.name} {NOT_AN_EXPORT}.")
    columns = find_columns(table.columns)
    stream.format = "Wireshark CSV export"
    derived = ["src", "kind", "reason", "retry", *(["dst"] if "destination" in columns else [])]
    stream.fields &= {*columns, *derived}
    if "src" not in columns:
        stream.notes.append(
            "With no link-layer sources, forwarded packets count as their origin's."
        )
    if "label" in map(plain_name, table.columns):
        stream.notes.append(
            "Its label column isn't used: windows are labelled by naming attackers."
        )
    stream.chunks = _Export(table, columns, stream).read()


class _Export:
    """Turns batches of rows into records, remembering the nodes and each one's last row."""

    def __init__(self, table: Table, columns: dict[str, list[str]], stream: FrameStream) -> None:
        self._table, self._columns, self._stream = table, columns, stream
        self._nodes: dict[str, int] = {}
        self._dodags = {"": ABSENT}
        self._last_rows = blank_records(0)
        self._last_number, self._began = 0.0, np.zeros(0)

    def read(self) -> Iterator[Frames]:
        wanted = [name for names in self._columns.values() for name in names]
        for batch in self._table.batches(wanted, text=wanted):
            cells = {key: _first_filled(batch, names) for key, names in self._columns.items()}
            cells |= {key: cells[key].dictionary_encode() for key in WORDED if key in cells}
            yield Frames(self._records(cells), np.zeros(0, np.uint8))

    def _records(self, cells: dict[str, pa.Array]) -> Records:
        self._check_rows(cells)
        records = blank_records(len(cells["time"]))
        records["time"] = self._seconds(cells["time"])
        for key in filter(cells.__contains__, NUMERIC):
            numbers = self._table.numbers(cells[key])
            if _matches(cells[key], ",").any():  # a tunnel's headers are listed, outermost first
                innermost = pc.replace_substring_regex(cells[key], "^.*,", "")
                numbers = np.where(np.isnan(numbers), self._table.numbers(innermost), numbers)
            fits = (numbers >= 0) & (numbers <= min(np.iinfo(FRAME[key]).max, 1 << 18))
            if len(bad := cells[key].filter(pc.and_(~fits, pc.not_equal(cells[key], "")))):
                raise RplabError(f"{self._table.name}: {bad[0].as_py()!r} is no valid {key}.")
            records[key][fits] = numbers[fits]
        self._classify(cells, records)
        keys = [key for key in ("src", "dst", "origin", "destination") if key in cells]
        by_row = np.arange(len(keys) * len(records)).reshape(len(keys), -1).T.ravel()
        addresses = pa.concat_arrays([cells[key] for key in keys]).take(by_row)
        corrupt = np.repeat(records["reason"] == Reason.BAD_FCS, len(keys))
        nodes = _each_distinct(pc.if_else(corrupt, "", addresses), self._node).reshape(
            -1, len(keys)
        )
        for key, column in zip(keys, nodes.T, strict=True):
            records[key] = column
        for link, network in (("src", "origin"), ("dst", "destination")):
            if link not in cells:
                records[link] = records[network]
        # Wireshark's Source may hold link-layer addresses, which tell no origin.
        if "origin" in cells and "origin" not in map(plain_name, self._columns["origin"]):
            records["origin"][_matches(cells["origin"], LINK_ADDRESS)] = ABSENT
        # A column of long addresses is empty for a broadcast, whose address is short.
        multicast = records["destination"] == BROADCAST
        records["dst"][multicast & (records["dst"] == ABSENT)] = BROADCAST
        if "dodag" in cells:
            records["dodag"] = _each_distinct(cells["dodag"], self._dodag)
        if "destination" in cells:  # a DAO to a link-local address is for the sender's parent
            to_parent = (records["kind"] == Kind.DAO) & _matches(cells["destination"], "^fe80:")
            records["parent"][to_parent] = records["destination"][to_parent]
        self._mark_retries(records)
        return records

    def _check_rows(self, cells: dict[str, pa.Array]) -> None:
        """Refuse what a spreadsheet leaves behind: sorted rows, or a row of its own."""
        if "number" in cells:
            numbers = np.append(self._last_number, self._table.numbers(cells["number"]))
            self._last_number = numbers[-1]
            if (early := (np.diff(numbers) < 0) & (numbers[1:] != 1)).any():
                raise RplabError(
                    f"{self._table.name}: frame {numbers[1:][early][0]:.0f} is out of order. "
                    "Sort the rows by their number."
                )
        if "info" in cells and "protocol" in cells:
            blank = _matches(cells["info"], "^$") & _matches(cells["protocol"], "^$")
            if blank.any():
                time = cells["time"][int(blank.argmax())].as_py()
                raise RplabError(f"{self._table.name}: the row at time {time} describes no frame.")

    def _seconds(self, cells: pa.Array) -> NDArray[np.float64]:
        """Read seconds, or Wireshark's times of day with or without a date, taken as UTC."""
        seconds = to_seconds(cells, self._table.decimal)
        advice = "Export it again with the time format Seconds Since Beginning of Capture."
        if len(unclear := cells.filter(~np.isfinite(seconds))):
            raise RplabError(
                f"{self._table.name} has the time {unclear[0].as_py()!r}, which is neither seconds "
                f"nor an ISO date. {advice}"
            )
        steps = np.diff(seconds)
        back = -steps[steps < 0]
        often = len(back) > max(1, BACKWARD_SHARE * np.count_nonzero(steps))
        if often and 2 * back.sum() >= np.ptp(seconds):
            raise RplabError(
                f"{self._table.name}: its times keep going back, as seconds since the previous "
                f"packet do. {advice}"
            )
        return seconds

    def _node(self, address: str) -> int:
        name = address.rpartition(",")[2].lower()
        if name in ("broadcast", "0xffff", "ff:ff:ff:ff:ff:ff", "multicast"):
            return BROADCAST
        if name in ("", "::"):
            return ABSENT
        if not re.fullmatch(r"(\w\w:){7}\w\w", name):
            with suppress(ValueError):
                ip = ipaddress.IPv6Address(name)
                if ip.is_multicast:
                    return BROADCAST
                name = name_of_ip(int(ip))
        # Wireshark may print a maker's name for the first three bytes, which leaves five to go by.
        tail, named = name[-14:], "_" in name
        node = self._nodes.get(name, self._nodes.get(("*" if named else "_") + tail))
        if node is None:
            node = len(self._stream.nodes)
            self._stream.nodes.append(address if named else name)
            self._nodes.setdefault(("_" if named else "*") + tail, node)
        return self._nodes.setdefault(name, node)

    def _dodag(self, address: str) -> int:
        dodags, address = self._stream.dodags, address.lower()
        if address not in self._dodags:
            if len(dodags) == MAX_DODAGS:
                raise RplabError(f"{self._table.name} names over {MAX_DODAGS:,} DODAGs.")
            self._dodags[address] = len(dodags)
            dodags.append(address)
        return self._dodags[address]

    def _classify(self, cells: dict[str, pa.Array], records: Records) -> None:
        kind = records["kind"]
        kind[:] = Kind.OTHER
        if "protocol" in cells:  # Wireshark names a UDP packet after whatever its port suggests
            kind[:] = Kind.UDP
            for pattern, value in PROTOCOL_KINDS:
                kind[_matches(cells["protocol"], pattern)] = value
        if "icmp_code" in cells:
            is_rpl = _matches(cells["icmp_type"], "^155$") if "icmp_type" in cells else True
            kind[_matches(cells["icmp_code"], ".")] = Kind.ICMP
            for code, value in enumerate(RPL_KINDS):
                kind[is_rpl & _matches(cells["icmp_code"], f"^{code}$")] = value
        if "kind" in cells:
            for value in Kind:
                kind[_matches(cells["kind"], f"^{value.name}$")] = value
        if "info" in cells:
            for pattern, value in INFO_KINDS:
                kind[_matches(cells["info"], pattern)] = value
            for pattern, reason in INFO_REASONS:
                records["reason"][_matches(cells["info"], pattern)] = reason
        kind[records["reason"] != Reason.NONE] = Kind.UNDECODED
        for field in ("rank", "version"):
            records[field][kind != Kind.DIO] = ABSENT

    def _mark_retries(self, records: Records) -> None:
        rows = np.concatenate([self._last_rows, records], dtype=FRAME)
        order = np.argsort(rows["src"], kind="stable")
        before, after = rows[order[:-1]], rows[order[1:]]
        is_broadcast = after["dst"] == BROADCAST
        within = np.where(is_broadcast, STROBE_SECONDS, REPEAT_SECONDS)
        same = (np.abs(after["time"] - before["time"]) <= within) & (after["src"] >= 0)
        for field in ("src", "dst", "kind", "length", "sequence", "rank", "version"):
            same &= after[field] == before[field]
        # Each row's time, or that of the first of the rows that it repeats.
        began = np.append(self._began, records["time"])[order]
        began = began[np.maximum.accumulate(np.arange(len(rows)) * np.append(False, ~same))]
        turn = (rows["time"][order] - began) // LONGEST_STROBE
        same &= ~is_broadcast | (turn[1:] <= turn[:-1])
        rows["retry"][order[1:]] = same & (after["kind"] != Kind.ACK)
        records["retry"] = rows["retry"][len(self._last_rows) :]
        is_last = np.append(before["src"] != after["src"], True)[: len(rows)]
        self._last_rows, self._began = rows[order[is_last]], began[is_last]


def _first_filled(batch: pa.RecordBatch, names: list[str]) -> pa.Array:
    cells = batch[names[0]]
    for name in names[1:]:
        cells = pc.if_else(pc.equal(cells, ""), batch[name], cells)
    return cells


def _each_distinct(cells: pa.Array, index_of: Callable[[str], int]) -> NDArray[np.int32]:
    codes, texts = distinct(cells)
    return np.array([index_of(text) for text in texts], np.int32)[codes]


def _matches(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    coded = cells.dictionary_encode()
    found = pc.match_substring_regex(
        coded.dictionary, pattern.replace(" ", r"\pZ"), ignore_case=True
    )
    return np.asarray(found.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()])
