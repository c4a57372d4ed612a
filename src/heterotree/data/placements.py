"""The trees made by moving one clade to each branch of the rest."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from heterotree.data.tree import Tree, build_tree
from heterotree.data.tree_edit import count_below, names_below, prune, root_on_outgroup, unroot


def has_clade(tree: Tree, taxa: Collection[str]) -> bool:
    """Whether a branch cuts off just these taxa. In a rooted tree they must lie below it."""
    size, marked = count_below(tree, set(tree.names)), count_below(tree, set(taxa))
    below = (size == len(taxa)) & (marked == len(taxa))
    above = (size == tree.num_tips - len(taxa)) & (marked == 0)
    return bool((below | (above & (not tree.rooted))).any())


class Placements:
    """`targets` are the branches that `clade` could join, other than the one it is on.

    Lengths and compositions carry over, and a branch that is joined is cut in half.
    With `new_root`, the clade of a rooted tree may also become the sister of all the rest.
    """

    def __init__(self, tree: Tree, clade: Collection[str], new_root: bool) -> None:
        self._rooted, clade = tree.rooted, set(clade)
        if not tree.rooted:
            tree = root_on_outgroup(unroot(tree), list(clade))
        elif (np.bincount(tree.parent[:-1]) == 1).any():
            tree = prune(tree, tree.names)
        size, marked = count_below(tree, set(tree.names)), count_below(tree, clade)
        self._stem = stem = int(np.argmax((size == len(clade)) & (marked == len(clade))))
        parent, lengths = tree.parent.copy(), tree.lengths.copy()
        if not self._rooted:
            lengths[stem] *= 2  # the root had cut it in half
        joint, outside = int(parent[stem]), size > marked
        self._given: int | None = None  # unless the clade sits on a polytomy
        if len(sisters := np.flatnonzero((parent == joint) & outside)) == 1:
            self._given = sister = int(sisters[0])
            parent[sister], lengths[sister] = parent[joint], lengths[sister] + lengths[joint]
            outside[joint] = False
        top = int(np.flatnonzero(outside)[-1])
        outside[top] = self._rooted and new_root
        if not self._rooted:
            sides = np.flatnonzero(parent == top)
            self._given = int(sides[0]) if len(sides) == 2 else None
            outside[sides] = len(sides) > 2  # two branches at the top are one, the given
        self.targets = [v for v in np.flatnonzero(outside).tolist() if v != self._given]
        self._tree, self._parent, self._lengths, self._clade = tree, parent, lengths, clade

    def tree(self, target: int) -> Tree:
        tree, joint = self._tree, self._tree.num_nodes
        parent = np.append(self._parent, self._parent[target])
        lengths = np.append(self._lengths, np.nan)
        parent[[self._stem, target]] = joint
        if parent[joint] >= 0:
            lengths[[target, joint]] = lengths[target] / 2
        else:
            lengths[[target, self._stem]] = lengths[self._stem] / 2
        compositions = tree.compositions
        if compositions is not None:
            compositions = np.vstack([compositions, compositions[target]])
        made = build_tree(tree.names, parent, lengths, None, True, compositions)
        return made if self._rooted else unroot(replace(made, rooted=False))

    def beside(self, target: int | None = None) -> list[str]:
        """The taxa below a target or, if unrooted, on its smaller side. By default as given."""
        target = self._given if target is None else target
        if target is None:
            return []
        below = names_below(self._tree, [target]) - self._clade
        above = set(self._tree.names) - below - self._clade
        sides = [sorted(below)] if self._rooted else [sorted(below), sorted(above)]
        return min(sides, key=lambda side: (len(side), side))
