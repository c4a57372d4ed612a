"""Tree fusing: take from another tree those regions that it resolves better.

Two trees differ in connected regions, which the splits they share keep apart. Each region can
be exchanged on its own, so a tree that is worse overall may still have something to give.
"""

import numpy as np

from heterotree.data.arrays import Bools, Ints
from heterotree.data.planted import PlantedTree, Topology
from heterotree.kernels import opcodes as op
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.graphs import sink_rows
from heterotree.methods.likelihood.optimize import Scored
from heterotree.methods.likelihood.patches import Patches, refine


def _region_tops(topology: Topology, shared: Bools) -> Ints:
    """For each node, the nearest node at or above it whose branch is shared."""
    top = np.where(shared, np.arange(len(shared)), topology.parent)
    while not shared[top].all():
        top = top[top]
    return top


class Fusion:
    """The regions where `donor` differs from `host`, and the `gains` from taking each."""

    def __init__(self, engine: Engine, host: Scored, donor: PlantedTree, sweeps: int = 4) -> None:
        self._host, self._donor = host.tree, donor.topology
        ours, theirs, nodes = host.tree.topology, donor.topology, donor.topology.num_nodes
        self._match = theirs.find_splits_in(ours)
        shared = self._match >= 0
        self._top = _region_tops(theirs, shared)
        self._regions = np.unique(self._top[~shared])
        self.gains = np.zeros(0)
        if shared.all():
            return

        # The donor's messages, except that those entering a region start from the host's.
        graph = theirs.graph.copy()
        graph[:, op.A : op.B + 1] += 2 * nodes
        entering = np.tile(shared, 2)
        graph[entering] = ours.graph[np.concatenate([self._match, nodes + self._match])[entering]]
        # A shared branch may border two regions, and has a length for each.
        sent = np.arange(2 * nodes)
        self._length_of = nodes + np.where(entering, sent, sent % nodes)
        graph[:, op.BRANCH] = self._length_of
        inside = np.flatnonzero(np.isin(self._top, self._regions))[::-1]
        sinks = sink_rows(op.SLOPES, 2 * nodes + theirs.incoming[inside - theirs.num_tips])
        patches = Patches(
            np.concatenate([ours.graph, graph, sinks]),
            np.concatenate([host.tree.lengths, donor.lengths, donor.lengths]),
            4 * nodes + np.arange(len(sinks)),
            np.searchsorted(self._regions, self._top[inside]),
        )
        self.gains, self._lengths = refine(engine, host, patches, sweeps=sweeps, hopeless=0.0)

    def take(self, regions: Ints) -> PlantedTree:
        """The host with the given regions as the donor has them."""
        ours, theirs, nodes = self._host.topology, self._donor, self._donor.num_nodes
        tops = self._regions[regions]
        taken = np.isin(self._top, tops)
        # Number the donor's nodes as the host does, giving new ones the numbers of those lost.
        shared_here = ours.find_splits_in(theirs) >= 0
        lost = np.isin(_region_tops(ours, shared_here), self._match[tops]) & ~shared_here
        number = self._match.copy()
        number[taken & (number < 0)] = np.flatnonzero(lost)
        below = theirs.kids[taken].ravel()
        parent, lengths = ours.parent.copy(), self._host.lengths.copy()
        parent[number[below]] = number[theirs.parent[below]]
        lengths[number[tops]] = self._lengths[self._length_of[nodes + tops]]
        lengths[number[below]] = self._lengths[self._length_of[below]]
        return PlantedTree.from_parents(parent, lengths)
