"""Score subtree moves (SPR, of which NNI is the shortest) with their new branches refitted."""

from collections.abc import Callable

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.kernels.planted import regraft_graph
from heterotree.methods.likelihood.engine import Engine
from heterotree.methods.likelihood.patches import Patches, open_length, refine
from heterotree.methods.likelihood.scored import Scored

_MAX_ENTRIES = 2**25  # of the matrices in one sweep; a move brings about five for each class
_MAX_WALK = 25
_PALETTE_GAIN = 2.0  # what a new branch can be expected to gain from a composition of its own


def score_moves(
    engine: Engine, current: Scored, moves: Ints, *, sweeps: int, hopeless: float
) -> tuple[Floats, Floats]:
    """Each move's gain in lnL, and what `regraft` needs to reach it.

    Moves of one side should be adjacent. New branches first inherit their compositions. Where
    that nearly pays, the branch above the new joint also tries those of the model's palette.
    """
    tree, lineages = current.tree, current.model.lineages
    lengths = np.maximum(tree.regraft_lengths(moves), open_length(engine))
    palette = np.empty((0, 0)) if lineages is None else lineages.palette(current.values)
    slack = _PALETTE_GAIN if len(palette) else 0.0
    gains, lengths = _score(engine, current, moves, lengths, sweeps, hopeless - slack)
    if len(palette) == 0:
        return gains, lengths

    new = np.column_stack([lengths, np.full((len(moves), palette.shape[1]), np.nan)])
    top = len(tree.lengths) - 1
    close = np.flatnonzero((gains > hopeless - slack) & (moves[:, 0] < top) & (moves[:, 1] < top))
    close = np.sort(close[np.argsort(-gains[close], kind="stable")[: tree.topology.num_tips]])
    tried = close.repeat(len(palette))
    opened = np.maximum(lengths[tried], open_length(engine))
    found, fitted = _score(engine, current, moves[tried], opened, sweeps, hopeless, palette)
    choice = found.reshape(-1, len(palette)).argmax(1)
    best = np.arange(len(close)) * len(palette) + choice
    better = found[best] > gains[close]
    gains[close[better]] = found[best[better]]
    new[close[better]] = np.column_stack([fitted[best], palette[choice]])[better]
    return gains, new


def _score(
    engine: Engine,
    current: Scored,
    moves: Ints,
    start: Floats,
    sweeps: int,
    hopeless: float,
    palette: Floats | None = None,
) -> tuple[Floats, Floats]:
    """With a `palette`, the moves take its rows in turn."""
    topology, lengths = current.tree.topology, current.tree.lengths
    nodes, gains, fitted = len(lengths), np.empty(len(moves)), start.copy()
    step = max(_MAX_ENTRIES // (5 * current.spectrum.entries), 1)
    for first in range(0, len(moves), step):
        some = np.arange(first, min(first + step, len(moves)))
        sides, targets = moves[some].T
        graph, sinks, merged = regraft_graph(
            topology.parent, topology.kids, topology.graph, moves[some]
        )
        rows = np.arange(len(some))
        local = np.column_stack([start[some], lengths[merged].sum(1)])
        longer = merged[rows, lengths[merged].argmax(1)]
        groups = np.column_stack([targets, targets, sides % nodes, longer])
        if palette is not None:
            far_is_upper = topology.holds(targets, topology.joints(sides))
            groups[rows, far_is_upper.astype(int)] = nodes + some % len(palette)
        patches = Patches(graph, np.append(lengths, local), sinks, rows, groups.ravel(), palette)
        gains[some], refined = refine(engine, current, patches, sweeps=sweeps, hopeless=hopeless)
        fitted[some] = refined[nodes:].reshape(-1, 4)[:, :3]
    return gains, fitted


def walk_long_branches(
    engine: Engine,
    current: Scored,
    hopeless: float,
    fixed_root: bool,
    allows: Callable[[Ints], Bools] | None = None,
) -> tuple[Ints, Floats, Floats]:
    """Let the likelihood alone find places for the sides on the longest branches.

    Parsimony draws long branches together, and may never propose their true places. Here each
    side walks outward, and the walks that lose least go on. Returns all the moves scored, with
    their gains and lengths. `allows` tells which moves a constraint permits.
    """
    topology, lengths = current.tree.topology, current.tree.lengths
    nodes, sites = topology.num_nodes, engine.weights.sum()
    sides = topology.incoming.ravel()
    sides = np.sort(sides[np.argsort(-lengths[sides % nodes], kind="stable")[: topology.num_tips]])
    front = np.column_stack([sides.repeat(2), topology.onward[sides].ravel()])
    found = [(front[:0], *score_moves(engine, current, front[:0], sweeps=0, hopeless=0.0))]
    for depth in range(_MAX_WALK):
        front = np.column_stack([front[:, 0].repeat(2), topology.onward[front[:, 1]].ravel()])
        front = front[front[:, 1] > 0]
        moves = np.column_stack([front[:, 0], front[:, 1] % nodes])
        if fixed_root:
            allowed = topology.keep_root(moves)
            front, moves = front[allowed], moves[allowed]
        if allows is not None:
            allowed = allows(moves)
            front, moves = front[allowed], moves[allowed]
        if len(front) == 0:
            break
        gains, fitted = score_moves(engine, current, moves, sweeps=3, hopeless=hopeless)
        found.append((moves, gains, fitted))
        loss = -gains / (1 + sites * lengths[front[:, 0] % nodes])
        going_on = int(0.6 * topology.num_tips * 0.85**depth) + 4
        front = front[np.sort(np.argsort(loss, kind="stable")[:going_on])]
    moves, gains, fitted = map(np.concatenate, zip(*found, strict=True))
    return moves, gains, fitted
