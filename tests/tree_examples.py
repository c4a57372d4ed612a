"""Awkward trees, and slow, obvious descriptions of trees to judge the fast code by."""

import itertools
import math

import dendropy
import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from heterotree.data.splits import inner_splits
from heterotree.data.tree import build_tree
from heterotree.formats.newick import format_newick
from heterotree.formats.trees import parse_trees

quick = settings(max_examples=150)


def robinson_foulds(a, b, rooted=False):
    assert set(a.names) == set(b.names)
    return len(inner_splits(a, rooted) ^ inner_splits(b, rooted))


def newick(text):
    return parse_trees(text)[0]


def random_tree(rng, tips, sizes=(2,), rooted=False):
    """Join random groups of `sizes` subtrees. Lengths are multiples of 1/8, so sums are exact."""
    names = [f"t{number}" for number in rng.permutation(tips)]
    parent, free = [-1] * tips, list(range(tips))
    while len(free) > 1:
        for _ in range(min(rng.choice(sizes), len(free))):
            parent[free.pop(rng.integers(len(free)))] = len(parent)
        free.append(len(parent))
        parent.append(-1)
    lengths = [*(rng.integers(0, 17, len(parent) - 1) / 8), math.nan]
    return build_tree(names, parent, lengths, rooted=rooted)


@st.composite
def awkward_trees(draw, least=1, most=10, rooted=None):
    """Trees with polytomies, one-child nodes and zero lengths."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rooted = draw(st.booleans()) if rooted is None else rooted
    return random_tree(rng, draw(st.integers(least, most)), (1, 2, 2, 2, 3, 4), rooted)


def ladder(tips, order=None):
    names = [f"t{number:05}" for number in (range(tips) if order is None else order)]
    parent = [tips, *range(tips, 2 * tips - 1), *range(tips + 1, 2 * tips - 1), -1]
    return build_tree(names, parent, [1.0] * (2 * tips - 2) + [math.nan], rooted=True)


def ancestry(tree, node):
    """The node and its ancestors, without the root."""
    path = set()
    while tree.parent[node] >= 0:
        path.add(node)
        node = int(tree.parent[node])
    return path


def path_lengths(tree):
    paths = {name: ancestry(tree, tip) for tip, name in enumerate(tree.names)}
    return {
        (a, b): sum(tree.lengths[node] for node in paths[a] ^ paths[b])
        for a, b in itertools.combinations(sorted(paths), 2)
    }


def depths(tree):
    return [sum(tree.lengths[v] for v in ancestry(tree, tip)) for tip in range(tree.num_tips)]


def clade(tree, node):
    return frozenset(
        name for tip, name in enumerate(tree.names) if node in ancestry(tree, tip) | {tree.root}
    )


def bipartition(tree, node):
    below = clade(tree, node)
    return frozenset({below, frozenset(tree.names) - below})


def bipartitions(tree):
    """The non-trivial ones."""
    every = {bipartition(tree, node) for node in range(tree.root)}
    return {pair for pair in every if min(map(len, pair)) > 1}


def root_sides(tree):
    return {clade(tree, node) for node in tree.children()[tree.root]}


def to_dendropy(trees, rooted=False):
    texts = [format_newick(tree).removeprefix("[&R]").removeprefix("[&U]") for tree in trees]
    rooting = "force-rooted" if rooted else "force-unrooted"
    return dendropy.TreeList.get(data="\n".join(texts), schema="newick", rooting=rooting)


def obeys(tree, constraint):
    """Whether `tree`, without the taxa that the constraint lacks, has all of its splits."""
    named = frozenset(constraint.names)
    found = {frozenset(side & named for side in pair) for pair in bipartitions(tree)}
    return bipartitions(constraint) <= found
