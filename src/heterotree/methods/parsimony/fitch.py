"""Parsimony as a quick guide: starting trees, and a shortlist of subtree moves."""

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.patterns import Patterns
from heterotree.data.planted import PlantedTree
from heterotree.kernels import fitch
from heterotree.kernels.buffers import aligned_zeros

MAX_RADIUS = 30
_MAX_SITES = 2**14  # an even sample of this many guides as well as all would
_MAX_BITS = 2**31


class Fitch:
    """The informative sites of an alignment, one bit each; pattern k counts `counts[k]` times.

    With `fixed_root`, no move changes the two clades of the topmost node.
    """

    def __init__(self, patterns: Patterns, counts: Floats, fixed_root: bool = False) -> None:
        self.fixed_root = fixed_root
        codes, states = patterns.codes, patterns.num_states
        repeated = sum(np.count_nonzero(codes == state, 0) > 1 for state in range(states))
        running = np.cumsum(counts * (np.asarray(repeated) > 1))
        self.taxa, self.counts = len(codes), counts
        rows = 4 * self.taxa + MAX_RADIUS
        step = max(running[-1] / min(_MAX_SITES, _MAX_BITS // (rows * states)), 1.0)
        columns = codes[:, np.searchsorted(running, np.arange(step / 2, running[-1], step))]
        self._sites = counts.sum() / step
        bits = 64 * fitch.WORDS
        padding = -columns.shape[1] % bits if columns.size else bits
        columns = np.pad(columns, ((0, 0), (0, padding)), constant_values=states)
        self._sets = aligned_zeros((rows, columns.shape[1] // bits, states, fitch.WORDS), np.uint64)
        for state, allowed in enumerate(patterns.allowed.astype(bool)):
            packed = np.packbits(allowed[columns], axis=1)
            words = np.ascontiguousarray(packed).view(np.uint64)
            self._sets[: self.taxa, :, state] = words.reshape(self.taxa, -1, fitch.WORDS)

    def shortlist(
        self,
        tree: PlantedTree,
        joints: Bools,
        radius: int,
        keep: int,
        rng: np.random.Generator,
    ) -> tuple[Ints, Floats]:
        """The `keep` best moves of each side that meets one of the nodes `joints`.

        Returns the moves and their costs, which are negative for those that shorten the tree.
        """
        topology = tree.topology
        moved = topology.incoming[joints[topology.num_tips :]][::-1].ravel()
        branches, steps = fitch.best_regrafts(
            self._sets,
            topology.parent,
            topology.kids,
            moved,
            min(radius, MAX_RADIUS),
            tree.lengths * self._sites,
            keep,
            rng.random(1009),
        )
        side, rank = np.nonzero(branches)
        moves = np.column_stack([moved[side], branches[side, rank]])
        allowed = topology.keep_root(moves) if self.fixed_root else slice(None)
        return moves[allowed], steps[side, rank][allowed]

    def improve(
        self, tree: PlantedTree, rng: np.random.Generator, radius: int, rounds: int
    ) -> PlantedTree:
        """Make moves that shorten the tree. A branch that is joined is cut in half."""
        joints = np.ones(len(tree.lengths), bool)
        for _ in range(rounds):
            moves, costs = self.shortlist(tree, joints, radius, 1, rng)
            moves = moves[np.argsort(costs, kind="stable")[: np.count_nonzero(costs < 0)]]
            if len(moves) == 0:
                break
            before = tree.topology
            tree, _ = tree.regraft(moves, tree.regraft_lengths(moves))
            joints = tree.topology.near_differences(before, 2)
        return tree

    def build_tree(self, rng: np.random.Generator, nearest_first: bool = False) -> PlantedTree:
        """Add the taxa one by one, by default at random, then move subtrees. Lengths are zero."""
        nodes = 2 * self.taxa - 2
        order = 1 + rng.permutation(self.taxa - 1)
        if nearest_first:
            order = fitch.nearest_first(self._sets, self.taxa)
        parent = fitch.add_stepwise(self._sets, order, rng.random(nodes))
        # Moves made together can undo each other, so the rounds need a limit.
        return self.improve(PlantedTree.from_parents(parent, np.zeros(nodes)), rng, 10, 50)
