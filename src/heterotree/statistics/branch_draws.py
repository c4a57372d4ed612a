"""Random compositions for the root and the branches of a tree."""

from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree, gc_composition
from heterotree.models.lineages import MAX_SHIFT, Lineages

Range = tuple[float, float]


@dataclass(frozen=True, eq=False)
class BranchDraws:
    """How compositions are drawn under `lineages`.

    A model of G+C content draws it uniformly from `root_gc` and `branch_gc`. Others draw a normal
    shift along each axis, with standard deviation `spread`. Under +NHS each branch instead takes
    a step of that size from its parent. With levels, each branch picks one of `fixed_levels`,
    which are shifts, or of as many drawn ones as the model has.
    """

    lineages: Lineages
    root_gc: Range
    branch_gc: Range
    spread: float
    fixed_levels: Floats | None

    def draw(self, tree: Tree, rng: np.random.Generator) -> Floats:
        """A composition for each node, as `Tree.compositions` holds them."""
        if self.lineages.kind == "shrunk":
            return self._walk(tree, rng)
        root, branches = self._independent(1, self.root_gc, rng), tree.num_nodes - 1
        if self.lineages.kind == "free":
            return np.concatenate([self._independent(branches, self.branch_gc, rng), root])
        if self.fixed_levels is None:
            levels = self._independent(self.lineages.count, self.branch_gc, rng)
        else:
            levels = self.lineages.compositions(self.fixed_levels)
        return np.concatenate([levels[rng.integers(len(levels), size=branches)], root])

    def settings(self) -> dict[str, Range | float]:
        """The values that have an effect under this model."""
        walks, gc_only = self.lineages.kind == "shrunk", self.lineages.gc_only
        used: dict[str, Range | float] = {"root_gc": self.root_gc} if gc_only else {}
        if walks or not gc_only:
            used["spread"] = self.spread
        elif self.fixed_levels is None:
            used["branch_gc"] = self.branch_gc
        return used

    def _independent(self, count: int, gc: Range, rng: np.random.Generator) -> Floats:
        if self.lineages.gc_only:
            return gc_composition(rng.uniform(*gc, count))
        shifts = rng.normal(0, self.spread, (count, self.lineages.num_axes))
        return self._shifted(shifts)

    def _walk(self, tree: Tree, rng: np.random.Generator) -> Floats:
        shifts = rng.normal(0, self.spread, (tree.num_nodes, self.lineages.num_axes))
        if self.lineages.gc_only:
            shifts[-1] = 0
        _, persistence = self.lineages.fixed_shrinkage or (None, 1.0)
        for node in range(tree.root - 1, -1, -1):
            shifts[node] += persistence * shifts[tree.parent[node]]
        if not self.lineages.gc_only:
            return self._shifted(shifts)
        root = rng.uniform(*self.root_gc)
        strong = root * np.exp(shifts[:, 0].clip(-MAX_SHIFT, MAX_SHIFT))
        return gc_composition(strong / (strong + 1 - root))

    def _shifted(self, shifts: Floats) -> Floats:
        """Compositions away from the model's own, within the range that a fit can reach."""
        return self.lineages.compositions(
            (self.lineages.centre + shifts).clip(-MAX_SHIFT, MAX_SHIFT)
        )
