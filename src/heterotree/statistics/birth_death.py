"""Random trees from a birth-death process with sampling (Yang and Rannala 1997)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree, build_tree


@dataclass(frozen=True)
class BirthDeath:
    """Trees of `taxa` tips. Rates are per lineage, with the age of the root as the unit of time.

    Each living species is in the tree with chance `sampling`. Each branch is stretched by
    1 + `clock_deviation` * X, with X standard exponential. The tree is then scaled to `height`,
    the mean distance from root to tip, or else to `mean_length`, the mean of its branches.
    """

    taxa: int
    birth: float
    death: float
    sampling: float
    clock_deviation: float
    height: float | None
    mean_length: float | None

    def draw(self, rng: np.random.Generator) -> Tree:
        tips = self.taxa
        ages = np.concatenate([np.zeros(tips), np.sort(self._node_ages(rng)), [1.0]])
        parent = _join_at_random(tips, rng)
        lengths = ages[parent] - ages
        lengths[:-1] *= 1 + self.clock_deviation * rng.exponential(size=len(parent) - 1)
        lengths[-1] = math.nan
        names = [f"t{number:0{len(str(tips))}}" for number in range(1, tips + 1)]
        tree = build_tree(names, parent, lengths, rooted=True)
        if self.height is not None:
            return replace(tree, lengths=tree.lengths * (self.height / _mean_depth(tree)))
        assert self.mean_length is not None
        return replace(tree, lengths=tree.lengths * (self.mean_length / tree.lengths[:-1].mean()))

    def _node_ages(self, rng: np.random.Generator) -> Floats:
        """Given the root's age, those of the other nodes are independent.

        With w(t) = (exp(growth * t) - 1) / growth, their distribution function is proportional
        to w / (1 + sampling * birth * w), which is inverted here.
        """
        growth, chances = self.birth - self.death, rng.random(self.taxa - 2)
        whole = math.expm1(growth) / growth if growth else 1.0
        part: Floats = chances * whole / (1 + self.sampling * self.birth * whole * (1 - chances))
        return np.log1p(growth * part) / growth if growth else part


def matching_birth_rate(taxa: int, death: float, sampling: float) -> float:
    """The rate at which two lineages at the root are expected to leave `taxa` sampled species."""
    return death + math.log(taxa / 2) - math.log(sampling)


def _join_at_random(tips: int, rng: np.random.Generator) -> list[int]:
    """Going back in time, every pair of lineages is as likely as any other to be the next."""
    parent, lineages = [-1] * (2 * tips - 1), list(range(tips))
    counts = np.arange(tips, 1, -1)
    picks = rng.integers(np.column_stack([counts, counts - 1])).tolist()
    for node, places in enumerate(picks, tips):
        for place in places:
            parent[lineages[place]] = node
            lineages[place] = lineages[-1]
            lineages.pop()
        lineages.append(node)
    return parent


def _mean_depth(tree: Tree) -> float:
    depths = np.zeros(tree.num_nodes)
    for node in range(tree.root - 1, -1, -1):
        depths[node] = depths[tree.parent[node]] + tree.lengths[node]
    return float(depths[: tree.num_tips].mean())
