"""Other resolutions of parts of a tree, each with its gain in log-likelihood at every site."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.constraint import Constraint
from heterotree.data.planted import PlantedTree
from heterotree.kernels import opcodes as op
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.fusion import Regions, region_patches
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.graphs import sink_rows, with_sinks
from heterotree.methods.likelihood.lineage_fit import refit
from heterotree.methods.likelihood.objective import rescored
from heterotree.methods.likelihood.patches import Patches, gains_above, open_length, refine
from heterotree.methods.likelihood.scored import Scored

_SWEEPS = 10
_CLOSELY = 3e-4  # in a near tie, 0.02 in lnL is worth over a point of SH-aLRT
_WORTH = 0.3  # in lnL: a smaller gain may be only that of fitting on
_MAX_CELLS = 2**25  # of the states that one sweep reports
_CLOSE = 4.0  # standard errors: a neighbour this near is worth a second look
_MAY_WIN = 1.5  # standard errors: one further behind will not overtake


@dataclass(frozen=True, eq=False)
class Rival:
    """The inner nodes `region` of a tree, joined in another way. The last is the topmost.

    `nodes` are the region's and those that hang from it. They get the `lengths` and `traits`, and
    all but the last, which is the topmost, the `parents`.
    """

    region: Ints
    nodes: Ints
    parents: Ints
    lengths: Floats
    traits: Floats | None
    gain: float


def with_rivals(tree: PlantedTree, rivals: Sequence[Rival]) -> PlantedTree:
    """The tree with rivals in place whose regions share no node."""
    parent, lengths = tree.topology.parent.copy(), tree.lengths.copy()
    traits = None if tree.traits is None else tree.traits.copy()
    for rival in rivals:
        parent[rival.nodes[:-1]], lengths[rival.nodes] = rival.parents, rival.lengths
        if traits is not None:
            traits[rival.nodes] = rival.traits
    return PlantedTree.from_parents(parent, lengths, traits)


def is_allowed(
    tree: PlantedTree, rival: Rival, constraint: Constraint | None, fixed_root: bool
) -> bool:
    if fixed_root and rival.region[-1] == tree.topology.num_nodes - 1:
        return False
    return constraint is None or constraint.obeyed_by(with_rivals(tree, [rival]).topology)


def with_gains(
    tree: PlantedTree,
    rivals: Sequence[Rival],
    least: float,
    constraint: Constraint | None,
    fixed_root: bool,
) -> PlantedTree:
    """The tree with the best rivals that gain more than `least` and do not touch, or itself."""
    chosen, used = list[Rival](), set[int]()
    for rival in (rivals[k] for k in gains_above(np.array([r.gain for r in rivals]), least)):
        if used.isdisjoint(rival.nodes) and is_allowed(tree, rival, constraint, fixed_root):
            chosen.append(rival)
            used.update(rival.nodes)
    return with_rivals(tree, chosen) if chosen else tree


def climb_with_compositions(
    engine: Engine,
    best: Scored,
    constraint: Constraint | None,
    fixed_root: bool,
    exact: Engine | None = None,
    *,
    together: bool = False,
) -> Scored:
    """Make the NNIs that pay only once the compositions are refitted, which a climb misses.

    If `engine` is a stand-in, the `exact` one decides. A refit for each NNI takes time in the
    square of the taxa, so a large tree refits many `together`.
    """

    def score(scored: Scored) -> float:
        return (rescored(exact, scored) if exact else scored).log_likelihood

    while True:
        rivals = Rivals(engine, best, (exact, best), quick=True) if exact else Rivals(engine, best)
        found = rivals.neighbours_together() if together else rivals.every_neighbour()
        tree = with_gains(best.tree, found, _WORTH, constraint, fixed_root)
        if tree is best.tree:
            return best
        moved = refit(engine, best.with_tree(tree), 0.01)
        if score(moved) < score(best) + _WORTH:
            return best
        best = moved


class Rivals:
    """Scores rivals of `host`, each once. They come in batches, with gains by (rival, pattern).

    If `engine` only stands in for the model, `exact` is the real engine with its state. `quick`
    gains are exact only where they may be positive.
    """

    def __init__(
        self,
        engine: Engine,
        host: Scored,
        exact: tuple[Engine, Scored] | None = None,
        quick: bool = False,
    ) -> None:
        self.engine, self.host, self._exact, self._quick = engine, host, exact, quick
        self._seen: set[bytes] = set()

    def neighbours(self) -> Iterator[tuple[list[Rival], Floats]]:
        """The two other resolutions of each inner branch (NNI), with five branches refitted."""
        for donor in _interchanges(self.host.tree):
            rivals, sites = self.taken_from(donor, closely=not self._quick)
            reach = self._errors(sites) * (_MAY_WIN if self._quick else _CLOSE)
            for k, rival in enumerate(rivals):
                if (self._exact or rival.traits is not None) and rival.gain > -reach[k]:
                    sites[k] = self._second_look(rival)
                    rivals[k] = replace(rival, gain=sites[k] @ self.engine.weights)
            yield rivals, sites

    def every_neighbour(self) -> list[Rival]:
        return [rival for batch, _ in self.neighbours() for rival in batch]

    def neighbours_together(self) -> list[Rival]:
        """The NNIs that may win, with compositions from a few trees that each have many of them."""
        found = []
        for donor in _interchanges(self.host.tree):
            rivals, sites = self.taken_from(donor)
            behind = _MAY_WIN * self._errors(sites)
            if close := [r for r, most in zip(rivals, behind, strict=True) if r.gain > -most]:
                tree = with_rivals(self.host.tree, close)
                fitted = refit(self.engine, self.host.with_tree(tree), 0.05, steps=15)
                found += Rivals(self.engine, self.host).taken_from(fitted.tree)[0]
        return found

    def _errors(self, sites: Floats) -> Floats:
        errors: Floats = np.sqrt(sites**2 @ self.engine.weights) + 1
        return errors

    def taken_from(self, donor: PlantedTree, closely: bool = False) -> tuple[list[Rival], Floats]:
        """The regions that `donor` resolves otherwise, refitted within the host."""
        host, topology = self.host.tree, donor.topology
        ours, theirs = Regions(host.topology, topology), Regions(topology, host.topology)
        regions = _members(ours.of_node), _members(theirs.of_node)
        keys = [np.sort(topology.split_keys[nodes]).tobytes() for nodes in regions[1]]
        fresh = np.flatnonzero([key not in self._seen for key in keys])
        self._seen.update(keys)
        if len(fresh) == 0:
            return [], np.empty((0, len(self.engine.weights)))
        opened = np.maximum(donor.lengths, open_length(self.engine) * donor.real)
        patches = region_patches(host, donor.with_lengths(opened), theirs)
        wanted = np.isin(patches.owner, fresh)
        patches = replace(patches, sinks=patches.sinks[wanted], owner=patches.owner[wanted])
        fit = partial(refine, self.engine, self.host, patches, hopeless=-np.inf)
        gains, lengths = (
            fit(sweeps=3 * _SWEEPS, settled=_CLOSELY) if closely else fit(sweeps=_SWEEPS)
        )

        rivals, number, size = [], theirs.match.copy(), topology.num_nodes
        for k in fresh:
            region, inner = regions[0][k], regions[1][k]
            number[inner] = region  # the topmost is a shared branch, and so keeps its number
            below = topology.kids[inner].ravel()
            nodes = np.append(below, inner[-1])
            fitted = lengths[np.append(size + below, 2 * size + inner[-1])]
            traits = None if donor.traits is None else donor.traits[nodes]
            parents = number[topology.parent[below]]
            rivals.append(Rival(region, number[nodes], parents, fitted, traits, gains[k]))
        if donor.traits is not None:
            rivals = [
                replace(r, gain=r.gain + self.host.penalty - self._penalty(r)) for r in rivals
            ]
        totals = np.array([rival.gain for rival in rivals])
        return rivals, self._levelled(self._site_gains(patches, lengths), totals)

    def _penalty(self, rival: Rival) -> float:
        return replace(self.host, tree=with_rivals(self.host.tree, [rival])).penalty

    def _site_gains(self, patches: Patches, lengths: Floats) -> Floats:
        """Summed over the states, a STATES sink gives each site's likelihood ratio to the host."""
        engine, host, tree = self.engine, self.host, self.host.tree
        one_each = patches.sinks[np.unique(patches.owner, return_index=True)[1]]
        rows = sink_rows(op.STATES, patches.graph[one_each, op.A : op.A + 3])
        graph, sinks = with_sinks(tree.topology, patches.graph, rows)
        groups, spectrum = patches.process_on(host)
        step = max(_MAX_CELLS // (len(engine.weights) * engine.patterns.num_states), 1)
        ratios = []
        for first in range(1, len(sinks), step):
            some = np.append(sinks[0], sinks[first : first + step])
            program = engine.link(graph, some, host.model.num_classes, groups)
            ratios.append(engine.run(program, lengths, spectrum).states.sum(1, dtype=float))
        gains: Floats = np.log(np.concatenate(ratios) + 1e-12)
        return gains

    def _second_look(self, rival: Rival) -> Floats:
        """A stand-in, like the branches' compositions, suits the host and overstates its lead."""
        engine, state = self._exact or (self.engine, self.host)
        other = state.with_tree(with_rivals(self.host.tree, [rival]))
        if rival.traits is None:
            return _site_logs(engine, other) - self._host_logs
        other = refit(self.engine, other, 0.05, steps=15)
        sites = _site_logs(engine, other) - self._host_logs
        gain = sites @ engine.weights + self.host.penalty - other.penalty
        levelled: Floats = self._levelled(sites[None], np.array([gain]))[0]
        return levelled

    @cached_property
    def _host_logs(self) -> Floats:
        engine, state = self._exact or (self.engine, self.host)
        return _site_logs(engine, state.with_tree(self.host.tree))

    def _levelled(self, sites: Floats, gains: Floats) -> Floats:
        """Spread evenly what belongs to no site: a penalty, or the correction of +ASC."""
        weights = self.engine.weights
        levelled: Floats = sites + ((gains - sites @ weights) / weights.sum())[:, None]
        return levelled


def _site_logs(engine: Engine, scored: Scored) -> Floats:
    return evaluate(engine, scored.tree, scored.spectrum).pattern_log_likelihoods


def _members(of_node: Ints) -> list[Ints]:
    """The nodes of each region, in ascending order."""
    ends = np.bincount(of_node + 1).cumsum()
    return np.split(np.argsort(of_node, kind="stable"), ends[:-1])[1:]


def _interchanges(tree: PlantedTree) -> Iterator[PlantedTree]:
    """A few trees that between them hold every NNI, each in a region of its own."""
    topology = tree.topology
    parent, kids, top = topology.parent, topology.kids, topology.num_nodes - 1
    inner = np.arange(topology.num_tips, top)
    colour = np.zeros(top + 1, np.int64)  # the three branches at a node differ in colour
    for node in range(top, topology.num_tips - 1, -1):
        colour[kids[node]] = (colour[node] + np.array([1, 2])) % 3

    def swapped(ones: Ints, others: Ints) -> PlantedTree:
        changed = parent.copy()
        changed[ones], changed[others] = parent[others], parent[ones]
        return PlantedTree.from_parents(changed, tree.lengths, tree.traits)

    # Below a true root the two branches are one, and an NNI of either would only move the root.
    at_root: Bools = (parent[inner] == top) & (tree.traits is not None)
    for side in range(2):
        for shade in range(3):
            some = inner[(colour[inner] == shade) & ~at_root]
            if len(some):
                yield swapped(kids[some, side], kids[parent[some]].sum(1) - some)
        if at_root.sum() == 2:
            left, right = kids[kids[top]]
            yield swapped(left[:1], right[side : side + 1])
