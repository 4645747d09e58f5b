"""Time `rplab extract` against `tshark -T fields`, as whole processes on one capture.

    python benchmarks/extract.py [RUN] [--frames 2000000] [--scale 10]

The capture is a run (by default a simulated grid of 100 nodes) repeated end to end. `--scale`
also times rplab alone on a capture so many times larger, which needs 200 MB of disk for each.
"""

import argparse
import gzip
import shutil
import tempfile
from pathlib import Path

import numpy as np
from _timing import RPLAB, Cost, measure

from rplab.experiments.simulation import simulate
from rplab.extract.captures.containers import Container
from rplab.extract.captures.sources import find_capture

FEW_FIELDS = (
    "frame.time_epoch frame.len wpan.src64 wpan.dst64 icmpv6.type icmpv6.code "
    "icmpv6.rpl.dio.rank icmpv6.rpl.dio.version"
)
SAME_FIELDS = FEW_FIELDS + (
    " wpan.frame_type wpan.seq_no wpan.ack_request wpan.dst16 ipv6.src ipv6.dst ipv6.hlim "
    "ipv6.opt.rpl.flag ipv6.opt.rpl.sender_rank ipv6.routing.segleft udp.checksum icmpv6.checksum "
    "icmpv6.rpl.dio.dagid icmpv6.rpl.opt.config.min_hop_rank_inc icmpv6.rpl.dao.sequence "
    "icmpv6.rpl.opt.transit.pathlifetime"
)
"""What the `rpl` features are computed from."""


def repeat_capture(source: Path, frames: int, out: Path) -> Path:
    """Write a pcap of `frames` frames: `source` again and again, each time later."""
    raw = gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
    data = np.frombuffer(raw, np.uint8).copy()
    packets, _ = Container(str(source)).split(data)
    seconds_at = packets["offset"][:, None] - 16 + np.arange(4)
    seconds = data[seconds_at].view(">u4" if raw[0] == 0xA1 else "<u4")
    span = int(np.ptp(seconds)) + 1
    with out.open("wb") as file:
        file.write(raw[:24])
        for done in range(0, frames, len(packets)):
            last = packets[min(len(packets), frames - done) - 1]
            data[seconds_at] = seconds.view(np.uint8)
            file.write(data[24 : last["offset"] + last["size"]].data)
            seconds += span
    return out


def extract(capture: Path, out: Path, *options: str, repeats: int = 3) -> Cost:
    return measure(*RPLAB, "extract", capture, "--force", "--out", out, *options, repeats=repeats)


def tshark(capture: Path, fields: str) -> Cost:
    options = [word for name in fields.split() for word in ("-e", name)]
    command = ["tshark", "-n", "-r", capture, "-T", "fields", *options]
    return measure(*command, out=capture.with_suffix(".tsv"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path)
    parser.add_argument("--frames", type=int, default=2_000_000)
    parser.add_argument("--scale", type=int, default=0)
    arguments = parser.parse_args()
    if not shutil.which("tshark"):
        print("Skipped: needs tshark.")
        return

    with tempfile.TemporaryDirectory() as name:
        folder, frames = Path(name), arguments.frames
        run = arguments.run or simulate(None, folder / "run", nodes=100, attack="dr").folder
        small = repeat_capture(find_capture(run), 20_000, folder / "small.pcap")
        large = repeat_capture(find_capture(run), frames, folder / "large.pcap")
        parquet, csv = folder / "out.parquet", folder / "out.csv"
        extract(small, csv, repeats=1)  # compiles, on a first run
        peers = {20_000: tshark(small, SAME_FIELDS), frames: tshark(large, SAME_FIELDS)}
        rows = [
            ("tshark, the same 24 fields", 20_000, peers[20_000]),
            ("rplab, windows as CSV", 20_000, extract(small, csv)),
            ("tshark, the same 24 fields", frames, peers[frames]),
            ("tshark, 8 fields", frames, tshark(large, FEW_FIELDS)),
            ("rplab, windows as Parquet", frames, extract(large, parquet)),
            ("rplab, windows as CSV", frames, extract(large, csv)),
            ("rplab, frames as Parquet", frames, extract(large, parquet, "--frames")),
            ("rplab, frames as CSV", frames, extract(large, csv, "--frames")),
        ]
        if arguments.scale:
            huge = repeat_capture(find_capture(run), frames * arguments.scale, large)
            cost = extract(huge, parquet, repeats=1)
            rows.append(("rplab, windows as Parquet", frames * arguments.scale, cost))

    print(f"{'':28}{'frames':>12}{'wall s':>9}{'CPU s':>9}{'MB':>7}{'x wall':>8}{'x CPU':>8}")
    for label, count, cost in rows:
        line = f"{label:28}{count:12,}{cost.wall:9.2f}{cost.cpu:9.2f}{cost.megabytes:7.0f}"
        if peer := peers.get(count):
            line += f"{peer.wall / cost.wall:8.1f}{peer.cpu / cost.cpu:8.1f}"
        print(line)


if __name__ == "__main__":
    main()
