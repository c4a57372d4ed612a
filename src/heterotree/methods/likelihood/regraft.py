"""Score subtree moves (SPR, of which NNI is the shortest) with their new branches refitted."""

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.kernels.planted import regraft_graph
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.patches import Patches, open_length, refine
from heterotree.methods.likelihood.scored import Scored


def score_moves(
    engine: Engine, current: Scored, moves: Ints, *, sweeps: int, hopeless: float
) -> tuple[Floats, Floats]:
    """Each move's gain in lnL and its three new lengths. Moves of one side must be adjacent."""
    topology, lengths = current.tree.topology, current.tree.lengths
    nodes = topology.num_nodes
    graph, sinks, merged = regraft_graph(topology.parent, topology.kids, topology.graph, moves)
    opened = np.maximum(current.tree.regraft_lengths(moves), open_length(engine))
    local = np.column_stack([opened, lengths[merged].sum(1)])
    patches = Patches(graph, np.concatenate([lengths, local.ravel()]), sinks, np.arange(len(moves)))
    gains, fitted = refine(engine, current, patches, sweeps=sweeps, hopeless=hopeless)
    return gains, np.ascontiguousarray(fitted[nodes:].reshape(-1, 4)[:, :3])
