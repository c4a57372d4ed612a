"""Score subtree moves (SPR, of which NNI is the shortest) with their new branches refitted."""

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.kernels.planted import regraft_graph
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.patches import Patches, open_length, refine
from heterotree.methods.likelihood.scored import Scored

_MAX_ENTRIES = 2**25  # of the matrices in one sweep; a move brings about five for each class
_MAX_WALK = 25


def score_moves(
    engine: Engine, current: Scored, moves: Ints, *, sweeps: int, hopeless: float
) -> tuple[Floats, Floats]:
    """Each move's gain in lnL and its three new lengths. Moves of one side should be adjacent."""
    topology, lengths = current.tree.topology, current.tree.lengths
    gains = np.empty(len(moves))
    fitted = np.maximum(current.tree.regraft_lengths(moves), open_length(engine))
    step = max(_MAX_ENTRIES // (5 * current.spectrum.vectors.size), 1)
    for first in range(0, len(moves), step):
        some = slice(first, first + step)
        graph, sinks, merged = regraft_graph(
            topology.parent, topology.kids, topology.graph, moves[some]
        )
        local = np.column_stack([fitted[some], lengths[merged].sum(1)])
        patches = Patches(graph, np.append(lengths, local), sinks, np.arange(len(sinks)))
        gains[some], refined = refine(engine, current, patches, sweeps=sweeps, hopeless=hopeless)
        fitted[some] = refined[len(lengths) :].reshape(-1, 4)[:, :3]
    return gains, fitted


def walk_long_branches(engine: Engine, current: Scored) -> tuple[Ints, Floats, Floats]:
    """Let the likelihood alone find places for the sides on the longest branches.

    Parsimony draws long branches together, and may never propose their true places. Here each
    side walks outward, and the walks that lose least go on. Returns all the moves scored, with
    their gains and lengths.
    """
    topology, lengths = current.tree.topology, current.tree.lengths
    nodes, sites = topology.num_nodes, engine.weights.sum()
    sides = topology.incoming.ravel()
    sides = np.sort(sides[np.argsort(-lengths[sides % nodes], kind="stable")[: topology.num_tips]])
    front = np.column_stack([sides.repeat(2), topology.onward[sides].ravel()])
    found = [(front[:0], np.empty(0), np.empty((0, 3)))]
    for depth in range(_MAX_WALK):
        front = np.column_stack([front[:, 0].repeat(2), topology.onward[front[:, 1]].ravel()])
        front = front[front[:, 1] > 0]
        if len(front) == 0:
            break
        moves = np.column_stack([front[:, 0], front[:, 1] % nodes])
        gains, fitted = score_moves(engine, current, moves, sweeps=3, hopeless=0.0)
        found.append((moves, gains, fitted))
        loss = -gains / (1 + sites * lengths[front[:, 0] % nodes])
        going_on = int(0.6 * topology.num_tips * 0.85**depth) + 4
        front = front[np.sort(np.argsort(loss, kind="stable")[:going_on])]
    moves, gains, fitted = map(np.concatenate, zip(*found, strict=True))
    return moves, gains, fitted
