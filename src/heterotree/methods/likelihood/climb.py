"""Hill climbing by subtree moves and by fusing, many changes at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.planted import PlantedTree
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.fusion import Fusion
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.patches import gains_above, open_length
from heterotree.methods.likelihood.regraft import score_moves, walk_long_branches
from heterotree.methods.likelihood.scored import Scored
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


@dataclass(eq=False)
class Climber:
    """Parsimony, the `guide`, proposes moves; the likelihood decides."""

    engine: Engine
    guide: Fitch
    rng: np.random.Generator
    met_another_peak: bool = False  # whether it was given two different trees to fuse

    def climb(
        self,
        current: Scored,
        reach: Reach,
        *,
        joints: Bools | None = None,
        settled: Scored | None = None,
        rounds: int = 1000,
    ) -> Scored:
        """Make improving moves until none is left at `joints` (default all) or near a move.

        Where the tree agrees with `settled`, an optimum found earlier, it is not searched again.
        """
        joints = np.ones(len(current.tree.lengths), bool) if joints is None else joints
        for _ in range(rounds):
            before = current.tree
            if settled is not None:
                joints = joints & before.topology.near_differences(
                    settled.tree.topology, reach.spread
                )
            moves, lengths = self._ranked_moves(current, joints, reach, _LEAST_GAIN)
            make = partial(_regraft_some, before, moves, lengths)
            moved = self._try_together(current, np.arange(len(moves)), make, 0.1, 2, settled)
            if moved is settled:
                return moved
            if moved is current:
                break
            current = moved
            joints = moved.tree.topology.near_differences(before.topology, reach.spread)
        return current

    def climb_unguided(self, current: Scored) -> Scored:
        """Move long branches until the likelihood finds no better place for any, then leap."""
        while True:
            fixed_root, held = self.guide.fixed_root, self.guide.constraint
            allows = None if held is None else partial(held.allows, current.tree.topology)
            moves, gains, lengths = walk_long_branches(
                self.engine, current, _NEAR_MISS, fixed_root, allows
            )
            make = partial(_regraft_some, current.tree, moves, lengths)
            moved = self._try_together(current, gains_above(gains, 5 * _LEAST_GAIN), make, 0.1, 2)
            if moved is current:
                close = gains_above(gains, _NEAR_MISS)
                return self._leap(current, moves[close], lengths[close])
            current = self._climb_on(moved, current)

    def _climb_on(self, changed: Scored, before: Scored) -> Scored:
        joints = changed.tree.topology.near_differences(before.tree.topology, USUAL.spread)
        return self.settle(self.climb(changed, USUAL, joints=joints))

    def fuse(self, best: Scored, other: Scored) -> Scored:
        """Give the better tree the regions that the other resolves better, and climb on."""
        if other.tree.topology.same_as(best.tree.topology):
            return best
        self.met_another_peak = True
        if other.log_likelihood > best.log_likelihood + _LEAST_GAIN:
            best, other = self.settle(other), best
        fusion = Fusion(self.engine, best, other)
        sure = gains_above(fusion.sure_gains, _LEAST_GAIN / 2)
        likely = gains_above(fusion.likely_gains, 3 * _LEAST_GAIN)
        regions = np.concatenate([sure, likely[~np.isin(likely, sure)]])
        fused = self._try_together(best, regions, lambda some: (fusion.take(some), some), 0.03, 6)
        return best if fused is best else self._climb_on(fused, best)

    def retry_near_misses(self, best: Scored) -> Scored:
        """A move is scored with three branches refitted; some pay only once the others are."""
        tree = best.tree
        everywhere = np.ones(len(tree.lengths), bool)
        moves, lengths = self._ranked_moves(best, everywhere, USUAL, _NEAR_MISS)
        for _ in range(2):
            donor, made = tree.regraft(moves, lengths)
            best = self.fuse(best, self.fit_rival(best, donor))
            moves, lengths = moves[~made], lengths[~made]
        return best

    def _leap(self, best: Scored, moves: Ints, lengths: Floats) -> Scored:
        """Climb on from near misses beyond an NNI: a subtree that leaves may free another."""
        tree, waiting = best.tree, np.flatnonzero(~_is_interchange(best.tree, moves))
        for _ in range(2):
            if len(waiting):
                donor, made = _regraft_some(tree, moves, lengths, waiting)
                rival = self.climb(self.fit_rival(best, donor), WIDE, settled=best, rounds=4)
                best, waiting = self.fuse(best, rival), waiting[~np.isin(waiting, made)]
        return best

    def fit_rival(self, best: Scored, tree: PlantedTree) -> Scored:
        """Another tree under the model values of `best`, its lengths roughly fitted."""
        new = tree.topology.find_splits_in(best.tree.topology) < 0
        if not new.any():
            return best
        tree = tree.with_lengths(np.maximum(tree.lengths, new * open_length(self.engine)))
        return optimize(self.engine, best.with_tree(tree), tolerance=0.3, steps=3)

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
        moves = moves[np.sort(np.argsort(costs, kind="stable")[:wanted])]
        gains, lengths = score_moves(self.engine, current, moves, sweeps=3, hopeless=least)
        better = gains_above(gains, least)
        return moves[better], lengths[better]

    def _try_together(
        self,
        current: Scored,
        changes: Ints,
        make: Callable[[Ints], tuple[PlantedTree, Ints]],
        tolerance: float,
        steps: int,
        known: Scored | None = None,
    ) -> Scored:
        """Make the changes, which come best first. If together they do harm, try the better half.

        `make` returns the changed tree, and the changes that it could make at once. If that is
        the `known` tree, it need not be fitted again.
        """
        while len(changes):
            tree, changes = make(changes)
            tried = current.with_tree(tree)
            if known and tree.topology.same_as(known.tree.topology):
                tried = known
            else:
                tried = optimize(self.engine, tried, tolerance=tolerance, steps=steps)
            if tried.log_likelihood > current.log_likelihood + _LEAST_GAIN / 4:
                return tried
            changes = changes[: len(changes) // 2]
        return current


def _is_interchange(tree: PlantedTree, moves: Ints) -> Bools:
    """Which moves pass just one node (NNI)."""
    onward = tree.topology.onward
    nearest = onward[onward[moves[:, 0]]].reshape(len(moves), 4) % len(tree.lengths)
    found: Bools = (nearest == moves[:, 1:]).any(1)
    return found


def _regraft_some(
    tree: PlantedTree, moves: Ints, lengths: Floats, some: Ints
) -> tuple[PlantedTree, Ints]:
    moved, made = tree.regraft(moves[some], lengths[some])
    return moved, some[made]
