"""The exact graph convolution over flows, in time linear in the flows and without edges."""

import torch
from torch import Tensor

from rplab.learn.resident import send

#: Sums of more rows than this are taken in float64, where float32 would lose the later terms.
_FLOAT32_ROWS = 1024
_CPU = torch.device("cpu")


class Groups:
    """A partition of rows on `device` by an integer key.

    The keys stay on the CPU: to count the groups on a GPU, each step would have to wait for it.
    """

    def __init__(self, keys: Tensor, device: torch.device = _CPU) -> None:
        self.keys, of_row, sizes = keys.unique(return_inverse=True, return_counts=True)
        self.of_row, self.sizes = send(of_row, device), send(sizes, device)

    def sum(self, values: Tensor) -> Tensor:
        """Add up each group's rows: (rows, width) to (groups, width)."""
        terms = values.double() if len(values) > _FLOAT32_ROWS else values
        totals = terms.new_zeros(len(self.sizes), values.shape[1])
        return totals.index_add_(0, self.of_row, terms).to(values.dtype)

    def mean(self, values: Tensor) -> Tensor:
        """Average each group's rows: (rows, width) to (groups, width)."""
        return self.sum(values) / self.sizes[:, None]

    def spread(self, values: Tensor) -> Tensor:
        """Give each row its group's value: (groups, width) to (rows, width)."""
        is_summed_back = values.requires_grad and len(self.of_row) > _FLOAT32_ROWS
        terms = values.double() if is_summed_back else values
        return terms.index_select(0, self.of_row).to(values.dtype)


class Adjacency:
    """Â = D̃^-½ (A + I) D̃^-½ of Kipf and Welling, for flows joined by a source or destination.

    The sum over a flow's neighbours and itself is the sum over its source's flows, plus that over
    its destination's, minus that over its (source, destination) pair's, which both counted. So
    all flows of a pair have the same neighbourhood and the same degree, and the work beyond one
    pass over the flows is done once per pair.
    """

    def __init__(self, src: Tensor, dst: Tensor, device: torch.device = _CPU) -> None:
        span = dst.max() + 1
        self.pairs = Groups(src * span + dst, device)
        self._sources = Groups(self.pairs.keys // span, device)
        self._destinations = Groups(self.pairs.keys % span, device)
        self._scale = self._neighbourhood_sums(self.pairs.sizes[:, None].double()).rsqrt()

    def to_pairs(self, values: Tensor) -> Tensor:
        """Return Â·values once for each pair: (flows, width) to (pairs, width)."""
        return self._normalised(self.pairs.sum(values))

    def between_pairs(self, values: Tensor) -> Tensor:
        """Apply Â to values that all flows of a pair share: (pairs, width) to (pairs, width)."""
        return self._normalised(values * self.pairs.sizes[:, None])

    def _normalised(self, pair_sums: Tensor) -> Tensor:
        scale = self._scale.to(pair_sums.dtype)
        return scale * self._neighbourhood_sums(scale * pair_sums)

    def _neighbourhood_sums(self, pair_sums: Tensor) -> Tensor:
        by_source = self._sources.spread(self._sources.sum(pair_sums))
        by_destination = self._destinations.spread(self._destinations.sum(pair_sums))
        return by_source + (by_destination - pair_sums)


class GroupConv(torch.nn.Module):
    """X' = Â X W + b, equal to PyG's `GCNConv` on the listed edges in values and gradients."""

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(in_width, out_width)

    def forward(self, values: Tensor, adjacency: Adjacency) -> Tensor:
        """Map (flows, in_width) to (flows, out_width)."""
        return adjacency.pairs.spread(self.linear(adjacency.to_pairs(values)))
