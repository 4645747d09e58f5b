"""Encoders that map a history, (length, batch, width), to one code, (batch, width).

Each is built from (width, length) and is given `present`, (length, batch), false for padding.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from rplab.learn.transfer.attention import SparseEncoder, layers_to_reach

HEADS = 4


def transformer(width: int, length: int) -> nn.Module:
    """TTL-IDS's encoder: two sparse layers, or as many as it takes to see the whole history."""
    return SparseEncoder(width, HEADS, length, max(2, layers_to_reach(length)))


class FeedForward(nn.Module):
    """Two dense layers over the last token and the mean of its history. It has no attention."""

    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2 * width, 2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, width),
            nn.LayerNorm(width),
        )

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        mean = (tokens * present[..., None]).sum(dim=0) / present.sum(dim=0)[:, None]
        code: Tensor = self.layers(torch.cat([tokens[-1], mean], dim=1))
        return code


class Convolutional(nn.Module):
    """The 1D-CNN: two convolutions along the history, read at its end and at their maximum."""

    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(width, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv1d(width, width, 3, padding=1),
            nn.ReLU(),
        )
        self.merge = nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width))

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        found = self.layers((tokens * present[..., None]).permute(1, 2, 0))
        code: Tensor = self.merge(torch.cat([found[..., -1], found.amax(dim=2)], dim=1))
        return code


class BiLstm(nn.Module):
    """One bidirectional LSTM layer, read at the history's last token and as its mean."""

    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, bidirectional=True)
        self.merge = nn.Sequential(nn.Linear(4 * width, width), nn.LayerNorm(width))

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        states = self.lstm(tokens * present[..., None])[0] * present[..., None]
        mean = states.sum(dim=0) / present.sum(dim=0)[:, None]
        code: Tensor = self.merge(torch.cat([states[-1], mean], dim=1))
        return code


class Bert(nn.Module):
    """BERT-Flow's encoder: two layers of dense attention, with no positions."""

    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, HEADS, 2 * width, dropout=0.0) for _ in range(2)
        )

    def forward(self, tokens: Tensor, present: Tensor) -> Tensor:
        for layer in self.layers:
            tokens = layer(tokens, src_key_padding_mask=~present.T)
        return tokens[-1]


ENCODERS: dict[str, Callable[[int, int], nn.Module]] = {
    "transformer": transformer,
    "feed-forward": FeedForward,
    "cnn": Convolutional,
    "bilstm": BiLstm,
    "bert": Bert,
}
