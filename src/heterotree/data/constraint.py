"""Splits that a search must keep, among all of the taxa or only some.

A tree obeys if it has every split of the constraint once the *free* taxa, those that the
constraint does not name, are pruned from it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from heterotree.data.arrays import Bools, Ints
from heterotree.data.planted import PlantedTree, Topology, tip_keys
from heterotree.data.tree import Tree, build_tree
from heterotree.kernels.planted import sum_below


@dataclass(frozen=True, eq=False)
class Constraint:
    """`home` is the constraint's inner node that each taxon hangs from, or -1 for a free taxon.

    `above` is the parent of each of those nodes. They are in postorder, and the last has -1.
    """

    home: Ints
    above: Ints

    @classmethod
    def from_tree(cls, tree: Tree, names: Sequence[str]) -> Self:
        """For planted trees whose tips are `names`."""
        inner = np.maximum(tree.parent - tree.num_tips, -1)
        home = dict(zip(tree.names, inner.tolist(), strict=False))
        return cls(np.array([home.get(name, -1) for name in names]), inner[tree.num_tips :])

    def with_home(self, home: Ints) -> Self:
        return replace(self, home=home)

    def obeyed_by(self, topology: Topology) -> bool:
        return bool(np.isin(self._splits, self._sent(topology)).all())

    def allows(self, topology: Topology, moves: Ints) -> Bools:
        """Which subtree moves keep an obeying tree so. Moves whose paths are apart can be combined.

        A *fork* has named taxa in all three directions. The constraint's splits cut the forks
        into regions, one for each of its nodes. A side with named taxa may move within the region
        of the first fork that it meets, and along the way to the next forks outside it.
        """
        if len(self._splits) == 0:
            return np.ones(len(moves), bool)
        nodes, keys = topology.num_nodes, self._sent(topology)
        parts_named = (keys != 0) & (keys != self._total)
        is_fork = parts_named[topology.incoming].all(1)
        forks = topology.num_tips + np.flatnonzero(is_fork)
        heads = np.arange(nodes) == 0
        heads[forks] = np.isin(keys[forks], self._splits)
        region = topology.nearest_above(heads)[forks].repeat(3)

        # Between forks, all messages in one direction carry the same named taxa.
        arriving = keys[topology.incoming[is_fork]].ravel()
        order = np.argsort(arriving)
        at = order[np.minimum(np.searchsorted(arriving, keys, sorter=order), len(order) - 1)]
        meets = np.where(arriving[at] == keys, region[at], -1)

        # A branch among free taxa counts as the place where they join the named ones.
        between = parts_named[:nodes] & (np.arange(nodes) > 0)
        place = topology.nearest_above(between | (np.arange(nodes) == 0))
        place[place == 0] = np.flatnonzero(between)[-1]
        own, targets = meets[moves[:, 0]], place[moves[:, 1]]
        allowed: Bools = (own < 0) | (meets[targets] == own) | (meets[nodes + targets] == own)
        return allowed

    def imposed_on(self, tree: PlantedTree) -> PlantedTree:
        """`tree` if it obeys, or else one like it that does. New branches have length zero."""
        topology = tree.topology
        if self.obeyed_by(topology):
            return tree
        # The work is done on a tree that hangs from a named taxon.
        swap, anchor = np.arange(topology.num_nodes), int(np.argmax(self.home >= 0))
        swap[[0, anchor]] = anchor, 0
        hung = _renumbered(topology.parent, swap)
        parent = _rebuild(hung, self.with_home(self.home[swap[: topology.num_tips]]))
        result = _renumbered(parent, swap)
        match = result.find_splits_in(topology)
        return PlantedTree(result, np.nan_to_num(tree.lengths[match]) * (match >= 0))

    @cached_property
    def _tip_keys(self) -> Ints:
        return tip_keys(len(self.home)) * (self.home >= 0)

    @cached_property
    def _total(self) -> np.int64:
        return np.int64(self._tip_keys.sum())

    @cached_property
    def _splits(self) -> Ints:
        """The hashes of both sides of every split with two named taxa or more on each."""
        named = self.home >= 0
        sums = np.zeros((len(self.above), 2), np.int64)
        np.add.at(sums, self.home[named], np.column_stack([self._tip_keys, named])[named])
        for node, above in enumerate(self.above[:-1].tolist()):
            sums[above] += sums[node]
        keys = sums[(sums[:, 1] > 1) & (sums[:, 1] < named.sum() - 1), 0]
        return np.concatenate([keys, self._total - keys])

    def _sent(self, topology: Topology) -> Ints:
        """For each message, a hash of the named taxa on the side that sends it."""
        below = sum_below(topology.parent, np.pad(self._tip_keys, (0, topology.num_tips - 2)))
        return np.concatenate([below, self._total - below])


def _renumbered(parent: Ints, number: Ints) -> Topology:
    ends = number[np.column_stack([np.arange(1, len(parent)), parent[1:]])]
    return PlantedTree.from_branches(ends, np.zeros(len(ends))).topology


def _rebuild(topology: Topology, constraint: Constraint) -> Ints:
    """The parents of a tree that resolves each node of the constraint as `topology` suggests.

    Clades of free taxa stay whole. Any other clade is joined as its median taxon is, in the order
    in which the tree is drawn, so that a few strays do not lead it astray. Tip 0 must be named.
    """
    tips, nodes = topology.num_tips, topology.num_nodes
    named = np.pad(constraint.home >= 0, (0, nodes - tips)).astype(np.int64)
    count = sum_below(topology.parent, named)
    first, joint_after = _drawing_order(topology)
    clades = _hang_from_tip_zero(constraint)
    members: list[list[tuple[int, int, int]]] = [[] for _ in clades.parent]
    for node, clade in _assign(topology, count, clades):
        members[clade].append((first[node], int(count[node]), node))

    parent = topology.parent.copy()
    spare = (tips + np.flatnonzero(count[tips:])).tolist()
    for clade in range(clades.num_tips, clades.num_nodes):
        places, weights, tops = zip(*sorted(members[clade]), strict=True)
        # Of the joints between two places, the highest in number is the common ancestor.
        heights = np.maximum.reduceat(joint_after, places)[:-1].tolist()
        waiting: list[tuple[int, int]] = []
        for top, height in zip(tops, [*heights, nodes], strict=True):
            joined = top
            while waiting and waiting[-1][1] < height:
                pair, joined = [waiting.pop()[0], joined], spare.pop()
                parent[pair] = joined
            waiting.append((joined, height))
        median = places[int(np.searchsorted(np.cumsum(weights), sum(weights) / 2))]
        members[clades.parent[clade]].append((median, sum(weights), joined))
    parent[joined] = 0
    return parent


def _drawing_order(topology: Topology) -> tuple[list[int], Ints]:
    """The place of each node's first tip, and the node that joins each place to the next."""
    tips, nodes = topology.num_tips, topology.num_nodes
    size = sum_below(topology.parent, (np.arange(nodes) < tips).astype(np.int64)).tolist()
    first, joint_after = [0] * nodes, np.zeros(tips, np.int64)
    for node in range(nodes - 1, tips - 1, -1):
        left, right = topology.kids[node].tolist()
        first[left], first[right] = first[node], first[node] + size[left]
        joint_after[first[right] - 1] = node
    return first, joint_after


def _hang_from_tip_zero(constraint: Constraint) -> Tree:
    """The constraint as clades of the other named taxa, which are its tips in their order."""
    above, node, below = constraint.above.copy(), int(constraint.home[0]), -1
    while node >= 0:
        above[node], node, below = below, int(constraint.above[node]), node
    home = constraint.home[constraint.home >= 0][1:]
    parent = np.concatenate([home, above])
    parent[parent >= 0] += len(home)
    return build_tree([""] * len(home), parent, np.zeros(len(parent)))


def _assign(topology: Topology, count: Ints, clades: Tree) -> list[tuple[int, int]]:
    """Each named tip and each whole clade of free taxa, with the node of `clades` to hang it from.

    For free taxa that is the least clade which holds more than the named taxa of their sister.
    """
    above, size = clades.parent.tolist(), [1] * clades.num_tips
    size += [0] * (clades.num_nodes - clades.num_tips)
    lowest = list(range(clades.num_nodes))  # the inner nodes of a clade are numbered from here
    for node, upper in enumerate(above[:-1]):
        size[upper] += size[node]
        if node >= clades.num_tips:
            lowest[upper] = min(lowest[upper], lowest[node])
    named = (1 + np.flatnonzero(count[1 : topology.num_tips])).tolist()
    span = dict(zip(named, above, strict=False))  # the least clade that holds a node's named taxa
    assigned = list(span.items())
    for node in range(topology.num_tips, topology.num_nodes):
        one, other = sorted(topology.kids[node].tolist(), key=count.__getitem__)
        if count[one]:
            low, high = sorted((span[one], span[other]))
            while lowest[high] > low:
                high = above[high]
            span[node] = high
        elif count[other]:
            clade = span[node] = span[other]
            while size[clade] == count[other] and above[clade] >= 0:
                clade = above[clade]
            assigned.append((one, clade))
    return assigned
