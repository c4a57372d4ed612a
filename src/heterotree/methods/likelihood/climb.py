"""Hill climbing by subtree moves, many at a time."""

from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.planted import Topology
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.optimize import Scored, optimize
from heterotree.methods.likelihood.regraft import score_moves
from heterotree.methods.parsimony.fitch import Fitch

LEAST_GAIN = 0.02


@dataclass(frozen=True)
class Reach:
    """How widely a round looks."""

    radius: int  # branches between a side's old and new places
    per_side: int  # places that parsimony proposes for each side
    per_node: float  # of those, how many the likelihood scores for each node in play
    spread: int  # after a move, nodes this near stay in play


def climb(
    engine: Engine,
    guide: Fitch,
    current: Scored,
    reach: Reach,
    rng: np.random.Generator,
    *,
    joints: Bools | None = None,
    settled: Topology | None = None,
    rounds: int = 1000,
) -> Scored:
    """Make improving moves until none is left at `joints` (default all nodes) or near a move.

    Where the tree agrees with `settled`, an optimum found earlier, it is not searched again.
    """
    joints = np.ones(len(current.tree.lengths), bool) if joints is None else joints
    for _ in range(rounds):
        before = current.tree.topology
        if settled is not None:
            joints = joints & before.near(before.find_splits_in(settled) < 0, reach.spread)
        moves, steps = guide.shortlist(before, joints, reach.radius, reach.per_side, rng)
        wanted = int(reach.per_node * joints[before.num_tips :].sum()) + 10
        moves = moves[np.sort(np.argsort(steps)[:wanted])]
        if len(moves) == 0:
            break
        gains, lengths = score_moves(engine, current, moves, sweeps=3, hopeless=0.0)
        better = np.argsort(-gains)[: np.count_nonzero(gains > LEAST_GAIN)]
        moved = _make_moves(engine, current, moves[better], lengths[better])
        if moved is None:
            break
        current, after = moved, moved.tree.topology
        joints = after.near(after.find_splits_in(before) < 0, reach.spread)
    return current


def _make_moves(engine: Engine, current: Scored, moves: Ints, lengths: Floats) -> Scored | None:
    """Make the moves, best first. If together they do harm, try the better half."""
    while len(moves):
        tree, made = current.tree.regraft(moves, lengths)
        moved = optimize(engine, current.with_tree(tree), tolerance=0.1, steps=2)
        if moved.log_likelihood > current.log_likelihood + LEAST_GAIN / 2:
            return moved
        kept = np.flatnonzero(made)[: made.sum() // 2]
        moves, lengths = moves[kept], lengths[kept]
    return None
