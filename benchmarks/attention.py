"""Sparse attention beside dense attention under the same pattern, from 256 to 8,192 tokens.

Each figure is one forward and backward pass over one sequence, with 4 heads of 16, on one thread.
"Dense" masks an n-by-n matrix. "Fused" is PyTorch's own kernel with no mask and no positions, the
fastest dense attention that it has. Memory is the peak of tensors allocated during the pass.
The longest dense pass needs about 5 GB.
"""

import os
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.profiler import ProfilerActivity, profile

from rplab.cli.common import print_table
from rplab.learn.transfer.attention import log_offsets, log_patterns, sparse_attention

LENGTHS = (256, 512, 1024, 2048, 4096, 8192)
HEADS, SIZE = 4, 16


def contenders(length: int) -> tuple[list[Tensor], dict[str, Callable[[], Tensor]]]:
    """Random inputs, and each way to attend over them. Patterns and masks are made beforehand."""
    inputs = [torch.randn(length, 1, HEADS, SIZE, requires_grad=True) for _ in range(3)]
    offsets = log_offsets(length).tolist()
    bias, present = torch.randn(len(offsets), HEADS), torch.ones(length, 1, dtype=torch.bool)
    [pattern] = log_patterns(length, 1, last_only=False)
    mask = torch.full((HEADS, length, length), -torch.inf)
    for offset, values in zip(offsets, bias, strict=True):
        mask.diagonal(offset, 1, 2).copy_(values[:, None])

    def dense() -> Tensor:
        query, key, value = (part.permute(1, 2, 0, 3) for part in inputs)
        weights = ((query * SIZE**-0.5) @ key.mT + mask).softmax(dim=-1)
        return (weights @ value).permute(2, 0, 1, 3)

    def fused() -> Tensor:
        return scaled_dot_product_attention(*(part.permute(1, 2, 0, 3) for part in inputs))

    def sparse() -> Tensor:
        return sparse_attention(*inputs, bias, present, pattern)

    return inputs, {"sparse": sparse, "dense": dense, "fused": fused}


def measure(attend: Callable[[], Tensor], inputs: list[Tensor]) -> tuple[float, float, Tensor]:
    """The least CPU milliseconds in a third of a second of passes, the peak MB, and the output."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        output = attend()
        torch.autograd.grad(output.square().sum(), inputs)
    events = [
        event for event in trace.profiler.kineto_results.events() if event.name() == "[memory]"
    ]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    times: list[float] = []
    while sum(times) < 0.3:
        start = time.process_time()
        torch.autograd.grad(attend().square().sum(), inputs)
        times.append(time.process_time() - start)
    return 1000 * min(times), float(torch.tensor(changes).cumsum(0).max()) / 1e6, output.detach()


def main() -> None:
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # The profiler logs each start and stop.
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rows = []
    for length in LENGTHS:
        inputs, ways = contenders(length)
        times, peaks, outputs = zip(*(measure(way, inputs) for way in ways.values()), strict=True)
        rows.append(
            [
                length,
                *(f"{figure:.1f}" for figure in (*times, *peaks)),
                *(f"{other / times[0]:.1f}x" for other in times[1:]),
                f"{(outputs[0] - outputs[1]).abs().max():.0e}",
            ]
        )
    header = [f"{name} {unit}" for unit in ("ms", "MB") for name in ways]
    print_table(["tokens", *header, "vs dense", "vs fused", "largest difference"], rows)


if __name__ == "__main__":
    main()
