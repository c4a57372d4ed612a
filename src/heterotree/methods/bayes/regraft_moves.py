"""Move a side of the tree to any other place, and learn which sides are worth trying."""

import math
from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.planted import PlantedTree, Topology
from heterotree.kernels import opcodes as op
from heterotree.kernels import planted, tree_draws
from heterotree.methods.bayes.priors import accepts
from heterotree.methods.bayes.target import Target
from heterotree.models.bayesian import LONGEST

_LEAST_WEIGHT = 0.03
_SOFTENING = 6.0  # in lnL: about how much a place's odds swing as the other parameters move
_NEAR = 20.0  # in lnL on the screen's sites: a place this far behind the best is passed over
_UNSCREENED = 0.25  # the chance of one try with no screen, which frees a side that is far astray


@dataclass(frozen=True, eq=False)
class Mobility:
    """A weight for each side seen while tuning, by a sorted hash of its taxa. Others weigh 1."""

    keys: Ints
    weights: Floats

    def of(self, topology: Topology) -> Floats:
        if len(self.keys) == 0:
            return np.ones(topology.incoming.size)
        keys = _side_keys(topology)
        at = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.weights[at], 1.0)

    def after(self, topology: Topology, side: int, log_odds: float) -> "Mobility":
        """Having seen the odds of a side's best distant place."""
        key = _side_keys(topology)[side]
        weight = max(math.exp(min(log_odds, 0) / _SOFTENING), _LEAST_WEIGHT)
        others = self.keys != key
        keys = np.append(self.keys[others], key)
        weights = np.append(self.weights[others], np.append(self.weights[~others], weight).mean())
        return Mobility(np.sort(keys), weights[keys.argsort()])


def _side_keys(topology: Topology) -> Ints:
    """For each message that reaches an inner node."""
    return np.append(topology.split_keys, ~topology.split_keys)[topology.incoming.ravel()]


def regraft(
    tree: PlantedTree,
    target: Target,
    mobility: Mobility,
    tries: int,
    together: int,
    learn: bool,
    rng: np.random.Generator,
) -> tuple[PlantedTree, Mobility]:
    """Cut off a side, and join it by a Gibbs draw among one point on every other branch.

    Most sides stay, so several tries go `together` in a sweep. Those after the first that moves
    are void, and are made up in smaller groups.
    """
    if tries and target.screen and rng.random() < _UNSCREENED:
        tree, mobility, _ = _try(tree, replace(target, screen=None), mobility, 1, learn, rng)
    group = together
    while tries:
        group = min(tries, group, together)
        tree, mobility, made = _try(tree, target, mobility, group, learn, rng)
        tries, group = tries - made, 2 * group if made == group else made
    return tree, mobility


def _gains(tree: PlantedTree, target: Target, moves: Ints, new: Floats) -> Floats:
    if len(moves) == 0:
        return np.empty(0)
    topology = tree.topology
    graph, sinks, _ = planted.regraft_graph(topology.parent, topology.kids, topology.graph, moves)
    graph[sinks, op.CODE], graph[sinks, op.C] = op.GAIN, moves[:, 0]
    return target.gains(topology, graph, sinks, np.concatenate([tree.lengths, new.ravel()])).gains


def _shortlist(gains: Floats, turn: Ints, tries: int, learn: bool) -> Ints:
    """The places near the best of their try. The present one, whose gain is 0, must be too.

    The list is then the same from every place on it, so a Gibbs draw among them is exact.
    """
    best = np.zeros(tries)
    np.maximum.at(best, turn, gains)
    return np.flatnonzero((gains > best[turn] - _NEAR) & (learn | (best[turn] < _NEAR)))


def _try(
    tree: PlantedTree,
    target: Target,
    mobility: Mobility,
    tries: int,
    learn: bool,
    rng: np.random.Generator,
) -> tuple[PlantedTree, Mobility, int]:
    """Also returns the number of tries that count."""
    topology, lengths = tree.topology, tree.lengths
    nodes, running = topology.num_nodes, mobility.of(topology).cumsum()
    sides = running.searchsorted(rng.random(tries) * running[-1])
    sent, around = topology.incoming.take(sides), lengths[topology.incoming % nodes]
    one, other = around[sides // 3, sides % 3 - 1], around[sides // 3, sides % 3 - 2]
    each = [
        tree_draws.regraft_targets(topology.parent, message)[: nodes * (gap <= LONGEST)]
        for message, gap in zip(sent.tolist(), (one + other).tolist(), strict=True)
    ]
    moves, turn = np.concatenate(each), np.arange(tries).repeat([len(some) for some in each])
    # Points follow the arcsine law, since many belong close to a node.
    angles, whole = rng.random(len(moves)) * (math.pi / 2), lengths[moves[:, 1]]
    new = np.empty((len(moves), 4))
    new[:, 0], new[:, 1] = whole * np.sin(angles) ** 2, whole * np.cos(angles) ** 2
    new[:, 2], new[:, 3] = lengths[moves[:, 0] % nodes], (one + other)[turn]
    if target.screen is not None:
        kept = _shortlist(_gains(tree, target.screen, moves, new), turn, tries, learn)
        moves, turn, new = moves[kept], turn[kept], new[kept]
    logs = _gains(tree, target, moves, new)
    logs = logs + np.log(new[:, 0] * new[:, 1] / (one * other)[turn]) / 2
    drawn = logs + rng.gumbel(size=len(moves))
    leaving = turn[drawn > rng.gumbel(size=tries)[turn]]
    made, learnt = int(leaving[0]) + 1 if len(leaving) else tries, mobility
    for k in range(made * learn):  # the nearest places are left to the moves on edges
        near = np.isin(moves[:, 1], topology.onward[topology.onward[sent[k]]] % nodes)
        learnt = learnt.after(topology, sides[k], logs[(turn == k) & ~near].max(initial=-math.inf))
    if len(leaving) == 0:
        return tree, learnt, made
    best = int(np.where(turn == leaving[0], drawn, -math.inf).argmax())
    moved = tree.regraft(moves[best : best + 1], new[best : best + 1, :3])[0]
    picked_back = running[-1] / mobility.of(moved.topology).sum()
    return moved if accepts(math.log(picked_back), rng) else tree, learnt, made
