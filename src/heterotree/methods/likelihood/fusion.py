"""Tree fusing: take from another tree those regions that it resolves better.

Two trees differ in connected regions, which the splits they share keep apart. Each region can
be exchanged on its own, so a tree that is worse overall may still have something to give.
"""

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.planted import PlantedTree, Topology
from heterotree.kernels import opcodes as op
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.graphs import sink_rows
from heterotree.methods.likelihood.patches import Patches, refine
from heterotree.methods.likelihood.scored import Scored

_HOPELESS = -10.0


class Regions:
    """Where one topology differs from another. Both would number the regions alike."""

    def __init__(self, topology: Topology, other: Topology) -> None:
        self.match = topology.find_splits_in(other)
        self.shared = self.match >= 0
        top = topology.nearest_above(self.shared)
        tops = np.unique(top[~self.shared])
        self.tops = tops[np.argsort(topology.split_keys[tops])]  # each region's highest node
        number = np.full(topology.num_nodes, -1)
        number[self.tops] = np.arange(len(tops))
        self.of_node = number[top]  # -1 outside all regions


class Fusion:
    """The regions where `donor` differs from `host`. Both trees' lengths should be fitted.

    `sure_gains` are those from putting a region into the host as it stands. They fall short,
    as the host's lengths and neighbouring regions suit its own resolution. The loss from the
    opposite exchange errs the other way, so the mean of the two is the `likely_gains`.
    """

    def __init__(self, engine: Engine, host: Scored, donor: Scored) -> None:
        self._host, self._donor, self._traits = host.tree, donor.tree.topology, donor.tree.traits
        self._ours = Regions(host.tree.topology, self._donor)
        self._theirs = Regions(self._donor, host.tree.topology)
        self.sure_gains, self._lengths = _transplant(engine, host, donor.tree, self._theirs)
        back, _ = _transplant(engine, donor, host.tree, self._ours)
        self.likely_gains = (self.sure_gains - back) / 2

    def take(self, regions: Ints) -> PlantedTree:
        """The host with the given regions as the donor has them."""
        ours, theirs, donor = self._ours, self._theirs, self._donor
        taken = np.isin(theirs.of_node, regions)
        # Number the donor's nodes as the host does; new ones get the numbers of those lost.
        number = theirs.match.copy()
        lost = np.isin(ours.of_node, regions) & ~ours.shared
        number[taken & ~theirs.shared] = np.flatnonzero(lost)
        tops, below = theirs.tops[regions], donor.kids[taken].ravel()
        parent, lengths = self._host.topology.parent.copy(), self._host.lengths.copy()
        parent[number[below]] = number[donor.parent[below]]
        lengths[number[tops]] = self._lengths[donor.num_nodes + tops]
        lengths[number[below]] = self._lengths[below]
        traits = None if self._host.traits is None else self._host.traits.copy()
        if traits is not None and self._traits is not None:
            changed = np.concatenate([tops, below])
            traits[number[changed]] = self._traits[changed]
        return PlantedTree.from_parents(parent, lengths, traits)


def _transplant(
    engine: Engine, host: Scored, donor: PlantedTree, regions: Regions
) -> tuple[Floats, Floats]:
    """The gain from each of the donor's regions, and the fitted length for each message."""
    patches = region_patches(host.tree, donor, regions)
    gains, lengths = refine(engine, host, patches, sweeps=3, hopeless=_HOPELESS)
    return gains, lengths[donor.topology.num_nodes :]


def region_patches(host: PlantedTree, donor: PlantedTree, regions: Regions) -> Patches:
    """Each of the donor's `regions` as a patch on the host."""
    ours, theirs, nodes = host.topology, donor.topology, donor.topology.num_nodes
    # The donor's messages, except that those entering a region start from the host's.
    graph = theirs.graph.copy()
    graph[:, op.A : op.B + 1] += 2 * nodes
    entering = np.tile(regions.shared, 2)
    graph[entering] = ours.graph[np.concatenate([regions.match, nodes + regions.match])[entering]]
    # A shared branch may border two regions, and has a length for each.
    sent = np.arange(2 * nodes)
    graph[:, op.BRANCH] = nodes + np.where(entering, sent, sent % nodes)
    inside = np.flatnonzero(regions.of_node >= 0)[::-1]
    sinks = sink_rows(op.SLOPES, 2 * nodes + theirs.incoming[inside - theirs.num_tips])
    return Patches(
        np.concatenate([ours.graph, graph, sinks]),
        np.concatenate([host.lengths, donor.lengths, donor.lengths]),
        4 * nodes + np.arange(len(sinks)),
        regions.of_node[inside],
        nodes + sent % nodes,
        donor.traits,
    )
