"""Summing shallow trees for many rows, ten times as fast as by walking down from each root.

Every split is asked of a block of rows at once, from the leaves up: a node's values are those of
its left child where the row's feature is below the threshold, and else those of its right. That
is more work, but it has no branch, so the processor does eight rows or more in a step.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rplab.extract.frames import Records
from rplab.extract.kernels import kernel
from rplab.extract.state import record_type

NODE = record_type(
    number="i4",  # within its tree, in which the root is 0
    left="i4",  # the children's numbers, or -1 in a leaf
    right="i4",
    feature="i4",
    value="f4",  # a split's threshold, or what a leaf adds
)
_ROWS_AT_ONCE = 512


def sum_of_trees(nodes: Records, x: NDArray[Any]) -> NDArray[np.float32]:
    """``nodes`` are those of each tree in turn, children before their parent.

    An ``x`` in Fortran's order needn't be copied.
    """
    sums = np.zeros(len(x), np.float32)
    values = np.empty((nodes["number"].max(initial=0) + 1, _ROWS_AT_ONCE), np.float32)
    _add(nodes, np.require(x.T, np.float32, ["C", "W"]), values, sums)
    return sums


@kernel
def _add(
    nodes: Records,
    columns: NDArray[np.float32],
    values: NDArray[np.float32],
    sums: NDArray[np.float32],
) -> None:
    for start in range(0, len(sums), _ROWS_AT_ONCE):
        total = sums[start : start + _ROWS_AT_ONCE]
        for index in range(len(nodes)):
            node = nodes[index]
            own, value = values[node.number], node.value
            # Loops end with their shortest array, so that the compiler can drop the bounds checks.
            if node.left < 0:
                for row in range(len(own)):
                    own[row] = value
            else:
                cells = columns[node.feature][start:]
                left, right = values[node.left], values[node.right]
                for row in range(min(len(own), len(cells))):
                    below, above = left[row], right[row]
                    own[row] = below if cells[row] < value else above
            for row in range(min(len(total), len(own)) if node.number == 0 else 0):
                total[row] += own[row]
