"""Parsimony as a quick guide: starting trees, and a shortlist of subtree moves."""

import numpy as np
from numpy.typing import NDArray

from heterotree.data.arrays import Bools, Codes, Floats, Ints
from heterotree.data.constraint import Constraint
from heterotree.data.patterns import Patterns
from heterotree.data.planted import PlantedTree
from heterotree.kernels import fitch
from heterotree.kernels.buffers import aligned_zeros
from heterotree.kernels.steps import fill
from heterotree.methods.parsimony.stepwise import EQUAL_COSTS, add_stepwise, nodes_of_slots

MAX_RADIUS = 30
_MAX_SITES = 2**14  # an even sample of this many guides as well as all would
_MAX_BITS = 2**31
_SPARE_PLACES = 28  # as many as lie within `_NEAR` branches of a side
_NEAR = 3


def pack_sets(columns: Codes, allowed: Floats, rows: int) -> NDArray[np.uint64]:
    """Room for `rows` state sets, the tips' first. Unknown sites fill the last register."""
    taxa, states, bits = len(columns), len(allowed), 64 * fitch.WORDS
    padding = -columns.shape[1] % bits if columns.size else bits
    columns = np.pad(columns, ((0, 0), (0, padding)), constant_values=states)
    sets = aligned_zeros((rows, columns.shape[1] // bits, states, fitch.WORDS), np.uint64)
    for byte, row in enumerate(np.packbits(allowed.astype(bool), axis=0)):
        eight = np.ascontiguousarray(row[columns])  # one look-up serves eight states
        for state in range(8 * byte, min(8 * byte + 8, states)):
            words = np.packbits(eight & (128 >> state % 8), axis=1).view(np.uint64)
            sets[:taxa, :, state] = words.reshape(taxa, -1, fitch.WORDS)
    return sets


class Fitch:
    """The informative sites of an alignment, one bit each; pattern k counts `counts[k]` times.

    With `fixed_root`, no move changes the two clades of the topmost node. With a `constraint`,
    the trees that are built obey it, and the moves keep a tree that obeys it so.
    """

    def __init__(
        self,
        patterns: Patterns,
        counts: Floats,
        fixed_root: bool = False,
        constraint: Constraint | None = None,
    ) -> None:
        self.fixed_root, self.constraint = fixed_root, constraint
        codes, states = patterns.codes, patterns.num_states
        repeated = sum(np.count_nonzero(codes == state, 0) > 1 for state in range(states))
        running = np.cumsum(counts * (np.asarray(repeated) > 1))
        self.taxa, self.counts = len(codes), counts
        rows = 4 * self.taxa + MAX_RADIUS
        step = max(running[-1] / min(_MAX_SITES, _MAX_BITS // (rows * states)), 1.0)
        columns = codes[:, np.searchsorted(running, np.arange(step / 2, running[-1], step))]
        self._sites = counts.sum() / step
        self._sets = pack_sets(columns, patterns.allowed, rows)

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
        radius, jitter = min(radius, MAX_RADIUS), rng.random(1009)
        if self.constraint is None:
            branches, steps = self._places(tree, moved, radius, keep, jitter)
        else:
            branches, steps = self._allowed_places(tree, moved, radius, keep, jitter)
        side, rank = np.nonzero(branches)
        moves = np.column_stack([moved[side], branches[side, rank]])
        allowed = topology.keep_root(moves) if self.fixed_root else slice(None)
        return moves[allowed], steps[side, rank][allowed]

    def _places(
        self, tree: PlantedTree, moved: Ints, radius: int, keep: int, jitter: Floats
    ) -> tuple[Ints, Floats]:
        parent, kids, changes = tree.topology.parent, tree.topology.kids, tree.lengths * self._sites
        return fitch.best_regrafts(self._sets, parent, kids, moved, radius, changes, keep, jitter)

    def _allowed_places(
        self, tree: PlantedTree, moved: Ints, radius: int, keep: int, jitter: Floats
    ) -> tuple[Ints, Floats]:
        """Draw up longer lists, and strike out what the constraint forbids."""

        def within(sides: Ints, reach: int) -> tuple[Ints, Floats, Bools]:
            assert self.constraint is not None
            branches, steps = self._places(tree, sides, reach, keep + _SPARE_PLACES, jitter)
            full = branches[:, -1] > 0
            moves = np.column_stack([sides.repeat(branches.shape[1]), branches.ravel()])
            branches *= self.constraint.allows(tree.topology, moves).reshape(branches.shape)
            return branches * ((branches > 0).cumsum(1) <= keep), steps, full

        branches, steps, full = within(moved, radius)
        # A side that the data pull far away may have had its whole list struck out.
        short = np.flatnonzero(full & (np.count_nonzero(branches, 1) < keep))
        if len(short):
            near, costs, _ = within(moved[short], min(radius, _NEAR))
            more = np.count_nonzero(near, 1) > np.count_nonzero(branches[short], 1)
            branches[short[more]], steps[short[more]] = near[more], costs[more]
        return branches, steps

    def obeying(self, tree: PlantedTree, rng: np.random.Generator) -> PlantedTree:
        """`tree` if it obeys the constraint, and otherwise a short one near it that does."""
        imposed = tree if self.constraint is None else self.constraint.imposed_on(tree)
        return tree if imposed is tree else self.improve(imposed, rng, 10, 50)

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
        jitter, node = rng.random(nodes), nodes_of_slots(self.taxa)
        back = add_stepwise(self._sets, EQUAL_COSTS, order, lambda: jitter)
        parent, upward = np.zeros(nodes, np.int64), np.zeros(nodes - 1, np.int64)
        fill(self._sets, EQUAL_COSTS, back, upward)
        parent[node[upward]] = node[back[upward]]
        tree = PlantedTree.from_parents(parent, np.zeros(nodes))
        tree = tree if self.constraint is None else self.constraint.imposed_on(tree)
        # Moves made together can undo each other, so the rounds need a limit.
        return self.improve(tree, rng, 10, 50)
