"""The parsimony length of a given tree."""

import numpy as np
from numpy.typing import NDArray

from heterotree.data.alignment import Alignment
from heterotree.data.tree import Tree


def parsimony_length(alignment: Alignment, tree: Tree) -> int:
    """The fewest changes of state, by Fitch's rule and, at polytomies, Hartigan's."""
    masks = np.array(alignment.alphabet.masks, np.uint32)
    bits = masks[: alignment.alphabet.size, None]
    rows = dict(zip(alignment.names, alignment.codes, strict=True))
    sets: dict[int, NDArray[np.uint32]] = {}
    steps = 0
    for node, children in enumerate(tree.children()[tree.num_tips :], tree.num_tips):
        below = (
            sets.pop(child) if child in sets else masks[rows[tree.names[child]]]
            for child in children
        )
        if len(children) == 2:
            first, second = below
            shared = first & second
            sets[node] = np.where(shared, shared, first | second)
            steps += len(shared) - int(np.count_nonzero(shared))
        else:
            votes = np.zeros((len(bits), alignment.num_sites), np.int32)
            for allowed in below:
                votes += (allowed & bits) > 0
            most = votes.max(axis=0)
            sets[node] = ((votes == most) * bits).sum(axis=0, dtype=np.uint32)
            steps += int((len(children) - most).sum())
    return steps
