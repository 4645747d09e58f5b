"""GraphSAGE (Hamilton et al., 2017) over the graph of which nodes talk to which."""

from functools import partial

import numpy as np
import torch
from torch.nn.functional import embedding_bag
from torch_geometric.nn import DeepGraphInfomax, SAGEConv

from rplab.data.samples import Samples
from rplab.learn.detectors.neural import OUTPUTS, NeuralDetector
from rplab.learn.network import Network, Tensor
from rplab.learn.resident import send
from rplab.learn.strategies.base import Minibatch
from rplab.learn.torch_network import TorchNetwork, pick_device
from rplab.learn.training import Schedule, shuffled_batches, train

_INFOMAX_EPOCHS = 2
_PEER_LASSO = 4.0  # A node's neighbours are its surroundings, and so must earn their say.


class Encoder(torch.nn.Module):
    """h_i = ReLU(W₁ x_i + W₂ mean_{j ∈ N(i)} x_j), where N(i) is a fixed-size sample of peers.

    ``peers`` is that mean, of the same shape as ``own``. No weight comes before it, so taking it
    straight from the table gives what passing messages would, in half the time.
    """

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.convolution = SAGEConv(features, width)

    def forward(self, own: Tensor, peers: Tensor) -> Tensor:
        return (self.convolution.lin_l(peers) + self.convolution.lin_r(own)).relu()


def _corrupt(own: Tensor, peers: Tensor) -> tuple[Tensor, Tensor]:
    """The negative sample: each row gets another's neighbourhood. Batches are in random order."""
    return own.roll(1, 0), peers


class GraphSageDetector(NeuralDetector):
    """The encoder first learns without labels, by Deep Graph Infomax (Veličković et al., 2019),
    which maximises the mutual information between embeddings and a summary of the graph. Then it is
    trained together with a two-layer head. Rows without peers, as in a feature table, have N = ∅.
    """

    uses_peers = True

    def build(self, seed: int) -> Network:
        width = int(self.options["width"])
        self._device = pick_device(self.settings.device)
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            self._encoder = Encoder(self.input_count, width)
            self._infomax = DeepGraphInfomax(
                width, self._encoder, lambda z, *_: z.mean(0).sigmoid(), _corrupt
            )
            output = torch.nn.Linear(width, OUTPUTS)
            head = torch.nn.Sequential(torch.nn.Linear(width, width), torch.nn.ReLU(), output)
        peer_weights = self._encoder.convolution.lin_l.weight
        self.lasso_factors = np.concatenate(
            [
                np.full(weight.numel(), _PEER_LASSO if weight is peer_weights else 1.0)
                for weight in self._encoder.parameters()
            ]
        )
        for weight in output.parameters():
            torch.nn.init.zeros_(weight)

        def forward(rows: Samples) -> Tensor:
            return head(self._encoder(*self._graph(rows)))[:, : self.classes]

        return self._network(torch.nn.ModuleList([self._encoder, head]), forward)

    def pretrain(self, rows: Samples, rng: np.random.Generator) -> None:
        def loss(part: Samples) -> Tensor:
            return self._infomax.loss(*self._infomax(*self._graph(part)))

        network = self._network(self._infomax, loss)

        def step(batch: Minibatch) -> Tensor:
            return network.descend(partial(network.logits, batch.rows))

        batches = partial(shuffled_batches, rows, int(self.options["batch"]), rng)
        train(network, batches, step, Schedule(_INFOMAX_EPOCHS))

    def _network(self, module: torch.nn.Module, forward: Tensor) -> TorchNetwork:
        optimiser = partial(
            torch.optim.AdamW,
            lr=self.options["rate"],
            weight_decay=self.options["decay"],
            fused=True,
        )
        return TorchNetwork(module.to(self._device), forward, optimiser)

    def _graph(self, rows: Samples) -> tuple[Tensor, Tensor]:
        """The rows' features, and the mean of their peers', which is 0 without any."""
        table, links = self.inputs(rows), rows.peers[rows.rows]
        counts, on_device = (links >= 0).sum(axis=1), partial(send, device=self._device)
        peers, starts = links[links >= 0].astype(np.int64), counts.cumsum() - counts
        mean = embedding_bag(on_device(peers), table, on_device(starts), mode="mean")
        return table.index_select(0, on_device(rows.rows)), mean
