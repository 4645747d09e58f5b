"""EL-GNN's network, its variant with a skip path, and the same layers without a graph.

Each maps features (flows, features) and `flow_ends` (flows, 4), on the CPU, to logits (flows, 2).
"""

from torch import Tensor, nn

from rplab.extract.flows.graph import DST, SRC
from rplab.learn.graphs.convolution import Adjacency, GroupConv


def _head(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))


class Gcn(nn.Module):
    """Two graph convolutions and two linear layers, with ReLU and dropout: EL-GNN's network.

    The paper pools the nodes into one vector but reports results per flow; we classify nodes.
    All flows of a (source, destination) pair have one neighbourhood, so they get one verdict,
    whatever their own features. We compute it once per pair, and drop out per pair too.
    """

    def __init__(self, features: int, width: int, dropout: float = 0.5) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(features, width), nn.Linear(width, width)
        self.activate = nn.Sequential(nn.ReLU(), nn.Dropout(dropout))
        self.head = _head(width)

    def forward(self, x: Tensor, ends: Tensor) -> Tensor:
        adjacency = Adjacency(ends[:, SRC], ends[:, DST], x.device)
        hidden = self.activate(self.first(adjacency.to_pairs(x)))
        hidden = self.activate(self.second(adjacency.between_pairs(hidden)))
        return adjacency.pairs.spread(self.head(hidden))


class SkipGcn(nn.Module):
    """`Gcn` with layers H' = ReLU(Â H W + H V), so that a flow's own features aren't averaged away.

    It has no dropout.
    """

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(GroupConv(size, width) for size in (features, width))
        self.skips = nn.ModuleList(nn.Linear(size, width, bias=False) for size in (features, width))
        self.head = _head(width)

    def forward(self, x: Tensor, ends: Tensor) -> Tensor:
        adjacency = Adjacency(ends[:, SRC], ends[:, DST], x.device)
        for convolution, skip in zip(self.convolutions, self.skips, strict=True):
            x = (convolution(x, adjacency) + skip(x)).relu()
        logits: Tensor = self.head(x)
        return logits


class Mlp(nn.Module):
    """Four linear layers. That is what both networks above become when there are no edges."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), _head(width)
        )

    def forward(self, x: Tensor, ends: Tensor) -> Tensor:
        logits: Tensor = self.layers(x)
        return logits
