"""Distances along a tree."""

import numpy as np

from heterotree.api.inputs import TreeSource, load_trees
from heterotree.data.distances import MAX_TAXA, DistanceMatrix
from heterotree.data.memory import require_memory
from heterotree.errors import InputError
from heterotree.statistics import saturation


def path_lengths(tree: TreeSource) -> DistanceMatrix:
    """The patristic distance of each pair of tips. A negative sum counts as zero.

    The names are sorted, so that the matrices of two trees on the same taxa line up.
    """
    tree, *others = load_trees(tree)[0]
    if others:
        raise InputError(f"path_lengths takes one tree, but was given {len(others) + 1:,}.")
    tips = tree.num_tips
    if tips > MAX_TAXA:
        raise InputError(f"The tree has {tips:,} taxa, and a matrix takes {MAX_TAXA:,}. Prune it.")
    if np.isnan(tree.lengths[:-1]).any():
        raise InputError("A branch of the tree has no length. Give every branch one.")
    require_memory(60e-6 * tips**2, f"A matrix of {tips:,} taxa", "Prune the tree")
    order = np.array(sorted(range(tips), key=tree.names.__getitem__))
    values, pairs = np.zeros((tips, tips)), np.triu_indices(tips, 1)
    if tips > 1:
        values[pairs] = saturation.path_lengths(tree, order[np.column_stack(pairs)])
    return DistanceMatrix(tuple(sorted(tree.names)), values + values.T)
