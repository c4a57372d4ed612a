"""Score subtree moves (SPR, of which NNI is the shortest) with their new branches refitted."""

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.kernels.planted import regraft_graph
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.patches import Patches, open_length, refine
from heterotree.methods.likelihood.scored import Scored

_MAX_ENTRIES = 2**25  # of the matrices in one sweep; a move brings about five for each class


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
