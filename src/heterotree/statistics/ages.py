"""The ages of a rooted tree's nodes: what calibrations allow, and a first guess within that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.tree import Tree


def rough_heights(tree: Tree, lengths: Floats) -> Floats:
    """Each node's mean distance to its tips, raised where needed to lie above its children."""
    total, least = [0.0] * tree.num_nodes, [0.0] * tree.num_nodes
    tips = [int(node < tree.num_tips) for node in range(tree.num_nodes)]
    heights = []
    for node, (above, length) in enumerate(
        zip(tree.parent.tolist(), lengths.tolist(), strict=True)
    ):
        heights.append(max(total[node] / tips[node], least[node]))
        if above >= 0:
            total[above] += total[node] + tips[node] * length
            tips[above] += tips[node]
            least[above] = max(least[above], heights[node] + 0.2 * length)
    return np.array(heights)


def durations(tree: Tree, ages: Floats) -> Floats:
    """The time along the branch above each node; NaN at the root."""
    return np.append(ages[tree.parent[:-1]] - ages[:-1], np.nan)


def common_ancestor(parent: list[int], nodes: list[int]) -> int:
    top, passed = nodes[0], {nodes[0]}
    for node in nodes[1:]:
        while node not in passed:
            # The lower of the two numbers cannot be the ancestor, so it climbs.
            if node < top:
                passed.add(node)
                node = parent[node]
            else:
                top = parent[top]
                passed.add(top)
    return top


@dataclass(frozen=True, eq=False)
class Bounds:
    """Each node's least and greatest age, which may be infinite. Equal ones fix the age."""

    tree: Tree
    low: Floats
    high: Floats

    @cached_property
    def oldest_below(self) -> Ints:
        """For each node, the one at or below it with the greatest least age."""
        low, oldest = self.low.tolist(), list(range(self.tree.num_nodes))
        for node, above in enumerate(self.tree.parent[:-1].tolist()):
            if low[oldest[node]] > low[oldest[above]]:
                oldest[above] = oldest[node]
        return np.array(oldest)

    def clashes(self) -> list[tuple[int, int]]:
        """Pairs of a node that must be too old, and it or an ancestor that must be too young."""
        alone = np.flatnonzero(self.low > self.high).tolist()
        below, above = self.oldest_below[:-1], self.tree.parent[:-1]
        tight = self.low[below] >= self.high[above]
        pairs = zip(below[tight].tolist(), above[tight].tolist(), strict=True)
        return [*((node, node) for node in alone), *pairs]

    def inside(self, heights: Floats) -> Floats:
        """Ages strictly within the bounds, shaped like `heights`, which rise toward the root."""
        floors, known = self.low[self.oldest_below], (self.low > 0) & (heights > 0)
        scale = np.median(self.low[known] / heights[known]) if known.any() else 0.0
        root = max(scale * heights[-1], 1.5 * floors[-1])
        if not 0 < root < self.high[-1]:
            root = (floors[-1] + min(self.high[-1], 2 * self.high[self.high < np.inf].max())) / 2
        shares = np.where(heights > 0, heights / heights[self.tree.parent], 0.5).tolist()
        least, most, parent = floors.tolist(), self.high.tolist(), self.tree.parent.tolist()
        ages = [self.low[-1] if self.low[-1] == self.high[-1] else root] * self.tree.num_nodes
        for node in reversed(range(self.tree.root)):
            room = min(most[node], ages[parent[node]]) - least[node]
            ages[node] = least[node] + room * shares[node]
        return np.array(ages)

    def stretches(self, ages: Floats) -> tuple[float, float]:
        """The least and greatest factor by which all `ages` can be multiplied within the bounds."""
        aged = ages > 0
        least = (self.low[aged] / ages[aged]).max() if not self.low[~aged].any() else np.inf
        return float(least), float((self.high[aged] / ages[aged]).min())
