"""Times the flow reader, the group-sum convolution, and an epoch on millions of flows.

python benchmarks/flows.py [FOLDER] [--only reader|convolution|scale] [--rows N] [--unsw FILE]

FOLDER holds files of the corrected CIC-IDS-2017, and --unsw names one of raw UNSW-NB15 with a
header. The readers are timed in real time, and all else in CPU seconds on one thread.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from _flows import DEFAULT_FOLDER, tile
from _timing import call, median

import rplab
from rplab.experiments.gnn.tasks import Corpus, scaled
from rplab.extract.flows.datasets import load_dataset
from rplab.extract.flows.features import ALIGNED, Scaler, aligned_features
from rplab.extract.flows.graph import DST, SRC, flow_ends
from rplab.extract.flows.reader import read_flows
from rplab.extract.tables.reader import Table
from rplab.learn.graphs.convolution import Adjacency, GroupConv
from rplab.learn.graphs.networks import flow_network
from rplab.learn.graphs.rows import FlowRows
from rplab.learn.training import Schedule, learn_task

DEFAULT_UNSW = DEFAULT_FOLDER.parent / "unsw49" / "part1_slice_a.csv.gz"
GRAPH_FLOWS, WIDTH = 6000, 16


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least CPU time of several runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def repeat(file: Path, rows: int, out: Path) -> Path:
    """Repeat a file's rows until there are `rows`."""
    header, *lines = pa.input_stream(file).read().splitlines()
    out.write_bytes(b"\n".join([header, *islice(cycle(lines), rows), b""]))
    return out


def columns_read(path: Path) -> list[str]:
    """The file's columns that the common ones are made from."""
    with patch.object(Table, "batches", autospec=True, side_effect=Table.batches) as batches:
        read_flows(path)
    return list(batches.call_args.args[1])


def reader(folder: Path, rows: int, unsw: Path) -> None:
    """Against pandas on the same columns. It only parses, and checks and converts nothing."""
    makers = {"CIC": partial(tile, folder)}
    if unsw.exists():
        makers["UNSW"] = partial(repeat, unsw)
    print(f"{'Reading, in seconds':22}{'pandas':>8}{'common columns':>17}", end="")
    print(f"{'pandas':>8}{'own columns too':>17}")
    for (name, make), count in product(makers.items(), (5000, rows // 10)):
        with tempfile.TemporaryDirectory() as scratch:
            path, cells = make(count, Path(scratch, "flows.csv")), ""
            for own in (False, True):
                theirs = partial(pd.read_csv, path, usecols=None if own else columns_read(path))
                peer = median(partial(call, theirs)).wall
                taken = median(partial(call, partial(rplab.read_flows, path, own=own))).wall
                cells += f"{peer:8.3f}{taken:11.3f}{peer / taken:5.1f}x"
        print(f"{f'{count:,} {name} flows':22}{cells}", flush=True)


def convolution(folder: Path) -> None:
    """One layer, forward and backward. PyG gets its edges free and caches their normalisation."""
    from torch_geometric.nn import GCNConv

    table = read_flows(folder).table.sample(GRAPH_FLOWS, random_state=0)
    features = aligned_features(table)
    x = torch.tensor(Scaler.fit(features).transform(features), requires_grad=True)
    src, dst = torch.as_tensor(flow_ends(table))[:, [SRC, DST]].T
    joined = ((src[:, None] == src) | (dst[:, None] == dst)).fill_diagonal_(False)
    ours, cotangent = GroupConv(x.shape[1], WIDTH), torch.randn(len(x), WIDTH)

    def run(layer: torch.nn.Module, graph: object) -> list[torch.Tensor]:
        out = layer(x, graph)
        weight = next(weight for weight in layer.parameters() if weight.dim() == 2)
        return [out, *torch.autograd.grad(out, [x, weight], cotangent)]

    found = run(ours, Adjacency(src, dst))
    time_ours = seconds(lambda: run(ours, Adjacency(src, dst)), 20)
    print(f"One layer on {len(x):,} flows and {int(joined.sum()):,} edges")
    print("                              seconds    / ours   largest difference / largest entry")
    print(f"  group sums, graph included {time_ours:8.4f}")
    warnings.filterwarnings("ignore", "Sparse")
    graphs = {"edge list": joined.nonzero().T, "sparse matrix": joined.float().to_sparse_csr()}
    for title, graph in graphs.items():
        peer = GCNConv(x.shape[1], WIDTH, cached=True)
        peer.lin.weight, peer.bias = ours.linear.weight, ours.linear.bias
        agreement = differences(run(peer, graph), found)
        taken = seconds(lambda peer=peer, graph=graph: run(peer, graph))
        print(f"  GCNConv, {title:17} {taken:8.4f} {taken / time_ours:8.0f}x{agreement}")
    looped = joined.double().fill_diagonal_(1)
    norm = looped.sum(1, keepdim=True).rsqrt()
    weight, bias = (parameter.double() for parameter in ours.parameters())
    out = norm * (looped @ (norm * x.double())) @ weight.T + bias
    exact = [out, *torch.autograd.grad(out, [x, weight], cotangent.double())]
    print(f"  the formula in float64 {'':22}{differences(exact, found)}")


def differences(theirs: list[torch.Tensor], ours: list[torch.Tensor]) -> str:
    """Compare an output and its gradients."""
    pairs = zip(theirs, ours, strict=True)
    value, *slopes = [((a - b).abs().max() / a.abs().max()).item() for a, b in pairs]
    return f"   values {value:.1e}, gradients {max(slopes):.1e}"


def load_and_train(path: Path) -> None:
    """In a process of its own, so that its peak memory is this job's."""
    torch.set_num_threads(1)
    start = time.process_time()
    table = load_dataset(path, "cic", for_graph=True).table
    [task] = scaled([Corpus("cic", table, ALIGNED).task(0, "aligned")])
    rows = FlowRows.concat(task.parts)
    loading = time.process_time() - start
    network, rng = flow_network("gcn", len(ALIGNED)), np.random.default_rng(0)
    batched, whole = (
        seconds(lambda size=size: learn_task(network, rows, [], Schedule(1, size), rng))
        for size in (512, None)
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / 1e9 * (1 if sys.platform == "darwin" else 1024)
    print(f"  {len(rows):9,} {loading:8.1f} {batched:12.1f} {whole:14.2f} {gigabytes:9.1f}")


def scale(folder: Path, rows: int) -> None:
    """Load, de-duplicate, split and scale tiled flows, and train EL-GNN's network on them all."""
    print("      flows  load, s   epoch of 512s   whole graph, s   peak GB", flush=True)
    for count in (rows // 10, rows):
        with tempfile.TemporaryDirectory() as scratch:
            path = tile(folder, count, Path(scratch, "flows.csv"))
            job = multiprocessing.get_context("spawn").Process(target=load_and_train, args=(path,))
            job.start()
            job.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--only", choices=("scale", "reader", "convolution"))
    parser.add_argument("--rows", type=int, default=2_800_000)
    parser.add_argument("--unsw", type=Path, default=DEFAULT_UNSW)
    options = parser.parse_args()
    if not options.folder.exists():
        print("Skipped: name a folder with files of the corrected CIC-IDS-2017.")
        return
    torch.set_num_threads(1)
    torch.manual_seed(0)
    # `scale` comes first: a child's peak memory starts from its parent's.
    parts = {
        "scale": partial(scale, options.folder, options.rows),
        "reader": partial(reader, options.folder, options.rows, options.unsw),
        "convolution": partial(convolution, options.folder),
    }
    for name in [options.only] if options.only else parts:
        parts[name]()


if __name__ == "__main__":
    main()
