"""Newton steps for the heights of a rooted tree's nodes, from the curvature on each branch.

Each branch is a spring that wants some change in its length. The tips are held at height zero,
and the heights where the forces balance come from one pass up the tree and one down.
A row for the root stands for the gap between it and a fixed ceiling.
"""

from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Bools, Floats
from heterotree.data.tree import Tree
from heterotree.methods.likelihood.result import MAX_LENGTH

MAX_HEIGHT = MAX_LENGTH / 2  # of the root, so that no path through it is too long
_STIFF = 1e6  # how much stiffer than any other a held branch is
_MAX_ROUNDS = 30


def changes(tree: Tree, rises: Floats) -> Floats:
    """How each branch's length changes when the nodes rise."""
    change: Floats = np.append(rises[tree.parent[:-1]], 0.0) - rises
    return change


def pulls(tree: Tree, slopes: Floats) -> Floats:
    """The slopes by the heights, from those by the lengths."""
    by_height: Floats = np.bincount(tree.parent[:-1], slopes[:-1], tree.num_nodes) - slopes
    by_height[: tree.num_tips] = 0.0
    return by_height


@dataclass(frozen=True, eq=False)
class Step:
    """`held` branches stop at their least change, against the force in `reactions`."""

    rises: Floats
    held: Bools
    reactions: Floats


@dataclass(frozen=True, eq=False)
class Springs:
    tree: Tree
    stiffness: Floats
    least: Floats  # the change below which a branch may not go

    def settle(self, wanted: Floats, held: Bools, forced: Bools | None = None) -> Step:
        """The rises whose changes are nearest to `wanted`. `held` is a guess at those that stop."""
        for _ in range(_MAX_ROUNDS):
            rises, tension = self.balance(held, np.where(held, self.least, wanted), 0 * wanted)
            reactions = self.stiffness * (self.least - wanted) - tension
            stopped = reactions > 0 if forced is None else (reactions > 0) | forced
            step = Step(rises, held, reactions * held)
            if (stopped == held).all():
                break
            held = stopped
        return step

    def balance(self, held: Bools, wanted: Floats, forces: Floats) -> tuple[Floats, Floats]:
        """The rises under further `forces` on the nodes, and the tension in each branch."""
        tips, parent = self.tree.num_tips, self.tree.parent.tolist()
        slack = (1 / np.where(held, _STIFF * self.stiffness.max(), self.stiffness)).tolist()
        rest, force = wanted.tolist(), forces.tolist()
        # Upward: a subtree acts on its parent as one spring, with a slack and a place of rest.
        firmness, own = [0.0] * len(parent), [0.0] * len(parent)
        for node, above in enumerate(parent):
            if node >= tips:
                own[node] = force[node] / firmness[node]
                rest[node] += own[node]
                slack[node] += 1 / firmness[node]
            if above >= 0:
                firmness[above] += 1 / slack[node]
                force[above] += rest[node] / slack[node]
        rises, tension = [0.0] * (len(parent) + 1), [0.0] * len(parent)  # the last is the ceiling
        for node in reversed(range(len(parent))):
            tension[node] = (rises[parent[node]] - rest[node]) / slack[node]
            if node >= tips:
                rises[node] = own[node] + tension[node] / firmness[node]
        return np.array(rises[:-1]), np.array(tension)
