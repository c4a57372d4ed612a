"""The one tree on which models are compared."""

from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.arrays import Ints
from heterotree.data.planted import plant_tree
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, prune, root_at_midpoint, root_near_outgroup, unroot
from heterotree.methods.likelihood import homogeneous
from heterotree.methods.likelihood.fitting import Fitter
from heterotree.methods.likelihood.scale import try_other_scales
from heterotree.methods.likelihood.scored import Scored
from heterotree.workflows.select_bench import TOLERANCE, Bench, Frame


@dataclass(frozen=True, eq=False)
class SharedTree:
    """`branch` gives the branch of `unrooted` above each node of the bench's planted tree."""

    unrooted: Tree
    branch: Ints
    given: Tree | None

    def with_lengths_of(self, scored: Scored) -> Tree:
        lengths, real = np.full(self.unrooted.num_nodes, np.nan), self.branch >= 0
        lengths[self.branch[real]] = scored.tree.lengths[real]
        return replace(self.unrooted, lengths=lengths, compositions=None)

    @property
    def has_root(self) -> bool:
        return self.given is not None and self.given.rooted

    def rooted(self, scored: Scored) -> Tree:
        """On the branch that the user chose, or else at the midpoint."""
        tree = self.with_lengths_of(scored)
        if self.given is None or not self.given.rooted:
            return canonical(root_at_midpoint(tree))
        given = canonical(prune(self.given, self.given.names))  # without one-child nodes
        side = np.arange(given.num_nodes)  # the child of the root that each node descends from
        for node in range(given.num_nodes - 2, -1, -1):
            if given.parent[node] != given.root:
                side[node] = side[given.parent[node]]
        clade = [name for tip, name in enumerate(given.names) if side[tip] == side[0]]
        return canonical(root_near_outgroup(tree, clade)[0])


def begin(bench: Bench, given: Tree | None, keep_lengths: bool, seed: int) -> SharedTree:
    """Fit the bench's first model on the given tree, or on one that a short search finds."""
    found = _short_search(bench, seed) if given is None else None
    tree = found.tree.to_tree(bench.problem.names) if found else given
    assert tree is not None
    tree = canonical(unroot(tree))
    planted, branch, _ = plant_tree(tree)
    free = (branch >= 0) & (not keep_lengths)
    if found:
        start = Scored(planted, bench.first, found.values)
    else:
        fitter = Fitter(bench.engine, bench.stage, "start", free)
        usable = planted if keep_lengths else fitter.with_usable_lengths(planted, bench.first)
        start = fitter.run(Scored(usable, bench.first, bench.first.start), "", 0.5)
        start = try_other_scales(bench.engine, start, TOLERANCE, free)
    bench.begin(Frame(planted, free), start)
    return SharedTree(tree, branch, given)


def _short_search(bench: Bench, seed: int) -> Scored:
    """The opening of a tree search. The ranking of models hardly depends on the rest."""
    stage, seeds = bench.stage, [(seed, 0)]
    stage.show(0, None, "finding a tree")
    return homogeneous.search(bench.problem, bench.first, (), True, seeds, stage, patience=0)[0]
