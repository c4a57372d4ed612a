"""Saturation: how far the differences that are seen fall short of the substitutions inferred."""

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.tree import Tree


def path_lengths(tree: Tree, pairs: Ints) -> Floats:
    """The length of the path between each pair of different tips."""
    depth, children = np.zeros(tree.num_nodes), tree.children()
    tips: list[int] = []
    forks: list[float] = []  # the depth at which each tip, as drawn, parts from the one before
    stack = [(tree.root, 0.0)]
    while stack:
        node, fork = stack.pop()
        if not children[node]:
            tips.append(node)
            forks.append(fork)
        for rank, child in reversed(list(enumerate(children[node]))):
            depth[child] = depth[node] + tree.lengths[child]
            stack.append((child, depth[node] if rank else fork))
    # Two tips part at the shallowest fork between them.
    left, right = np.sort(np.argsort(tips)[pairs], axis=1).T
    order, parted, depths = np.argsort(left), np.empty(len(pairs)), np.array(forks)
    for group in np.split(order, np.flatnonzero(np.diff(left[order])) + 1):
        start = left[group[0]] + 1
        parted[group] = np.minimum.accumulate(depths[start:])[right[group] - start]
    lengths: Floats = (depth[pairs].sum(axis=1) - 2 * parted).clip(0)
    return lengths


def saturation(paths: Floats, distances: Floats) -> float | None:
    """1 minus the slope through the origin of p-distance on path length, if there is one."""
    x, y = paths[~np.isnan(distances)], distances[~np.isnan(distances)]
    return float(1 - (x * y).sum() / (x * x).sum()) if x.any() and y.any() else None
