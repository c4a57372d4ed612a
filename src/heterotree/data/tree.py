"""Trees as integer arrays.

Tips are nodes 0 to n-1. Every inner node has a higher number than its children, so counting
up is a postorder and the root comes last. Nothing here recurses.

        5            node     0  1  2  3  4   5
      / | \\          parent   4  4  5  5  5  -1
     4  2  3
    / \\
   0   1
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heterotree.data import displays
from heterotree.data.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Tree:
    """A tree with any number of children per node.

    `lengths[v]` is the length of the branch above node `v`, NaN where none is given.
    `labels[v]` is the label of inner node `v` (a support value or a name), or "". Tips have "".
    `rooted` says whether the position of the root means anything.
    `weight` is how much the tree counts in a sample, as a [&W] comment gives it.
    `compositions[v]` is the equilibrium composition of the branch above node `v`, and at the root
    the root's own. Edits that change branches drop them.
    """

    names: tuple[str, ...]
    parent: NDArray[np.int64]
    lengths: NDArray[np.float64]
    labels: tuple[str, ...]
    rooted: bool = False
    weight: float = 1.0
    compositions: Floats | None = None

    @property
    def num_tips(self) -> int:
        return len(self.names)

    @property
    def num_nodes(self) -> int:
        return len(self.parent)

    @property
    def root(self) -> int:
        return len(self.parent) - 1

    def children(self) -> list[list[int]]:
        """The children of every node in drawing order: by the lowest tip number below each."""
        parent = self.parent.tolist()
        children: list[list[int]] = [[] for _ in parent]
        for node in drawing_order(parent, self.num_tips)[0][:-1]:
            children[parent[node]].append(node)
        return children

    def clades(self) -> list[frozenset[str]]:
        """The names of the tips below every node."""
        below = [frozenset([name]) for name in self.names]
        for children in self.children()[self.num_tips :]:
            below.append(frozenset().union(*(below[child] for child in children)))
        return below

    def _repr_svg_(self) -> str:
        return displays["tree"](self)


def build_tree(
    names: Sequence[str],
    parent: Sequence[int] | Ints,
    lengths: Sequence[float] | Floats,
    labels: Sequence[str] | None = None,
    rooted: bool = False,
    compositions: Floats | None = None,
    keep: Sequence[int] | None = None,
) -> Tree:
    """Make a tree from nodes whose tips come first and whose inner nodes are in any order.

    The root has parent -1. Tips keep their numbers, unless `keep` lists those to keep, in their
    new order. Inner nodes are renumbered in the postorder of the drawing, so the result does not
    depend on how they were numbered. Inner nodes with no tip below them are dropped.
    """
    above, given = np.asarray(parent, dtype=np.int64), len(names)
    drawn = drawing_order(above.tolist(), given, keep)[0]
    inner = [node for node in drawn if node >= given]
    tips = given if keep is None else len(keep)
    if len(drawn) - len(inner) != tips:
        raise ValueError("some tips do not lead to the root")
    order = np.arange(len(drawn))
    order[tips:] = inner
    if keep is not None:
        order[:tips], names = keep, [names[tip] for tip in keep]
    number = np.empty(len(above) + 1, dtype=np.int64)
    number[order] = np.arange(len(order))
    number[-1] = -1  # The spare last entry maps the root's parent to itself.
    above = number[above[order]]
    if np.count_nonzero(above < tips) != 1:
        raise ValueError("a tree needs exactly one root, and tips without children")
    inner_labels = [""] * len(inner)
    if labels is not None and any(labels):
        inner_labels = [labels[v] for v in inner]
    return Tree(
        names=tuple(names),
        parent=above,
        lengths=np.asarray(lengths, dtype=np.float64)[order],
        labels=("",) * tips + tuple(inner_labels),
        rooted=rooted,
        compositions=None if compositions is None else np.asarray(compositions, float)[order],
    )


def gc_composition(gc: float | Floats) -> Floats:
    """Frequencies of A, C, G and T, on a new last axis, with A = T and C = G."""
    strong = np.asarray(gc, dtype=np.float64) / 2
    return np.stack([0.5 - strong, strong, strong, 0.5 - strong], axis=-1)


def drawing_order(
    parent: list[int], tips: int, keep: Sequence[int] | None = None
) -> tuple[list[int], list[int]]:
    """The postorder in which children go by their lowest tip, and how many clades each tip begins.

    `keep` gives the tips that count, lowest first. Nodes with no such tip below them are left out.
    """
    # A linked list, read from its end: the spare last entry, which is the root's parent.
    unseen = -2
    before = [-1] * tips + [unseen] * (len(parent) - tips) + [-1]
    begun = [0] * tips
    for tip in range(tips) if keep is None else keep:
        # Climb until the path joins that of an earlier tip, and put it in just before that node.
        node, above = tip, parent[tip]
        while before[above] == unseen:
            before[above] = node
            node, above = above, parent[above]
            begun[tip] += 1
        before[tip] = before[above]
        before[above] = node
    order, node = [], before[-1]
    while node >= 0:
        order.append(node)
        node = before[node]
    order.reverse()
    return order, begun
