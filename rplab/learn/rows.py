"""What training needs to know about data, be it windows of a capture or a graph of flows."""

from collections.abc import Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray


class Rows(Protocol):
    """Labelled rows that can be selected, stored and joined."""

    @property
    def y(self) -> NDArray[np.int64]:
        """1 for an attack, 0 for benign."""

    @property
    def kind(self) -> NDArray[np.int64]:
        """0 for benign, and one number for each attack. Memories balance these."""

    def __len__(self) -> int: ...

    def take(self, index: NDArray[Any]) -> Self:
        """The rows at these positions, still in their context (their graph, say)."""

    def detach(self) -> Self:
        """A copy that holds no more than these rows need."""

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """The rows of all parts, in order."""
