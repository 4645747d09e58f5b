"""Flows as the training loop sees them: rows that bring their own graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

#: A selection of fewer rows than this says too little about its hosts, and is given neighbours.
CONTEXT_ROWS = 128


@dataclass(frozen=True)
class FlowRows:
    """Labelled flows and the graph among them.

    A selection's graph is the subgraph on the selected flows. Normalised sums over a random
    sample of a host's flows estimate those over all of them, so a batch or a memory needs no other
    rows, and a memory holds no more than it says.
    """

    #: Scaled features, of shape (flows, features).
    x: NDArray[np.float32]
    #: Numbered hosts and sockets, of shape (flows, 4): see `rplab.extract.flows.graph.flow_ends`.
    ends: NDArray[np.int64]
    #: 0 for benign, and one number for each attack.
    kind: NDArray[np.int64]
    #: Further flows of the same graph, which serve as neighbours and aren't classified.
    context: "FlowRows | None" = None
    #: For a selection, the array that `x` was taken from and its positions there. A device holds
    #: that array, so a batch costs it only the positions.
    origin: tuple[NDArray[np.float32], NDArray[Any]] | None = None

    @property
    def y(self) -> NDArray[np.int64]:
        """1 for an attack, 0 for benign."""
        return np.minimum(self.kind, 1)

    def __len__(self) -> int:
        return len(self.kind)

    def take(self, index: NDArray[Any]) -> Self:
        """The flows at these positions. A handful get an even sample of the rest as context."""
        rows = self._select(index)
        if len(rows) >= CONTEXT_ROWS:
            return rows
        rest = np.delete(np.arange(len(self)), index)
        return replace(rows, context=self._select(rest[:: len(rest) // CONTEXT_ROWS + 1]))

    def detach(self) -> Self:
        """These flows without their context or origin."""
        return replace(self, context=None, origin=None)

    def with_context(self) -> "FlowRows":
        """These flows, followed by their context."""
        return self if self.context is None else FlowRows.concat([self, self.context])

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """The flows of all parts in one graph. Equal numbers in `ends` are the same host."""
        return cls(
            np.concatenate([part.x for part in parts]),
            np.concatenate([part.ends for part in parts]),
            np.concatenate([part.kind for part in parts]),
        )

    def _select(self, index: NDArray[Any]) -> Self:
        origin = (self.x, index) if self.origin is None else (self.origin[0], self.origin[1][index])
        return type(self)(self.x[index], self.ends[index], self.kind[index], origin=origin)
