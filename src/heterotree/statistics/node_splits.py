"""A tree's branches by node: their splits and taxa, and the tree without some of them."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from heterotree.data.arrays import Bools, Ints
from heterotree.data.splits import inner_splits
from heterotree.data.tree import Tree


def node_splits(tree: Tree, names: Sequence[str] | None = None) -> list[int]:
    """The split of the branch above each node, among `names` (sorted; by default all)."""
    bit = {name: 1 << k for k, name in enumerate(sorted(tree.names) if names is None else names)}
    below = [bit.get(name, 0) for name in tree.names] + [0] * (tree.num_nodes - tree.num_tips)
    for node, above in enumerate(tree.parent[:-1].tolist()):
        below[above] |= below[node]
    return [side ^ below[-1] if side & 1 else side for side in below]


def tip_ranges(tree: Tree) -> tuple[Ints, Ints, Ints]:
    """An order of the tips that keeps clades together, and each node's start and size in it."""
    parent = tree.parent[:-1].tolist()
    size = [1] * tree.num_tips + [0] * (tree.num_nodes - tree.num_tips)
    start = [0] * tree.num_nodes
    for node, above in enumerate(parent):
        start[node] = size[above]
        size[above] += size[node]
    for node in reversed(range(len(parent))):
        start[node] += start[parent[node]]
    return np.argsort(start[: tree.num_tips]), np.array(start), np.array(size)


def collapse(tree: Tree, closed: Bools, constraint: Tree | None = None) -> Tree:
    """Remove the `closed` inner branches, except for any that the constraint cannot do without."""
    closed = closed & (np.arange(tree.num_nodes) >= tree.num_tips)
    closed[-1] = False
    if not closed.any():
        return tree
    if constraint is not None:
        shown = node_splits(tree, sorted(constraint.names))
        missing = inner_splits(constraint) - {shown[node] for node in np.flatnonzero(~closed)}
        closed[list({s: node for node, s in enumerate(shown) if s in missing}.values())] = False
    parent = tree.parent.copy()
    while (moving := closed[parent]).any():
        parent[moving] = parent[parent[moving]]
    kept = ~closed
    number = np.append(kept.cumsum() - 1, -1)
    labels = tuple(compress(tree.labels, kept.tolist()))
    return Tree(tree.names, number[parent[kept]], tree.lengths[kept], labels, tree.rooted)


def split_members(splits: Sequence[int], tips: int) -> Bools:
    """By split and taxon, in the order of the names. A few columns of padding follow."""
    packed = b"".join(split.to_bytes(tips // 8 + 1, "little") for split in splits)
    rows = np.frombuffer(packed, np.uint8).reshape(len(splits), -1)
    return np.unpackbits(rows, axis=1, bitorder="little").view(bool)
