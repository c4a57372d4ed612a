"""Set identical sequences aside during a search: each belongs at distance zero from its twin."""

from dataclasses import replace

import numpy as np

from heterotree.data.arrays import Ints
from heterotree.data.patterns import Patterns, distinct_rows
from heterotree.data.planted import PlantedTree


class Duplicates:
    """`kept` lists the taxa of `patterns`: one of each kind, and at least three.

    With `groups`, a number for each taxon, only taxa of one group can be twins.
    """

    def __init__(self, patterns: Patterns, groups: Ints | None = None) -> None:
        first, kind = distinct_rows(patterns.codes)
        if groups is not None:
            both = kind * (groups.max() - groups.min() + 1) + groups
            _, first, kind = np.unique(both, return_index=True, return_inverse=True)
        self._twin = first[kind]
        copies = np.flatnonzero(self._twin != np.arange(len(kind)))
        self._copies = copies[max(3 - len(first), 0) :]
        self.kept = np.setdiff1d(np.arange(len(kind)), self._copies)
        self.patterns = replace(patterns, codes=patterns.codes[self.kept])

    def restore(self, tree: PlantedTree) -> PlantedTree:
        """A tree of the kept taxa, with the others put back."""
        taxa, nodes = len(self._twin), len(tree.lengths)
        number = np.concatenate([self.kept, taxa + np.arange(nodes - len(self.kept))])
        ends = number[np.column_stack([np.arange(1, nodes), tree.topology.parent[1:]])].tolist()
        branch_of = {int(taxon): tip - 1 for tip, taxon in enumerate(self.kept)} | {0: nodes - 2}
        for joint, copy in enumerate(self._copies.tolist(), int(number[-1]) + 1):
            twin = int(self._twin[copy])
            branch = ends[branch_of[twin]]
            branch[branch.index(twin)] = joint
            branch_of[twin] = len(ends)
            ends += [[twin, joint], [copy, joint]]
        lengths = np.pad(tree.lengths[1:], (0, 2 * len(self._copies)))
        return PlantedTree.from_branches(np.array(ends), lengths)
