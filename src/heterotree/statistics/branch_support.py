"""Support for the branches of a tree, from replicate trees or resampled site likelihoods.

Values are proportions, keyed by split as in `data.splits`. They do not depend on how the trees
were inferred, nor on where they are rooted.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import filterfalse

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.splits import inner_splits, is_inner
from heterotree.data.tree import Tree
from heterotree.statistics.node_splits import node_splits, split_members, tip_ranges

Values = dict[int, float]

_ALRT_MARGIN = 0.05  # in lnL, as in IQ-TREE: rounding must not pass for a lead
_SPLITS_AT_ONCE = 256
_VALUE = re.compile(r"(?i)na|nan|.*=.*|[\W\d]*(\de[-+]?\d+)?")  # a part of a label that is no name


def transfer_support(tree: Tree, replicates: Iterable[Tree]) -> Values:
    """The transfer bootstrap expectation (Lemoine et al. 2018).

    A branch scores 1 less the fewest taxa that must move to make it a branch of the replicate,
    as a share of the most that could be needed: all but one of its smaller side.
    """
    tips, (order, start, size) = tree.num_tips, tip_ranges(tree)
    inner = {s: node for node, s in enumerate(node_splits(tree)) if is_inner(s, tips)}
    nodes = np.array(list(inner.values()), np.int64)
    start, size = start[nodes], size[nodes].astype(np.int32)
    most = np.minimum(size, tips - size) - 1
    bit_of_place = np.argsort(np.argsort(tree.names))[order]
    moved, count = np.zeros(len(nodes)), 0
    for replicate in replicates:
        theirs, count = inner_splits(replicate), count + 1
        absent = np.flatnonzero([split not in theirs for split in inner])
        fewest, listed = most[absent], list(theirs)
        for first in range(0, len(listed) if len(absent) else 0, _SPLITS_AT_ONCE):
            members = split_members(listed[first : first + _SPLITS_AT_ONCE], tips)[:, bit_of_place]
            before = np.pad(members.cumsum(1, dtype=np.int32), ((0, 0), (1, 0)))
            shared = before[:, (start + size)[absent]] - before[:, start[absent]]
            apart = before[:, -1:] + size[absent] - 2 * shared
            fewest = np.minimum(fewest, np.minimum(apart, tips - apart).min(0))
        moved[absent] += fewest
    return dict(zip(inner, (1 - moved / (count * most)).tolist(), strict=True))


def sh_alrt(gains: Floats, resampled: Floats) -> float:
    """The SH-like approximate likelihood-ratio test of one branch (Guindon et al. 2010).

    `gains` are the lnL of its other two resolutions less the tree's, and `resampled` is the same
    by (resolution, replicate). Centring makes all three equally good; the support is how often
    the best of them then leads by less than the tree really does.
    """
    centred = np.sort(np.vstack([resampled - gains[:, None], np.zeros(resampled.shape[1])]), 0)
    return float(np.mean(-gains.max() > centred[-1] - centred[-2] + _ALRT_MARGIN))


def with_labels(tree: Tree, columns: Sequence[Values]) -> Tree:
    """`tree` with the values as percentages, joined by slashes, after any name that a node has.

    Support values that the tree came with are dropped.
    """
    labels = ["/".join(filterfalse(_VALUE.fullmatch, label.split("/"))) for label in tree.labels]
    for node, split in enumerate(node_splits(tree)):
        if node >= tree.num_tips and is_inner(split, tree.num_tips):
            values = [f"{percent(column[split]):g}" for column in columns]
            labels[node] = "/".join(filter(None, [labels[node], *values]))
    return replace(tree, labels=tuple(labels))


def percent(proportion: float) -> float:
    """To one decimal, and 100 only if nothing speaks against the branch."""
    return min(round(100 * proportion, 1), 100.0 if proportion >= 1 else 99.9)
