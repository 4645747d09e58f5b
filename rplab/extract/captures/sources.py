"""Opening any source of frames, by what its first bytes say it is."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from rplab.errors import RplabError
from rplab.extract.ahead import decoded_ahead
from rplab.extract.captures.blocks import (
    GZIP,
    STANDARD_INPUT,
    first_bytes,
    gunzip,
    is_capture,
    peek,
    read_blocks,
)
from rplab.extract.finder import Source, find_one
from rplab.extract.frames import Frames, FrameStream
from rplab.paths import Paths
from rplab.progress import Progress, quiet

CHUNK_BYTES = 1 << 21
MOST_OVERLAP = 1.0
"""Seconds by which frames may be out of order where a capture was rotated."""
OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet. Unpack it, or save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Decompress it first",
    b"\xfd7zXZ": "compressed with xz. Decompress it first",
    b"BZh": "compressed with bzip2. Decompress it first",
    b"\x04\x22\x4d\x18": "compressed with LZ4. Decompress it first",
    b"PAR1": "a Parquet table, not a capture",
    b"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to get the capture",
}
_TIME = r"^\d[\d:.]*"
COOJA_LOGS = {
    "a Cooja text log of mote output": re.compile(_TIME + r"[\t ]+ID:\d+[\t ]", re.M),
    "a Cooja text log of radio messages": re.compile(
        _TIME + r"[\t ]+\d+[\t ][\d,\[\]\t a-z-]*[\t ]\d+: ", re.M
    ),
    "a Cooja test log": re.compile(r"^(Random seed: -?\d+|TEST (OK|FAILED))", re.M),
}


def open_frames(
    path: Paths | Source,
    follow: bool = False,
    chunk_bytes: int = CHUNK_BYTES,
    progress: Progress = quiet,
) -> FrameStream:
    """Open a capture, a run folder, a Wireshark CSV export, or standard input as "-".

    With `follow`, a file that is still being written is read for ever, and the stream delivers
    empty chunks while it waits. Memory use depends on `chunk_bytes`, and the records don't.
    """
    source = find_one(path)
    stream = FrameStream(
        "Standard input" if str(source.path) == STANDARD_INPUT else str(source.files[0])
    )

    def read(file: Path) -> tuple[bytes, Iterator[bytes]]:
        start, blocks = peek(read_blocks(file, follow, chunk_bytes, progress), 4)
        if start.startswith(GZIP):
            return peek(gunzip(blocks, chunk_bytes, stream.name, stream.notes), 4)
        return start, blocks

    if len(source.files) > 1:
        if follow:
            raise RplabError(f"{stream.name} is a rotated capture, which can't be followed.")
        parts = sorted(
            filter(first_bytes, source.files), key=lambda file: _start_of(file, read(file))
        )
        stream.chunks = _decode(((str(file), read(file)[1]) for file in parts), stream)
        return decoded_ahead(stream)
    start, blocks = read(source.files[0])
    if is_capture(start):
        stream.chunks = _decode([(stream.name, blocks)], stream)
        is_live = follow or str(source.path) == STANDARD_INPUT or not source.files[0].is_file()
        return stream if is_live else decoded_ahead(stream)
    if follow:
        raise RplabError(f"{stream.name} is neither pcap nor pcapng, so it can't be followed.")

    from rplab.extract.captures.exports import open_export  # pyarrow is slow to import
    from rplab.extract.tables.reader import HEAD_BYTES

    start, blocks = peek(blocks, HEAD_BYTES)
    _refuse_other_formats(start[:HEAD_BYTES], stream.name)
    open_export(start[:HEAD_BYTES], blocks, stream)
    return stream


def _refuse_other_formats(start: bytes, name: str) -> None:
    if not start.strip():
        raise RplabError(f"{name} is empty.")
    for magic, what in OTHER_FORMATS.items():
        if start.startswith(magic):
            raise RplabError(f"{name} is {what}.")
    text = start.decode("utf-8-sig", "replace")
    for what, pattern in COOJA_LOGS.items():
        if pattern.search(text):
            raise RplabError(
                f"{name} is {what}, not a capture. For a capture, choose Analyzer > 6LoWPAN "
                "Analyzer with PCAP in Cooja's Radio messages window, and take radiolog-*.pcap."
            )
    if text.lstrip().lower().startswith(("<!doctype html", "<html")):
        raise RplabError(f"{name} is a web page, not a capture. Download the raw file.")
    if "\0" in text:
        raise RplabError(f"{name} is neither pcap, pcapng nor a CSV file in UTF-8.")


def _start_of(part: Path, opened: tuple[bytes, Iterator[bytes]]) -> float:
    """The time of a part's first frame. Its number doesn't tell: a ring of files wraps around."""
    from rplab.extract.captures.containers import Container  # Numba is slow to import

    if not is_capture(opened[0]):
        raise RplabError(f"{part} is named as a part of a rotated capture, but is no capture.")
    packets, _ = Container(str(part)).split(
        np.frombuffer(bytearray(peek(opened[1], CHUNK_BYTES)[0]), np.uint8)
    )
    return float(packets["time"][0]) if len(packets) else math.inf


def _decode(parts: Iterable[tuple[str, Iterator[bytes]]], stream: FrameStream) -> Iterator[Frames]:
    from rplab.extract.captures.containers import Container
    from rplab.extract.captures.decoder import PREVIEW_BYTES, Decoder
    from rplab.extract.captures.order import Sorter

    decoder, sorter, latest = Decoder(stream), Sorter(), -math.inf
    for name, blocks in parts:
        container, rest, earliest = Container(name), np.zeros(0, np.uint8), latest - MOST_OVERLAP
        for block in peek(blocks, PREVIEW_BYTES, patient=False)[1]:
            data = np.concatenate([rest, np.frombuffer(block, np.uint8)])
            packets, used = container.split(data)
            rest = data[used:]
            stream.format = container.describe()
            if len(packets):
                if packets["time"][0] < earliest:
                    raise RplabError(
                        f"{name} is named as a part of a rotated capture, but begins before "
                        "the part before it ends. Rename it, or join the files with mergecap."
                    )
                earliest, latest = -math.inf, float(packets["time"][-1])
            if len(packets) or not block:
                yield decoder.decode(*sorter.add(data, packets))
        if len(rest):
            stream.notes.append(
                f"The file is cut off: its last {len(rest):,} bytes are no whole frame."
            )
    yield from filter(len, (decoder.decode(*sorter.rest()), decoder.rest()))
    stream.notes += sorter.notes() + decoder.notes()
