"""Move a side of the tree to any other place, and learn which sides are worth trying."""

import math
from dataclasses import dataclass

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


@dataclass(frozen=True, eq=False)
class Mobility:
    """A weight for each side seen while tuning, by a sorted hash of its taxa. Others weigh 1."""

    keys: Ints
    weights: Floats

    def of(self, keys: Ints) -> Floats:
        if len(self.keys) == 0:
            return np.ones(len(keys))
        at = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.weights[at], 1.0)

    def after(self, key: int, log_odds: float) -> "Mobility":
        """Having seen the odds of a side's best distant place."""
        weight = max(math.exp(min(log_odds, 0) / _SOFTENING), _LEAST_WEIGHT)
        others = self.keys != key
        keys = np.append(self.keys[others], key)
        weights = np.append(self.weights[others], np.append(self.weights[~others], weight).mean())
        return Mobility(np.sort(keys), weights[keys.argsort()])


def _side_keys(topology: Topology) -> Ints:
    """For each message that reaches an inner node."""
    return np.append(topology.split_keys, ~topology.split_keys)[topology.incoming.ravel()]


def regraft(
    tree: PlantedTree, target: Target, mobility: Mobility, learn: bool, rng: np.random.Generator
) -> tuple[PlantedTree, Mobility]:
    """Cut off a side, and join it by a Gibbs draw among one point on every other branch."""
    topology, lengths = tree.topology, tree.lengths
    nodes, keys = topology.num_nodes, _side_keys(topology)
    running = mobility.of(keys).cumsum()
    side = int(running.searchsorted(rng.random() * running[-1]))
    sent, branches = int(topology.incoming.flat[side]), topology.incoming[side // 3] % nodes
    moves = tree_draws.regraft_targets(topology.parent, sent)
    one, other = lengths[branches[side % 3 - 1]], lengths[branches[side % 3 - 2]]
    if len(moves) == 0 or one + other > LONGEST:
        return tree, mobility.after(keys[side], -math.inf) if learn else mobility
    # Points follow the arcsine law, since many belong close to a node.
    angles, whole = rng.random(len(moves)) * (math.pi / 2), lengths[moves[:, 1]]
    new = np.empty((len(moves), 4))
    new[:, 0], new[:, 1] = whole * np.sin(angles) ** 2, whole * np.cos(angles) ** 2
    new[:, 2], new[:, 3] = lengths[sent % nodes], one + other
    graph, sinks, _ = planted.regraft_graph(topology.parent, topology.kids, topology.graph, moves)
    graph[sinks, op.CODE], graph[sinks, op.C] = op.GAIN, sent
    gains = target.gains(topology, graph, sinks, np.concatenate([lengths, new.ravel()])).gains
    logs = gains + np.log(new[:, 0] * new[:, 1] / (one * other)) / 2
    learnt = mobility
    if learn:  # the nearest places are left to the moves on edges
        near = np.isin(moves[:, 1], topology.onward[topology.onward[sent]] % nodes)
        learnt = mobility.after(keys[side], logs[~near].max(initial=-math.inf))
    logs += rng.gumbel(size=len(moves))
    best = int(logs.argmax())
    if logs[best] <= rng.gumbel():
        return tree, learnt
    moved = tree.regraft(moves[best : best + 1], new[best : best + 1, :3])[0]
    picked_back = running[-1] / mobility.of(_side_keys(moved.topology)).sum()
    return moved if accepts(math.log(picked_back), rng) else tree, learnt
