"""Trees as integer arrays.

Tips are nodes 0 to n-1. Every inner node has a higher number than its children, so counting
up is a postorder and the root comes last. Nothing here recurses.

        5            node     0  1  2  3  4   5
      / | \\          parent   4  4  5  5  5  -1
     4  2  3
    / \\
   0   1
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Tree:
    """A tree with any number of children per node.

    `lengths[v]` is the length of the branch above node `v`, NaN where none is given.
    `labels[v]` is the label of inner node `v` (a support value or a name), or "". Tips have "".
    `rooted` says whether the position of the root means anything.
    """

    names: tuple[str, ...]
    parent: NDArray[np.int64]
    lengths: NDArray[np.float64]
    labels: tuple[str, ...]
    rooted: bool = False

    @property
    def num_tips(self) -> int:
        return len(self.names)

    @property
    def num_nodes(self) -> int:
        return len(self.parent)
