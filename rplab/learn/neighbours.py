"""Each point's nearest centre, by Euclidean distance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

_PAIRS_AT_ONCE = 1 << 19  # Their products stay in the processor's cache.


def nearest(points: NDArray[Any], centres: NDArray[Any]) -> NDArray[np.int64]:
    """The position of each point's nearest centre c, which has the highest pᵀc − ½ ‖c‖².

    Most features are 0 in most windows. So points are taken in blocks, in the order of the rarest
    column that they use, and a block's product leaves out the columns that none of them does.
    """
    half_norms, columns = (centres**2).sum(axis=1) / 2, np.ascontiguousarray(centres.T)
    step, used = max(_PAIRS_AT_ONCE // len(centres), 1), points != 0
    order = np.argsort(np.where(used, used.sum(axis=0), len(points)).min(axis=1), kind="stable")
    index = np.empty(len(points), np.int64)
    with threadpool_limits(1, "blas"):  # On a busy computer, its threads wait for each other.
        for start in range(0, len(points), step):
            block = order[start : start + step]
            needed = used[block].any(axis=0)
            closeness = points[block][:, needed] @ columns[needed]
            closeness -= half_norms
            index[block] = closeness.argmax(axis=1)
    return index
