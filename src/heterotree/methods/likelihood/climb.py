"""Hill climbing by subtree moves and by fusing, many changes at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.planted import PlantedTree, Topology
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.fusion import Fusion
from heterotree.methods.likelihood.optimize import Scored, optimize
from heterotree.methods.likelihood.regraft import score_moves
from heterotree.methods.parsimony.fitch import Fitch

_LEAST_GAIN = 0.02
_NEAR_MISS = -3.0


@dataclass(frozen=True)
class Reach:
    """How widely a round looks."""

    radius: int  # branches between a side's old and new places
    per_side: int  # places that parsimony proposes for each side
    per_node: float  # of those, how many the likelihood scores for each node in play
    spread: int  # after a move, nodes this near stay in play


NARROW = Reach(radius=10, per_side=3, per_node=1.5, spread=1)
USUAL = Reach(radius=12, per_side=4, per_node=3, spread=2)
WIDE = Reach(radius=25, per_side=12, per_node=8, spread=2)


@dataclass(frozen=True, eq=False)
class Climber:
    """Parsimony, the `guide`, proposes moves; the likelihood decides."""

    engine: Engine
    guide: Fitch
    rng: np.random.Generator

    def climb(
        self,
        current: Scored,
        reach: Reach,
        *,
        joints: Bools | None = None,
        settled: Topology | None = None,
        rounds: int = 1000,
    ) -> Scored:
        """Make improving moves until none is left at `joints` (default all) or near a move.

        Where the tree agrees with `settled`, an optimum found earlier, it is not searched again.
        """
        joints = np.ones(len(current.tree.lengths), bool) if joints is None else joints
        for _ in range(rounds):
            before = current.tree
            if settled is not None:
                joints = joints & before.topology.near_differences(settled, reach.spread)
            moves, lengths = self._ranked_moves(current, joints, reach, _LEAST_GAIN)

            def make(which: Ints, before: PlantedTree = before) -> tuple[PlantedTree, Ints]:
                tree, made = before.regraft(moves[which], lengths[which])  # noqa: B023
                return tree, which[made]

            moved = self._try_together(current, np.arange(len(moves)), make)
            if moved is current:
                break
            current = moved
            joints = moved.tree.topology.near_differences(before.topology, reach.spread)
        return current

    def fuse(self, current: Scored, donor: PlantedTree) -> Scored:
        """Take the regions that `donor` resolves better, and climb on from there."""
        fusion = Fusion(self.engine, current, donor)
        better = _above(fusion.gains, _LEAST_GAIN / 2)
        fused = self._try_together(current, better, lambda which: (fusion.take(which), which))
        if fused is current:
            return current
        joints = fused.tree.topology.near_differences(current.tree.topology, USUAL.spread)
        return self.settle(self.climb(fused, USUAL, joints=joints))

    def retry_near_misses(self, current: Scored) -> Scored:
        """A move is scored with three branches refitted; some pay only once their neighbours are."""
        tree = current.tree
        everywhere = np.ones(len(tree.lengths), bool)
        moves, lengths = self._ranked_moves(current, everywhere, USUAL, _NEAR_MISS)
        for _ in range(3):
            donor, made = tree.regraft(moves, lengths)
            current = self.fuse(current, donor)
            moves, lengths = moves[~made], lengths[~made]
        return current

    def settle(self, current: Scored) -> Scored:
        """Finish fitting the lengths, so that what is left of that does not pass for a gain."""
        return optimize(self.engine, current, tolerance=_LEAST_GAIN / 4, steps=10)

    def _ranked_moves(
        self, current: Scored, joints: Bools, reach: Reach, least: float
    ) -> tuple[Ints, Floats]:
        """The moves that gain more than `least`, best first, with their new lengths."""
        tree = current.tree
        moves, costs = self.guide.shortlist(tree, joints, reach.radius, reach.per_side, self.rng)
        wanted = int(reach.per_node * joints[tree.topology.num_tips :].sum()) + 10
        moves = moves[np.sort(np.argsort(costs)[:wanted])]
        if len(moves) == 0:
            return moves, np.zeros((0, 3))
        gains, lengths = score_moves(self.engine, current, moves, sweeps=3, hopeless=least)
        better = _above(gains, least)
        return moves[better], lengths[better]

    def _try_together(
        self, current: Scored, changes: Ints, make: Callable[[Ints], tuple[PlantedTree, Ints]]
    ) -> Scored:
        """Make the changes, which come best first. If together they do harm, try the better half.

        `make` returns the changed tree, and the changes that it could make at once.
        """
        while len(changes):
            tree, changes = make(changes)
            changed = optimize(self.engine, current.with_tree(tree), tolerance=0.1, steps=2)
            if changed.log_likelihood > current.log_likelihood + _LEAST_GAIN / 4:
                return changed
            changes = changes[: len(changes) // 2]
        return current


def _above(gains: Floats, least: float) -> Ints:
    return np.argsort(-gains)[: np.count_nonzero(gains > least)]
