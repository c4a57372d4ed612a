"""Branches as the sets of taxa that they cut off.

A split is an integer whose bit i stands for the i-th name in sorted order, so splits of trees on
the same taxa can be compared whatever their numbering. It holds the side without the first name.
Read as rooted, it holds the clade below the branch.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from heterotree.data.tree import Tree, build_tree
from heterotree.data.tree_edit import add_lengths
from heterotree.errors import InputError

# The splits of one tree take memory in proportion to the square of its size: 100 MB here.
MAX_TAXA = 20_000


def clade_bits(tree: Tree) -> list[int]:
    """For each node, the taxa below it."""
    below = [0] * tree.num_nodes
    for bit, tip in enumerate(sorted(range(tree.num_tips), key=tree.names.__getitem__)):
        below[tip] = 1 << bit
    for node, above in enumerate(tree.parent[:-1].tolist()):
        below[above] |= below[node]
    return below


def splits(tree: Tree, rooted: bool = False) -> dict[int, float]:
    """The length of every branch, terminal ones included, by split. Missing lengths are NaN.

    Branches that cut off the same taxa, such as those on either side of a root, are joined.
    """
    tips = tree.num_tips
    if tips > MAX_TAXA:
        raise InputError(
            f"A tree has {tips:,} taxa, and splits can be compared on at most {MAX_TAXA:,}. "
            "Reduce it with `heterotree tree prune`."
        )
    everything = (1 << tips) - 1
    found: dict[int, float] = {}
    for split, length in zip(clade_bits(tree), tree.lengths.tolist(), strict=True):
        if split == everything:
            continue
        if split & 1 and not rooted:
            split ^= everything
        found[split] = add_lengths(found[split], length) if split in found else length
    return found


def is_inner(split: int, tips: int, rooted: bool = False) -> bool:
    """Whether the split says something about the topology, unlike a terminal branch."""
    return 1 < split.bit_count() < (tips if rooted else tips - 1)


def inner_splits(tree: Tree, rooted: bool = False) -> set[int]:
    """The splits that make up the topology."""
    return {split for split in splits(tree, rooted) if is_inner(split, tree.num_tips, rooted)}


def split_taxa(split: int, names: Sequence[str], rooted: bool = False) -> tuple[str, ...]:
    """The clade or, if unrooted, the smaller side of the split. `names` must be sorted."""
    if not rooted and 2 * split.bit_count() >= len(names):
        split ^= (1 << len(names)) - 1
    packed = np.frombuffer(split.to_bytes(len(names) // 8 + 1, "little"), dtype=np.uint8)
    members = np.flatnonzero(np.unpackbits(packed, bitorder="little").view(bool))
    return tuple([names[member] for member in members.tolist()])


def tree_from_splits(
    names: Sequence[str], branches: Mapping[int, tuple[float, str]], rooted: bool = False
) -> Tree:
    """The tree of compatible splits, each with its length and label. `names` must be sorted."""
    tips = len(names)
    everything = (1 << tips) - 1
    parent, lengths, labels = [-1] * tips, [np.nan] * tips, [""] * tips
    # The largest group built so far whose first member is each tip, and its node.
    groups = [(1 << tip, tip) for tip in range(tips)]
    for split in [*sorted(branches, key=int.bit_count), everything]:
        length, label = branches.get(split, (np.nan, ""))
        if split != everything and not is_inner(split, tips, rooted):
            lengths[_first(split) if split.bit_count() == 1 else 0] = length
            continue
        node, rest = len(parent), split
        while rest:
            members, child = groups[_first(rest)]
            parent[child] = node
            rest &= ~members
        groups[_first(split)] = (split, node)
        parent.append(-1)
        lengths.append(length)
        labels.append(label)
    return build_tree(names, parent, lengths, labels, rooted)


def _first(split: int) -> int:
    return (split & -split).bit_length() - 1
