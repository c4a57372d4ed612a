"""The binary trees that searches work on. `kernels.planted` explains the numbering."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.tree import Tree, build_tree
from heterotree.kernels import planted


@dataclass(frozen=True, eq=False)
class Topology:
    parent: Ints
    kids: Ints

    @property
    def num_nodes(self) -> int:
        return len(self.parent)

    @property
    def num_tips(self) -> int:
        return len(self.parent) // 2 + 1

    @cached_property
    def graph(self) -> Ints:
        """How each message is made from others."""
        graph: Ints = planted.message_graph(self.parent, self.kids)
        return graph

    @cached_property
    def incoming(self) -> Ints:
        """The three messages that reach each inner node: from above, then from its children."""
        inner = np.arange(self.num_tips, self.num_nodes)
        return np.column_stack([self.num_nodes + inner, self.kids[inner]])

    @cached_property
    def onward(self) -> Ints:
        """For each message, the two that carry on from the node it reaches; 0 at a tip."""
        onward = np.zeros((2 * self.num_nodes, 2), np.int64)
        outgoing = (self.incoming + self.num_nodes) % (2 * self.num_nodes)
        onward[self.incoming] = outgoing[:, [[1, 2], [0, 2], [0, 1]]]
        return onward

    @cached_property
    def split_keys(self) -> Ints:
        """For each branch, a hash of the tips below it."""
        tips = np.arange(1, self.num_tips + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        for _ in range(2):
            tips = (tips ^ tips >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
        values = np.zeros(self.num_nodes, np.int64)
        values[: self.num_tips] = tips.view(np.int64)
        keys: Ints = planted.sum_below(self.parent, values)
        return keys

    def find_splits_in(self, other: "Topology") -> Ints:
        """For each branch, the branch of `other` with the same split, or -1."""
        order = np.argsort(other.split_keys)
        at = np.searchsorted(other.split_keys, self.split_keys, sorter=order)
        match = order[np.minimum(at, len(order) - 1)]
        return np.where(other.split_keys[match] == self.split_keys, match, -1)

    def same_as(self, other: "Topology") -> bool:
        return bool((self.find_splits_in(other) >= 0).all())

    def near_differences(self, other: "Topology", distance: int) -> Bools:
        """The nodes within `distance` of a branch whose split `other` lacks."""
        reached = self.find_splits_in(other) < 0
        reached[self.parent[reached]] = True
        for _ in range(distance):
            uppers = self.parent[1:][reached[1:]]
            reached[1:] |= reached[self.parent[1:]]
            reached[uppers] = True
        return reached


@dataclass(frozen=True, eq=False)
class PlantedTree:
    """A topology with `lengths[v]` for the branch above node v. Entry 0 is always zero."""

    topology: Topology
    lengths: Floats

    @classmethod
    def from_branches(cls, ends: Ints, lengths: Floats) -> Self:
        parent, kids, above, _ = planted.plant(ends)
        return cls(Topology(parent, kids), np.where(parent < 0, 0.0, lengths[above]))

    @classmethod
    def from_parents(cls, parent: Ints, lengths: Floats) -> Self:
        """Inner nodes may be numbered in any order."""
        ends = np.column_stack([np.arange(1, len(parent)), parent[1:]])
        return cls.from_branches(ends, lengths[1:])

    def with_lengths(self, lengths: Floats) -> Self:
        return replace(self, lengths=lengths)

    def regraft_lengths(self, moves: Ints) -> Floats:
        """The near, far and moved branches' lengths, if each move joins its target's middle."""
        half = self.lengths[moves[:, 1]] / 2
        return np.column_stack([half, half, self.lengths[moves[:, 0] % len(self.lengths)]])

    def regraft(self, moves: Ints, new_lengths: Floats) -> tuple["PlantedTree", Bools]:
        """The tree after those of `moves` that do not collide with earlier ones, and which."""
        parent, kids = self.topology.parent, self.topology.kids
        ends, lengths = np.column_stack([np.arange(len(parent)), parent]), self.lengths.copy()
        made = planted.apply_moves(parent, kids, moves, new_lengths, ends, lengths)
        return self.from_branches(ends[1:], lengths[1:]), made

    def to_tree(self, names: tuple[str, ...]) -> Tree:
        parent, lengths = self.topology.parent.copy(), self.lengths.copy()
        parent[0], parent[-1] = len(parent) - 1, -1
        lengths[0], lengths[-1] = lengths[-1], np.nan
        return build_tree(names, parent, lengths)

    def to_state(self) -> dict[str, Any]:
        return {"parent": self.topology.parent, "kids": self.topology.kids, "t": self.lengths}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(
            Topology(np.array(state["parent"]), np.array(state["kids"])), np.array(state["t"])
        )


def plant_tree(tree: Tree) -> tuple[PlantedTree, Ints, Ints]:
    """Plant an unrooted tree, resolving its polytomies with branches of length zero.

    Also returns, in the numbering of `tree`, the branch above each planted node (-1 if it was
    added) and the node itself.
    """
    ends, branches, nodes = [], [], list(range(tree.num_nodes))
    for node, children in enumerate(tree.children()):
        hub, room = node, 3 if tree.parent[node] < 0 else 2
        for k, child in enumerate(children):
            if room == 1 and k < len(children) - 1:
                ends.append((len(nodes), hub))
                branches.append(-1)
                hub, room = len(nodes), 2
                nodes.append(node)
            ends.append((child, hub))
            branches.append(child)
            room -= 1
    parent, kids, above, listed = planted.plant(np.array(ends))
    branch = np.where(parent < 0, -1, np.array(branches)[above])
    lengths = np.where(branch < 0, 0.0, tree.lengths[branch])
    return PlantedTree(Topology(parent, kids), lengths), branch, np.array(nodes)[listed]
