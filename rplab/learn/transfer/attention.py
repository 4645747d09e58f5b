"""LogSparse self-attention with learned relative positions, in O(n log n) time and memory."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

_UNSEEN = -1e9  # Finite, so that a padding token, which may see no key at all, yields no NaN.


def log_offsets(length: int) -> np.ndarray:
    """Return the offsets 0, -1, +1, -2, +2, -4, +4, ... that fit in `length` tokens.

    A longer sequence only appends offsets, so an offset's index never depends on the length.
    """
    powers = 2 ** np.arange((length - 1).bit_length())
    return np.concatenate([[0], np.stack([-powers, powers], axis=1).ravel()])


@dataclass(frozen=True)
class Pattern:
    """Which keys each query of one layer attends to.

    Attributes:
        positions: (n,) the positions in the sequence that the layer reads, ascending.
        queries: (m,) indices into `positions` of the tokens that the layer computes.
        keys: (m, k) indices into `positions` of each query's keys, with k <= 2 log2(length) + 1.
        offsets: (m, k) each key's index in `log_offsets`.
        unused: (m, k) true where a query near an end of the sequence has fewer than k keys.
    """

    positions: Tensor
    queries: Tensor
    keys: Tensor
    offsets: Tensor
    unused: Tensor


@lru_cache(maxsize=64)
def log_patterns(
    length: int, layers: int, *, last_only: bool, device: torch.device | None = None
) -> tuple[Pattern, ...]:
    """Return the pattern of each layer, first layer first.

    With `last_only`, each layer computes only the positions on which the last token's output
    depends: one in the top layer, log2(length) + 1 in the layer below, and so on.
    """
    wanted = np.array([length - 1]) if last_only else np.arange(length)
    patterns = []
    for _ in range(layers):
        reached = wanted[:, None] + log_offsets(length)
        outside = (reached < 0) | (reached >= length)
        offsets = np.argsort(outside, axis=1, kind="stable")[:, : (~outside).sum(axis=1).max()]
        unused = np.take_along_axis(outside, offsets, axis=1)
        keys = np.where(unused, wanted[:, None], np.take_along_axis(reached, offsets, axis=1))
        positions = np.unique(keys)
        parts = positions, positions.searchsorted(wanted), positions.searchsorted(keys)
        patterns.append(
            Pattern(*(torch.tensor(part, device=device) for part in (*parts, offsets, unused)))
        )
        wanted = positions
    return tuple(reversed(patterns))


def layers_to_reach(length: int) -> int:
    """Return the fewest layers through which the last token sees all `length` tokens."""
    layers = 1
    while len(log_patterns(length, layers, last_only=True)[0].positions) < length:
        layers += 1
    return layers


def sparse_attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor, present: Tensor, pattern: Pattern
) -> Tensor:
    """Attend to gathered keys; no n-by-n matrix is ever formed.

        out_i = sum_o softmax_o(q_i . k_(i+o) / sqrt(d) + bias_o) v_(i+o),  o = 0, ±1, ±2, ±4, ...

    This is Eq. 2 of Wang et al. (2025). The paper names no pattern, so this is the symmetric form
    of LogSparse (Li et al., 2019). Its d-by-d position matrix cannot index offsets, so positions
    enter as one learned bias for each offset and head.

    Args:
        query: (m, batch, heads, d).
        key: (n, batch, heads, d).
        value: (n, batch, heads, d).
        bias: (offsets, heads), in the order of `log_offsets`.
        present: (n, batch), false for padding.
        pattern: the keys of each query.

    Returns:
        (m, batch, heads, d).
    """

    def gather(tokens: Tensor) -> Tensor:
        chosen = tokens.index_select(0, pattern.keys.flatten())
        return torch.unflatten(chosen, 0, pattern.keys.shape)

    def batch_last(tokens: Tensor) -> Tensor:
        # Heads are narrow, so sums over d only vectorise when heads and batch are innermost.
        return tokens.permute(0, 3, 2, 1).contiguous()

    scaled = batch_last(query * query.shape[-1] ** -0.5)
    scores = (scaled[:, None] * gather(batch_last(key))).sum(dim=2)  # (m, k, heads, batch)
    unseen = pattern.unused[:, :, None] | ~gather(present)
    scores = scores + bias[pattern.offsets][..., None] + (unseen * _UNSEEN)[:, :, None]
    mixed = (scores.softmax(dim=1)[:, :, None] * gather(batch_last(value))).sum(dim=1)
    return mixed.permute(0, 3, 2, 1)


class SparseLayer(nn.Module):
    """One pre-norm Transformer layer over `sparse_attention`."""

    def __init__(self, width: int, heads: int, length: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.offset_bias = nn.Parameter(torch.zeros(len(log_offsets(length)), heads))
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, present: Tensor, pattern: Pattern) -> Tensor:
        """Map the tokens at the pattern's positions, (n, batch, width), to its queries' outputs."""
        normed = self.norm(tokens)
        query = self.query(normed.index_select(0, pattern.queries)).unflatten(2, (self.heads, -1))
        key, value = self.key_value(normed).unflatten(2, (2, self.heads, -1)).unbind(2)
        mixed = sparse_attention(query, key, value, self.offset_bias, present, pattern)
        tokens = tokens.index_select(0, pattern.queries) + self.merge(mixed.flatten(2))
        output: Tensor = tokens + self.feed_forward(tokens)
        return output


class SparseEncoder(nn.Module):
    """A stack of sparse layers that encodes the last token of each sequence in its context."""

    def __init__(self, width: int, heads: int, length: int, layers: int) -> None:
        """Build `layers` layers for sequences of up to `length` tokens."""
        super().__init__()
        self.layers = nn.ModuleList(SparseLayer(width, heads, length) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor, present: Tensor, *, last_only: bool = True) -> Tensor:
        """Map (length, batch, width) to (batch, width), or without `last_only` to every token."""
        patterns = log_patterns(
            len(tokens), len(self.layers), last_only=last_only, device=tokens.device
        )
        tokens = tokens.index_select(0, patterns[0].positions)
        for layer, pattern in zip(self.layers, patterns, strict=True):
            tokens = layer(tokens, present[pattern.positions], pattern)
        encoded: Tensor = self.norm(tokens[0] if last_only else tokens)
        return encoded
