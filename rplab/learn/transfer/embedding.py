"""How tokens enter a network: TTL-IDS's multimodal embedding, and BERT-Flow's discrete one."""

import torch
from torch import Tensor, nn

from rplab.extract.sequences.histories import PAST_END


class PayloadCnn(nn.Module):
    """Embeds bytes, convolves them, and keeps the position of what it found.

    A field's meaning depends on its place in the message, so nothing is pooled over positions.
    """

    def __init__(self, size: int, width: int, channels: int = 8) -> None:
        """Map `size` bytes, a multiple of 4, to `width` numbers."""
        super().__init__()
        self.bytes = nn.Embedding(PAST_END + 1, channels // 2)
        self.layers = nn.Sequential(
            nn.Conv1d(channels // 2, channels, kernel_size=4, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv1d(channels, channels, kernel_size=2, stride=2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(channels * size // 4, width),
        )

    def forward(self, payloads: Tensor) -> Tensor:
        """Map (payloads, size) byte codes to (payloads, width)."""
        embedded: Tensor = self.layers(self.bytes(payloads).transpose(1, 2))
        return embedded


class MultimodalEmbedding(nn.Module):
    """E = W relu([E_protocol; E_payload; E_temporal]), after Eq. 1 of Wang et al. (2025).

    Categories arrive one-hot, so the protocol branch's weights are their learned embeddings. A
    branch whose size is 0 is not built.
    """

    def __init__(self, fields: int, timing: int, payload: int, width: int) -> None:
        super().__init__()
        self.sizes = fields, timing
        self.protocol = nn.Linear(fields, width)
        self.temporal = nn.Linear(timing, width // 2) if timing else None
        self.payload = PayloadCnn(payload, width // 2) if payload else None
        self.merge = nn.Linear(width + width // 2 * (bool(timing) + bool(payload)), width)

    def forward(self, values: Tensor, payloads: Tensor, payload_of: Tensor) -> Tensor:
        """Embed (length, batch) tokens.

        Args:
            values: (length, batch, features).
            payloads: (distinct payloads, bytes). Each is convolved once, however often it occurs.
            payload_of: (length, batch), each token's row of `payloads`.
        """
        fields, timing = self.sizes
        parts = [self.protocol(values[..., :fields])]
        if self.payload is not None:
            parts.append(nn.functional.embedding(payload_of, self.payload(payloads)))
        if self.temporal is not None:
            parts.append(self.temporal(values[..., fields : fields + timing]))
        embedded: Tensor = self.merge(torch.cat(parts, dim=-1).relu())
        return embedded


class DiscreteEmbedding(nn.Module):
    """Cuts each standardised feature into bins, and joins the bins' embeddings into one token."""

    BINS = 16

    def __init__(self, features: int, width: int, size: int = 4) -> None:
        super().__init__()
        self.table = nn.Embedding(features * self.BINS, size)
        self.merge = nn.Linear(features * size, width)

    @classmethod
    def bins(cls, values: Tensor) -> Tensor:
        """Number each value's bin. Bins are 0.4 deviations wide, and the outer two are open."""
        return (values / 0.4 + cls.BINS / 2).clamp(0, cls.BINS - 1).long()

    def forward(self, values: Tensor, payloads: Tensor, payload_of: Tensor) -> Tensor:
        """Embed (length, batch, features) values. BERT-Flow reads no payload."""
        rows = self.bins(values) + self.BINS * torch.arange(values.shape[-1], device=values.device)
        embedded: Tensor = self.merge(self.table(rows).flatten(-2))
        return embedded
